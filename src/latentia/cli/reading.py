"""Options that are understood with the data at hand."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import Any

import pandas as pd

from latentia.cli.options import names, number_or_text
from latentia.data.categories import Categories
from latentia.data.frames import column
from latentia.data.wide import wave_columns
from latentia.errors import DataWarning, InputError, listing, warn

_NAMED_ID = re.compile(r"(?i:(^|[\W_])(id|caseid|pid|seqn|serial|uuid)($|[\W_]))|[a-z]I[Dd]$")


def identifiers(frame: pd.DataFrame, given: list[str] | None) -> pd.DataFrame:
    """The columns `given`, or else those named like identifiers or different in every row."""
    if given is not None:
        return pd.DataFrame(
            {name: column(frame, name, "--id column") for name in given}, frame.index
        )
    return frame.loc[:, [_identifies(str(name), own) for name, own in frame.items()]]


def _identifies(name: str, values: "pd.Series[Any]") -> bool:
    if _NAMED_ID.search(name):
        return True
    if len(values) < 10 or not (values.iloc[:200].is_unique and values.notna().all()):
        return False
    whole = values.dtype.kind != "f" or bool((values % 1 == 0).all())
    return whole and values.is_unique


def missing_codes(
    typed: list[str] | None, frame: pd.DataFrame, kept: Collection[str]
) -> dict[str, list[Any]] | None:
    """The codes of `--missing` for each column that has any. Those for all spare the `kept`."""
    codes: dict[str, list[Any]] = {}
    for head, sign, listed in (entry.rpartition("=") for entry in typed or []):
        named = [str(column(frame, name, "--missing column").name) for name in names(head) or []]
        for name in named if sign else _answer_columns(frame, kept):
            codes.setdefault(name, []).extend(map(number_or_text, names(listed) or []))
    return codes or None


def _answer_columns(frame: pd.DataFrame, kept: Collection[str]) -> list[str]:
    """The columns that codes for all columns apply to. `kept` holds names or patterns."""
    patterns = [pattern for pattern in kept if "*" in pattern]
    return [
        name
        for name in frame.columns
        if name not in kept and not any(fnmatchcase(name, pattern) for pattern in patterns)
    ]


def long_codes(
    codes: Any, wide: pd.DataFrame, stems: list[str], subject: str
) -> dict[str, list[Any]] | None:
    """The codes of a wide file for its long form, so that the saved model keeps them."""
    if not codes:
        return None
    by_column = dict(codes) if isinstance(codes, dict) else dict.fromkeys(wide.columns, codes)
    waves = wave_columns(wide, stems).values()
    for stem in stems:
        lists = [by_column.pop(wave[stem], []) for wave in waves if stem in wave]
        by_column[stem] = [code for code in lists[0] if all(code in own for own in lists)]
        if any(code not in by_column[stem] for own in lists for code in own):
            warn(
                f"The missing codes of {stem!r} differ between waves. The saved model keeps only"
                " those of all waves, so give the others to `latentia predict` again.",
                DataWarning,
            )
    return {name: own for name, own in by_column.items() if own and name != subject} or None


def ordering_code(before: pd.DataFrame, after: pd.DataFrame) -> list[str]:
    """Python that orders the answers of `data` as `order_answers` did."""
    lines = []
    for name in after.select_dtypes("category").columns.intersection(before.columns):
        if after[name].dtype != before[name].dtype:
            pairs = pd.DataFrame({0: before[name], 1: after[name]}).dropna().drop_duplicates()
            spellings = {old: new for old, new in pairs.astype(object).to_numpy() if old != new}
            values = f"data[{name!r}]" + f".astype(object).replace({spellings!r})" * bool(spellings)
            levels = after[name].cat.categories.tolist()
            lines.append(f"data[{name!r}] = pd.Categorical({values}, {levels!r}, ordered=True)")
    return ["import pandas as pd", *lines] if lines else []


def order_answers(frame: pd.DataFrame, typed: list[str], ordinal: list[str]) -> None:
    """Give columns of `frame` the ordered answers of `--levels`, whatever their letter case."""
    orders: dict[str, list[str]] = {}
    for entry in sorted(typed, key=lambda entry: "=" in entry):
        head, sign, listed = entry.partition("=")
        columns = names(head) if sign else [n for n in ordinal if _holds_text(column(frame, n))]
        if not columns:
            raise InputError(
                f"--levels {entry!r} applies to no column. Name columns of text in --ordinal, or"
                " write --levels 'COLUMN=low,high'."
            )
        orders |= dict.fromkeys(columns, names(listed if sign else head) or [])
    for name, levels in orders.items():
        frame[name] = _ordered(column(frame, name, "--levels column"), levels)
    for name in ordinal:
        values = column(frame, name, "indicator")
        if _holds_text(values) and not isinstance(values.dtype, pd.CategoricalDtype):
            raise InputError(
                f"The order of the answers of {name!r} ({listing(values.dropna().unique())}) is"
                " unknown. List them, lowest first, with --levels."
            )


def _holds_text(values: "pd.Series[Any]") -> bool:
    return values.dtype.kind not in "fiub"


def _ordered(values: "pd.Series[Any]", levels: list[str]) -> "pd.Series[Any]":
    known = Categories(str(values.name), tuple(map(number_or_text, levels)), True, True)
    if len({level.casefold() for level in levels}) < len(levels):
        raise InputError(f"--levels lists an answer twice: {listing(levels)}.")
    codes = known.encode(values, strict=False)
    unknown = values[(codes < 0) & values.notna() & (values.astype("str").str.strip() != "")]
    if len(unknown):
        raise InputError(
            f"{values.name!r} holds {listing(unknown.unique())}, which --levels does not list. Add"
            " it there, or to --missing."
        )
    return known.decode(codes).set_axis(values.index)
