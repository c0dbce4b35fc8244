"""Kernels of the Gaussian block with covariances.

`theta` holds the means, then the matrices; the statistics are the class masses, then sums and lower
triangles of cross-products of the deviations from the means.
"""

import math
from typing import Any, ClassVar

import numpy as np

from latentia.arrays import (
    Array,
    Cube,
    Matrix,
    Places,
    SingleCube,
    SingleMatrix,
    SingleVector,
    Vector,
)
from latentia.contracts import FAILED, OK, TILE, UNSUPPORTED, Call, Kernels
from latentia.measurement.covariance_steps import Matrices, fit_matrices
from latentia.measurement.gaussian_diagonal import START_MASS, Columns
from latentia.measurement.gaussian_gaps import (
    DENSITY,
    SCATTER,
    Gaps,
    fill_gaps,
    new_gaps,
    prepare_gaps,
)
from latentia.numerics.kernels import Kernel, helper, invoke
from latentia.numerics.lanes import (
    QUAD,
    WIDTH,
    add_to,
    head,
    if_observed,
    load,
    load_register,
    load_two,
    long_padded,
    pick,
    prefetch,
    register_of,
    splat,
    splat_register,
    splat_two,
    sqrt,
    store,
    total,
    totals,
    where_less,
    width_of,
)
from latentia.numerics.linalg import cholesky, copy, invert_lower, row_sum
from latentia.numerics.records import Record, aligned, view


class Full(Columns):
    """Cases are whitened for their densities, and scaled by the roots of their weights for their
    cross-products."""

    scratch: ClassVar[tuple[str, ...]] = (
        "inverses", "whiteners", "constants", "centres", "deviations", "roots", "places", "spare",
    )  # fmt: skip

    matrices: Matrices
    present: Vector  # 1 for a case with any observed cell
    inverses: Cube  # of the Cholesky factors
    whiteners: Cube  # those, in the precision of `values`
    constants: Vector
    complete: int  # no cell is missing
    tied: int  # only the first class's matrix is wanted
    centres: Matrix  # then each class's whitened mean; else zeros
    deviations: Matrix  # one class's, for one tile, with rows of zeros to fill a quad
    roots: Vector  # of those cases' weights
    places: Places  # the tile's cases that weigh anything in that class
    spare: Vector  # one number per column
    gaps: tuple[Gaps, ...]  # one, if any case is partly observed
    prepare_gaps: int  # then the addresses of the kernels that use it
    fill_gaps: int


class Rough(Full):
    """The same in single precision, for data without gaps."""

    values: SingleMatrix
    present: SingleVector
    whiteners: SingleCube
    constants: SingleVector
    centres: SingleMatrix
    deviations: SingleMatrix
    roots: SingleVector


def full_fields(
    values: Array, n_cases: int, has_gaps: Array, log_scales: Array, n_classes: int
) -> dict[str, Any]:
    """The fields that `Full` adds for these columns-by-cases values, but for `matrices`."""
    d, gaps, present = len(values), tuple[Gaps, ...](), aligned(long_padded(n_cases))
    present[:n_cases] = 1
    if has_gaps.any():
        missing = np.isnan(values[:, :n_cases])
        present[:n_cases] = answered = ~missing.all(axis=0)
        if (missing := missing & answered).any():
            gaps = (new_gaps(values, missing, log_scales, n_classes),)
    return {
        "present": present,
        "inverses": aligned(n_classes, d, d),
        "whiteners": aligned(n_classes, d, d),
        "constants": aligned(n_classes),
        "complete": not has_gaps.any(),
        "tied": False,
        "centres": aligned(n_classes, d),
        "deviations": aligned(d + QUAD, long_padded(TILE)),
        "roots": aligned(long_padded(TILE)),
        "places": np.zeros(long_padded(TILE), np.uint16),
        "spare": aligned(d),
        "gaps": gaps,
        "prepare_gaps": _prepare_gaps.address if gaps else 0,
        "fill_gaps": _fill_gaps.address if gaps else 0,
    }


@Kernel
def _prepare_gaps(data: Full, call: Call) -> int:
    prepare_gaps(data.gaps[0], call, data.inverses)
    return OK


@Kernel
def _fill_gaps(data: Full, call: Call, k: int, job: int) -> int:
    fill_gaps(data.gaps[0], call, k, len(data.inverses), data.deviations, job)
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
    if data.prepare_gaps:
        invoke(data.prepare_gaps, data, call)
    return OK


@helper
def _deviate(data: Full, call: Call, k: int, job: int) -> None:
    values, deviations, d, first = data.values, data.deviations, len(data.values), call.first
    for j in range(d):
        mean = call.theta[k * d + j]
        for i in range(0, call.count, width_of(values)):
            x = load(values, j, first + i)
            store(deviations, j, i, if_observed(x, x - mean))
    if data.fill_gaps:
        invoke(data.fill_gaps, data, call, k, job)


@helper
def whitened_row(whitener: Matrix, j: int, values: Matrix, at: int) -> Any:
    """Row j of two registers of whitened cases, from `at` on."""
    summed = whitener[j, j] * load_two(values, j, at)
    for m in range(j):
        summed += whitener[j, m] * load_two(values, m, at)
    return summed


@helper
def whitened_rows(whitener: Matrix, j: int, values: Matrix, at: int) -> Any:
    """The same for rows j to j + 3, which share their loads."""
    for m in range(j, j + QUAD):
        prefetch(values, m, at + width_of(values))
    x, y, z = load_two(values, j + 1, at), load_two(values, j + 2, at), load_two(values, j + 3, at)
    a, b = splat_two(values.dtype.type(0)), whitener[j + 1, j + 1] * x
    c = whitener[j + 2, j + 1] * x + whitener[j + 2, j + 2] * y
    e = whitener[j + 3, j + 1] * x + whitener[j + 3, j + 2] * y + whitener[j + 3, j + 3] * z
    for m in range(j + 1):
        x = load_two(values, m, at)
        a, b = a + whitener[j, m] * x, b + whitener[j + 1, m] * x
        c, e = c + whitener[j + 2, m] * x, e + whitener[j + 3, m] * x
    return a, b, c, e


@Kernel
def _visit(data: Full, call: Call) -> int:
    n_classes, d, _ = data.whiteners.shape
    out, present, first, column = call.values, data.present, call.first, call.column
    values, at = (data.values, first) if data.complete else (data.deviations, 0)
    for k in range(n_classes):
        if not data.complete:
            _deviate(data, call, k, DENSITY)
        whitener, centre, constant = data.whiteners[k], data.centres[k], data.constants[k]
        for i in range(0, call.count, 2 * register_of(values)):
            distance = splat_two(values.dtype.type(0))
            for j in range(d % QUAD):
                a = whitened_row(whitener, j, values, at + i) - centre[j]
                distance += a * a
            for j in range(d % QUAD, d, QUAD):
                a, b, c, e = whitened_rows(whitener, j, values, at + i)
                a, b, c, e = a - centre[j], b - centre[j + 1], c - centre[j + 2], e - centre[j + 3]
                distance += a * a + b * b + c * c + e * e
            add_to(out, k, column + i, constant * load_two(present, first + i) - 0.5 * distance)
    return OK


@helper
def add_products(deviations: Matrix, count: int, factor: float, scatter: Matrix) -> None:
    """Add `factor` times the cross-products' lower triangle, in blocks of three rows by four."""
    size = len(scatter)
    for m in range(0, size, QUAD):
        for j in range(m, size, 3):
            a0 = a1 = a2 = a3 = splat_register(deviations.dtype.type(0))
            b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = a0
            for i in range(0, count, register_of(deviations)):
                a, b = load_register(deviations, j, i), load_register(deviations, j + 1, i)
                c, x = load_register(deviations, j + 2, i), load_register(deviations, m, i)
                a0, b0, c0, x = (
                    a0 + a * x,
                    b0 + b * x,
                    c0 + c * x,
                    load_register(deviations, m + 1, i),
                )
                a1, b1, c1, x = (
                    a1 + a * x,
                    b1 + b * x,
                    c1 + c * x,
                    load_register(deviations, m + 2, i),
                )
                a2, b2, c2, x = (
                    a2 + a * x,
                    b2 + b * x,
                    c2 + c * x,
                    load_register(deviations, m + 3, i),
                )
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
    weights, roots = view(call.values[k], call.column, TILE), data.roots
    mass = row_sum(call.values, k, call.column, call.count)
    least, weighty, end = np.finfo(roots.dtype).eps, splat(0.0), 0
    for i in range(0, call.count, WIDTH):
        share, end = load(weights, i) * (1 / mass), i + WIDTH
        store(roots, i, sqrt(where_less(least, share, share, 0.0)))
        weighty += where_less(least, share, 1.0, 0.0)
    store(roots, end, splat(0.0))
    return mass, total(weighty)


@helper
def _close_up(data: Full, count: int) -> int:
    """Move the cases with any weight to the front of `roots`, note their places, and count them."""
    roots, places, kept = data.roots, data.places, np.uint64(0)
    for i in range(count):
        root = roots[i]
        places[kept], roots[kept] = i, root
        kept += np.uint64(root > 0)
    for i in range(int(kept), int(kept) + width_of(roots)):
        places[i], roots[i] = 0, 0.0
    return int(kept)


@Kernel
def _gather(data: Full, call: Call) -> int:
    n_classes, d, _ = data.whiteners.shape
    sums = view(call.stats, n_classes, n_classes, d)
    scatter = view(call.stats, n_classes * (1 + d), n_classes, d, d)
    deviations, roots, places = data.deviations, data.roots, data.places
    width = width_of(data.values)
    for k in range(n_classes):
        mass, weighty = _take_roots(data, call, k)
        values, at, count, present = data.values, call.first, call.count, mass
        if not data.complete:
            _deviate(data, call, k, SCATTER)
            values, at, present = deviations, 0, 0.0
            for i in range(count):
                present += call.values[k, call.column + i] * data.present[call.first + i]
        if not mass > 1e-290:  # its reciprocal may have overflowed
            continue
        sparse = weighty * (d + 2 * width) < count * d  # with many columns, a case has few classes
        count = _close_up(data, count) if sparse else count
        call.stats[k] += present
        for j in range(d):
            source, summed = view(values[j], at, TILE), splat(values.dtype.type(0))
            mean, target = call.theta[k * d + j] * data.complete, deviations[j]
            for i in range(0, count, width):
                x = pick(source, places, i) if sparse else load(source, i)
                deviation = (x - mean) * load(roots, i)
                store(target, i, deviation)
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
    gaps = data.spare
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
            pull, move, own, added = (
                prior.shrinkage * gaps[j],
                moved * sums[k, j],
                scatter[k, j],
                prior.scatter[j],
            )
            row, summed = work.scatter[k, j], sums[k]
            for m in range(j + 1):
                row[m] = own[m] + added[m] + pull * gaps[m] - move * summed[m]
            for m in range(j):
                work.scatter[k, m, j] = row[m]
            row[j] += extra * data.overall[j]
    if data.fixed_spreads:
        return OK
    spreads = view(call.theta, n_classes * d, scatter.size)
    copy(spreads, view(work.covariances, 0, scatter.size))
    flags |= fit_matrices(work)
    copy(view(work.covariances, 0, scatter.size), spreads)
    return flags


_EXACT = Kernels(_prepare, _visit, _maximise, _gather)
KERNELS: dict[type[Record], Kernels] = {Full: _EXACT, Rough: _EXACT.on(Rough)}
