"""Whole columns at a time: their moments, and their standardised layout for the kernels.

NumPy would take several passes over each column, and hold the GIL between them.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from latentia.arrays import Array, Matrix, SingleMatrix, Vector
from latentia.numerics.kernels import Kernel, helper
from latentia.numerics.lanes import (
    WIDTH,
    if_observed,
    load,
    long_padded,
    maximum,
    splat,
    store,
    total,
)
from latentia.numerics.records import Record, aligned, unfilled, with_room


class _Column(Record):
    values: Vector


def _records(columns: Iterable[Array]) -> tuple[_Column, ...]:
    return tuple(_Column(values=np.ascontiguousarray(values, float)) for values in columns)


class Moments(NamedTuple):
    """Of a column's observed values. The mean and variance are weighted, or NaN without weight."""

    mean: float
    variance: float
    low: float
    high: float


class _Measuring(Record):
    columns: tuple[_Column, ...]
    weights: Vector
    spare: Matrix
    found: Matrix


@helper
def _lanes_at(values: Vector, i: int, spare: Vector) -> Any:
    """`load`, for an array without room: NaN past its end."""
    if i + WIDTH <= len(values):
        return load(values, i)
    for lane in range(WIDTH):
        spare[lane] = values[i + lane] if i + lane < len(values) else np.nan
    return load(spare, 0)


@Kernel
def _measure(task: _Measuring) -> int:
    weights, spare = task.weights, task.spare
    for j in range(len(task.columns)):
        values, found = task.columns[j].values, task.found[j]
        masses = sums = rests = squares = splat(0.0)
        for i in range(0, len(values), WIDTH):
            x = _lanes_at(values, i, spare[0])
            masses += if_observed(x, load(weights, i))
            sums += if_observed(x, load(weights, i) * x)
        mean, lows, highs = total(sums) / total(masses), splat(-np.inf), splat(-np.inf)
        for i in range(0, len(values), WIDTH):
            x = _lanes_at(values, i, spare[0])
            weighted = if_observed(x, load(weights, i) * (x - mean))
            rests, squares = rests + weighted, squares + if_observed(x, weighted * (x - mean))
            lows, highs = maximum(0.0 - x, lows), maximum(x, highs)
        rest = total(rests) / total(masses)  # what rounding took from the mean
        found[0], found[1] = mean + rest, total(squares) / total(masses) - rest * rest
        store(spare, 0, 0, lows)
        store(spare, 1, 0, highs)
        found[2], found[3] = np.inf, -np.inf
        for lane in range(WIDTH):
            found[2], found[3] = min(found[2], -spare[0, lane]), max(found[3], spare[1, lane])
    return 0


def moments(columns: Iterable[Array], weights: Array) -> list[Moments]:
    """For columns of one length with NaN in their gaps."""
    records = _records(columns)
    found = np.empty((len(records), len(Moments._fields)))
    if records:
        shares = with_room(weights / (weights.max(initial=0) or 1))
        _measure(_Measuring(columns=records, weights=shares, spare=aligned(2, WIDTH), found=found))
    return [Moments(*own) for own in found.tolist()]


class _Layout(Record):
    columns: tuple[_Column, ...]
    centres: Vector
    factors: Vector
    out: Matrix


class _SingleLayout(_Layout):
    out: SingleMatrix


@Kernel
def _lay_out(task: _Layout) -> int:
    for j in range(len(task.columns)):
        values, row = task.columns[j].values, task.out[j]
        centre, factor = task.centres[j], task.factors[j]
        for i in range(len(values)):
            row[i] = (values[i] - centre) * factor
    return 0


_LAYOUTS = {np.float64: (_Layout, _lay_out), np.float32: (_SingleLayout, _lay_out.on(_SingleLayout))}


def laid_out(columns: Iterable[Array], centres: Array, scales: Array, dtype: Any) -> Array:
    """Columns by cases, centred and scaled, with zeros as room for whole vectors."""
    records, (record, kernel) = _records(columns), _LAYOUTS[dtype]
    length = len(records[0].values)
    out = unfilled(len(records), long_padded(length), dtype=dtype)
    out[:, length:] = 0
    kernel(record(columns=records, centres=centres, factors=1 / scales, out=out))
    return out
