"""Mixtures of regressions and of growth curves, beside flexmix with the same starts."""

import numpy as np
import pandas as pd

import latentia as lt
from benchmarks.harness import command, timed_fit
from benchmarks.peers import flexmix
from benchmarks.results import contest

N_CLASSES = 3
FORMULA = "y ~ x1 + x2 + x3"
STARTS = {1_000: 10, 100_000: 3}
WORK = {
    "gaussian": ("gaussian", False),
    "poisson": ("poisson", False),
    "gaussian by subject": ("gaussian", True),
    "binomial by subject": ("binomial", True),
}
GROWTH = {"formula": "y ~ t", "subject": "id", "random": "t"}
PEOPLE = {300: 10, 10_000: 3, 100_000: 1}


def regressions(n, family, by_subject):
    """Rows from three overlapping regressions; a subject has ten rows."""
    rng = np.random.default_rng(n)
    subject = np.arange(n) // (10 if by_subject else 1)
    classes = rng.choice(N_CLASSES, n, p=[0.5, 0.3, 0.2])[subject]
    x = rng.normal(size=(n, 3))
    slopes = np.array([[1.0, 0.5, 0.0], [-0.8, 0.5, 0.6], [0.0, -1.0, -0.5]])
    eta = np.array([0.0, 1.5, -1.5])[classes] + (x * slopes[classes]).sum(axis=1)
    y = {
        "gaussian": lambda: rng.normal(eta, np.array([0.6, 0.8, 0.5])[classes]),
        "poisson": lambda: rng.poisson(np.exp(2 + eta / 2)),
        "binomial": lambda: 1 * (rng.logistic(1.5 * eta) > 0),
    }[family]()
    return pd.DataFrame(x, columns=["x1", "x2", "x3"]).assign(id=subject, y=y)


def trajectories(people):
    """Six waves with 15% missing, three classes, and random intercepts and slopes."""
    rng = np.random.default_rng(people)
    classes, t = rng.choice(N_CLASSES, people, p=[0.5, 0.3, 0.2]), np.arange(6)
    lines = np.array([[0, 0.2], [3, -0.5], [1, 1.2]])[classes] + rng.normal(
        0, [1, 0.25], (people, 2)
    )
    y = lines[:, :1] + lines[:, 1:] * t + rng.normal(0, 0.8, (people, 6))
    frame = pd.DataFrame(
        {"id": np.arange(people).repeat(6), "t": np.tile(t, people), "y": y.ravel()}
    )
    return frame[rng.random(len(frame)) < 0.85]


def _regressions(n, starts):
    for name, (family, by_subject) in WORK.items():
        data, subject = regressions(n, family, by_subject), "id" if by_subject else None
        keywords = {"formula": FORMULA, "family": family, "subject": subject}
        model = lt.MixtureRegression(N_CLASSES, **keywords, n_starts=starts, random_state=0)
        formula = FORMULA.replace("y", "cbind(y, 1 - y)") if family == "binomial" else FORMULA
        theirs = (data, N_CLASSES, starts, [0], family, formula + " | id" * by_subject)
        workload = f"{name}, {n:,} rows, {starts} starts"
        yield contest(workload, timed_fit(model, data), [flexmix], *theirs)
    data = regressions(n, "gaussian", False)
    whole = command("regress", data, formula=FORMULA, classes=N_CLASSES, starts=starts)
    yield {"workload": f"latentia regress, {n:,} rows"} | whole


def _growth(people, starts):
    data = trajectories(people)
    model = lt.GrowthMixture(N_CLASSES, **GROWTH, n_starts=starts, random_state=0)
    theirs = (data, N_CLASSES, starts, [0], "growth", "y ~ t | id")
    workload = f"growth, {people:,} people, {starts} starts"
    yield contest(workload, timed_fit(model, data), [flexmix], *theirs)
    whole = command("growth", data, **GROWTH, classes=N_CLASSES, starts=starts)
    yield {"workload": f"latentia growth, {people:,} people"} | whole


def run(quick):
    for n, starts in list(STARTS.items())[: 1 if quick else None]:
        yield from _regressions(n, starts)
    for people, starts in list(PEOPLE.items())[: 1 if quick else None]:
        yield from _growth(people, starts)
