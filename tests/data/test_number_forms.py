"""The same values give the same results however they are stored, and whatever happens to them after
the fit."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import latentia as lt
from latentia.data.frames import as_frame
from latentia.data.number_forms import as_typed
from latentia.report.exports import write_csv

ITEMS = list("abcd")


def people(n=500):
    rng = np.random.default_rng(0)
    second = rng.random(n) < 0.4
    frame = pd.DataFrame({name: (rng.random(n) < 0.15 + 0.7 * second) * 1.0 for name in ITEMS})
    frame["x"], frame["y"] = rng.integers(0, 5, (2, n)) / 2 + second
    return frame.mask(rng.random(frame.shape) < 0.05)


def fit(data, **options):
    return lt.LatentClassModel(2, n_starts=4, random_state=0, **options).fit(data)


def decimals(values):
    return [None if np.isnan(value) else Decimal(value) for value in values]


FORMS = {
    "Arrow with NaN": lambda own: pd.arrays.ArrowExtensionArray(pa.array(own.tolist())),
    "Arrow decimals": lambda own: pd.arrays.ArrowExtensionArray(pa.array(decimals(own))),
    "decimals": decimals,
    "objects": lambda own: own.astype(object),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_numbers_changes_no_result(form):
    def results(data):
        steps = lt.three_step(fit(data, categorical=ITEMS), outcomes=data["y"])
        joint = fit(data, categorical=ITEMS, covariates="x")
        return joint.parameters(), steps.table("outcomes"), lt.describe(data)

    plain = people()
    stored = pd.DataFrame({name: FORMS[form](own) for name, own in plain.items()})
    with pytest.warns(lt.DataWarning, match="left out"):
        pairs = list(zip(results(stored), results(plain), strict=True))
    for found, expected in pairs:
        pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize("box", [int, Decimal])
@pytest.mark.parametrize("first", [2**60, 2**70])
def test_long_identifiers_stay_apart(box, first):
    ids = pd.Series([box(first), box(first + 1), None], dtype=object)
    assert as_frame(ids.to_frame("id"))["id"].dropna().tolist() == [first, first + 1]


def test_an_identifier_as_text_and_as_a_float_is_one():
    data = people().assign(psu=np.arange(500) % 25)
    stacked = pd.concat([data[:250].astype({"psu": str}), data[250:].astype({"psu": float})])
    found, expected = (fit(own, categorical=ITEMS, psu="psu") for own in (stacked, data))
    pd.testing.assert_frame_equal(found.parameters(), expected.parameters())


def test_text_and_mixed_columns_stay_as_they_are():
    frame = pd.DataFrame({"text": ["1", "2"], "mixed": [1, "no"], "none": None}, dtype=object)
    pd.testing.assert_frame_equal(as_frame(frame), frame)


def test_polars_columns_of_any_type_may_stand_unused():
    table = pl.from_pandas(people()).with_columns(
        nested=pl.struct("x", "y"), pair=pl.concat_arr("x", "y"), long=pl.lit(2**70, pl.Int128)
    )
    expected = fit(people(), categorical=ITEMS).log_likelihood_
    assert fit(table, categorical=ITEMS).log_likelihood_ == pytest.approx(expected)


@settings(derandomize=True, database=None)
@given(st.integers(-999_999, 999_999), st.integers(1, 6))
def test_six_digits_come_back_from_single_precision(digits, places):
    typed = float(f"{digits}e-{places}")
    assert as_typed(float(np.float32(typed))) == as_typed(typed) == typed


def test_waves_match_in_either_precision():
    data = people(600).assign(id=np.arange(600) // 3, t=np.tile([0, 0.5, 1.7], 200))
    single = data.astype({"t": "float32"})
    model = lt.LatentTransitionModel(2, subject="id", time="t", binary=ITEMS, random_state=0)
    for fitted, other in ((data, single), (single, data)):
        model.fit(fitted)
        pd.testing.assert_frame_equal(model.predict_proba(other), model.predict_proba(fitted))
    assert len(lt.three_step(model, outcomes=data["id"] % 7, occasion=1.7).table("outcomes")) == 4


@pytest.mark.parametrize("dtype", ["float32", "Float32"])
def test_identifiers_in_single_precision_are_written_in_full(dtype, tmp_path):
    frame = pd.DataFrame({"id": [40_000_008, 2_024_000_128], "x": [0.1, 1.7]}).astype(dtype)
    write_csv(frame, path := tmp_path / "out.csv")
    assert path.read_text().split()[1:] == ["40000008,0.1", "2024000128,1.7"]


@pytest.mark.parametrize("box", [np.asarray, pd.Series])
@pytest.mark.parametrize("option", ["psu", "strata", "weights", "frequency_weights"])
def test_a_keywords_array_may_change_after_the_fit(option, box):
    data = people()
    values = box(1.0 + data["x"].fillna(0).to_numpy() * 2)
    expected = fit(data, categorical=ITEMS, **{option: values.copy()})
    model = lt.LatentClassModel(2, categorical=ITEMS, n_starts=4, random_state=0)
    model.set_params(**{option: values}).fit(data)
    values[:] = np.array(values)[::-1]
    for name in ("parameters", "classes"):
        pd.testing.assert_frame_equal(model.table(name), expected.table(name))


def test_the_arrays_behind_a_polars_frame_may_change_after_the_fit():
    arrays = {name: np.array(own) for name, own in people().dropna().items()}
    roles = {"categorical": ITEMS, "continuous": "y"}
    expected = fit(pd.DataFrame(arrays), **roles).parameters()
    model = fit(pl.DataFrame(arrays), **roles)
    arrays["y"] -= 1
    pd.testing.assert_frame_equal(model.parameters(), expected)


@pytest.mark.parametrize("code", [99.9, 9_999_999.9, 99_999_999, -999_999_999])
def test_a_missing_code_matches_in_a_stata_float(code, tmp_path):
    pd.DataFrame({"y": np.float32([1.5, 2, code, 3])}).to_stata(path := tmp_path / "own.dta")
    assert lt.read_table(path, missing=[code])["y"].isna().tolist() == [False, False, True, False]
    assert lt.describe(lt.read_table(path), ["y"], missing=[code])["missing"].item() == 1


@pytest.mark.parametrize(
    "values", [[1, 10**8], [0.1, 1e8], [5e4, 1e8], [99_999_999.0, 1e8], [1e60, 1e8]]
)
def test_a_number_beside_a_code_stays_where_nothing_was_rounded(values):
    found = lt.describe(pd.DataFrame({"y": [*values, 2]}), missing=[99_999_999])
    assert found["maximum"].item() == max(values)
    assert found["missing"].item() == values.count(99_999_999)


@pytest.mark.parametrize("fitted", [float, np.float32, "{:.2f}".format])
@pytest.mark.parametrize("new", [float, np.float32, lambda value: Decimal(f"{value:.2f}")])
def test_a_category_matches_its_number_however_that_is_stored(fitted, new):
    data = people().dropna().assign(x=lambda own: (own["x"] * 2.2).round(1))
    before, after = (data.assign(x=[*map(form, data["x"])]) for form in (fitted, new))
    model = fit(before, categorical=ITEMS, covariates="C(x)")
    pd.testing.assert_frame_equal(model.predict_proba(after), model.predict_proba(before))


def test_booleans_with_gaps_are_described():
    found = lt.describe(pd.DataFrame({"agrees": [True, None, False, True, True]})).iloc[0]
    assert (found["mean"], found["sd"], found["missing"]) == (0.75, 0.5, 1)
