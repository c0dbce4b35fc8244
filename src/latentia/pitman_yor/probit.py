"""Move one discrete latent's locations and correlations with that latent integrated out.

Given the other latents its answers follow a probit regression on them. Where clusters are nearly
unanimous the answers say little about these parameters, yet the latent's values would pin them.
"""

import math

from latentia.numerics.kernels import Kernel, helper
from latentia.numerics.lanes import WIDTH, add_to, head, load, log, splat, store, total, where_less
from latentia.numerics.linalg import copy, fill, row_sum
from latentia.pitman_yor.chain import Chain
from latentia.pitman_yor.latents import bounds, expected_error, redraw, standardise
from latentia.pitman_yor.model import FAR
from latentia.pitman_yor.normal import NEGLIGIBLE, interval
from latentia.pitman_yor.variates import below, gamma, normal, uniform

# Rows of `by_row`; the first four are in standard deviations.
_LOW, _HIGH, _MEAN, _SHIFT, _PRESENT, _PROPOSED, _CENTRE = range(7)
# Rows of `by_latent`: the slopes, the diagonal of the other latents' own precision matrix, and the
# proposed changes to the slopes.
_SLOPE, _OTHER, _CHANGE = range(3)
_ROUNDS, _RENEWALS = 2, 2


@helper
def _log_masses(chain: Chain, j: int, step: float, variance: float) -> float:
    """The answers' log likelihood with `step` times `_SHIFT` added to the mean; by row too."""
    rows, inverse, summed = chain.by_row, 1 / math.sqrt(variance), splat(0.0)
    for at in range(0, chain.n, WIDTH):
        mean = load(rows, _MEAN, at) + step * load(rows, _SHIFT, at)
        low, high = load(rows, _LOW, at) - mean, load(rows, _HIGH, at) - mean
        mass = interval(low * inverse, high * inverse, chain.two_sided[j])[2]
        logs = head(where_less(mass, NEGLIGIBLE, -FAR, log(mass)), chain.n - at)
        store(rows, _PROPOSED, at, logs)
        summed += logs
    return float(total(summed))


@helper
def _step(chain: Chain, rows: int, widest: float) -> float:
    """A symmetric step, on any scale from what so many rows can resolve up to `widest`."""
    return float(normal(chain) * widest * (1.5 / (widest * math.sqrt(rows))) ** uniform(chain))


@helper
def _move_locations(chain: Chain, j: int, variance: float) -> None:
    """One Metropolis step for every cluster at once; `_PRESENT` follows."""
    rows, labels, count = chain.by_row, chain.labels, chain.n_clusters[0]
    steps, gains, prior = chain.by_cluster[0], chain.by_cluster[1], chain.location_variances[j]
    for k in range(count):
        steps[k] = _step(chain, chain.sizes[k], 1 + math.sqrt(prior))
        gains[k] = -steps[k] * (chain.locations[k, j] + steps[k] / 2) / prior
    for i in range(chain.n):
        rows[_SHIFT, i] = steps[labels[i]] / chain.root_multiplier[i]
    _log_masses(chain, j, 1.0, variance)
    for i in range(chain.n):
        gains[labels[i]] += rows[_PROPOSED, i] - rows[_PRESENT, i]
    for k in range(count):
        gains[k] = gains[k] > math.log(uniform(chain))
        chain.locations[k, j] += gains[k] * steps[k]
    for i in range(chain.n):
        if gains[labels[i]]:
            rows[_MEAN, i] += rows[_SHIFT, i]
            rows[_PRESENT, i] = rows[_PROPOSED, i]


@helper
def _log_prior(chain: Chain, j: int, variance: float) -> float:
    """Of the correlations, with this residual variance and the changes added to the slopes."""
    terms, value = chain.by_latent, math.log(variance)
    for m in range(chain.q):
        if m != j:
            slope = terms[_SLOPE, m] + terms[_CHANGE, m]
            value += math.log(terms[_OTHER, m] + slope * slope / variance)
    return float(-(chain.q + 1) / 2 * value)


@helper
def _stretch(chain: Chain, variance: float) -> tuple[float, float]:
    """Propose to scale all slopes, by a walk on the log odds of the residual variance, which leaves
    a near-singular state. Returns the new variance and the log Jacobian."""
    odds = math.exp(3 * _step(chain, chain.n, 1.0))
    left = variance * odds / (variance * odds + 1 - variance)
    factor = math.sqrt(left / (variance * odds))
    for m in range(chain.q):
        chain.by_latent[_CHANGE, m] = (factor - 1) * chain.by_latent[_SLOPE, m]
    return left, (chain.q - 1) * math.log(factor) + math.log(left / variance)


@helper
def _renew(chain: Chain, j: int, variance: float, share: float) -> float:
    """Propose this share of the slopes afresh from the prior, under which, in residual standard
    deviations, they are independent Student variates. Returns the new variance."""
    terms, explained = chain.by_latent, 0.0
    for m in range(chain.q):
        terms[_CHANGE, m] = terms[_SLOPE, m] / math.sqrt(variance)
        if m != j and uniform(chain) < share:
            scale = math.sqrt(terms[_OTHER, m] / (2 * gamma(chain, chain.q / 2)))
            terms[_CHANGE, m] = scale * normal(chain)
    for m in range(chain.q):
        for r in range(chain.q):
            explained += terms[_CHANGE, m] * chain.correlation[m, r] * terms[_CHANGE, r]
    for m in range(chain.q):
        terms[_CHANGE, m] = terms[_CHANGE, m] / math.sqrt(1 + explained) - terms[_SLOPE, m]
    return 1 / (1 + explained)


@helper
def _fit(chain: Chain) -> None:
    """Put what the changes add to each row's mean in `_SHIFT`."""
    for at in range(0, chain.n, WIDTH):
        fitted = splat(0.0)
        for m in range(chain.q):
            if chain.by_latent[_CHANGE, m]:
                fitted += chain.by_latent[_CHANGE, m] * load(chain.residuals, m, at)
        store(chain.by_row, _SHIFT, at, fitted)


@helper
def _adopt(chain: Chain, j: int) -> None:
    """Add the changes to the slopes; the correlations and the rows' means follow."""
    terms, correlation = chain.by_latent, chain.correlation
    for r in range(chain.q):
        if r != j:
            terms[_SLOPE, r] += terms[_CHANGE, r]
            for m in range(chain.q):
                correlation[j, r] += terms[_CHANGE, m] * correlation[m, r]
            correlation[r, j] = correlation[j, r]
    for at in range(0, chain.n, WIDTH):
        add_to(chain.by_row, _MEAN, at, load(chain.by_row, _SHIFT, at))


@helper
def _move_slopes(chain: Chain, j: int, variance: float, first: int, last: int) -> float:
    """Metropolis steps from `first` to before `last`; the new residual variance. The first q move
    the slope on each other latent and the slopes' common scale; later ones renew the slopes."""
    changes, present = chain.by_latent[_CHANGE], row_sum(chain.by_row, _PRESENT, 0, chain.n)
    for m in range(first, last if chain.q > 1 else 0):
        fill(changes, 0.0)
        prior, log_jacobian = _log_prior(chain, j, variance), 0.0
        if m >= chain.q:
            left = _renew(chain, j, variance, 0.5 ** (m - chain.q))
        elif m == j:
            left, log_jacobian = _stretch(chain, variance)
        else:
            changes[m] = _step(chain, chain.n, 1.0)
            left = variance - changes[m] * (2 * chain.correlation[j, m] + changes[m])
        if left < 1e-12:
            continue
        _fit(chain)
        proposed = _log_masses(chain, j, 1.0, left)
        gain = _log_prior(chain, j, left) - prior + log_jacobian if m < chain.q else 0.0
        if proposed + gain - present > math.log(uniform(chain)):
            present, variance = proposed, left
            _adopt(chain, j)
    return variance


@helper
def _regress(chain: Chain, j: int) -> float:
    """Set up latent `j`'s regression on the others, and return its residual variance."""
    rows, precision = chain.by_row, chain.precision
    for at in range(0, chain.n, WIDTH):
        standardise(chain, at, chain.residuals, at)
        low, high = bounds(chain, j, at)
        centre, scale = load(chain.centre, j, 0), load(chain.scale, j, 0)
        store(rows, _LOW, at, (low - centre) / scale)
        store(rows, _HIGH, at, (high - centre) / scale)
        store(rows, _MEAN, at, expected_error(chain, j, chain.residuals, at))
        store(rows, _SHIFT, at, splat(0.0))
        store(rows, _CENTRE, at, centre)
    for m in range(chain.q):
        chain.by_latent[_SLOPE, m] = -precision[j, m] / precision[j, j] if m != j else 0.0
        chain.by_latent[_OTHER, m] = precision[m, m] - precision[j, m] ** 2 / precision[j, j]
    return float(1 / precision[j, j])


@helper
def _measure(chain: Chain, j: int, variance: float) -> bool:
    """Fill `_PRESENT`. No proposal enters a state of negligible mass, so none may leave one."""
    movable = _log_masses(chain, j, 0.0, variance) > -FAR
    copy(chain.by_row[_PROPOSED], chain.by_row[_PRESENT])
    return movable


@helper
def _restore(chain: Chain, j: int, variance: float) -> None:
    """Draw the latent that was integrated out."""
    for at in range(0, chain.n, WIDTH):
        root = load(chain.root_multiplier, at)
        mean = load(chain.by_row, _CENTRE, at) + root * load(chain.by_row, _MEAN, at)
        redraw(chain, j, at, mean, root * math.sqrt(variance))


@helper
def _any_discrete(chain: Chain) -> int:
    return chain.n_continuous + below(chain, chain.q - chain.n_continuous)


@Kernel
def draw_probit(chain: Chain) -> int:
    """For one discrete latent taken at random, which is then redrawn; `factorise` must follow."""
    j = _any_discrete(chain)
    variance = _regress(chain, j)
    for _ in range(_ROUNDS):
        if not _measure(chain, j, variance):
            return 0
        _move_locations(chain, j, variance)
        variance = _move_slopes(chain, j, variance, 0, chain.q)
    _restore(chain, j, variance)
    return 0


@Kernel
def renew_slopes(chain: Chain) -> int:
    """Propose one discrete latent's slopes from their prior. That costs little, and frees the
    correlations of a latent on which every cluster is unanimous; `factorise` must follow."""
    j = _any_discrete(chain)
    variance = _regress(chain, j)
    if _measure(chain, j, variance):
        left = _move_slopes(chain, j, variance, chain.q, chain.q + _RENEWALS)
        if left != variance:
            _restore(chain, j, left)
    return 0
