"""Arrange a frame's rows into units, and remember the way back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.categories import as_id_text
from latentia.data.formulas import Design
from latentia.data.frames import column
from latentia.data.indicators import Indicators
from latentia.data.sample import Sample
from latentia.data.stored import stored
from latentia.data.weights import Weights
from latentia.errors import InputError

NO_ANSWERS, NO_COVARIATE, NO_WEIGHT = "no answers", "missing covariate", "zero weight"
OUTSIDE = "outside the subpopulation"


@stored
@dataclass(frozen=True)
class Encoding:
    """All that was learned from the fitted data in order to encode other data alike."""

    indicators: Indicators
    designs: dict[str, Design] = field(default_factory=dict)
    extra: dict[str, Any] = field(default_factory=dict)
    """What one family alone needs, such as the waves of a panel."""


@dataclass(frozen=True)
class Encoded:
    """A frame as a sample. Units of zero weight are in it; rows that cannot be scored are not."""

    frame: pd.DataFrame
    encoding: Encoding
    sample: Sample
    weights: Weights
    """Per unit, rescaled."""
    case_of_row: Array
    """Each input row's case, or -1."""
    unit_of_row: Array
    """Each input row's unit, or -1."""
    n_obs: int
    """The n of the information criteria."""
    left_out: Mapping[str, Array]
    """For each reason, the rows that it keeps out of the estimation."""
    unit_ids: "pd.Index[Any] | None" = None
    real_cases: Array | None = None
    """Which cases count in sizes and entropies, if not all: a skipped wave does not."""
    exchangeable: bool = True

    @cached_property
    def collapsed(self) -> Sample:
        """The smallest sample with the same likelihood."""
        return self.sample.collapsed(self.exchangeable)

    @property
    def n_units(self) -> int:
        """The number of independent units of positive weight."""
        return self.weights.count

    @property
    def row_counts(self) -> dict[str, int]:
        """How many rows were read, then how many each reason left out."""
        left_out = {why: int(rows.sum()) for why, rows in self.left_out.items()}
        return {"read": len(self.frame)} | left_out

    def by_row(self, values: Array, units: bool = False) -> Array:
        """Values per case, or per unit, spread over the input's rows; NaN where a row has none."""
        places = self.unit_of_row if units else self.case_of_row
        if not len(values):
            return np.full((len(places), *values.shape[1:]), np.nan)
        spread = values.take(places, axis=0).astype(float, copy=False)
        spread[places < 0] = np.nan
        return spread


def read_ids(frame: pd.DataFrame, name: str, option: str) -> "tuple[Array, pd.Index[Any]]":
    """Each row's place among the sorted distinct identifiers, and those identifiers."""
    series = column(frame, name, f"{option} column")
    if series.dtype.kind not in "fiubmM" and not isinstance(series.dtype, pd.CategoricalDtype):
        series = as_id_text(series)
        series = series.mask(series == "")
    codes, ids = sorted_codes(series, option)
    return codes, pd.Index(ids, name=name)


def sorted_codes(series: "pd.Series[Any]", option: str) -> "tuple[Array, pd.Index[Any]]":
    """Each row's place among the sorted values of a column that may have no gap, and those."""
    codes, values = pd.factorize(series, sort=True)
    if len(codes) and codes.min() < 0:
        raise InputError(
            f"The {option} column {series.name!r} is missing in {(codes < 0).sum():,} rows (first"
            f" in row {series.index[int(codes.argmin())]}). Fill it in or drop those rows."
        )
    return codes, values


def per_unit(values: Array, starts: Array, ids: "pd.Index[Any]", what: str) -> Array:
    """The one value that each unit's rows, which are in unit order, must have in common."""
    first = values[starts[:-1]]
    differs = values != np.repeat(first, np.diff(starts), axis=0)
    if differs.any():
        row = int(np.argmax(differs.reshape(len(values), -1).any(axis=1)))
        unit = ids[int(np.searchsorted(starts, row, side="right")) - 1]
        raise InputError(
            f"{what} must be the same in all rows of one {ids.name!r}, but varies within {unit}."
        )
    return np.asarray(first)


def unit_weights(
    weights: Weights, starts: Array, ids: "pd.Index[Any]", names: tuple[Any, Any]
) -> Weights:
    """Each unit's weights from its rows', given the two options that named them."""
    what = [f"The weight {name!r}" if isinstance(name, str) else "The weight" for name in names]
    return Weights(
        per_unit(weights.sampling, starts, ids, what[0]),
        per_unit(weights.frequency, starts, ids, what[1]),
    )


def places_of(chosen: Array, length: int) -> Array:
    """For each of `length` items, its place in `chosen`, or -1."""
    places = np.full(length, -1)
    places[chosen] = np.arange(len(chosen))
    return places
