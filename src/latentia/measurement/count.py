"""Counts: Poisson, or negative binomial with a dispersion per class or shared."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from latentia.arrays import Array, Vector
from latentia.charts import Chart
from latentia.contracts import FAILED, OK, Block, Call, Estimates, Kernels, Problem, numbered
from latentia.data.given import Given
from latentia.data.keys import number_codes
from latentia.data.numbers import Measure, standardised
from latentia.data.sample import Sample, has_gaps
from latentia.errors import InputError, listing
from latentia.measurement.lookup import (
    Lookup,
    build_tables,
    fold_tallies,
    look_up,
    lookup_fields,
    tally,
)
from latentia.numerics.kernels import Kernel
from latentia.numerics.negative_binomial import LEAST_DISPERSION, dispersion_step, log_density_terms
from latentia.numerics.records import Record, view
from latentia.numerics.simplex import AT_BOUND

_LEAST_RATE = 1e-10
_MOST_DISTINCT = 65_535


class Counts(Lookup):
    """`theta` holds rates, then any dispersions, as items by classes. The statistics, likewise, are
    masses, sums, and the two derivatives in log dispersion."""

    counts: Vector  # the count that each row of `factors` stands for
    dispersed: int
    shared: int


@Kernel
def _prepare(data: Counts, call: Call) -> int:
    theta = view(call.theta, 0, 1 + data.dispersed, len(data.n_answers), data.n_classes)
    for item, size in enumerate(data.n_answers):
        for row in range(data.item_starts[item], data.item_starts[item] + size):
            y = data.counts[row]
            log_factorial = math.lgamma(y + 1)
            for k in range(data.n_classes):
                rate = theta[0, item, k]
                if data.dispersed:
                    value = log_density_terms(y, rate, theta[1, item, k])[0]
                else:
                    value = y * math.log(rate) - rate
                data.factors[row, k] = value - log_factorial
    build_tables(data)
    return OK


@Kernel
def _collect(data: Counts, call: Call) -> int:
    fold_tallies(data)
    theta = view(call.theta, 0, 1 + data.dispersed, len(data.n_answers), data.n_classes)
    stats = view(call.stats, 0, 4, len(data.n_answers), data.n_classes)
    for item, size in enumerate(data.n_answers):
        for row in range(data.item_starts[item], data.item_starts[item] + size):
            for k in range(data.n_classes):
                mass, y = data.tallies[row, k], data.counts[row]
                stats[0, item, k] += mass
                stats[1, item, k] += mass * y
                if data.dispersed and mass > 0:
                    _, slope, bend = log_density_terms(y, theta[0, item, k], theta[1, item, k])
                    stats[2, item, k] += mass * slope
                    stats[3, item, k] += mass * bend
    return OK


@Kernel
def _maximise(data: Counts, call: Call) -> int:
    theta = view(call.theta, 0, 1 + data.dispersed, len(data.n_answers), data.n_classes)
    stats = view(call.stats, 0, 4, len(data.n_answers), data.n_classes)
    for item in range(len(data.n_answers)):
        all_slope = all_bend = 0.0
        for k in range(data.n_classes):
            if not stats[0, item, k] > 0:
                return FAILED
            theta[0, item, k] = max(stats[1, item, k] / stats[0, item, k], _LEAST_RATE)
            all_slope, all_bend = all_slope + stats[2, item, k], all_bend + stats[3, item, k]
        for k in range(data.n_classes * data.dispersed):
            slope, bend = (
                (all_slope, all_bend) if data.shared else (stats[2, item, k], stats[3, item, k])
            )
            theta[1, item, k] = dispersion_step(theta[1, item, k], slope, bend)
    return OK


class _RateChart:
    """Log rates, then log dispersions, of which `theta` repeats a shared one for each class."""

    def __init__(self, block: "Count", theta: Array) -> None:
        self._theta, self._cells = theta, len(block.items) * block.n_classes
        tied = block.n_classes if block.dispersion == "equal" else 1
        dispersions = self._cells + np.arange(len(theta) - self._cells) // tied
        self._owner = np.concatenate([np.arange(self._cells), dispersions])
        self._firsts = np.unique(self._owner, return_index=True)[1]
        self.size = len(self._firsts)
        self.at_bound: Array = block.at_bound(theta)[self._firsts]

    def point(self, steps: Array) -> Array:
        return np.asarray(self._theta * np.exp(steps[..., self._owner]))

    def score(self, steps: Array, stats: Array) -> Array:
        theta = self.point(steps)
        rates, dispersions = theta[..., : self._cells], theta[..., self._cells :]
        masses, sums, slopes, _ = np.split(stats, 4, axis=-1)
        if not dispersions.shape[-1]:
            return np.asarray(sums - masses * rates)
        both = np.broadcast_arrays((sums - masses * rates) / (1 + dispersions * rates), slopes)
        return np.add.reduceat(np.concatenate(both, axis=-1), self._firsts, axis=-1)


@dataclass(frozen=True)
class Count(Block):
    """Locally independent counts; `dispersion` is None for the Poisson."""

    items: tuple[Measure, ...]
    n_classes: int
    dispersion: Literal["varying", "equal"] | None = None

    softness = 0.1
    start_rounds = 2

    @property
    def _shape(self) -> tuple[int, int, int]:
        return 1 + (self.dispersion is not None), len(self.items), self.n_classes

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def n_stats(self) -> int:
        return 4 * len(self.items) * self.n_classes

    @property
    def n_parameters(self) -> int:
        return len(self.items) * (self.n_classes + 1) if self.dispersion == "equal" else self.size

    def kernels(self, data: Record) -> Kernels:
        return Kernels(_prepare, look_up, _maximise, tally, _collect)

    @property
    def positive(self) -> Array:
        return np.ones(self.size, bool)

    def _columns(self, sample: Sample) -> list[Array]:
        return [sample.cases[item.name] for item in self.items]

    def bind(self, sample: Sample, span: int) -> Counts:
        answers, n_answers, counts = [], [], []
        for item, column in zip(self.items, self._columns(sample), strict=True):
            codes, distinct = number_codes(column)
            if len(distinct) > _MOST_DISTINCT:
                raise InputError(
                    f"{item.name!r} takes over {_MOST_DISTINCT:,} different values within one "
                    "group; declare it continuous."
                )
            answers.append(codes)
            n_answers.append(len(distinct))
            counts.append(np.append(distinct, np.nan) if has_gaps(codes) else distinct)
        return Counts(
            **lookup_fields(answers, n_answers, self.n_classes, span),
            counts=np.concatenate(counts),
            dispersed=self.dispersion is not None,
            shared=self.dispersion == "equal",
        )

    def initial(self) -> Array:
        means = np.array([item.mean for item in self.items])
        excess = (np.array([item.sd for item in self.items]) ** 2 - means) / means**2
        both = np.array([means, np.clip(excess, 0.05, 10)])
        return np.repeat(both[: self._shape[0]], self.n_classes)

    def start_design(self, sample: Sample) -> Array:
        return standardised(np.log1p(self._columns(sample)))

    def n_cells(self, sample: Sample) -> float:
        return sample.n_observed([item.name for item in self.items])

    def permute(self, theta: Array, order: Array) -> Array:
        return theta.reshape(self._shape)[..., order].ravel()

    def profiles(self, theta: Array) -> Array:
        return np.log1p(theta.reshape(-1, self.n_classes).T)

    def chart(self, theta: Array) -> Chart:
        return _RateChart(self, theta)

    def at_bound(self, theta: Array) -> Array:
        """Rates at zero, and dispersions that add next to nothing to the Poisson variance."""
        values = theta.reshape(self._shape).copy()
        values[1:] *= np.maximum(values[0].max(axis=1, keepdims=True), 1)
        return np.asarray((values <= AT_BOUND).ravel() | (theta <= LEAST_DISPERSION))

    def estimates(self, theta: Array) -> list[Estimates]:
        values = theta.reshape(*theta.shape[:-1], *self._shape)
        axes = {"variable": [item.name for item in self.items], "class": numbered(self.n_classes)}
        parts = ("rate", "dispersion")[: self._shape[0]]
        return [Estimates(part, values[..., i, :, :], axes, "log") for i, part in enumerate(parts)]

    def problems(self, theta: Array, stats: Array) -> list[Problem]:
        found = []
        meanings = ("A rate is estimated at 0", "A dispersion is at 0, the Poisson limit,")
        for meaning, stuck in zip(
            meanings, self.at_bound(theta).reshape(self._shape), strict=False
        ):
            names = [item.name for item, row in zip(self.items, stuck, strict=True) if row.any()]
            if names:
                message = f"{meaning} for {listing(names)}; standard errors treat it as known."
                found.append(Problem("boundary", message))
        return found

    def draw(
        self, theta: Array, sample: Sample, classes: Array, rng: np.random.Generator
    ) -> dict[str, Array]:
        rates, *dispersed = theta.reshape(self._shape)[..., classes]
        for dispersions in dispersed:
            rates = rng.gamma(1 / dispersions, dispersions * rates)
        drawn = rng.poisson(rates).astype(float)
        return {item.name: column for item, column in zip(self.items, drawn, strict=True)}

    def read(self, given: Given, theta: Array) -> Array:
        parts = ("rate", "dispersion")[: self._shape[0]]
        values = np.array(
            [
                [given.take(part, item.name, (self.n_classes,)) for item in self.items]
                for part in parts
            ]
        )
        if values.min() < 0:
            raise InputError("Starting rates and dispersions cannot be negative.")
        if self.dispersion == "equal" and np.ptp(values[1], axis=1).any():
            raise InputError(
                "With dispersion='equal', the classes' starting dispersions must be equal."
            )
        return np.ravel(np.maximum(values, _LEAST_RATE))
