"""On large data starts race on a subsample: which units it holds, and which optima go on."""

import numpy as np

from latentia.arrays import Array
from latentia.data.sample import Sample
from latentia.engine.ascent import Runs
from latentia.engine.batch import BATCH, Batch, LocalSource
from latentia.engine.model import Model
from latentia.engine.standings import FAILED, SAME_OPTIMUM, THIN, faults, ranking
from latentia.engine.starts import make_starts

_FEWEST_UNITS = 30
_ODD_SHARE = 0.05
_MOST_FINALISTS, _MOST_THIN_FINALISTS = 12, 2
_NOISE = 1.0  # a lead of this many times sqrt(cells) on the subsample is beyond sampling error


def screening_size(model: Model, n_cases: int) -> int:
    """How many cases the starts are screened on."""
    size = min(max(2_500, 15 * model.n_parameters, n_cases // 32), BATCH // 2)
    return n_cases if n_cases <= 2 * size else size


def subsample(
    whole: LocalSource, size: int, base: Array | None, rng: np.random.Generator
) -> Sample:
    """About `size` cases' worth of units, with weights that correct for how they were drawn.

    Heavy units are the likelier, so that rare response patterns do not crowd out common ones.
    Given the `base` of the starts, the units that fit a first start worst are all taken too: a
    small, distant class can be worth much likelihood, and chance would often leave it out.
    """
    sample = whole.sample
    count = max(size * sample.n_units / sample.n_cases, _FEWEST_UNITS)
    chances = sample.weights * (count / sample.weights.sum())
    # A stream of its own: data simulated with the user's seed would share the parent's first
    # numbers, and the subsample could then hold a single class.
    (own,) = rng.spawn(1)
    chosen, weights = own.random(sample.n_units) < chances, np.maximum(chances, 1)
    if base is not None:
        odd = _odd_units(whole, np.flatnonzero(chosen), base, int(_ODD_SHARE * count), own)
        chosen[odd], weights[odd] = True, chances[odd]
    units = np.flatnonzero(chosen)
    return sample.take(units).with_weights(weights[units])


def _odd_units(
    whole: LocalSource, drawn: Array, base: Array, count: int, rng: np.random.Generator
) -> Array:
    """The `count` units with the least log-likelihood per case under a start from `drawn`."""
    sample = whole.sample
    few = sample.take(drawn[:: 1 + len(drawn) * sample.n_cases // (1_000 * sample.n_units)])
    (theta,) = make_starts(Batch(whole.model, few), base, 1, rng, 1)
    values = whole.unit_log_likelihoods(theta)
    if values is None or count >= len(values):
        return drawn[:0]
    if sample.case_starts is not None:
        sizes = np.ones(sample.n_cases) if sample.repeats is None else sample.repeats
        values /= np.add.reduceat(sizes, sample.case_starts[:-1])
    return np.argpartition(values, count)[:count]


def finalists(heats: Runs, n_cells: float, start: Array | None) -> tuple[Array, Array]:
    """The best distinct optima of the subsample, and for each start which one it led to, or -1.

    A class that is thin here need not be in all the data, so such optima have places of their own.
    """
    values, order, own = heats.log_likelihoods, ranking(heats), faults(heats)
    leaders, chosen = np.full(len(values), -1), list[int]()
    places, best = min(3 + len(values) // 10, _MOST_FINALISTS), values[order[0]]
    for run in order[own[order] != FAILED]:
        room = places + _MOST_THIN_FINALISTS * (own[run] == THIN and values[run] > best)
        if chosen and abs(values[chosen[-1]] - values[run]) <= SAME_OPTIMUM * n_cells:
            leaders[run] = len(chosen) - 1
        elif len(chosen) < room and best - values[run] < _NOISE * n_cells**0.5:
            leaders[run] = len(chosen)
            chosen.append(run)
    thetas = heats.thetas[chosen or [0]]
    if start is not None:
        leaders[0], thetas = len(thetas), np.vstack([thetas, start])
    return thetas, leaders
