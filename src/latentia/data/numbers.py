"""Numeric columns: reading them strictly, and how they are centred and scaled."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.frames import column
from latentia.data.labels import value_codes
from latentia.data.stored import stored
from latentia.errors import InputError, listing

LARGEST = 1e100
_CELLS_AT_ONCE = 1_000_000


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
    if _is_plain(series.dtype):
        values = np.ascontiguousarray(series.values, float)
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
    if _is_enormous(values):
        row = int(np.nanargmax(np.abs(values)))
        raise InputError(
            f"{name!r} holds an infinite or enormous value ({values[row]} in row"
            f" {series.index[row]}); correct it or make it missing."
        )
    return values


def number_columns(frame: pd.DataFrame, names: list[str], role: str) -> dict[str, Array]:
    """`as_numbers` of these columns. Short ones are taken from the frame together, as handing one
    out costs pandas more than all that is done with it here."""
    if len(names) > 3 and len(names) * len(frame) <= _CELLS_AT_ONCE:
        labels, dtypes = frame.columns.tolist(), frame.dtypes.tolist()
        places = {name: place for place, name in enumerate(labels) if _is_plain(dtypes[place])}
        if len(set(labels)) == len(labels) and all(name in places for name in names):
            chosen = frame if labels == names else frame.take([places[n] for n in names], axis=1)
            block = np.ascontiguousarray(chosen.to_numpy(float).T)
            if not _is_enormous(block):
                return dict(zip(names, block, strict=True))
    return {name: as_numbers(column(frame, name, role)) for name in names}


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def _is_enormous(values: Array) -> bool:
    if np.vdot(values, values) <= LARGEST**2:  # one fast pass clears data without gaps
        return False
    return bool(max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None)) > LARGEST)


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
    wrong = (values < 0) | (values > np.floor(values))
    if wrong.any():
        raise InputError(
            f"{name!r} must hold counts (0, 1, 2, ...), but has"
            f" {listing(np.unique(values[wrong]), 4)}. Declare missing codes with missing=, or"
            " treat the column as continuous."
        )


def standardised(features: Array) -> Array:
    """Each row with mean 0 and SD 1, and 0 in place of NaN."""
    observed = ~np.isnan(features)
    count = np.maximum(observed.sum(axis=1, keepdims=True), 1)
    filled = np.where(observed, features, 0.0)
    centred = (filled - filled.sum(axis=1, keepdims=True) / count) * observed
    spread = np.sqrt((centred * centred).sum(axis=1, keepdims=True) / count)
    return np.asarray(centred / np.maximum(spread, 1e-12))
