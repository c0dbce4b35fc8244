"""Metropolis moves of rows between clusters, which weigh exactly only the rows proposed to move.

Reseating weighs every row under every cluster, though most rows stay. Here the few that might move
wait in the spare vector past the last row, and are weighed sixteen at a time. As in `ranked`, their
latents keep their ranks.
"""

import math

from latentia.numerics.kernels import Kernel, helper
from latentia.numerics.lanes import WIDTH, exp, if_observed, load, maximum, splat, store, where_less
from latentia.pitman_yor.chain import Chain
from latentia.pitman_yor.clusters import close, draw_from_prior, opening_weight, swap_parameters
from latentia.pitman_yor.latents import gather
from latentia.pitman_yor.model import FAR
from latentia.pitman_yor.normal import Lanes, minimum
from latentia.pitman_yor.ranked import TO_LATENTS, TO_RANKS, ordered_bounds, walk
from latentia.pitman_yor.variates import choose, gamma, uniform

# The normal mass above x is roughly exp(-_BEND * max(x + _REACH, 0) ** 2), and an answer leaves
# roughly the share _UNEXPLAINED of its latent's variance. These set the speed, never the posterior.
_BEND, _REACH, _UNEXPLAINED = 0.3, 1.55, 0.6
_LEAST_GUESS = -30.0
_OPENERS = 64  # about so many rows try a new cluster in one pass, and at most a quarter
# Rows of `by_row`, one vector long: two for the rows in hand, and three for those that wait.
_OWN, _TARGET, _LEVEL, _PRESENT, _PROPOSED = range(5)


@helper
def _enqueue(chain: Chain, lane: int, row: int, target: int, log_odds: float) -> None:
    """Let a row wait to join `target`, with these odds beside the ratio of its weights."""
    place = len(chain.labels) - WIDTH + lane
    chain.members[lane], chain.sides[lane] = row, target
    chain.by_row[_LEVEL, lane] = math.log(uniform(chain)) - log_odds
    chain.labels[place] = chain.labels[row]
    chain.root_multiplier[place] = chain.root_multiplier[row]
    for array in (chain.values, chain.low, chain.high, chain.role, chain.latents):
        for j in range(len(array)):
            array[j, place] = array[j, row]


@helper
def _weigh_waiting(chain: Chain, waiting: int) -> None:
    """The waiting rows' weights where they are and where they would go; `trial` gets their latents
    there."""
    at = len(chain.labels) - WIDTH
    for goal, row in ((TO_RANKS, _PRESENT), (TO_LATENTS, _PROPOSED)):
        gather(chain, at)
        store(chain.by_row, row, 0, walk(chain, at, goal))
        for lane in range(waiting):
            chain.labels[at + lane] = chain.sides[lane]


@helper
def _accepts(chain: Chain, lane: int, log_odds: float) -> bool:
    """No row enters a state of negligible weight by these moves, so none may leave one."""
    present, proposed = chain.by_row[_PRESENT, lane], chain.by_row[_PROPOSED, lane]
    return bool(present > -FAR and proposed - present + log_odds > chain.by_row[_LEVEL, lane])


@helper
def _move(chain: Chain, lane: int, target: int) -> None:
    row = chain.members[lane]
    chain.sizes[chain.labels[row]] -= 1
    chain.sizes[target] += 1
    chain.labels[row] = target
    for j in range(chain.q):
        chain.latents[j, row] = chain.trial[j, lane]


@helper
def _prepare_guesses(chain: Chain) -> None:
    """Put the latents' rough conditional SDs in `by_latent[0]`, and log spreads in `means`."""
    for j in range(chain.q):
        variance = chain.factor[j, j] ** 2
        for m in range(chain.n_continuous, j):
            variance += _UNEXPLAINED * chain.factor[j, m] ** 2
        chain.by_latent[0, j] = math.sqrt(variance)
    for j in range(chain.n_continuous):
        for k in range(chain.n_clusters[0]):
            chain.means[j, k] = math.log(chain.spreads[k * chain.varying, j])


@helper
def _guess(chain: Chain, at: int, k: int) -> Lanes:
    """Roughly the log weights of a vector of rows under cluster `k`, from their answers alone: a
    `walk` with each latent at its mean, and without special functions."""
    factor, errors, root = chain.factor, chain.errors, load(chain.root_multiplier, at)
    cost, rival, inverse_root = splat(0.0), splat(-FAR), 1.0 / root
    for j in range(chain.q):
        pull, sd = splat(0.0), chain.by_latent[0, j]
        for m in range(j):
            pull += factor[j, m] * load(errors, m, 0)
        if j < chain.n_continuous:
            value, spread = load(chain.values, j, at), chain.spreads[k * chain.varying, j]
            gap = (value - chain.locations[k, j]) * inverse_root * (1 / spread) - pull
            error = if_observed(value, gap * (1 / sd))
            cost += if_observed(value, 0.5 * error * error + chain.means[j, k])
        else:
            if j == chain.first_rival[j]:
                rival = splat(-FAR)
            low, high = ordered_bounds(chain, j, at, rival)
            mean, inverse = chain.locations[k, j] + pull * root, inverse_root * (1 / sd)
            up = maximum((low - mean) * inverse + _REACH, 0.0)
            down = maximum((mean - high) * inverse + _REACH, 0.0)
            cost += _BEND * (up * up + down * down)
            error = 2 * _BEND * (up - down)
            rival = maximum(rival, mean + sd * error * root)
        store(errors, j, 0, error * (factor[j, j] / sd))
    return 0.0 - cost


@helper
def _propose(chain: Chain, at: int) -> None:
    """A Metropolised Gibbs step (Liu 1996) for a vector of rows, under the guesses and the log
    shares in `chances`. A `_TARGET` past the last cluster means that the row stays."""
    count, rows = chain.n_clusters[0], chain.by_row
    logs, others = chain.log_likelihoods, chain.likelihoods
    for lane in range(WIDTH):
        rows[_OWN, lane], rows[_TARGET, lane] = chain.labels[at + lane], uniform(chain)
    own, mark = load(rows, _OWN, 0), load(rows, _TARGET, 0)
    top, whole, staying, target = splat(-FAR), splat(0.0), splat(0.0), splat(0.0)
    for k in range(count):
        store(logs, k, 0, _guess(chain, at, k))
        top = maximum(load(logs, k, 0), top)
    for k in range(count):
        store(logs, k, 0, maximum(load(logs, k, 0) - top, _LEAST_GUESS))
        chance = exp(load(logs, k, 0) + chain.chances[k])
        store(others, k, 0, where_less((own - k) * (own - k), 0.5, 0.0, chance))
        whole += chance
        staying += chance - load(others, k, 0)
    for k in range(count):
        mark -= load(others, k, 0) / (whole - minimum(staying, load(others, k, 0)))
        target += where_less(mark, 0.0, 0.0, 1.0)
    store(rows, _TARGET, 0, target)


@helper
def _exchange_waiting(chain: Chain, waiting: int) -> None:
    _weigh_waiting(chain, waiting)
    for lane in range(waiting):
        if _accepts(chain, lane, 0.0) and chain.sizes[chain.labels[chain.members[lane]]] > 1:
            _move(chain, lane, chain.sides[lane])


@Kernel
def exchange_rows(chain: Chain) -> int:
    """Offer each row another occupied cluster by a guess at its weights, and correct for the guess
    (delayed acceptance, Christen and Fox 2005). Given the clusters' shares, which are drawn first,
    the rows are independent, but that none may leave a cluster empty."""
    count, logs, waiting = chain.n_clusters[0], chain.log_likelihoods, 0
    _prepare_guesses(chain)
    for k in range(count):
        chain.chances[k] = math.log(gamma(chain, chain.sizes[k] - chain.process[0]))
    for at in range(0, chain.n if count > 1 else 0, WIDTH):
        _propose(chain, at)
        for lane in range(min(WIDTH, chain.n - at)):
            row, target = at + lane, int(chain.by_row[_TARGET, lane])
            if target < count:
                guessed = logs[target, lane] - logs[chain.labels[row], lane]
                _enqueue(chain, waiting, row, target, -guessed)
                waiting = (waiting + 1) % WIDTH
                if not waiting:
                    _exchange_waiting(chain, WIDTH)
    _exchange_waiting(chain, waiting)
    return 0


@helper
def _log_opening_odds(chain: Chain, others: int, tried: float) -> float:
    """Of a row opening a cluster beside so many others, when this share of the rows try to."""
    return math.log(
        opening_weight(chain, others) / (tried * (chain.n - 1 - others * chain.process[0]))
    )


@helper
def _open_waiting(chain: Chain, waiting: int, tried: float) -> None:
    if waiting:
        _weigh_waiting(chain, waiting)
    for lane in range(waiting):
        count = chain.n_clusters[0]
        if _accepts(chain, lane, _log_opening_odds(chain, count, tried)):
            swap_parameters(chain, chain.sides[lane], count)
            _move(chain, lane, count)
            chain.n_clusters[0] += 1


@helper
def _offer_company(chain: Chain, row: int, tried: float) -> None:
    """Propose by the urn's weights that a row that is alone joins another cluster."""
    own, count = chain.labels[row], chain.n_clusters[0]
    for k in range(count):
        chain.chances[k] = (k != own) * (chain.sizes[k] - chain.process[0])
    target = choose(chain, count)
    _enqueue(chain, 0, row, target, -_log_opening_odds(chain, count - 1, tried))
    _weigh_waiting(chain, 1)
    if _accepts(chain, 0, 0.0):
        _move(chain, 0, target)
        close(chain, own)


@Kernel
def open_or_close(chain: Chain) -> int:
    """Some rows try a new cluster from the prior, and those that are alone try an occupied one
    (Neal 2000, algorithm 7, thinned)."""
    tried, waiting = min(0.25, _OPENERS / chain.n), 0
    for row in range(chain.n):
        size = chain.sizes[chain.labels[row]]
        if size == 1:
            _open_waiting(chain, waiting, tried)
            _offer_company(chain, row, tried)
            waiting = 0
        elif uniform(chain) < tried:
            draft = len(chain.sizes) - WIDTH + waiting
            draw_from_prior(chain, draft)
            _enqueue(chain, waiting, row, draft, 0.0)
            waiting += 1
            # Rows wait only while their going cannot leave another alone.
            if waiting == WIDTH or size <= WIDTH + 1:
                _open_waiting(chain, waiting, tried)
                waiting = 0
    _open_waiting(chain, waiting, tried)
    return 0
