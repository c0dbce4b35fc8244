"""Ordered categories under the adjacent-category logit: P(c | k) ~ exp(intercept_c + c location_k).

`theta` holds the probabilities, as for free categories, so only the M-step and the chart differ.
"""

import math
from dataclasses import dataclass

import numpy as np

from latentia.arrays import Array, Matrix, Vector
from latentia.charts import Chart, JointChart, spans
from latentia.contracts import FAILED, OK, Call, Estimates, Kernels, Problem, numbered
from latentia.data.given import Given
from latentia.data.numbers import standardised
from latentia.data.sample import Sample
from latentia.errors import InputError
from latentia.measurement.categorical import Categorical, Items
from latentia.numerics.kernels import Kernel, helper
from latentia.numerics.linalg import fill, newton_direction
from latentia.numerics.records import Record, view
from latentia.numerics.simplex import AT_BOUND

_NEWTON_STEPS, _HALVINGS, _LONGEST_STEP = 100, 30, 5.0


@helper
def _tabulate(free: Vector, counts: Matrix, table: Matrix) -> float:
    """Fill in the probabilities for intercepts then locations, and return sum(counts * logs)."""
    n_classes, size = table.shape
    value = 0.0
    for k in range(n_classes):
        location, peak, whole = free[size + k], -math.inf, 0.0
        for c in range(size):
            peak = max(peak, free[c] + c * location)
        for c in range(size):
            table[k, c] = math.exp(free[c] + c * location - peak)
            whole += table[k, c]
        log_whole = peak + math.log(whole)
        for c in range(size):
            table[k, c] = max(table[k, c] / whole, 1e-300)
            value += counts[k, c] * (free[c] + c * location - log_whole)
    return value


@helper
def _derivatives(counts: Matrix, table: Matrix, gradient: Vector, curvature: Matrix) -> float:
    """Fill both, with the first intercept and location held; return the least class mass."""
    n_classes, size = table.shape
    fill(gradient, 0.0)
    fill(view(curvature, 0, curvature.size), 0.0)
    least = math.inf
    for k in range(n_classes):
        mass, mean = 0.0, 0.0
        for c in range(size):
            mass, mean = mass + counts[k, c], mean + c * table[k, c]
        least = min(least, mass)
        for c in range(size):
            expected = mass * table[k, c]
            gradient[c] += counts[k, c] - expected
            gradient[size + k] += c * (counts[k, c] - expected)
            curvature[size + k, size + k] += expected * (c - mean) ** 2
            curvature[size + k, c] = expected * (c - mean)
            for other in range(c + 1):
                curvature[c, other] += expected * ((c == other) - table[k, other])
    for held in (0, size):
        for i in range(len(gradient)):
            curvature[held, i] = curvature[i, held] = i == held
        gradient[held] = 0.0
    return least


@helper
def _fit_item(counts: Matrix, table: Matrix) -> int:
    n_classes, size = table.shape
    n_free = size + n_classes
    work = np.empty((n_free + 3, n_free))
    free, trial, step, curvature = work[0], work[1], work[2], work[3:]
    for c in range(size):
        free[c] = math.log(table[0, c] / table[0, 0])
    for k in range(n_classes):
        free[size + k] = (math.log(table[k, size - 1] / table[k, 0]) - free[size - 1]) / (size - 1)
    value = _tabulate(free, counts, table)
    for _ in range(_NEWTON_STEPS):
        if not _derivatives(counts, table, step, curvature) > 0 or not newton_direction(
            curvature, step
        ):
            return FAILED
        longest = 1e-300
        for i in range(n_free):
            longest = max(longest, abs(step[i]))
        length = min(1.0, _LONGEST_STEP / longest)
        for _ in range(_HALVINGS):
            for i in range(n_free):
                trial[i] = free[i] + length * step[i]
            gain = _tabulate(trial, counts, table) - value
            if gain >= -1e-13 * abs(value):
                break
            length /= 2
        free, trial, value = trial, free, value + gain
        # Newton's method squares its error, so the step after one this short is negligible.
        if longest < 1e-2 or gain <= 1e-12 * (1 + abs(value)):
            break
    return OK


@Kernel
def _maximise(data: Items, call: Call) -> int:
    at, flags, n_classes = 0, OK, data.n_classes
    for size in data.n_answers:
        flags |= _fit_item(
            view(call.stats, at, n_classes, size), view(call.theta, at, n_classes, size)
        )
        at += n_classes * size
    return flags


class _ItemChart:
    """Shifts of one item's intercepts and locations, against its commonest answer and a class
    that spreads its answers."""

    def __init__(self, table: Array) -> None:
        self._table, self._scores = table, np.arange(table.shape[1])
        certain = table.max(axis=1)
        self._answers = np.delete(self._scores, table[certain.argmin()].argmax())
        self._classes = np.delete(np.arange(len(table)), certain.argmin())
        self.size = len(self._answers) + len(self._classes)
        # Coordinates that the probabilities above the bound no longer determine are held.
        n_answers = len(self._answers)
        basis = np.zeros((self.size, *table.shape))
        basis[np.arange(n_answers), :, self._answers] = 1
        basis[n_answers + np.arange(len(self._classes)), self._classes] = self._scores
        self._basis = basis.reshape(self.size, -1)
        inside = table > AT_BOUND
        means = (basis * inside).sum(axis=2, keepdims=True) / inside.sum(axis=1, keepdims=True)
        pivots = np.linalg.qr(((basis - means) * inside).reshape(self.size, -1).T, mode="r")
        self.at_bound: Array = np.abs(np.diag(pivots)) < 1e-8

    def _tables(self, steps: Array) -> Array:
        moved = self._table * np.exp(steps @ self._basis).reshape(
            *steps.shape[:-1], *self._table.shape
        )
        return np.asarray(moved / moved.sum(axis=-1, keepdims=True))

    def point(self, steps: Array) -> Array:
        return self._tables(steps).reshape(*steps.shape[:-1], -1)

    def score(self, steps: Array, stats: Array) -> Array:
        counts = stats.reshape(*stats.shape[:-1], *self._table.shape)
        residuals = counts - counts.sum(axis=-1, keepdims=True) * self._tables(steps)
        return np.asarray(residuals.reshape(*residuals.shape[:-2], -1) @ self._basis.T)


@dataclass(frozen=True)
class Ordinal(Categorical):
    """Each class shifts an item along its ranks; locations are reported against class 1."""

    softness = 0.1

    @property
    def n_parameters(self) -> int:
        return sum(size + self.n_classes - 2 for size in self.sizes)

    def kernels(self, data: Record) -> Kernels:
        return super().kernels(data)._replace(maximise=_maximise)

    def start_design(self, sample: Sample) -> Array:
        codes = np.array(self._codes(sample))
        return standardised(np.where(codes < 0, np.nan, codes))

    def chart(self, theta: Array) -> Chart:
        tables = self.tables(theta)
        return JointChart([_ItemChart(t) for t in tables], spans([table.size for table in tables]))

    def estimates(self, theta: Array) -> list[Estimates]:
        found = self._probabilities(theta)
        for item, table in zip(self.items, self.tables(theta), strict=True):
            odds, name = np.log(table / table[..., :1]), {"variable": item.name}
            locations = (odds[..., 1:, -1] - odds[..., :1, -1]) / (table.shape[-1] - 1)
            found.append(
                Estimates("intercept", odds[..., 0, 1:], {"level": item.values[1:]}, labels=name)
            )
            found.append(
                Estimates(
                    "location", locations, {"class": numbered(self.n_classes)[1:]}, labels=name
                )
            )
        return found

    def problems(self, theta: Array, stats: Array) -> list[Problem]:
        """A small probability is no boundary here unless it leaves a parameter undetermined."""
        stuck = theta.min() <= AT_BOUND and self.chart(theta).at_bound.any()
        return super().problems(theta, stats) if stuck else []

    def read(self, given: Given, theta: Array) -> Array:
        """The given probabilities, which must follow the model up to rounding."""
        wanted = Categorical(self.items, self.n_classes, 1e-300).read(given, theta)
        fitted = self.initial()
        for item, counts, table in zip(
            self.items, self.tables(wanted), self.tables(fitted), strict=True
        ):
            single = Ordinal((item,), self.n_classes)
            data = single.bind(Sample(np.ones(1), {item.name: np.zeros(1, np.int16)}), 1)
            call = Call.between(table.reshape(-1), 1e6 * counts.reshape(-1))
            for _ in range(3):
                _maximise(data, call)
            if np.abs(table - counts).max() > 0.01:
                raise InputError(
                    f"The starting probabilities of {item.name!r} do not follow the ordinal model; "
                    "take them from an ordinal fit, or declare the column categorical."
                )
        return fitted
