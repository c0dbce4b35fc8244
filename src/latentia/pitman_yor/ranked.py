"""Moves that hold each latent's rank within its allowed range, instead of its value.

Taken in order, a row's latents are truncated normal given the earlier ones, and each has a rank in
that distribution. In terms of ranks the posterior is the prior times the product of the ranges'
masses: the Geweke-Hajivassiliou-Keane weight, whose mean over uniform ranks is the probability of
the answers. That weight depends little on the ranks, and not at all without correlations and
rival levels, so these moves go almost as if the latents were integrated out, and are exact.
"""

from typing import cast

import numpy as np

from latentia.numerics.kernels import Kernel, helper
from latentia.numerics.lanes import (
    WIDTH,
    exp,
    if_observed,
    load,
    log,
    maximum,
    splat,
    store,
    where_less,
)
from latentia.pitman_yor.chain import SPARE_CLUSTERS, Chain
from latentia.pitman_yor.clusters import (
    close,
    draw_from_prior,
    opening_weight,
    swap_parameters,
    swap_rows,
)
from latentia.pitman_yor.latents import gather
from latentia.pitman_yor.model import EARLY_LOSER, FAR
from latentia.pitman_yor.normal import NEGLIGIBLE, Lanes, interval, minimum, quantile, rank_of
from latentia.pitman_yor.variates import below, choose

# NumPy integers, as Numba would compile `walk` anew for each plain constant
TO_RANKS, TO_WEIGHTS, TO_LATENTS = cast("list[int]", np.arange(3))


@helper
def ordered_bounds(chain: Chain, j: int, at: int, rival: Lanes) -> tuple[Lanes, Lanes]:
    """The range of latent `j` when `rival` is the largest of its column's earlier latents."""
    role = load(chain.role, j, at)
    low = maximum(load(chain.low, j, at), where_less(0.0, role, rival, -FAR))
    return low, where_less(role, EARLY_LOSER, rival, load(chain.high, j, at))


@helper
def walk(chain: Chain, at: int, goal: int) -> Lanes:
    """The log weights of a vector of rows under `centre` and `scale`; -FAR where negligible.

    TO_RANKS reads the rows' latents and writes `ranks`; TO_LATENTS reads those and writes `trial`.
    A missing continuous cell keeps its standardised error in place of a rank.
    """
    factor, errors, ranks = chain.factor, chain.errors, chain.ranks
    cost, volume, mass, rival = splat(0.0), splat(1.0), splat(1.0), splat(-FAR)
    for j in range(chain.q):
        pull = splat(0.0)
        for m in range(j):
            pull += factor[j, m] * load(errors, m, 0)
        mean = load(chain.centre, j, 0) + load(chain.scale, j, 0) * pull
        sd = load(chain.scale, j, 0) * factor[j, j]
        inverse, latent = 1.0 / sd, load(chain.latents, j, at)
        error = (latent - mean) * inverse
        if j < chain.n_continuous:
            seen = if_observed(load(chain.values, j, at), 1.0)
            if goal == TO_RANKS:
                store(ranks, j, 0, error)
            error = where_less(0.0, seen, error, load(ranks, j, 0))
            latent = where_less(0.0, seen, latent, mean + sd * error)
            cost += 0.5 * seen * error * error
            volume *= where_less(0.0, seen, sd, 1.0)
            if j % 8 == 7:  # before the product can overflow
                cost, volume = cost + log(volume), splat(1.0)
        else:
            if j == chain.first_rival[j]:
                rival = splat(-FAR)
            low, high = ordered_bounds(chain, j, at, rival)
            span = interval((low - mean) * inverse, (high - mean) * inverse, chain.two_sided[j])
            mass *= span[2]
            if goal == TO_RANKS:
                store(ranks, j, 0, rank_of(span, error))
            elif goal == TO_LATENTS or j < chain.q - 1:
                error = quantile(span, load(ranks, j, 0))
                latent = minimum(maximum(mean + sd * error, low), high)
            rival = maximum(rival, latent)
        store(errors, j, 0, error)
        store(chain.trial, j, 0, latent)
    return where_less(mass, NEGLIGIBLE, -FAR, log(mass / volume) - cost)


@helper
def weigh(chain: Chain, at: int, k: int) -> Lanes:
    """The log weights of a vector of rows under cluster `k`."""
    for j in range(chain.q):
        store(chain.centre, j, 0, splat(chain.locations[k, j]))
        spread = chain.spreads[k * chain.varying, j]
        store(chain.scale, j, 0, load(chain.root_multiplier, at) * spread)
    return walk(chain, at, TO_WEIGHTS)


@helper
def _draw_spare(chain: Chain, at: int, k: int) -> None:
    draw_from_prior(chain, k)
    store(chain.log_likelihoods, k, 0, weigh(chain, at, k))


@helper
def _exponentiate(chain: Chain, count: int) -> None:
    logs, top = chain.log_likelihoods, splat(-FAR)
    for k in range(count):
        top = maximum(load(logs, k, 0), top)
    for k in range(count):
        store(chain.likelihoods, k, 0, exp(load(logs, k, 0) - top))


@helper
def _swap(chain: Chain, first: int, second: int) -> None:
    swap_parameters(chain, first, second)
    swap_rows(chain.log_likelihoods, first, second)


@helper
def _reseat(chain: Chain, at: int, lane: int) -> bool:
    """Draw one row's cluster, reusing the spare ones (Favaro and Teh 2013); whether it may have
    moved."""
    sizes, count, own = chain.sizes, chain.n_clusters[0], chain.labels[at + lane]
    sizes[own] -= 1
    alone = sizes[own] == 0
    if alone:  # its cluster takes the place of a spare one
        count = close(chain, own)
        swap_rows(chain.log_likelihoods, own, count)
        _swap(chain, count + 1 + below(chain, SPARE_CLUSTERS), count + SPARE_CLUSTERS)
        _exponentiate(chain, count + SPARE_CLUSTERS)
    chances, likelihoods, discount = chain.chances, chain.likelihoods, chain.process[0]
    opening = opening_weight(chain, count) / SPARE_CLUSTERS
    for k in range(count + SPARE_CLUSTERS):
        chances[k] = likelihoods[k, lane] * (sizes[k] - discount if k < count else opening)
    chosen = choose(chain, count + SPARE_CLUSTERS)
    if chosen >= count:
        _swap(chain, chosen, count)
        chosen, chain.n_clusters[0] = count, count + 1
        _draw_spare(chain, at, count + SPARE_CLUSTERS)
        _exponentiate(chain, count + 1 + SPARE_CLUSTERS)
    chain.labels[at + lane] = chosen
    sizes[chosen] += 1
    return bool(alone or chosen != own)


@Kernel
def reseat_rows(chain: Chain) -> int:
    """Gibbs sampling of each row's cluster given its ranks; its latents follow it."""
    anything_hidden, present = 0, chain.by_row
    for j in range(chain.q):
        anything_hidden |= chain.hidden[j]
    for at in range(0, chain.n, WIDTH):
        store(present, 0, 0, splat(0.0))
        if anything_hidden:
            gather(chain, at)
            store(present, 0, 0, walk(chain, at, TO_RANKS))
        count, moved = chain.n_clusters[0], 0
        for k in range(count):
            store(chain.log_likelihoods, k, 0, weigh(chain, at, k))
        for k in range(count, count + SPARE_CLUSTERS):
            _draw_spare(chain, at, k)
        _exponentiate(chain, count + SPARE_CLUSTERS)
        for lane in range(min(WIDTH, chain.n - at)):
            # No row enters a state of negligible weight by this move, so none may leave one.
            if present[0, lane] > -FAR and _reseat(chain, at, lane):
                moved |= 1 << lane
        if moved and anything_hidden:
            gather(chain, at)
            walk(chain, at, TO_LATENTS)
            for lane in range(WIDTH):
                if moved >> lane & 1:
                    for j in range(chain.q):
                        chain.latents[j, at + lane] = chain.trial[j, lane]
    return 0
