"""On large data starts race on a subsample: which units it holds, and which optima go on."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from latentia.arrays import Array
from latentia.data.sample import Sample, has_gaps, is_observed
from latentia.engine.ascent import CONVERGED, Runs
from latentia.engine.batch import BATCH, Batch, LocalSource
from latentia.engine.model import Model
from latentia.engine.runners import Runners
from latentia.engine.standings import SAME_OPTIMUM, THIN, UNUSABLE, at_best, faults, ranking
from latentia.engine.starts import make_starts

_LARGEST = BATCH // 2
_FEWEST_UNITS = 30
_ODD_SHARE = 0.05
_UNITS_PER_COLUMN = 100
_MOST_RERUN = 3
_MOST_FINALISTS, _MOST_THIN_FINALISTS = 12, 2
_NOISE = 1.0  # a lead of this many times sqrt(cells) on the subsample is beyond sampling error
_ALIKE = 10.0  # about the variance of the difference between two fits' log-likelihoods


def screening_sizes(model: Model, n_cases: int) -> list[int]:
    """How many cases the starts race on: at first, and if that is not `conclusive`."""
    first = min(max(2_500, 15 * model.n_parameters, n_cases // 32), _LARGEST)
    first, second = (n_cases if n_cases <= 2 * size else size for size in (first, _LARGEST))
    return [first, second] if 2 * first < second else [first]


def conclusive(heats: Runs, n_cells: float) -> bool:
    """Whether the subsample's best optimum stands clear of the others.

    If not, as with one class too many, what decides among the maxima is too fine for the subsample
    to show, and the best of all the data need not be near any that it has.
    """
    values, reached = heats.log_likelihoods, at_best(heats, n_cells)
    close = ~reached & (values > values[ranking(heats)[0]] - _NOISE * n_cells**0.5)
    return CONVERGED not in heats.states[close] and bool(close.sum() <= reached.sum())


def subsample(
    whole: LocalSource, size: int, base: Array | None, rng: np.random.Generator
) -> Sample:
    """About `size` cases' worth of units, with weights that correct for how they were drawn.

    Heavy units are the likelier, so that rare response patterns do not crowd out common ones, and
    so are those that a rare covariate level or a sparse column rests on. Given the `base` of the
    starts, the units that fit a first start worst are all taken too: a small, distant class can be
    worth much likelihood, and chance would often leave it out.
    """
    sample = whole.sample
    count = max(size * sample.n_units / sample.n_cases, _FEWEST_UNITS)
    weights = sample.weights * (count / sample.weights.sum())
    chances = np.maximum(weights, min(_UNITS_PER_COLUMN, count / 10) * _leverages(sample))
    # A stream of its own: data simulated with the user's seed would share the parent's first
    # numbers, and the subsample could then hold a single class.
    (own,) = rng.spawn(1)
    draws = own.random(sample.n_units)
    if base is not None:
        drawn = np.flatnonzero(draws < chances)
        chances[_odd_units(whole, drawn, base, int(_ODD_SHARE * count), own)] = 1.0
    units = np.flatnonzero(draws < chances)
    return sample.take(units).with_weights(weights[units] / np.minimum(chances[units], 1))


def _leverages(sample: Sample) -> Array | float:
    """The largest share that each unit has of a design column's squares, or of the answers in a
    column that most leave blank."""
    rows, gapped = sample.row_starts, sample.incomplete
    cases = {name: own for name, own in sample.cases.items() if own.ndim > 1 or name in gapped}
    levels = (
        (sample.units, None),
        (cases, sample.case_starts),
        (sample.rows, None if rows is None else rows[sample.case_bounds]),
    )
    largest: Array | float = 0.0
    for arrays, starts in levels:
        for amounts in (own for array in arrays.values() for own in _information(array)):
            if starts is not None:
                amounts = np.diff(np.append(0, amounts.cumsum())[starts])
            largest = np.maximum(largest, amounts / max(amounts.sum(), 1e-300))
    return largest


def _information(array: Array) -> Iterator[Array]:
    if array.ndim > 1:
        for column in array.reshape(len(array), -1).T:
            yield np.square(column, out=np.zeros(len(column)), where=np.isfinite(column))
    elif has_gaps(array) and 2 * np.count_nonzero(seen := is_observed(array)) < len(array):
        yield seen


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


class Finalists(NamedTuple):
    """The points that go on from a subsample to more of the data."""

    thetas: Array
    origins: Array
    """The start that each came from."""
    leaders: Array
    """For each start, the finalist that it led to, or -1."""

    def with_start(self, start: Array | None) -> "Finalists":
        """These and the given start, the first of all, which goes on as it was given."""
        if start is None:
            return self
        leaders = np.append(len(self.thetas), self.leaders[1:])
        return Finalists(np.vstack([self.thetas, start]), np.append(self.origins, 0), leaders)


def finalists(heats: Runners, n_cells: float, sort: bool) -> Finalists:
    """The best distinct optima of the subsample.

    One that has run off to a separation or a collapse there might never come back, so some of its
    starts are also run afresh. To `sort` their classes now most often spares a pass over all the
    data to sort the winner's.
    """
    chosen, leaders = _distinct_optima(heats.runs, n_cells)
    if not chosen:
        return Finalists(heats.starts[:1], np.zeros(1, int), leaders)
    thetas, afresh = heats.runs.thetas[chosen], list[int]()
    for place, run in enumerate(chosen):
        stats = heats.evaluated(run)[1]
        kinds = {problem.kind for problem in heats.model.problems(thetas[place], stats)}
        if kinds & {"separation", "unsupported"} or (place == 0 and "degenerate" in kinds):
            afresh += np.flatnonzero(leaders == place).tolist()
        if sort:
            thetas[place] = heats.model.in_order(thetas[place], stats)
    afresh = afresh[:_MOST_RERUN]
    leaders[afresh] = len(thetas) + np.arange(len(afresh))
    return Finalists(np.vstack([thetas, heats.starts[afresh]]), np.array(chosen + afresh), leaders)


def _distinct_optima(heats: Runs, n_cells: float) -> tuple[list[int], Array]:
    """The runs that go on, and for each run the place among them of its optimum, or -1.

    A class that is thin here need not be in all the data, so such optima get extra places.
    """
    values, order, own = heats.log_likelihoods, ranking(heats), faults(heats)
    firsts, optima, best = np.full(len(values), -1), list[int](), values[order[0]]
    for run in order[own[order] != UNUSABLE]:
        if optima and abs(values[optima[-1]] - values[run]) <= SAME_OPTIMUM * n_cells:
            firsts[run] = optima[-1]
        elif best - values[run] < _NOISE * n_cells**0.5:
            firsts[run] = run
            optima.append(run)
    thin = [run for run in optima if own[run] == THIN and values[run] > best]
    others = _varied_first(heats.signatures, [run for run in optima if run not in thin])
    places = min(3 + len(values) // 10, _MOST_FINALISTS)
    chosen = (others[:places] + thin)[: places + _MOST_THIN_FINALISTS]
    leaders = np.full(len(values), -1)
    for place, run in enumerate(chosen):
        leaders[firsts == run] = place
    return chosen, leaders


def _varied_first(signatures: Array, runs: list[int]) -> list[int]:
    """The runs in order, but last those that fit the rows much as an earlier one does. Where the
    likelihood is flat, these would take every place."""
    varied, alike = list[int](), list[int]()
    for run in runs:
        distances = np.square(signatures[varied] - signatures[run]).sum(axis=1)
        (alike if (distances < _ALIKE).any() else varied).append(run)
    return varied + alike
