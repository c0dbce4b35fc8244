"""Which columns are indicators, and of which kind."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from latentia.data.categories import spelling
from latentia.data.dates import looks_like_date
from latentia.data.frames import column, column_names
from latentia.data.stored import stored
from latentia.errors import DataWarning, InputError, listing, warn

KINDS = ("binary", "categorical", "ordinal", "continuous", "count")
MOST_INDICATORS = 5_000

_FEW_VALUES, _MOST_TEXT_VALUES, _GLIMPSE = 10, 30, 500
_IDENTIFIER = re.compile(
    r"\b(id|ids|caseid|respid|pid|pidp|hhid|idno|seqn|serial|uuid|rownames)\b|^unnamed \d"
    r"|^(respondent|subject|participant|person|case|record|row|index)( ?(no|nr|num|number))?$"
)
_DESIGN = re.compile(r"\b(v?psu(id)?|v?strat(a|um|id)|sdmv(psu|stra))\b|^cluster$")
_WEIGHT = re.compile(
    r"\b([pf]?w(t|gt|ght|eights?)|(final|samp|per|hh|rep|svy|post)(wt|wgt|weight)|gewicht|poids"
    r"|wt(mec|int|ss)\w*|(d|psp|an)w(eight|ght))\b|^w$"
)
_BODY = re.compile(r"\b(kg|g|grams?|lbs?|pounds|body|birth|gain|loss|lose|change)\b")


@stored
@dataclass(frozen=True)
class Roles:
    """Each indicator's kind, and when those were inferred, why other columns were left out."""

    kinds: dict[str, str]
    inferred: bool = False
    skipped: dict[str, str] = field(default_factory=dict)


def resolve_roles(
    frame: pd.DataFrame, given: Mapping[str, Any], reserved: Mapping[str, str]
) -> Roles:
    """The roles as `given` per kind or, with none given, inferred for the columns not `reserved`.

    `reserved` maps the columns that have another use to the option that names them.
    """
    kinds: dict[str, str] = {}
    for kind, value in given.items():
        for name in column_names(kind, value):
            other = kinds.get(name) or reserved.get(name)
            if other:
                raise InputError(
                    f"{name!r} is given both in {kind} and in {other}; a column has one role."
                )
            kinds[name] = kind
    roles = (
        Roles(kinds) if any(v is not None for v in given.values()) else infer_roles(frame, reserved)
    )
    if not roles.kinds:
        left_out = "".join(f" {name!r} {why}." for name, why in list(roles.skipped.items())[:5])
        raise InputError(f"There are no indicators; name columns in {listing(given)}.{left_out}")
    _check_count(len(roles.kinds))
    return roles


def warn_of_skipped(roles: Roles) -> None:
    """Name the columns that inference left out."""
    if roles.skipped:
        reasons = [f"{name!r} {why}" for name, why in roles.skipped.items()]
        shown = "; ".join(reasons[:12]) + "; ..." * (len(reasons) > 12)
        warn(f"Not used as indicators: {shown}. Name the columns to choose.", DataWarning)


def _check_count(count: int) -> None:
    if count > MOST_INDICATORS:
        raise InputError(
            f"There are {count:,} indicators; the limit is {MOST_INDICATORS:,}. Name fewer."
        )


def infer_roles(frame: pd.DataFrame, reserved: Collection[str] = ()) -> Roles:
    """Take text and few whole numbers as categorical and other numbers as continuous."""
    names = [name for name in frame.columns if name not in reserved]
    _check_count(len(names))
    kinds, skipped = dict[str, str](), dict[str, str]()
    for name in names:
        verdict = _infer(name, column(frame, name))
        (kinds if verdict in KINDS else skipped)[name] = verdict
    return Roles(kinds, True, skipped)


def changing_only(roles: Roles, frame: pd.DataFrame, people: "pd.Series[Any]") -> Roles:
    """Inferred roles in a panel, less the columns that repeat one value for each person: age at
    entry or sex would count once per wave and hold people in their classes."""
    by_person = frame[list(roles.kinds)].groupby(pd.factorize(people)[0], sort=False)
    fixed = (by_person.nunique().max() == 1) & (by_person.count().max() > 1)
    if fixed.all():
        return roles
    kinds = {name: kind for name, kind in roles.kinds.items() if not fixed[name]}
    skipped = {name: "never changes within a person" for name in roles.kinds if fixed[name]}
    warn_of_skipped(Roles(kinds, True, skipped))
    return Roles(kinds, True, roles.skipped | skipped)


def _words(name: str) -> str:
    """A column's name as lower-case words: "RespondentID_2" becomes "respondent id 2"."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+", name)).lower()


def has_reserved_name(name: str) -> bool:
    """Whether the name is that of an identifier, a part of the design or a sampling weight."""
    words = _words(name)
    return bool(_IDENTIFIER.search(words) or _DESIGN.search(words) or _is_weight(words))


def _is_weight(words: str) -> bool:
    return bool(_WEIGHT.search(words)) and not _BODY.search(words)


def is_bookkeeping(series: "pd.Series[Any]") -> bool:
    """Whether a column without gaps says who a row is or what it counts for, not what was said."""
    return has_reserved_name(str(series.name)) or _is_serial(series, series.nunique())


def _is_serial(observed: "pd.Series[Any]", distinct: int) -> bool:
    """Different in every row, and text, or whole numbers that are consecutive, sorted or long."""
    if not distinct == len(observed) > _FEW_VALUES:
        return False
    if observed.dtype.kind not in "fiu":
        return True
    low, high = float(observed.min()), float(observed.max())
    return bool((observed % 1 == 0).all()) and (
        high - low < 2 * distinct or observed.is_monotonic_increasing or low >= 1e6
    )


def _infer(name: str, series: "pd.Series[Any]") -> str:
    """A kind, or the reason for leaving the column out."""
    observed, words = series.dropna(), _words(name)
    if observed.dtype == object:
        observed = observed.infer_objects()
        observed = observed.astype("str") if observed.dtype == object else observed
    numeric, glimpse = observed.dtype.kind in "fiu", observed.iloc[:_GLIMPSE].unique()
    # Fractions with many values are no identifier and no item, so these need not be counted.
    measured = numeric and len(glimpse) > _FEW_VALUES and (np.floor(glimpse) < glimpse).any()
    values = observed.to_numpy() if measured else observed.unique()
    if len(values) < 2:
        return "is constant or empty"
    if observed.dtype.kind in "mM" or (numeric and _are_day_numbers(words, values)):
        return "holds dates"
    if numeric and _is_weight(words):
        return "is named like a sampling weight"
    if _DESIGN.search(words):
        return "is named like a part of the survey design"
    serial = numeric and not measured and _is_serial(observed, len(values))
    if _IDENTIFIER.search(words) or serial:
        return "looks like an identifier"
    if numeric:
        few = len(values) <= _FEW_VALUES and all(value % 1 == 0 for value in values)
        return "categorical" if few or len(values) == 2 else "continuous"
    return _infer_text(name, observed, values)


def _are_day_numbers(words: str, values: Any) -> bool:
    """Dates as spreadsheets count them (the years 2000 to 2039), or long numbers named as dates."""
    named = re.search(r"\b(date|datum|timestamp|dob)\b", words) and values.max() > 1_000
    return bool(
        named or (values.min() >= 36_526 and values.max() <= 51_135 and not (values % 1).any())
    )


def _infer_text(name: str, observed: "pd.Series[Any]", values: Any) -> str:
    texts = sorted({spelling(value) for value in values[:_GLIMPSE]} - {""})
    if len(texts) < 2:
        return "is constant or empty"
    if all(map(looks_like_date, texts)):
        return "holds dates"
    if not isinstance(observed.dtype, pd.CategoricalDtype):
        others = [text for text in texts if not re.fullmatch(r"-?\d*\.?\d+(e[+-]?\d+)?", text)]
        measured = len(texts) > _FEW_VALUES or any("." in t for t in texts if t not in others)
        if (measured and 0 < 4 * len(others) <= len(texts)) or all(map(_has_comma, others or [""])):
            raise InputError(
                f"{name!r} holds numbers as text, such as {listing(others, 3)}. Correct them,"
                " declare them with missing=, read the file with read_table, or name the"
                " indicators yourself."
            )
        if len(texts) > _FEW_VALUES and 2 * len(texts) > len(observed):
            return "looks like free text or an identifier"
    if len(texts) > _MOST_TEXT_VALUES:
        return "looks like free text or an identifier"
    return "categorical"


def _has_comma(text: str) -> bool:
    return bool(re.fullmatch(r"-?\d+,\d+", text))
