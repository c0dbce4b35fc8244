"""Kernel building blocks against NumPy, SciPy and exact sums."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latentia.arrays import Matrix
from latentia.numerics.kernels import Kernel
from latentia.numerics.lanes import WIDTH, exp, load, log, store
from latentia.numerics.linalg import cholesky, eigen, invert_lower, newton_direction
from latentia.numerics.negative_binomial import rising_sums
from latentia.numerics.records import Record, address_of, aligned
from latentia.numerics.simplex import bounded_shares

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


class Table(Record):
    values: Matrix


@Kernel
def _exp_and_log(table: Table) -> int:
    for i in range(0, table.values.shape[1], WIDTH):
        store(table.values, 0, i, exp(load(table.values, 0, i)))
        store(table.values, 1, i, log(load(table.values, 1, i)))
    return 0


def test_exp_and_log_are_accurate_and_keep_nan():
    x = np.r_[np.linspace(-689, 689, 4000), np.linspace(-2, 2, 4000 - 1), np.nan]
    table = Table(values=np.array([x, np.exp(x)]))
    _exp_and_log(table)
    np.testing.assert_allclose(table.values[0], np.exp(x), rtol=1e-14)
    np.testing.assert_allclose(table.values[1], np.log(np.exp(x)), rtol=1e-15, atol=1e-16)


@Kernel
def _invert_factor(table: Table) -> int:
    size = len(table.values) - 1
    definite = cholesky(table.values, size)
    invert_lower(table.values, size)
    return int(definite)


@pytest.mark.parametrize("size", [*range(1, 11), 23])
def test_the_inverse_factor_takes_the_leading_lower_triangle_alone(size):
    root = np.random.default_rng(size).normal(size=(size + 1, size + 4))
    matrix, own = root @ root.T, np.pad(np.tri(size, dtype=bool), (0, 1))
    expected = np.pad(np.linalg.inv(np.linalg.cholesky(matrix[:size, :size])), (0, 1))
    table = Table(values=np.where(own, matrix, 7.0))
    assert _invert_factor(table)
    np.testing.assert_allclose(table.values, np.where(own, expected, 7.0), atol=1e-12)
    assert not _invert_factor(Table(values=matrix - matrix[size - 1, size - 1] * np.eye(size + 1)))


def test_a_record_refuses_an_array_of_the_wrong_kind():
    with pytest.raises(TypeError, match="values"):
        Table(values=np.zeros((4, 4))[:, ::2])


def test_addresses_are_those_that_numpy_gives():
    whole = aligned(5, 7)
    for array in (whole, whole[2], whole[1:, 3:], whole.T, np.arange(3, dtype=np.uint16)[1:]):
        assert address_of(array) == array.ctypes.data
    assert address_of(whole) % 64 == 0


def test_the_bounded_step_does_not_clip_and_renormalise():
    out = np.empty(3)
    bounded_shares(np.array([0.0, 1, 9]), 0.1, out)
    assert out == pytest.approx([0.1, 0.1, 0.8])


@quick
@given(st.lists(st.integers(0, 1000), min_size=2, max_size=8).filter(any), st.floats(1e-10, 0.12))
def test_the_bounded_step_meets_the_conditions_for_a_maximum(counts, floor):
    counts, out = np.array(counts, float), np.empty(len(counts))
    bounded_shares(counts, floor, out)
    assert out.sum() == pytest.approx(1)
    assert out.min() >= floor
    slopes = counts / out
    assert slopes[out > floor] == pytest.approx(slopes.max())


@quick
@given(st.integers(0, 3000), st.floats(-8, 3))
def test_rising_sums_equal_the_sums(count, power):
    terms = np.arange(count) * 10**power
    exact = np.log1p(terms).sum(), (terms / (1 + terms)).sum(), (terms / (1 + terms) ** 2).sum()
    found = rising_sums(float(count), 10**power)
    assert found[:2] == pytest.approx(exact[:2], rel=1e-9, abs=1e-11)
    assert found[2] == pytest.approx(exact[2], rel=1e-4, abs=1e-9)


@quick
@given(st.integers(1, 6), st.integers(0, 10**6))
def test_small_linear_algebra(size, seed):
    root = np.random.default_rng(seed).normal(size=(size, size + 2))
    matrix, vectors, step = root @ root.T, np.empty((size, size)), root[:, 0].copy()
    turned = matrix.copy()
    eigen(turned, vectors)
    np.testing.assert_allclose(np.diag(turned), np.linalg.eigvalsh(matrix), rtol=1e-9)
    np.testing.assert_allclose(vectors.T @ turned @ vectors, matrix, atol=1e-11)
    assert newton_direction(np.tril(matrix), step)
    np.testing.assert_allclose(matrix @ step, root[:, 0], atol=1e-6)
