"""Standard errors of a two-level model, and the bootstrap likelihood-ratio test."""

import contextlib
import io
import time
from importlib.util import find_spec

import numpy as np
from threadpoolctl import threadpool_limits

import latentia as lt
from benchmarks.data import answers, roles, survey
from benchmarks.harness import Timing, command, timed
from benchmarks.peers import stepmix_measurement
from benchmarks.results import comparison

PUBLISHED = Timing(13.0)
"""What the author of the R package latents gives for 20,000 rows and 94 parameters."""
DRAWS, STARTS = 199, 10


def two_level(n, size=20):
    """Four classes of 11 three-level items in two group classes: 95 parameters."""
    rng = np.random.default_rng(0)
    group = np.arange(n) // size
    below = np.array([[0.45, 0.75, 0.9], [0.1, 0.3, 0.6]])[(group % 3 == 0).astype(int)]
    classes = (rng.random((n, 1)) > below).sum(axis=1)
    return answers(rng, classes, items=11).assign(group=group, psu=group // 5, stratum=group // 20)


def errors(n, name, **design):
    data = two_level(n)
    model = lt.LatentClassModel(4, **roles(data), group="group", **design, random_state=0).fit(data)

    def afresh():
        model._fit_cache.clear()
        return model.parameters()

    assert afresh()["std_error"].notna().any()
    workload = f"{name} errors, two levels, {n:,} rows, {model.n_parameters_} parameters"
    peers = {"latents (published)": PUBLISHED if n == 20_000 else None}
    return comparison(workload, Timing(timed(afresh)[0]), peers, 20)


def stepmix_test(data, n_classes, draws):
    """StepMix's test with its default stop rule. Its time for `draws` is scaled up to DRAWS."""
    if not find_spec("stepmix"):
        return None
    from stepmix import StepMix
    from stepmix.bootstrap import blrt

    measurement, values = stepmix_measurement(data)
    options = {"measurement": measurement, "n_init": STARTS, "random_state": 0, "progress_bar": 0}
    models = [StepMix(count, **options) for count in (n_classes - 1, n_classes)]
    seconds = []
    for count in (1, 1 + draws):  # the difference leaves out the fits to the data themselves
        begin = time.perf_counter()
        quiet = io.StringIO()
        with (
            threadpool_limits(1),
            contextlib.redirect_stdout(quiet),
            contextlib.redirect_stderr(quiet),
        ):
            blrt(*models, values, n_repetitions=count)
        seconds.append(time.perf_counter() - begin)
    return Timing((seconds[1] - seconds[0]) * DRAWS / draws)


def bootstrap_test(n, n_classes, peer_draws, **design):
    data = survey(n, n_classes - 1, seed=n, **design)
    model = lt.LatentClassModel(n_classes, **roles(data), n_starts=STARTS, random_state=0).fit(data)
    lt.bootstrap_lrt(model, n_bootstrap=2)
    seconds, test = timed(lambda: lt.bootstrap_lrt(model, n_bootstrap=DRAWS))
    workload = (
        f"bootstrap test, {n_classes} classes, {data.shape[1]} indicators, {n:,} rows,"
        f" {STARTS} starts, {test.details['n_valid']} of {DRAWS} draws valid"
    )
    peers = {f"stepmix (from {peer_draws} draws)": stepmix_test(data, n_classes, peer_draws)}
    return comparison(workload, Timing(seconds), peers, 50)


def command_line(n=1_000):
    """From a file to a report: one to three classes, with errors and both tests."""
    data = survey(n, 2, seed=n, items=6, levels=2)
    options = {"starts": STARTS, "tests": "lmr,bootstrap", "test_draws": DRAWS, "seed": 0}
    whole = command("fit", data, **roles(data), classes="1-3", **options)
    return {"workload": f"latentia fit, 1-3 classes with both tests, {n:,} rows"} | whole


def run(quick):
    yield errors(20_000, "robust")
    yield errors(20_000, "design-based", strata="stratum", psu="psu")
    yield bootstrap_test(1_000, 3, 3, items=6, levels=2)
    yield command_line()
    if not quick:
        yield errors(200_000, "robust")
        yield bootstrap_test(5_000, 4, 1, items=12)
        yield bootstrap_test(1_000, 3, 3, measures=5)
