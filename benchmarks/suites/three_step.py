"""Three-step analysis. Ours includes errors, with the first step's; StepMix gives estimates
only."""

import time
from importlib.util import find_spec

import numpy as np
from threadpoolctl import threadpool_limits

import latentia as lt
from benchmarks.data import answers, draw_classes, roles
from benchmarks.harness import Timing, on_the_clock, timed
from benchmarks.peers import MOST_PASSES, stepmix_measurement
from benchmarks.results import contest

N_CLASSES, STARTS = 4, 10
ANALYSES = {
    "BCH outcome": ({"outcomes": "z", "method": "BCH"}, "gaussian_diag"),
    "ML outcome": ({"outcomes": "z", "method": "ML"}, "gaussian_diag"),
    "ML covariate": ({"covariates": "z", "method": "ML"}, "covariate"),
}


def stepmix(items, z, method, structural):
    if not find_spec("stepmix"):
        return None
    from stepmix import StepMix

    measurement, values = stepmix_measurement(items)
    newton = {"method": "newton-raphson", "lr": 1} if structural == "covariate" else {}
    model = StepMix(
        N_CLASSES, measurement=measurement, structural=structural, structural_params=newton,
        n_steps=3, correction=method, n_init=STARTS, max_iter=MOST_PASSES,
        random_state=0, progress_bar=0,
    )  # fmt: skip
    begin = time.perf_counter()
    with threadpool_limits(1), on_the_clock():
        model.fit(values, z[:, None])
    return Timing(time.perf_counter() - begin)


def compare(name, n):
    rng = np.random.default_rng(n)
    classes = draw_classes(rng, n, N_CLASSES)
    items, z, (options, structural) = (
        answers(rng, classes, items=12),
        rng.normal(classes / 2),
        ANALYSES[name],
    )
    model = lt.LatentClassModel(N_CLASSES, **roles(items), n_starts=STARTS, random_state=0)

    def ours():
        return lt.three_step(model.fit(items.assign(z=z)), **options)

    ours()
    workload, theirs = f"all three steps, {name}, {n:,} rows", (options["method"], structural)
    return contest(workload, Timing(timed(ours)[0]), [stepmix], items, z, *theirs)


def run(quick):
    for n in (1_000,) if quick else (1_000, 10_000, 100_000):
        for name in ANALYSES:
            yield compare(name, n)
