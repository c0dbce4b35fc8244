import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import expit

import latentia as lt
from latentia.plots.registry import available
from tests.respondents import mixed_survey
from tests.surveys import ITEMS, panel

DATA = mixed_survey()
KINDS = {"categorical": ["smokes", "mood"], "continuous": ["bmi", "sleep"]}
SEARCH = {"n_starts": 6, "random_state": 0}


@pytest.fixture(scope="module")
def model():
    fit = lt.LatentClassModel(
        2, **KINDS, **SEARCH, covariance="VVV", covariates="age", weights="wt"
    )
    return fit.fit(DATA).rename_classes(["_well", "$un$well"])


@pytest.fixture(scope="module")
def comparison():
    return lt.enumerate_classes(lt.LatentClassModel(**KINDS, **SEARCH), DATA, range(1, 4))


def marked(ax):
    return [line for line in ax.lines if line.get_marker() not in ("None", "")]


def test_every_plot_draws_into_a_users_axes(model, comparison):
    for result in (model, comparison):
        for kind in available(result):
            figure = Figure()
            assert result.plot(kind, ax=figure.add_subplot()) is figure
            assert any(ax.has_data() for ax in figure.axes), kind


def test_profiles_show_the_estimates_and_their_intervals(model):
    items, means = model.plot(scale="raw").axes
    table = model.parameters().query("part == 'mean' and `class` == '$un$well'")
    np.testing.assert_allclose(marked(means)[1].get_xdata(), table["estimate"])
    ends = np.array(means.collections[1].get_segments())[..., 0]
    np.testing.assert_allclose(ends, table[["lower", "upper"]])
    assert [text.get_text() for text in items.get_yticklabels()] == [
        "smokes: yes", "mood: fair", "mood: good", "mood: low",
    ]  # fmt: skip


def test_standardised_means_use_the_weighted_moments(model):
    mean = np.average(DATA["sleep"], weights=DATA["wt"])
    sd = np.average((DATA["sleep"] - mean) ** 2, weights=DATA["wt"]) ** 0.5
    raw = model.parameters().query("part == 'mean' and variable == 'sleep'")["estimate"]
    (ax,) = model.plot(variables="sleep").axes
    np.testing.assert_allclose([line.get_xdata()[0] for line in marked(ax)], (raw - mean) / sd)


def test_response_bars_are_as_long_as_the_probabilities(model):
    paths = model.plot("responses", variables="mood").axes[0].collections[0].get_paths()
    widths = np.array([np.ptp(path.vertices[:, 0]) for path in paths]).reshape(3, 2).T
    table = model.parameters().query("part == 'probability' and variable == 'mood'")
    np.testing.assert_allclose((widths / widths.sum(1, keepdims=True)).ravel(), table["estimate"])


def test_the_covariate_curve_is_the_logistic_of_the_coefficients(model):
    intercept, slope = model.parameters().query("part == 'coefficient'")["estimate"]
    age, chance = marked(model.plot("covariate").axes[0])[1].get_data()
    np.testing.assert_allclose(chance, expit(intercept + slope * age))
    assert marked(model.plot("odds_ratios").axes[0])[0].get_xdata() == pytest.approx(np.exp(slope))


def test_ellipses_lie_at_the_95_percent_distance(model):
    own = model.parameters().query("`class` == '_well'").groupby("part")["estimate"].agg(list)
    covariance = np.diag(own["variance"]) + own["covariance"][0] * np.eye(2)[::-1]
    points = model.plot("pairs").axes[0].lines[0].get_xydata() - own["mean"]
    distances = (points @ np.linalg.inv(covariance) * points).sum(axis=1)
    np.testing.assert_allclose(distances, -2 * np.log(0.05))


def test_the_fitted_density_has_area_one(model):
    x, y = model.plot("densities", variables="bmi").axes[0].lines[-1].get_data()
    assert np.trapezoid(y, x) == pytest.approx(1, abs=0.02)  # the tails are cut at the data's range


def test_prevalence_shows_each_group_class():
    model = lt.LatentClassModel(2, **KINDS, **SEARCH, group="school").fit(DATA)
    table = model.parameters().query("part == 'share_by_group_class' and `class` == 2")
    np.testing.assert_allclose(
        marked(model.plot("prevalence").axes[0])[1].get_ydata(), table["estimate"]
    )


def test_criteria_are_drawn_with_a_ring_on_the_choice(comparison):
    line, ring = comparison.plot(criteria="aic").axes[0].lines
    np.testing.assert_allclose(line.get_ydata(), comparison.table["aic"])
    assert ring.get_ydata()[0] == comparison.table["aic"].min()


def test_rivals_clip_no_class(comparison):
    for ax in comparison.plot("rivals").axes:
        values = np.concatenate([line.get_xdata() for line in marked(ax)])
        assert ax.get_xlim()[0] < values.min() and values.max() < ax.get_xlim()[1]


def test_a_loaded_model_plots_and_asks_for_rows_where_it_needs_them(model, tmp_path):
    model.save(tmp_path / "m")
    loaded = lt.load(tmp_path / "m")
    assert len(loaded.plot().axes) == 2
    with pytest.raises(ValueError, match="needs the data"):
        loaded.plot("densities")
    curves = [
        own.plot("densities", data=DATA).axes[0].lines[0].get_ydata() for own in (model, loaded)
    ]
    np.testing.assert_allclose(*curves)


def test_many_items_are_cut_to_the_most_telling():
    rng = np.random.default_rng(0)
    second = np.arange(200) % 2
    data = pd.DataFrame(rng.normal(size=(200, 60))).add_prefix("x")
    data["x59"] += 6 * second
    (ax,) = lt.LatentClassModel(2, **SEARCH, errors="none").fit(data).plot().axes
    assert "50 of 60" in ax.get_xlabel() and ax.get_yticklabels()[-1].get_text() == "x59"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "pie"}, "choose from 'profiles'"),
        ({"colour": "red"}, "no option 'colour'"),
        ({"variables": ["height"]}, "'height' is not available"),
        ({"occasion": 2}, "does not vary"),
    ],
)
def test_no_option_is_ignored(model, options, message):
    with pytest.raises(ValueError, match=message):
        model.plot(**options)


@pytest.mark.parametrize("later", [np.nan, -99.0, "as first"])
@pytest.mark.parametrize("family", ["transitions", "subjects"])
def test_the_covariate_curve_counts_each_person_once(family, later):
    """People have one to three rows, and their covariates need stand in the first alone."""
    rng, data = np.random.default_rng(0), panel()
    people = pd.DataFrame(rng.normal(size=(150, 2)), columns=["x", "z"])
    first = data["truth"].to_numpy()[::3]
    people["z"] += first
    data = data.join(people, on="id").query("wave == 1 or z > 0").sample(frac=1, random_state=0)
    if later != "as first":
        data.loc[data["wave"] > 1, ["x", "z"]] = later
    shared = SEARCH | {"subject": "id", "covariates": "x + z", "missing": [-99]}
    if family == "transitions":
        model = lt.LatentTransitionModel(2, time="wave", categorical=ITEMS[:4], **shared)
    else:
        data["y"] = rng.normal(3 * first[data["id"]])
        model = lt.MixtureRegression(2, formula="y ~ 1", **shared)
    table = model.fit(data).parameters()
    intercept, on_x, on_z = table.query("part == 'coefficient'")["estimate"]
    x, chance = marked(model.plot("covariate", variables="x").axes[0])[1].get_data()
    expected = expit(intercept + on_x * x[:, None] + on_z * people["z"].to_numpy()).mean(axis=1)
    assert len(x) == 33 and np.isfinite(x).all()
    np.testing.assert_allclose(chance, expected)


def test_changes_are_drawn_for_a_criterion_of_the_groups():
    model = lt.LatentClassModel(**KINDS, **SEARCH, group="school")
    grid = lt.enumerate_classes(model, DATA, [2, 3])
    line = marked(grid.plot("changes", criteria="bic_groups").axes[0])[0]
    np.testing.assert_allclose(line.get_ydata(), grid.table["bic_groups"].diff())
