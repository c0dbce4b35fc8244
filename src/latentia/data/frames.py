"""The entrance: any table becomes a pandas frame whose columns are found by name."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.categories import spelling
from latentia.data.labels import renamed, with_labels
from latentia.data.number_forms import may_hide_numbers, unboxed
from latentia.errors import InputError, listing

MOST_COLUMNS = 50_000


def check_width(n_columns: int) -> None:
    """Refuse a file with more columns than any survey has, before its rows are read."""
    if n_columns > MOST_COLUMNS:
        raise InputError(
            f"It has {n_columns:,} columns; the limit is {MOST_COLUMNS:,}. Save only the columns"
            " that you need, with one row per respondent."
        )


def as_frame(data: Any, names: Sequence[str] | None = None) -> pd.DataFrame:
    """A pandas frame with text column names. An array's columns are `names`, or x0, x1, ..."""
    if isinstance(data, pd.DataFrame):
        frame = with_labels(data.copy(deep=False))
    elif hasattr(data, "toarray"):
        raise InputError("Sparse matrices are not supported; pass `data.toarray()`.")
    elif isinstance(data, pd.Series | Mapping):
        frame = pd.DataFrame(data)
    elif hasattr(type(data), "columns"):
        frame = _from_other_library(data)
    else:
        frame = _from_array(data, names)
    if frame.columns.dtype != "str":
        frame.columns = pd.Index([str(name) for name in frame.columns])
    dtypes = frame.dtypes.tolist()
    if any(map(may_hide_numbers, set(dtypes))):
        for place in np.flatnonzero([may_hide_numbers(dtype) for dtype in dtypes]).tolist():
            if (own := unboxed(frame.iloc[:, place])).dtype != dtypes[place]:
                frame.isetitem(place, own.array)
    return frame


def _from_other_library(data: Any) -> pd.DataFrame:
    import narwhals

    table = narwhals.from_native(data, eager_only=True, pass_through=True)
    if not isinstance(table, narwhals.DataFrame):
        raise InputError(
            f"This needs a table in memory, not a {type(data).__name__}; collect or compute it"
            " first."
        )
    columns = {}
    for name, dtype in table.schema.items():
        if isinstance(dtype, narwhals.Enum):
            columns[name] = pd.Series(pd.Categorical(table[name].to_list(), dtype.categories, True))
        elif dtype in (narwhals.String, narwhals.Categorical):
            columns[name] = pd.Series(table[name].cast(narwhals.String).to_arrow(), dtype="str")
        elif dtype.is_nested() or dtype in (narwhals.Int128, narwhals.UInt128):
            columns[name] = pd.Series(table[name].to_list(), dtype=object)
        else:  # a copy, as the table may share an array that its owner changes after the fit
            columns[name] = pd.Series(table[name].to_numpy(), copy=True)
    return pd.DataFrame(columns, copy=False)


def _from_array(data: Any, names: Sequence[str] | None) -> pd.DataFrame:
    if isinstance(data, str) or hasattr(data, "__fspath__"):
        raise InputError(
            f"Expected a table, not the path {str(data)!r}; read it with read_table first."
        )
    array = np.asarray(data, dtype=object if isinstance(data, list) else None)
    if array.ndim != 2:
        raise InputError(
            f"Expected a table or a 2-D array, not {array.ndim}-D data. Reshape your data to one "
            "row per respondent."
        )
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported; pass real numbers.")
    if names is not None and len(names) != array.shape[1]:
        raise InputError(
            f"The array has {array.shape[1]} columns, but the model was fitted to {len(names)}."
        )
    names = names or [f"x{i}" for i in range(array.shape[1])]
    return pd.DataFrame(array, columns=list(names)).infer_objects()


def words_in(values: Iterable[Any]) -> set[str]:
    """Whatever might name a column in these options: texts, their lists, and formulas."""
    found = set[str]()
    for value in values:
        if isinstance(value, str):
            found |= {value, *(word.strip() for word in re.split(r"[,=+~():*`]", value))}
        elif isinstance(value, list | tuple | set | dict):
            found |= {item for item in islice(value, MOST_COLUMNS) if isinstance(item, str)}
    return found


def respelled(frame: pd.DataFrame, wanted: Iterable[str]) -> pd.DataFrame:
    """The frame with each `wanted` name given to the one column that differs only in letter case
    or spacing, if it has no column of that very name."""
    columns, wanted = frame.columns.tolist(), set(wanted)
    absent = wanted.difference(columns)
    if not absent:
        return frame
    theirs = Counter(map(spelling, columns))
    if theirs.keys().isdisjoint(map(spelling, absent)):
        return frame
    ours = Counter(map(spelling, wanted))
    new = {key: name for name in absent if theirs[key := spelling(name)] == ours[key] == 1}
    changes = {old: new[spelling(old)] for old in columns if spelling(old) in new}
    return renamed(frame, changes) if changes else frame


def column(frame: pd.DataFrame, name: str, role: str = "column") -> "pd.Series[Any]":
    """The one column with this name; `role` says in a message what it was wanted for."""
    if not isinstance(name, Hashable):
        raise InputError(
            f"Give the {role} by its name, not as a {type(name).__name__}; put it in the data as"
            " one column."
        )
    if name not in frame.columns:
        folded = {str(other).casefold().strip(): other for other in frame.columns}
        close = get_close_matches(str(name).casefold(), folded, n=1)
        hint = (
            f"Did you mean {folded[close[0]]!r}?"
            if close
            else f"The columns are {listing(frame.columns, 12)}."
        )
        raise InputError(f"The {role} {name!r} is not in the data. {hint}")
    found: Any = frame[name]
    if isinstance(found, pd.DataFrame):
        raise InputError(
            f"The data have several columns named {name!r}; rename or drop the repeats."
        )
    series: pd.Series[Any] = found
    return series


def is_filled(series: "pd.Series[Any]") -> Array:
    """Where a column is neither missing nor blank text."""
    if series.dtype.kind in "fiub":
        return series.notna().to_numpy()
    codes, distinct = pd.factorize(series)
    return np.array([*(bool(str(value).strip()) for value in distinct), False])[codes]


def aligned_column(frame: pd.DataFrame, source: Any, role: str) -> "pd.Series[Any]":
    """A column given by name, as a Series (matched by index) or as one value per row."""
    if isinstance(source, str | int):
        return column(frame, str(source), f"{role} column")
    if not isinstance(source, pd.Series):
        values = np.asarray(source)
        if values.shape != (len(frame),):
            raise InputError(
                f"{role} has shape {values.shape}, but the data have {len(frame)} rows."
            )
        return unboxed(pd.Series(values, frame.index, name=role))
    if not source.index.equals(frame.index):
        if not (
            source.index.is_unique
            and frame.index.is_unique
            and frame.index.isin(source.index).all()
        ):
            raise InputError(
                f"The index of {role} does not match the data's, so their rows cannot be aligned. "
                "Put it in the data as a column and give that column's name."
            )
        source = source.reindex(frame.index)
    return unboxed(source.rename(source.name or role)).copy()


def column_names(option: str, value: Any) -> list[str]:
    """An option that takes a column name or several, as a list."""
    if value is None:
        return []
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [str(value)]
    names = [str(name) for name in (sorted(value) if isinstance(value, set) else value)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{option} names {listing(sorted(repeated))} more than once.")
    return names
