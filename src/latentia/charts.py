"""Charts: the coordinates in which scores, information and quasi-Newton steps are taken."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np

from latentia.arrays import Array


class Chart(Protocol):
    """Unconstrained coordinates for a part's free parameters, with an anchor `theta` at zero."""

    size: int
    at_bound: Array
    """The coordinates that inference must hold still."""

    def point(self, steps: Array) -> Array:
        """`theta` at these coordinates."""

    def score(self, steps: Array, stats: Array) -> Array:
        """The gradient of the log-likelihood, from the statistics of a pass at `point(steps)`.

        It is linear in the first `n_score_stats` statistics and needs no others, so one unit's
        statistics give that unit's score.
        """


@runtime_checkable
class BoundedChart(Protocol):
    """What a chart may add for the quasi-Newton finish, which then moves all its coordinates."""

    lower: Array
    """The least value of each coordinate: 0 or below, and -inf where there is none."""

    def curvature(self, stats: Array) -> Array:
        """A positive semi-definite stand-in for minus the Hessian at the anchor."""


@dataclass
class FlatChart:
    """The chart of a part whose `theta` is unconstrained and whose statistics open with its score.

    Only the places in `free` move.
    """

    anchor: Array
    free: Array
    at_bound: Array = field(init=False)
    size: int = field(init=False)

    def __post_init__(self) -> None:
        self.size = len(self.free)
        self.at_bound = np.zeros(self.size, bool)

    def point(self, steps: Array) -> Array:
        """`theta` at these coordinates."""
        moved = np.tile(self.anchor, (*steps.shape[:-1], 1))
        moved[..., self.free] += steps
        return moved

    def score(self, steps: Array, stats: Array) -> Array:
        """The gradient of the log-likelihood."""
        return stats[..., self.free]


class JointChart:
    """Charts side by side; `stats` says where each one's statistics lie."""

    def __init__(self, charts: Sequence[Chart], stats: Sequence[slice]) -> None:
        self.charts, self.stats = charts, stats
        self.coordinates = spans([chart.size for chart in charts])
        self.size = self.coordinates[-1].stop
        self.at_bound: Array = np.concatenate([chart.at_bound for chart in charts])

    def point(self, steps: Array) -> Array:
        """`theta` at these coordinates."""
        pairs = zip(self.charts, self.coordinates, strict=True)
        return np.concatenate([chart.point(steps[..., own]) for chart, own in pairs], axis=-1)

    def score(self, steps: Array, stats: Array) -> Array:
        """The gradient of the log-likelihood."""
        triples = zip(self.charts, self.coordinates, self.stats, strict=True)
        scores = [chart.score(steps[..., own], stats[..., its]) for chart, own, its in triples]
        return np.concatenate(scores, axis=-1)


def spans(sizes: Sequence[int]) -> list[slice]:
    """Consecutive slices of these sizes."""
    slices, start = [], 0
    for size in sizes:
        slices.append(slice(start, start + size))
        start += size
    return slices
