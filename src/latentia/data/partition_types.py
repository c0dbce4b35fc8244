"""Files that were written apart may store one column in different ways; reconcile them."""

from collections.abc import Collection, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from numbers import Real
from typing import Any

import pandas as pd

from latentia.data.categories import as_id_text
from latentia.errors import InputError, listing


def comparable_ids(ids: "pd.Series[Any]") -> "pd.Series[Any]":
    """Identifiers that sort and hash alike in every partition, as 1 and 1.0 must. Very long numbers
    may run together, which only keeps more rows in one partition."""
    if isinstance(ids.dtype, pd.CategoricalDtype):
        ids = pd.Series(ids.to_numpy(), ids.index)
    if ids.dtype.kind in "fiub":
        return pd.Series(ids.to_numpy(float, na_value=float("nan")) + 0.0, ids.index)
    return ids.dt.as_unit("us") if ids.dtype.kind in "mM" else as_id_text(ids)


def common_types(
    headers: list[pd.DataFrame], unit: str | None, known: Collection[str]
) -> dict[str, Any]:
    """The type that each categorical column must be given, but for those whose categories are
    `known` to be the same in all partitions."""
    if unit is not None and len({comparable_ids(own[unit]).dtype.kind for own in headers}) > 1:
        raise InputError(
            f"{unit!r} has different types in different partitions"
            f" ({listing(dict.fromkeys(own[unit].dtype for own in headers))}), so its values cannot"
            " be matched. Store it as numbers in all of them, or as text."
        )
    types = {}
    for name in headers[0].columns:
        found = list(dict.fromkeys(header[name].dtype for header in headers))
        declared = [own for own in found if isinstance(own, pd.CategoricalDtype)]
        if len(declared) == len(found) > (name in known):
            types[name] = _merged(name, declared)
        elif 0 < len(declared) < len(found):
            types[name] = object
    return types


def retyped(frame: pd.DataFrame, types: Mapping[str, Any]) -> pd.DataFrame:
    """The frame with these types. `astype` would leave unordered categories in their old order."""
    return frame.assign(
        **{
            name: frame[name].astype("category").cat.set_categories(own.categories, own.ordered)
            if isinstance(own, pd.CategoricalDtype)
            else frame[name].astype(own)
            for name, own in types.items()
        }
    )


def _merged(name: str, types: list[pd.CategoricalDtype]) -> Any:
    """All the categories, in the one order that agrees with each partition's. Without one, they
    become plain values, so that no order is made up for them."""
    lists, ordered = [own.categories.tolist() for own in types], any(own.ordered for own in types)
    values = list(dict.fromkeys(value for own in lists for value in own))
    # Dask lists a Parquet file's numbers as they first appear, and a conversion's in sorted order.
    numbers = all(isinstance(value, Real) for value in values)
    texts = all(isinstance(value, str) for value in values)
    if not ordered and (numbers or (texts and all(own == sorted(own) for own in lists))):
        return pd.CategoricalDtype(sorted(values))
    steps = {pair for own in lists for pair in pairwise(own)}
    sorter = TopologicalSorter[Any](dict.fromkeys(values, ()))
    for before, after in steps:
        sorter.add(after, before)
    try:
        order = list(sorter.static_order())
    except CycleError:
        order = []
    if len(order) == len(values) and steps.issuperset(pairwise(order)):
        return pd.CategoricalDtype(order, ordered)
    if ordered:
        raise InputError(
            f"The partitions list different categories of {name!r} ({listing(values)}), and do not"
            " settle their order. Give it the full ordered list in each of them."
        )
    return object
