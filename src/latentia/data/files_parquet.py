"""Parquet files, and folders of them whose names hold columns, such as wave=2."""

import os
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
_TYPES = (pa.int64(), pa.float64(), pa.bool_(), pa.timestamp("us"))


def _folder_values(path: Path) -> dict[str, set[str]]:
    """The columns in the folder names under `path`. Arrow would make categories of them."""
    texts = defaultdict[str, set[str]](set)
    for folder in sorted(path.glob("**/*=*/")):
        name, _, text = map(unquote, folder.name.partition("="))
        texts[name].add(text)
    return texts


def _plain_type(texts: set[str]) -> Any:
    """The first type that holds these and keeps them apart, as numbers do not "1.1" and "1.10"."""
    for kind in _TYPES:
        with suppress(pa.ArrowInvalid):
            if len(pa.array(texts, pa.string()).cast(kind).unique()) == len(texts):
                return kind
    return pa.string()


def _categorical(dataset: Any) -> dict[str, bool]:
    """The columns that pandas wrote from categories, and whether those were ordered."""
    columns = (dataset.schema.pandas_metadata or {}).get("columns", ())
    found = [own for own in columns if own["pandas_type"] == "categorical"]
    return {own["name"]: own["metadata"]["ordered"] for own in found}


def read_parquet(path: Path) -> pd.DataFrame:
    """The file or folder as a frame, with a named index as columns."""
    try:
        texts = _folder_values(path)
        folders = pa.schema([(name, _plain_type(own - {_NO_VALUE})) for name, own in texts.items()])
        dataset = ds.dataset(path, partitioning=ds.partitioning(folders, flavor="hive"))
        check_width(len(dataset.schema))
        frame = dataset.to_table().to_pandas()
    except pa.ArrowException as error:
        raise InputError(f"It is damaged or not a Parquet file ({error}).") from error
    frame = frame.reset_index(drop=not any(frame.index.names))
    # Parquet stores categories that are numbers as plain numbers, and so without their order.
    for name, ordered in _categorical(dataset).items():
        if name in frame and name not in texts and frame[name].dtype.kind in "fiu":
            frame[name] = pd.Categorical(frame[name], ordered=ordered)
    return as_frame(frame)


def read_partitions(path: str | os.PathLike[str]) -> Any:
    """The same as a Dask frame. Given the folders' types, Dask would force every file into the
    types of the first, so those columns are converted afterwards."""
    folders = _folder_values(Path(path))
    for name, texts in folders.items():
        if _NO_VALUE in texts:
            raise InputError(
                f"{name!r} names the folders of {str(path)!r} but is missing in some rows, which"
                " Dask cannot read. Split the files by another column, or use read_table."
            )
    try:
        inside = None
        if folders:  # Dask fails on a column of folder names that was written from categories
            inside = [name for name in _categorical(ds.dataset(path)) if name not in folders]
        data = optional_module("dask.dataframe").read_parquet(path, categories=inside)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {str(path)!r} as Parquet: {error}") from error
    for name in folders.keys() & set(data.columns):
        plain = partial(_as_plain, _plain_type(folders[name]))
        data[name] = data[name].map_partitions(plain, meta=plain(data._meta[name]))
    return data


def _as_plain(kind: Any, series: "pd.Series[Any]") -> "pd.Series[Any]":
    values = pa.array(series).dictionary_decode().cast(kind).to_pandas()
    return pd.Series(values.array, series.index, name=series.name)
