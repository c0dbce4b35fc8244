"""Category codes that do not depend on row order and remember the user's own values."""

import math
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.keys import small_codes
from latentia.data.number_forms import as_typed
from latentia.data.stored import stored
from latentia.errors import DataWarning, InputError, listing, warn

MOST_CATEGORIES = 1_000


@stored
@dataclass(frozen=True)
class Categories:
    """A column's observed categories in order; a value's code is its place in `values`."""

    name: str
    values: tuple[Any, ...]
    declared: bool = False
    """Whether the column had a categorical type, whose order was kept."""
    ordered: bool = False
    unused: tuple[Any, ...] = ()
    """Declared categories that nobody chose."""

    @property
    def labels(self) -> list[str]:
        """The categories as text."""
        return [str(value) for value in self.values]

    @property
    def numeric(self) -> bool:
        """Whether all categories are numbers."""
        return all(isinstance(value, Real) for value in self.values)

    def encode(self, series: "pd.Series[Any]", strict: Array | bool = True) -> Array:
        """Codes, with -1 for missing. An unknown answer is an error in `strict` rows, else
        missing."""
        return self._recode(*_factorize(series), strict)

    def _recode(self, found: Array, distinct: list[Any], strict: Array | bool) -> Array:
        exact = {value: code for code, value in enumerate(self.values)}
        table = [-1 if value is None else exact.get(value, -2) for value in distinct]
        if table == list(range(-1, len(table) - 1)):
            return np.subtract(found, 1, dtype=np.int16)
        if -2 not in table:
            return np.array(table, np.int16).take(found)
        spelled, numbered = (_places([*map(key, self.values)]) for key in (spelling, value_key))
        for place, value in enumerate(distinct):
            if table[place] == -2:
                by_number = numbered.get(value_key(value), -2) if isinstance(value, Real) else -2
                table[place] = spelled.get(spelling(value), by_number)
        codes = np.array(table, np.int16).take(found)
        unknown = [distinct[i] for i in np.unique(found[(codes == -2) & strict])]
        if unknown:
            raise InputError(
                f"{self.name!r} holds {listing(unknown)}, which the fitted data did not (they had"
                f" {listing(self.values)}). Recode it, or set unseen='missing' to treat it as"
                " unanswered."
            )
        return np.maximum(codes, -1)

    def decode(self, codes: Array) -> "pd.Series[Any]":
        """The user's own values for these codes."""
        coded = pd.Series(
            pd.Categorical.from_codes(codes, pd.Index(self.values), ordered=self.ordered)
        )
        return coded if self.declared else pd.Series(np.asarray(coded))


def learn_categories(
    series: "pd.Series[Any]", counted: Array | None = None
) -> tuple[Categories, Array]:
    """The categories among the `counted` rows (by default all), and every row's code."""
    name, (found, distinct) = str(series.name), _factorize(series)
    declared = isinstance(series.dtype, pd.CategoricalDtype)
    used = found if counted is None else found[counted]
    if used.dtype == np.int8:
        counts: Any = [np.count_nonzero(used == place) for place in range(len(distinct))]
    else:
        counts = np.bincount(used, minlength=len(distinct))
    seen = {
        value: int(n) for value, n in zip(distinct, counts, strict=True) if n and value is not None
    }
    if len(seen) > MOST_CATEGORIES:
        raise InputError(
            f"{name!r} has {len(seen):,} different values; the limit for categories is"
            f" {MOST_CATEGORIES:,}. Leave out identifiers and free text, and declare measurements"
            " continuous."
        )
    if any(isinstance(value, float) and math.isinf(value) for value in seen):
        raise InputError(f"{name!r} holds an infinite value; correct it or make it missing.")
    if declared:
        unused = tuple(value for value in distinct if value not in seen and value is not None)
        categories = Categories(name, tuple(seen), True, bool(series.cat.ordered), unused)
    else:
        categories = Categories(name, tuple(sorted(_merge_spellings(name, seen), key=_sort_key)))
    return categories, categories._recode(found, distinct, strict=False)


def _factorize(series: "pd.Series[Any]") -> tuple[Array, list[Any]]:
    """Each row's place among the distinct values, which are None where missing or blank."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        declared = series.dtype.categories.tolist()
        return np.add(series.array.codes, 1, dtype=np.intp), [None, *map(plain_value, declared)]
    values: Any = series.values
    if isinstance(values, np.ndarray) and (small := small_codes(values, _FEW_CODES)):
        return small[0], [None, *small[1]]
    try:
        found, distinct = pd.factorize(series)
    except TypeError as error:
        raise InputError(f"{series.name!r} must hold one plain value per row ({error}).") from error
    return found + 1, [None, *map(plain_value, distinct.tolist())]


_FEW_CODES = 24


def plain_value(value: Any) -> Any:
    """Whole floats become ints, as a column of codes is only float because it has gaps."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return None if isinstance(value, str) and not value.strip() else value


def as_id_text(series: "pd.Series[Any]") -> "pd.Series[Any]":
    """Identifiers as text. Stacked files may hold one as "7" and as 7.0."""
    if series.dtype == object:
        series = pd.Series([*map(plain_value, series.tolist())], series.index, object, series.name)
    return series.astype("str").str.strip()


def spelling(value: Any) -> str:
    """What is left of an answer without its letter case, spacing and way of storing accents."""
    return unicodedata.normalize("NFC", " ".join(str(value).split())).casefold()


def value_key(value: Any) -> float | str:
    """A number as it was typed, however it is stored, or else the `spelling`."""
    try:
        return float(as_typed(float(value)))
    except (TypeError, ValueError):
        return spelling(value)


def _places(keys: list[Any]) -> dict[Any, int]:
    """The place of each key that occurs once."""
    return {key: place for place, key in enumerate(keys) if keys.count(key) == 1}


def _sort_key(value: Any) -> tuple[str, Any]:
    return ("" if isinstance(value, Real) else type(value).__name__, value)


def _merge_spellings(name: str, counts: dict[Any, int]) -> list[Any]:
    """Keep the commonest of the values that differ only in letter case or spaces."""
    if not any(isinstance(value, str) for value in counts):
        return list(counts)
    groups = defaultdict(list)
    for value in sorted(counts, key=lambda value: (-counts[value], _sort_key(value))):
        groups[spelling(value)].append(value)
    merged = [" = ".join(map(repr, group)) for group in groups.values() if len(group) > 1]
    if merged:
        warn(
            f"{name!r}: answers that differ only in letter case or spaces were merged "
            f"({'; '.join(merged[:5])}). To keep them apart, give the column a categorical type.",
            DataWarning,
        )
    return [group[0] for group in groups.values()]
