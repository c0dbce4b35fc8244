"""Covariates, two levels and transitions."""

import logging
import time
from importlib.util import find_spec

import numpy as np
from threadpoolctl import threadpool_limits

import latentia as lt
from benchmarks import peers
from benchmarks.data import answers, draw_classes, roles
from benchmarks.harness import Timing, command, on_the_clock, run_r, timed, timed_fit
from benchmarks.results import comparison, contest
from benchmarks.suites.passes import our_pass

WAVES = 4


def with_covariates(n, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, 2))
    classes = (z @ rng.normal(0, 0.6, (2, 3)) + rng.gumbel(size=(n, 3))).argmax(axis=1)
    return answers(rng, classes, items=12).assign(z0=z[:, 0], z1=z[:, 1])


def in_groups(n, size, n_classes=4, seed=0, **options):
    rng = np.random.default_rng(seed)
    group = np.arange(n) // size
    mixes = rng.dirichlet(np.full(n_classes, 2.0), 3)[rng.integers(3, size=group[-1] + 1)]
    classes = (np.log(mixes[group]) + rng.gumbel(size=(n, n_classes))).argmax(axis=1)
    return answers(rng, classes, **options).assign(g=group)


def panel(people, waves=WAVES, seed=0, **options):
    rng = np.random.default_rng(seed)
    states = draw_classes(rng, people * waves, 3).reshape(people, waves)
    for t in range(1, waves):
        states[:, t] = np.where(rng.random(people) < 0.6, states[:, t - 1], states[:, t])
    frame = answers(rng, states.ravel(), **options)
    return frame.assign(id=np.arange(people).repeat(waves), wave=np.tile(np.arange(waves), people))


def hmmlearn(data, starts, tol):
    """Its categorical model takes one item, so it is compared on continuous indicators."""
    if not find_spec("hmmlearn") or "categorical" in roles(data):
        return None
    from hmmlearn.hmm import GaussianHMM

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    values, lengths = data[roles(data)["continuous"]].to_numpy(), [WAVES] * (len(data) // WAVES)
    begin = time.perf_counter()
    keywords = {"n_iter": peers.MOST_PASSES, "tol": tol, "implementation": "scaling"}
    with threadpool_limits(1), on_the_clock():
        fits = [
            GaussianHMM(3, **keywords, random_state=seed).fit(values, lengths)
            for seed in range(starts)
        ]
    return Timing(time.perf_counter() - begin, max(fit.monitor_.history[-1] for fit in fits))


def depmix(data, starts, tol):
    found = run_r("depmix", data, classes=3, starts=starts, tol=tol)
    return found and Timing(**found)


def _panels(quick):
    for kind, design in (("continuous", {"measures": 4}), ("categorical", {"items": 8})):
        rivals = (depmix, hmmlearn)
        for people, starts in ((500, 10), (5_000, 3), (100_000, 1))[: 2 if quick else None]:
            data = panel(people, seed=people, **design)
            model = lt.LatentTransitionModel(
                3, subject="id", time="wave", **roles(data), n_starts=starts, random_state=0
            )
            tol = peers.TOLERANCE * len(data) * (data.shape[1] - 2)
            workload = f"panel, {kind}, {people:,} people, {starts} starts"
            yield contest(workload, timed_fit(model, data), rivals, data, starts, tol)
            rivals = rivals[:1]  # hmmlearn takes one sequence at a time, and falls further behind
            if kind == "categorical":
                options = {"subject": "id", "time": "wave", "classes": 3, "starts": starts}
                whole = command("transitions", data, **roles(data), **options)
                yield {"workload": f"latentia transitions, {people:,} people"} | whole


def _covariates(quick):
    for n, starts in ((500, 10), (10_000, 3), (100_000, 1))[: 2 if quick else None]:
        data = with_covariates(n, seed=n)
        model = lt.LatentClassModel(
            3, **roles(data), covariates="z0 + z1", n_starts=starts, random_state=0
        )
        workload, rivals = f"covariates, {n:,} rows, {starts} starts", (peers.stepmix, peers.polca)
        theirs = (data, 3, starts, [0])
        yield contest(workload, timed_fit(model, data), rivals, *theirs, covariates=["z0", "z1"])


def _two_levels():
    for kind, design in (("categorical", {"items": 20}), ("continuous", {"measures": 10})):
        for size in (5, 25, 10_000):
            data = in_groups(100_000, size, 5, **design)
            flat = lt.LatentClassModel(5, **roles(data), n_starts=1, random_state=0).fit(data)
            nested = lt.LatentClassModel(
                **flat.get_params() | {"group": "g", "n_group_classes": 3}
            ).fit(data)
            one, two = (timed(our_pass(own))[0] for own in (flat, nested))
            yield {
                "workload": f"two-level pass, {kind}, groups of {size:,}",
                "latentia_s": two,
                "times_single_level": two / one,
                "at_most": 2,
            }
    data = in_groups(1_500, 15, measures=5)
    model = lt.LatentClassModel(**roles(data), group="g", n_starts=10, random_state=0)
    grid = {"n_classes": range(2, 6), "n_group_classes": range(1, 4), "covariance": ["EEI", "VVI"]}
    lt.enumerate_classes(model, data, **grid)
    seconds = timed(lambda: lt.enumerate_classes(model, data, **grid), budget=3)[0]
    yield comparison(
        "two-level grid, 24 models, 1,500 rows",
        Timing(seconds),
        {"latents (published)": Timing(11.7)},
        20,
    )


def run(quick):
    yield from _two_levels()
    yield from _covariates(quick)
    yield from _panels(quick)
