"""Three-step estimates against published values, plain formulas and known truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, softmax
from scipy.stats import norm

import latentia as lt
from tests.reference import assert_within, case_names, load_case, pick
from tests.surveys import ITEMS, panel, with_externals, yes_no


def fit(data, n_classes=2, **options):
    items = [name for name in ITEMS[:4] if name in data]
    return lt.LatentClassModel(
        n_classes, categorical=items, n_starts=6, random_state=0, **options
    ).fit(data)


def assert_near_truth(table, part, truth, variable=None):
    """Within 3.5 errors, which are themselves small enough for that to mean something."""
    estimates, errors = (pick(table, part, variable, own) for own in ("estimate", "std_error"))
    assert errors.max() < 0.2
    assert (np.abs(estimates - np.ravel(truth)) < 3.5 * errors).all(), (estimates, errors)


@pytest.mark.parametrize("name", case_names("three_step_", "mplus_three_step_"))
def test_reference_cases(name):
    case, data = load_case(name)
    model, tolerance = (
        lt.LatentClassModel(**case["params"], random_state=0).fit(data),
        case["tolerance"]["three_step"],
    )
    for analysis in case["three_step"]["analyses"]:
        options = {key: own for key, own in analysis.items() if key not in ("kind", "expect")}
        expect, distal = analysis["expect"], analysis["kind"] == "distal"
        if distal:
            options["outcomes"] = options.pop("outcome")
        if distal and analysis["method"] == "ML":
            options["shares"] = "fixed"  # Mplus's Wald statistic is reproduced only so
        result = lt.three_step(model, first_step=False, **options)
        table = result.parameters()
        assert result.table("analyses")["n_obs"].item() == expect["n_obs"]
        for key, column in [("", "estimate"), ("_se", "std_error")]:
            limits = (0.002, 0.03) if key else (tolerance, 0)
            for term, values in expect.get(f"coefficients{key}", {}).items():
                assert_within(pick(table, "coefficient", term, column), values[1:], *limits)
            if f"means{key}" in expect:
                assert_within(pick(table, "mean", value=column), expect[f"means{key}"], *limits)
        if "wald" in expect:
            test, n = result.table("outcome_tests").iloc[0], model.n_obs_
            assert test["df"] == expect["wald_df"]
            assert_within(test["statistic"] * n / (n - 1), expect["wald"], tolerance, 0)


@pytest.fixture(scope="module")
def data():
    return with_externals(yes_no(400, items=ITEMS[:4]))


@pytest.mark.parametrize("covariates", [["x"], ["x", "near_x"]], ids=["one", "correlated"])
@pytest.mark.parametrize("assignment", ["modal", "proportional"])
def test_weighted_estimates_equal_the_formulas(data, assignment, covariates):
    data = data.assign(near_x=data["x"] + data["age"] / 16 - 3)
    model, w, z = fit(data, weights="w"), data["w"].to_numpy(), data["z"].to_numpy()
    t = model.predict_proba(data).to_numpy()
    a = t if assignment == "proportional" else np.eye(2)[t.argmax(axis=1)]
    errors = (t.T * w) @ a / (w @ t)[:, None]
    b, terms = a @ np.linalg.inv(errors), np.c_[np.ones(len(z)), data[covariates]]
    zeros = np.zeros(terms.shape[1])

    def best(value, start):
        return minimize(lambda p: -w @ value(p) / w.sum(), start, tol=1e-12).x

    def shares(p):
        return softmax(np.c_[np.zeros(len(z)), terms @ p], axis=1)

    def normal(p):
        return expit([-p[4], p[4]]) * norm.pdf(z[:, None], p[:2], np.exp(p[2:4]))

    expected = {
        "uncorrected": (
            best(lambda p: (a * np.log(shares(p))).sum(1), zeros),
            (w * z) @ a / (w @ a),
        ),
        "BCH": (best(lambda p: (b * np.log(shares(p))).sum(1), zeros), (w * z) @ b / (w @ b)),
        "ML": (
            best(lambda p: (a * np.log(shares(p) @ errors)).sum(1), zeros),
            best(lambda p: (a * np.log(normal(p) @ errors)).sum(1), [0, 1, 0, 0, 0])[:2],
        ),
    }
    for method, (logits, means) in expected.items():
        table = lt.three_step(
            model, covariates=covariates, outcomes="z", method=method, assignment=assignment
        ).parameters()
        np.testing.assert_allclose(pick(table, "coefficient"), logits, atol=2e-5)
        np.testing.assert_allclose(pick(table, "mean"), means, atol=2e-5)


def test_bch_and_ml_agree_on_a_categorical_outcome(data):
    """Both solve the same saturated table while BCH stays in range."""
    model = fit(data)
    bch, ml = (lt.three_step(model, outcomes="vote", method=own) for own in ("BCH", "ML"))
    for name in ("outcomes", "outcome_tests", "pairwise"):
        pd.testing.assert_frame_equal(bch.table(name), ml.table(name), rtol=2e-3, atol=1e-5)
    assert bch.table("outcome_tests")["df"].item() == 2


def test_correction_removes_the_bias_and_leaves_the_classes_alone():
    data = with_externals(yes_no(20_000, items=ITEMS[:3]))
    model = fit(data)
    before = model.parameters(), model.labels_
    for method in ("BCH", "ML"):
        table = lt.three_step(model, covariates="x", outcomes="z", method=method).parameters()
        assert_near_truth(table, "mean", [0, 1])
        assert_near_truth(table, "coefficient", 0.8, "x")
    plain = lt.three_step(model, outcomes="z", method="uncorrected").table("pairwise")
    assert (plain["lower"] > -0.95).all()
    pd.testing.assert_frame_equal(model.parameters(), before[0])
    pd.testing.assert_series_equal(model.labels_, before[1])


def test_ml_shares_follow_those_who_have_the_outcome():
    data = with_externals(yes_no(20_000, items=ITEMS[:3]))
    data["z"] = data["z"].mask((data["truth"] == 1) & (data.index % 5 > 0))
    model = fit(data)
    free, fixed = (
        lt.three_step(model, outcomes="z", method="ML", shares=own).parameters()
        for own in ("estimated", "fixed")
    )
    assert_near_truth(free, "mean", [0, 1])
    assert pick(fixed, "mean", value="upper")[1] < 0.9


def test_two_levels():
    rng, groups, size = np.random.default_rng(0), 1_200, 8
    u = rng.normal(size=groups)
    kind = (rng.random(groups) < expit(-0.6 + 0.7 * u)).repeat(size)
    x = rng.normal(size=groups * size)
    truth = rng.random(len(x)) < expit(np.where(kind, 1.2, -1.6) + 0.6 * x)
    data = pd.DataFrame(
        rng.random((len(x), 4)) < np.where(truth, 0.8, 0.2)[:, None], columns=ITEMS[:4]
    )
    data = data.assign(school=np.arange(groups).repeat(size), u=u.repeat(size), x=x)
    data["z"] = rng.normal(truth + 2.0 * kind)  # the group class has its own effect
    data["fees"] = rng.normal(kind[::size] * 1.0).repeat(size)
    model = fit(data.sample(frac=1, random_state=0), group="school")
    for method in ("BCH", "ML"):
        above = lt.three_step(
            model, covariates="u", outcomes="fees", latent="group_class", method=method
        )
        assert_near_truth(above.parameters(), "group_coefficient", [-0.6, 0.7])
        assert_near_truth(above.parameters(), "mean", [0, 1])
        assert above.table("analyses")["n_obs"].tolist() == [groups, groups]
    both = lt.three_step(model, covariates="x", group_covariates="u", outcomes="z")
    assert_near_truth(both.parameters(), "coefficient", [-1.6, 1.2, 0.6])
    assert_near_truth(both.parameters(), "group_coefficient", [-0.6, 0.7])
    assert_near_truth(both.parameters(), "mean", data["z"].groupby(truth).mean())
    clustered, rows = (
        pick(
            lt.three_step(model, outcomes="z", errors=own, first_step=False).parameters(),
            "mean",
            value="std_error",
        )
        for own in ("robust", "rows")
    )
    assert (clustered > 1.1 * rows).all()
    with pytest.raises(ValueError, match="'x' must have one value for each 'school'"):
        lt.three_step(model, outcomes="x", latent="group_class")


def test_transitions():
    rng, people = np.random.default_rng(1), 6_000
    u, x = rng.normal(size=people), rng.normal(size=(people, 3))
    states = [rng.random(people) < expit(-0.6 + 0.8 * u)]
    for wave in (1, 2):
        states.append(
            rng.random(people) < expit(np.where(states[-1], 1.0, -1.2) + 0.5 * x[:, wave])
        )
    truth = np.column_stack(states).ravel()
    data = pd.DataFrame(
        rng.random((len(truth), 4)) < np.where(truth, 0.82, 0.18)[:, None], columns=ITEMS[:4]
    )
    data = data.assign(
        id=np.arange(people).repeat(3),
        wave=np.tile([2001, 2002, 2003], people),
        u=u.repeat(3),
        x=x.ravel(),
    )
    later = rng.normal(states[0] + 2.0 * states[2])
    data["z"] = np.where(data["wave"] == 2003, later.repeat(3), np.nan)  # on the last row only
    data["good"] = (later > 1).repeat(3)
    gone = (data["wave"] == 2002) & (data["id"] < 300)
    model = lt.LatentTransitionModel(
        2, subject="id", time="wave", categorical=ITEMS[:4], n_starts=6, random_state=0
    )
    model.fit(data[~gone].sample(frac=1, random_state=0))
    chain = lt.three_step(model, covariates="u", transition_covariates="x")
    assert_near_truth(chain.parameters(), "coefficient", [-0.6, 0.8])
    assert_near_truth(chain.parameters(), "transition_coefficient", [-1.2, 1.0, 0.5])
    assert chain.table("analyses")[["n_obs", "n_left_out"]].to_numpy().tolist() == [[5_700, 300]]
    for method in ("BCH", "ML"):
        pair = lt.three_step(model, outcomes="z", occasion=(2001, 2003), method=method)
        assert_near_truth(pair.parameters(), "mean", [0, 2, 1, 3])
        assert pair.table("outcome_tests")["df"].item() == 3
        first = lt.three_step(model, covariates="u", outcomes="good", occasion=2001, method=method)
        assert_near_truth(first.parameters(), "coefficient", [-0.6, 0.8])
        shares = pd.crosstab(
            states[0], later > 1, normalize="index"
        )  # also moved by the last state
        assert_near_truth(first.parameters(), "probability", shares)
    middle = lt.three_step(model, outcomes="z", occasion="2002").table("analyses")
    assert middle[["n_obs", "n_left_out"]].to_numpy().tolist() == [[5_700, 300]]


def test_a_constant_covariate_carries_over_a_skipped_wave():
    data = panel(200).assign(u=lambda own: own["id"] % 3).query("wave != 2 or id >= 20")
    model = lt.LatentTransitionModel(
        2, subject="id", time="wave", categorical=ITEMS[:4], random_state=0
    ).fit(data)
    assert lt.three_step(model, transition_covariates="u").table("analyses")["n_obs"].item() == 200


@pytest.mark.parametrize("groups", [{}, {"group": "clinic"}])
def test_the_persons_of_a_growth_mixture(groups):
    rng, count = np.random.default_rng(2), 3_000
    kind = (rng.random(count // 10) < 0.4).repeat(10)
    truth = rng.random(count) < (np.where(kind, 0.7, 0.15) if groups else 0.37)
    people = with_externals(pd.DataFrame({"truth": truth, "clinic": np.arange(count) // 10}))
    data = (
        people.loc[people.index.repeat(4)]
        .assign(t=np.tile(range(4), count))
        .reset_index(names="id")
    )
    data["y"] = rng.normal(0.8 * data["truth"] * data["t"])
    data["z"] = data["z"].where(data["t"] == 0)
    model = lt.GrowthMixture(
        2, formula="y ~ t", subject="id", random=None, n_starts=4, random_state=0, **groups
    )
    model.fit(data.sample(frac=0.9, random_state=0))
    for method in ("BCH", "ML"):
        result = lt.three_step(model, covariates="x", outcomes="z", method=method)
        assert_near_truth(result.parameters(), "mean", [0, 1])
        assert_near_truth(result.parameters(), "coefficient", 0.8, "x")
        assert result.table("analyses")["n_obs"][0] == model.n_obs_
    for name, message in [("t", "part of the fitted model"), ("y", "part of the fitted model")]:
        with pytest.raises(ValueError, match=message):
            lt.three_step(model, outcomes=name)
    with pytest.raises(ValueError, match="one value for each 'id'"):
        lt.three_step(model, outcomes=data["t"].rename("visit"))


def test_the_rows_of_a_mixture_of_regressions():
    rng = np.random.default_rng(3)
    data = with_externals(
        pd.DataFrame({"truth": rng.random(5_000) < 0.35, "u": rng.normal(size=5_000)})
    )
    data["y"] = rng.normal(np.where(data["truth"], -1, 1) * (data["u"] + 0.5))
    model = lt.MixtureRegression(2, formula="y ~ u", n_starts=4, random_state=0).fit(data)
    table = lt.three_step(model, covariates="x", outcomes="z").parameters()
    assert_near_truth(table, "mean", [0, 1])
    assert_near_truth(table, "coefficient", 0.8, "x")


def test_uncorrected_errors_with_correlated_covariates_are_the_logits_sandwich(data):
    data = data.assign(near_x=data["x"] + data["age"] / 16 - 3)
    model, terms = fit(data), np.c_[np.ones(len(data)), data[["x", "near_x"]]]
    table = lt.three_step(model, covariates="x + near_x", method="uncorrected").parameters()
    chances = expit(terms @ table["estimate"].to_numpy())
    scores = terms * ((model.labels_ == 2).to_numpy(float) - chances)[:, None]
    influence = scores @ np.linalg.inv(terms.T * chances * (1 - chances) @ terms)
    expected = np.sqrt(len(data) * influence.var(axis=0, ddof=1))
    np.testing.assert_allclose(table["std_error"], expected, rtol=1e-5)
