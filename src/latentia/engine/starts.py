"""Starting points: varied partitions of the cases, and the parameters that fit each."""

import numpy as np

from latentia.arrays import Array, Ints, Matrix
from latentia.contracts import Block
from latentia.data.sample import Sample
from latentia.engine.batch import Batch
from latentia.engine.k_means import Clustering, cluster, new_clustering
from latentia.engine.model import Model
from latentia.engine.passes import Partitions, Workspace, fit_partition
from latentia.engine.threads import share
from latentia.numerics.kernels import Kernel, invoke, take_ticket
from latentia.numerics.records import Record, with_room
from latentia.structure.independent import Independent

_RANDOM_PARTITION = -1
_WORK_FOR_THREADS = 3e6  # starts x rows x parameters x rounds
# The kinds of start, taken in turn: (whether centres are drawn far apart, rounds of k-means).
_KINDS = ((1, 3), (0, 0), (0, _RANDOM_PARTITION), (1, 0), (0, 2), (0, _RANDOM_PARTITION))


class _Plan(Record):
    """The starts that threads take in turn, and the address of the kernel that fits each."""

    tickets: Ints
    draws: Matrix  # starts by classes, uniform
    spread: Ints
    rounds: Ints
    partitions: Partitions
    fit_partition: int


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


def make_starts(
    batch: Batch, base: Array, count: int, rng: np.random.Generator, threads: int
) -> Array:
    """`count` starting points. Held blocks, and fixed parts of blocks, keep their values in
    `base`."""
    model, sample = batch.model, batch.sample
    on_cases = [block for block in model.blocks if not block.on_units]
    n_classes = min((block.n_classes for block in on_cases), default=1)  # without a noise class
    designs, weights = [block.start_design(sample) for block in on_cases], sample.case_weights
    clustering = new_clustering(designs, weights, n_classes)
    spread, rounds = np.array(_KINDS).T.take(np.arange(count), axis=1, mode="wrap")
    labels, thetas = np.zeros((count, sample.n_cases), np.uint16), np.tile(base, (count, 1))
    if on_cases and not any(block.parts_alike_classes for block in on_cases):
        rounds[rounds == _RANDOM_PARTITION] = 1
    dealt = rounds == _RANDOM_PARTITION
    labels[dealt] = rng.integers(n_classes, size=(dealt.sum(), sample.n_cases), dtype=np.int16)
    rough = batch.goes_rough(count)
    plan = _Plan(
        tickets=np.zeros(1, np.int64),
        draws=rng.random((count, n_classes)),
        spread=spread,
        rounds=rounds,
        partitions=Partitions(labels=labels, weights=with_room(weights), thetas=thetas),
        fit_partition=fit_partition.address,
    )

    def some(_: int, own: int) -> None:
        _make(plan, clustering.fork() if own else clustering, batch.workspace(own, rough=rough))

    n_rows = sample.n_cases if sample.row_starts is None else sample.row_starts[-1]
    work = count * n_rows * sum(block.size * block.start_rounds for block in on_cases)
    threads = threads if work > _WORK_FOR_THREADS else 1
    share(some, range(min(threads, count)), threads)
    thetas[:, model.theta_spans[-1]] = model.structure.start(sample, labels, rng)
    for i, (block, own) in enumerate(model.by_block(base)):
        if block.on_units and i not in model.held:
            thetas[:, model.theta_spans[i]] = _unit_starts(block, sample, own, count, rng, threads)
    return thetas


def _unit_starts(
    block: Block, sample: Sample, base: Array, count: int, rng: np.random.Generator, threads: int
) -> Array:
    """Starts for a block on units, from partitions of the units."""
    inner, units = block.as_cases(sample)
    alone = Model((inner,), Independent(inner.n_classes))
    shares = alone.structure.from_shares(np.ones(inner.n_classes))
    found = make_starts(Batch(alone, units), np.append(base, shares), count, rng, threads)
    return found[:, : inner.size]
