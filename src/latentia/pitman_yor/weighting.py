"""Survey weights, and what they do to a row's variance, with every check."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.frames import aligned_column
from latentia.data.numbers import as_numbers
from latentia.data.stored import stored
from latentia.errors import DataWarning, InputError, one_of, positive_number, warn
from latentia.pitman_yor.settings import number_within

_UNEVEN, _LEAST_MEAN_PROBABILITY, _MOST_MULTIPLIER = 0.35, 0.1, 1e8


def expansion_factors(frame: pd.DataFrame, option: str, source: Any) -> Array:
    """Each row's weight, from `weights` or as the inverse of `sampling_probability`."""
    if source is None:
        return np.ones(len(frame))
    series = aligned_column(frame, source, option)
    values = as_numbers(series)
    if (wrong := ~(values > 1e-100)).any():
        row = int(wrong.argmax())
        raise InputError(
            f"{series.name!r} is {'missing' if np.isnan(values[row]) else f'{values[row]:g}'} in"
            f" row {series.index[row]} ({wrong.sum():,} such rows). Here {option} must be positive;"
            " correct those rows or drop them."
        )
    return values if option == "weights" else 1 / values


@stored
@dataclass(frozen=True)
class RowVariance:
    """A row's variance multiplier is `scale * (reference / weight) ** power`."""

    option: str
    column: str | None
    power: float
    scale: float
    reference: float
    typical: float = 1.0
    """The mean multiplier, for rows whose weight is not known."""

    def of(self, weights: Array) -> Array:
        """The multipliers for these weights."""
        logs = math.log(self.scale) + self.power * np.log(self.reference / weights)
        if (np.abs(logs) > math.log(_MOST_MULTIPLIER)).any():
            raise InputError(
                f"{self.option}, weight_power and variance_scale multiply some row's variance by"
                f" 1e{logs[np.abs(logs).argmax()] / math.log(10):.0f}; the limits are 1e-8 and 1e8."
                " Trim the weights, or use weights with weight_power=0."
            )
        return np.asarray(np.exp(logs))

    def of_new(self, frame: pd.DataFrame) -> Array:
        """The multipliers of other rows."""
        if self.column is None or self.power == 0:
            return np.full(len(frame), self.typical)
        return self.of(expansion_factors(frame, self.option, self.column))


def weight_option(keywords: Mapping[str, Any]) -> str:
    """Which of the two keywords gives the weights."""
    if keywords["sampling_probability"] is None:
        return "weights"
    if keywords["weights"] is not None:
        raise InputError(
            "Give weights or sampling_probability, not both: one is the other's inverse."
        )
    return "sampling_probability"


def read_row_variance(keywords: Mapping[str, Any], weights: Array) -> RowVariance:
    """How the weights enter the model: not at all unless the user chose so."""
    option, power, scale = (
        weight_option(keywords),
        keywords["weight_power"],
        keywords["variance_scale"],
    )
    source = keywords[option]
    normalize = one_of("normalize_weights", keywords["normalize_weights"], (True, False))
    power = (
        float(option != "weights") if power is None else number_within("weight_power", power, 0, 10)
    )
    if power and source is None:
        raise InputError("weight_power needs weights or sampling_probability; leave it out.")
    if not (normalize or power):
        raise InputError("normalize_weights=False needs weights and a weight_power above 0.")
    model = RowVariance(
        option,
        str(source) if isinstance(source, str | int) else None,
        power,
        1.0 if scale is None else positive_number("variance_scale", scale),
        float(weights.mean()) if normalize and option == "weights" else 1.0,
    )
    mean = float(np.mean(1 / weights))
    if power and scale is None and model.reference == 1 and mean < _LEAST_MEAN_PROBABILITY:
        raise InputError(
            f"The sampling probabilities average {mean:.2g}; as multipliers of the variance they"
            " would freeze the model at a great many clusters. Set"
            f" variance_scale={mean**-power:.3g}, or give their inverses as weights and leave"
            " normalize_weights on."
        )
    multiplier = model.of(weights)
    if (spread := np.log(multiplier).std()) > _UNEVEN:
        warn(
            "The weights make the rows' variances very uneven (the SD of their logarithms is"
            f" {spread:.2f}). Unless the data's variance truly follows the weights, this creates"
            " false clusters; weight_power=0 weights the shares and profiles only.",
            DataWarning,
        )
    return replace(model, typical=float(multiplier.mean()))
