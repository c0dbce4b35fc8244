"""Standard errors of a fit to partitions: the usual equations, with sums taken on the workers.

A *piece* is what one partition has of a PSU or, where the units are the PSUs, of a stratum.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.frames import column
from latentia.data.layout import Encoded, read_ids
from latentia.data.numbers import as_numbers
from latentia.data.partitions import compute, delayed
from latentia.data.sample import Sample, starts_of
from latentia.data.survey import SurveyDesign, add_rows
from latentia.data.survey_columns import unit_values
from latentia.data.weights import Weights
from latentia.estimators.partitioned.data import PartitionedData, detached, view
from latentia.inference.equations import Linearisation, Stage
from latentia.inference.moments import GrandMoments

_COUNT = "(count)"


@dataclass(frozen=True)
class _Stage(Stage):
    source: Any = None

    @cached_property
    def _source(self) -> Any:
        return self.source

    def totals(self, thetas: Array, move: Any = None) -> Array:
        return self._equations(replace(self.source, move=move), thetas, np.zeros(self.chart.size))


@dataclass(frozen=True)
class _Moments(GrandMoments):
    """Its `sums` have the units of at most one partition, then the counts of all the data."""

    known: dict[str, tuple[float, float]]
    """Each column's untransformed mean and SD in all the data."""

    def with_units(self, encoded: Encoded, raw: dict[str, Array]) -> "_Moments":
        own = GrandMoments.of(encoded, raw, self.center, self.scale, self.known)
        return replace(self, sums=np.vstack([own.sums, self.sums]))

    def influence(self, weights: Array) -> Array:
        return super().influence(np.append(0 * weights, 1))[:-1]

    def moved(self, sample: Sample, steps: Array) -> Any:
        """In place of the pilot moved, how to move each partition."""
        return partial(GrandMoments.moved, self, steps=steps)


@dataclass(frozen=True)
class _Linearisation(Linearisation):
    spread: Any = None

    @cached_property
    def _spread(self) -> Array:
        return np.asarray(self.spread())


def piece_design(estimator: Any) -> tuple[SurveyDesign, Array]:
    """The design whose units are the pieces, and where each partition's pieces start."""
    data = _base(estimator)
    if _design_columns(estimator) or estimator.fpc is not None:
        task = delayed(partial(_counted_pieces, detached(estimator)))
        found = compute(task(own) for own in data.frames)
    else:
        found = [pd.DataFrame({_COUNT: [own.n_units]}) for own in data.tallies]
    frame = pd.concat(found, ignore_index=True)
    ones, places = np.ones(len(frame)), np.arange(len(frame))
    weights = Weights(ones, frame[_COUNT].to_numpy(float) if estimator.psu is None else ones)
    if estimator._unit_column not in (None, *frame):
        frame[estimator._unit_column] = places
    sample = Sample(ones, {})
    pieces = Encoded(frame, data.pilot.encoding, sample, weights, places, places, len(frame), {})
    design = replace(estimator, frequency_weights=_COUNT)._read_design(pieces)
    return design, starts_of(np.array([len(own) for own in found]))


def linearisation(fit: Any) -> Linearisation:
    """The equations of a fit to partitions."""
    stages = []
    for step, theta, tallies in fit._steps():
        data, model = step._fit_partitions, step._fit_model
        stages.append(_Stage(model, data.pilot, theta, 1, tallies, data.source(model)))
    (design, starts), moments, base = piece_design(fit), _moments(fit), _base(fit)
    sums = partial(_sums, moments, base.tally.scale)

    def spread() -> Array:
        """Where the units are the PSUs, a piece enters as that many copies of its mean, and the
        scatter about that mean is added."""
        scales = design.scales[design.stratum_of_psu[design.psu_of_unit]]
        found = fit._fit_partitions.each(fit, sums, np.split(scales, starts[1:-1]), empty=True)
        totals, squares = np.vstack([own[0] for own in found]), sum(own[1] for own in found)
        if design.clustered:
            return design.covariance(totals)
        means = totals / np.maximum(design.weights.frequency, 1)[:, None]
        return np.asarray(design.covariance(means) + squares - means.T * scales @ totals)

    return _Linearisation(stages, design, moments, spread=spread)


def _base(estimator: Any) -> PartitionedData:
    """The data of the first step, whose units include those of the second."""
    data: PartitionedData = estimator._fit_partitions
    return data.measurement or data


def _design_columns(estimator: Any) -> list[str]:
    named = (estimator.strata, estimator.psu, estimator.fpc)
    return list(dict.fromkeys(name for name in named if isinstance(name, str)))


def _pieces(estimator: Any, frame: pd.DataFrame) -> tuple[Array, pd.DataFrame]:
    """Each row's piece, and the values of the design's columns in each piece."""
    names = _design_columns(estimator)
    own = pd.DataFrame({name: column(frame, name, "design column").array for name in names})
    if not names:
        return np.zeros(len(frame), np.int64), pd.DataFrame(index=[0])
    places = own.groupby(names, sort=False, dropna=False).ngroup().to_numpy()
    return places, own.iloc[np.unique(places, return_index=True)[1]]


def _counted_pieces(estimator: Any, frame: pd.DataFrame) -> pd.DataFrame:
    """The pieces with their numbers of units, analysed or not."""
    (places, pieces), unit = _pieces(estimator, frame), estimator._unit_column
    source = estimator.frequency_weights
    copies = pd.Series(np.ones(len(frame)) if source is None else as_numbers(column(frame, source)))
    if unit is not None:
        copies = copies.groupby([places, read_ids(frame, unit, "unit")[0]]).max()
        places = copies.index.get_level_values(0).to_numpy()
    return pieces.assign(**{_COUNT: np.bincount(places, copies)})


def _moments(fit: Any) -> _Moments | None:
    data, measures = _base(fit), fit.encoding_.indicators.of_kind("continuous")
    if not data.untransformed:
        return None
    counts = np.zeros((1, len(measures), 3))
    counts[0, :, 0] = [data.untransformed[own.name].weight * data.tally.scale for own in measures]
    center, scale = fit._grand()
    known = {name: (own.mean.item(), own.sd.item()) for name, own in data.untransformed.items()}
    return _Moments(measures, center, scale, counts, known)


def _sums(moments: _Moments | None, scale: float, fit: Any, scales: Array) -> tuple[Array, Array]:
    """In one partition's view of the fit, each piece's weighted total of the units' contributions,
    and without PSUs the sum of the units' squares times their piece's scale."""
    if first := vars(fit).get("measurement_model_"):
        fit.measurement_model_ = view(first, scale, fit._fit_data.frame)
    encoded = (stages := fit._stages())[0].encoded
    if moments is not None:
        moments = moments.with_units(encoded, fit._untransformed(encoded.frame))
    linear = Linearisation(stages, SurveyDesign.independent(encoded.weights), moments)
    width = linear._spans[-1].stop
    piece = unit_values(encoded, _pieces(fit, encoded.frame)[0], "The stratum and the PSU")
    totals, squares = np.zeros((len(scales), width)), np.zeros((width, width))
    for units, values in linear._runs() if encoded.n_units else ():
        weights = encoded.weights.take(units)
        add_rows(totals, len(scales), piece[units], weights.combined, values)
        if fit.psu is None:
            values *= np.sqrt(scales[piece[units]] * weights.sampling * weights.combined)[:, None]
            squares += values.T @ values
    return totals, squares
