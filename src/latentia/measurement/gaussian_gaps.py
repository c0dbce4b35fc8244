"""Missing cells under full covariances: each gets its conditional mean, for four classes at once.

With precision P and missing set m, the conditional covariance is C = inv(P_mm), the fill is
-C P_mo r_o, and the observed cells' log determinant is the whole one less log det C. Complete and
incomplete cases then share one code path.
"""

import math

import numpy as np

from latentia.arrays import Array, Cube, Ints, Matrix, Vector
from latentia.contracts import TILE, Call
from latentia.data.keys import combined, distinct
from latentia.data.sample import starts_of
from latentia.numerics.kernels import helper
from latentia.numerics.lanes import (
    QUAD,
    WIDTH,
    if_observed,
    load,
    load_quad,
    log,
    splat_quad,
    store,
    where_less,
)
from latentia.numerics.linalg import lower_gram
from latentia.numerics.records import Record, aligned, view

DENSITY, SCATTER = 0, 1
"""What filled gaps add to."""

_RECURRING = 3


class Gaps(Record):
    """Arrays that end in an axis of four hold a quad of classes. Patterns that recur have their
    conditional covariance stored once per pass."""

    scratch = ("means", "precisions", "conditionals", "spare", "work", "fills", "spots")

    values: Matrix
    log_scales: Vector
    cases: Ints  # those that are partly observed
    before: Ints  # per case, how many of those precede it
    patterns: Ints
    pattern_starts: Ints
    pattern_columns: Ints
    pattern_places: Ints  # where in `conditionals`; 0, the spare place, for a rare pattern
    means: Cube
    precisions: Cube
    conditionals: Cube  # per pattern: a log density term, then the covariance
    spare: Matrix
    work: Cube  # two lists of quads
    fills: Cube  # for the missing cells of one tile
    spots: Ints  # their flat places among the deviations
    n_spots: int
    tile: int  # its first case, or -1


def new_gaps(values: Array, missing: Array, log_scales: Array, n_classes: int) -> Gaps:
    """The record for columns-by-cases `values`, of which the `missing` cells are to be filled."""
    d, n_quads, partial = len(values), -(-n_classes // QUAD), np.asarray(missing.any(axis=0))
    cases = np.flatnonzero(partial)
    first, of_case = distinct(combined([*missing.view(np.int8).take(cases, axis=1)]))
    counts = np.bincount(of_case)
    patterns = missing[:, cases[first]].T
    sizes = patterns.sum(axis=1)
    most = int(sizes.max(initial=0))
    places = starts_of((1 + sizes**2) * (counts >= _RECURRING)) + 1 + most**2
    return Gaps(
        values=values,
        log_scales=log_scales,
        cases=cases,
        before=starts_of(partial),
        patterns=of_case,
        pattern_starts=starts_of(sizes),
        pattern_columns=np.nonzero(patterns)[1].copy(),
        pattern_places=places[:-1] * (counts >= _RECURRING),
        means=aligned(n_quads, d, QUAD),
        precisions=aligned(n_quads, d * d, QUAD),
        conditionals=aligned(n_quads, int(places[-1]), QUAD),
        spare=aligned(d, d),
        work=aligned(2, d + QUAD, QUAD),
        fills=aligned(n_quads, TILE * most, QUAD),
        spots=np.zeros(TILE * most, np.int64),
        n_spots=0,
        tile=-1,
    )


@helper
def _missing_columns(gaps: Gaps, pattern: int) -> Ints:
    first = gaps.pattern_starts[pattern]
    columns: Ints = view(gaps.pattern_columns, first, gaps.pattern_starts[pattern + 1] - first)
    return columns


@helper
def _condition(gaps: Gaps, quad: int, pattern: int) -> None:
    """Store a pattern's log density term and conditional covariance, by Gauss-Jordan steps."""
    columns, place, d = (
        _missing_columns(gaps, pattern),
        gaps.pattern_places[pattern],
        len(gaps.spare),
    )
    size, pivots, term = len(columns), gaps.work[1], splat_quad(0.0)
    out = view(gaps.conditionals[quad], (place + 1) * QUAD, size, size, QUAD)
    for a in range(size):
        for b in range(size):
            store(out, a, b, 0, load_quad(gaps.precisions, quad, columns[a] * d + columns[b], 0))
    for p in range(size):
        pivot = load_quad(out, p, p, 0)
        store(pivots, p, 0, where_less(0.0, pivot, pivot, math.nan))
        store(out, p, p, 0, splat_quad(1.0))
        inverse = 1 / pivot
        for b in range(size):
            store(out, p, b, 0, load_quad(out, p, b, 0) * inverse)
        for a in range(size):
            if a != p:
                factor = load_quad(out, a, p, 0)
                store(out, a, p, 0, splat_quad(0.0))
                for b in range(size):
                    store(out, a, b, 0, load_quad(out, a, b, 0) - factor * load_quad(out, p, b, 0))
    for p in range(0, size, WIDTH // QUAD):
        store(pivots, p, 0, log(load(pivots, p, 0)))
    for p in range(size):
        term += gaps.log_scales[columns[p]] - 0.5 * load_quad(pivots, p, 0)
    store(gaps.conditionals, quad, place, 0, term)


@helper
def prepare_gaps(gaps: Gaps, call: Call, inverses: Cube) -> None:
    """Make ready for a pass, from the inverses of the classes' Cholesky factors."""
    (n_classes, d, _), gaps.tile = inverses.shape, -1
    for k in range(len(gaps.means) * QUAD):
        if k < n_classes:  # the last class stands in for any that a quad lacks
            lower_gram(inverses[k], d, gaps.spare)
        for j in range(d):
            gaps.means[k // QUAD, j, k % QUAD] = call.theta[min(k, n_classes - 1) * d + j]
            for m in range(d):
                gaps.precisions[k // QUAD, j * d + m, k % QUAD] = gaps.spare[j, m]
    for quad in range(len(gaps.means)):
        for pattern, place in enumerate(gaps.pattern_places):
            if place:
                _condition(gaps, quad, pattern)


@helper
def _find_fills(
    gaps: Gaps, quad: int, case: int, columns: Ints, covariance: Cube, cell: int
) -> None:
    d, residuals, pulls = len(gaps.spare), gaps.work[0], gaps.work[1]
    means, precisions = (
        view(gaps.means[quad], 0, d, QUAD),
        view(gaps.precisions[quad], 0, d, d, QUAD),
    )
    for j in range(d):
        x = splat_quad(gaps.values[j, case])
        store(residuals, j, 0, if_observed(x, x - load_quad(means, j, 0)))
    for a in range(len(columns)):
        pull = splat_quad(0.0)
        for j in range(d):
            pull -= load_quad(precisions, columns[a], j, 0) * load_quad(residuals, j, 0)
        store(pulls, a, 0, pull)
    for a in range(len(columns)):
        fill = splat_quad(0.0)
        for b in range(len(columns)):
            fill += load_quad(covariance, a, b, 0) * load_quad(pulls, b, 0)
        store(gaps.fills, quad, cell + a, 0, fill)


@helper
def _take_in(gaps: Gaps, call: Call, top: int, n_classes: int, stride: int, job: int) -> None:
    """For the quad of classes from `top` on: add what a tile's gaps contribute to the log density
    or to the scatter, and find their fills unless those are still there."""
    quad, d, cell = top // QUAD, len(gaps.spare), 0
    stored, lanes = gaps.conditionals[quad], min(QUAD, n_classes - top)
    scatter = view(call.stats, n_classes * (1 + d) + top * d * d, QUAD, d * d)
    for gap in range(gaps.before[call.first], gaps.before[call.first + call.count]):
        case, pattern = gaps.cases[gap], gaps.patterns[gap]
        columns, place = _missing_columns(gaps, pattern), gaps.pattern_places[pattern]
        size, i = len(columns), case - call.first
        if not place:
            _condition(gaps, quad, pattern)
        covariance = view(stored, (place + 1) * QUAD, size, size, QUAD)
        if gaps.tile != call.first:
            _find_fills(gaps, quad, case, columns, covariance, cell)
        for a in range(size):
            gaps.spots[cell], cell = columns[a] * stride + i, cell + 1
        own = view(call.values[top], call.column + i, QUAD, call.values.shape[1])
        for lane in range(lanes if job == DENSITY else 0):
            own[lane, 0] += stored[place, lane]
        for a in range(size if job == SCATTER else 0):
            for b in range(a + 1):
                at = np.uint64(columns[a] * d + columns[b])
                for lane in range(lanes):
                    scatter[lane, at] += own[lane, 0] * covariance[a, b, lane]
    gaps.n_spots = cell
    if top + QUAD >= n_classes:
        gaps.tile = call.first


@helper
def fill_gaps(gaps: Gaps, call: Call, k: int, n_classes: int, deviations: Matrix, job: int) -> None:
    """Fill the gaps in class k's deviations. The classes of a tile must come in order."""
    if k % QUAD == 0:
        _take_in(gaps, call, k, n_classes, deviations.shape[1], job)
    fills, spots = view(gaps.fills[k // QUAD], k % QUAD, gaps.n_spots, QUAD), gaps.spots
    for cell in range(len(fills)):
        view(deviations, spots[cell], 1)[0] = fills[cell, 0]
