"""Column moments and layouts against exact fractions and NumPy."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latentia.numerics.columns import laid_out, moments


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.integers(2, 70),
    st.sampled_from([0, 3, -1e4, 1e9]),
    st.sampled_from([1e-200, 1, 1e200]),
    st.integers(0, 10**6),
)
def test_moments_equal_the_exact_ones(length, offset, scale_of_weights, seed):
    rng = np.random.default_rng(seed)
    columns, weights = offset + rng.normal(size=(3, length)), rng.integers(3, size=length)
    columns[1, 2:][rng.random(length - 2) < 0.4], weights[:2] = np.nan, 1
    for values, found in zip(columns, moments([*columns], scale_of_weights * weights), strict=True):
        pairs = [(Fraction(x), int(w)) for x, w in zip(values, weights, strict=True) if x == x]
        mass = sum(w for _, w in pairs)
        mean = sum(w * x for x, w in pairs) / mass
        assert found.mean == pytest.approx(float(mean), rel=1e-14, abs=1e-14)
        variance = sum(w * (x - mean) ** 2 for x, w in pairs) / mass
        assert found.variance == pytest.approx(float(variance), rel=1e-12)
        assert (found.low, found.high) == (np.nanmin(values), np.nanmax(values))


@pytest.mark.parametrize(("values", "weights"), [([np.nan] * 5, [1] * 5), ([1, np.nan], [0, 1])])
def test_a_column_without_weight_has_no_mean(values, weights):
    assert np.isnan(moments([np.array(values)], np.array(weights, float))[0].mean)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_layout_is_standardised_and_has_room(dtype):
    table = 1e6 + np.random.default_rng(0).normal(size=(37, 3))
    table[5, 1], centres, scales = np.nan, np.full(3, 1e6), np.array([1, 2, 0.5])
    found = laid_out([*table.T], centres, scales, dtype)
    np.testing.assert_array_equal(found[:, :37], ((table - centres) / scales).T.astype(dtype))
    assert found.shape[1] >= 37 + 32 and not found[:, 37:].any()
