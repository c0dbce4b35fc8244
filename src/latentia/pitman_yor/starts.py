"""Start chains apart: from one cluster, and from k-means with up to ten.

Larger data begin with a pilot chain on a third of the rows, and so on down. Few rows act like a
high temperature: clusters that are not needed die quickly there, and sweeps cost little.
"""

import copy
from dataclasses import replace

import numpy as np
from scipy.cluster.vq import vq

from latentia.arrays import Array
from latentia.pitman_yor.chain import State, bind
from latentia.pitman_yor.model import Observations, Priors
from latentia.pitman_yor.moves import given_partition
from latentia.pitman_yor.prediction import log_weights
from latentia.pitman_yor.sweeps import sweep

_CLUSTERS = (10, 1, 6, 3, 8, 2, 5, 4)
_FEWEST_PILOT_ROWS, _GROWTH = 100, 3


def pilot_sizes(n: int) -> list[int]:
    """The numbers of rows of the pilot chains, in order."""
    size = n // _GROWTH
    return [*pilot_sizes(size), size] if size >= _FEWEST_PILOT_ROWS else []


def _k_means(points: Array, count: int, rng: np.random.Generator) -> Array:
    centres = points[rng.permutation(len(points))[:count]]
    for _ in range(10):
        labels = vq(points, centres)[0]
        centres = np.array([points[labels == k].mean(axis=0) for k in np.unique(labels)])
    return np.asarray(labels)


def _settled(data: Observations, priors: Priors, state: State) -> State:
    """The state once its parameters and latents suit its partition."""
    sweep(bind(data, priors, state), given_partition(data), 1, 10)
    return state


def first_state(
    data: Observations, priors: Priors, origin: tuple[int, np.random.SeedSequence]
) -> State:
    """The start of the chain with this place and seed."""
    rng = np.random.default_rng(origin[1])
    labels = _k_means(data.plausible_latents().T, _CLUSTERS[origin[0] % len(_CLUSTERS)], rng)
    return _settled(data, priors, State.of(data, priors, labels, rng))


def extended(data: Observations, priors: Priors, pilot: State) -> State:
    """More rows, dealt to the clusters of a pilot chain."""
    pilot = copy.deepcopy(pilot)
    count, rng = int(pilot.n_clusters[0]), pilot.rng

    def adopted(labels: Array, kept: Array) -> State:
        state = State.of(data, priors, labels, rng)
        state.locations[: len(kept)] = pilot.locations[kept]
        state.spreads[: len(kept)] = pilot.spreads[kept * priors.varying]
        shared = ("location_variances", "correlation", "process")
        return replace(state, **{name: getattr(pilot, name) for name in shared})

    chain = bind(data, priors, adopted(np.zeros(data.n_rows), np.arange(count)))
    logs = log_weights(chain, count, np.full(chain.q, 0.5)) + np.log(pilot.sizes[:count, None])
    labels = (logs + rng.gumbel(size=logs.shape)).argmax(axis=0)
    return _settled(data, priors, adopted(labels, np.unique(labels)))
