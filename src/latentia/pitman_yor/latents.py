"""Updates of the latents behind discrete answers and missing cells."""

import math

from latentia.arrays import Matrix
from latentia.numerics.kernels import Kernel, helper
from latentia.numerics.lanes import WIDTH, if_observed, load, maximum, splat, store, where_less
from latentia.pitman_yor.chain import Chain
from latentia.pitman_yor.model import FAR
from latentia.pitman_yor.normal import NEGLIGIBLE, Lanes, interval, minimum, quantile
from latentia.pitman_yor.variates import truncated_normal, uniform


@helper
def gather(chain: Chain, at: int) -> None:
    """Fill `centre` and `scale` with the own cluster's parameters for a vector of rows."""
    centre, scale, locations, spreads = chain.centre, chain.scale, chain.locations, chain.spreads
    q, n_continuous, varying = chain.q, chain.n_continuous, chain.varying
    for lane in range(WIDTH):
        k = chain.labels[at + lane]
        for j in range(q):
            centre[j, lane] = locations[k, j]
        for j in range(n_continuous):
            scale[j, lane] = spreads[k * varying, j]
    for j in range(q):
        root = load(chain.root_multiplier, at)
        store(scale, j, 0, root * load(scale, j, 0) if j < n_continuous else root)


@helper
def standardise(chain: Chain, at: int, target: Matrix, place: int) -> None:
    """Write a vector of rows' residuals, in standard deviations, from column `place` on."""
    gather(chain, at)
    for j in range(chain.q):
        gap = load(chain.latents, j, at) - load(chain.centre, j, 0)
        store(target, j, place, gap / load(chain.scale, j, 0))


@helper
def bounds(chain: Chain, j: int, at: int) -> tuple[Lanes, Lanes]:
    """The range in which latent `j` gives the rows' answers, the other latents being fixed."""
    rival, role = splat(-FAR), load(chain.role, j, at)
    for m in range(chain.first_rival[j], chain.last_rival[j]):
        if m != j:
            rival = maximum(rival, load(chain.latents, m, at))
    low = maximum(load(chain.low, j, at), where_less(0.0, role, rival, -FAR))
    return low, where_less(role, 0.0, rival, load(chain.high, j, at))


@helper
def expected_error(chain: Chain, j: int, errors: Matrix, place: int) -> Lanes:
    """The mean of latent `j`'s standardised residual given the others."""
    pull = splat(0.0)
    for m in range(chain.q):
        if m != j:
            pull += chain.precision[j, m] * load(errors, m, place)
    return pull * (-1 / chain.precision[j, j])


@helper
def redraw(chain: Chain, j: int, at: int, mean: Lanes, sd: Lanes) -> Lanes:
    """Draw latent `j` for a vector of rows from a normal truncated to their answers."""
    lanes = chain.likelihoods
    for lane in range(WIDTH):
        lanes[3, lane] = uniform(chain)
    low, high = bounds(chain, j, at)
    store(lanes, 0, 0, (low - mean) / sd)
    store(lanes, 1, 0, (high - mean) / sd)
    span = interval(load(lanes, 0, 0), load(lanes, 1, 0), chain.two_sided[j])
    store(lanes, 2, 0, span[2])
    store(lanes, 3, 0, quantile(span, load(lanes, 3, 0)))
    for lane in range(min(WIDTH, chain.n - at)):
        if lanes[2, lane] < NEGLIGIBLE:
            lanes[3, lane] = truncated_normal(chain, lanes[0, lane], lanes[1, lane])
    drawn = mean + sd * load(lanes, 3, 0)
    if j < chain.n_continuous:
        value = load(chain.values, j, at)
        drawn = if_observed(value, value) + (drawn - if_observed(value, drawn))
    else:
        drawn = minimum(maximum(drawn, low), high)
    store(chain.latents, j, at, drawn)
    return drawn


@Kernel
def draw_latents(chain: Chain) -> int:
    """Gibbs sampling of each unknown latent."""
    for at in range(0, chain.n, WIDTH):
        standardise(chain, at, chain.errors, 0)
        for j in range(chain.q):
            if chain.hidden[j]:
                centre, scale = load(chain.centre, j, 0), load(chain.scale, j, 0)
                mean = centre + scale * expected_error(chain, j, chain.errors, 0)
                drawn = redraw(chain, j, at, mean, scale * (1 / math.sqrt(chain.precision[j, j])))
                store(chain.errors, j, 0, (drawn - centre) / scale)
    return 0


@Kernel
def reflect_latents(chain: Chain) -> int:
    """Mirror discrete latents about their conditional means, where the answers allow it.

    This takes no special function. A random half of the latents move, as mirroring two of them
    would keep their product, and so their correlation, as it was.
    """
    for j in range(chain.n_continuous, chain.q):
        chain.by_latent[0, j] = uniform(chain)
    for at in range(0, chain.n, WIDTH):
        standardise(chain, at, chain.errors, 0)
        for j in range(chain.n_continuous, chain.q):
            if chain.by_latent[0, j] < 0.5:
                error, latent = load(chain.errors, j, 0), load(chain.latents, j, at)
                step = 2.0 * (expected_error(chain, j, chain.errors, 0) - error)
                low, high = bounds(chain, j, at)
                moved = latent + step * load(chain.scale, j, 0)
                inside = where_less(low, moved, where_less(moved, high, 1.0, 0.0), 0.0)
                store(chain.errors, j, 0, error + inside * step)
                store(chain.latents, j, at, where_less(0.0, inside, moved, latent))
    return 0


@Kernel
def shift_clusters(chain: Chain) -> int:
    """Move each cluster's location and its members' discrete latents by one common amount."""
    labels, latents, count = chain.labels, chain.latents, chain.n_clusters[0]
    slack, room = chain.by_row, chain.by_cluster
    for j in range(chain.n_continuous, chain.q):
        for at in range(0, chain.n, WIDTH):
            low, high = bounds(chain, j, at)
            store(slack, 0, at, low - load(latents, j, at))
            store(slack, 1, at, high - load(latents, j, at))
        for k in range(count):
            room[0, k], room[1, k] = -FAR, FAR
        for i in range(chain.n):
            k = labels[i]
            if slack[0, i] > room[0, k]:
                room[0, k] = slack[0, i]
            if slack[1, i] < room[1, k]:
                room[1, k] = slack[1, i]
        sd = math.sqrt(chain.location_variances[j])
        for k in range(count):
            old = chain.locations[k, j]
            if room[0, k] < room[1, k]:
                drawn = truncated_normal(chain, (old + room[0, k]) / sd, (old + room[1, k]) / sd)
                chain.locations[k, j] = sd * drawn
            room[2, k] = chain.locations[k, j] - old
        for i in range(chain.n):
            latents[j, i] += room[2, labels[i]]
    return 0
