import warnings

import numpy as np
import pandas as pd
import pytest

from latentia import DataWarning, LatentClassModel, read_table
from latentia.data.missing import warn_of_codes, without_codes

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"item": RNG.integers(1, 6, 200), "age": RNG.integers(18, 70, 200)})
ROLES = {"categorical": "item", "continuous": "age"}


@pytest.mark.parametrize("dtype", ["int64", "Int8", "float32", "str", "object", "category"])
@pytest.mark.parametrize("codes", [-99, "-99", [-99.0], {"a": ["-99.0"]}])
def test_a_code_matches_however_it_is_typed(dtype, codes):
    frame = pd.DataFrame({"a": [1, -99, 2], "b": -99}).astype(dtype)
    cleaned = without_codes(frame, codes, ["a"])
    assert cleaned.isna().to_numpy().tolist() == [[False, False], [True, False], [False, False]]
    assert frame.notna().all(axis=None)


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]", "float64", "Float64"])
@pytest.mark.parametrize("code", [99.9, -9999.99, 99_999_999])
def test_a_code_matches_in_the_columns_own_precision(dtype, code):
    frame = pd.DataFrame({"a": [1.5, code, np.nan]}).astype(dtype)
    assert without_codes(frame, [code], ["a"])["a"].isna().tolist() == [False, True, True]


@pytest.mark.parametrize("code", [99.9, -9999.99, 0.1])
@pytest.mark.parametrize("dtype", ["float64", "category", "object"])
def test_a_fraction_matches_after_single_precision_has_rounded_it(dtype, code):
    frame = pd.DataFrame({"a": np.float32([1.5, code, code * 1.0001])}).astype(float).astype(dtype)
    assert without_codes(frame, [code], ["a"])["a"].isna().tolist() == [False, True, False]


def test_codes_match_in_a_stata_float(tmp_path):
    frame = pd.DataFrame({"a": np.float32([1.5, 99.9]), "b": [1.5, 99.9]})
    frame.to_stata(path := tmp_path / "codes.dta", write_index=False)
    assert read_table(path, missing=[99.9]).isna().sum().tolist() == [1, 1]


def test_a_long_code_that_single_precision_has_rounded_is_pointed_out():
    incomes = np.float32([*range(20_000, 90_000, 5_000), 99_999_999]).astype(float)
    with pytest.warns(DataWarning, match=r"missing=\[100000000\]"):
        warn_of_codes("income", incomes)


@pytest.mark.parametrize("name", ["item", "age"])
@pytest.mark.parametrize("code", [-99, -9, -1, 99])
def test_look_alikes_are_named_and_declared_codes_are_gaps(name, code):
    coded = FRAME.assign(**{name: FRAME[name].mask(FRAME.index < 10, code)})
    with pytest.warns(DataWarning, match=rf"'{name}' holds {code} \(10 times\)"):
        LatentClassModel(1, **ROLES).fit(coded)
    declared = LatentClassModel(1, **ROLES, missing=[code]).fit(coded)
    gaps = LatentClassModel(1, **ROLES).fit(coded.replace(code, np.nan))
    assert (declared.log_likelihood_, declared.warnings()) == (gaps.log_likelihood_, [])


@pytest.mark.parametrize("values", [range(1, 10), range(-3, 4), range(-1, 2), range(18, 100)])
def test_a_scale_that_ends_on_a_usual_code_is_left_alone(values):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warn_of_codes("q", np.array(values, float))
    assert not caught
