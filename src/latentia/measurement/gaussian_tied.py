"""Kernels of the Gaussian block when all classes share one covariance matrix.

A complete case is then whitened once, and its cross-products are gathered once, about its posterior
mean m. With posteriors p, the sum over classes of p_k (x - mu_k)(x - mu_k)' is (x - m)(x - m)' plus
the sum over pairs of p_k p_l (mu_k - mu_l)(mu_k - mu_l)', so nothing cancels. The first class's
statistics hold this pooled scatter, as only the sum over classes is ever used.

Data with gaps take the general kernels, as each class fills a gap in its own way.
"""

from typing import Any

import numpy as np

from latentia.arrays import Matrix, SingleMatrix
from latentia.contracts import OK, TILE, Call, Kernels
from latentia.measurement import gaussian_full
from latentia.measurement.gaussian_full import Full, add_products, whitened_row, whitened_rows
from latentia.numerics.kernels import Kernel, helper
from latentia.numerics.lanes import (
    QUAD,
    WIDTH,
    add_to,
    load,
    load_two,
    long_padded,
    maximum,
    register_of,
    splat,
    splat_two,
    sqrt,
    store,
    where_less,
    width_of,
)
from latentia.numerics.linalg import copy, fill
from latentia.numerics.records import Record, aligned, view


class Tied(Full):
    """`deviations` has a further row for each class."""

    scratch = (*Full.scratch, "means", "products")

    means: Matrix
    products: Matrix  # of the rows of `deviations`, until they are collected


class Rough(Tied, gaussian_full.Rough):
    """The same in single precision."""

    means: SingleMatrix


def tied_record(**fields: Any) -> Tied:
    """The record, from the fields of a `Full`."""
    n_classes, d = fields["centres"].shape
    fields.update(deviations=aligned(d + n_classes + QUAD, long_padded(TILE)), tied=True)
    products = aligned(d + n_classes, d + n_classes + QUAD)
    return Tied(**fields, means=aligned(n_classes, d), products=products)


@Kernel
def _visit(data: Tied, call: Call) -> int:
    n_classes, d = data.centres.shape
    values, whitener, centres = data.values, data.whiteners[0], data.centres
    width = 2 * register_of(values)
    whitened, zero = view(data.deviations, 0, d, width), values.dtype.type(0)
    for i in range(0, call.count, width):
        for j in range(d % QUAD):
            store(whitened, j, 0, whitened_row(whitener, j, values, call.first + i))
        for j in range(d % QUAD, d, QUAD):
            a, b, c, e = whitened_rows(whitener, j, values, call.first + i)
            store(whitened, j, 0, a)
            store(whitened, j + 1, 0, b)
            store(whitened, j + 2, 0, c)
            store(whitened, j + 3, 0, e)
        for k in range(n_classes):
            distance, centre = splat_two(zero), centres[k]
            for j in range(d):
                z = load_two(whitened, j, 0) - centre[j]
                distance += z * z
            add_to(call.values, k, call.column + i, data.constants[0] - 0.5 * distance)
    return OK


@helper
def _take_shares(data: Tied, call: Call) -> None:
    """Put the roots of the cases' weights in `roots`, and those times the posteriors in the rows of
    the classes; but no number whose square would be subnormal, and so slow."""
    n_classes, d = data.centres.shape
    least, end = 1e3 * np.finfo(data.roots.dtype).tiny ** 0.5, 0
    for i in range(0, call.count, WIDTH):
        weight, end = splat(0.0), i + WIDTH
        for k in range(n_classes):
            weight += load(call.values, k, call.column + i)
        root = sqrt(weight)
        inverse = 1 / maximum(root, least)
        store(data.roots, i, where_less(root, least, 0.0, root))
        for k in range(n_classes):
            share = load(call.values, k, call.column + i) * inverse
            store(data.deviations, d + k, i, where_less(share, least, 0.0, share))
    store(data.roots, end, splat(0.0))
    for k in range(n_classes):
        store(data.deviations, d + k, end, splat(0.0))


@Kernel
def _gather(data: Tied, call: Call) -> int:
    n_classes, d = data.centres.shape
    values, rows, means = data.values, data.deviations, data.means
    copy(view(call.theta, 0, means.size), view(means, 0, means.size))
    _take_shares(data, call)
    for i in range(0, call.count, width_of(values)):
        for j in range(d):
            deviation = load(values, j, call.first + i) * load(data.roots, i)
            for k in range(n_classes):
                deviation -= means[k, j] * load(rows, d + k, i)
            store(rows, j, i, deviation)
    add_products(rows, call.count, 1.0, data.products)
    return OK


@Kernel
def _collect(data: Tied, call: Call) -> int:
    n_classes, d = data.centres.shape
    means, sums = view(call.theta, 0, n_classes, d), view(call.stats, n_classes, n_classes, d)
    scatter, products = view(call.stats, n_classes * (1 + d), d, d), data.products
    for k in range(n_classes):
        # The pull is towards the other classes' means, by the weight that it shares with each.
        pull = data.spare
        fill(pull, 0.0)
        for other in range(n_classes):
            shared = products[d + max(k, other), d + min(k, other)]
            call.stats[k] += shared
            for j in range(d):
                pull[j] += shared * (means[other, j] - means[k, j])
        for j in range(d):
            sums[k, j] += products[d + k, j] + pull[j]
            for m in range(j + 1):
                scatter[j, m] -= pull[j] * means[k, m]
    for j in range(d):
        for m in range(j + 1):
            scatter[j, m] += products[j, m]
    fill(view(products, 0, products.size), 0.0)
    return OK


_GENERAL = gaussian_full.KERNELS
KERNELS: dict[type[Record], Kernels] = {
    Tied: _GENERAL[Full]._replace(visit=_visit, gather=_gather, collect=_collect),
    Rough: _GENERAL[gaussian_full.Rough]._replace(
        visit=_visit.on(Rough), gather=_gather.on(Rough), collect=_collect
    ),
}
