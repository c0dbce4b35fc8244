"""Judge the runs of a race: which lead, which have reached the best, and which are hopeless."""

import numpy as np

from latentia.arrays import Array
from latentia.contracts import DEGENERATE, UNSUPPORTED
from latentia.engine.ascent import BROKEN, RUNNING, Runs

DROPPED = 3
"""The state of a run that is no longer advanced, beside those that an ascent knows."""
SOUND, THIN, COLLAPSED, UNUSABLE = range(4)
SAME_OPTIMUM = 4e-7
"""Two log-likelihoods count as one optimum within this much per observed cell."""

_OPTIMISM = 3.0
_FAULT_OF_FLAGS = np.array(
    [
        COLLAPSED if flags & DEGENERATE else THIN if flags & UNSUPPORTED else SOUND
        for flags in range(2 * UNSUPPORTED)
    ]
)


def faults(runs: Runs) -> Array:
    """For each run `SOUND`, or the worst of `THIN`, `COLLAPSED` and `UNUSABLE`."""
    return np.where(runs.states == BROKEN, UNUSABLE, _FAULT_OF_FLAGS[runs.flags])


def ranking(runs: Runs) -> Array:
    """The runs from best to worst: sound ones first, then by log-likelihood."""
    return np.lexsort((-runs.log_likelihoods, faults(runs)))


def at_best(runs: Runs, n_cells: float) -> Array:
    """Which runs have reached the leader's optimum."""
    values, own, best = runs.log_likelihoods, faults(runs), ranking(runs)[0]
    return np.asarray((values >= values[best] - SAME_OPTIMUM * n_cells) & (own == own[best]))


def hopes(runs: Runs, queue: Array, before: Array) -> Array:
    """An optimistic guess at where these runs will end, given where they stood `before`."""
    now = runs.log_likelihoods[queue]
    recent = np.subtract(now, before, out=np.zeros(len(now)), where=np.isfinite(before))
    with np.errstate(invalid="ignore"):  # a broken run has no likelihood to build on
        return np.asarray(now + _OPTIMISM * np.maximum(runs.remaining[queue], np.abs(recent)))


def drop_hopeless(runs: Runs, ends: Array, protected: int) -> None:
    """Drop the unfinished runs whose `ends` fall short of the leader, but for the best `protected`.

    All are judged afresh, so a leader that collapses lets the dropped ones back in.
    """
    unfinished = (runs.states == RUNNING) | (runs.states == DROPPED)
    if unfinished.any():
        order = ranking(runs)
        hopeless = ends < runs.log_likelihoods[order[0]]
        hopeless[order[:protected]] = False
        runs.states[unfinished] = np.where(hopeless[unfinished], DROPPED, RUNNING)
