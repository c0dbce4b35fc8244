import _thread
import pickle
import threading
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

import latentia as lt
from latentia.errors import NoRowsError
from latentia.pitman_yor import chains
from latentia.pitman_yor.moves import given_partition
from latentia.pitman_yor.partitions import consensus

COLUMNS = {"continuous": ["income", "age"], "ordinal": ["health"], "categorical": ["home"]}
SHORT = {"n_warmup": 100, "n_draws": 60, "thin": 1, "n_chains": 2, "random_state": 0}
HEALTH = pd.CategoricalDtype(["poor", "fair", "good"], ordered=True)


def survey(n=90, seed=0):
    """Two clear groups. The smaller one has the larger weights."""
    rng = np.random.default_rng(seed)
    rich = np.arange(n) % 3 == 0
    return pd.DataFrame(
        {
            "income": rng.normal(20_000 + 40_000 * rich, 3000),
            "age": rng.normal(30 + 25 * rich, 4),
            "health": pd.Categorical.from_codes(rng.integers(2, size=n) + rich, dtype=HEALTH),
            "home": np.where(rich & (rng.random(n) < 0.8), "own", rng.choice(["rent", "share"], n)),
            "wt": rng.uniform(0.9, 1.1, n) * np.where(rich, 4000, 1000),
            "rich": rich,
        },
        index=pd.Index([f"p{i}" for i in range(n)]),
    )


def fit(data, **options):
    return lt.PitmanYorMixture(**COLUMNS | SHORT | options).fit(data)


@pytest.fixture(scope="module")
def data():
    frame = survey()
    frame.loc[["p1", "p3"], "age"] = np.nan
    frame.loc["p4", ["health", "home"]] = np.nan
    frame.loc["p5", ["income", "age", "health", "home"]] = np.nan
    return frame


@pytest.fixture(scope="module")
def model(data):
    return fit(data, weights="wt", n_draws=400, thin=2)


def test_classes_follow_weighted_shares_and_profiles_are_in_the_users_units(model, data):
    used = data.drop("p5")
    assert model.labels_.drop("p5").tolist() == np.where(used["rich"], 1, 2).tolist()
    rich = used[used["rich"]]
    assert model.class_shares_[0] == pytest.approx(rich["wt"].sum() / used["wt"].sum())
    rows = model.profiles_[model.profiles_["class"] == 1].set_index(["part", "variable"])
    aged = rich.dropna(subset="age")
    mean = rows.loc[[("mean", "age")]].iloc[0]
    assert mean["estimate"] == pytest.approx(np.average(aged["age"], weights=aged["wt"]))
    assert (mean["unweighted"], mean["n"]) == pytest.approx((aged["age"].mean(), len(aged)))
    health = rows.loc[[("probability", "health")]]
    assert health["level"].tolist() == ["poor", "fair", "good"]
    expected = rich.groupby("health", observed=False)["wt"].sum() / rich["wt"].sum()
    np.testing.assert_allclose(health["estimate"], expected)


def test_every_row_keeps_its_place_and_an_empty_one_is_flagged(model, data):
    table = model.memberships()
    assert table.index.equals(data.index) and table["class"].notna().all()
    assert model.n_obs_ == 89
    assert table["left_out"].dropna().to_dict() == {"p5": "no answers"}
    assert list(model.incomplete_rows_) == ["p1", "p3", "p4", "p5"]
    np.testing.assert_allclose(table[["p_class_1", "p_class_2"]].sum(axis=1), 1)


def test_similarity_and_heterogeneity_follow_from_the_label_draws(model, data):
    draws = model.label_draws_
    assert draws.shape == (800, 90) and not draws[:, 5].any()
    assert (np.diff(np.bincount(draws[-1])[1:]) <= 0).all()
    np.testing.assert_array_equal(draws.max(axis=1), model.draws_["n_clusters"].ravel())
    matrix = model.similarity_matrix([0, 6, 7])
    assert matrix.loc["p0", "p6"] == (draws[:, 0] == draws[:, 6]).mean()
    coded = data[["income", "age"]].assign(
        health=data["health"].cat.codes.replace(-1, np.nan),
        home=data["home"].map({"own": 0, "rent": 1, "share": 2}),
    )
    expected = 0
    for _, group in coded.drop("p5").groupby(model.labels_):
        for _, values in group.items():
            seen = values.dropna()
            expected += len(group) * np.cov(seen, aweights=data["wt"][seen.index], ddof=0)
    assert model.heterogeneity_ == pytest.approx(expected, rel=1e-10)


def test_reordering_moves_every_result_together(data):
    model = fit(data).rename_classes(["modest", "rich"])
    before, new = model.memberships(), model.predict_proba(data[:4])
    profiles, between = model.profiles_, model.table("similarity")
    model.reorder_classes(["rich", "modest"])
    assert model.class_names_ == ["rich", "modest"] and model.class_shares_[0] < 0.5
    assert model.labels_.tolist() == before["class"].tolist()
    np.testing.assert_allclose(model.memberships()["p_class_rich"], before["p_class_rich"])
    np.testing.assert_allclose(model.predict_proba(data[:4])["rich"], new["rich"])
    rich = model.profiles_.query("`class` == 'rich'")["estimate"]
    np.testing.assert_array_equal(rich, profiles.query("`class` == 'rich'")["estimate"])
    assert model.table("similarity")["similarity"].tolist() == between["similarity"].tolist()[::-1]


@pytest.mark.parametrize("covariance", ["shared", "varying"])
def test_noise_is_neither_all_singletons_nor_passed_off_as_clear_classes(covariance):
    noise = np.random.default_rng(0).normal(size=(60, 3))
    model = lt.PitmanYorMixture(covariance=covariance, n_draws=200, random_state=0).fit(noise)
    assert model.draws_["n_clusters"].mean() < 40
    assert any("one of many plausible" in text for text in model.warnings())


def test_arviz_takes_the_draws(model):
    from arviz_stats.base import array_stats

    draws = model.draws_
    assert {values.shape[:2] for values in draws.values()} == {(2, 400)}
    assert model.latent_names_ == ["income", "age", "health", "home=own", "home=rent"]
    table = model.diagnostics_.set_index("variable")
    assert array_stats.rhat(draws["correlation"][..., 1, 3]) == table.loc["age, home=own", "r_hat"]


def test_new_rows_are_classified_one_by_one_and_simulated_ones_look_like_the_data(model):
    new = survey(60, seed=5).iloc[:, ::-1]
    assert model.predict(new).tolist() == np.where(new["rich"], 1, 2).tolist()
    np.testing.assert_allclose(model.predict_proba(new[7:9]), model.predict_proba(new)[7:9])
    drawn = model.sample(3000)
    assert (drawn["class"] == 1).mean() == pytest.approx(model.class_shares_[0], abs=0.03)
    np.testing.assert_allclose(drawn.groupby("class")["income"].mean(), [60_000, 20_000], rtol=0.06)
    assert drawn["health"].dtype == HEALTH
    with pytest.raises(ValueError, match="'home' holds 'boat'"):
        model.predict(new.assign(home="boat"))


def test_a_saved_model_predicts_alike_and_gives_away_no_row(tmp_path):
    frame = survey()
    frame.loc["p0", ["income", "age"]] = [193_456.789, 3.21]
    model = fit(frame)
    assert model.table("classes")["assigned_count"].iloc[-1] == 1
    model.rename_classes({1: "modest"}).save(tmp_path / "model")
    loaded = lt.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.memberships(frame), model.memberships(frame))
    assert loaded.summary().facts == model.summary().facts
    with np.load(tmp_path / "model") as arrays:
        for array in arrays.values():
            assert 90 not in array.shape and not np.isclose(array, 193_456.789).any()
    assert not np.isclose(loaded._results.columns[0].centre, frame["income"].mean())
    with pytest.raises(NoRowsError, match="saved model"):
        _ = loaded.labels_
    loaded.report(tmp_path / "report.html")


def test_draws_depend_on_the_seed_alone(data, monkeypatch):
    large = survey(330)
    first = fit(large, n_jobs=1, n_warmup=20, n_draws=30)
    monkeypatch.setattr(chains, "_ROUND_SECONDS", 0.001)
    advance = chains.advance
    monkeypatch.setattr(chains, "advance", lambda *task: pickle.loads(pickle.dumps(advance(*task))))
    second = clone(first).set_params(n_jobs=2).fit(large)
    np.testing.assert_array_equal(first.draws_["correlation"], second.draws_["correlation"])
    np.testing.assert_array_equal(first.label_draws_, second.label_draws_)
    assert not np.array_equal(*first.draws_["strength"])


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_draws(data):
    distributed = pytest.importorskip("distributed")
    expected = fit(data).draws_["correlation"]
    with (
        distributed.Client(n_workers=1, threads_per_worker=2, dashboard_address=None) as client,
        joblib.parallel_config(backend="dask"),
        distributed.get_task_stream(client) as stream,
    ):
        found = fit(data, n_jobs=2).draws_["correlation"]
    assert stream.data
    np.testing.assert_array_equal(found, expected)


def test_units_of_columns_and_weights_do_not_matter(data):
    options = {"weights": "wt", "weight_power": 1, "n_warmup": 10, "n_draws": 10}
    scaled = data.assign(income=data["income"] * 1e-7 + 5, wt=data["wt"] * 123)
    np.testing.assert_allclose(
        fit(scaled, **options).draws_["standard_deviation"],
        fit(data, **options).draws_["standard_deviation"],
        rtol=1e-4,
    )


def test_weights_enter_the_variances_only_when_chosen(data):
    def spreads(**options):
        return fit(data.assign(p=1 / data["wt"]), n_warmup=5, n_draws=8, **options).draws_[
            "standard_deviation"
        ]

    np.testing.assert_array_equal(spreads(weights="wt"), spreads())
    with pytest.warns(lt.DataWarning, match="very uneven"):
        paper = spreads(weights="wt", weight_power=1)
    scale = data["wt"].drop("p5").mean()
    np.testing.assert_allclose(
        spreads(sampling_probability="p", variance_scale=scale), paper, rtol=1e-5
    )
    assert not np.allclose(paper, spreads())


def test_pitfall_43_swapped_labels_change_nothing(model):
    draws = model._fit_rows.label_draws.reshape(2, 400, -1)
    rng = np.random.default_rng(0)
    swapped = np.array([[rng.permutation(d.max())[d - 1] + 1 for d in own] for own in draws])
    before, after = consensus(draws), consensus(swapped)
    assert adjusted_rand_score(before.labels, after.labels) == 1
    assert before.pairs == after.pairs


def test_pitfall_43_chains_that_disagree_say_so_first(data, monkeypatch, tmp_path):
    sample = chains.sample

    def stuck(plan, *rest):
        return sample(replace(plan, moves=lambda rows, _: given_partition(rows)), *rest)

    monkeypatch.setattr(chains, "sample", stuck)
    with pytest.warns(lt.FitWarning, match="chains disagree on which rows go together"):
        model = fit(data)
    assert not model.converged_
    assert model.table("agreement")["adjusted_rand"].item() == 0
    assert (
        str(model.summary()).split("\n\n")[1].startswith("Warning: The chains have not converged")
    )
    model.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.index("have not converged") < page.index("Class sizes")
    assert "Sensitivity to the priors" in page and "Agreement between chains" in page


@pytest.mark.parametrize("covariance", ["shared", "varying"])
@pytest.mark.parametrize("prior", ["strength_prior", "variance_prior", "location_variance_prior"])
def test_pitfall_43_sensitivity_matches_fits_under_other_priors(prior, covariance):
    frame = pd.DataFrame({"x": [-2.1, -1.9, -1.6, -0.2, 0.1, 0.3, 1.7, 2.2]})

    def under(factor):
        value = (2, 0.5 / factor if prior == "strength_prior" else 0.5 * factor)
        options = {"n_draws": 4000, "thin": 3, "n_chains": 2, "random_state": 0, prior: value}
        return lt.PitmanYorMixture(continuous="x", covariance=covariance, **options).fit(frame)

    change = under(2**0.5).draws_["n_clusters"].mean() - under(2**-0.5).draws_["n_clusters"].mean()
    found = under(1).table("prior_sensitivity").set_index("prior").loc[prior, "n_clusters_change"]
    assert found == pytest.approx(change, abs=0.13)  # three times the Monte Carlo error


def test_max_time_keeps_the_draws_so_far(data, capsys):
    with pytest.warns(lt.FitWarning, match="max_time cut the run"):
        model = fit(data, max_time=0.2, n_warmup=10**8, n_draws=10**5, verbose=True)
    assert 8 <= model.n_draws_ < 10**5
    assert model.draws_["discount"].shape == (2, model.n_draws_)
    assert "clusters" in capsys.readouterr().err


def test_an_interrupted_fit_leaves_no_model(model, data):
    endless = clone(model).set_params(n_warmup=10**9)
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        endless.fit(data)
    assert not endless.__sklearn_is_fitted__()


def test_large_data_keep_labels_for_some_draws_only(data, monkeypatch):
    every = fit(data)
    monkeypatch.setattr(chains, "MOST_STORED_LABELS", 4000)
    np.testing.assert_array_equal(fit(data).label_draws_, every.label_draws_[::3])


def test_fixed_parameters_stay_fixed(data):
    model = fit(data, discount=0.25, strength=-0.1, n_chains=1)
    assert (model.draws_["discount"] == 0.25).all() and (model.draws_["strength"] == -0.1).all()
    assert any("One chain" in text for text in model.warnings())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"discount": 1}, "discount must be below 1"),
        ({"discount": -0.1}, "discount must be a number from 0 to 1"),
        ({"discount": 0.2, "strength": -0.2}, "must exceed minus the discount"),
        ({"strength": 0, "discount_zero_probability": 1}, "must exceed minus the discount"),
        ({"discount_zero_probability": 1.5}, "from 0 to 1, not 1.5"),
        ({"variance_prior": (0, 1)}, "variance_prior must be a number"),
        ({"strength_prior": 2}, "shape, rate"),
        ({"location_variance_prior": (2, np.nan)}, "not nan"),
        ({"strength": 1, "strength_prior": (2, 2)}, "needs a sampled strength"),
        ({"discount": 0, "discount_prior": (2, 2)}, "needs a sampled discount"),
        ({"continuous": None, "variance_prior": (2, 2)}, "needs continuous columns"),
        ({"ordinal": None, "threshold_spacing": 4}, "needs ordinal columns"),
        ({"covariance": "VVV"}, "'shared', 'varying'"),
        ({"weights": "wt", "sampling_probability": "p"}, "not both"),
        ({"weights": "zero"}, "'zero' is 0 in row p0"),
        ({"weights": "age", "continuous": "income"}, "'age' is missing in row p1"),
        ({"sampling_probability": "p"}, "Set variance_scale="),
        ({"weights": "wt", "weight_power": 1, "normalize_weights": False}, "would freeze"),
        ({"weight_power": 1}, "needs weights"),
        ({"variance_scale": 1e-30}, "the limits are"),
        ({"ordinal": ["home"], "categorical": None}, "order is unknown"),
        ({"continuous": ["home"], "categorical": None}, "must hold numbers"),
        ({"continuous": ["zero"]}, "'zero' is constant"),
        ({"categorical": ["age"]}, "one role"),
        ({"continuous": None, "categorical": ["age", "income"]}, "the limit is 120"),
        ({"n_draws": 10**9}, "Raise thin"),
        ({"thin": 0}, "thin must be"),
        ({"max_time": -1}, "max_time must be"),
    ],
)
def test_impossible_settings_are_refused_by_name(data, options, message):
    with pytest.raises(ValueError, match=message):
        fit(data.assign(p=1 / data["wt"], zero=0.0), **options)
