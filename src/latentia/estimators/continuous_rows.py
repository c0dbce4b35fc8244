"""What a prior and a noise class need to know about the rows of continuous indicators."""

from functools import partial
from typing import Any

import numpy as np

from latentia.arrays import Array
from latentia.data.indicators import answered
from latentia.data.layout import Encoded
from latentia.errors import InputError, listing
from latentia.estimators.partitioned.data import added
from latentia.estimators.scatter import Over, Scatter
from latentia.measurement.noise import Box


def extent(over: Over, noise: bool) -> dict[str, Any]:
    """The complete rows' sample covariance, and for a `noise` class their box."""
    sums = added(over(_sums))
    gaps, n_rows = [name for name, count in sums["gaps"].items() if count], sums["rows"].weight
    if (noise and gaps) or n_rows < 2:
        raise InputError(
            f"{'A noise class' if noise else 'A prior'} needs complete rows, but"
            f" {listing(gaps)} has missing values."
        )
    weighted, n = sums["weighted"], sums["n"]
    covariance = weighted.products / weighted.weight * n / (n - 1)
    found = {"covariance": covariance if n_rows > len(covariance) else np.diag(np.diag(covariance))}

    def extremes(axes: Array) -> Array:
        return _extremes(np.vstack(over(partial(_along, axes))))

    return found | ({"box": Box.around(sums["rows"].products, extremes)} if noise else {})


def _counted(encoded: Encoded) -> tuple[dict[str, Array], Array]:
    """The continuous columns, and the cases that have an answer and a positive weight."""
    cases, indicators = encoded.sample.cases, encoded.encoding.indicators
    counted = answered({name: cases[name] for name in indicators.variables})
    counted &= encoded.sample.case_weights > 0
    return {own.name: cases[own.name][counted] for own in indicators.of_kind("continuous")}, counted


def _sums(encoded: Encoded) -> dict[str, Any]:
    (columns, counted), sample = _counted(encoded), encoded.sample
    values = np.column_stack(list(columns.values()))
    complete = ~np.isnan(values).any(axis=1)
    values, cases = values[complete], np.flatnonzero(counted)[complete]
    return {
        "gaps": {name: np.isnan(own).sum() for name, own in columns.items()},
        "n": encoded.weights.frequency[sample.unit_of_case[cases]].sum(),
        "weighted": Scatter.of(values, sample.case_weights[cases]),
        "rows": Scatter.of(values, np.ones(len(values))),
    }


def _along(axes: Array, encoded: Encoded) -> Array:
    values = np.column_stack(list(_counted(encoded)[0].values())) @ axes.T
    return _extremes(values) if len(values) else values


def _extremes(values: Array) -> Array:
    return np.array([values.min(axis=0), values.max(axis=0)])
