"""Unweighted descriptions of the data."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from latentia.arrays import Array
from latentia.data.frames import aligned_column, as_frame, column, column_names
from latentia.data.layout import read_ids
from latentia.data.missing import without_codes
from latentia.data.numbers import as_numbers
from latentia.estimators.base import Mixture


def describe(
    data: Any, columns: Any = None, *, group: str | None = None, by: Any = None, missing: Any = None
) -> pd.DataFrame:
    """One row per column: n, missing, distinct values and, for numbers, mean, SD and range.

    With `group`, also the SDs within and between groups and the intraclass correlation, from the
    one-way analysis of variance. `by` splits the rows by a column, a Series, or a fitted mixture's
    assigned classes.

    >>> data = pd.DataFrame({"school": [1, 1, 2, 2], "score": [1, 3, 7, 9]})
    >>> describe(data, group="school")["icc"].round(3).item()
    0.895
    """
    frame = as_frame(data)
    names = column_names("columns", columns) or [
        n for n in frame.columns if n != group and not (isinstance(by, str) and n == by)
    ]
    groups = None if group is None else read_ids(frame, group, "group")[0]
    parts: dict[Any, Array] = {None: np.arange(len(frame))}
    if by is not None:
        labels = by.predict(frame) if isinstance(by, Mixture) else aligned_column(frame, by, "by")
        codes, levels = pd.factorize(labels, sort=True)
        parts = {level: np.flatnonzero(codes == code) for code, level in enumerate(levels)}
    frame = without_codes(frame, missing, names)
    return pd.DataFrame(
        ({} if by is None else {labels.name: level})
        | _describe(column(frame, name).iloc[rows], None if groups is None else groups[rows])
        for level, rows in parts.items()
        for name in names
    )


def _describe(series: "pd.Series[Any]", groups: Array | None) -> dict[str, Any]:
    seen = series.notna().to_numpy()
    if series.dtype == object and infer_dtype(series) == "boolean":  # it has gaps
        series = series.astype("boolean")
    row = {
        "variable": series.name,
        "n": seen.sum(),
        "missing": (~seen).sum(),
        "distinct": series.nunique(),
    }
    if series.dtype.kind not in "fiub" or seen.sum() < 2:
        return row
    values = as_numbers(series)[seen]
    row |= {
        "mean": values.mean(),
        "sd": values.std(ddof=1),
        "minimum": values.min(),
        "maximum": values.max(),
    }
    return (
        row if groups is None else row | _variance_components(values, pd.factorize(groups[seen])[0])
    )


def _variance_components(values: Array, groups: Array) -> dict[str, float]:
    sizes = np.bincount(groups)
    n, n_groups = len(values), len(sizes)
    if not 1 < n_groups < n or not np.ptp(values):
        return {}
    means = np.bincount(groups, values) / sizes
    within = ((values - means[groups]) ** 2).sum() / (n - n_groups)
    between = sizes @ (means - values.mean()) ** 2 / (n_groups - 1)
    typical = (n - sizes @ sizes / n) / (n_groups - 1)
    return {
        "within_sd": np.sqrt(within),
        "between_sd": np.sqrt(max(between - within, 0) / typical),
        "icc": (between - within) / (between + (typical - 1) * within),
    }
