"""NMFMixture against the published timings of nmfkc, scaled to this machine by a yardstick."""

import numpy as np
import pandas as pd

import latentia as lt
from benchmarks.harness import Timing, command, timed_fit
from benchmarks.results import comparison
from benchmarks.suites.quantiles import yardstick

BODY = ["FL", "RW", "CL", "CW", "BD"]
YARDSTICK = 0.67
"""The yardstick's seconds on the machine that timed nmfkc."""


def measurements(n, seed, concentration=1.0, n_indicators=50, rank=5):
    """Rows from the model with 4 classes; a low `concentration` makes the basis sparse."""
    rng = np.random.default_rng(seed)
    basis, age = rng.dirichlet(np.full(n_indicators, concentration), rank), rng.normal(size=n)
    scores = 40 + 2 * rng.normal(size=(4, rank))[rng.integers(4, size=n)]
    scores += np.outer(age, rng.normal(3, 1, rank))
    scores += rng.normal(size=(n, rank)) * rng.uniform(0.8, 1.8, rank)
    values = scores @ basis + rng.normal(0, 0.15, (n, n_indicators))
    return pd.DataFrame(values).add_prefix("v").assign(age=age)


def run(quick):
    factor, crabs = yardstick() / YARDSTICK, lt.load_dataset("crabs")
    one_core = {"random_state": 0, "n_jobs": 1}
    for name, options, seconds, reached, target in (
        ("joint", {}, 51, -679.46, 500),
        ("two-stage", {"method": "two-stage", "basis_init": "nmf"}, 2, np.nan, 20),
    ):
        model = lt.NMFMixture(4, rank=3, indicators=BODY, covariates="size", **options, **one_core)
        peer = {"nmfkc, 8 starts (scaled)": Timing(8 * seconds * factor, reached)}
        yield comparison(f"crabs, {name}", timed_fit(model, crabs), peer, target)
    whole = command("nmf", crabs[[*BODY, "size"]], classes=4, rank=3, covariates="size")
    yield {"workload": "latentia nmf, crabs"} | whole

    model = lt.NMFMixture(4, rank=5, covariates="age", **one_core)
    for seed, concentration in ((11, 1.0), (12, 0.3))[: 1 if quick else None]:
        data = measurements(5_000, seed, concentration)
        peer = {"nmfkc, 1 unfinished start (scaled)": Timing(92 * factor)}
        name = f"5,000 x 50, basis concentration {concentration}"
        row = comparison(name, timed_fit(model, data), peer, 100)
        yield row | {"converged": model.converged_}
    if quick:
        return
    whole = command("nmf", data, classes=4, rank=5, covariates="age")
    yield {"workload": "latentia nmf, 5,000 x 50"} | whole
    for n in (50_000, 150_000, 500_000):
        seconds = timed_fit(model, measurements(n, 11)).seconds
        row = {"workload": f"{n:,} x 50", "latentia_s": seconds, "converged": model.converged_}
        yield row | {"microseconds_per_row": 1e6 * seconds / n}
