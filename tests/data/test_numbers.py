"""Columns that are read together give what each gives alone."""

import numpy as np
import pandas as pd
import pytest

from latentia import InputError
from latentia.data.measures import learn_measure
from latentia.data.numbers import number_columns

FRAME = pd.DataFrame(
    {"a": [1, 2, 3], "b": [0.5, np.nan, 2], "c": [True, False, True], "d": np.float32([4, 5, 6])}
)
VALUES = {"a": [1, 2, 3], "b": [0.5, np.nan, 2], "c": [1, 0, 1], "d": [4, 5, 6]}


@pytest.mark.parametrize("names", ["abcd", "dbca", "ba"])
@pytest.mark.parametrize(
    "changes", [{}, {"text": "x"}, {"a": ["1", "2", "3"]}, {"b": pd.array([0.5, None, 2])}]
)
def test_columns_are_matched_by_name(names, changes):
    found = number_columns(FRAME.assign(**changes), list(names), "indicator")
    assert list(found) == list(names)
    np.testing.assert_array_equal([*found.values()], [VALUES[name] for name in names])


@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e101, -1e200])
@pytest.mark.parametrize("gap", [0.0, np.nan])
def test_an_enormous_value_is_refused_by_its_column(value, gap):
    with pytest.raises(InputError, match="'b' holds an infinite or enormous value"):
        number_columns(FRAME.assign(b=[gap, value, 1]), list("abcd"), "indicator")


@pytest.mark.parametrize("n_gaps", [0, 100_000])
def test_only_a_spread_within_rounding_is_constant(n_gaps):
    def measured(*values):
        column = np.r_[values * 15, np.full(n_gaps, np.nan)]
        return learn_measure("x", column, np.ones(len(column)))

    assert measured(1e14 - 2, 1e14 + 2).sd == 2
    with pytest.raises(InputError, match="'x' is constant"):
        measured(0.1 + 0.2, 0.3)
