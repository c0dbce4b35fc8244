"""NMFMixture on crabs and on data with known parameters."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import latentia as lt
from latentia.measurement.low_rank.bases import NAMED
from tests.low_rank import DENSE, SPARSE, Truth, plain_log_likelihood

BODY = ["FL", "RW", "CL", "CW", "BD"]
CRABS = lt.load_dataset("crabs")
DATA = Truth().draw(np.random.default_rng(0), 400)
NAMES = Truth().names


def crabs(n_classes=4, **changes):
    keywords = {"rank": 3, "indicators": BODY, "covariates": "size", "random_state": 0}
    return lt.NMFMixture(n_classes, **keywords | changes)


def simulated(n_classes=3, **changes):
    keywords = {"rank": 2, "indicators": NAMES, "covariates": "x", "n_starts": 6, "random_state": 0}
    return lt.NMFMixture(n_classes, **keywords | changes)


@pytest.fixture(scope="module")
def fit():
    return simulated().fit(DATA)


@pytest.mark.parametrize("start", NAMED)
def test_every_basis_start_reaches_the_crabs_maximum(start):
    model = crabs(basis_init=start, n_starts=8).fit(CRABS)
    assert model.log_likelihood_ == pytest.approx(-670.2123, abs=1e-3)
    assert model.log_likelihood_ == pytest.approx(plain_log_likelihood(model, CRABS), abs=1e-6)
    assert (model.stopped_by_, model.n_parameters_) == ("gradient", 34)
    assert model.basis_.min(axis=None) >= 0
    np.testing.assert_allclose(model.basis_.sum(), 1)
    assert adjusted_rand_score(CRABS["group"], model.labels_) == pytest.approx(0.837, abs=0.001)
    assert model.history_.is_monotonic_increasing
    assert model.history_.iloc[-1] == pytest.approx(model.log_likelihood_)
    assert [problem.kind for problem in model.problems_] == ["boundary"]


def test_classes_and_rank_are_chosen():
    found = lt.enumerate_classes(simulated(), DATA, [1, 3, 4], rank=[1, 2, 3], truth="true")
    assert (found.best.n_classes, found.best.rank) == (3, 2)
    assert found.table["adjusted_rand_index"][found.best_row()] > 0.9
    assert found.table["adjusted_rand_index"][:3].isna().all()
    with pytest.raises(ValueError, match="different tables"):
        lt.enumerate_classes(simulated(method="two-stage"), DATA, 2, rank=[1, 2])


def test_one_class_without_covariates_is_no_better_than_principal_components():
    values = DATA[NAMES].to_numpy()
    spectrum = np.linalg.eigvalsh(np.cov(values.T, bias=True))
    spectrum[:-2] = spectrum[:-2].mean()
    bound = -len(values) / 2 * (np.log(2 * np.pi * spectrum).sum() + len(NAMES))
    # The mean must lie in the span, which costs half a chi-square on 4 degrees of freedom.
    assert bound - 9 < simulated(1, covariates=None).fit(DATA).log_likelihood_ < bound


def test_the_curvature_is_the_information_of_well_separated_classes():
    from latentia.engine.batch import LocalSource
    from latentia.inference.scores import observed_information

    data = Truth("free", spread=0.5).draw(np.random.default_rng(1), 30_000)
    model = simulated(covariance="free", n_starts=2).fit(data)
    block, solution = model._block, model._fit_solution
    chart = model._fit_model.chart(solution.theta)
    source = LocalSource(model._fit_model, model._fit_data.sample)
    observed = observed_information(source, chart)[:-2, :-2]
    expected = chart.charts[0].curvature(solution.stats[: block.n_stats])
    root = np.linalg.inv(np.linalg.cholesky(expected))
    np.testing.assert_allclose(np.linalg.eigvalsh(root @ observed @ root.T), 1, atol=0.15)


def test_the_basis_stays_near_its_start_and_errors_do_not_depend_on_it():
    near, swapped, far = (
        simulated(basis_init=start).fit(DATA) for start in (DENSE, DENSE[:, ::-1], SPARSE)
    )
    np.testing.assert_allclose(near.basis_, DENSE, atol=0.04)
    np.testing.assert_allclose(swapped.basis_.iloc[:, ::-1], near.basis_, atol=1e-4)
    assert np.abs(far.basis_ - near.basis_).max(axis=None) > 1e-4
    columns = ["estimate", "std_error"]
    np.testing.assert_allclose(far.effects()[columns], near.effects()[columns], 1e-3)
    assert near.parameters()["std_error"].notna().all()


def test_zeros_in_the_basis_leave_the_effects_their_errors():
    model = simulated().fit(Truth(basis=SPARSE).draw(np.random.default_rng(2), 400))
    assert (model.basis_ == 0).any(axis=None)
    assert (model.effects()["std_error"] > 0).all()


@pytest.mark.parametrize("factor", [1e-5, 1e9])
def test_units_do_not_matter(fit, factor):
    other = simulated().fit(DATA.assign(**DATA[NAMES] * factor, x=50 + 1000 * DATA["x"]))
    jacobian = DATA[NAMES].size * np.log(factor)
    assert other.log_likelihood_ + jacobian == pytest.approx(fit.log_likelihood_, abs=1e-4)
    np.testing.assert_allclose(other.indicator_effects_ / factor, fit.indicator_effects_, 1e-4)


def test_raw_effects_and_rows(fit):
    raw = simulated(standardize=False).fit(DATA)
    np.testing.assert_allclose(raw.indicator_effects_ * DATA["x"].std(), fit.indicator_effects_)
    np.testing.assert_allclose(raw.fitted_values_, fit.fitted_values_)
    np.testing.assert_allclose(fit.class_shares_ @ fit.class_means_, 0, atol=1e-5)
    np.testing.assert_allclose(fit.fitted_values_ + fit.residuals_, DATA[NAMES])
    effects = fit.design_.to_numpy() @ fit.coefficients_.to_numpy().T
    np.testing.assert_allclose(fit.scores_ - fit.adjusted_scores_, effects)


@pytest.mark.parametrize("method", ["joint", "two-stage"])
def test_weights_equal_repeated_rows_and_their_scale_is_immaterial(method):
    counts = DATA["unit"] % 3
    model = simulated(method=method, basis_init=DENSE)
    repeated = model.__sklearn_clone__().fit(DATA.loc[DATA.index.repeat(counts)])
    counted = model.__sklearn_clone__().set_params(frequency_weights=counts).fit(DATA)
    weighted = model.set_params(weights=1000.0 * counts).fit(DATA)
    assert counted.log_likelihood_ == pytest.approx(repeated.log_likelihood_, abs=1e-4)
    for other in (counted, weighted):
        np.testing.assert_allclose(other.class_profiles_, repeated.class_profiles_, atol=1e-3)
    for kind in ("robust", "conditional_opg", "conditional_sandwich"):
        errors = [own.effects(errors=kind)["std_error"] for own in (counted, repeated)]
        np.testing.assert_allclose(*errors, 2e-3)


@pytest.mark.parametrize("form", ["array", "with constant", "frame", "names"])
def test_covariates_in_any_form(fit, form):
    covariates = {
        "array": DATA["x"].to_numpy(),
        "with constant": np.column_stack([DATA["x"], np.ones(len(DATA))]),
        "frame": DATA[["x"]].sample(frac=1, random_state=0),
        "names": ["x"],
    }[form]
    model = simulated(covariates=covariates, indicators=None).fit(
        DATA[NAMES + ["x"] * (form == "names")]
    )
    np.testing.assert_allclose(model.indicator_effects_, fit.indicator_effects_, 1e-5)
    assert model.predict(DATA).equals(fit.labels_)
    if form == "array":
        with pytest.raises(ValueError, match="new rows need its columns 'covariate1'"):
            model.predict(DATA[::-1].reset_index())
        assert model.predict(DATA[:9].assign(covariate1=DATA["x"])).equals(fit.labels_[:9])


@pytest.mark.parametrize("keywords", [{"covariance": "free"}, {"method": "two-stage"}])
def test_a_saved_model_scores_new_rows_alike(tmp_path, keywords):
    model = simulated(**keywords, basis_init=DENSE).fit(DATA).rename_classes(["a", "b", "c"])
    model.save(tmp_path / "model")
    loaded, some = lt.load(tmp_path / "model"), DATA[5:25][::-1]
    pd.testing.assert_frame_equal(
        loaded.predict_proba(some), model.predict_proba(DATA).loc[some.index]
    )
    pd.testing.assert_frame_equal(loaded.scores(some), model.scores_.loc[some.index])
    pd.testing.assert_frame_equal(loaded.effects("part"), model.effects("part"))
    assert str(loaded.summary()) == str(model.summary())
    loaded.report(tmp_path / "report.html")
    drawn = loaded.sample(4000, data=DATA, random_state=0)
    np.testing.assert_allclose(drawn[NAMES].mean(), DATA[NAMES].mean(), 0.01)
    assert (loaded.predict(drawn) == drawn["class"]).mean() > 0.95


def test_the_first_stage_is_a_class_blind_regression():
    model = simulated(method="two-stage", basis_init=DENSE, standardize=False).fit(DATA)
    scores = np.linalg.lstsq(DENSE, DATA[NAMES].T)[0].T
    line = np.polynomial.polynomial.polyfit(DATA["x"], scores, 1)
    np.testing.assert_allclose(model.removed_coefficients_, line.T)
    rebuilt = (scores - model.removed_design_.to_numpy() @ line) @ DENSE.T
    assert model.shift_ == pytest.approx(-rebuilt.min())
    np.testing.assert_allclose(
        model.fitted_values_ + model.residuals_, rebuilt + model.shift_, 0, 1e-9
    )
    with pytest.raises(ValueError, match="not valid with method='two-stage'"):
        lt.lmr_test(model, simulated().fit(DATA))
    with pytest.warns(lt.DataWarning, match="lies off the starting basis"):
        simulated(method="two-stage", basis_init="random").fit(DATA)


@pytest.mark.parametrize("link", [0.0, 1.0])
def test_two_stage_means_are_displaced_only_if_the_covariate_goes_with_the_class(link):
    truth = Truth(link=link)
    both = lt.compare_adjustments(simulated(), truth.draw(np.random.default_rng(0), 3000))
    centred = truth.profiles - both.joint.class_shares_ @ truth.profiles
    np.testing.assert_allclose(both.class_means["joint"], centred.ravel(), atol=0.08)
    assert both.displacement > 0.15 if link else both.displacement < 0.06
    assert link or both.adjusted_rand_index > 0.98
    assert "likelihood" not in str(both)


def test_the_result_does_not_depend_on_threads():
    data = Truth().draw(np.random.default_rng(0), 40_000)
    one, two = (simulated(n_jobs=jobs).fit(data) for jobs in (1, 2))
    assert one.basis_.equals(two.basis_)
    assert one.log_likelihood_ == pytest.approx(plain_log_likelihood(one, data), abs=1e-4)


def test_unsound_fits_say_why():
    assert "merging" in crabs(2, covariance="scalar").fit(CRABS).warnings()[0]
    exact = DATA.assign(**Truth(noise=0.0).draw(np.random.default_rng(0), 400))
    assert simulated().fit(exact).status_ == "degenerate"
    cut = crabs(max_iter=3).fit(CRABS)
    assert (cut.status_, cut.stopped_by_) == ("not converged", "max_iter")


@pytest.mark.parametrize(
    ("keywords", "changes", "message"),
    [
        ({}, {"y1": DATA["y1"].mask(DATA.index == 7)}, "'y1' is missing in 1 rows .first in row 7"),
        ({}, {"y1": DATA["y1"].mask(DATA.index == 7, np.inf)}, "'y1' holds an infinite"),
        ({}, {"x": DATA["x"].mask(DATA.index == 3)}, "covariate 'x' is missing in 1 rows"),
        ({"covariates": "x + z"}, {"z": 2 * DATA["x"]}, "'x', 'z' are collinear"),
        ({"covariates": np.ones((9, 2))}, {}, "one row of covariates for each"),
        ({"rank": 6}, {}, "rank=6 is too large for 6 indicators"),
        ({"rank": None}, {}, "Give `rank`"),
        ({"n_classes": 7}, DATA.iloc[DATA.index % 6].reset_index(), "6 distinct rows"),
        ({"basis_init": -DENSE}, {}, "-0.3 for 'y0' in part 1"),
        ({"basis_init": DENSE.T}, {}, r"shape \(2, 6\)"),
        ({"basis_init": DENSE[:, [0, 0]]}, {}, "rank below 2"),
        ({"basis_init": "svd"}, {}, "choose from 'nndsvd'"),
        ({"covariance": "VVI"}, {}, "choose from 'tied'"),
        ({"method": "two-stage", "covariates": None}, {}, "needs `covariates`"),
        ({"start": {"basis": DENSE}}, {}, "start must be a mapping"),
    ],
)
def test_bad_input_is_named(keywords, changes, message):
    with pytest.raises(lt.InputError, match=message):
        simulated(**keywords).fit(DATA.assign(**changes))


def test_negative_values_warn_and_still_fit():
    data = DATA.assign(**DATA[NAMES] - DATA[NAMES].mean())
    with pytest.warns(lt.DataWarning, match="negative values"):
        model = simulated().fit(data)
    assert adjusted_rand_score(DATA["true"], model.labels_) > 0.9


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("seed", [1, 2, 4, 5])
def test_the_starts_find_classes_that_lie_far_apart_in_the_covariate(seed, fixed):
    truth = Truth(link=2.0)
    data, options = truth.draw(np.random.default_rng(seed), 1000), {"fix_basis": fixed}
    found = simulated(basis_init=DENSE, n_starts=None, random_state=seed, **options).fit(data)
    known = simulated(start=truth.start, standardize=False, n_starts=1, **options).fit(data)
    assert found.log_likelihood_ == pytest.approx(known.log_likelihood_, abs=0.01)
    assert adjusted_rand_score(data["true"], found.labels_) > 0.95
