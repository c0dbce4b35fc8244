"""Encode a frame row by row: indicators, covariates and weights, and which rows can be used."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.formulas import complete_rows, formula_columns, learn_design
from latentia.data.frames import column
from latentia.data.indicators import answered, learn_indicators
from latentia.data.layout import NO_ANSWERS, NO_COVARIATE, NO_WEIGHT, Encoding
from latentia.data.missing import without_codes
from latentia.data.roles import Roles
from latentia.data.sample import has_gaps
from latentia.data.weights import Weights
from latentia.errors import InputError


@dataclass(frozen=True)
class Rows:
    """Arrays with one entry per input row."""

    encoding: Encoding
    columns: dict[str, Array]
    designs: dict[str, Array]
    """Standardised covariates by option; NaN where a row lacks one."""
    weights: Weights
    answered: Array
    usable: Array
    """The rows that have the covariates they need."""

    def left_out(self, drop_empty: bool) -> dict[str, Array]:
        """For each reason, the rows that it is the first to keep out of the estimation."""
        empty = ~self.answered & drop_empty
        return {
            NO_ANSWERS: empty,
            NO_COVARIATE: ~empty & ~self.usable,
            NO_WEIGHT: ~empty & self.usable & (self.weights.combined == 0),
        }


def read_rows(
    frame: pd.DataFrame,
    known: Roles | Encoding,
    formulas: Mapping[str, str],
    weight_sources: tuple[Any, Any],
    *,
    weighted: bool = True,
    missing: Any = None,
    strict: bool = True,
    needs: Mapping[str, Array] | None = None,
    units: Array | None = None,
) -> Rows:
    """Encode under a `known` encoding, or learn one for these roles.

    `needs` limits a formula to certain rows. Given the rows' `units`, one row that lacks a
    covariate makes its whole unit unusable. An encoding that lacks a formula learns it here.
    """
    roles = known if isinstance(known, Roles) else known.indicators.roles
    covariates = [name for formula in formulas.values() for name in formula_columns(formula)]
    frame = without_codes(frame, missing, [*roles.kinds, *covariates])
    weights = Weights.read(frame, *(weight_sources if weighted else (None, None)))
    needs = {option: (needs or {}).get(option, np.array(True)) for option in formulas}
    usable = np.ones(len(frame), bool)
    for option, formula in formulas.items():
        usable &= complete_rows(frame, formula) | ~needs[option]
    usable = _whole_units(usable, units)
    counted = weights.combined * usable
    if isinstance(known, Roles):
        if not usable.any():
            raise InputError(
                f"No row has all of the covariates ({', '.join(covariates)}); leave out those with"
                " many gaps."
            )
        indicators, columns = learn_indicators(frame, roles, counted)
        known, checked = Encoding(indicators), np.array(False)
    else:
        checked = usable & strict & (weights.combined > 0) & ~_weightless(frame, weight_sources)
        columns = known.indicators.encode(frame, checked)
    has_answers, learned, designs = answered(columns), dict(known.designs), {}
    for option, formula in formulas.items():
        if option in learned:
            designs[option] = learned[option].matrix(frame, checked & has_answers, needs[option])
        else:
            defining = (counted > 0) & needs[option] & (has_answers | (units is not None))
            learned[option], designs[option] = learn_design(
                option, formula, frame, defining, needs[option]
            )
        if has_gaps(designs[option]):
            usable &= ~np.isnan(designs[option]).any(axis=1) | ~needs[option]
    encoding = Encoding(known.indicators, learned, known.extra)
    return Rows(encoding, columns, designs, weights, has_answers, _whole_units(usable, units))


def _whole_units(usable: Array, units: Array | None) -> Array:
    if units is None or usable.all():
        return usable
    return np.asarray(np.bincount(units, ~usable) == 0)[units]


def _weightless(frame: pd.DataFrame, sources: tuple[Any, Any]) -> Array:
    """Rows of zero weight, which defined no category and so may hold unknown ones."""
    found = np.zeros(len(frame), bool)
    for name in sources:
        if isinstance(name, str) and name in frame.columns:
            found |= column(frame, name).isin([0]).to_numpy()
    return found
