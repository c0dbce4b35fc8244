"""Numbers that are stored so that pandas misreads them: boxed, as decimals, or in few digits."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")


def may_hide_numbers(dtype: Any) -> bool:
    """Whether a column of this type is one for `unboxed`."""
    if isinstance(dtype, pd.ArrowDtype):
        return dtype.kind == "f" or dtype.name.startswith("decimal")
    return bool(isinstance(dtype, np.dtype) and dtype.kind == "O")


def unboxed(series: "pd.Series[Any]") -> "pd.Series[Any]":
    """A column of numbers under a type that says so; any other as it is.

    Arrow's floats are converted too, as their NaN is no gap to pandas.
    """
    if not may_hide_numbers(series.dtype):
        return series
    if series.dtype.kind == "f":
        return pd.Series(series.to_numpy(na_value=np.nan), series.index, name=series.name)
    boxed = series.astype(object)
    if (kind := infer_dtype(boxed)) not in _NUMBERS:
        return series
    values: Any = boxed.to_numpy(float, na_value=np.nan)
    if kind != "floating" and not (np.isinf(values) | (values > np.floor(values))).any():
        if (np.abs(values) >= 2**63).any():
            return series
        gaps = np.isnan(values)  # through the floats, long identifiers would run together
        values = pd.arrays.IntegerArray(np.where(gaps, 0, boxed).astype(np.int64), gaps)
    return pd.Series(values, series.index, name=series.name)


def as_typed(value: Any) -> Any:
    """A fraction as it was typed, if single precision has rounded it: 1.7 for 1.70000004768..."""
    if isinstance(value, float) and value % 1 > 0 and float(single := np.float32(value)) == value:
        return float(str(single))
    return value
