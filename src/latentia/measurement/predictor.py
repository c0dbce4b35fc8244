"""What the regression and growth blocks share: a linear predictor in each class."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from latentia.arrays import Array
from latentia.contracts import Block, Estimates, Problem, numbered
from latentia.data.categories import Categories
from latentia.data.formulas import Design
from latentia.data.numbers import Measure, standardised
from latentia.data.outcomes import OFFSET, TERMS
from latentia.data.sample import Sample, owners
from latentia.errors import listing
from latentia.measurement.tied import tied_places

COEFFICIENT = "regression_coefficient"


def row_arrays(sample: Sample) -> Mapping[str, Array]:
    """The regression's arrays: those of the rows, or of the cases where each is one row."""
    return sample.cases if sample.row_starts is None else sample.rows


def case_of_rows(sample: Sample) -> Array:
    """The case that each of those rows belongs to."""
    return np.arange(sample.n_cases) if sample.row_starts is None else owners(sample.row_starts)


@dataclass(frozen=True)
class PredictorBlock(Block):
    """Each class has a list of parameters that opens with its intercept and slopes, on the columns
    of `terms`. `theta` holds them in that order, once per class or once if `shared`."""

    outcome: Measure | Categories
    design: Design
    n_classes: int
    common: tuple[bool, ...]
    """For each term, whether all classes have the same slope."""
    offset_centre: float

    mean_link: ClassVar[str] = "identity"
    """The scale on which intervals for `means` are formed."""
    ratio: ClassVar[str | None] = None
    """What the exponential of a slope is."""

    @property
    @abstractmethod
    def further_shared(self) -> Sequence[bool]:
        """For each parameter after the slopes, whether all classes have the same."""

    @property
    @abstractmethod
    def units(self) -> tuple[float, float]:
        """The origin and the unit of the linear predictor as it is fitted."""

    @abstractmethod
    def working_outcome(self, rows: Mapping[str, Array]) -> Array:
        """The outcome, roughly on the scale of the fitted linear predictor without its offset."""

    def means(self, theta: Array, rows: Mapping[str, Array]) -> Array:
        """Rows by classes: the expected outcome, for a binomial one per trial."""
        return self.linear(theta, rows)

    @property
    def n_coefficients(self) -> int:
        """The length of one class's intercept and slopes."""
        return 1 + len(self.design.terms)

    @cached_property
    def shared(self) -> Array:
        """For each of a class's parameters, whether all classes have the same."""
        return np.array([False, *self.common, *self.further_shared], bool)

    @property
    def _n_own(self) -> int:
        return int((~self.shared).sum())

    @cached_property
    def places(self) -> Array:
        """Classes by their parameters: where each lies in `theta`."""
        return tied_places(self.shared, self.n_classes)

    @property
    def size(self) -> int:
        return int(self.places[-1, -1]) + 1

    @property
    def n_parameters(self) -> int:
        return self.size

    @property
    def random(self) -> Array:
        """For each term, whether it has a random effect."""
        return np.zeros(len(self.common), bool)

    @cached_property
    def _mixing(self) -> Array:
        """What `terms` multiplies the design by. Each term loses its projection on earlier ones,
        as far as that leaves the model the same: a class's own term cannot take in a common one,
        nor a random term a fixed one."""
        common, random, count = np.array(self.common, bool), self.random, len(self.common)
        gram, mixing = np.reshape(self.design.correlations, (count, count)), np.eye(count)
        order = np.lexsort((~random, common))
        for place, j in enumerate(order):
            earlier = order[:place][random[order[:place]] | ~random[j]]
            mixing[earlier, j] = -np.linalg.solve(gram[np.ix_(earlier, earlier)], gram[earlier, j])
        return np.asarray(mixing / np.sqrt((mixing * (gram @ mixing)).sum(axis=0)))

    def terms(self, rows: Mapping[str, Array]) -> Array:
        """Rows by terms as they are fitted: centred, scaled and nearly uncorrelated. Otherwise a
        calendar year and its square would look like a flat likelihood."""
        return np.asarray(rows[TERMS] @ self._mixing)

    def in_design_units(self, own: Array) -> Array:
        """Fitted intercepts and slopes, on the last axis, as those of the standardised design."""
        return np.concatenate([own[..., :1], own[..., 1:] @ self._mixing.T], axis=-1)

    def spread(self, values: Any) -> Array:
        """An array like `theta`, from one class's list or from every class's."""
        values = np.asarray(values)
        whole = np.empty(self.size, values.dtype)
        whole[self.places] = values
        return whole

    def permute(self, theta: Array, order: Array) -> Array:
        return self.spread(theta[self.places[order]])

    def profiles(self, theta: Array) -> Array:
        return np.asarray(theta[self.places])

    def n_cells(self, sample: Sample) -> float:
        sizes = 1 if sample.row_starts is None else np.diff(sample.row_starts)
        return float((sample.case_weights * sizes).sum())

    def centred_offset(self, rows: Mapping[str, Array]) -> Array:
        """Each row's offset; rows that come without one are at the centre."""
        return rows[OFFSET] - self.offset_centre if OFFSET in rows else np.zeros(len(rows[TERMS]))

    def standard_outcome(self, rows: Mapping[str, Array]) -> Array:
        """A normal outcome as it is fitted."""
        origin, unit = self.units
        return np.asarray((rows[self.outcome.name] - self.centred_offset(rows) - origin) / unit)

    def start_design(self, sample: Sample) -> Array:
        """Each case's pull on the pooled regression: on its level, and on each slope."""
        rows, y = row_arrays(sample), self.working_outcome(row_arrays(sample))
        x = np.vstack([np.ones(len(y)), self.terms(rows).T])
        residuals = y - np.linalg.lstsq(x @ x.T, x @ y)[0] @ x
        pulls = x[~self.shared[: len(x)]] * residuals
        if sample.row_starts is not None:
            pulls = np.add.reduceat(pulls, sample.row_starts[:-1], 1) / np.diff(sample.row_starts)
        features = standardised(pulls)
        features[1:] /= np.sqrt(max(len(features) - 1, 1))
        return features

    def linear(self, theta: Array, rows: Mapping[str, Array]) -> Array:
        """Rows by classes: the linear predictor in the outcome's units, with its offset."""
        own, (origin, unit) = theta[..., self.places[:, : self.n_coefficients]], self.units
        fitted = own[..., None, :, 0] + self.terms(rows) @ own[..., 1:].mT
        return np.asarray(origin + unit * fitted + self.centred_offset(rows)[:, None])

    def coefficients(self, theta: Array) -> Array:
        """Classes by the intercept and slopes, in the data's units."""
        own, (origin, unit) = theta[..., self.places[:, : self.n_coefficients]], self.units
        found = unit * self.design.unstandardise(self.in_design_units(own))
        found[..., 0] += origin - self.offset_centre
        return found

    def coefficient_estimates(self, theta: Array, intercept: bool = True) -> list[Estimates]:
        """Each class's own coefficients, then the common ones."""
        values, names = self.coefficients(theta), np.array(["Intercept", *self.design.terms])
        shared, found = self.shared[: len(names)], []
        for common in (False, True):
            chosen = np.flatnonzero(shared == common)[int(not (intercept or common)) :]
            axes = {"variable": names[chosen].tolist()}
            found += self.listed(COEFFICIENT, values[..., chosen], axes, common)
        return found

    def listed(
        self,
        part: str,
        values: Array,
        axes: Mapping[Any, Sequence[Any]],
        shared: bool,
        link: Literal["identity", "log", "fisher"] = "identity",
    ) -> list[Estimates]:
        """Table rows for values that are classes by one axis. Shared ones have no class."""
        if not values.shape[-1]:
            return []
        if shared:
            return [Estimates(part, values[..., 0, :], axes, link)]
        return [Estimates(part, values.mT, {**axes, "class": numbered(self.n_classes)}, link)]


def collapsed_variance(outcome: str, classes: Array) -> Problem:
    """The finding that these classes fit their rows exactly."""
    message = (
        f"The residual variance of {outcome!r} collapsed to its floor in class"
        f" {listing(classes + 1)}, so the fit is degenerate. Try fewer classes, residual='equal',"
        " or another family if the outcome takes few values."
    )
    return Problem("degenerate", message, fatal=True)


def thin_class(masses: Array, members: str, n_own: int) -> Problem:
    """The finding that the smallest class has few members for its own parameters."""
    message = (
        f"Class {masses.argmin() + 1} holds about {masses.min():.1f} {members} for its {n_own}"
        " parameters, so it may be a chance alignment; try fewer classes or equal variances."
    )
    return Problem("thin class", message)
