"""Parquet files, and folders of them whose names hold columns, such as wave=2."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from latentia.data.frames import as_frame, check_width
from latentia.errors import InputError, optional_module

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_SUFFIXES = (".parquet", ".parq", ".pq")
_FORMS = {
    r"-?\d+": pa.int64(),
    r"-?\d{1,15}(\.\d+)?(e[+-]\d+)?": pa.float64(),
    r"(?i)true|false": pa.bool_(),
    r"\d{4}-\d\d-\d\d.*": pa.timestamp("us"),
}


def read_parquet(path: Path) -> pd.DataFrame:
    """The file or folder as a frame, with a named index as columns."""
    try:
        files = ds.dataset(path)
        check_width(len(files.schema))
        folders = _folder_values(files, path)
        types = pa.schema([(name, _plain_type(own - {_NO_VALUE})) for name, own in folders.items()])
        table = ds.dataset(path, partitioning=ds.partitioning(types, flavor="hive")).to_table()
        frame = table.to_pandas()
    except pa.ArrowException as error:
        raise InputError(f"It is damaged or not a Parquet file ({error}).") from error
    frame = frame.reset_index(drop=not any(frame.index.names))
    # Parquet stores categories that are numbers as plain numbers, and so without their order.
    for name, ordered in _categorical(files).items():
        if name in frame and frame[name].dtype.kind in "fiu":
            frame[name] = pd.Categorical(frame[name], ordered=ordered)
    return as_frame(frame)


def read_partitions(path: str | os.PathLike[str]) -> Any:
    """The same as a Dask frame. Given the folders' types, Dask would force every file into the
    types of the first, so it makes categories of them, which are then converted."""
    try:
        options = _dask_options(Path(path)) if Path(path).is_dir() else {"path": path}
        data = optional_module("dask.dataframe").read_parquet(**options)
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {str(path)!r} as Parquet: {error}") from error
    for name, dtype in data.dtypes.items():
        # Only the categories of folder names are known before the files are read.
        if dtype == "category" and data[name].cat.known and len(dtype.categories):
            plain = partial(_as_plain, _plain_type(set(map(str, dtype.categories))))
            data[name] = data[name].map_partitions(plain, meta=plain(data._meta[name]))
    return data


def _dask_options(path: Path) -> dict[str, Any]:
    """Left to itself, Dask reads hidden folders too, and fails on a column of folder names that the
    files hold as well or that was written from categories."""
    listed = ds.dataset(path, schema=pa.schema([])).files  # given a schema, Arrow opens no file
    if not (names := [name for name in listed if name.endswith(_SUFFIXES)]):
        raise InputError("it holds no Parquet file.")
    files = ds.dataset(names)
    if not (folders := _folder_values(files, path)):
        return {"path": files.files, "dataset": {"partitioning": None}}
    for name, texts in folders.items():
        as_text = _plain_type(texts - {_NO_VALUE}) != pa.int64()
        lost = [
            own for own in texts if own == _NO_VALUE or (as_text and re.fullmatch(r"0\d+", own))
        ]
        if lost:
            raise InputError(
                f"Dask misreads the folder '{name}={min(lost)}'. Split the files by another column,"
                " or use read_table."
            )
    return {"path": files.files, "categories": list(_categorical(files))}


def _folder_values(files: Any, path: Path) -> dict[str, set[str]]:
    """The columns that only the names of these files' folders hold."""
    found = defaultdict[str, set[str]](set)
    for file in files.files:
        for folder in Path(os.path.relpath(file, path)).parts[:-1]:
            name, sign, text = map(unquote, folder.partition("="))
            if sign and name not in files.schema.names:
                found[name].add(text)
    return found


def _plain_type(texts: set[str]) -> Any:
    """The first type that holds these and keeps them apart, as numbers do not "1.1" and "1.10"."""
    for form, kind in _FORMS.items():
        with suppress(pa.ArrowInvalid):
            fits = all(re.fullmatch(form, text) for text in texts)
            if fits and len(pa.array(texts, pa.string()).cast(kind).unique()) == len(texts):
                return kind
    return pa.string()


def _categorical(files: Any) -> dict[str, bool]:
    """The files' columns that pandas wrote from categories, and whether those were ordered."""
    return {
        own["name"]: own["metadata"]["ordered"]
        for own in (files.schema.pandas_metadata or {}).get("columns", ())
        if own["pandas_type"] == "categorical" and own["name"] in files.schema.names
    }


def _as_plain(kind: Any, series: "pd.Series[Any]") -> "pd.Series[Any]":
    values = pa.array(series).dictionary_decode().cast(kind).to_pandas()
    return pd.Series(values.array, series.index, name=series.name)
