"""Standard errors against closed forms, the jackknife, other programs and the bootstrap."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit

import latentia as lt
from latentia.estimators import uncertain
from latentia.inference import equations
from latentia.inference.alignment import Landmarks, align
from latentia.inference.wald import adjusted, wald_test
from tests.inference.samples import ITEMS, fit, two_classes
from tests.reference import pick

DATA = two_classes()


def test_the_worked_example_of_the_mplus_users_guide():
    counts = [10, 23, 28, 230, 9, 5, 7, 27, 14, 4, 6, 28, 85, 11, 8, 5]
    data = pd.DataFrame([list(f"{i:04b}") for i in range(16)], columns=ITEMS[:4]).assign(n=counts)
    model = fit(data, categorical=ITEMS[:4], frequency_weights="n")
    rows = model.parameters().query("part == 'threshold' and `class` == 2")
    assert model.log_likelihood_ == pytest.approx(-965.244, abs=1e-3)
    assert list(rows["estimate"]) == pytest.approx([-2.063, -1.724, 2.331, 2.078], abs=1e-3)
    errors = rows["std_error"] * np.sqrt(499 / 500)
    assert list(errors) == pytest.approx([0.373, 0.300, 0.390, 0.320], abs=1e-3)
    assert model.scaling_factor_ == pytest.approx(1.0131, abs=1e-4)
    table = lt.pattern_fit(model)
    assert list(table["statistic"]) == pytest.approx([6.287, 5.605], abs=1e-3)
    assert list(table["p_value"]) == pytest.approx(stats.chi2.sf([6.287, 5.605], 6), abs=1e-3)


def test_one_class_has_the_textbook_errors_and_intervals():
    model = fit(DATA, 1, categorical=["u0"], continuous=["y", "x"], covariance="VVV")
    table, n = model.parameters(errors="observed").groupby("part").first(), len(DATA)
    p, variance, r = 1 - DATA["u0"].mean(), DATA["y"].var(ddof=0), DATA["y"].corr(DATA["x"])
    expected = {
        "probability": (
            np.sqrt(p * (1 - p) / n),
            expit(logit(p) + 1.959964 / np.sqrt(n * p * (1 - p))),
        ),
        "variance": (variance * np.sqrt(2 / n), variance * np.exp(1.959964 * np.sqrt(2 / n))),
        "correlation": ((1 - r**2) / np.sqrt(n), np.tanh(np.arctanh(r) + 1.959964 / np.sqrt(n))),
    }
    for part, values in expected.items():
        assert tuple(table.loc[part, ["std_error", "upper"]]) == pytest.approx(values, rel=1e-5)
    assert table["note"]["share"] == "fixed"
    assert table["p_value"][["probability", "variance"]].isna().all()


STACKED = {
    "covariates": {"covariates": "x"},
    "two-step": {"covariates": "x", "estimation": "two-step"},
    "two-level": {"group": "g", "covariates": "x"},
    "two-level two-step": {"group": "g", "estimation": "two-step"},
    "grand": {"continuous": ["y", "x"], "center": "grand", "scale": "grand", "covariance": "EII"},
    "scaled": {"continuous": ["y"], "scale": "grand"},
}


@pytest.mark.parametrize("name", STACKED)
def test_errors_equal_the_response_of_whole_refits_to_each_psus_weight(name):
    """The infinitesimal jackknife, through nothing but `fit`."""
    data = DATA.assign(x=DATA["x"].mask(DATA.index % 7 == 0), psu=DATA["g"] % 4)
    keywords = STACKED[name] | {"tol": 1e-15, "weights": "w"}
    model = fit(data.assign(w=1.0), psu="psu", **keywords)

    def estimates(psu, change):
        weighted = data.assign(w=1 + change * (data["psu"] == psu))
        return fit(weighted, **keywords).table("estimates")["estimate"]

    slopes = np.array([estimates(psu, 0.02) - estimates(psu, -0.02) for psu in range(4)]) / 0.04
    expected = np.sqrt(4 / 3 * (slopes**2).sum(axis=0))
    np.testing.assert_allclose(model.parameters()["std_error"], expected, rtol=5e-3)


@pytest.mark.parametrize("name", STACKED)
def test_errors_do_not_depend_on_the_runs_of_units_or_their_threads(name, monkeypatch):
    data = two_classes(1500)
    data = data.assign(x=data["x"].mask(data.index % 7 == 0), w=1 + data["g"] % 3)
    whole = fit(data, **STACKED[name], weights="w").parameters()
    monkeypatch.setattr(equations, "_CELLS_AT_ONCE", 1)
    one, two = (fit(data, **STACKED[name], weights="w", n_jobs=n).parameters() for n in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    np.testing.assert_allclose(two["std_error"], whole["std_error"], rtol=1e-9)


@pytest.mark.parametrize("name", ["covariates", "two-step", "grand"])
def test_the_kinds_agree_where_the_model_holds(name):
    data = two_classes(4000).assign(z=np.random.default_rng(1).normal(size=4000))
    changes = {"continuous": ["y", "z"], "covariance": "VVI"} if name == "grand" else {}
    model = fit(data, **STACKED[name] | changes, n_bootstrap=150)
    robust = model.parameters()["std_error"]
    for kind, tolerance in {"observed": 0.1, "opg": 0.15, "bootstrap": 0.25}.items():
        np.testing.assert_allclose(model.parameters(errors=kind)["std_error"], robust, tolerance)


@pytest.mark.parametrize("kind", ["robust", "observed", "opg"])
def test_frequencies_equal_repeated_rows(kind):
    counts, keywords = 1 + 4 * (DATA.index % 2), {"continuous": ["y"], "covariates": "x"}
    weighted = fit(DATA.assign(f=counts), frequency_weights="f", errors=kind, **keywords)
    repeated = fit(DATA.loc[DATA.index.repeat(counts)].reset_index(), errors=kind, **keywords)
    columns = ["estimate", "std_error"]
    np.testing.assert_allclose(*(m.parameters()[columns] for m in (weighted, repeated)), atol=1e-4)


def test_the_scale_of_sampling_weights_and_covariates_is_immaterial():
    plain = fit(DATA, weights="w", covariates="x").parameters()
    scaled = fit(DATA.assign(w=DATA["w"] * 1000, x=DATA["x"] * 1000), weights="w", covariates="x")
    factors = np.where(plain["variable"] == "x", 1000, 1)
    np.testing.assert_allclose(scaled.parameters()["std_error"] * factors, plain["std_error"], 1e-4)


@pytest.mark.parametrize("kind", ["robust", "observed", "bootstrap"])
def test_a_probability_on_the_boundary_is_flagged_and_the_rest_have_errors(kind):
    data = DATA.assign(u0=DATA["u0"] * (DATA[ITEMS[1:]].sum(axis=1) >= 3))
    table = fit(data, errors=kind, n_bootstrap=30).parameters()
    stuck = (table["variable"] == "u0") & (table["class"] == 1)
    assert (table["note"][stuck] == "on a boundary").all()
    assert table.loc[stuck, ["std_error", "lower", "upper", "p_value"]].isna().all(axis=None)
    assert (table["std_error"][~stuck] > 0.005).all()


def test_a_search_that_stops_just_short_of_the_boundary_gives_no_tiny_error():
    data = DATA.assign(u0=DATA["u0"] * (DATA[ITEMS[1:]].sum(axis=1) >= 3))
    start = fit(data).parameters()
    stuck = (start["variable"] == "u0") & (start["class"] == 1) & (start["part"] == "probability")
    start.loc[stuck, "estimate"] = [1 - 1e-5, 1e-5]
    model = fit(data, start=start, max_iter=0)
    model.converged_ = True
    assert (model.parameters()["note"][stuck] == "on a boundary").all()


@pytest.mark.parametrize(
    ("keywords", "reason"),
    [
        ({"max_iter": 2}, "not converged"),
        ({"n_classes": 3, "categorical": ITEMS[:3]}, "not identified"),
        ({"covariates": "sure"}, "separation"),
        ({"group": "few", "n_group_classes": 1, "errors": "robust"}, "independent units"),
    ],
)
def test_errors_are_withheld_with_the_reason(keywords, reason):
    model = fit(DATA.assign(sure=DATA[ITEMS].sum(axis=1) == 5, few=DATA["g"] % 6), **keywords)
    table = model.parameters()
    assert table["std_error"].isna().all()
    assert (table["note"] == "withheld").all()
    assert any("no standard errors" in text and reason in text for text in model.warnings())


def test_few_groups_get_observed_errors_by_default():
    model = fit(DATA.assign(few=DATA["g"] % 6), group="few", n_group_classes=1)
    expected = pick(fit(DATA, errors="observed").parameters(), "probability", value="std_error")
    np.testing.assert_allclose(
        pick(model.parameters(), "probability", None, "std_error"), expected, 1e-3
    )


def test_fixed_values_have_no_error_and_the_rest_do():
    table = fit(DATA, start=fit(DATA), fixed="measurement", covariates="x").parameters()
    free = table["part"].isin(["share", "coefficient"])
    assert (table["note"][~free] == "fixed").all()
    assert (table["std_error"][free] > 0.01).all()


def test_a_large_model_computes_errors_only_when_asked(monkeypatch):
    monkeypatch.setattr(uncertain, "MOST_UNASKED", 5)
    model = fit(DATA)
    assert "ask with errors='robust'" in str(model.summary().warnings)
    assert model.parameters(errors="robust")["std_error"].notna().all()


def test_a_saved_model_has_its_errors_under_any_baseline(tmp_path):
    model = fit(DATA, covariates="x + kind", strata="kind", weights="w")
    model.save(tmp_path / "model")
    loaded = lt.load(tmp_path / "model")
    for table in (lambda m: m.parameters(baseline=2), lambda m: m.covariate_tests()):
        pd.testing.assert_frame_equal(table(loaded), table(model))
    with np.load(tmp_path / "model") as arrays:
        assert all(len(DATA) not in arrays[name].shape for name in arrays)
    with pytest.raises(lt.InputError, match="data that the model was fitted to"):
        loaded.parameters(errors="bootstrap", data=DATA[1:])


def test_a_loaded_two_step_fit_gets_other_errors_from_its_data(tmp_path):
    model = fit(DATA, covariates="x", estimation="two-step")
    model.save(tmp_path / "model")
    table = lt.load(tmp_path / "model").parameters(errors="observed", data=DATA)
    pd.testing.assert_frame_equal(table, model.parameters(errors="observed"))


def test_odds_ratios_and_joint_tests_equal_a_logit_when_classes_are_certain():
    import statsmodels.formula.api as smf

    data = DATA.assign(y=DATA["x"].to_numpy()[::-1] + 50 * DATA["u0"])
    model = fit(data, categorical=None, continuous=["y"], covariates="x + kind", errors="observed")
    peer = smf.logit("u0 ~ x + kind", data).fit(disp=0)
    ratios, order = model.odds_ratios().set_index("variable"), ["x", "kind[T.b]", "kind[T.c]"]
    expected = np.exp(peer.conf_int().assign(estimate=peer.params)).loc[order]
    np.testing.assert_allclose(ratios[["lower", "upper", "estimate"]], expected, 1e-4)
    joint = peer.wald_test_terms(scalar=True).table.loc[["x", "kind"]].to_numpy(float)
    found = model.covariate_tests()[["statistic", "p_value", "df"]]
    np.testing.assert_allclose(found, joint, 1e-3)
    holm = model.parameters(adjust="bonferroni").query("variable == 'x'").iloc[0]
    assert holm["adjusted_p_value"] / holm["p_value"] == pytest.approx(3)


@pytest.mark.parametrize("method", ["bh", "by", "holm", "bonferroni"])
def test_adjusted_p_values_equal_statsmodels(method):
    from statsmodels.stats.multitest import multipletests

    values = np.random.default_rng(0).random(12) ** 3
    expected = multipletests(values, method=method if len(method) > 2 else f"fdr_{method}")[1]
    np.testing.assert_allclose(adjusted(np.r_[np.nan, values], method), np.r_[np.nan, expected])


def test_the_adjusted_wald_test_is_hotellings():
    values = np.random.default_rng(0).normal(0.4, 1, (12, 3))
    square = 12 * values.mean(0) @ np.linalg.solve(np.cov(values.T), values.mean(0))
    found = wald_test(values.mean(0), np.cov(values.T) / 12, 11)
    assert found["p_value"] == pytest.approx(stats.f.sf(square * 9 / (11 * 3), 3, 9))


def test_the_bootstrap_keeps_eight_classes_apart_whatever_the_threads():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": rng.normal(10 * (np.arange(800) % 8))})
    keywords = {"categorical": None, "continuous": ["y"], "covariance": "EEI", "n_starts": 50}
    tables = [
        fit(data, 8, **keywords, errors="bootstrap", n_bootstrap=60, n_jobs=n).parameters()
        for n in (1, 2)
    ]
    pd.testing.assert_frame_equal(*tables)
    assert pick(tables[0], "mean", value="std_error") == pytest.approx([0.1] * 8, rel=0.4)
    assert tables[0]["p_value"].isna().all()


def test_alignment_undoes_a_permutation_at_both_levels():
    model = fit(two_classes(1500), 3, continuous=["y"], group="g", covariates="x")
    engine, solution = model._fit_model, model._fit_solution
    source = model._source(model._data("A test"))
    theta = engine.permute(solution.theta, np.array([2, 0, 1]), np.array([1, 0]))
    target = Landmarks.of(engine, solution.theta, solution.stats)
    found, _ = align(engine, source, theta, source.evaluate(theta[None])[1][0], target)
    np.testing.assert_allclose(found, solution.theta, atol=1e-12)
