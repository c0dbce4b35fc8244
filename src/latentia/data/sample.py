"""Encoded data, as the engine sees them: units made of cases made of rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.keys import distinct, pattern_keys


@dataclass(frozen=True)
class Sample:
    """Named arrays at three levels, each with its items on the first axis, in unit order.

    A *unit* is sampled independently and bears the weight: a case, a group or a sequence. A *case*
    bears one class. *Rows* exist only where a case spans several, as in growth models.
    Category codes are integers with -1 for missing; other values are floats with NaN.
    """

    weights: Array
    """Per unit: the rescaled sampling weight times the frequency."""
    cases: Mapping[str, Array]
    units: Mapping[str, Array] = field(default_factory=dict)
    rows: Mapping[str, Array] = field(default_factory=dict)
    case_starts: Array | None = None
    """Each unit's first case, then the number of cases. None when every unit is one case."""
    row_starts: Array | None = None
    """Each case's first row, then the number of rows."""
    repeats: Array | None = None
    """How many identical cases of its group each case stands for."""

    @property
    def n_units(self) -> int:
        """The number of units."""
        return len(self.weights)

    @property
    def n_cases(self) -> int:
        """The number of cases."""
        return self.n_units if self.case_starts is None else int(self.case_starts[-1])

    @property
    def case_bounds(self) -> Array:
        """`case_starts`, spelled out also when every unit is one case."""
        return np.arange(self.n_units + 1) if self.case_starts is None else self.case_starts

    @property
    def unit_of_case(self) -> Array:
        """The unit that each case belongs to."""
        return owners(self.case_bounds)

    @property
    def positions(self) -> Array:
        """Each case's place within its unit."""
        return np.asarray(np.arange(self.n_cases) - self.case_bounds[self.unit_of_case])

    @property
    def case_weights(self) -> Array:
        """The weight that each case carries."""
        weights = self.weights if self.case_starts is None else self.weights[self.unit_of_case]
        return weights if self.repeats is None else weights * self.repeats

    @cached_property
    def incomplete(self) -> frozenset[str]:
        """The names of the case columns that have gaps."""
        return frozenset(name for name, values in self.cases.items() if has_gaps(values))

    def n_observed(self, names: Sequence[str]) -> float:
        """The weighted number of cells in these case columns that are not missing."""
        counts = np.full(self.n_cases, len(names), np.int32)
        for name in self.incomplete.intersection(names):
            counts -= ~is_observed(self.cases[name])
        return float((counts * self.case_weights).sum())

    def take(self, units: Array | slice) -> Self:
        """These units, in this order. A slice shares memory with the original."""
        cases, case_starts = _members(self.case_starts, units)
        rows, row_starts = _members(self.row_starts, cases)
        taken = replace(
            self,
            weights=self.weights[units],
            units={name: values[units] for name, values in self.units.items()},
            cases={name: values[cases] for name, values in self.cases.items()},
            rows={name: values[rows] for name, values in self.rows.items()},
            case_starts=case_starts,
            row_starts=row_starts,
            repeats=None if self.repeats is None else self.repeats[cases],
        )
        if "incomplete" in vars(self):  # a column without gaps need not be searched again
            gapped = (name for name in self.incomplete if has_gaps(taken.cases[name]))
            vars(taken)["incomplete"] = frozenset(gapped)
        return taken

    def with_weights(self, weights: Array) -> Self:
        """The same units with other weights."""
        return replace(self, weights=weights)

    def unweighted(self) -> Self:
        """The same units, each with weight one."""
        return replace(self, weights=np.ones(self.n_units), repeats=None)

    def split(self, cases: int) -> Array:
        """Unit boundaries that cut the sample into runs of whole units of about `cases` cases."""
        marks = np.arange(0, self.n_cases, cases)
        if self.case_starts is not None:
            marks = np.unique(np.searchsorted(self.case_starts, marks, side="right") - 1)
        return np.append(marks, self.n_units)

    def collapsed(self, exchangeable: bool) -> Self:
        """The smallest sample with the same likelihood, for fitting.

        Units without weight go, and identical ones merge. If the order of a unit's cases does not
        matter (`exchangeable`), identical cases merge within each unit instead.
        """
        sample = self if self.weights.all() else self.take(np.flatnonzero(self.weights))
        keys = None if sample.rows else pattern_keys(list(sample.cases.values()))
        if keys is None:
            return sample
        if sample.case_starts is not None and exchangeable:
            return sample._with_repeats(keys)
        columns = [keys] if sample.case_starts is None else sample._spread_over_positions(keys)
        keys = pattern_keys(columns + list(sample.units.values())) if columns else None
        if keys is None:
            return sample
        first, inverse = distinct(keys)
        return replace(sample.take(first), weights=np.bincount(inverse, sample.weights))

    def _with_repeats(self, keys: Array) -> Self:
        unit = self.unit_of_case
        first, inverse = distinct(unit * self.n_cases + pd.factorize(keys)[0])
        return replace(
            self,
            cases={name: values[first] for name, values in self.cases.items()},
            case_starts=starts_of(np.bincount(unit[first])),
            repeats=np.bincount(inverse, self.repeats).astype(float),
        )

    def _spread_over_positions(self, keys: Array) -> list[Array]:
        """One column of keys per position in a sequence; none if sequences are too long to
        recur."""
        bounds, unit = self.case_bounds, self.unit_of_case
        longest = int(np.diff(bounds).max())
        if longest > _LONGEST_RECURRING:
            return []
        table = np.full((longest, self.n_units), -1)
        table[self.positions, unit] = pd.factorize(keys)[0]
        return list(table)


_LONGEST_RECURRING = 24


def is_observed(column: Array) -> Array:
    """Where a column of codes or numbers is not missing."""
    return np.asarray(column == column if column.dtype.kind == "f" else column >= 0)


def has_gaps(column: Array) -> bool:
    """Whether any value in a column of codes or numbers is missing."""
    return not is_observed(column.min(initial=0))


def starts_of(sizes: Array) -> Array:
    """Where consecutive spans of these sizes start, then where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def owners(starts: Array) -> Array:
    """For each member of consecutive spans, the number of its span."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def _members(starts: Array | None, chosen: Array | slice) -> tuple[Array | slice, Array | None]:
    """The members of the chosen spans, and where each span starts among them."""
    if starts is None:
        return chosen, None
    first = starts[:-1][chosen]
    sizes = starts[1:][chosen] - first
    new = starts_of(sizes)
    if isinstance(chosen, slice):
        return slice(first[0], first[0] + new[-1]), new
    return np.repeat(first - new[:-1], sizes) + np.arange(new[-1]), new


def spanned(sizes: Array, chosen: Array) -> tuple[Array, Array]:
    """The members of the `chosen` among consecutive spans, and each one's place in `chosen`."""
    members, starts = _members(starts_of(sizes), chosen)
    assert starts is not None
    return np.asarray(members), owners(starts)
