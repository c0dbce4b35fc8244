"""What a second core gives each family, with its default starts."""

from functools import partial

import numpy as np
from sklearn.base import clone

from benchmarks.data import survey
from benchmarks.harness import timed
from benchmarks.suites.kernels import multiply
from benchmarks.suites.sizes import FAMILIES, classes
from latentia.engine.threads import share

MIXED = {
    "items and continuous": lambda n: classes(
        survey(n, 5, items=10, measures=6, seed=1), n_classes=5
    )
}
MOST_TURNS, FEWEST_TURNS, SECONDS = 31, 7, 8


def second_core(model, data):
    """One core and two take turns, so that a busy moment on the machine falls on both. `machine`
    is what a second core gave bare arithmetic in the same turns: 2, unless the host is shared."""
    models = [clone(model).set_params(n_jobs=jobs, random_state=0) for jobs in (1, 2)]
    works = [partial(own.fit, data) for own in models]
    works += [partial(share, lambda *_: multiply(0.5, 10**9), range(2), jobs) for jobs in (1, 2)]
    turns = []
    while len(turns) < FEWEST_TURNS or (len(turns) < MOST_TURNS and np.sum(turns) < SECONDS):
        turns.append([timed(work, most=1)[0] for work in works])
    one, two, bare_one, bare_two = np.median(turns, axis=0)
    return {"latentia_s": two, "ratio": one / two, "target": 1.7, "machine": bare_one / bare_two}


def run(quick):
    for name, make in (MIXED | FAMILIES).items():
        for n in (5_000, 100_000)[: 1 if quick else None]:
            yield {"workload": f"two cores, {name}, {n:,} rows"} | second_core(*make(n))
