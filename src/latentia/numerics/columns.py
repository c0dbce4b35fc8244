"""Whole columns at a time: their moments, and their standardised layout for the kernels.

NumPy would take several passes over each column, and hold the GIL between them.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from latentia.arrays import Array, Ints, Matrix, SingleMatrix, Vector
from latentia.numerics.kernels import Kernel, helper
from latentia.numerics.lanes import (
    QUAD,
    if_observed,
    load_quad,
    long_padded,
    maximum,
    store,
    total,
    where_less,
)
from latentia.numerics.linalg import copy, fill
from latentia.numerics.records import Record, address_of, unfilled, vector_at, view, with_room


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
    tallies: Matrix
    tail: Vector  # the values after the last whole quad, then NaN
    found: Matrix


@helper
def _tally(values: Vector, weights: Vector, centre: float, tallies: Matrix) -> None:
    """Take whole quads of values into each lane's mass, sums about `centre`, and extremes."""
    masses, sums = load_quad(tallies, 0, 0), load_quad(tallies, 1, 0)
    squares = load_quad(tallies, 2, 0)
    lows, highs = load_quad(tallies, 3, 0), load_quad(tallies, 4, 0)
    for i in range(0, len(values) - QUAD + 1, QUAD):
        x = load_quad(values, i)
        weight, deviation = if_observed(x, load_quad(weights, i)), if_observed(x, x - centre)
        masses, sums = masses + weight, sums + weight * deviation
        squares += weight * deviation * deviation
        lows, highs = where_less(x, lows, x, lows), maximum(x, highs)
    for row, lanes in enumerate((masses, sums, squares, lows, highs)):
        store(tallies, row, 0, lanes)


@Kernel
def _measure(task: _Measuring) -> int:
    weights, tallies, tail, body = task.weights, task.tallies, task.tail, task.length // QUAD * QUAD
    for j in range(len(task.addresses)):
        values, found, centre = vector_at(task.addresses[j], task.length), task.found[j], 0.0
        copy(view(values, body, task.length - body), tail)
        for _ in range(2):
            for row, empty in enumerate((0.0, 0.0, 0.0, np.inf, -np.inf)):
                fill(tallies[row], empty)
            _tally(values, weights, centre, tallies)
            _tally(tail, view(weights, body, QUAD), centre, tallies)
            mass = total(load_quad(tallies, 0, 0))
            shift = total(load_quad(tallies, 1, 0)) / mass
            centre, variance = centre + shift, total(load_quad(tallies, 2, 0)) / mass - shift**2
            if shift**2 < 16 * variance:  # else digits have cancelled: again, about the mean
                break
        found[0], found[1], found[2], found[3] = centre, variance, np.inf, -np.inf
        for lane in range(QUAD):
            found[2], found[3] = min(found[2], tallies[3, lane]), max(found[3], tallies[4, lane])
    return 0


def moments(columns: Sequence[Array], weights: Array) -> list[Moments]:
    """For columns of one length with NaN in their gaps."""
    found = np.empty((len(columns), len(Moments._fields)))
    if columns:
        shares, fields = with_room(weights / (weights.max() or 1)), _located(columns, len(weights))
        fields.update(tallies=np.empty((5, QUAD)), tail=np.full(QUAD, np.nan))
        _measure(_Measuring(**fields, weights=shares, found=found))
    return [Moments(*own) for own in found.tolist()]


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
