"""The search for a free non-negative basis, which the engine's starts alone would not vary.

A relaxed fit, without the sign constraint, finds the span and bounds the tied model from above. Its
basis is turned to be non-negative and finished. Unless that comes close to the bound, the starts
are run again under the constraint, from that basis and from the starting one.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from latentia.arrays import Array
from latentia.data.sample import Sample
from latentia.engine.batch import LocalSource
from latentia.engine.model import Model
from latentia.engine.search import Settings, Solution, search
from latentia.engine.standings import SAME_OPTIMUM
from latentia.engine.tasks_source import PartitionSource
from latentia.measurement.low_rank import turning
from latentia.measurement.low_rank.bases import leading_axes
from latentia.measurement.low_rank.block import RELAXED, LowRank, Values

_RELAXED_PASSES, _RELAXED_TOL = 300, 1e-8


def search_again(
    model: Model, sample: Sample, settings: Settings, rng: np.random.Generator, start: Array
) -> Solution:
    """The whole search on other data. As for the real data, no earlier `start` is used."""
    (block,) = model.blocks
    assert isinstance(block, LowRank)
    return BasisSearch(model, block, sample, settings, rng).run()


class BasisSearch:
    """One search of `model`, whose only block is `block`, on a collapsed sample. Where that is
    a pilot, `source_of` gives all the data."""

    def __init__(
        self, model: Model, block: LowRank, sample: Sample, settings: Settings,
        rng: np.random.Generator, source_of: Callable[[Model], PartitionSource] | None = None,
    ) -> None:  # fmt: skip
        self._model, self._block, self._sample, self._settings = model, block, sample, settings
        self._rng, self._source_of = rng, source_of
        self._n_cells = source_of(model).n_cells() if source_of else model.n_cells(sample)
        self._same = SAME_OPTIMUM * self._n_cells

    def _search(self, model: Model, settings: Settings, start: Array | None = None) -> Solution:
        source = self._source_of(model) if self._source_of else None
        return search(model, self._sample, settings, self._rng, start, source, self._n_cells)

    def run(self) -> Solution:
        """The best fit, with its basis as near the starting one as the fit allows."""
        block, (relaxed, loose) = self._block, self._relaxed()
        found, near = [], False
        if (pilot := turning.turned(block, loose)) is not None:
            found.append(self._climb(self._theta(pilot, relaxed), 1, (0.4, 0.6)))
            near = self._near_bound(found[0], relaxed)
            others = relaxed.start_log_likelihoods[~relaxed.start_reached_best]
            if near and not (others > found[0].log_likelihood + self._same).any():
                return self._tidied(self._credited(found[0], relaxed))
        n_starts = len(relaxed.start_states)
        starts = [fit.theta for fit in found if n_starts > 1]
        if not near:
            image = turning.projected(block, loose) or block.unpack(block.initial())
            starts.append(self._theta(image, relaxed))
        found += [self._climb(start, n_starts, (0.6, 1.0)) for start in starts]
        return self._tidied(self._merged(found))

    def _stage(self, first: float, last: float, **changes: Any) -> Settings:
        return replace(self._settings.stage(first, last), **changes)

    def _relaxed(self) -> tuple[Solution, Values]:
        block, sample, settings = self._block, self._sample, self._settings
        axes = leading_axes(block.values(sample).T, sample.weights, block.rank)
        loose = replace(block, basis=axes, structure=RELAXED)
        rough = self._stage(
            0.0, 0.4, max_iter=min(settings.max_iter, _RELAXED_PASSES), tol=_RELAXED_TOL
        )
        found = self._search(replace(self._model, blocks=(loose,)), rough)
        return found, loose.unpack(found.theta[: loose.size])

    def _theta(self, own: Values, shares_from: Solution) -> Array:
        return np.concatenate([own.packed(), shares_from.theta[-self._model.structure.size :]])

    def _own(self, fit: Solution) -> Values:
        return self._block.unpack(fit.theta[: self._block.size])

    def _climb(self, start: Array, n_starts: int, stage: tuple[float, float]) -> Solution:
        """Search on the basis of `start`, and go on from any saddle that the best run stops at."""
        block, model = self._block, self._model
        settings = self._stage(*stage, n_starts=n_starts)
        fit = self._search(model, settings, start)
        for _ in range(2 * block.rank if block.structure != "scalar" else 0):
            own = turning.off_saddle(block, self._own(fit), fit.stats[: block.n_stats])
            if own is None or fit.n_iter >= settings.max_iter:
                break
            onward = replace(settings, n_starts=1, max_iter=settings.max_iter - fit.n_iter)
            better = self._search(model, onward, self._theta(own, fit))
            if better.log_likelihood <= fit.log_likelihood + self._same:
                break
            assert fit.history is not None and better.history is not None
            history = np.vstack([fit.history, better.history + np.array([fit.n_iter, 0])])
            better = replace(better, n_iter=fit.n_iter + better.n_iter, history=history)
            fit = self._credited(better, fit)
        return fit

    def _near_bound(self, fit: Solution, relaxed: Solution) -> bool:
        """Whether the constraint costs no more than it would by chance, were it true."""
        gap = relaxed.log_likelihood - fit.log_likelihood
        return bool(
            self._block.structure == "tied" and fit.converged and gap < self._block.basis.size / 8
        )

    @staticmethod
    def _credited(fit: Solution, source: Solution) -> Solution:
        """A fit that went on from the best of the `source`'s starts, with those starts' record."""
        led = source.start_reached_best
        return replace(
            fit,
            start_log_likelihoods=np.where(led, fit.log_likelihood, source.start_log_likelihoods),
            start_passes=source.start_passes,
            start_states=np.where(led, fit.start_states[0], source.start_states),
            start_faults=np.where(led, fit.start_faults[0], source.start_faults),
            start_reached_best=led,
        )

    def _merged(self, found: list[Solution]) -> Solution:
        """The first of the best fits, with each start's best result on any basis."""
        top = max(fit.log_likelihood for fit in found) - self._same
        best = max(found, key=lambda fit: (fit.log_likelihood >= top, fit.converged))
        full = [fit for fit in found if len(fit.start_states) == len(found[-1].start_states)]
        values = np.nan_to_num([fit.start_log_likelihoods for fit in full], nan=-np.inf)
        chosen = values.argmax(axis=0), np.arange(values.shape[1])
        names = ("start_log_likelihoods", "start_passes", "start_states", "start_faults")
        records = {name: np.array([getattr(fit, name) for fit in full])[chosen] for name in names}
        return replace(best, start_reached_best=values[chosen] >= top, **records)

    def _tidied(self, fit: Solution) -> Solution:
        block = self._block
        near = turning.turned(block, self._own(fit)) if block.structure == "tied" else None
        choices = [own for own in (near, self._own(fit)) if own is not None]
        thetas = np.array(
            [self._theta(turning.in_starting_order(block, own), fit) for own in choices]
        )
        source_of = self._source_of or partial(
            LocalSource, sample=self._sample, threads=self._settings.threads
        )
        values, stats = source_of(self._model).evaluate(thetas)
        first = 0 if values[0] >= values[-1] - self._same / 1_000 else -1
        return replace(
            fit, theta=thetas[first], stats=stats[first], log_likelihood=float(values[first])
        )
