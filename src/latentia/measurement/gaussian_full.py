"""Kernels of the Gaussian block with covariances.

`theta` holds the means, then the matrices; the statistics are the class masses, then sums and lower
triangles of cross-products of the deviations from the means.

A missing cell gets its conditional mean, after which complete and incomplete cases share one code
path. With precision P and missing set m, the conditional covariance is C = inv(P_mm), the fill is
-C P_mo r_o, and the observed cells' log determinant is the whole one less log det C.
"""

import math
from typing import Any, ClassVar

import numpy as np

from latentia.arrays import (
    Array,
    Cube,
    Ints,
    Matrix,
    Places,
    SingleCube,
    SingleMatrix,
    SingleVector,
    Vector,
)
from latentia.contracts import FAILED, OK, TILE, UNSUPPORTED, Call, Kernels
from latentia.data.sample import starts_of
from latentia.measurement.covariance_steps import Matrices, fit_matrices
from latentia.measurement.gaussian_diagonal import START_MASS, Columns
from latentia.numerics.kernels import Kernel, helper, invoke
from latentia.numerics.lanes import (
    QUAD,
    WIDTH,
    add_to,
    head,
    if_observed,
    load,
    load_quad,
    long_padded,
    prefetch,
    splat,
    splat_quad,
    sqrt,
    store,
    total,
    totals,
    where_less,
    width_of,
)
from latentia.numerics.linalg import cholesky, copy, invert_lower, lower_gram
from latentia.numerics.records import aligned, view

_RECURRING = 3


class Full(Columns):
    """Patterns that recur have their conditional covariance stored once per pass."""

    scratch: ClassVar[tuple[str, ...]] = (
        "inverses", "whiteners", "precisions", "constants", "centres", "deviations", "roots",
        "conditionals", "spare", "pulls", "places",
    )  # fmt: skip

    matrices: Matrices
    present: Vector  # 1 for a case with any observed cell
    inverses: Cube  # of the Cholesky factors
    whiteners: Cube  # those, in the precision of `values`
    precisions: Cube
    constants: Vector
    complete: int  # no cell is missing
    tied: int  # only the first class's matrix is wanted
    centres: Matrix  # then each class's whitened mean; else zeros
    deviations: Matrix  # one class's, for one tile, with rows of zeros to fill a quad
    roots: Vector  # of those cases' weights
    places: Places  # the tile's cases that weigh anything in that class
    gap_cases: Ints  # the partly observed cases
    gaps_before: Ints  # per case, how many of those precede it
    gap_patterns: Ints
    pattern_starts: Ints
    pattern_columns: Ints
    pattern_places: Ints  # where in `conditionals`; 0, the spare place, for a rare pattern
    conditionals: Matrix  # per class and pattern: a log density term, then the covariance
    spare: Matrix
    pulls: Vector
    patch: int  # the address of `_patch`, or 0 without gaps


class Rough(Full):
    """The same in single precision, for data without gaps."""

    values: SingleMatrix
    present: SingleVector
    whiteners: SingleCube
    constants: SingleVector
    centres: SingleMatrix
    deviations: SingleMatrix
    roots: SingleVector


def full_fields(values: Array, n_classes: int) -> dict[str, Any]:
    """The fields that `Full` adds for these columns-by-cases values, but for `matrices`."""
    d, missing = len(values), np.isnan(values)
    n_missing = missing.sum(axis=0) if missing.any() else np.zeros(values.shape[1], np.int16)
    partial = (n_missing > 0) & (n_missing < d)
    cases = np.flatnonzero(partial)
    patterns, of_case, counts = np.zeros((0, d), bool), cases, cases
    if len(cases):
        keys = np.ascontiguousarray(np.packbits(missing[:, cases], axis=0).T)
        found = np.unique(keys.view(f"V{keys.shape[1]}").ravel(), True, True, True)
        patterns, of_case, counts = missing[:, cases[found[1]]].T, found[2], found[3]
    sizes = patterns.sum(axis=1)
    places = starts_of((1 + sizes**2) * (counts >= _RECURRING)) + 1 + d * d
    present = aligned(long_padded(len(n_missing)))
    present[: len(n_missing)] = n_missing < d
    return {
        "present": present,
        "inverses": aligned(n_classes, d, d),
        "whiteners": aligned(n_classes, d, d),
        "precisions": aligned(n_classes, d, d),
        "constants": aligned(n_classes),
        "complete": not n_missing.any(),
        "tied": False,
        "centres": aligned(n_classes, d),
        "deviations": aligned(d + QUAD, long_padded(TILE)),
        "roots": aligned(long_padded(TILE)),
        "places": np.zeros(long_padded(TILE), np.uint16),
        "gap_cases": cases,
        "gaps_before": starts_of(partial if len(cases) else cases),
        "gap_patterns": of_case,
        "pattern_starts": starts_of(sizes),
        "pattern_columns": np.nonzero(patterns)[1].copy(),
        "pattern_places": places[:-1] * (counts >= _RECURRING),
        "conditionals": aligned(n_classes, int(places[-1])),
        "spare": aligned(d, d),
        "pulls": aligned(d),
        "patch": _patch.address if len(cases) else 0,
    }


@helper
def _missing_columns(data: Full, pattern: int) -> Ints:
    first = data.pattern_starts[pattern]
    columns: Ints = view(data.pattern_columns, first, data.pattern_starts[pattern + 1] - first)
    return columns


@helper
def _condition(data: Full, k: int, pattern: int) -> None:
    """Store a pattern's log density term and conditional covariance in class k."""
    columns, place = _missing_columns(data, pattern), data.pattern_places[pattern]
    size, spare, precision, out = len(columns), data.spare, data.precisions[k], data.conditionals[k]
    for a in range(size):
        for b in range(a + 1):
            spare[a, b] = precision[columns[a], columns[b]]
    out[place] = 0.0 if cholesky(spare, size) else math.nan
    for a in range(size):
        out[place] += data.log_scales[columns[a]] - math.log(spare[a, a])
    invert_lower(spare, size)
    lower_gram(spare, size, view(out, place + 1, size, size))


_STORE, _DENSITY, _SCATTER = 0, 1, 2


@Kernel
def _patch(data: Full, call: Call, k: int, job: int) -> int:
    """Store class k's recurring patterns; or fill the gaps in a tile's deviations, and add what
    they contribute to the log density or to the scatter."""
    if job == _STORE:
        lower_gram(data.inverses[k], len(data.spare), data.precisions[k])
        for pattern, place in enumerate(data.pattern_places):
            if place:
                _condition(data, k, pattern)
        return OK
    n_classes, d, _ = data.whiteners.shape
    deviations, precision, pulls, stored = (
        data.deviations,
        data.precisions[k],
        data.pulls,
        data.conditionals[k],
    )
    scatter = view(call.stats, n_classes * (1 + d) + k * d * d, d, d)
    for gap in range(data.gaps_before[call.first], data.gaps_before[call.first + call.count]):
        i, pattern = data.gap_cases[gap] - call.first, data.gap_patterns[gap]
        columns, place = _missing_columns(data, pattern), data.pattern_places[pattern]
        if not place:
            _condition(data, k, pattern)
        covariance = view(stored, place + 1, len(columns), len(columns))
        for a in range(len(columns)):
            row, pull = precision[columns[a]], 0.0
            for j in range(d):
                pull -= row[j] * deviations[j, i]
            pulls[a] = pull
        for a in range(len(columns)):
            fill = 0.0
            for b in range(len(columns)):
                fill += covariance[a, b] * pulls[b]
            deviations[columns[a], i] = fill
        if job == _DENSITY:
            call.values[k, call.column + i] += stored[place]
            continue
        weight = call.values[k, call.column + i]
        for a in range(len(columns)):
            for b in range(a + 1):
                scatter[columns[a], columns[b]] += weight * covariance[a, b]
    return OK


@Kernel
def _prepare(data: Full, call: Call) -> int:
    n_classes, d, _ = data.whiteners.shape
    for k in range(n_classes):
        inverse = data.inverses[0 if data.tied else k]
        if not (data.tied and k):
            copy(view(call.theta, (n_classes + k * d) * d, d * d), view(inverse, 0, d * d))
            if not cholesky(inverse, d):
                return FAILED
            constant = 0.0
            for j in range(d):
                constant -= math.log(inverse[j, j]) + data.log_scales[j]
            data.constants[k] = constant
            invert_lower(inverse, d)
            copy(view(inverse, 0, d * d), view(data.whiteners[k], 0, d * d))
        for j in range(d * data.complete):
            centre = 0.0
            for m in range(j + 1):
                centre += inverse[j, m] * call.theta[k * d + m]
            data.centres[k, j] = centre
        if data.patch:
            invoke(data.patch, data, call, k, _STORE)
    return OK


@helper
def _deviate(data: Full, call: Call, k: int, job: int) -> None:
    values, deviations, d, first = data.values, data.deviations, len(data.spare), call.first
    for j in range(d):
        mean = call.theta[k * d + j]
        for i in range(0, call.count, width_of(values)):
            x = load(values, j, first + i)
            store(deviations, j, i, if_observed(x, x - mean))
    if data.patch:
        invoke(data.patch, data, call, k, job)


@helper
def whitened_pair(whitener: Matrix, j: int, values: Matrix, at: int, a: float, b: float) -> Any:
    """Rows j and j + 1 of the whitened cases from `at` on, less `a` and `b`. The two share their
    loads."""
    prefetch(values, j, at + width_of(values))
    prefetch(values, j + 1, at + width_of(values))
    upper, lower = splat(-a), whitener[j + 1, j + 1] * load(values, j + 1, at) - b
    for m in range(j + 1):
        value = load(values, m, at)
        upper += whitener[j, m] * value
        lower += whitener[j + 1, m] * value
    return upper, lower


@Kernel
def visit(data: Full, call: Call) -> int:
    n_classes, d, _ = data.whiteners.shape
    out, present, first, column = call.values, data.present, call.first, call.column
    values, at = (data.values, first) if data.complete else (data.deviations, 0)
    for k in range(n_classes):
        if not data.complete:
            _deviate(data, call, k, _DENSITY)
        whitener, centre, constant = data.whiteners[k], data.centres[k], data.constants[k]
        for i in range(0, call.count, width_of(values)):
            distance = splat(values.dtype.type(0))
            for j in range(d % 2, d, 2):
                upper, lower = whitened_pair(whitener, j, values, at + i, centre[j], centre[j + 1])
                distance += upper * upper + lower * lower
            if d % 2:
                lone = whitener[0, 0] * load(values, 0, at + i) - centre[0]
                distance += lone * lone
            add_to(out, k, column + i, constant * load(present, first + i) - 0.5 * distance)
    return OK


@helper
def add_products(deviations: Matrix, count: int, factor: float, scatter: Matrix) -> None:
    """Add `factor` times the cross-products' lower triangle, in blocks of three rows by four."""
    size = len(scatter)
    for m in range(0, size, QUAD):
        for j in range(m, size, 3):
            a0 = a1 = a2 = a3 = splat_quad(deviations.dtype.type(0))
            b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = a0
            for i in range(0, count, width_of(deviations) // QUAD):
                a, b = load_quad(deviations, j, i), load_quad(deviations, j + 1, i)
                c, x = load_quad(deviations, j + 2, i), load_quad(deviations, m, i)
                a0, b0, c0, x = a0 + a * x, b0 + b * x, c0 + c * x, load_quad(deviations, m + 1, i)
                a1, b1, c1, x = a1 + a * x, b1 + b * x, c1 + c * x, load_quad(deviations, m + 2, i)
                a2, b2, c2, x = a2 + a * x, b2 + b * x, c2 + c * x, load_quad(deviations, m + 3, i)
                a3, b3, c3 = a3 + a * x, b3 + b * x, c3 + c * x
            add_to(scatter, j, m, head(factor * totals(a0, a1, a2, a3), j + 1 - m))
            if j + 1 < size:
                add_to(scatter, j + 1, m, head(factor * totals(b0, b1, b2, b3), j + 2 - m))
            if j + 2 < size:
                add_to(scatter, j + 2, m, head(factor * totals(c0, c1, c2, c3), j + 3 - m))


@helper
def _take_roots(data: Full, call: Call, k: int) -> tuple[float, float]:
    """The mass of a class in this tile, and how many cases have a share of it that does not round
    away. The roots of those shares go to `roots`."""
    weights, roots, summed = view(call.values[k], call.column, TILE), data.roots, splat(0.0)
    for i in range(0, call.count, WIDTH):
        summed += load(weights, i)
    mass, least, weighty, end = total(summed), np.finfo(roots.dtype).eps, splat(0.0), 0
    for i in range(0, call.count, WIDTH):
        share, end = load(weights, i) * (1 / mass), i + WIDTH
        store(roots, i, sqrt(where_less(least, share, share, 0.0)))
        weighty += where_less(least, share, 1.0, 0.0)
    store(roots, end, splat(0.0))
    return mass, total(weighty)


@helper
def _close_up(data: Full, values: Matrix, at: int, count: int) -> int:
    """Move the cases with any weight to the front of `deviations` and `roots`, and count them."""
    roots, places, kept = data.roots, data.places, np.uint64(0)
    for i in range(count):
        root = roots[i]
        places[kept], roots[kept] = i, root
        kept += np.uint64(root > 0)
    end = (int(kept) + width_of(values) - 1) // width_of(values) * width_of(values)
    for i in range(int(kept), end):
        places[i], roots[i] = 0, 0.0
    for j in range(len(data.spare)):
        source, target = view(values[j], at, TILE), data.deviations[j]
        for i in range(0, end, QUAD):
            a, b, c, d = places[i], places[i + 1], places[i + 2], places[i + 3]
            target[i], target[i + 1] = source[a], source[b]
            target[i + 2], target[i + 3] = source[c], source[d]
    return int(kept)


@Kernel
def gather(data: Full, call: Call) -> int:
    n_classes, d, _ = data.whiteners.shape
    sums = view(call.stats, n_classes, n_classes, d)
    scatter = view(call.stats, n_classes * (1 + d), n_classes, d, d)
    deviations, roots, width = data.deviations, data.roots, width_of(data.values)
    for k in range(n_classes):
        mass, weighty = _take_roots(data, call, k)
        if not mass > 1e-290:  # its reciprocal may have overflowed
            continue
        values, at, count, present = data.values, call.first, call.count, mass
        if not data.complete:
            _deviate(data, call, k, _SCATTER)
            values, at, present = deviations, 0, 0.0
            for i in range(count):
                present += call.values[k, call.column + i] * data.present[call.first + i]
        if weighty * (d + 2 * width) < count * d:  # with many columns, most cases have one class
            values, at, count = deviations, 0, _close_up(data, values, at, count)
        call.stats[k] += present
        for j in range(d):
            mean, summed = call.theta[k * d + j] * data.complete, splat(values.dtype.type(0))
            for i in range(0, count, width):
                deviation = (load(values, j, at + i) - mean) * load(roots, i)
                store(deviations, j, i, deviation)
                summed += deviation * load(roots, i)
            sums[k, j] += mass * total(summed)
        add_products(deviations, count, mass, scatter[k])
    return OK


@Kernel
def _maximise(data: Full, call: Call) -> int:
    n_classes, d, _ = data.whiteners.shape
    means, sums = view(call.theta, 0, n_classes, d), view(call.stats, n_classes, n_classes, d)
    scatter = view(call.stats, n_classes * (1 + d), n_classes, d, d)
    work, prior, extra, flags = data.matrices, data.prior, START_MASS * call.starting, OK
    gaps = data.pulls
    for k in range(n_classes):
        mass = call.stats[k] + extra
        work.spectra.masses[k] = mass + prior.mass
        if not mass > 1e-100:
            return FAILED
        if mass < data.least_mass:
            flags = UNSUPPORTED
        moved = 0.0 if data.fixed_means else 1 / (mass + prior.shrinkage)
        for j in range(d):
            gaps[j] = prior.mean[j] - means[k, j]
            sums[k, j] += prior.shrinkage * gaps[j]
            means[k, j] += moved * sums[k, j]
            for m in range(j + 1):
                added = prior.shrinkage * gaps[j] * gaps[m] + prior.scatter[j, m]
                about_mean = scatter[k, j, m] + added - moved * sums[k, j] * sums[k, m]
                work.scatter[k, j, m] = work.scatter[k, m, j] = about_mean
            work.scatter[k, j, j] += extra * data.overall[j]
    if data.fixed_spreads:
        return OK
    spreads = view(call.theta, n_classes * d, scatter.size)
    copy(spreads, view(work.covariances, 0, scatter.size))
    flags |= fit_matrices(work)
    copy(view(work.covariances, 0, scatter.size), spreads)
    return flags


KERNELS = Kernels(_prepare, visit, _maximise, gather)
ROUGH_KERNELS = KERNELS.on(Rough)
