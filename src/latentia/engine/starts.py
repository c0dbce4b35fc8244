"""Starting points: varied partitions of the cases, and the parameters that fit each."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from latentia.arrays import Array, Ints, Matrix
from latentia.contracts import Block
from latentia.data.sample import Sample
from latentia.engine.batch import Batch
from latentia.engine.k_means import Clustering, cluster, new_clustering
from latentia.engine.model import Model
from latentia.engine.passes import Partitions, Workspace, fit_partition
from latentia.engine.threads import share
from latentia.engine.warm_up import WarmUp, new_warm_up, originals, warm_up
from latentia.numerics.kernels import Kernel, invoke, take_ticket
from latentia.numerics.records import Record, with_room
from latentia.structure.independent import Independent

_RANDOM_PARTITION = -1
_WORK_FOR_THREADS = 3e6  # starts x cases x parameters
# The kinds of start, taken in turn: (whether centres are drawn far apart, rounds of k-means).
_KINDS = ((1, 3), (0, 0), (0, _RANDOM_PARTITION), (1, 0), (0, 2), (0, _RANDOM_PARTITION))


class Starts(NamedTuple):
    """Starting points, and for each the first one that is as good as the same: mostly itself."""

    thetas: Array
    originals: Array

    @staticmethod
    def distinct(thetas: Array) -> "Starts":
        """These points, each to be run."""
        return Starts(thetas, np.arange(len(thetas)))

    @staticmethod
    def joined(parts: Sequence["Starts"]) -> "Starts":
        """One after another."""
        firsts = accumulate((len(part.thetas) for part in parts), initial=0)
        places = [part.originals + first for part, first in zip(parts, firsts, strict=False)]
        return Starts(np.concatenate([part.thetas for part in parts]), np.concatenate(places))


class _Plan(Record):
    """The starts that threads take in turn, and the addresses of the kernels that make each."""

    tickets: Ints
    draws: Matrix  # starts by classes, uniform
    spread: Ints
    rounds: Ints
    partitions: Partitions
    slices: WarmUp
    fit_partition: int
    warm_up: int


@Kernel
def _make(plan: _Plan, clustering: Clustering, space: Workspace) -> int:
    while True:
        start = take_ticket(plan.tickets)
        if start >= len(plan.draws):
            return 0
        if plan.rounds[start] != _RANDOM_PARTITION:
            spread, labels = plan.spread[start] > 0, plan.partitions.labels[start]
            cluster(clustering, plan.draws[start], spread, plan.rounds[start], labels)
        invoke(plan.fit_partition, space, plan.partitions, start)
        if plan.warm_up:
            invoke(plan.warm_up, space, plan.slices, start)


def make_starts(
    batch: Batch, base: Array, count: int, rng: np.random.Generator, threads: int
) -> Starts:
    """`count` starting points. Held blocks, and fixed parts of blocks, keep their values in
    `base`."""
    model, sample = batch.model, batch.sample
    on_cases = [block for block in model.blocks if not block.on_units]
    n_classes = min((block.n_classes for block in on_cases), default=1)  # without a noise class
    designs, weights = [block.start_design(sample) for block in on_cases], sample.case_weights
    clustering = new_clustering(designs, weights, n_classes)
    spread, rounds = np.array(_KINDS).T.take(np.arange(count), axis=1, mode="wrap")
    labels, thetas = np.zeros((count, sample.n_cases), np.int64), np.tile(base, (count, 1))
    if on_cases and not any(block.parts_alike_classes for block in on_cases):
        rounds[rounds == _RANDOM_PARTITION] = 1
    dealt = rounds == _RANDOM_PARTITION
    labels[dealt] = rng.integers(n_classes, size=(dealt.sum(), sample.n_cases), dtype=np.int16)
    rough, slices = batch.goes_rough(count), new_warm_up(batch, thetas)
    plan = _Plan(
        tickets=np.zeros(1, np.int64),
        draws=rng.random((count, n_classes)),
        spread=spread,
        rounds=rounds,
        partitions=Partitions(labels=labels, weights=with_room(weights), thetas=thetas),
        slices=slices,
        fit_partition=fit_partition.address,
        warm_up=warm_up.address if slices.n_steps else 0,
    )

    def some(_: int, own: int) -> None:
        _make(plan, clustering.fork() if own else clustering, batch.workspace(own, rough=rough))

    threads = threads if count * sample.n_cases * model.size > _WORK_FOR_THREADS else 1
    share(some, range(min(threads, count)), threads)
    thetas[:, model.theta_spans[-1]] = model.structure.start(sample, labels, rng)
    for i, (block, own) in enumerate(model.by_block(base)):
        if block.on_units and i not in model.held:
            thetas[:, model.theta_spans[i]] = _unit_starts(block, sample, own, count, rng, threads)
    firsts = originals(slices, sample.weights)
    shared = np.bincount(firsts)[firsts] > 1
    thetas[shared] = slices.ends[shared]
    return Starts(thetas, firsts)


def _unit_starts(
    block: Block, sample: Sample, base: Array, count: int, rng: np.random.Generator, threads: int
) -> Array:
    """Starts for a block on units, from partitions of the units."""
    inner, units = block.as_cases(sample)
    alone = Model((inner,), Independent(inner.n_classes))
    shares = alone.structure.from_shares(np.ones(inner.n_classes))
    found = make_starts(Batch(alone, units), np.append(base, shares), count, rng, threads)
    return found.thetas[:, : inner.size]
