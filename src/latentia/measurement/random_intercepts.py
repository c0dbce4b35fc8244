"""Classes of whole groups (Houle, Morin and Harvey 2026): for each column, a value is its group's
normal intercept plus normal noise, and classes differ in the intercepts, the noise or both.

A case is a group, given by its `group_moments`. The M-step is Fisher scoring, which, unlike EM,
can reach and leave a between-group variance of zero.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latentia.arrays import Array, Cube, IntMatrix, Matrix, Vector
from latentia.charts import Chart
from latentia.contracts import (
    DEGENERATE,
    FAILED,
    OK,
    Block,
    Call,
    Estimates,
    Kernels,
    Problem,
    numbered,
)
from latentia.data.numbers import Measure, standardised
from latentia.data.sample import Sample
from latentia.errors import listing
from latentia.measurement.gaussian import RELATIVE_FLOOR
from latentia.measurement.tied import TiedChart, tied_places
from latentia.numerics.kernels import Kernel, helper
from latentia.numerics.lanes import WIDTH, add_to, load, log, total
from latentia.numerics.linalg import fill, newton_direction
from latentia.numerics.records import Record, aligned, view, with_room

_MEAN, _BETWEEN, _WITHIN = range(3)
_PARTS = ("mean", "between_variance", "within_variance")
_N_STATS = 7  # three scores, their three informations, and the information across the variances


class Moments(Record):
    """`theta` is columns by parameters; `places` finds a class's three among a column's."""

    scratch = ("system", "step")

    counts: Matrix
    means: Matrix
    squares: Matrix
    log_scales: Vector
    places: IntMatrix
    system: Matrix
    step: Vector


@Kernel
def _prepare(data: Moments, call: Call) -> int:
    theta = view(call.theta, 0, len(data.counts), len(data.step))
    for j in range(len(theta)):
        for own in data.places:
            if not (theta[j, own[_BETWEEN]] >= 0 and theta[j, own[_WITHIN]] > 0):
                return FAILED
    return OK


@Kernel
def _visit(data: Moments, call: Call) -> int:
    theta = view(call.theta, 0, len(data.counts), len(data.step))
    for h, own in enumerate(data.places):
        for j in range(len(theta)):
            mean = theta[j, own[_MEAN]]
            between = theta[j, own[_BETWEEN]]
            within = theta[j, own[_WITHIN]]
            each = math.log(within) + 2 * data.log_scales[j]
            for i in range(0, call.count, WIDTH):
                n = load(data.counts, j, call.first + i)
                gap = load(data.means, j, call.first + i) - mean
                spread = within + n * between
                distance = load(data.squares, j, call.first + i) / within + n * gap * gap / spread
                add_to(
                    call.values,
                    h,
                    call.column + i,
                    -0.5 * (n * each + log(spread / within) + distance),
                )
    return OK


@Kernel
def _gather(data: Moments, call: Call) -> int:
    theta = view(call.theta, 0, len(data.counts), len(data.step))
    stats = view(call.stats, 0, _N_STATS, len(theta), len(data.places))
    for h, own in enumerate(data.places):
        for j in range(len(theta)):
            mean = theta[j, own[_MEAN]]
            between = theta[j, own[_BETWEEN]]
            within = theta[j, own[_WITHIN]]
            for i in range(0, call.count, WIDTH):
                n = load(data.counts, j, call.first + i)
                gap = load(data.means, j, call.first + i) - mean
                weight = load(call.values, h, call.column + i)
                inverse = 1.0 / (within + n * between)
                half, excess = 0.5 * weight, (n * gap * gap * inverse - 1.0) * inverse
                inner = (load(data.squares, j, call.first + i) / within - (n - 1.0)) / within
                stats[0, j, h] += total(weight * n * gap * inverse)
                stats[1, j, h] += total(half * n * excess)
                stats[2, j, h] += total(half * (inner + excess))
                stats[3, j, h] += total(weight * n * inverse)
                stats[4, j, h] += total(half * n * n * inverse * inverse)
                stats[5, j, h] += total(half * ((n - 1.0) / (within * within) + inverse * inverse))
                stats[6, j, h] += total(half * n * inverse * inverse)
    return OK


@helper
def _scoring_step(data: Moments, stats: Cube, j: int, held: int) -> bool:
    """Leave the step in `data.step`; between-group variances whose bit is set in `held` stay."""
    system, step = data.system, data.step
    fill(step, 0.0)
    fill(view(system, 0, system.size), 0.0)
    for h, own in enumerate(data.places):
        stays = held >> (own[_BETWEEN] - data.places[0, _BETWEEN]) & 1
        for kind in range(3):
            if not (stays and kind == _BETWEEN):
                step[own[kind]] += stats[kind, j, h]
            system[own[kind], own[kind]] += stats[3 + kind, j, h]
        system[own[_WITHIN], own[_BETWEEN]] += 0.0 if stays else stats[6, j, h]
    return newton_direction(system, step)


@Kernel
def _maximise(data: Moments, call: Call) -> int:
    thetas, step, flags = view(call.theta, 0, len(data.counts), len(data.step)), data.step, OK
    stats = view(call.stats, 0, _N_STATS, len(thetas), len(data.places))
    first_between, first_within = data.places[0, _BETWEEN], data.places[0, _WITHIN]
    for j, theta in enumerate(thetas):
        held, before = 0, -1
        while held != before:
            if not _scoring_step(data, stats, j, held):
                return FAILED
            before = held
            for i in range(first_between, first_within):
                if theta[i] <= 1e-12 and step[i] < 0:
                    held |= 1 << (i - first_between)
        length = 1.0  # variances may shrink to zero between groups, and to a tenth within them
        for i in range(first_between, len(theta)):
            if step[i] < 0:
                length = min(length, theta[i] * (1.0 if i < first_within else 0.9) / -step[i])
        for i in range(len(theta)):
            theta[i] += step[i] * (1.0 if i < first_between else length)
            if first_between <= i < first_within and theta[i] <= 1e-12:
                theta[i] = 0.0
            elif i >= first_within and theta[i] <= RELATIVE_FLOOR:
                theta[i], flags = RELATIVE_FLOOR, DEGENERATE
    return flags


@dataclass(frozen=True)
class RandomIntercepts(Block):
    """`varying` says whether the mean, the between and the within variance differ by class."""

    columns: tuple[Measure, ...]
    n_classes: int
    varying: tuple[bool, bool, bool]

    softness = 0.05
    start_rounds = 3

    @cached_property
    def _places(self) -> Array:
        return tied_places(~np.array(self.varying), self.n_classes)

    @property
    def _each(self) -> int:
        return int(self._places[-1, -1]) + 1

    @cached_property
    def indices(self) -> Array:
        """The three kinds by columns by classes: where each parameter lies in `theta`."""
        return np.asarray(
            self._places.T[:, None] + self._each * np.arange(len(self.columns))[:, None]
        )

    @property
    def size(self) -> int:
        return self._each * len(self.columns)

    @property
    def n_parameters(self) -> int:
        return self.size

    @property
    def n_stats(self) -> int:
        return _N_STATS * len(self.columns) * self.n_classes

    def kernels(self, data: Record) -> Kernels:
        return Kernels(_prepare, _visit, _maximise, _gather)

    @property
    def positive(self) -> Array:
        return np.asarray(np.arange(self.size) % self._each >= self._places[0, _BETWEEN])

    def _moments(self, sample: Sample) -> tuple[Array, Array, Array]:
        """Columns by groups, standardised: counts, means and sums of squares."""
        counts, means, squares = np.array([sample.cases[c.name] for c in self.columns]).transpose(
            2, 0, 1
        )
        centres, sds = np.array([(c.mean, c.sd) for c in self.columns]).T[..., None]
        return counts, np.nan_to_num((means - centres) / sds), squares / sds**2

    def bind(self, sample: Sample, span: int) -> Moments:
        counts, means, squares = map(with_room, self._moments(sample))
        return Moments(
            counts=counts,
            means=means,
            squares=squares,
            log_scales=np.log([c.sd * math.sqrt(2 * math.pi) for c in self.columns]),
            places=self._places,
            system=aligned(self._each, self._each),
            step=aligned(self._each),
        )

    def initial(self) -> Array:
        return 0.5 * self.positive

    def start_design(self, sample: Sample) -> Array:
        counts, means, squares = self._moments(sample)
        spreads = np.log((squares + 0.5) / np.maximum(counts, 1))
        return standardised(
            np.vstack([means] * self.varying[_MEAN] + [spreads] * self.varying[_WITHIN])
        )

    def n_cells(self, sample: Sample) -> float:
        return float((self._moments(sample)[0] @ sample.weights).sum())

    def permute(self, theta: Array, order: Array) -> Array:
        moved = np.empty_like(theta)
        moved[self.indices] = theta[self.indices[..., order]]
        return moved

    def profiles(self, theta: Array) -> Array:
        return np.asarray(theta[self.indices].reshape(-1, self.n_classes).T)

    def chart(self, theta: Array) -> Chart:
        bound = self.positive & (theta <= RELATIVE_FLOOR)
        return TiedChart(theta, self.indices, self.positive, bound, scored_in_logs=False)

    def values(self, theta: Array) -> list[Array]:
        """Means, between and within variances in the data's units, each columns by classes."""
        centres, sds = np.array([(c.mean, c.sd) for c in self.columns]).T[..., None]
        means, between, within = (theta[..., own] for own in self.indices)
        return [centres + sds * means, sds**2 * between, sds**2 * within]

    def intercepts(self, theta: Array, sample: Sample) -> tuple[Array, Array]:
        """Groups by columns by classes: the posterior mean and variance of each intercept."""
        counts, seen, _ = np.array([sample.cases[c.name] for c in self.columns]).T[..., None]
        means, between, within = self.values(theta)
        spread = within + counts * between
        return (
            means + counts * between / spread * np.nan_to_num(seen - means),
            between * within / spread,
        )

    def estimates(self, theta: Array) -> list[Estimates]:
        names, found = {"variable": [column.name for column in self.columns]}, []
        for part, values, varying in zip(_PARTS, self.values(theta), self.varying, strict=True):
            axes = {**names, "class": numbered(self.n_classes)} if varying else names
            found.append(
                Estimates(
                    part,
                    values if varying else values[..., 0],
                    axes,
                    "identity" if part == "mean" else "log",
                )
            )
        return found

    def problems(self, theta: Array, stats: Array) -> list[Problem]:
        found = []
        for kind in (_BETWEEN, _WITHIN):
            stuck = (theta[self.indices[kind]] <= RELATIVE_FLOOR).any(axis=1)
            names = listing(
                column.name for column, own in zip(self.columns, stuck, strict=True) if own
            )
            if names and kind == _BETWEEN:
                found.append(
                    Problem(
                        "boundary",
                        f"A between-group variance of {names} is 0; standard errors treat it as"
                        " known.",
                    )
                )
            elif names:
                found.append(
                    Problem(
                        "degenerate",
                        f"A within-group variance of {names} collapsed to its floor.",
                        fatal=True,
                    )
                )
        return found

    def draw(
        self, theta: Array, sample: Sample, classes: Array, rng: np.random.Generator
    ) -> dict[str, Array]:
        """Here `sample` has the groups as units, and each of their rows gets a value."""
        means, between, within = (own[:, classes] for own in self.values(theta))
        unit = sample.unit_of_case
        drawn = rng.normal(rng.normal(means, np.sqrt(between))[:, unit], np.sqrt(within)[:, unit])
        return {column.name: own for column, own in zip(self.columns, drawn, strict=True)}
