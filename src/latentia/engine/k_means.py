"""Partitions for starts: centres drawn from the cases, and a few rounds of k-means."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from latentia.arrays import Array, Matrix, Places, SingleMatrix, SingleVector, Vector
from latentia.contracts import TILE
from latentia.numerics.kernels import helper
from latentia.numerics.lanes import WIDTH, load, long_padded, splat, store, total, where_less
from latentia.numerics.linalg import dot, fill, row_sum
from latentia.numerics.records import Record, aligned, unfilled, view

_LANES = 2 * WIDTH  # a partition needs no more than single precision


class Clustering(Record):
    """The cases to partition, and one thread's scratch."""

    scratch = ("centres", "sums", "members", "nearest")

    features: SingleMatrix  # features by cases
    weights: SingleVector
    centres: SingleMatrix
    sums: Matrix  # per class: of each feature, then of the weights
    members: SingleMatrix  # classes by one tile's cases: the weight, or zero
    nearest: SingleMatrix  # per case: the distance to its centre, that centre, and a spare row


def new_clustering(designs: Sequence[Array], case_weights: Array, n_classes: int) -> Clustering:
    """For the features of all these features-by-cases arrays."""
    n_cases, singles = len(case_weights), partial(aligned, dtype=np.float32)
    weights = singles(long_padded(n_cases))
    features = unfilled(sum(map(len, designs)), len(weights), dtype=np.float32)
    np.concatenate([np.zeros((0, n_cases), np.float32), *designs], out=features[:, :n_cases])
    weights[:n_cases], features[:, n_cases:] = case_weights, 0
    return Clustering(
        features=features,
        weights=weights,
        centres=singles(n_classes, len(features)),
        sums=aligned(n_classes, len(features) + 1),
        members=singles(n_classes, TILE),
        nearest=singles(3, len(weights)),
    )


@helper
def _claim(task: Clustering, first: int, end: int, n_cases: int) -> None:
    """Give each centre from `first` to `end` the cases nearer to it than to the earlier."""
    features, centres, nearest = task.features, task.centres, task.nearest
    for i in range(0, n_cases, _LANES):
        best = load(nearest, 0, i) if first else splat(np.float32(np.inf))
        owner = load(nearest, 1, i)
        for k in range(first, end):
            distance, centre = splat(np.float32(0)), centres[k]
            for j in range(len(features)):
                gap = load(features, j, i) - centre[j]
                distance += gap * gap
            owner = where_less(distance, best, float(k), owner)
            best = where_less(distance, best, distance, best)
        store(nearest, 0, i, best)
        store(nearest, 1, i, owner)


@helper
def _pick(task: Clustering, draw: float, spread: bool, first: bool, n_cases: int) -> int:
    """A case that is not yet a centre, by weight, and with `spread` also by squared distance."""
    odds, whole = task.nearest[2], 0.0
    for i in range(0, n_cases, _LANES):
        distance = splat(np.float32(1)) if first else load(task.nearest, 0, i)
        own = load(task.weights, i) * (distance if spread else where_less(0.0, distance, 1.0, 0.0))
        store(odds, i, own)
        whole += total(own)
    left, near = draw * whole, 0
    while near + _LANES < n_cases and left >= total(load(odds, near)):
        left, near = left - total(load(odds, near)), near + _LANES
    for i in range(near, n_cases):
        left -= odds[i]
        if left < 0:
            return i
    return int(draw * n_cases)


@helper
def _recentre(task: Clustering, n_cases: int) -> None:
    """Move each centre that has cases to their mean, a tile at a time."""
    features, members, sums = task.features, task.members, task.sums
    n_classes, d = task.centres.shape
    fill(view(sums, 0, sums.size), 0.0)
    for first in range(0, n_cases, TILE):
        count = min(TILE, n_cases - first)
        for k in range(n_classes):
            for i in range(0, count, _LANES):
                gap, weight = load(task.nearest, 1, first + i) - k, load(task.weights, first + i)
                store(members, k, i, where_less(gap * gap, 0.5, weight, 0.0))
            sums[k, d] += row_sum(members, k, 0, count)
        for j in range(d):
            for k in range(n_classes):
                sums[k, j] += dot(members, k, 0, features, j, first, count)
    for k in range(n_classes):
        for j in range(d if sums[k, d] > 0 else 0):
            task.centres[k, j] = sums[k, j] / sums[k, d]


@helper
def cluster(task: Clustering, draws: Vector, spread: bool, rounds: int, labels: Places) -> None:
    """Fill `labels`, from a uniform draw per centre. With `spread`, centres lie far apart."""
    n_classes, n_cases = len(task.centres), len(labels)
    fill(task.nearest[1], 0.0)
    for k in range(n_classes):
        case = _pick(task, draws[k], spread, k == 0, n_cases)
        for j in range(len(task.features)):
            task.centres[k, j] = task.features[j, case]
        _claim(task, k, k + 1, n_cases)
    for _ in range(rounds):
        _recentre(task, n_cases)
        _claim(task, 0, n_classes, n_cases)
    for i in range(n_cases):
        labels[i] = int(task.nearest[1, i])
