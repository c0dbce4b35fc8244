"""The encoded partitions of a fit, and functions run on each of them."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property, partial
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from latentia.data.frames import as_frame
from latentia.data.layout import NO_WEIGHT, OUTSIDE, Encoded, Encoding
from latentia.data.numbers import Measure
from latentia.data.packed import Packed
from latentia.data.partitions import Partitions, compute, delayed
from latentia.data.survey_columns import read_subpopulation
from latentia.data.weights import Weights, read_weights
from latentia.engine.model import Model
from latentia.engine.tasks_source import PartitionSource
from latentia.errors import InputError, optional_module
from latentia.estimators.scatter import Scatter


@dataclass(frozen=True)
class Tally:
    """What encoding a partition found; tallies add up."""

    n_obs: int
    n_units: int
    raw_weight: float
    """The sum of the weights before they were rescaled."""
    rows: dict[str, int]
    sizes: dict[int, int]
    """How many units have each number of cases."""
    moments: dict[str, Scatter]
    """Of each measured indicator, under the weights before they were rescaled."""

    @property
    def scale(self) -> float:
        """What rescaling multiplies the weights by."""
        return self.n_units / self.raw_weight


@dataclass(frozen=True)
class PartitionedData:
    """The data of a fit, on the workers. Lists run over the partitions that have rows."""

    partitions: Partitions
    reader: Any
    """An unfitted estimator that encodes them."""
    pilot: Encoded
    frames: list[Any]
    tallies: list[Tally]
    samples: dict[int, Any]
    """The persisted `Packed` samples of those that have units."""
    untransformed: dict[str, Scatter] = field(default_factory=dict)
    """The moments that grand centring and scaling were learned from."""
    measurement: "PartitionedData | None" = None
    """The same rows as the first of two steps sees them."""

    @classmethod
    def encode(cls, partitions: Partitions, reader: Any, pilot: Encoded) -> Self:
        """Every partition under the pilot's encoding."""
        task, parts = delayed(partial(_encode, reader, pilot.encoding)), partitions.parts
        results = [task(part) for part in parts]
        kept = optional_module("dask").persist(*(own[i] for own in results for i in (0, 1)))
        tallies = compute(kept[1::2])
        places = [i for i, own in enumerate(tallies) if own is not None]
        samples = {at: kept[2 * i] for at, i in enumerate(places) if tallies[i].n_units}
        frames, tallies = [parts[i] for i in places], [tallies[i] for i in places]
        pilot = replace(pilot, n_obs=sum(own.n_obs for own in tallies))
        return cls(partitions, reader, pilot, frames, tallies, samples)

    @cached_property
    def tally(self) -> Tally:
        """Of all the data."""
        return cast(Tally, added(self.tallies))

    def source(self, model: Model) -> PartitionSource:
        """The data, ready for passes."""
        factors = [self.tally.scale / self.tallies[place].scale for place in self.samples]
        return PartitionSource(model, list(self.samples.values()), factors)

    def finish(self, fit: Any) -> None:
        """Put the counts of all the data in place of the pilot's, and take its rows away, so that
        no analysis can mistake them for the data."""
        fit._fit_cache.clear()
        for axis in getattr(fit, "curve_axes_", ()):  # the pilot says only where curves are drawn
            fit._grid(axis)
        fit._fit_data, fit.n_units_, fit.row_counts_ = None, self.tally.n_units, self.tally.rows
        fit._classifications()

    def over(self, encoding: Encoding, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """The function's result on each partition that has units, as `Encoded`, and on its entry
        in each of `arguments`."""
        read = partial(read_part, self.reader, encoding, self.tally.scale)
        return self._map(read, function, list(self.samples), arguments)

    def each(
        self, fit: Any, function: Callable[..., Any], *arguments: Any, empty: bool = False
    ) -> list[Any]:
        """The same on the views of a fit; with `empty`, also of partitions without units."""
        places = list(range(len(self.frames)) if empty else self.samples)
        return self._map(
            partial(view, detached(fit), self.tally.scale), function, places, arguments
        )

    def _map(
        self,
        read: Callable[..., Any],
        function: Callable[..., Any],
        places: list[int],
        arguments: Sequence[Any],
    ) -> list[Any]:
        task = delayed(partial(_on_part, read, function))
        return compute(
            task(self.frames[at], *own) for at, *own in zip(places, *arguments, strict=True)
        )


def added(values: Sequence[Any]) -> Any:
    """The sum of things that add, or of dicts or dataclasses of them, entry by entry."""
    first = values[0]
    if is_dataclass(first) and not isinstance(first, Scatter):
        sums = {f.name: added([getattr(own, f.name) for own in values]) for f in fields(first)}
        return cast(Any, type(first))(**sums)
    if isinstance(first, dict):
        keys = dict.fromkeys(key for own in values for key in own)
        return {key: added([own[key] for own in values if key in own]) for key in keys}
    return sum(values[1:], first)


def unit_sizes(encoded: Encoded) -> dict[int, int]:
    """How many units of positive weight have each number of cases."""
    sample = encoded.sample
    sizes, counts = np.unique(np.diff(sample.case_bounds)[sample.weights > 0], return_counts=True)
    return dict(zip(sizes.tolist(), counts.tolist(), strict=True))


def detached(fit: Any) -> Any:
    """A copy for a task, without data and on one thread: Dask runs a task on each core."""
    other = copy.copy(fit)
    other.n_jobs, other._fit_data = 1, None
    return other


def view(fit: Any, scale: float, frame: pd.DataFrame) -> Any:
    """A copy of the fit whose data are these rows."""
    other = detached(fit)
    other._fit_data, other._fit_cache = read_part(other, other.encoding_, scale, frame), {}
    return other


def read_part(reader: Any, encoding: Encoding, scale: float, frame: pd.DataFrame) -> Encoded:
    """One partition, with its sampling weights as given times `scale`."""
    encoded = _read(reader, encoding, as_frame(frame))
    return _reweighted(encoded, scale / encoded.weights.scale)


def _on_part(read: Callable[..., Any], function: Callable[..., Any], frame: Any, *own: Any) -> Any:
    return function(read(frame), *own)


def _reweighted(encoded: Encoded, factor: float) -> Encoded:
    weights = Weights(encoded.weights.sampling * factor, encoded.weights.frequency)
    sample = encoded.sample.with_weights(encoded.sample.weights * factor)
    return replace(encoded, weights=weights, sample=sample)


def _read(reader: Any, encoding: Encoding, frame: pd.DataFrame) -> Encoded:
    """Unlike whole data, a partition may have no row that counts."""
    try:
        return cast(Encoded, reader._read(frame, encoding, True))
    except InputError as error:
        inside = np.ones(len(frame), bool)
        if reader.subpopulation is not None:
            inside = read_subpopulation(frame, reader.subpopulation, whole=False)
        sources = (reader.weights, reader.frequency_weights)
        weights = (read_weights(frame, source, whole=False) for source in sources)
        if _has_units(reader, encoding, frame) and math.prod(weights, start=inside).any():
            raise InputError(f"In a partition of {len(frame):,} rows: {error}") from None
    encoded = replace(reader, unseen="missing")._read(frame, encoding, False)
    left_out = {**encoded.left_out, NO_WEIGHT: ~np.any(list(encoded.left_out.values()), axis=0)}
    if reader.subpopulation is not None:
        left_out = {OUTSIDE: ~inside} | {why: rows & inside for why, rows in left_out.items()}
    return replace(_reweighted(encoded, 0), n_obs=0, left_out=left_out)


def _has_units(reader: Any, encoding: Encoding, frame: pd.DataFrame) -> bool:
    """Whether anybody may have answered, whatever the weights."""
    try:
        return bool(reader._read(frame, encoding, False).sample.n_units)
    except InputError:
        return True


def _encode(reader: Any, encoding: Encoding, frame: pd.DataFrame) -> tuple[Any, Tally | None]:
    if not len(frame):
        return None, None
    encoded = _read(reader, encoding, as_frame(frame))
    sample, scale, moments = encoded.sample, encoded.weights.scale, {}
    for name, measure in encoding.indicators.variables.items():
        if isinstance(measure, Measure) and name in sample.cases:
            seen = ~np.isnan(values := sample.cases[name])
            moments[name] = Scatter.of(values[seen, None], sample.case_weights[seen] / scale)
    tally = Tally(
        encoded.n_obs,
        encoded.n_units,
        float(sample.weights.sum()) / scale,
        encoded.row_counts,
        unit_sizes(encoded),
        moments,
    )
    return Packed.of(encoded.collapsed) if encoded.n_units else None, tally
