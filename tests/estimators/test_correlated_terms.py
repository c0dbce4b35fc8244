"""Coefficients are fitted on standardised, decorrelated terms and read in the data's own. Here two
covariates correlate at 0.95 and a factor goes with both, and the classes are so far apart that
every estimate and error must equal that of an ordinary regression on the true classes."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import multivariate_normal

import latentia as lt

FORMULA = "u + v + C(g)"
TERMS = ["Intercept", "u", "v", "C(g)[T.b]", "C(g)[T.c]"]
FIT = {"n_starts": 4, "random_state": 0, "tol": 1e-12, "errors": "observed"}
MARKED = {"continuous": ["mark"], "covariance": "EEI", **FIT}
# The searches stop near the maximum; a wrong basis is off by whole standard errors.
CLOSE = {"rtol": 2e-3, "atol": 2e-4}


def covariates(n, rng):
    common = rng.normal(size=n)
    u, v = common + 0.23 * rng.normal(size=(2, n))
    g = np.array(list("abc"))[np.digitize(common + rng.normal(size=n), [-0.6, 0.6])]
    return pd.DataFrame({"u": 50 + 10 * u, "v": 3 + 0.5 * v, "g": g})


def design(frame):
    return np.c_[np.ones(len(frame)), frame[["u", "v"]], frame["g"] == "b", frame["g"] == "c"]


def pull(frame):
    return design(frame) @ [-0.5, 0.1, -1.5, 0.5, -0.4]


def marked(frame, truth, rng):
    return frame.assign(truth=truth.astype(int), mark=rng.normal(20.0 * truth))


def people(n=600, seed=0):
    rng = np.random.default_rng(seed)
    frame = covariates(n, rng)
    return marked(frame, rng.random(n) < expit(pull(frame) - 0.8), rng)


def glm(x, y, family="binomial"):
    """Estimates and errors by Newton's method, in the data's own units."""
    y = np.asarray(y, float)
    if family == "gaussian":
        beta = np.linalg.lstsq(x, y)[0]
        return beta, np.sqrt(np.mean((y - x @ beta) ** 2) * np.diag(np.linalg.inv(x.T @ x)))
    beta = np.zeros(x.shape[1])
    for _ in range(60):
        mean = expit(x @ beta) if family == "binomial" else np.exp(x @ beta)
        inverse = np.linalg.inv(x.T * (mean * (1 - mean * (family == "binomial"))) @ x)
        beta = beta + inverse @ x.T @ (y - mean)
    return beta, np.sqrt(np.diag(inverse))


def rows(table, part, terms=TERMS, by="variable", **labels):
    own = table[table["part"] == part]
    for name, value in labels.items():
        own = own[own[name.rstrip("_")] == value]
    return own.set_index(by).loc[terms, ["estimate", "std_error"]].to_numpy(float).T


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, **CLOSE)


def apart(frame):
    """An intercept for each true class, then common slopes."""
    return np.c_[np.eye(2)[frame["truth"]], design(frame)[:, 1:]]


@pytest.mark.parametrize("how", ["one-step", "two-step", "partitioned", "loaded"])
def test_membership_logits(how, tmp_path):
    data, estimation = people(), "two-step" if how == "two-step" else "one-step"
    model = lt.LatentClassModel(2, covariates=FORMULA, estimation=estimation, **MARKED)
    with dask.config.set(scheduler="sync"):
        model.fit(dd.from_pandas(data.sort_values("u"), 3, False) if how == "partitioned" else data)
        if how == "loaded":
            model.save(tmp_path / "model")
            model = lt.load(tmp_path / "model")
        beta, errors = glm(design(data), data["truth"])
        assert_close(rows(model.parameters(), "coefficient"), [beta, errors])
        assert_close(model.odds_ratios()["estimate"], np.exp(beta[1:]))
        tests = model.covariate_tests().set_index("variable")["statistic"]
    assert_close(tests[["u", "v"]], (beta / errors)[1:3] ** 2)
    # Half-way between the classes' means, only the covariates speak.
    new = people(20, seed=1).assign(mark=data.groupby("truth")["mark"].mean().mean())
    assert_close(model.predict_proba(new)[2], expit(design(new) @ beta))


def test_the_plot_of_membership_against_a_covariate():
    data = people(200)
    model = lt.LatentClassModel(2, covariates=FORMULA, **MARKED).fit(data)
    beta = glm(design(data), data["truth"])[0]
    x, y = model.plot("covariate", variables="v").axes[0].lines[1].get_data()
    assert_close(y, [expit(design(data.assign(v=value)) @ beta).mean() for value in x])


@pytest.mark.parametrize("method", ["ML", "BCH", "uncorrected"])
def test_three_step_logits(method):
    data = people()
    model = lt.LatentClassModel(2, **MARKED).fit(data)
    table = lt.three_step(model, covariates=FORMULA, method=method).parameters()
    x, beta = design(data), glm(design(data), data["truth"])[0]
    chances = expit(x @ beta)
    influence = x * (data["truth"].to_numpy() - chances)[:, None]
    influence = influence @ np.linalg.inv(x.T * chances * (1 - chances) @ x)
    errors = np.sqrt(len(x) * influence.var(axis=0, ddof=1))
    assert_close(rows(table, "coefficient"), [beta, errors])


def test_pooled_logits_when_each_imputation_has_its_own_correlations():
    data, rng = people(), np.random.default_rng(2)
    frames = [data.assign(v=data["v"] + rng.normal(0, sd, len(data))) for sd in (0, 0.1, 0.4)]
    pooled = lt.pool_imputations(lt.LatentClassModel(2, covariates=FORMULA, **MARKED), frames)
    betas, errors = np.swapaxes([glm(design(own), own["truth"]) for own in frames], 0, 1)
    total = (errors**2).mean(axis=0) + 4 / 3 * betas.var(axis=0, ddof=1)
    assert_close(rows(pooled.parameters(), "coefficient"), [betas.mean(axis=0), np.sqrt(total)])


def in_steps(kind, data, steps, formulas, **options):
    """The table of a fit that has the formulas, or of a third step that adds them."""
    if steps == 1:
        return kind(2, **formulas, **options, **MARKED).fit(data).parameters()
    first = kind(2, **options, **MARKED).fit(data)
    return lt.three_step(first, **formulas, errors="observed", first_step=False).parameters()


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("effects", ["shared", "by_group_class"])
def test_logits_of_group_classes_and_within_them(effects, steps):
    rng, count, size = np.random.default_rng(3), 80, 50
    schools = covariates(count, rng)
    second = rng.random(count) < expit(pull(schools) - 0.8)
    frame, school = covariates(count * size, rng), np.arange(count).repeat(size)
    frame = marked(frame, rng.random(len(frame)) < expit(pull(frame) + 5 * second[school] - 3), rng)
    data = frame.join(schools.add_prefix("s").iloc[school].reset_index(drop=True))
    formulas = {"covariates": FORMULA, "group_covariates": "su + sv + C(sg)"}
    formulas["covariate_effects"] = effects
    table = in_steps(
        lt.LatentClassModel, data.assign(school=school), steps, formulas, group="school"
    )
    terms = ["Intercept", "su", "sv", "C(sg)[T.b]", "C(sg)[T.c]"]
    assert_close(rows(table, "group_coefficient", terms), glm(design(schools), second))
    if effects == "shared":
        expected = np.array(glm(apart(data.assign(truth=1 * second[school])), data["truth"]))
        assert_close(rows(table, "coefficient", TERMS[1:]), expected[:, 2:])
    for h in (0, 1):
        own = data[second[school] == h]
        if effects == "shared":
            assert_close(rows(table, "coefficient", TERMS[:1], group_class=h + 1), expected[:, [h]])
        else:
            found = rows(table, "coefficient", group_class=h + 1)
            assert_close(found, glm(design(own), own["truth"]))


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("effects", ["destination", "origin_destination"])
def test_logits_of_first_classes_and_of_moves(effects, steps):
    rng, first = np.random.default_rng(4), people()
    later = covariates(len(first), rng)
    later = marked(later, rng.random(len(later)) < expit(pull(later) + 2 * first["truth"] - 2), rng)
    data = pd.concat([first.assign(wave=1), later.assign(wave=2)]).reset_index(names="id")
    formulas = {"covariates": FORMULA, "transition_covariates": FORMULA}
    formulas["transition_effects"] = effects
    table = in_steps(lt.LatentTransitionModel, data, steps, formulas, subject="id", time="wave")
    assert_close(rows(table, "coefficient"), glm(design(first), first["truth"]))
    part = "transition_coefficient"
    if effects == "destination":
        expected = np.array(glm(apart(later.assign(truth=first["truth"])), later["truth"]))
        assert_close(rows(table, part, TERMS[1:]), expected[:, 2:])
    for k in (0, 1):
        own = later[first["truth"] == k]
        if effects == "destination":
            assert_close(rows(table, part, TERMS[:1], from_class=k + 1), expected[:, [k]])
        else:
            assert_close(rows(table, part, from_class=k + 1), glm(design(own), own["truth"] != k))


def with_outcome(family):
    data, rng = people(), np.random.default_rng(5)
    linear = 0.5 * pull(data) + 0.5 * data["truth"]
    draws = {
        "gaussian": rng.normal(linear),
        "binomial": rng.binomial(1, expit(linear)),
        "poisson": rng.poisson(np.exp(linear)),
    }
    return data.assign(y=draws[family])


@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_direct_effects(family, by_class):
    data = with_outcome(family)
    kind = {"gaussian": "continuous", "binomial": "binary", "poisson": "count"}[family]
    options = MARKED | {kind: [*MARKED.get(kind, []), "y"], "class_specific_effects": by_class}
    options["covariance"] = "VVI" if by_class else "EEI"
    table = lt.LatentClassModel(2, direct_effects={"y": FORMULA}, **options).fit(data).parameters()
    if by_class:
        for k, own in data.groupby("truth"):
            found = rows(table, "direct_effect", TERMS[1:], "term", class_=k + 1)
            assert_close(found, np.array(glm(design(own), own["y"], family))[:, 1:])
    else:
        found = rows(table, "direct_effect", TERMS[1:], "term")
        assert_close(found, np.array(glm(apart(data), data["y"], family))[:, 2:])


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_regressions_with_one_common_term(family):
    """Each subject has so many rows that their class is certain."""
    rng, subject = np.random.default_rng(6), np.arange(10).repeat(120)
    data = covariates(len(subject), rng).assign(id=subject, truth=1 * (subject < 4))
    linear = 0.5 * pull(data) + 2.5 * data["truth"] - 1.2
    y = {"gaussian": rng.normal(linear), "binomial": rng.binomial(1, expit(linear))}
    data["y"] = y.get(family, rng.poisson(np.exp(linear)))
    options = FIT | ({"residual": "equal"} if family == "gaussian" else {})
    model = lt.MixtureRegression(
        2, formula=f"y ~ {FORMULA}", common="u", family=family, subject="id", **options
    ).fit(data)

    def wide(frame, truth):
        own = np.eye(2)[truth][..., None] * np.delete(design(frame), 1, axis=1)[:, None]
        return np.c_[own.reshape(len(frame), -1), frame["u"]]

    table, expected = (
        model.parameters(),
        np.array(glm(wide(data, data["truth"]), data["y"], family)),
    )
    assert_close(rows(table, "regression_coefficient", ["u"]), expected[:, 8:])
    mean = {"gaussian": np.asarray, "binomial": expit, "poisson": np.exp}[family]
    new, curves = people(20, seed=1), model.class_curves("v")
    for k in (0, 1):
        found = rows(table, "regression_coefficient", [TERMS[0], *TERMS[2:]], class_=k + 1)
        assert_close(found, expected[:, 4 * k : 4 * k + 4])
        found = model.predict_outcome(new.assign(id=99))[f"mean_class_{k + 1}"]
        assert_close(found, mean(wide(new, [k]) @ expected[0]))
    assert_close(curves["estimate"], mean(wide(curves, curves["class"] - 1) @ expected[0]))


def test_an_ordinal_regression_gives_its_likelihood_and_its_chances():
    data = with_outcome("gaussian")
    data["y"] = np.digitize(data["y"], [-0.5, 0.7])
    model = lt.MixtureRegression(1, formula=f"y ~ {FORMULA}", family="ordinal", **FIT).fit(data)
    table = model.parameters()
    linear = design(data)[:, 1:] @ rows(table, "regression_coefficient", TERMS[1:])[0]
    cuts = np.r_[-np.inf, table.loc[table["part"] == "cutpoint", "estimate"], np.inf]
    chances = np.diff(expit(cuts - linear[:, None]))
    assert_close(model.predict_categories(data), chances)
    total = np.log(chances[data.index, data["y"]]).sum()
    assert model.log_likelihood_ == pytest.approx(total, abs=1e-6)


@pytest.mark.parametrize("random", ["1 + v", "1 + u + v"])
def test_growth_curves_give_the_likelihood_and_the_personal_curves(random):
    rng, count, size = np.random.default_rng(7), 60, 8
    data = covariates(count * size, rng).assign(id=np.arange(count).repeat(size))
    wander = rng.normal(0, [1, 0.1, 1.5], (count, 3)).repeat(size, axis=0)
    wander = (wander * (design(data)[:, :3] - [0, 50, 3])).sum(axis=1)
    data["y"] = rng.normal(pull(data) + wander, 0.3)
    model = lt.GrowthMixture(
        1, formula=f"y ~ {FORMULA}", random=random, subject="id", time="v", **FIT
    ).fit(data)
    table, names = model.parameters(), ["Intercept", *random.split(" + ")[1:]]
    beta, spread = (
        rows(table, "regression_coefficient")[0],
        np.diag(rows(table, "random_variance", names)[0]),
    )
    for own in table[table["part"] == "random_covariance"].itertuples():
        i, j = names.index(own.variable), names.index(own.level)
        spread[i, j] = spread[j, i] = own.estimate
    noise, total, personal = rows(table, "residual_variance", ["y"])[0], 0, []
    for _, own in data.groupby("id"):
        x, y = design(own), own["y"].to_numpy()
        z = x[:, [TERMS.index(name) for name in names]]
        whole = z @ spread @ z.T + noise * np.eye(size)
        total += multivariate_normal.logpdf(y, x @ beta, whole)
        personal += list(x @ beta + z @ spread @ z.T @ np.linalg.solve(whole, y - x @ beta))
    assert model.log_likelihood_ == pytest.approx(total, abs=1e-6)
    assert_close(model.predict_outcome()["fitted"], personal)


def amounts():
    data, rng = people(), np.random.default_rng(8)
    scores = rng.normal(20 + np.c_[pull(data), data["v"] + 12 * data["truth"]])
    values = rng.normal(scores @ [[4, 3, 1, 0.5], [0.5, 1, 2, 4]])
    return data.join(pd.DataFrame(values, columns=list("pqrs"))), values


@pytest.mark.parametrize("standardize", [False, True])
def test_nmf_effects_give_the_likelihood(standardize):
    data, values = amounts()
    options = {"rank": 2, "indicators": list("pqrs"), "standardize": standardize}
    model = lt.NMFMixture(2, covariates=FORMULA, **options, **FIT).fit(data)
    table, x = model.parameters(), design(data)[:, 1:]
    x = (x - x.mean(axis=0)) / x.std(axis=0, ddof=1) if standardize else x
    effects = [rows(table, "effect", TERMS[1:], "level", variable=name)[0] for name in "pqrs"]
    assert_close(model.indicator_effects_.T, effects)
    means = np.array([rows(table, "mean", list("pqrs"), class_=k)[0] for k in (1, 2)])
    gaps = values - x @ np.transpose(effects) - means[data["truth"]]
    total = multivariate_normal.logpdf(gaps, cov=model.within_covariance_).sum()
    total += np.log(np.asarray(model.class_shares_)[data["truth"]]).sum()
    assert model.log_likelihood_ == pytest.approx(total, abs=1e-5)


def test_the_effects_that_two_stage_nmf_removes():
    data, values = amounts()
    options = {"rank": 2, "indicators": list("pqrs"), "standardize": False, "method": "two-stage"}
    model = lt.NMFMixture(2, covariates=FORMULA, **options, n_starts=2, random_state=0).fit(data)
    scores = np.linalg.lstsq(model.starting_basis_.to_numpy(), values.T)[0].T
    assert_close(model.removed_coefficients_.T, np.linalg.lstsq(design(data), scores)[0])
