"""Shapes unlike those of the other suites, each small and large, beside every peer that fits it."""

from benchmarks.data import survey
from benchmarks.peers import NORMAL, flexmix, mclust, polca, stepmix
from benchmarks.suites.classes import compare, still_in

ITEMS = (polca, stepmix)
SHAPES = {
    "12 classes of 30 items": (3_000, 12, {"items": 30}, None, ITEMS),
    "200 items": (2_000, 4, {"items": 200, "levels": 2}, None, ITEMS),
    "15 items of 7 levels": (2_000, 5, {"items": 15, "levels": 7}, None, ITEMS),
    "8 counts": (2_000, 4, {"counts": 8}, None, [flexmix]),
    "12 classes of 12 continuous": (3_000, 12, {"measures": 12}, "VVI", NORMAL),
    "50 continuous, diagonal": (5_000, 4, {"measures": 50}, "VVI", NORMAL),
    "50 continuous, full": (5_000, 3, {"measures": 50, "correlated": True}, "VVV", NORMAL),
    # From spread-out centres, scikit-learn stops hundreds below the maximum of this one.
    "8 continuous, one full matrix": (2_000, 4, {"measures": 8}, "EEE", NORMAL[:3]),
    "8 continuous, one orientation": (
        2_000, 4, {"measures": 8, "correlated": True}, "EVE", [mclust],
    ),
    "12 continuous, hundreds of patterns of gaps": (
        3_000, 4, {"measures": 12, "missing": 0.25}, "VVI", [stepmix],
    ),
}  # fmt: skip


def run(quick):
    for name, (n, n_classes, design, covariance, rivals) in SHAPES.items():
        options = {"covariance": covariance} if covariance else {}
        for rows, starts in ((n, 10), (10 * n, 4))[: 1 if quick else None]:
            data = survey(rows, n_classes, seed=rows, **design)
            row = compare(f"{name}, {rows:,} rows", data, n_classes, starts, options, rivals)
            rivals = still_in(rivals, row)
            yield row
