import pytest

import latentia as lt

ITEMS = {"binary": ["a", "b", "c"]}
GROUPS = {"covariates": "x", "group_covariates": "z"}


@pytest.mark.parametrize(
    ("options", "plan", "cause"),
    [
        ({"weights": "w"}, {"tests": "bootstrap"}, "not valid with 'weights'"),
        ({}, {"n_bootstrap": 99}, "needs tests='bootstrap'"),
        ({"covariates": "x"}, {"three_step": {"outcomes": "y"}}, "shaped its classes"),
        ({}, {"three_step": {"outcomes": "a"}}, "'a' is an indicator"),
        ({}, {"three_step": {"covariates": "x + C(b)"}}, "'b' is an indicator"),
        ({}, {"three_step": {"outcome": "y"}}, "keyword of three_step"),
        ({}, {"three_step": GROUPS}, "two or more group classes"),
        ({"group": "g", "n_group_classes": 1}, {"three_step": GROUPS}, "two or more group classes"),
    ],
)
def test_what_could_not_follow_the_fit_is_refused_before_it(options, plan, cause):
    with pytest.raises(lt.InputError, match=cause):
        lt.check_plan(lt.LatentClassModel(2, **ITEMS, **options), **plan)


def test_a_sound_plan_passes_and_changes_nothing():
    model = lt.LatentClassModel(2, **ITEMS, group="g")
    before = dict(vars(model))
    lt.check_plan(model, tests=["lmr", "bootstrap"], three_step=GROUPS)
    assert vars(model) == before
