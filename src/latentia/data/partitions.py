"""A Dask frame as a fixed list of partitions that agree on their types and hold whole units."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.frames import as_frame, column, respelled
from latentia.data.partition_types import common_types, comparable_ids, retyped
from latentia.errors import InputError, listing, optional_module

_KEY, PLACE = "(unit)", "(place)"
_ROWS_PER_PARTITION = 2**40
_SHUFFLE = "tasks"  # a cluster's default goes through Arrow: only text names, and one type a column


def is_partitioned(data: Any) -> bool:
    """Whether this is a Dask frame, or the path of Parquet data."""
    if isinstance(data, str | os.PathLike):
        return Path(data).is_dir() or Path(data).suffix.lower() == ".parquet"
    return hasattr(type(data), "map_partitions")


def as_dask(data: Any, names: set[str]) -> Any:
    """The Dask frame of those columns that are among `names`."""
    if isinstance(data, str | os.PathLike):
        from latentia.data.files_parquet import read_partitions

        data = read_partitions(data)
    spelled = dict(zip(data.columns, respelled(as_frame(data._meta), names), strict=True))
    wanted = [old for old, new in spelled.items() if new in names] or list(spelled)
    return data[wanted].rename(columns={old: spelled[old] for old in wanted})


@dataclass(frozen=True)
class Partitions:
    """The rows of `source`, moved where need be so that no value of `unit` is in two partitions.

    Dask may merge a frame's partitions, differently for each thing that is asked of it. So they are
    taken from it once, as delayed pandas frames, and all else is built on those.
    """

    source: Any
    unit: str | None
    given: list[Any]
    parts: list[Any]
    """The `given` partitions, or else the moved rows with their `PLACE` in those."""
    sizes: Array
    """The given partitions by their numbers of rows and of units."""

    @classmethod
    def of(cls, source: Any, unit: str | None) -> Self:
        """One pass finds the columns' types, and whether the rows must move."""
        if unit is not None:
            column(source._meta, unit, "column of groups or subjects")
        given, look = source.simplify().to_delayed(optimize_graph=False), delayed(_look)
        coded = [name for name, own in source.dtypes.items() if own == "category"]
        try:
            looks = compute(look(part, unit) for part in given)
        except KeyError as error:
            raise InputError(
                f"A partition lacks a column that the first has: {error.args[0]}. Add it there,"
                " with missing values, or leave it out of the model."
            ) from error
        except ValueError as error:
            if not coded:
                raise
            raise InputError(
                f"A partition cannot be read ({error}). Store {listing(coded)} as categories in"
                " every file, also where nobody answered."
            ) from error
        if not any(rows for _, (rows, _), _ in looks):
            raise InputError("The partitioned data have no rows.")
        headers = [header for header, (rows, _), _ in looks if rows]
        if types := common_types(headers, unit, [name for name in coded if source[name].cat.known]):
            retype = delayed(partial(retyped, types=types))
            given = [retype(part) for part in given]
        parts, spans = given, sorted(span for _, _, span in looks if span)
        if any(before[1] >= after[0] for before, after in pairwise(spans)):
            mark, header = delayed(_marked), retyped(source._meta, types)
            marked = [mark(part, unit, number) for number, part in enumerate(given)]
            moved = _joined(marked, _marked(header, unit, 0)).shuffle(_KEY, shuffle_method=_SHUFFLE)
            parts = moved.map_partitions(_in_order).persist().to_delayed()
        return cls(source, unit, given, parts, np.array([size for _, size, _ in looks]))

    def map_rows(self, function: Callable[[pd.DataFrame], Any]) -> Any:
        """A Dask frame or series, row for row with `source`, from a function that keeps rows in
        order."""
        first = delayed(partial(_header, function))
        headers = (first(part).compute() for part in self.parts)
        meta = next(header for header in headers if header is not None)
        apply = delayed(partial(_applied, function, meta))
        found = [apply(part) for part in self.parts]
        if self.parts is not self.given:
            bounds = [i * _ROWS_PER_PARTITION for i in range(len(self.given) + 1)]
            placed = _joined(found, pd.DataFrame(meta).assign(**{PLACE: 0}))
            back = placed.set_index(PLACE, divisions=bounds, shuffle_method=_SHUFFLE).to_delayed()
            restore = delayed(partial(_with_index_of, meta))
            found = [restore(*pair) for pair in zip(back, self.given, strict=True)]
        known = self.source.known_divisions and self.source.npartitions == len(found)
        return _joined(found, meta, self.source.divisions if known else None)


def delayed(function: Callable[..., Any]) -> Any:
    """Dask's `delayed`, under a name of its own, which spares hashing what `function` holds."""
    name = getattr(function, "func", function).__name__.strip("_")
    return optional_module("dask").delayed(function, f"{name}-{uuid4().hex}", traverse=False)


def compute(tasks: Any) -> list[Any]:
    """The results of delayed tasks, in order, from whichever scheduler Dask is set to use."""
    return list(optional_module("dask").compute(*tasks))


def unit_hashes(ids: "pd.Series[Any]") -> Array:
    """A number for each row that is the same for one unit in any partition."""
    return pd.util.hash_pandas_object(comparable_ids(ids), index=False).to_numpy()


def _joined(parts: list[Any], meta: Any, divisions: Any = None) -> Any:
    return optional_module("dask.dataframe").from_delayed(parts, meta, divisions, verify_meta=False)


def _look(frame: pd.DataFrame, unit: str | None) -> tuple[pd.DataFrame, tuple[int, int], Any]:
    """A partition's header, its numbers of rows and of units, and its least and greatest unit."""
    header = frame.iloc[:0].copy()
    if unit is None:
        return header, (len(frame), len(frame)), None
    ids = comparable_ids(frame[unit]).dropna()
    return header, (len(frame), ids.nunique()), (ids.min(), ids.max()) if len(ids) else None


def _marked(frame: pd.DataFrame, unit: Any, number: int) -> pd.DataFrame:
    places = number * _ROWS_PER_PARTITION + np.arange(len(frame))
    return frame.assign(**{_KEY: unit_hashes(frame[unit]), PLACE: places})


def _in_order(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.drop(columns=_KEY).sort_values(PLACE)


def _header(function: Callable[[Any], Any], frame: pd.DataFrame) -> Any:
    return function(frame).iloc[:0] if len(frame) else None


def _applied(function: Callable[[Any], Any], meta: Any, frame: pd.DataFrame) -> Any:
    found = function(frame) if len(frame) else meta
    if PLACE not in frame:
        return found
    return pd.DataFrame(found).assign(**{PLACE: frame[PLACE].to_numpy()})


def _with_index_of(meta: Any, found: pd.DataFrame, original: pd.DataFrame) -> Any:
    own: Any = found.iloc[:, 0] if isinstance(meta, pd.Series) else found
    return own.set_axis(original.index)
