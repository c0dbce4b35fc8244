"""The order of a panel's waves."""

import re
from typing import Any

import pandas as pd

from latentia.arrays import Array
from latentia.data.frames import column
from latentia.data.layout import sorted_codes
from latentia.errors import InputError, listing

_DIGITS = re.compile(r"(\d+)")


def read_times(frame: pd.DataFrame, name: str) -> tuple[Array, list[Any]]:
    """Each row's place among the distinct times, and those times in order."""
    series = column(frame, name, "time column")
    declared = isinstance(series.dtype, pd.CategoricalDtype) and (
        series.cat.ordered or not series.cat.categories.is_monotonic_increasing
    )
    if not declared and series.dtype.kind not in "fiubmM":
        series = series.astype(object).map(
            lambda v: (v.strip() or None) if isinstance(v, str) else v
        )
    codes, distinct = sorted_codes(series, "time")
    times = [int(v) if isinstance(v, float) and v.is_integer() else v for v in distinct.tolist()]
    if (
        not declared
        and any(isinstance(value, str) for value in times)
        and not _sorts_in_time(times)
    ):
        raise InputError(
            f"The time column {name!r} holds text ({listing(times)}) whose alphabetical order may"
            " not be its order in time. Use numbers, dates, or an ordered pandas Categorical."
        )
    return codes, times


def _sorts_in_time(texts: list[Any]) -> bool:
    """Whether sorted texts are one label with a rising number, or dates with the year first."""
    pieces = [_DIGITS.split(str(text)) for text in texts]
    numbers = [[int(digits) for digits in own[1::2]] for own in pieces]
    one_label = all(own[::2] == pieces[0][::2] for own in pieces)
    plain = all(len(own) == 3 or (len(own) > 3 and len(own[1]) == 4) for own in pieces)
    return len(texts) == 1 or (one_label and plain and numbers == sorted(numbers))
