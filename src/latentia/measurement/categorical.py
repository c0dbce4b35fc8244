"""Unordered or ordered categories with free response probabilities in each class."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latentia.arrays import Array
from latentia.charts import Chart, spans
from latentia.contracts import FAILED, OK, PLAIN, Block, Call, Estimates, Kernels, Problem, numbered
from latentia.data.categories import Categories
from latentia.data.given import Given
from latentia.data.sample import Sample
from latentia.errors import InputError, listing
from latentia.measurement.lookup import (
    Lookup,
    build_tables,
    fold_tallies,
    look_up,
    lookup_fields,
    tally,
)
from latentia.numerics.kernels import Kernel, helper
from latentia.numerics.records import Record, view
from latentia.numerics.simplex import AT_BOUND, SimplexChart, bounded_shares, draw_outcomes

_SAFE_PRODUCT = 1e-200
_START_COUNT = 0.5


class Items(Lookup):
    """`theta` and the statistics hold one classes-by-answers table per item."""

    floor: float
    pseudo_cases: float


@Kernel
def _prepare(data: Items, call: Call) -> int:
    # Probabilities are multiplied, sparing every exp, if some class cannot underflow on any case.
    theta, factors, n_classes, safest = call.theta, data.factors, data.n_classes, 0.0
    for k in range(n_classes):
        at, worst = 0, 1.0
        for item, size in enumerate(data.n_answers):
            least = 1.0
            for answer in range(size):
                probability = theta[at + k * size + answer]
                factors[data.item_starts[item] + answer, k] = probability
                least = min(least, probability)
            at, worst = at + n_classes * size, worst * least
        safest = max(safest, worst)
    data.plain = call.alone and safest > _SAFE_PRODUCT
    if not data.plain:
        for row in range(len(factors)):
            for k in range(n_classes):
                factors[row, k] = math.log(max(factors[row, k], 1e-300))
    build_tables(data)
    return PLAIN if data.plain else OK


@Kernel
def _collect(data: Items, call: Call) -> int:
    fold_tallies(data)
    stats, tallies, at = call.stats, data.tallies, 0
    for item, size in enumerate(data.n_answers):
        for k in range(data.n_classes):
            for answer in range(size):
                stats[at + answer] += tallies[data.item_starts[item] + answer, k]
            at += size
    return OK


@helper
def maximise_item(data: Items, call: Call, at: int, size: int) -> int:
    """The M-step of the item whose table begins at `at`."""
    counts, whole = view(call.stats, at, data.n_classes, size), 0.0
    for count in view(counts, 0, counts.size if data.pseudo_cases else 0):
        whole += count
    for answer in range(size if whole or call.starting else 0):
        extra = _START_COUNT * call.starting
        for k in range(data.n_classes if whole else 0):
            extra += data.pseudo_cases / data.n_classes * counts[k, answer] / whole
        for k in range(data.n_classes):
            counts[k, answer] += extra
    for k in range(data.n_classes):
        if not bounded_shares(counts[k], data.floor, view(call.theta, at + k * size, size)) > 0:
            return FAILED
    return OK


@Kernel
def _maximise(data: Items, call: Call) -> int:
    at, flags = 0, OK
    for size in data.n_answers:
        flags |= maximise_item(data, call, at, size)
        at += data.n_classes * size
    return flags


@dataclass(frozen=True)
class Categorical(Block):
    """Locally independent items; a missing answer leaves the density as it is."""

    items: tuple[Categories, ...]
    n_classes: int
    min_probability: float = 1e-10
    pseudo_cases: float = 0.0
    """A prior: this many cases with the overall answers, shared equally by the classes."""

    def __post_init__(self) -> None:
        if max(self.sizes) * self.min_probability >= 1:
            raise InputError(
                f"min_probability={self.min_probability} is too large for an item with "
                f"{max(self.sizes)} categories; it must be below 1/{max(self.sizes)}."
            )

    @cached_property
    def sizes(self) -> list[int]:
        """The number of categories of each item."""
        return [len(item.values) for item in self.items]

    @cached_property
    def size(self) -> int:
        return self.n_classes * sum(self.sizes)

    @property
    def n_stats(self) -> int:
        return self.size

    @property
    def n_parameters(self) -> int:
        return self.size - self.n_classes * len(self.items)

    def kernels(self, data: Record) -> Kernels:
        return Kernels(_prepare, look_up, _maximise, tally, _collect)

    @property
    def penalised(self) -> bool:
        return self.pseudo_cases > 0

    @property
    def positive(self) -> Array:
        return np.ones(self.size, bool)

    def tables(self, theta: Array) -> list[Array]:
        """Each item's classes-by-answers table, from `theta` or from the statistics."""
        shape = (*theta.shape[:-1], self.n_classes, -1)
        return [
            theta[..., own].reshape(shape)
            for own in spans([self.n_classes * n for n in self.sizes])
        ]

    def _codes(self, sample: Sample) -> list[Array]:
        return [sample.cases[item.name] for item in self.items]

    def bind(self, sample: Sample, span: int) -> Items:
        fields = lookup_fields(self._codes(sample), self.sizes, self.n_classes, span)
        return Items(**fields, floor=self.min_probability, pseudo_cases=self.pseudo_cases)

    def initial(self) -> Array:
        sizes = np.array(self.sizes)
        return np.repeat(1 / sizes, sizes * self.n_classes)

    def start_design(self, sample: Sample) -> Array:
        """Centred dummies without the last category; a missing answer gets the item's shares."""
        item = np.repeat(np.arange(len(self.items)), np.array(self.sizes) - 1)
        level = np.arange(len(item)) - np.searchsorted(item, item)
        codes = np.array(self._codes(sample))[item]
        chosen, observed = codes == level[:, None], codes >= 0
        shares = chosen.sum(axis=1) / np.maximum(observed.sum(axis=1), 1)
        return np.asarray(chosen - shares[:, None].astype(np.float32) * observed)

    def n_cells(self, sample: Sample) -> float:
        return sample.n_observed([item.name for item in self.items])

    def permute(self, theta: Array, order: Array) -> Array:
        return np.concatenate([table[order].ravel() for table in self.tables(theta)])

    def profiles(self, theta: Array) -> Array:
        return np.hstack(self.tables(theta))

    def chart(self, theta: Array) -> Chart:
        return SimplexChart(theta, np.repeat(self.sizes, self.n_classes), self.min_probability)

    def _probabilities(self, theta: Array) -> list[Estimates]:
        classes = numbered(self.n_classes)
        return [
            Estimates(
                "probability",
                table,
                {"class": classes, "level": item.values},
                "logit",
                {"variable": item.name},
            )
            for item, table in zip(self.items, self.tables(theta), strict=True)
        ]

    def estimates(self, theta: Array) -> list[Estimates]:
        thresholds = []
        for item, table in zip(self.items, self.tables(theta), strict=True):
            below = np.cumsum(table, axis=-1)[..., :-1]
            above = np.cumsum(table[..., ::-1], axis=-1)[..., -2::-1]
            axes = {"class": numbered(self.n_classes), "level": item.values[:-1]}
            thresholds.append(
                Estimates("threshold", np.log(below / above), axes, labels={"variable": item.name})
            )
        return self._probabilities(theta) + thresholds

    def problems(self, theta: Array, stats: Array) -> list[Problem]:
        bound = max(self.min_probability * (1 + 1e-9), AT_BOUND)
        if theta.min() > bound:
            return []
        pairs = zip(self.items, self.tables(theta), strict=True)
        names = [item.name for item, table in pairs if table.min() <= bound]
        message = (
            f"Response probabilities of {listing(names)} are estimated at 0, the boundary"
            f" ({(theta <= bound).sum()} in all); standard errors treat them as known."
        )
        return [Problem("boundary", message)]

    def draw(
        self, theta: Array, sample: Sample, classes: Array, rng: np.random.Generator
    ) -> dict[str, Array]:
        return {
            item.name: draw_outcomes(table[classes], rng).astype(np.int16)
            for item, table in zip(self.items, self.tables(theta), strict=True)
        }

    def read(self, given: Given, theta: Array) -> Array:
        tables = []
        for item, size in zip(self.items, self.sizes, strict=True):
            table = given.take("probability", item.name, (self.n_classes, size), item.values)
            if table.min() < 0 or not np.allclose(table.sum(axis=1), 1, atol=0.01):
                raise InputError(
                    f"The starting probabilities of {item.name!r} must sum to 1 in each class."
                )
            for row in table:
                bounded_shares(row.copy(), self.min_probability, row)
            tables.append(table.ravel())
        return np.concatenate(tables)
