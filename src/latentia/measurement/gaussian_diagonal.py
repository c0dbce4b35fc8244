"""Kernels of the Gaussian block when the covariances are zero.

`theta` holds means, then variances; the statistics are masses, then sums and sums of squares of the
deviations from the means. All are classes by columns, and count observed cells only.
"""

import math
from typing import Any

import numpy as np

from latentia.arrays import Ints, Matrix, SingleMatrix, SingleVector, Vector
from latentia.contracts import FAILED, OK, TILE, UNSUPPORTED, Call, Kernels
from latentia.measurement.covariance import EQUAL, IDENTITY
from latentia.measurement.covariance_steps import Spectra, fit_spectra
from latentia.measurement.prior import PriorTerms
from latentia.numerics.kernels import Kernel, helper
from latentia.numerics.lanes import (
    QUAD,
    WIDTH,
    add_to,
    head,
    if_observed,
    load,
    load_register,
    prefetch,
    register_of,
    splat,
    splat_quad,
    splat_register,
    store,
    total,
    totals,
    where_less,
    width_of,
)
from latentia.numerics.records import Record, view

START_MASS = 0.1
"""A start's scatter gets this many extra cases of the overall spread, so that it has full rank."""


class Columns(Record):
    """What the diagonal and the full Gaussian kernels both read."""

    values: Matrix  # columns by cases, centred and scaled, NaN where missing
    log_scales: Vector  # per column, what an observed cell takes off the log density
    overall: Vector  # each column's variance
    fixed_means: int
    fixed_spreads: int
    least_mass: float
    prior: PriorTerms


class Diagonal(Columns):
    """Per class and column, a cell adds constant - (slope * value - centre)^2."""

    scratch = ("slopes", "centres", "constants", "means", "complete", "weights", "masses")

    spectra: Spectra
    has_gaps: Ints
    slopes: Matrix
    centres: Matrix
    constants: Matrix
    means: Matrix
    complete: Vector  # per class, the constants of the columns without gaps
    weights: Matrix  # classes by one tile's cases
    masses: Vector  # per class, of one tile


class Rough(Diagonal):
    """The same in single precision."""

    values: SingleMatrix
    slopes: SingleMatrix
    centres: SingleMatrix
    constants: SingleMatrix
    means: SingleMatrix
    complete: SingleVector
    weights: SingleMatrix


@Kernel
def _prepare(data: Diagonal, call: Call) -> int:
    n_classes, d = data.slopes.shape
    theta = view(call.theta, 0, 2, n_classes, d)
    for k in range(n_classes):
        complete = 0.0
        for j in range(d):
            if not theta[1, k, j] > 0:
                return FAILED
            constant = -0.5 * math.log(theta[1, k, j]) - data.log_scales[j]
            data.slopes[k, j] = math.sqrt(0.5 / theta[1, k, j])
            data.centres[k, j] = data.slopes[k, j] * theta[0, k, j]
            data.constants[k, j], data.means[k, j] = constant, theta[0, k, j]
            if not data.has_gaps[j]:
                complete += constant
        data.complete[k] = complete
    return OK


@Kernel
def _visit(data: Diagonal, call: Call) -> int:
    values, has_gaps, out = data.values, data.has_gaps, call.values
    first, column, count = call.first, call.column, call.count
    all_slopes, all_centres, all_constants, complete = (
        data.slopes,
        data.centres,
        data.constants,
        data.complete,
    )
    for i in range(0, count, width_of(values)):  # outermost, so that fetching overlaps the work
        for k in range(len(complete)):
            slopes, centres, constants = all_slopes[k], all_centres[k], all_constants[k]
            summed = splat(complete[k])
            for j in range(len(slopes)):
                z = load(values, j, first + i) * slopes[j] - centres[j]
                if has_gaps[j]:
                    summed += if_observed(z, constants[j] - z * z)
                else:
                    summed -= z * z
            add_to(out, k, column + i, summed)
    return OK


@helper
def _gather_column(data: Diagonal, call: Call, j: int) -> None:
    n_classes, d = data.slopes.shape
    stats, values, weights = view(call.stats, 0, 3, n_classes, d), data.values[j], data.weights
    for k in range(n_classes):
        mean, first = data.means[k, j], call.first
        masses = sums = squares = splat(values.dtype.type(0))
        for i in range(0, call.count, width_of(values)):
            x, weight = load(values, first + i), load(weights, k, i)
            masses += if_observed(x, weight)
            sums, squares = _add_moments(sums, squares, weight, if_observed(x, x - mean))
        stats[0, k, j] += total(masses)
        stats[1, k, j] += total(sums)
        stats[2, k, j] += total(squares)


@helper
def _gather_quad(data: Diagonal, call: Call, j: int) -> None:
    """The same for up to four columns without gaps, which share the loads of the weights."""
    n_classes, d = data.slopes.shape
    stats, values, first = view(call.stats, 0, 3, n_classes, d), data.values, call.first
    second, third, fourth = min(j + 1, d - 1), min(j + 2, d - 1), min(j + 3, d - 1)
    for k in range(n_classes):
        weights, means = data.weights[k], view(data.means, k * d + j, QUAD)
        a = b = c = e = aa = bb = cc = ee = splat_register(values.dtype.type(0))
        for i in range(0, call.count, width_of(values)):
            prefetch(values, j + k % QUAD, first + TILE + i)
        for i in range(0, call.count, register_of(values)):
            weight = load_register(weights, i)
            a, aa = _add_moments(a, aa, weight, load_register(values, j, first + i) - means[0])
            b, bb = _add_moments(b, bb, weight, load_register(values, second, first + i) - means[1])
            c, cc = _add_moments(c, cc, weight, load_register(values, third, first + i) - means[2])
            e, ee = _add_moments(e, ee, weight, load_register(values, fourth, first + i) - means[3])
        add_to(stats, 0, k, j, head(splat_quad(data.masses[k]), d - j))
        add_to(stats, 1, k, j, head(totals(a, b, c, e), d - j))
        add_to(stats, 2, k, j, head(totals(aa, bb, cc, ee), d - j))


@helper
def _take_weights(weights: Vector, call: Call, k: int) -> float:
    """Copy a class's weights and return their sum. Those that would be subnormal, and so slow, in
    products of this precision become zero."""
    least, mass, end = np.finfo(weights.dtype).tiny * 1e8, splat(0.0), 0
    for i in range(0, call.count, WIDTH):
        weight, end = load(call.values, k, call.column + i), i + WIDTH
        store(weights, i, where_less(weight, least, 0.0, weight))
        mass += weight
    store(weights, end, splat(0.0))
    return float(total(mass))


@helper
def _add_moments(sums: Any, squares: Any, weight: Any, deviation: Any) -> tuple[Any, Any]:
    weighted = weight * deviation
    return sums + weighted, squares + weighted * deviation


@Kernel
def _gather(data: Diagonal, call: Call) -> int:
    n_classes, d = data.slopes.shape
    for k in range(n_classes):
        data.masses[k] = _take_weights(data.weights[k], call, k)
    for j in range(0, d, QUAD):
        end, gaps = min(j + QUAD, d), 0
        for m in range(j, end):
            gaps |= data.has_gaps[m]
        if gaps:
            for m in range(j, end):
                _gather_column(data, call, m)
        else:
            _gather_quad(data, call, j)
    return OK


@helper
def _complete_scatter(spectra: Spectra, observed: Matrix, variances: Matrix) -> None:
    """Bring every column's scatter to its class's mass.

    Rescaling gives the exact step where columns have nothing in common (EEI, VVI). Elsewhere the
    missing cells enter at their expectation, which is EM's step.
    """
    n_classes, d = observed.shape
    separate = spectra.shape != IDENTITY and spectra.shape == spectra.volume
    for j in range(d):
        wanted = seen = 0.0
        for k in range(n_classes):
            wanted, seen = wanted + spectra.masses[k], seen + observed[k, j]
        for k in range(n_classes):
            if not separate:
                spectra.scatter[k, j] += (spectra.masses[k] - observed[k, j]) * variances[k, j]
            elif spectra.volume == EQUAL:
                spectra.scatter[k, j] *= wanted / seen
            else:
                spectra.scatter[k, j] *= spectra.masses[k] / observed[k, j]


@Kernel
def _maximise(data: Diagonal, call: Call) -> int:
    n_classes, d = data.slopes.shape
    theta, stats = view(call.theta, 0, 2, n_classes, d), view(call.stats, 0, 3, n_classes, d)
    spectra, prior, extra, flags = data.spectra, data.prior, START_MASS * call.starting, OK
    for k in range(n_classes):
        spectra.masses[k] = 0.0
        for j in range(d):
            mass = stats[0, k, j] = stats[0, k, j] + extra
            if not mass > 1e-100:
                return FAILED
            gap = prior.mean[j] - theta[0, k, j]
            sums, squares = (
                stats[1, k, j] + prior.shrinkage * gap,
                stats[2, k, j] + prior.shrinkage * gap**2,
            )
            shift = 0.0 if data.fixed_means else sums / (mass + prior.shrinkage)
            theta[0, k, j] += (
                shift if prior.moves_means or data.fixed_means else stats[1, k, j] / mass
            )
            added = extra * data.overall[j] + prior.scatter[j, j]
            spectra.scatter[k, j] = max(squares - sums * shift, 0.0) + added
            mass = stats[0, k, j] = mass + prior.mass
            spectra.masses[k] = max(spectra.masses[k], mass)
        if spectra.masses[k] < data.least_mass:
            flags = UNSUPPORTED
    if data.fixed_spreads:
        return OK
    _complete_scatter(spectra, stats[0], theta[1])
    flags |= fit_spectra(spectra)
    for k in range(n_classes):
        for j in range(d):
            theta[1, k, j] = spectra.fitted[k, j]
    return flags


_EXACT = Kernels(_prepare, _visit, _maximise, _gather)
KERNELS: dict[type[Record], Kernels] = {Diagonal: _EXACT, Rough: _EXACT.on(Rough)}
