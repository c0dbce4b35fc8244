"""The estimating equations of a fit, linearised: how each unit moves the estimates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from latentia.arrays import Array
from latentia.charts import JointChart, spans
from latentia.contracts import TILE
from latentia.data.layout import Encoded
from latentia.data.sample import Sample
from latentia.data.survey import SurveyDesign
from latentia.engine.batch import LocalSource, batch_slices, unit_statistics
from latentia.engine.model import Model
from latentia.engine.threads import share_lazily
from latentia.errors import FitError
from latentia.inference.moments import GrandMoments
from latentia.inference.scores import STEP, central_slopes, score_map

# Information per unit step of a chart, in which a step of 1 is a large change.
_FLAT = 1e-4
_WEAK = 0.05
_CELLS_AT_ONCE = 2_000_000


class NoErrors(FitError):
    """Standard errors cannot be had for this fit; the message says why."""


@dataclass(frozen=True)
class Curvature:
    """An information matrix, split into directions that the data determine and the rest."""

    axes: Array
    """Coordinates by determined directions."""
    spectrum: Array
    held: Array
    """Directions by coordinates: on a bound, running off to one, or flat."""

    @classmethod
    def of(cls, information: Array, score: Array, at_bound: Array) -> "Curvature":
        """Near a bound the likelihood is exponential in a log coordinate, so that its slope is as
        large as its curvature, however long the search went on."""

        def drifting(curvatures: Array, slopes: Array) -> Array:
            weak = np.abs(curvatures) < _WEAK
            return np.asarray(weak & (curvatures < np.maximum(_FLAT, 4 * np.abs(slopes))))

        free = ~(at_bound | drifting(np.diag(information), score))
        inner = information[np.ix_(free, free)]
        if not np.isfinite(inner).all():
            raise NoErrors("the information matrix is not finite")
        spectrum, rotation = np.linalg.eigh(inner)
        axes = np.zeros((len(free), len(spectrum)))
        axes[free] = rotation
        flat = drifting(spectrum, score @ axes)
        if (spectrum[~flat] <= 0).any():
            raise NoErrors(
                "the information matrix is not positive definite, so the fit is not at a maximum;"
                " lower `tol`, raise `n_starts` or use fewer classes"
            )
        held = np.vstack([np.eye(len(free))[~free], axes.T[flat]])
        return cls(axes[:, ~flat], spectrum[~flat], held)

    @cached_property
    def root(self) -> Array:
        """Its product with its transpose is the inverse information."""
        return np.asarray(self.axes / np.sqrt(self.spectrum))


@dataclass(frozen=True)
class Stage:
    """One maximised likelihood. Its equations are the scores, then the statistics at `tallies`."""

    model: Model
    encoded: Encoded
    theta: Array
    threads: int = 1
    tallies: Array = field(default_factory=lambda: np.arange(0))
    """The places of those statistics that estimates are read from, such as summed posteriors."""

    @cached_property
    def chart(self) -> JointChart:
        """Coordinates around the estimates."""
        return self.model.chart(self.theta)

    @cached_property
    def _source(self) -> LocalSource:
        return LocalSource(self.model, self.encoded.collapsed, self.threads)

    def _equations(self, source: LocalSource, thetas: Array, steps: Array) -> Array:
        stats = source.evaluate(thetas, False)[1]
        return np.hstack([self.chart.score(steps, stats), stats[:, self.tallies]])

    def totals(self, thetas: Array, sample: Sample | None = None) -> Array:
        """The equations' weighted totals, at `thetas` that differ only in what is held."""
        source = self._source if sample is None else LocalSource(self.model, sample, self.threads)
        return self._equations(source, thetas, np.zeros(self.chart.size))

    @cached_property
    def score(self) -> Array:
        """The gradient that the search left."""
        return self.totals(self.theta[None])[0, : self.chart.size]

    @cached_property
    def slopes(self) -> Array:
        """Coordinates by equations."""
        return central_slopes(
            lambda steps: self._equations(self._source, self.chart.point(steps), steps),
            np.eye(self.chart.size),
            self.model.n_stats,
        )

    @cached_property
    def curvature(self) -> Curvature:
        """The observed information."""
        hessian = self.slopes[:, : self.chart.size]
        return Curvature.of(-(hessian + hessian.T) / 2, self.score, self.chart.at_bound)

    @property
    def held(self) -> Array:
        """Directions by coordinates in which nothing is estimated. At a posterior mode the
        likelihood's curvature does not tell."""
        bounds = np.eye(self.chart.size)[self.chart.at_bound]
        return bounds if self.model.penalised else self.curvature.held

    @cached_property
    def directions(self) -> Array:
        """Coordinates by `theta`."""
        return central_slopes(self.chart.point, np.eye(self.chart.size), self.model.size)

    @cached_property
    def _linear(self) -> Array:
        chosen = self.model.score_stats[:, None] == self.tallies
        return np.hstack([score_map(self.model, self.chart), chosen])

    def contributions(self, sample: Sample) -> Array:
        """Units by equations, unweighted."""
        runs = unit_statistics(self.model, sample, self.theta)
        return np.vstack([stats @ self._linear for _, stats in runs])


@dataclass(frozen=True)
class Linearisation:
    """Stacked equations: the grand `moments`, a first step that fits the measurement, the fit.

    Its *coordinates* are those of each stage's chart, then the last stage's tallies. Its *units*
    are those of the first stage, which include those of the last.
    """

    stages: Sequence[Stage]
    design: SurveyDesign
    moments: GrandMoments | None = None
    merged: bool = False
    """Whether the units are those of the collapsed sample, which only a plain fit allows."""

    @cached_property
    def _spans(self) -> list[slice]:
        """Where the moments', each stage's and the tallies' equations lie."""
        sizes = [stage.chart.size for stage in self.stages]
        moments = self.moments.size if self.moments else 0
        return spans([moments, *sizes, len(self.stages[-1].tallies)])

    @cached_property
    def directions(self) -> Array:
        """Coordinates by the fit's `theta` and tallies: how a unit step in each one moves them."""
        *first, last = self.stages
        size, shared = last.model.size, last.model.theta_spans[-1].start
        rows = [
            np.pad(stage.directions[:, :shared], [(0, 0), (0, size - shared)]) for stage in first
        ]
        count = len(last.tallies)
        moves = np.pad(np.vstack([*rows, last.directions]), [(0, count), (0, count)])
        moves[len(moves) - count :, size:] = np.eye(count)
        return moves

    @property
    def held(self) -> Array:
        """The directions, in the fit's `theta` and tallies, in which nothing is estimated."""
        offset, last = self._spans[0].stop, self.stages[-1]
        rows = [
            stage.held @ self.directions[own.start - offset : own.stop - offset]
            for stage, own in zip(self.stages, self._spans[1:-1], strict=True)
        ]
        rows[-1][:, last.model.size :] = last.held @ last.slopes[:, last.chart.size :]
        return np.vstack(rows)

    def _runs(self) -> Iterator[tuple[slice, Array]]:
        """Runs of units with their unweighted contributions to all equations."""
        base, *later = self.stages
        sample = base.encoded.collapsed if self.merged else base.encoded.sample
        moments = [self.moments.influence(sample.weights)] if self.moments else []
        places = [unit_places(base.encoded, stage.encoded) for stage in later]

        def run(units: slice) -> tuple[slice, Array]:
            columns = [*(own[units] for own in moments), base.contributions(sample.take(units))]
            for stage, own in zip(later, places, strict=True):
                values = np.zeros((len(columns[0]), self._spans[-1].stop - self._spans[-2].start))
                present = np.flatnonzero(own[units] >= 0)
                if len(present):
                    theirs = stage.encoded.sample.take(own[units][present])
                    ratios = theirs.weights / np.maximum(sample.weights[units][present], 1e-300)
                    values[present] = stage.contributions(theirs) * ratios[:, None]
                columns.append(values)
            return units, np.hstack(columns) if len(columns) > 1 else columns[0]

        size = max(TILE, _CELLS_AT_ONCE // self._spans[-1].stop)
        return share_lazily(run, batch_slices(sample, size), base.threads)

    @cached_property
    def _spread(self) -> Array:
        return self.design.covariance(self._runs())

    @cached_property
    def _upstream_slopes(self) -> list[Array]:
        """For each stage, the moments' and earlier stages' coordinates by its own equations."""
        found = []
        for stage in self.stages:
            rows = [np.zeros((0, stage.chart.size + len(stage.tallies)))]
            for step in STEP * np.eye(self._spans[0].stop):
                assert self.moments is not None
                ahead, behind = (
                    stage.totals(
                        stage.theta[None], self.moments.moved(stage.encoded.collapsed, own)
                    )
                    for own in (step, -step)
                )
                rows.append((ahead - behind) / (2 * STEP))
            if stage is not self.stages[0]:
                moves = self.directions[: self.stages[0].chart.size, : stage.model.size]
                rows.append(
                    central_slopes(
                        lambda steps, own=stage: own.totals(own.theta + steps),  # type: ignore[misc]
                        moves,
                        stage.model.n_stats,
                    )
                )
            found.append(np.vstack(rows))
        return found

    def _response(self, roots: Sequence[Array]) -> Array:
        """Equations by coordinates: the change in the estimates for a change in the totals."""
        response = np.eye(self._spans[-1].stop)
        triples = zip(self._spans[1:-1], roots, self._upstream_slopes, strict=True)
        for own, root, slopes in triples:
            response[:, own.start : own.start + slopes.shape[1]] += (
                response[:, : own.start] @ slopes
            )
            response[:, own] = response[:, own] @ root @ root.T
        last, own = self.stages[-1], self._spans[-2]
        response[:, self._spans[-1]] += response[:, own] @ last.slopes[:, last.chart.size :]
        return response[:, self._spans[0].stop :]

    def influence(self, onto: Array | None = None) -> Array:
        """Units by coordinates. Their weighted total is, to first order, the estimates' error.

        Given the slopes of other quantities, coordinates by those, it is the influence `onto` them.
        """
        response = self._response([stage.curvature.root for stage in self.stages])
        response = response if onto is None else response @ onto
        return np.vstack([values @ response for _, values in self._runs()])

    def covariance(self, kind: str = "robust") -> Array:
        """The "robust" (or design-based), "observed" or "opg" covariance of the coordinates.

        The last two trust each stage's scores to vary as its information says. Equations that have
        no likelihood keep their observed spread and their correlations with the scores.
        """
        roots = [stage.curvature.root for stage in self.stages]
        if kind == "observed" and self._spans[-1].stop == self.stages[0].chart.size:
            return np.asarray(roots[0] @ roots[0].T)
        spread = self._spread / (1 if kind == "robust" else self.design.small_sample_factor)
        for i, own in enumerate(self._spans[1:-1] if kind != "robust" else []):
            ratios, turn = np.linalg.eigh(roots[i].T @ spread[own, own] @ roots[i])
            if kind == "opg" and ratios.min(initial=1) < 1e-9:
                raise NoErrors("the outer product of the scores is singular")
            whitener = roots[i] @ turn * np.where(ratios > 1e-9, np.abs(ratios), np.inf) ** -0.5
            if kind == "opg":
                roots[i] = whitener
                continue
            curvature = self.stages[i].curvature
            colour = curvature.axes * np.sqrt(curvature.spectrum)
            spread[:, own] = spread[:, own] @ whitener @ (colour @ turn).T
            spread[own] = spread[:, own].T
            spread[own, own] = colour @ colour.T
        response = self._response(roots)
        return np.asarray(response.T @ spread @ response)

    def scaling_factor(self) -> float:
        """The mean ratio of robust to model-based variance: tr(A^-1 B) / q.

        A direction that is held counts as 1, as in Mplus.
        """
        root, own = self.stages[-1].curvature.root, self._spans[-2]
        trace = (self._spread[own, own] @ root * root).sum() / self.design.small_sample_factor
        return float(1 + (trace - root.shape[1]) / max(len(root), 1))


def unit_places(base: Encoded, other: Encoded) -> Array:
    """For each unit of `base`, its place in another encoding of the same frame, or -1."""
    places, rows = np.full(base.sample.n_units, -1), base.unit_of_row >= 0
    np.maximum.at(places, base.unit_of_row[rows], other.unit_of_row[rows])
    return places


def whitened_score_covariance(stages: Sequence[Stage], design: SurveyDesign) -> Array:
    """The joint covariance of the total scores of fits to the same units, each in coordinates in
    which its information is the identity."""

    def whitened(stage: Stage, units: slice) -> Array:
        scores = stage.contributions(stage.encoded.sample.take(units))[:, : stage.chart.size]
        return np.asarray(scores @ stage.curvature.root)

    def run(units: slice) -> tuple[slice, Array]:
        return units, np.hstack([whitened(stage, units) for stage in stages])

    size = max(TILE, _CELLS_AT_ONCE // sum(stage.chart.size for stage in stages))
    runs = share_lazily(run, batch_slices(stages[0].encoded.sample, size), stages[0].threads)
    return design.covariance(runs) / design.small_sample_factor
