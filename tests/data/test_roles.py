import numpy as np
import pandas as pd
import pytest

from latentia import InputError, LatentClassModel
from latentia.data.roles import infer_roles, resolve_roles

RNG, N = np.random.default_rng(0), 200
ITEM, MEASURE = RNG.integers(1, 5, N), RNG.normal(70, 9, N)
DAYS = pd.Series(pd.date_range("2024-01-01", periods=4)).take(ITEM - 1).reset_index(drop=True)


def verdict(name, values):
    roles = infer_roles(pd.DataFrame({name: values}))
    return (roles.kinds | roles.skipped)[name]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("q1", ITEM, "categorical"),
        ("q1", np.where(ITEM == 1, np.nan, ITEM), "categorical"),
        ("q1", np.where(ITEM > 2, 0.7, 0), "categorical"),
        ("q1", ITEM > 2, "categorical"),
        ("q1", np.array(["Yes", "yes ", "no", "NO"])[ITEM - 1], "categorical"),
        ("q1", np.array(["1", "2", "3", "4 or more"])[ITEM - 1], "categorical"),
        ("smokes_w1", ITEM, "categorical"),
        ("paid", ITEM, "categorical"),
        ("age", MEASURE.round(), "continuous"),
        ("x0", pd.Series(MEASURE, dtype=object), "continuous"),
        ("x0", pd.array(MEASURE), "continuous"),
        ("x0", np.sort(MEASURE), "continuous"),
        ("x0", np.r_[np.arange(600), 0.5], "continuous"),
        ("x0", np.r_[MEASURE, np.inf], "continuous"),
        ("weight_kg", MEASURE, "continuous"),
        ("BirthWeight", MEASURE, "continuous"),
        *((name, MEASURE, "weight") for name in ("wt", "Weight", "finalwgt", "WTMEC2YR")),
        *((name, ITEM, "identifier") for name in ("id", "RespondentID", "school_id", "SEQN")),
        *((name, ITEM, "design") for name in ("psu", "Stratum", "SDMVSTRA")),
        ("key", RNG.permutation(N) + 1000, "identifier"),
        ("key", np.sort(RNG.choice(10**5, N, replace=False)), "identifier"),
        ("key", [f"{i:04}" for i in range(N)], "identifier"),
        ("remark", [f"remark {i % 60}" for i in range(N)], "free text"),
        ("seen", DAYS, "dates"),
        ("seen", DAYS.dt.date, "dates"),
        ("seen", DAYS.dt.strftime("%d/%m/%Y"), "dates"),
        ("interview_date", 45_000 + ITEM, "dates"),
        ("timestamp", 45_000 + MEASURE, "dates"),
        ("q1", np.ones(N), "constant"),
        ("q1", np.where(ITEM > 2, "Yes", "yes"), "constant"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_inferred_kind(name, values, expected):
    assert expected in verdict(name, values)


@pytest.mark.parametrize(
    ("values", "shown"),
    [(["1,5", "2,5", "3"] * 9, "'1,5'"), (["about 70", *map(str, MEASURE)], "'about 70'")],
)
def test_numbers_in_text_never_become_categories(values, shown):
    with pytest.raises(InputError, match=f"'bmi' holds numbers as text, such as {shown}"):
        verdict("bmi", values)


def test_what_is_left_out_is_said_and_can_be_named():
    frame = pd.DataFrame({"weight": MEASURE, "q1": ITEM})
    assert (
        "'weight' is named like a sampling weight" in LatentClassModel(1).fit(frame).warnings()[0]
    )
    assert LatentClassModel(1, continuous="weight").fit(frame).kinds_ == {"weight": "continuous"}


def test_a_column_has_one_role_and_indicators_have_a_limit():
    with pytest.raises(InputError, match="'w' is given both in count and in weights"):
        resolve_roles(pd.DataFrame(), {"count": ["w"]}, {"w": "weights"})
    with pytest.raises(InputError, match="limit is 5,000"):
        infer_roles(pd.DataFrame(np.zeros((2, 5_001))))
