"""What a file says about its columns, carried in a frame's `attrs`.

`attrs["variable_labels"]` maps a column to its description. `attrs["value_codes"]` maps a column
whose answers are labels to the code that the file stores for each. `attrs["storage"]` has
"single" for a column that the file holds in single precision.
"""

from collections.abc import Mapping
from typing import Any, Self

import pandas as pd

VARIABLE_LABELS, VALUE_CODES, STORAGE = "variable_labels", "value_codes", "storage"


class _Shared(dict[str, Any]):
    """pandas deep-copies `attrs` at every column access; this dict is shared instead."""

    def __deepcopy__(self, memo: Any) -> Self:
        return self


def with_labels(
    frame: pd.DataFrame,
    variables: Mapping[str, str] | None = None,
    codes: Mapping[str, Mapping[str, Any]] | None = None,
    storage: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """The frame itself, with these labels and codes, by default its own, as its only `attrs`."""
    given = {VARIABLE_LABELS: variables, VALUE_CODES: codes, STORAGE: storage}
    found = {key: frame.attrs.get(key) if own is None else own for key, own in given.items()}
    frame.attrs = {key: _Shared(own) for key, own in found.items() if own}
    return frame


def renamed(frame: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """The frame with new names for some columns, which keep their labels."""
    found = (
        {names.get(name, name): own for name, own in frame.attrs.get(key, {}).items()}
        for key in (VARIABLE_LABELS, VALUE_CODES, STORAGE)
    )
    return with_labels(frame.rename(columns=names), *found)


def variable_labels(frame: pd.DataFrame) -> dict[str, str]:
    """The descriptions of those columns that have one."""
    labels = frame.attrs.get(VARIABLE_LABELS, {})
    return {str(name): str(label) for name, label in labels.items() if label and name in frame}


def was_single(series: "pd.Series[Any]") -> bool:
    """Whether the column came from a file that holds it in single precision."""
    return bool(series.attrs.get(STORAGE, {}).get(series.name) == "single")


def value_codes(series: "pd.Series[Any]") -> Mapping[str, Any]:
    """The code behind each of a column's labels; empty unless the column still holds them."""
    codes: Mapping[str, Any] = series.attrs.get(VALUE_CODES, {}).get(series.name, {})
    labelled = isinstance(series.dtype, pd.CategoricalDtype)
    return codes if labelled and all(label in codes for label in series.cat.categories) else {}
