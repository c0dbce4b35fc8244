"""Distal outcomes. Their estimates are states by (mean, variance), or states by categories."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.contracts import Block, Estimates
from latentia.data.categories import Categories, learn_categories
from latentia.data.measures import learn_measure
from latentia.data.missing import warn_of_codes
from latentia.data.numbers import Measure, as_numbers
from latentia.errors import InputError
from latentia.measurement.categorical import Categorical
from latentia.measurement.covariance import CovarianceStructure
from latentia.measurement.gaussian import Gaussian

MOST_LEVELS = 50


@dataclass(frozen=True)
class Outcome(ABC):
    """One variable, observed for every subject."""

    name: str
    values: Array
    centre: float
    """What was taken off a measurement, lest its size swamp differences. Means lack it too."""

    @abstractmethod
    def features(self) -> Array:
        """Subjects by the quantities whose means determine the estimates."""

    @abstractmethod
    def from_moments(self, moments: Array) -> Array:
        """The estimates, from each state's means of the features."""

    @abstractmethod
    def deviations(self, estimates: Array) -> Array:
        """Subjects by states by estimates: what a subject in that state adds to each."""

    @abstractmethod
    def block(self, n_states: int, equal_variances: bool) -> Block:
        """Its distribution, for maximum likelihood."""

    @abstractmethod
    def from_block(self, estimates: list[Estimates]) -> Array:
        """The estimates, from those of `block`."""

    @abstractmethod
    def estimates(self, values: Array, axis: Mapping[Any, Sequence[Any]]) -> list[Estimates]:
        """The estimates with their labels, state after state."""


@dataclass(frozen=True)
class Continuous(Outcome):
    """Described by a mean and a variance."""

    measure: Measure

    def features(self) -> Array:
        return np.column_stack([self.values, self.values**2])

    def from_moments(self, moments: Array) -> Array:
        means, squares = moments.T
        return np.column_stack([means, squares - means**2])

    def deviations(self, estimates: Array) -> Array:
        gaps = self.values[:, None] - estimates[:, 0]
        return np.stack([gaps, gaps**2 - estimates[:, 1]], axis=-1)

    def block(self, n_states: int, equal_variances: bool) -> Block:
        structure = CovarianceStructure.named("EEI" if equal_variances else "VVI")
        return Gaussian((self.measure,), n_states, structure)

    def from_block(self, estimates: list[Estimates]) -> Array:
        return np.stack([own.values[..., 0, :] for own in estimates], axis=-1)

    def estimates(self, values: Array, axis: Mapping[Any, Sequence[Any]]) -> list[Estimates]:
        ((columns, states),) = axis.items()
        name = {"variable": self.name}
        return [
            rows
            for state, own in zip(states, np.moveaxis(values, -2, 0), strict=True)
            for rows in (
                Estimates("mean", own[..., :1], {columns: [state]}, "identity", name),
                Estimates("variance", own[..., 1:], {columns: [state]}, "log", name),
            )
        ]


@dataclass(frozen=True)
class Discrete(Outcome):
    """Described by the share of each category."""

    categories: Categories

    def features(self) -> Array:
        return np.asarray(np.eye(len(self.categories.values))[self.values])

    def from_moments(self, moments: Array) -> Array:
        return moments

    def deviations(self, estimates: Array) -> Array:
        return np.asarray(self.features()[:, None] - estimates)

    def block(self, n_states: int, equal_variances: bool) -> Block:
        return Categorical((self.categories,), n_states)

    def from_block(self, estimates: list[Estimates]) -> Array:
        return estimates[0].values

    def estimates(self, values: Array, axis: Mapping[Any, Sequence[Any]]) -> list[Estimates]:
        axes = {**axis, "level": self.categories.values}
        return [Estimates("probability", values, axes, "logit", {"variable": self.name})]


def read_outcome(series: "pd.Series[Any]", weights: Array, categorical: bool) -> Outcome:
    """Numbers with more than two values are continuous, unless declared `categorical`."""
    name = str(series.name)
    if series.dtype.kind in "fiumMc" and not categorical and series.nunique() > 2:
        values = as_numbers(series)
        warn_of_codes(name, values)
        measure = learn_measure(name, values, weights)
        return Continuous(name, values - measure.mean, measure.mean, replace(measure, mean=0.0))
    categories, codes = learn_categories(series)
    count = len(categories.values)
    if count == 1:
        raise InputError(f"The outcome {name!r} is constant in the analysed rows; leave it out.")
    if count > MOST_LEVELS:
        raise InputError(
            f"The outcome {name!r} has {count:,} categories; the limit is {MOST_LEVELS}. If it is a"
            " measurement, make it numeric and declare its missing codes with missing=."
        )
    if categories.numeric and count > 2:
        warn_of_codes(name, np.array(categories.values, float)[codes])
    return Discrete(name, codes, 0.0, categories)
