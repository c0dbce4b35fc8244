"""What a second core gives each family, with its default starts."""

from functools import partial

import numpy as np
from sklearn.base import clone

from benchmarks.data import survey
from benchmarks.harness import timed
from benchmarks.suites.sizes import FAMILIES, classes
from latentia.engine.batch import Batch
from latentia.engine.threads import share

MIXED = {
    "items and continuous": lambda n: classes(
        survey(n, 5, items=10, measures=6, seed=1), n_classes=5
    )
}
MOST_TURNS, FEWEST_TURNS, SECONDS = 41, 9, 12


def bare_passes():
    """Work that is all parallel, by the number of threads. On a shared host a core can be half of
    one, which slows passes far more than it does a loop of multiplications."""
    model, data = MIXED["items and continuous"](30_000)
    model.set_params(n_starts=2, random_state=0).fit(data)
    batch, theta = Batch(model._fit_model, model._fit_data.sample), model._fit_solution.theta
    return partial(share, lambda _, thread: batch.run(theta, thread), range(50))


def second_core(model, data, passes):
    """One core and two take turns, so that a busy moment on the machine falls on both. `machine`
    is what a second core gave bare passes in the same turns: nearly 2, unless the host is busy."""
    models = [clone(model).set_params(n_jobs=jobs, random_state=0) for jobs in (1, 2)]
    works = [partial(own.fit, data) for own in models] + [partial(passes, jobs) for jobs in (1, 2)]
    turns = []
    while len(turns) < FEWEST_TURNS or (len(turns) < MOST_TURNS and np.sum(turns) < SECONDS):
        turns.append([timed(work, most=1)[0] for work in works])
    one, two, bare_one, bare_two = np.median(turns, axis=0)
    return {"latentia_s": two, "ratio": one / two, "target": 1.7, "machine": bare_one / bare_two}


def run(quick):
    passes = bare_passes()
    for name, make in (MIXED | FAMILIES).items():
        for n in (5_000, 100_000)[: 1 if quick else None]:
            yield {"workload": f"two cores, {name}, {n:,} rows"} | second_core(*make(n), passes)
