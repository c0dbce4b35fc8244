"""Time and memory of every family at ten times the size, and what a second core gains."""

import pickle
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import latentia as lt
from benchmarks.clusters import four_clusters
from benchmarks.data import roles, survey
from benchmarks.harness import process, timed
from benchmarks.suites.nmf import measurements
from benchmarks.suites.regressions import FORMULA, GROWTH, regressions, trajectories
from benchmarks.suites.structures import in_groups, panel, with_covariates

SIZES = (20_000, 200_000)
FIT = "import pickle, sys; m, data = pickle.load(open(sys.argv[1], 'rb')); m.fit(data).labels_"


def classes(data, **options):
    return lt.LatentClassModel(**{"n_classes": 4} | roles(data) | options), data


def transitions(data):
    return lt.LatentTransitionModel(3, subject="id", time="wave", **roles(data)), data


FAMILIES = {
    "items": lambda n: classes(survey(n, 4, items=20)),
    "counts": lambda n: classes(survey(n, 4, counts=8)),
    "full covariance, 700 patterns of gaps": lambda n: classes(
        survey(n, 4, measures=10, correlated=True, missing=0.2), covariance="VVV"
    ),
    "covariates": lambda n: classes(with_covariates(n), n_classes=3, covariates="z0 + z1"),
    "groups of 3": lambda n: classes(in_groups(n, 3, items=12), group="g"),
    "groups of 2,500": lambda n: classes(in_groups(n, 2_500, measures=6), group="g"),
    "transitions": lambda n: transitions(panel(n // 4, items=8)),
    "regression": lambda n: (
        lt.MixtureRegression(3, formula=FORMULA, family="poisson"),
        regressions(n, "poisson", False),
    ),
    "growth": lambda n: (lt.GrowthMixture(3, **GROWTH), trajectories(n // 5)),
    "NMF": lambda n: (
        lt.NMFMixture(4, rank=3, covariates="age"),
        measurements(n, 11, n_indicators=15, rank=3),
    ),
}


def peak_mb(work):
    """The most that `work` allocates through Python and NumPy."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def measure(model, data):
    """Fits are averaged over three seeds, as the number of passes is a matter of luck."""
    model.set_params(n_starts=10, random_state=0).fit(data[:5_000]).parameters()  # loads kernels
    fits = [timed(partial(model.set_params(random_state=s).fit, data), 0.3)[0] for s in range(3)]
    return {
        "fit_s": sum(fits) / len(fits),
        "errors_s": timed(model.parameters, most=1)[0],
        "predict_s": timed(partial(model.predict_proba, data))[0],
        "fit_mb": peak_mb(partial(model.fit, data)),
    }


def other_methods(n):
    """Seconds and megabytes of those that have no starts or standard errors."""
    data, columns = four_clusters(n // 10)
    lengths = {"n_chains": 2, "n_warmup": 50, "n_draws": 50, "thin": 1, "random_state": 0}
    works = {
        "Pitman-Yor, 100 sweeps, a tenth of the rows": partial(
            lt.PitmanYorMixture(**columns, **lengths).fit, data
        ),
        "quantile curves": partial(lt.QuantileCurves(x="x0", y="x1").fit, survey(n, 4, measures=2)),
    }
    for name, work in works.items():
        work()
        yield name, {"fit_s": timed(work)[0], "fit_mb": peak_mb(work)}


def growth(name, small, large):
    times = {f"{key}_times": large[key] / small[key] for key in large}
    return {"workload": f"{name}, {SIZES[1]:,} rows against {SIZES[0]:,}"} | large | times


def alone(model, data, **environment):
    """A fit in a new process, with the imports and the frame."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "job").write_bytes(pickle.dumps((model, data)))
        return process("-c", FIT, path, **environment)


def run(quick):
    for name, make in FAMILIES.items():
        yield growth(name, *(measure(*make(n)) for n in SIZES))
    for (name, small), (_, large) in zip(*map(other_methods, SIZES), strict=True):
        yield growth(name, small, large)
    with tempfile.TemporaryDirectory() as empty:
        cold = alone(*classes(survey(2_000, 4, items=8, measures=3)), NUMBA_CACHE_DIR=empty)
    yield {"workload": "the first fit ever, imports and compiling included", "limit_s": 20} | cold
    designs = ({"items": 20}, {"measures": 20}, {"items": 10, "measures": 10, "missing": 0.1})
    for design in () if quick else designs:
        whole = alone(*classes(survey(10**6, 4, **design), random_state=0))
        yield {"workload": f"1,000,000 rows, {design}, default starts", "limit_mb": 1024} | whole
