"""Learn the centre and spread of numeric columns."""

import math

from latentia.arrays import Array
from latentia.data.numbers import LARGEST, Measure
from latentia.errors import InputError
from latentia.numerics.columns import Moments, moments

_ROUNDING = 1e-14  # of the mean: a spread of some tens of units in the last place


def learn_measure(name: str, values: Array, weights: Array) -> Measure:
    """The weighted mean and population SD of a column's observed values, which must vary."""
    return as_measure(name, moments([values], weights)[0])


def as_measure(name: str, found: Moments) -> Measure:
    """The same, from the column's moments."""
    if math.isnan(found.mean):
        raise InputError(
            f"{name!r} has no observed value in the rows that are analysed; leave it out."
        )
    sd = math.sqrt(max(found.variance, 0.0))
    if sd <= _ROUNDING * abs(found.mean) or sd < 1 / LARGEST:
        raise InputError(
            f"{name!r} is constant ({found.mean:g} in every row), so it tells nothing; leave it"
            " out."
        )
    return Measure(name, found.mean, sd)
