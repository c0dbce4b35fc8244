"""Numeric columns: reading them strictly, and their centre and spread."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.labels import value_codes
from latentia.data.stored import stored
from latentia.errors import InputError, listing

_LARGEST = 1e100


@stored
@dataclass(frozen=True)
class Measure:
    """A numeric column. The model sees (value - shift) / divisor, which has this mean and SD."""

    name: str
    mean: float
    sd: float
    shift: float = 0.0
    divisor: float = 1.0


def as_numbers(series: "pd.Series[Any]") -> Array:
    """Floats, with NaN for missing. Text that is no number, dates and infinities are errors.
    Labelled answers give the codes behind them."""
    name = series.name
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "fiub":
        values = np.asarray(series.values, float)
    elif series.dtype.kind in "fiub":
        values = series.to_numpy(float, na_value=np.nan)
    elif series.dtype.kind in "mMc":
        raise InputError(
            f"{name!r} holds dates, times or complex numbers; convert it to plain numbers."
        )
    elif codes := value_codes(series):
        values = _parsed(series.cat.rename_categories(dict(codes)).astype(object))
    else:
        values = _parsed(series.astype(object))
    if len(values) and max(np.fmax.reduce(values), -np.fmin.reduce(values)) > _LARGEST:
        row = int(np.nanargmax(np.abs(values)))
        raise InputError(
            f"{name!r} holds an infinite or enormous value ({values[row]} in row"
            f" {series.index[row]}); correct it or make it missing."
        )
    return values


def _parsed(series: "pd.Series[Any]") -> Array:
    values = pd.to_numeric(series, errors="coerce").to_numpy(float, na_value=np.nan)
    failed = series[np.isnan(values)].dropna().astype(str)
    failed = failed[failed.str.strip() != ""]
    if len(failed):
        raise InputError(
            f"{series.name!r} must hold numbers, but has {listing(failed.unique(), 4)} (first in"
            f" row {failed.index[0]}). Correct it, declare it with missing=, or treat the column as"
            " categorical."
        )
    return values


def require_counts(name: str, values: Array) -> None:
    """Refuse anything but non-negative whole numbers and gaps."""
    wrong = (values < 0) | (values % 1 > 0)
    if wrong.any():
        raise InputError(
            f"{name!r} must hold counts (0, 1, 2, ...), but has"
            f" {listing(np.unique(values[wrong]), 4)}. Declare missing codes with missing=, or"
            " treat the column as continuous."
        )


def learn_measure(name: str, observed: Array, weights: Array | None = None) -> Measure:
    """The weighted mean and population SD of a column's observed values, which must vary."""
    if not len(observed):
        raise InputError(
            f"{name!r} has no observed value in the rows that are analysed; leave it out."
        )
    shares = None if weights is None else weights / weights.sum()
    mean = float(observed.sum() / len(observed) if shares is None else (shares * observed).sum())
    deviations = observed - mean
    weighted, whole = (deviations, len(observed)) if shares is None else (shares * deviations, 1)
    sd = math.sqrt(weighted @ deviations / whole)
    if sd <= 1e-15 * abs(mean) * math.sqrt(len(observed)) or sd < 1 / _LARGEST:
        raise InputError(
            f"{name!r} is constant ({observed[0]:g} in every row), so it tells nothing; leave it"
            " out."
        )
    return Measure(name, mean, sd)


def standardised(features: Array) -> Array:
    """Each row with mean 0 and SD 1, and 0 in place of NaN."""
    observed = ~np.isnan(features)
    count = np.maximum(observed.sum(axis=1, keepdims=True), 1)
    filled = np.where(observed, features, 0.0)
    centred = (filled - filled.sum(axis=1, keepdims=True) / count) * observed
    spread = np.sqrt((centred * centred).sum(axis=1, keepdims=True) / count)
    return np.asarray(centred / np.maximum(spread, 1e-12))
