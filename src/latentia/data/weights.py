"""Sampling and frequency weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.frames import aligned_column
from latentia.data.numbers import as_numbers
from latentia.errors import InputError


def read_weights(
    frame: pd.DataFrame, source: Any, option: str = "weights", *, whole: bool = True
) -> Array:
    """One finite, non-negative weight per row; ones if `source` is None. In the `whole` data, as
    opposed to a partition, they may not all be zero."""
    if source is None:
        return np.ones(len(frame))
    series = aligned_column(frame, source, option)
    values = as_numbers(series)
    wrong = ~(values >= 0)
    if option == "frequency_weights":
        wrong |= values % 1 > 0
    if wrong.any():
        row = int(wrong.argmax())
        shown = "missing" if np.isnan(values[row]) else f"{values[row]:g}"
        rule = "whole numbers of 0 or more" if option == "frequency_weights" else "0 or more"
        raise InputError(
            f"The weight {series.name!r} is {shown} in row {series.index[row]} ({wrong.sum():,}"
            f" such rows). {option} must be {rule}; use 0 to leave a row out."
        )
    if whole and not values.any():
        raise InputError(
            f"The weight {series.name!r} is zero in every row; at least two must be positive."
        )
    return values


@dataclass(frozen=True)
class Weights:
    """Per row or per unit: the sampling weight, and how many identical units it stands for."""

    sampling: Array
    frequency: Array
    scale: float = 1.0
    """What `rescaled` multiplied the sampling weights by."""

    @classmethod
    def read(cls, frame: pd.DataFrame, weights: Any, frequency_weights: Any) -> "Weights":
        """Both kinds for the rows of a frame."""
        return cls(
            read_weights(frame, weights),
            read_weights(frame, frequency_weights, "frequency_weights"),
        )

    @property
    def combined(self) -> Array:
        """What each one's log-likelihood is multiplied by."""
        return np.asarray(self.sampling * self.frequency)

    @property
    def count(self) -> int:
        """How many units have a positive sampling weight."""
        everyone = self.sampling.min(initial=1) > 0
        return int((self.frequency if everyone else self.frequency[self.sampling > 0]).sum())

    def take(self, chosen: Array | slice) -> "Weights":
        """The weights of these rows."""
        return Weights(self.sampling[chosen], self.frequency[chosen])

    def rescaled(self) -> "Weights":
        """With sampling weights that sum to the number of units whose weight is positive."""
        whole, count = self.combined.sum(), self.count
        return (
            self
            if whole in (0, count)
            else Weights(self.sampling * (count / whole), self.frequency, float(count / whole))
        )
