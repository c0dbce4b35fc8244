"""A bounded quasi-Newton finish, for maxima that EM approaches too slowly.

Each step maximises a damped quadratic model within the chart's bounds. The model starts from the
curvature that the charts give, or from differences of the score, and learns by BFGS updates. A
point has converged when a fresh model promises no gain above the tolerance, which bounds the
projected gradient in the metric of the curvature.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from latentia.arrays import Array
from latentia.charts import BoundedChart, JointChart
from latentia.engine.batch import Source
from latentia.engine.model import Model

_DIFFERENCE = 1e-5
_STEPS_PER_CHART = 25
_FARTHEST = 0.02  # beyond this step in a bounded coordinate, a fresh curvature beats a learned one
_LEAST_DAMPING, _FIRST_DAMPING, _MOST_DAMPING = 1e-7, 1e-3, 1e9  # per observed answer
_WINDOW, _OPTIMISM = 10, 20  # a rival is out of reach at this many times the last steps' gain
_ROUNDING = 1e-13


@dataclass
class Finish:
    """An ascent on `source` of at most `budget` passes; `run` takes it as far as it goes."""

    model: Model
    source: Source
    theta: Array
    n_cells: float
    tol: float
    budget: int

    def __post_init__(self) -> None:
        self.passes, self._damping = 0, _FIRST_DAMPING
        self.converged = self.outrun = False
        self.log_likelihood, self._stats = self._evaluate(self.theta)
        self.path = [(self.passes, self.log_likelihood)]
        """The passes made and the log-likelihood, after each step up."""

    def run(self, report: Callable[[], None] = lambda: None, rival: float = -np.inf) -> "Finish":
        """Climb until converged, stuck, out of passes or hopelessly below a `rival`."""
        while np.isfinite(self.log_likelihood) and self._climb(self.model.chart(self.theta)):
            report()
            if len(self.path) > _WINDOW:
                recent = self.log_likelihood - self.path[-1 - _WINDOW][1]
                if self.log_likelihood + _OPTIMISM * recent < rival:
                    self.outrun = True
                    break
        return self

    def _evaluate(self, theta: Array) -> tuple[float, Array]:
        self.passes += 1
        (value,), (stats,) = self.source.evaluate(theta[None], False)
        return float(value), stats

    def _climb(self, chart: JointChart) -> bool:
        """Take the steps that one chart is good for, and say whether another is worth making."""
        lower, known = _bounds(chart)
        free = np.flatnonzero(known | ~chart.at_bound)
        if self.passes + (~known[free]).sum() >= self.budget:
            return False
        here = np.zeros(chart.size)
        gradient = chart.score(here, self._stats)
        curvature = self._curvature(chart, gradient, free[~known[free]])[np.ix_(free, free)]
        gradient, lower, steps, failures = gradient[free], lower[free], 0, 0
        if not np.isfinite(curvature).all():
            return False
        tolerance = max(self.tol * self.n_cells, _ROUNDING * abs(self.log_likelihood))
        while self.passes < self.budget and self._damping < _MOST_DAMPING:
            room = lower - here[free]
            step = bounded_step(curvature, gradient, room, self._damping * self.n_cells)
            promised = gradient @ step - step @ curvature @ step / 2
            if promised <= tolerance and steps:
                return True
            if promised <= tolerance:
                least = bounded_step(curvature, gradient, room, _LEAST_DAMPING * self.n_cells)
                self.converged = gradient @ least - least @ curvature @ least / 2 <= tolerance
                step = least if self.converged else step  # the last step is taken too
            there = here.copy()
            there[free] = np.maximum(here[free] + step, lower)
            theta, value, stats = self._try(chart, there)
            gain = value - self.log_likelihood
            if gain > 0:
                self.theta, self.log_likelihood, self._stats = theta, value, stats
                self.path.append((self.passes, value))
            if self.converged:
                return False
            if not gain > 0:
                self._damping *= 8
                failures += 1
                if steps and failures > 2:
                    return True
                continue
            factor = 4 if gain < 0.25 * promised else 0.2 if gain > 0.6 * promised else 1
            self._damping = max(self._damping * factor, _LEAST_DAMPING)
            before, gradient, here = gradient, chart.score(there, stats)[free], there
            _learn(curvature, step, before - gradient)
            steps, failures = steps + 1, 0
            if (
                steps == _STEPS_PER_CHART
                or np.abs(here[free][np.isfinite(lower)]).max(initial=0) > _FARTHEST
            ):
                return True
        return False

    def _try(self, chart: JointChart, steps: Array) -> tuple[Array, float, Array]:
        """A trial point that cannot be evaluated is a failed step."""
        try:
            with np.errstate(all="ignore"):
                theta = chart.point(steps)
        except np.linalg.LinAlgError:
            theta = np.full_like(self.theta, np.nan)
        return theta, *self._evaluate(theta)

    def _curvature(self, chart: JointChart, gradient: Array, unknown: Array) -> Array:
        """The charts' own curvatures, and for the `unknown` coordinates the size of the Hessian."""
        out = np.zeros((chart.size, chart.size))
        for own, places, its in zip(chart.charts, chart.coordinates, chart.stats, strict=True):
            if isinstance(own, BoundedChart):
                out[places, places] = own.curvature(self._stats[its])
        if len(unknown):
            steps = _DIFFERENCE * np.equal.outer(unknown, np.arange(chart.size))
            ahead = chart.score(steps, self.source.evaluate(chart.point(steps), False)[1])
            self.passes += len(unknown)
            slopes = np.nan_to_num((gradient - ahead)[:, unknown] / _DIFFERENCE)
            spectrum, axes = np.linalg.eigh((slopes + slopes.T) / 2)
            out[np.ix_(unknown, unknown)] = (axes * np.abs(spectrum)) @ axes.T
        return out


def _bounds(chart: JointChart) -> tuple[Array, Array]:
    """Each coordinate's lower bound, and whether its chart knows its bounds and curvature."""
    lower, known = np.full(chart.size, -np.inf), np.zeros(chart.size, bool)
    for own, places in zip(chart.charts, chart.coordinates, strict=True):
        if isinstance(own, BoundedChart):
            lower[places], known[places] = own.lower, True
    return lower, known


def _learn(curvature: Array, step: Array, fall: Array) -> None:
    """Powell's damped BFGS update, in place, from the fall of the gradient over a step."""
    expected = curvature @ step
    bend = step @ expected
    if not bend > 0:
        return
    if step @ fall < 0.1 * bend:
        fall = expected + (fall - expected) * 0.9 * bend / (bend - step @ fall)
    curvature += np.outer(fall, fall / (step @ fall)) - np.outer(expected, expected / bend)


def bounded_step(curvature: Array, gradient: Array, lower: Array, damping: float) -> Array:
    """The s >= lower that maximises gradient's - s'(curvature + damping I)s / 2.

    The bounds that bind are found from the dual, which is non-negative least squares in as many
    unknowns as there are bounds in play.
    """
    from scipy.linalg import cho_factor, cho_solve, solve_triangular
    from scipy.optimize import nnls

    system = curvature + np.diag(damping + 1e-12 * np.diag(curvature))
    try:
        root = np.linalg.cholesky(system)
    except np.linalg.LinAlgError:
        return bounded_step(curvature, gradient, lower, 100 * damping)
    plain = step = cho_solve((root, True), gradient, check_finite=False)
    tried, binding = np.zeros(len(step), bool), np.arange(0)
    while ((step < lower) & ~tried).any():
        tried |= (step < lower) | (lower == 0)
        places = np.flatnonzero(tried)
        normals = solve_triangular(
            root, np.equal.outer(np.arange(len(step)), places), lower=True, check_finite=False
        )
        lengths = np.linalg.norm(normals, axis=0)
        triangle = np.linalg.qr(normals / lengths, mode="r")
        target = solve_triangular(triangle, (lower - plain)[places] / lengths, trans="T")
        forces = nnls(triangle, target, maxiter=50 * len(places))[0] / lengths
        step = plain + solve_triangular(
            root, normals @ forces, lower=True, trans="T", check_finite=False
        )
        binding = places[forces > 0]
    if len(binding):  # solved again with those held, as the dual loses digits
        free = np.delete(np.arange(len(step)), binding)
        step[binding] = lower[binding]
        pull = gradient[free] - system[np.ix_(free, binding)] @ lower[binding]
        factor = cho_factor(system[np.ix_(free, free)], lower=True)
        step[free] = cho_solve(factor, pull, check_finite=False)
    return np.asarray(np.maximum(step, lower))
