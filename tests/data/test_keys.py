"""Keys of rows against the rows themselves."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from latentia.data.categories import learn_categories
from latentia.data.keys import distinct, number_codes, pattern_keys

KINDS = [(np.int8, 1), (np.int8, 127), (np.int16, 180), (np.int16, 32_767), (np.int32, 10**6)]
KINDS += [(np.int64, 2**62), (float, 3)]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(KINDS), min_size=1, max_size=60), st.integers(0, 10**6))
def test_rows_share_a_key_only_if_they_agree(kinds, seed):
    """Each row differs from a common one in a cell or two, so that any lost digit shows."""
    rng, columns = np.random.default_rng(seed), []
    for dtype, top in kinds:
        levels = np.array([np.nan if dtype is float else -1, 0, top // 2, top], dtype)
        changed = rng.random(300) < 1.5 / len(kinds)
        columns.append(np.where(changed, rng.choice(levels, 300), rng.choice(levels)))
    places = {}
    expected = [places.setdefault(str(row), len(places)) for row in zip(*columns, strict=True)]
    first, inverse = distinct(pattern_keys(columns))
    assert inverse.tolist() == expected
    assert first.tolist() == [expected.index(place) for place in range(len(places))]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from([0, -3, 120, -200, 2**20 - 1, 2**40]),
    st.lists(st.sampled_from([0, 1, 2, 7, 124, 125, 126, 300, 0.5, 1e-20, np.nan]), min_size=1),
)
def test_number_codes_give_back_every_number(shift, steps):
    values = shift + np.array(steps, float)
    codes, found = number_codes(values)
    assert found.tolist() == sorted({value for value in values if value == value})
    np.testing.assert_array_equal(np.append(found, np.nan)[codes], values)


def test_tiny_numbers_beside_zero_stay_apart():
    values = np.tile([0, 1e-20, 2e-20], 10)
    assert len(set(pattern_keys([values]))) == 3
    assert learn_categories(pd.Series(values))[0].values == (0, 1e-20, 2e-20)


def test_measurements_are_not_searched_for_repeats():
    assert pattern_keys([np.zeros(50, np.int8), np.linspace(0, 1, 50)]) is None
