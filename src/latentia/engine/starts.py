"""Starting points: varied partitions of the cases, and the parameters that fit each."""

from functools import partial

import numpy as np

from latentia.arrays import Array, IntMatrix, Ints, Matrix, SingleMatrix, SingleVector
from latentia.contracts import TILE, Block
from latentia.data.sample import Sample
from latentia.engine.batch import Batch
from latentia.engine.model import Model
from latentia.engine.passes import Partitions, fit_partitions
from latentia.engine.threads import share
from latentia.numerics.kernels import Kernel, helper
from latentia.numerics.lanes import WIDTH, load, long_padded, splat, store, total, where_less
from latentia.numerics.linalg import dot, fill, row_sum
from latentia.numerics.records import Record, aligned, view, with_room
from latentia.structure.independent import Independent

_LANES = 2 * WIDTH  # a partition needs no more than single precision
_RANDOM_PARTITION = -1
_WORK_FOR_THREADS = 3e6  # starts x cases x parameters
# The kinds of start, taken in turn: (whether centres are drawn far apart, rounds of k-means).
_KINDS = ((1, 3), (0, 0), (0, _RANDOM_PARTITION), (1, 0), (0, 2), (0, _RANDOM_PARTITION))


class _Clustering(Record):
    scratch = ("centres", "sums", "members", "nearest")

    features: SingleMatrix  # features by cases
    weights: SingleVector
    draws: Matrix  # starts by classes, uniform
    spread: Ints
    rounds: Ints
    labels: IntMatrix
    centres: SingleMatrix
    sums: Matrix  # per class: of each feature, then of the weights
    members: SingleMatrix  # classes by one tile's cases: the weight, or zero
    nearest: SingleMatrix  # per case: the distance to its centre, that centre, and a spare row


@helper
def _claim(task: _Clustering, first: int, end: int, n_cases: int) -> None:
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
def _pick(task: _Clustering, draw: float, spread: bool, first: bool, n_cases: int) -> int:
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
def _recentre(task: _Clustering, n_cases: int) -> None:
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


@Kernel
def _cluster(task: _Clustering, first: int, end: int) -> int:
    n_classes, n_cases = len(task.centres), task.labels.shape[1]
    for start in range(first, end):
        if task.rounds[start] == _RANDOM_PARTITION:
            continue
        fill(task.nearest[1], 0.0)
        for k in range(n_classes):
            case = _pick(task, task.draws[start, k], task.spread[start] > 0, k == 0, n_cases)
            for j in range(len(task.features)):
                task.centres[k, j] = task.features[j, case]
            _claim(task, k, k + 1, n_cases)
        for _ in range(task.rounds[start]):
            _recentre(task, n_cases)
            _claim(task, 0, n_classes, n_cases)
        for i in range(n_cases):
            task.labels[start, i] = int(task.nearest[1, i])
    return 0


def make_starts(
    batch: Batch, base: Array, count: int, rng: np.random.Generator, threads: int
) -> Array:
    """`count` starting points. Held blocks, and fixed parts of blocks, keep their values in
    `base`."""
    model, sample = batch.model, batch.sample
    on_cases = [block for block in model.blocks if not block.on_units]
    designs = [block.start_design(sample) for block in on_cases]
    singles, length = partial(aligned, dtype=np.float32), long_padded(sample.n_cases)
    features, weights = singles(sum(map(len, designs)), length), singles(length)
    np.concatenate([np.zeros((0, sample.n_cases)), *designs], out=features[:, : sample.n_cases])
    weights[: sample.n_cases] = sample.case_weights
    n_classes = min((block.n_classes for block in on_cases), default=1)  # without a noise class
    spread, rounds = np.array(_KINDS).T.take(np.arange(count), axis=1, mode="wrap")
    labels = np.zeros((count, sample.n_cases), np.int64)
    dealt = rounds == _RANDOM_PARTITION
    labels[dealt] = rng.integers(n_classes, size=(dealt.sum(), sample.n_cases), dtype=np.int16)
    task = _Clustering(
        features=features,
        weights=weights,
        draws=rng.random((count, n_classes)),
        spread=spread,
        rounds=rounds,
        labels=labels,
        centres=singles(n_classes, len(features)),
        sums=aligned(n_classes, len(features) + 1),
        members=singles(n_classes, TILE),
        nearest=singles(3, length),
    )
    partitions = Partitions(
        labels=labels, weights=with_room(sample.case_weights), thetas=np.tile(base, (count, 1))
    )

    def some(first: int, thread: int) -> None:
        end = min(first + each, count)
        _cluster(task.fork() if thread else task, first, end)
        fit_partitions(batch.workspace(thread, rough=rough), partitions, first, end)

    threads = threads if count * sample.n_cases * model.size > _WORK_FOR_THREADS else 1
    each, rough = -(-count // threads), batch.goes_rough(count)
    share(some, range(0, count, each), threads)
    partitions.thetas[:, model.theta_spans[-1]] = model.structure.start(sample, labels, rng)
    for i, (block, own) in enumerate(model.by_block(base)):
        if block.on_units and i not in model.held:
            partitions.thetas[:, model.theta_spans[i]] = _unit_starts(
                block, sample, own, count, rng, threads
            )
    return partitions.thetas


def _unit_starts(
    block: Block, sample: Sample, base: Array, count: int, rng: np.random.Generator, threads: int
) -> Array:
    """Starts for a block on units, from partitions of the units."""
    inner, units = block.as_cases(sample)
    alone = Model((inner,), Independent(inner.n_classes))
    shares = alone.structure.from_shares(np.ones(inner.n_classes))
    return make_starts(Batch(alone, units), np.append(base, shares), count, rng, threads)[
        :, : inner.size
    ]
