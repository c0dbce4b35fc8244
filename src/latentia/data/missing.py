"""Missing-value codes: apply the declared ones, and point out undeclared look-alikes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.categories import Categories, spelling, value_key
from latentia.data.frames import column, respelled
from latentia.data.labels import value_codes, was_single
from latentia.data.number_forms import as_typed
from latentia.data.roles import has_reserved_name
from latentia.errors import DataWarning, warn

_COMMON_CODES = frozenset(
    [-1, -2, -3, -4, -5, -6, -7, -8, -9, 7, 8, 9]
    + [sign * code for sign in (1, -1) for code in (66, 77, 88, 96, 97, 98, 99)]
    + [sign * code for sign in (1, -1) for code in (777, 888, 996, 997, 998, 999)]
    + [
        sign * (10**digits - less)
        for sign in (1, -1)
        for digits in range(4, 9)
        for less in (1, 2, 3)
    ]
    + [10**8, -(10**8)]  # what single precision makes of the longest
)


_NON_ANSWER = re.compile(
    r"refus(ed|al)|do(n.?t| not) know|dk|no answer|not (applicable|asked|ascertained)|inap\w*|iap"
    r"|missing|n/?a|nan|prefer not to (say|answer)|skipped|[?.]|-9+[78]?|9+[789]"
)


def check_codes(codes: Any, names: Iterable[str]) -> dict[str, list[Any]]:
    """A file's missing codes by column. One list serves all columns but those that are named like
    an identifier, a weight or a part of the design, where 99 is no gap."""
    if not isinstance(codes, Mapping):
        codes = {} if codes is None else {n: codes for n in names if not has_reserved_name(n)}
    if absent := set(codes).difference(names):
        header = respelled(pd.DataFrame(columns=list(names)), absent)
        for name in absent:
            column(header, name, "column in `missing`")
        codes = {old: codes[new] for old, new in zip(names, header, strict=True) if new in codes}
    return {name: _listed(own) for name, own in codes.items()}


def _listed(codes: Any) -> list[Any]:
    return [codes] if isinstance(codes, str) or not isinstance(codes, Iterable) else list(codes)


def without_codes(frame: pd.DataFrame, codes: Any, names: Iterable[str]) -> pd.DataFrame:
    """The frame with the codes made missing: one list for all of `names`, or a list per column.

    A code matches a number however it is typed, text in any letter case, and a labelled answer by
    its label or by the number behind it.
    """
    if codes is None:
        return frame
    frame, wanted = frame.copy(deep=False), set(names)
    by_column = codes if isinstance(codes, Mapping) else dict.fromkeys(wanted, _listed(codes))
    for place, name in enumerate(frame.columns):
        if name in wanted and name in by_column:
            series = frame.iloc[:, place]
            if (own := _without(series, {*map(value_key, _listed(by_column[name]))})) is not None:
                frame.isetitem(place, own)
    return frame


def _without(series: "pd.Series[Any]", keys: set[float | str]) -> Any:
    """The column's new values; None if they stay as they are."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        behind = value_codes(series)
        kept = [
            v
            for v in series.cat.categories
            if not {value_key(v), value_key(behind.get(v, v))} & keys
        ]
        return series.cat.set_categories(pd.Index(kept)).array  # remove_categories would sort them
    if series.dtype.kind in "fiu":
        values, numbers = series.to_numpy(), [key for key in keys if isinstance(key, float)]
        # Stata keeps numbers in single precision, which rounds 99.9 and 99999999.
        with np.errstate(over="ignore"):
            singles = np.array(numbers, np.float32).tolist()
        numbers += [single for single in singles if was_single(series) or as_typed(single) in keys]
        precision = values.dtype if values.dtype.kind == "f" else float
        coded = np.isin(values, np.unique(np.array(numbers, precision)))
        if not coded.any():
            return None
        plain = isinstance(series.dtype, np.dtype)
        return np.where(coded, np.nan, values) if plain else series.mask(coded).array
    found = series.isin([value for value in series.dropna().unique() if value_key(value) in keys])
    if not found.any():
        return None
    series = series.mask(found)
    if series.dtype.kind == "O":  # a code such as "." may be all that made the column text
        numeric = pd.to_numeric(series, errors="coerce")
        series = numeric if numeric.count() == series.count() else series
    return series.array


def ends_in_codes(low: float, high: float) -> bool:
    """Whether a column's least or greatest value is a usual missing code."""
    return (low < 0 and low in _COMMON_CODES) or high in _COMMON_CODES


def warn_of_codes(name: str, values: Array, distinct: Sequence[float] | None = None) -> None:
    """Warn if usual missing codes stand apart at either end of these observed values.

    `distinct` gives the sorted distinct values where they are known.
    """
    low, high = (values.min(), values.max()) if distinct is None else (distinct[0], distinct[-1])
    if not ends_in_codes(low, high):
        return
    levels = [float(v) for v in (np.unique(values) if distinct is None else distinct)]
    suspects = _detached(levels, 1) + _detached(levels, -1)
    if suspects:
        counted = ", ".join(
            f"{code:.0f} ({int((values == code).sum()):,} times)" for code in sorted(suspects)
        )
        warn(
            f"{name!r} holds {counted}, far from its other values. It is being used as a real"
            " answer; if it marks a missing one, declare it with"
            f" missing={[int(code) for code in sorted(suspects)]}.",
            DataWarning,
        )


def warn_of_non_answers(categories: Categories, codes: Array) -> None:
    """Warn of text categories, such as "Refused" or "-99", that usually mark a missing answer."""
    found = {
        value: code
        for code, value in enumerate(categories.values)
        if isinstance(value, str) and _NON_ANSWER.fullmatch(spelling(value))
    }
    if found:
        counted = ", ".join(f"{v!r} ({(codes == c).sum():,} times)" for v, c in found.items())
        warn(
            f"{categories.name!r} holds {counted}. It is being used as a real answer; if it marks"
            f" a missing one, declare it with missing={list(found)}.",
            DataWarning,
        )


def _detached(levels: list[float], side: int) -> list[float]:
    """The run of usual codes at one end (`side` is 1 for the top) that a gap cuts off."""
    ordered = levels[::side]
    for cut in range(max(2, len(ordered) - 9), len(ordered)):
        rest, run = ordered[:cut], ordered[cut:]
        if not all(value in _COMMON_CODES and value * side > 0 for value in run):
            continue
        body = [value for value in rest if abs(value) < 66 or value not in _COMMON_CODES] or rest
        gap, extent = abs(run[0] - rest[-1]), abs(body[-1] - body[0])
        spacing = float(np.median(np.abs(np.diff(rest))))
        below_zero = side < 0 and rest[-1] >= 0 and rest[0] != -run[-1]
        if below_zero or (
            gap > 1.5 * spacing and gap > (extent / 10 if run[0] > 9 else extent / 2)
        ):
            return run
    return []
