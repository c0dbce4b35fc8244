"""Scores and observed information of any model, in the coordinates of its chart."""

from collections.abc import Callable, Iterator

import numpy as np

from latentia.arrays import Array
from latentia.charts import Chart
from latentia.data.sample import Sample
from latentia.engine.batch import Source, unit_statistics
from latentia.engine.model import Model

STEP = 1e-4


def score_map(model: Model, chart: Chart) -> Array:
    """The matrix that takes a unit's statistics, at `model.score_stats`, to its score."""
    places, zero, rows = model.score_stats, np.zeros(chart.size), []
    for some in np.array_split(places, 1 + len(places) * model.n_stats // 4_000_000):
        basis = np.zeros((len(some), model.n_stats))
        basis[np.arange(len(some)), some] = 1
        rows.append(chart.score(zero, basis))
    return np.vstack(rows)


def unit_scores(
    model: Model, sample: Sample, theta: Array, chart: Chart
) -> Iterator[tuple[slice, Array]]:
    """Runs of units, with each one's unweighted score."""
    linear = score_map(model, chart)
    for units, stats in unit_statistics(model, sample, theta):
        yield units, stats @ linear


def observed_information(source: Source, chart: Chart) -> Array:
    """Minus the Hessian of the log-likelihood, by central differences of the analytic score."""

    def score(steps: Array) -> Array:
        return chart.score(steps, source.evaluate(chart.point(steps), False)[1])

    hessian = central_slopes(score, np.eye(chart.size), chart.size)
    return np.asarray(-(hessian + hessian.T) / 2)


def central_slopes(function: Callable[[Array], Array], directions: Array, width: int) -> Array:
    """Directions by outputs: central differences at zero of a function of rows of steps.

    `width` is about the number of values that it handles per row, which sets how many go at once.
    """
    if not len(directions):
        return function(np.zeros((1, directions.shape[1])))[:0]
    slopes = []
    for some in np.array_split(
        directions, min(len(directions), 1 + len(directions) * width // 2**20)
    ):
        ahead, behind = np.split(function(STEP * np.vstack([some, -some])), 2)
        slopes.append((ahead - behind) / (2 * STEP))
    return np.vstack(slopes)
