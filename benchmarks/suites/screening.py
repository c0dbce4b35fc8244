"""What racing the starts on a subsample costs in likelihood, and gains in time.

Each default fit is repeated with its starts on all the rows. With a class too many both can miss
the best maximum, so either may end higher.
"""

from itertools import product
from unittest.mock import patch

import numpy as np

from benchmarks.data import survey
from benchmarks.harness import timed
from benchmarks.suites.sizes import classes
from benchmarks.suites.structures import in_groups
from latentia.engine import search

KINDS = (
    lambda n, seed: classes(survey(n, 3, seed, items=15)),
    lambda n, seed: classes(survey(n, 3, seed, counts=8)),
    lambda n, seed: classes(survey(n, 3, seed, measures=6)),
    lambda n, seed: classes(survey(n, 3, seed, measures=4, correlated=True), covariance="VVV"),
    lambda n, seed: classes(in_groups(n, 25, 3, seed, measures=4), group="g"),
)
SEEDS = {12_000: range(8), 60_000: range(4)}
APART = 1.0


def _both_ways(model, data):
    def fit():
        return timed(lambda: model.fit(data).log_likelihood_, most=1)

    screened = fit()
    with patch.object(search, "screening_sizes", lambda model, n_cases: [n_cases]):
        return *screened, *fit()


def run(quick):
    for n, n_classes in product(list(SEEDS)[: 1 if quick else None], (3, 4)):
        found = []
        for make, seed in product(KINDS, SEEDS[n]):
            model, data = make(n, seed)
            found.append(_both_ways(model.set_params(n_classes=n_classes, random_state=seed), data))
        seconds, values, whole_seconds, whole_values = np.transpose(found)
        yield {
            "workload": f"{n_classes} classes for 3, {n:,} rows, {len(found)} fits",
            "lower": int((values < whole_values - APART).sum()),
            "higher": int((values > whole_values + APART).sum()),
            "largest_loss": (whole_values - values).max(),
            "times_as_fast": float(np.exp(np.log(whole_seconds / seconds).mean())),
        }
