"""Whole fits of class and profile models, with the same number of starts as each peer."""

import pandas as pd

import latentia as lt
from benchmarks import peers
from benchmarks.data import roles, survey
from benchmarks.harness import REFERENCE_DATA, timed_fit
from benchmarks.results import contest

WORK = {
    "categorical": ({"items": 20}, {}, (peers.polca, peers.stepmix)),
    "diagonal": ({"measures": 10}, {"covariance": "VVI"}, peers.NORMAL),
    "full": ({"measures": 10, "correlated": True}, {"covariance": "VVV"}, peers.NORMAL),
    "mixed": ({"items": 10, "measures": 5}, {}, (peers.stepmix,)),
    "incomplete items": ({"items": 20, "missing": 0.1}, {}, (peers.polca, peers.stepmix)),
    "incomplete diagonal": ({"measures": 10, "missing": 0.1}, {}, (peers.stepmix,)),
}
STARTS = {500: 20, 10_000: 10, 100_000: 4, 1_000_000: 2}
N_CLASSES = 4


def election():
    """The 12 candidate ratings of the 2000 American National Election Study, or None."""
    path = REFERENCE_DATA / "election.csv"
    return pd.read_csv(path).iloc[:, :12].add_prefix("q") if path.exists() else None


def compare(name, data, n_classes, starts, options, rivals):
    model = lt.LatentClassModel(
        n_classes, **roles(data), **options, n_starts=starts, random_state=0
    )
    workload, ours = f"{name}, {starts} starts", timed_fit(model, data)
    return contest(workload, ours, rivals, data, n_classes, starts, [0], **options)


def still_in(rivals, row):
    """The peers to try at a larger size: the fastest so far, and scikit-learn."""
    return [p for p in rivals if p.__name__ == row.get("peer") or "scikit_learn_" in p.__name__]


def run(quick):
    if (data := election()) is not None:
        yield compare("election, 4 classes", data, 4, 20, {}, (peers.polca, peers.stepmix))
    for name, (design, options, rivals) in WORK.items():
        for n, starts in list(STARTS.items())[: 2 if quick else None]:
            data = survey(n, N_CLASSES, seed=n, **design)
            row = compare(f"{name}, {n:,} rows", data, N_CLASSES, starts, options, rivals)
            rivals = still_in(rivals, row) if n >= 10_000 else rivals
            yield row
