"""The search: threads, large data, progress and interruption."""

import signal
import subprocess
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from threadpoolctl import threadpool_info, threadpool_limits

import latentia as lt
from latentia.engine import batch, pools, race, screening, search
from latentia.engine.ascent import advance, new_runs
from latentia.engine.batch import Batch, LocalSource
from latentia.engine.progress import Progress
from tests.laws.table import ENTRIES
from tests.surveys import blobs


@pytest.mark.parametrize(
    ("name", "n"), [("mixed-covariates", 2_000), ("VVV-two_level", 70_000), ("mixed-chain", 70_000)]
)
def test_a_seed_fixes_the_result_whatever_the_thread_count(name, n):
    entry = ENTRIES[name]
    data = entry.draw(np.random.default_rng(0), n)
    one, two = (entry.model(n_jobs=n_jobs).fit(data) for n_jobs in (1, 2))
    assert np.array_equal(one._fit_solution.theta, two._fit_solution.theta)
    assert one.table("starts").equals(two.table("starts"))
    model, sample, theta = one._fit_model, one._fit_data.sample, one._fit_solution.theta
    (value,), (stats,) = LocalSource(model, sample, 2).evaluate(theta[None])
    whole = Batch(model, sample).run(theta)
    assert value == pytest.approx(whole.log_likelihood[0], rel=1e-12) == one.log_likelihood_
    np.testing.assert_allclose(stats, whole.stats, rtol=1e-9, atol=1e-7)


def test_data_simulated_with_the_fits_own_seed_are_screened_on_all_their_classes():
    frame = blobs(40_000, 3, seed=0)[0]
    model = lt.LatentClassModel(3, n_starts=6, random_state=0).fit(frame)
    assert model.table("starts")["passes"].max() < 80


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("group", [None, "g"])
def test_screening_does_not_lose_a_small_distant_class(seed, group):
    """Ten rows in 20,000 are worth 4,000 in log-likelihood; a random subsample has one or two."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(20_000, 4)) + 2.5 * np.eye(4)[rng.integers(3, size=20_000)]
    values[:10] = 40 + rng.normal(size=(10, 4))
    frame = pd.DataFrame(rng.permutation(values)).add_prefix("x")
    keywords = {"group": group, "n_group_classes": 1} if group else {}
    model = lt.LatentClassModel(
        4, continuous=list(frame), n_starts=20, random_state=seed, **keywords
    ).fit(frame.assign(g=np.arange(20_000) // 5))
    assert model.labels_.eq(4).tolist() == frame["x0"].gt(30).tolist()


def with_little_information(seed, n_rows):
    rng = np.random.default_rng(seed)
    classes, few = rng.choice(3, 20_000, p=[0.5, 0.3, 0.2]), np.arange(20_000) < n_rows
    frame = pd.DataFrame(rng.normal(size=(20_000, 2)) + 2.5 * classes[:, None], columns=["x", "y"])
    return frame.assign(
        sparse=np.where(few, classes + rng.normal(size=20_000), np.nan),
        rare=np.where(few, "rare", rng.choice(["p", "q"], 20_000)),
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("case", ["rare level", "rare level left to chance", "sparse column"])
def test_screening_does_not_lose_what_few_rows_inform(monkeypatch, case, seed):
    """Left to chance, the subsample has a few rows of the level, and they separate the classes."""
    if case.endswith("chance"):
        monkeypatch.setattr(screening, "_UNITS_PER_COLUMN", 0)
    frame, keywords = with_little_information(seed, 30), {"continuous": ["x", "y"]}
    keywords |= {"covariates": "rare"} if "level" in case else {"continuous": ["x", "y", "sparse"]}
    model = lt.LatentClassModel(3, **keywords, n_starts=30, random_state=seed)
    screened = model.fit(frame).log_likelihood_
    monkeypatch.setattr(search, "screening_sizes", lambda model, n_cases: [n_cases])
    assert screened > model.fit(frame).log_likelihood_ - 0.01


@pytest.mark.parametrize(("seed", "best"), [(4, -78374.88), (7, -78430.94)])
def test_a_class_too_many_is_not_left_to_the_subsample(monkeypatch, seed, best):
    """On the subsample alone, dozens of starts agree on a maximum that is 60 or 300 lower."""
    rng = np.random.default_rng(seed)
    frame = blobs(12_000, 2, d=4, seed=seed, apart=2)[0].sort_values("x0")
    frame.iloc[rng.choice(12_000, 12)] += rng.normal(0, 4, (12, 4))
    frame["g"] = (np.arange(12_000) + rng.integers(6_000, size=12_000)) % 12_000 // 25
    model = lt.LatentClassModel(3, group="g", random_state=seed)
    assert model.fit(frame).log_likelihood_ == pytest.approx(best, abs=0.01)
    monkeypatch.setattr(search, "screening_sizes", lambda model, n_cases: [n_cases])
    assert model.fit(frame).log_likelihood_ == pytest.approx(best, abs=0.01)


@pytest.mark.parametrize(
    ("n_rows", "n_classes", "raced"),
    [(12_000, 2, [2_500]), (12_000, 4, [2_500, 12_000]), (40_000, 4, [2_500, 16_384])],
)
@pytest.mark.parametrize("given", [False, True])
def test_starts_race_again_on_more_rows_only_if_maxima_are_close(
    monkeypatch, n_rows, n_classes, raced, given
):
    frame, sizes, done = blobs(n_rows, 2, d=1)[0], [], []
    model = lt.LatentClassModel(n_classes, n_starts=9, random_state=0, progress=False)
    model.set_params(start=clone(model).fit(frame[:500]) if given else None)
    screen = pools.Starter.screen
    monkeypatch.setattr(pools.Starter, "screen", lambda *own: sizes.append(own[2]) or screen(*own))
    monkeypatch.setattr(Progress, "update", lambda self, share: done.append(share))
    one = clone(model).set_params(n_jobs=1).fit(frame)
    assert sizes == raced
    assert 0 <= min(done) < max(done) <= 1
    assert len(one.table("starts")) == one.n_starts_ == 9
    assert one.table("starts").equals(model.fit(frame).table("starts"))
    assert one.log_likelihood_ == pytest.approx(one.score(frame) * n_rows, rel=1e-12)


@pytest.mark.parametrize("n_starts", [2, 3])
def test_a_second_race_takes_every_finalist_and_counts_each_start_once(monkeypatch, n_starts):
    frame, raced = blobs(12_000, 2)[0], []
    start = lt.LatentClassModel(2, random_state=0).fit(frame)
    monkeypatch.setattr(search, "conclusive", lambda *arguments: False)
    monkeypatch.setattr(pools, "race", lambda own, goal: raced.append(own) or race.race(own, goal))
    # Every start is its own finalist, so that the given one goes on twice.
    apart = (list(range(n_starts)), np.arange(n_starts))
    monkeypatch.setattr(screening, "_distinct_optima", lambda *arguments: apart)
    model = lt.LatentClassModel(2, start=start, n_starts=n_starts, random_state=0).fit(frame)
    np.testing.assert_array_equal(raced[1].starts[:-1], raced[0].runs.thetas)
    np.testing.assert_array_equal(raced[1].starts[-1], raced[0].starts[0])
    assert model.n_replicated_ == model.n_starts_ == n_starts


def test_a_given_start_that_wins_by_way_of_the_subsample_has_reached_the_best(monkeypatch):
    """The subsample's optimum of the given start goes on beside it, here with a head start."""
    frame = blobs(12_000, 2)[0]
    start = lt.LatentClassModel(2, n_starts=1, max_iter=1, random_state=0).fit(frame[:30])
    monkeypatch.setattr(search, "conclusive", lambda *arguments: True)
    monkeypatch.setattr(screening, "_distinct_optima", lambda *own: ([0], np.array([0, -1])))
    model = lt.LatentClassModel(2, start=start, n_starts=2, max_iter=2, random_state=0).fit(frame)
    assert model.n_replicated_ == 1
    assert model.table("starts")["log_likelihood"].iloc[0] == model.log_likelihood_


def test_optima_that_fit_the_rows_alike_leave_places_for_the_others():
    runs = new_runs(np.zeros((6, 1)), np.zeros(1), 0, False)
    runs.log_likelihoods[:] = -np.array([0, 0.1, 0.2, 0.3, 20, 30])
    runs.signatures[:, 0] = [0, 0.1, 0.2, 0.3, 9, -9]
    assert screening._distinct_optima(runs, 10_000)[0] == [0, 4, 5]


@pytest.mark.parametrize(("n_classes", "apart"), [(2, 3), (3, 3), (4, 2), (5, 1.5)])
def test_a_start_joins_only_the_maximum_that_it_would_have_reached(monkeypatch, n_classes, apart):
    frame, fits = blobs(400, 3, apart=apart)[0], []
    monkeypatch.setattr(race, "drop_hopeless", lambda *arguments: None)
    for mark in (race.set_summit, lambda *arguments: None):
        monkeypatch.setattr(race, "set_summit", mark)
        model = lt.LatentClassModel(n_classes, n_starts=48, max_iter=300, random_state=0)
        fits.append(model.fit(frame).table("starts"))
    joined, alone = fits
    np.testing.assert_allclose(joined["log_likelihood"], alone["log_likelihood"], atol=2e-3, rtol=0)
    assert joined["log_likelihood"].max() == pytest.approx(alone["log_likelihood"].max(), abs=1e-6)
    assert n_classes > 3 or joined["passes"].sum() < alone["passes"].sum()


@pytest.mark.parametrize("seed", range(3))
def test_starts_can_join_a_maximum_that_the_first_scouts_did_not_reach(monkeypatch, seed):
    frame, passes = blobs(3_000, 3, d=6, apart=2)[0], []
    monkeypatch.setattr(race, "_SCOUTED", 3)
    monkeypatch.setattr(race, "drop_hopeless", lambda *arguments: None)
    for mark in (race.set_summit, lambda *arguments: None):
        monkeypatch.setattr(race, "set_summit", mark)
        model = lt.LatentClassModel(3, n_starts=200, random_state=seed).fit(frame)
        passes.append(model.table("starts")["passes"].sum())
    assert passes[0] < 0.83 * passes[1]  # scouts in the first round alone spare under a tenth


def test_starts_join_from_afar_only_where_classes_are_large(monkeypatch):
    reaches = []
    monkeypatch.setattr(race, "set_summit", lambda runs, run, reach, spread: reaches.append(reach))
    frame, truth = blobs(4_000, 2, d=16)
    for rows, expected in ((frame, 5.0), (frame[(truth == 0) | (frame.index < 150)], 0.5)):
        reaches.clear()
        for seed in range(6):  # whether a summit is marked at all can hang on rounding
            lt.LatentClassModel(2, n_starts=16, random_state=seed).fit(rows)
        assert set(reaches) == {expected}


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("covariance", ["VVI", "VVV", "EEE"])
def test_a_fit_ends_within_its_tolerance_of_the_maximum(covariance, seed):
    """Plain EM, taken on for 300 passes, says where the maximum is."""
    frame = blobs(1_000, 3, d=6, seed=seed, apart=1.5 + seed / 2)[0]
    fit = lt.LatentClassModel(3, covariance=covariance, n_starts=6, random_state=seed).fit(frame)
    own = Batch(fit._fit_model, fit._fit_data.sample)
    runs = new_runs(fit._fit_solution.theta[None], np.zeros(own.model.size), 0, plain=True)
    for _ in range(300):
        advance(own.run(runs.points[0]), runs, 0)
    assert runs.log_likelihoods[0] - fit.log_likelihood_ < 3 * fit.tol * frame.size


def test_under_one_full_matrix_no_start_stalls_with_its_classes_alike():
    frame = blobs(2_000, 2, d=8)[0]
    fit = lt.LatentClassModel(2, covariance="EEE", n_starts=12, random_state=0).fit(frame)
    assert fit.n_replicated_ == 12


def awkward(kind):
    frame, truth = blobs(1_500, 3, d=12, apart=2.5)
    noise = np.random.default_rng(1).normal(size=len(frame))
    changes = {
        "plain": {},
        "nearly collinear": {"x1": frame["x0"] + 0.01 * noise},
        "tight classes": {"x1": truth + 0.003 * noise},
        "an outlier": {"x1": frame["x1"].mask(frame.index < 20, 300 * noise)},
        "unlike units": {"x1": 1e-22 * frame["x1"]},
        "gaps": {"x1": frame["x1"].mask(noise > 1)},
    }
    return frame.assign(**changes[kind], w=1 + np.arange(len(frame)) % 3)


@pytest.mark.parametrize(
    ("kind", "covariance"),
    [
        *product(
            ["plain", "nearly collinear", "tight classes", "an outlier"], ["VVI", "VVV", "EEE"]
        ),
        ("unlike units", "VEI"),
        ("gaps", "VVI"),
    ],
)
def test_single_precision_leads_starts_to_the_same_maxima(monkeypatch, kind, covariance):
    frame, fits = awkward(kind), []
    monkeypatch.setattr(race, "drop_hopeless", lambda *arguments: None)
    for least_work, n_jobs in ((0, 1), (0, 2), (np.inf, 1)):
        monkeypatch.setattr(batch, "_WORTH_ROUGH", least_work)
        keywords = {"covariance": covariance, "weights": "w", "n_jobs": n_jobs}
        fits.append(lt.LatentClassModel(3, **keywords, n_starts=12, random_state=0).fit(frame))
    rough, threaded, exact = (fit.table("starts") for fit in fits)
    assert rough.equals(threaded)
    assert fits[0].log_likelihood_ == pytest.approx(fits[2].log_likelihood_, abs=1e-5)
    assert fits[0].log_likelihood_ == pytest.approx(fits[0].score(frame) * len(frame), rel=1e-12)
    assert abs(fits[0].n_replicated_ - fits[2].n_replicated_) <= 2  # ridges lead either way
    assert kind == "unlike units" or not rough.equals(exact)


@pytest.mark.parametrize("tol", [1e-5, 1e-10])
def test_the_winner_has_met_the_full_rule_whatever_the_tolerance(monkeypatch, tol):
    """Under screening, one small step may end an ascent."""
    screened, solution = [], search._solution

    def watched(heats, final, *arguments):
        screened.append(final.runs.screening[final.runs.log_likelihoods.argmax()])
        return solution(heats, final, *arguments)

    monkeypatch.setattr(search, "_solution", watched)
    lt.LatentClassModel(3, tol=tol, n_starts=20, random_state=0).fit(blobs(400, 3, apart=3)[0])
    assert screened == [0]


def test_a_winner_stopped_in_single_precision_is_listed_with_its_exact_likelihood():
    frame = blobs(4_000, 3, d=16, apart=0.5)[0]
    model = lt.LatentClassModel(5, n_starts=20, max_iter=4, random_state=0).fit(frame)
    assert model.log_likelihood_ in model.table("starts")["log_likelihood"].to_numpy()
    assert model.log_likelihood_ == pytest.approx(model.score(frame) * len(frame), rel=1e-12)


def test_many_starts_do_not_each_keep_large_statistics():
    assert new_runs(np.zeros((500, 3)), np.zeros(3), 100_000, False).stats.size == 0


def test_a_fit_that_runs_out_of_passes_says_so():
    frame = blobs(apart=1)[0]
    with pytest.warns(lt.FitWarning, match="did not converge") as caught:
        model = lt.LatentClassModel(3, continuous=list(frame), max_iter=4, random_state=0).fit(
            frame
        )
    assert not model.converged_
    assert {warning.filename for warning in caught} == {__file__}
    assert model.table("starts")["passes"].max() == 4


def test_a_leader_that_collapses_lets_dropped_starts_back_in():
    frame = blobs(60)[0]
    frame.iloc[:25] = frame.iloc[0]
    starts = lt.LatentClassModel(2, n_starts=12, random_state=0).fit(frame).table("starts")
    assert set(starts["status"]) == {"converged"}


def test_blas_has_one_thread_from_reading_to_predicting(monkeypatch):
    seen = []
    for step in ("_encode", "_search", "_diagnose"):
        original = getattr(lt.LatentClassModel, step)

        def watched(*arguments, original=original):
            seen.append(
                {own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"}
            )
            return original(*arguments)

        monkeypatch.setattr(lt.LatentClassModel, step, watched)
    with threadpool_limits(2):
        before = threadpool_info()
        lt.LatentClassModel(2, n_starts=2).fit(blobs()[0]).predict(blobs()[0])
        assert seen == [{1}] * 4
        assert threadpool_info()[: len(before)] == before


LONG_RUN = """
import signal, numpy as np, latentia as lt
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores it
x = np.random.default_rng(0).normal(size=(4000, 8))
model = lt.LatentClassModel(12, n_starts=1, max_iter=3).fit(x)
try:
    model.set_params(n_starts=5000, max_iter=5000, progress=True)
    print("fitting", flush=True)
    model.fit(x)
except KeyboardInterrupt:
    print("fitted:", hasattr(model, "log_likelihood_"))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_long_run_shows_the_time_left_and_stops_cleanly(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    command = [sys.executable, "-W", "ignore", "-c", LONG_RUN]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        assert run.stdout.readline() == "fitting\n"
        shown = ""
        while "left" not in shown and (more := run.stderr.read(1)):
            shown += more
        run.send_signal(signal.SIGINT)
        out, errors = run.communicate(timeout=120)
    assert "Fitting 12 classes" in shown
    assert (run.returncode, out, "Traceback" in errors) == (0, "fitted: False\n", False)
