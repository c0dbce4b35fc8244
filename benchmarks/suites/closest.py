"""The workloads with the least lead, each on five more simulated data sets.

Their ratios hang on the draw: the further apart the classes fall, the sooner a peer's k-means has
done the work.
"""

from benchmarks.data import survey
from benchmarks.peers import NORMAL
from benchmarks.suites.classes import compare, still_in
from benchmarks.suites.stress import SHAPES

CLOSEST = ("50 continuous, diagonal", "50 continuous, full", "8 continuous, one full matrix")
SEEDS = range(11, 16)


def workloads(quick):
    yield "10 continuous, diagonal", 500, 20, 4, {"measures": 10}, "VVI", NORMAL
    for name in CLOSEST:
        n, *shape = SHAPES[name]
        for rows, starts in ((n, 10), (10 * n, 4))[: 1 if quick else None]:
            yield name, rows, starts, *shape


def run(quick):
    for name, rows, starts, n_classes, design, covariance, rivals in workloads(quick):
        for seed in SEEDS:
            data, title = survey(rows, n_classes, seed, **design), f"{name}, {rows:,} rows"
            options = {"covariance": covariance}
            row = compare(f"{title}, draw {seed}", data, n_classes, starts, options, rivals)
            rivals = still_in(rivals, row) if rows > 2_000 else rivals
            yield row | {"likelihood_fit": None}  # the mean counts each workload once
