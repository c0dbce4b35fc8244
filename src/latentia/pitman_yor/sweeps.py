"""The loop that runs sweeps and records draws."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from latentia.arrays import Array, IntMatrix, Ints, Matrix
from latentia.errors import FitError
from latentia.numerics.kernels import Kernel, helper, invoke
from latentia.numerics.records import Record
from latentia.pitman_yor.chain import Chain
from latentia.pitman_yor.parameters import factorise

SCALARS = ("n_clusters", "concentration", "discount", "strength")
"""A trace holds these, then standard deviations, location variances and correlations."""


def trace_width(q: int, n_continuous: int) -> int:
    """The number of quantities in a trace."""
    return len(SCALARS) + n_continuous + q * (q + 1) // 2


@dataclass(frozen=True)
class Draws:
    """What one chain recorded. Clusters are numbered from 1 by descending size in each draw."""

    trace: Array
    labels: Array
    """Draws by rows; on large data, only evenly spaced draws."""
    clusters: Array
    """For each draw in `labels` and each of its clusters: size, locations and spreads."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """One after another."""
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


class _Run(Record):
    steps: Ints
    thin: int
    first_draw: int
    label_stride: int
    trace: Matrix
    labels: IntMatrix
    clusters: Matrix
    filled: Ints
    """The rows in use of `trace`, `labels` and `clusters`."""


@helper
def _record_trace(chain: Chain, run: _Run) -> None:
    row, count, sizes = run.trace[run.filled[0]], chain.n_clusters[0], chain.sizes
    run.filled[0] += 1
    row[0], row[2] = count, chain.process[0]
    row[3] = chain.process[1] - chain.process[0] if chain.free_strength else chain.fixed_strength
    for k in range(count):
        row[1] += sizes[k] * sizes[k]  # exact, so that rounding cannot break ties between ranks
    row[1] /= chain.n * chain.n
    at = len(SCALARS)
    for j in range(chain.n_continuous):
        for k in range(count):
            row[at] += sizes[k] * chain.spreads[k * chain.varying, j] ** 2
        row[at] = math.sqrt(row[at] / chain.n)
        at += 1
    for j in range(chain.q):
        row[at] = chain.location_variances[j]
        at += 1
    for j in range(chain.q):
        for m in range(j + 1, chain.q):
            row[at] = chain.correlation[j, m]
            at += 1


@helper
def _record_partition(chain: Chain, run: _Run) -> None:
    count, sizes, places, q = chain.n_clusters[0], chain.sizes, chain.members, chain.q
    for k in range(count):
        places[k] = 0
        for other in range(count):
            places[k] += sizes[other] > sizes[k] or (sizes[other] == sizes[k] and other < k)
        row = run.clusters[run.filled[2] + places[k]]
        row[0] = sizes[k]
        for j in range(q):
            row[1 + j] = chain.locations[k, j]
            row[1 + q + j] = chain.spreads[k * chain.varying, j]
    labels = run.labels[run.filled[1]]
    for i in range(chain.n):
        labels[i] = places[chain.labels[i]] + 1
    run.filled[1] += 1
    run.filled[2] += count


@Kernel
def _sweep(chain: Chain, run: _Run) -> int:
    """Fill the trace, or as much as leaves room for a draw's clusters; 1 if a step failed."""
    while run.filled[0] < len(run.trace) and run.filled[2] + chain.n <= len(run.clusters):
        for _ in range(run.thin):
            for step in run.steps:
                if invoke(step, chain):
                    return 1
        if (run.first_draw + run.filled[0]) % run.label_stride == 0:
            _record_partition(chain, run)
        _record_trace(chain, run)
    return 0


def sweep(
    chain: Chain,
    steps: Sequence[Kernel],
    n_draws: int = 1,
    thin: int = 1,
    first_draw: int = 0,
    label_stride: int = 1,
) -> Draws:
    """Advance a chain in place by `n_draws` times `thin` sweeps."""
    factorise(chain)
    q, parts = chain.q, []
    while n_draws:
        run = _Run(
            steps=np.array([step.address for step in steps]),
            thin=thin,
            first_draw=first_draw,
            label_stride=label_stride,
            trace=np.zeros((n_draws, trace_width(q, chain.n_continuous))),
            labels=np.empty((n_draws // label_stride + 1, chain.n), np.int64),
            clusters=np.empty((chain.n + 16 * n_draws, 1 + 2 * q)),
            filled=np.zeros(3, np.int64),
        )
        failed = _sweep(chain, run)
        done, labelled, n_clusters = map(int, run.filled)
        if failed or not np.isfinite(run.trace).all():
            raise FitError(
                "The latents' correlation matrix became singular: some columns determine one"
                " another, or a prior is extreme. Enter each question once and try the defaults."
            )
        labels = run.labels[:labelled].astype(np.min_scalar_type(int(run.trace[:, 0].max())))
        parts.append(Draws(run.trace[:done], labels, run.clusters[:n_clusters].copy()))
        n_draws, first_draw = n_draws - done, first_draw + done
    return Draws.joined(parts)
