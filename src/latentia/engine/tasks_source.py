"""The engine's pass over the partitions of a Dask frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from latentia.arrays import Array
from latentia.data.packed import Packed
from latentia.data.partitions import compute, delayed
from latentia.data.sample import Sample
from latentia.engine.batch import LocalSource, batch_slices
from latentia.engine.model import Model

_FAN_IN = 16


@dataclass(frozen=True)
class PartitionSource:
    """Delayed `Packed` samples, each with the factor for its weights.

    Workers hold nothing between passes but those, which Dask rebuilds if a worker is lost. Sums
    follow a fixed tree, so the result does not depend on who computes what.
    """

    model: Model
    samples: Sequence[Any]
    factors: Sequence[float]
    move: Callable[[Sample], Sample] | None = None
    """What is done to each sample before a pass."""

    def evaluate(self, thetas: Array, curvature: bool = True) -> tuple[Array, Array]:
        """The log-likelihood (-inf where invalid) and the statistics at each row of `thetas`."""
        sums = self._total(partial(_passes, self.model, self.move, thetas, curvature))
        return sums[:, 0], sums[:, 1:]

    def n_cells(self) -> float:
        """The weighted number of observed answers."""
        return float(self._total(partial(_cells, self.model)))

    def _total(self, function: Callable[..., Any]) -> Any:
        pairs = zip(self.samples, self.factors, strict=True)
        tasks = [delayed(function)(sample, factor) for sample, factor in pairs]
        while len(tasks) > 1:
            tasks = [delayed(sum)(tasks[at : at + _FAN_IN]) for at in range(0, len(tasks), _FAN_IN)]
        return compute(tasks)[0]


def _passes(
    model: Model, move: Any, thetas: Array, curvature: bool, packed: Packed, factor: float
) -> Array:
    """One batch is laid out at a time, so that a task needs little memory."""
    sample, sums = packed.unpacked(factor), np.zeros((len(thetas), 1 + model.n_stats))
    sample = sample if move is None else move(sample)
    for units in batch_slices(sample):
        sums += np.column_stack(LocalSource(model, sample.take(units)).evaluate(thetas, curvature))
    return sums


def _cells(model: Model, packed: Packed, factor: float) -> float:
    return model.n_cells(packed.unpacked(factor))
