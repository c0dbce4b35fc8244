"""Centring and scaling of continuous indicators, over all rows or within each group."""

from dataclasses import replace

import numpy as np

from latentia.arrays import Array
from latentia.data.indicators import Indicators
from latentia.data.measures import learn_measure
from latentia.data.numbers import Measure
from latentia.errors import DataWarning, InputError, warn


def transform(
    indicators: Indicators,
    columns: dict[str, Array],
    how: tuple[str | None, str | None],
    groups: Array | None,
    weights: Array | None = None,
) -> Indicators:
    """Centre and scale (`how`) the continuous `columns` in place.

    Given the rows' `weights`, the grand mean and SD are learned; otherwise the stored ones apply.
    """
    center, scale = how
    variables = dict(indicators.variables)
    for measure in indicators.of_kind("continuous"):
        name, values = measure.name, columns[measure.name]
        if weights is not None:
            shift = measure.mean * (center == "grand")
            divisor = measure.sd if scale == "grand" else 1.0
            measure = replace(measure, shift=shift, divisor=divisor)
        means, sds = (
            _within(measure, values, groups, scale == "person")
            if groups is not None and "person" in how
            else (0.0, 1.0)
        )
        values = values - (means if center == "person" else measure.shift)
        values = columns[name] = values / (sds if scale == "person" else measure.divisor)
        if weights is not None:
            fitted = learn_measure(name, values, weights)
            variables[name] = replace(measure, mean=fitted.mean, sd=fitted.sd)
    return Indicators(indicators.roles, variables)


def _within(measure: Measure, values: Array, groups: Array, scaling: bool) -> tuple[Array, Array]:
    """For each row, its group's mean and SD."""
    observed = ~np.isnan(values)
    counts = np.bincount(groups, observed)
    if (counts == 1).any():
        raise InputError(
            f"{measure.name!r} is observed only once in {(counts == 1).sum()} groups, where"
            " centring or scaling by person would erase it. Drop those groups or use 'grand'."
        )
    means = (np.bincount(groups, np.where(observed, values, 0)) / np.maximum(counts, 1))[groups]
    squares = np.bincount(groups, np.where(observed, values - means, 0) ** 2)
    sds = np.sqrt(squares / np.maximum(counts - 1, 1))
    if scaling:
        flat, pairs = (sds <= 1e-12 * measure.sd) & (counts > 0), int((counts == 2).sum())
        if flat.any() or pairs == (counts > 0).sum():
            cause = (
                f"does not vary within {flat.sum()} groups"
                if flat.any()
                else "has two values in every group"
            )
            raise InputError(
                f"{measure.name!r} {cause}, so it cannot be scaled by person. Use scale='grand'."
            )
        if pairs:
            warn(
                f"{measure.name!r} has only two values in {pairs} groups; scaled by person, they"
                " are always -0.71 and 0.71.",
                DataWarning,
            )
    return means, np.where(counts > 0, sds, 1.0)[groups]
