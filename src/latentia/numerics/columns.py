"""Whole columns at a time: their moments, and their standardised layout for the kernels.

NumPy would take several passes over each column, and hold the GIL between them.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from latentia.arrays import Array, Ints, Matrix, SingleMatrix, Vector
from latentia.numerics.kernels import Kernel
from latentia.numerics.lanes import (
    QUAD,
    if_observed,
    load_quad,
    long_padded,
    maximum,
    splat_quad,
    store,
    total,
    where_less,
)
from latentia.numerics.records import Record, address_of, unfilled, vector_at, with_room


class _Columns(Record):
    addresses: Ints  # a record for each column would cost more than a pass over it
    length: int


def _located(columns: Sequence[Array], length: int) -> dict[str, Any]:
    """The fields of `_Columns`, and one that keeps the arrays alive."""
    kept = [np.ascontiguousarray(values, float).reshape(length) for values in columns]
    return {
        "addresses": np.array([*map(address_of, kept)], np.int64),
        "length": length,
        "kept": kept,
    }


class Moments(NamedTuple):
    """Of a column's observed values. The mean and variance are weighted, or NaN without weight."""

    mean: float
    variance: float
    low: float
    high: float


class _Measuring(_Columns):
    weights: Vector
    tail: Vector  # the values after the last whole quad, then NaN
    found: Matrix  # per column: mean and variance, then each lane's least and greatest value


@Kernel
def _measure(task: _Measuring) -> int:
    weights, tail, found, body = task.weights, task.tail, task.found, task.length // QUAD * QUAD
    for j in range(len(task.addresses)):
        values, centre = vector_at(task.addresses[j], task.length), 0.0
        for i in range(body, task.length):
            tail[i - body] = values[i]
        for _ in range(2):
            masses = sums = squares = splat_quad(0.0)
            lows, highs = splat_quad(np.inf), splat_quad(-np.inf)
            for i in range(0, task.length, QUAD):
                x = load_quad(values, i) if i < body else load_quad(tail, 0)
                weight, gap = if_observed(x, load_quad(weights, i)), if_observed(x, x - centre)
                masses, sums = masses + weight, sums + weight * gap
                squares += weight * gap * gap
                lows, highs = where_less(x, lows, x, lows), maximum(x, highs)
            shift = total(sums) / total(masses)
            centre, variance = centre + shift, total(squares) / total(masses) - shift * shift
            found[j, 0], found[j, 1] = centre, variance
            store(found, j, 2, lows)
            store(found, j, 2 + QUAD, highs)
            if shift * shift < 16 * variance:  # else digits have cancelled: again, about the mean
                break
    return 0


def moments(columns: Sequence[Array], weights: Array) -> list[Moments]:
    """For columns of one length with NaN in their gaps."""
    found = np.empty((len(columns), 2 + 2 * QUAD))
    if columns:
        shares, fields = with_room(weights / (weights.max() or 1)), _located(columns, len(weights))
        _measure(_Measuring(**fields, weights=shares, tail=np.full(QUAD, np.nan), found=found))
    rows = found.tolist()
    return [Moments(own[0], own[1], min(own[2:-QUAD]), max(own[-QUAD:])) for own in rows]


class _Layout(_Columns):
    centres: Vector
    factors: Vector
    out: Matrix


class _SingleLayout(_Layout):
    out: SingleMatrix


@Kernel
def _lay_out(task: _Layout) -> int:
    for j in range(len(task.addresses)):
        values, row = vector_at(task.addresses[j], task.length), task.out[j]
        centre, factor = task.centres[j], task.factors[j]
        for i in range(len(values)):
            row[i] = (values[i] - centre) * factor
    return 0


_LAYOUTS = {
    np.float64: (_Layout, _lay_out),
    np.float32: (_SingleLayout, _lay_out.on(_SingleLayout)),
}


def laid_out(columns: Sequence[Array], centres: Array, scales: Array, dtype: Any) -> Array:
    """Columns by cases, centred and scaled, with zeros as room for whole vectors."""
    length, (record, kernel) = len(columns[0]), _LAYOUTS[dtype]
    out = unfilled(len(columns), long_padded(length), dtype=dtype)
    out[:, length:] = 0
    kernel(record(**_located(columns, length), centres=centres, factors=1 / scales, out=out))
    return out
