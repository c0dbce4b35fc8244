import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latentia import DataWarning, InputError, LatentClassModel
from latentia.data.categories import learn_categories

RNG = np.random.default_rng(0)
ITEMS = pd.DataFrame(
    RNG.random((300, 6)) < 0.2 + 0.6 * RNG.integers(2, size=(300, 1)), columns=list("abcdef")
).astype(int)


def fit(frame, n_classes=2, **options):
    options = options or {"categorical": list(frame)}
    return LatentClassModel(n_classes, n_starts=4, random_state=0, **options).fit(frame)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from([None, -9, 0, 1, 2, 0.7, 30, 2**40]), min_size=1)
    | st.lists(st.sampled_from([None, "no", "yes", "maybe", "é"]), min_size=1)
)
def test_codes_ignore_row_order_and_decode_to_the_answers(answers):
    series = pd.Series(answers, name="q")
    categories, codes = learn_categories(series)
    assert categories.values == tuple(sorted(set(answers) - {None}))
    assert [None if code < 0 else categories.values[code] for code in codes] == answers
    assert learn_categories(series[::-1])[0] == categories


def test_spellings_of_one_answer_are_merged_and_blanks_are_missing():
    with pytest.warns(DataWarning, match="letter case"):
        categories, codes = learn_categories(pd.Series(["Yes", "yes ", "yes", "yes", "no", " "]))
    assert (categories.values, codes.tolist()) == (("no", "yes"), [1, 1, 1, 1, 0, -1])
    assert categories.encode(pd.Series(["YES", " No"])).tolist() == [1, 0]


@pytest.mark.parametrize("coding", [(1, 2), (5, 1), (0, 0.7), ("no", "yes"), (False, True)])
def test_the_coding_does_not_change_the_fit(coding):
    plain, coded = fit(ITEMS), fit(ITEMS.map(coding.__getitem__))
    assert coded.n_parameters_ == 13
    assert coded.bic_ == pytest.approx(plain.bic_, abs=1e-5)


def test_declared_order_is_kept_and_an_empty_level_is_reported():
    levels = ["never", "seldom", "often", "always"]
    frame = ITEMS.assign(a=pd.Categorical.from_codes(ITEMS["a"] * (2 + ITEMS["b"]), levels))
    with pytest.warns(DataWarning, match="'a': nobody chose 'seldom'"):
        model = fit(frame, 1)
    rows = model.table("estimates").query("variable == 'a' and part == 'probability'")
    assert (rows["level"].tolist(), model.n_parameters_) == (["never", "often", "always"], 7)


@pytest.mark.parametrize(
    ("values", "kind", "cause"),
    [
        (np.arange(300) % 3, "binary", "'a' is declared binary but holds 0, 1, 2"),
        (1, "categorical", "'a' is constant"),
        (1.5, "continuous", "'a' is constant"),
        (np.nan, "categorical", "'a' has no observed value"),
        (["low", "high"] * 150, "ordinal", "order is unknown"),
    ],
)
def test_unusable_columns_are_named(values, kind, cause):
    with pytest.raises(InputError, match=cause):
        fit(ITEMS.assign(a=values), **{kind: ["a", "b"]})


def test_categories_have_a_limit():
    with pytest.raises(InputError, match="limit for categories is 1,000"):
        learn_categories(pd.Series(range(1_001), name="q"))


def test_an_unseen_answer_is_an_error_unless_asked_otherwise():
    model, new = fit(ITEMS), ITEMS.head(2).astype(object)
    new.loc[0, "a"] = "maybe"
    with pytest.raises(InputError, match="'a' holds 'maybe'"):
        model.predict(new)
    lenient = model.set_params(unseen="missing").predict_proba(new)
    pd.testing.assert_frame_equal(lenient, model.predict_proba(new.replace("maybe", None)))


@pytest.mark.parametrize("extra", ["copy", "dummies"])
def test_dependent_items_are_named(extra):
    dummies = pd.get_dummies(RNG.integers(3, size=300), prefix="q")
    more = ITEMS[["a"]].add_prefix("same_") if extra == "copy" else dummies
    named = "'a', 'same_a'" if extra == "copy" else "'q_0', 'q_1', 'q_2'"
    with pytest.warns(DataWarning, match=f"{named} determine one another"):
        fit(ITEMS.join(more), 1)


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "float32", "float64"])
@pytest.mark.parametrize("low", [-128, -3, 0, 120, 250, 2**20 - 2, 2**24 - 9])
@pytest.mark.parametrize("steps", [(0, 1, 2), (0, 2, 7), (0, 7, 0.5), (0, 200)])
def test_numbers_keep_their_values_whatever_their_type(dtype, low, steps):
    series = pd.Series((low + np.array(steps)[[1, 0, -1, 0]]).astype(dtype))
    series = series.mask(series.index == 3) if dtype[0] == "f" else series
    categories, codes = learn_categories(series)
    assert list(categories.values) == sorted(set(series.dropna()))
    assert np.array_equal(categories.decode(codes).astype(float), series, equal_nan=True)
