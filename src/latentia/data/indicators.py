"""Encode indicator columns by kind, and check them for what breaks a mixture."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.categories import Categories, learn_categories
from latentia.data.formulas import dependent_columns
from latentia.data.frames import column
from latentia.data.measures import as_measure
from latentia.data.missing import ends_in_codes, warn_of_codes, warn_of_non_answers
from latentia.data.numbers import Measure, number_columns, require_counts, standardised
from latentia.data.roles import Roles
from latentia.data.sample import is_observed
from latentia.data.stored import stored
from latentia.errors import DataWarning, InputError, listing, warn
from latentia.numerics.columns import moments

_MANY_CATEGORIES, _FEW_MEASUREMENTS = 10, 7
_GLIMPSE, _CONFIRMING = 200, 20_000
_MOST_CHECKED_COLUMNS = 300


@stored
@dataclass(frozen=True)
class Indicators:
    """What was learned about each indicator, in the order given."""

    roles: Roles
    variables: dict[str, Categories | Measure]

    def of_kind(self, *kinds: str) -> tuple[Any, ...]:
        """The variables of these kinds."""
        return tuple(
            self.variables[name] for name, kind in self.roles.kinds.items() if kind in kinds
        )

    def without(self, names: Collection[str]) -> "Indicators":
        """The other indicators."""
        kinds = {name: kind for name, kind in self.roles.kinds.items() if name not in names}
        return Indicators(Roles(kinds), {name: self.variables[name] for name in kinds})

    def encode(self, frame: pd.DataFrame, strict: Array | bool = True) -> dict[str, Array]:
        """Codes or untransformed numbers by name. Unknown answers are errors in `strict` rows."""
        numbers = _numbers(frame, self.roles)
        return {
            name: (
                variable.encode(column(frame, name, "indicator"), strict)
                if isinstance(variable, Categories)
                else numbers[name]
            )
            for name, variable in self.variables.items()
        }

    def with_placeholders(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame with valid answers in every row, to be replaced by simulated ones."""
        numbers = {"continuous": np.arange(len(frame)) + 0.5, "count": 0}  # not missing codes
        answers = {
            name: v.values[0] if isinstance(v, Categories) else numbers[self.roles.kinds[name]]
            for name, v in self.variables.items()
        }
        return pd.concat([frame, pd.DataFrame(answers, frame.index)], axis=1)

    def decode(self, columns: Mapping[str, Array]) -> pd.DataFrame:
        """The user's own values for encoded columns."""
        decoded: dict[str, Any] = {}
        for name, variable in self.variables.items():
            if isinstance(variable, Categories):
                decoded[name] = variable.decode(columns[name])
            elif self.roles.kinds[name] == "count":
                decoded[name] = columns[name].astype(np.int64)
            else:
                decoded[name] = variable.shift + variable.divisor * columns[name]
        return pd.DataFrame(decoded)


def learn_indicators(
    frame: pd.DataFrame, roles: Roles, weights: Array
) -> tuple[Indicators, dict[str, Array]]:
    """Learn from the rows of positive weight, and encode every row."""
    positive = weights > 0
    counted = None if positive.all() else positive
    variables: dict[str, Categories | Measure] = {}
    columns, coarse, crowded = {}, [], []
    numbers = _numbers(frame, roles)
    spreads = dict(zip(numbers, moments([*numbers.values()], weights), strict=True))
    for name, kind in roles.kinds.items():
        if name in numbers:
            values, spread = numbers[name], spreads[name]
            columns[name], variables[name] = values, as_measure(name, spread)
            values = values if counted is None else values[counted]
            if counted is not None or ends_in_codes(spread.low, spread.high):
                warn_of_codes(name, values[is_observed(values)])
            if kind == "continuous" and _few_values(values):
                coarse.append(name)
            continue
        categories, columns[name] = learn_categories(column(frame, name, "indicator"), counted)
        variables[name] = categories
        _check_categories(categories, kind, columns[name])
        fractional = any(isinstance(value, float) for value in categories.values)
        if categories.numeric and not categories.declared and kind == "categorical":
            crowded += [name] * (fractional or len(categories.values) > _MANY_CATEGORIES)
    if coarse:
        warn(
            f"{listing(coarse)} take {_FEW_MEASUREMENTS} or fewer distinct values but are treated"
            " as continuous, which invites collapsed variances. Consider ordinal= or"
            " categorical=.",
            DataWarning,
        )
    if crowded:
        warn(
            f"{listing(crowded)} hold fractions or more than {_MANY_CATEGORIES} numbers, and each "
            "distinct value is being treated as a category. Consider continuous= or count=.",
            DataWarning,
        )
    _warn_of_dependence(columns, np.flatnonzero(positive))
    return Indicators(roles, variables), columns


def answered(columns: Mapping[str, Array]) -> Array:
    """The rows with at least one observed indicator."""
    first, *others = columns.values()
    found = is_observed(first)
    for values in others:
        if found.all():
            break
        found |= is_observed(values)
    return found


def _numbers(frame: pd.DataFrame, roles: Roles) -> dict[str, Array]:
    names = [name for name, kind in roles.kinds.items() if kind in ("continuous", "count")]
    numbers = number_columns(frame, names, "indicator")
    for name in names:
        if roles.kinds[name] == "count":
            require_counts(name, numbers[name])
    return numbers


def _few_values(values: Array) -> bool:
    if len({value for value in values[:16].tolist() if value == value}) > _FEW_MEASUREMENTS:
        return False
    observed = values[is_observed(values)]
    return len(observed) >= 3 * _FEW_MEASUREMENTS and len(pd.unique(observed)) <= _FEW_MEASUREMENTS


def _check_categories(categories: Categories, kind: str, codes: Array) -> None:
    name, values = categories.name, categories.values
    if not values:
        raise InputError(
            f"{name!r} has no observed value in the rows that are analysed; leave it out."
        )
    if len(values) == 1:
        raise InputError(
            f"{name!r} is constant ({listing(values)} in every row), so it tells nothing; leave it"
            " out."
        )
    if kind == "binary" and len(values) > 2:
        raise InputError(
            f"{name!r} is declared binary but holds {listing(values)}. Declare missing codes with "
            "missing=, or declare the column categorical."
        )
    if (
        kind == "ordinal"
        and not categories.declared
        and not all(isinstance(v, int) for v in values)
    ):
        raise InputError(
            f"{name!r} is declared ordinal but holds {listing(values)}, whose order is unknown. Use"
            " whole numbers, or an ordered pandas Categorical."
        )
    warn_of_non_answers(categories, codes)
    if categories.unused:
        warn(
            f"{name!r}: nobody chose {listing(categories.unused)}, so the model leaves it out.",
            DataWarning,
        )
    if (
        categories.numeric
        and len(values) > 2
        and (values[0] < 0 or values[-1] > len(values) or categories.declared)
    ):
        warn_of_codes(name, np.array(values, float)[codes[codes >= 0]], sorted(values))


def _warn_of_dependence(columns: Mapping[str, Array], rows: Array) -> None:
    """Name duplicated items and sets of dummies. A glimpse of the rows clears most data."""
    if not 1 < len(columns) <= min(_MOST_CHECKED_COLUMNS, len(rows) // 3):
        return
    for most in (max(_GLIMPSE, 3 * len(columns)), _CONFIRMING):
        chosen = rows[:: max(1, len(rows) // most)]
        values = np.array([own[chosen] for own in columns.values()], float)
        values[(values < 0) & np.array([[own.dtype.kind != "f"] for own in columns.values()])] = (
            np.nan
        )
        features = standardised(values)
        dependent = dependent_columns(features.T) & features.any(axis=1)
        if not dependent.any():
            return
    warn(
        f"{listing(np.array(list(columns))[dependent])} determine one another (a duplicate, a"
        " total, or dummies of one question). That breaks local independence and creates false"
        " classes; enter the question once.",
        DataWarning,
    )
