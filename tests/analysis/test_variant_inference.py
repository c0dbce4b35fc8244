"""The shared tests and analyses, on models that are not plain class models."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import latentia as lt
from latentia.analysis.bootstrap_lrt import _Side
from latentia.analysis.sensitivity import _agreement
from tests.surveys import ITEMS, panel, with_externals

RNG, N, NAMES = np.random.default_rng(0), 400, list("abcde")
SECOND, X, W = RNG.random(N) < 0.35, RNG.normal(size=N), RNG.normal(size=N)
SCORES = 6 + np.outer(SECOND, [3, -2]) + np.outer(X, [1, 0.5]) + RNG.normal(size=(N, 2))
BASIS = np.array([[1, 0.8, 0.6, 0.1, 0.05], [0.05, 0.1, 0.4, 1, 0.9]])
DATA = pd.DataFrame(SCORES @ BASIS + RNG.normal(0, 0.3, (N, 5)), columns=NAMES).assign(
    x=X, w=W, outcome=SECOND + RNG.normal(size=N), group=np.arange(N) // 5, wave=np.arange(N) % 5
)


def low_rank(**keywords):
    options = {"rank": 2, "indicators": NAMES, "covariates": "x", "n_starts": 4, "random_state": 0}
    return lt.NMFMixture(2, **options | keywords).fit(DATA)


def test_a_bootstrap_draw_of_a_low_rank_model_gets_the_search_of_the_real_data():
    model = low_rank(covariance="free")
    side = pickle.loads(pickle.dumps(_Side.of(model, None)))
    useless = replace(side, theta=np.zeros_like(side.theta))
    found = useless.maximum(side.sample, np.random.default_rng(0))
    assert found == pytest.approx(model.log_likelihood_, abs=1e-3)


def test_a_two_stage_fit_has_no_ratio_tests_and_says_what_its_errors_leave_out():
    model = low_rank(method="two-stage", basis_init=BASIS.T)
    for test in (lt.lmr_test, lt.bootstrap_lrt):
        with pytest.raises(lt.InputError, match="not valid with method='two-stage'"):
            test(model)
    table = model.parameters().dropna(subset="std_error")
    assert len(table) > 0
    assert table["note"].str.contains("as known").all()
    with pytest.warns(UserWarning, match="as known"):
        assert "as known" in lt.three_step(model, outcomes="outcome").warnings()[0]


def test_three_step_calls_the_noise_class_by_its_name():
    data = DATA.copy()
    data.loc[:29, NAMES[:2]] = np.random.default_rng(1).uniform(-10, 25, (30, 2))
    model = lt.LatentClassModel(1, continuous=NAMES[:2], noise=True, random_state=0).fit(data)
    table = lt.three_step(model, outcomes="outcome").table("outcomes")
    assert set(table["class"]) == {1, "noise"}


def test_agreement_is_that_of_the_groups_where_rows_have_no_classes():
    keywords = {"group": "group", "group_model": "additive", "n_starts": 4, "random_state": 0}
    groups = DATA["group"]
    one, other = (
        lt.LatentClassModel(1, continuous=["y"], between_variance="equal", **keywords)
        .fit(DATA.assign(y=W + 10 * (groups % 4) + shift))
        for shift in (20 * (groups % 4 > 1), 100 * (groups % 4 > 2))
    )  # fmt: skip
    assert _agreement(one, one) == 1
    labels = [
        fit.predict_group_proba(one._fit_data.frame).to_numpy().argmax(1) for fit in (one, other)
    ]
    same = np.mean(labels[0] == labels[1])
    assert _agreement(one, other) == pytest.approx(max(same, 1 - same))
    assert _agreement(one, other) < 0.9


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("small", "large", "cause"),
    [
        ({"residual": "varying"}, {"residual": "by_time"}, "not a special case"),
        ({"common": "x"}, {"common": "wave", "formula": "a ~ wave + x + w"}, "`common` holds"),
        ({"offset": "b"}, {"formula": "a ~ wave + x + w"}, "differ in `offset`"),
    ],
)
def test_the_chi_square_test_refuses_regressions_that_are_not_nested(small, large, cause):
    shared = {"formula": "a ~ wave + x", "subject": "group", "time": "wave", "n_starts": 2}
    fits = [lt.GrowthMixture(2, **shared | own, random_state=0).fit(DATA) for own in (small, large)]
    with pytest.raises(lt.InputError, match=cause):
        lt.chi_square_test(*fits)


@pytest.mark.filterwarnings("ignore")
def test_the_chi_square_test_refuses_other_dependent_sets():
    fits = [
        lt.LatentClassModel(1, continuous=NAMES, dependent=[tuple(own)]).fit(DATA)
        for own in ("ab", "bcd", "abc")
    ]
    with pytest.raises(lt.InputError, match="`dependent` sets"):
        lt.chi_square_test(fits[0], fits[1])
    assert lt.chi_square_test(fits[0], fits[2]).df == 2


def test_one_class_has_its_single_variance_nested_in_those_by_time():
    fits = [
        lt.GrowthMixture(1, formula="a ~ wave", subject="group", residual=own).fit(DATA)
        for own in ("varying", "by_time")
    ]
    assert lt.chi_square_test(*fits).df == 4


def chain(**keywords):
    shared = {"subject": "id", "time": "wave", "n_starts": 2, "random_state": 0}
    model = lt.LatentTransitionModel(2, categorical=ITEMS[:4], **shared, **keywords)
    return model.fit(with_externals(panel(waves=4)))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("small", "large", "cause"),
    [
        ({"transitions": "varying"}, {"measurement": "varying"}, "transitions='varying' is not"),
        ({"order": 2}, {"measurement": "varying"}, "order=2 is not"),
        (
            {"transition_covariates": "x", "transition_effects": "origin_destination"},
            {"transition_covariates": "x + z + w"},
            "'origin_destination' is not",
        ),
        (
            {"transitions": "varying", "transition_covariates": "x"},
            {
                "transitions": "varying",
                "transition_covariates": "x + z",
                "transition_effects": "origin_destination",
            },
            "vary by wave",
        ),
    ],
)
def test_the_chi_square_test_refuses_chains_that_are_not_nested(small, large, cause):
    with pytest.raises(lt.InputError, match=cause):
        lt.chi_square_test(chain(**small), chain(**large))


@pytest.mark.filterwarnings("ignore")
def test_stationary_transitions_are_nested_in_varying_ones():
    assert lt.chi_square_test(chain(), chain(transitions="varying")).df == 4


@pytest.mark.filterwarnings("ignore")
def test_tests_refuse_indicators_that_are_not_modelled_alike():
    data = with_externals(panel()).assign(n=lambda own: own[ITEMS[:4]].sum(axis=1))
    data["level"] = data["n"].clip(1, 3)

    def fit(**keywords):
        return lt.LatentClassModel(2, n_starts=2, random_state=0, **keywords).fit(data)

    with pytest.raises(lt.InputError, match="'n' is a count in one fit"):
        lt.lmr_test(fit(count=["n"]), fit(continuous=["n"]))
    free = fit(categorical=["level"], continuous=["x"])
    ordinal = {"ordinal": ["level"], "continuous": ["x"]}
    assert lt.chi_square_test(fit(**ordinal), free).df == 1
    with pytest.raises(lt.InputError, match="'level' is ordinal in the larger"):
        lt.chi_square_test(free, fit(**ordinal, covariates="z + w"))
    held = {"categorical": ["level"], "continuous": ["x"], "start": free, "fixed": "means"}
    with pytest.raises(lt.InputError, match="larger model has its 'means' fixed"):
        lt.chi_square_test(free, fit(**held, covariates="z + w + id"))
