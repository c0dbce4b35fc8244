"""Locally dependent categorical items: a set of items is one item over all their combinations."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from latentia.arrays import Array, Ints
from latentia.contracts import OK, Call, Estimates, Kernels, numbered
from latentia.data.categories import Categories
from latentia.data.given import Given
from latentia.data.sample import Sample, starts_of
from latentia.measurement.categorical import Categorical, Items, maximise_item
from latentia.measurement.lookup import (
    build_tables,
    fold_tallies,
    look_up,
    lookup_fields,
    tally,
)
from latentia.measurement.wrapped import Wrapped
from latentia.numerics.kernels import Kernel
from latentia.numerics.records import Record, view


class Combinations(Items):
    """Each distinct answer, whole or partial, is compatible with some cells of the joint table."""

    cell_starts: Ints
    cells: Ints


@Kernel
def _prepare(data: Combinations, call: Call) -> int:
    table = view(call.theta, 0, data.n_classes, len(call.theta) // data.n_classes)
    for answer in range(len(data.cell_starts) - 1):
        for k in range(data.n_classes):
            chance = 0.0
            for i in range(data.cell_starts[answer], data.cell_starts[answer + 1]):
                chance += table[k, data.cells[i]]
            data.factors[answer, k] = math.log(chance)
    build_tables(data)
    return OK


@Kernel
def _collect(data: Combinations, call: Call) -> int:
    """Spread each answer's tally over its cells, in proportion to their probabilities."""
    fold_tallies(data)
    size = len(call.theta) // data.n_classes
    for answer in range(len(data.cell_starts) - 1):
        for k in range(data.n_classes):
            scale = data.tallies[answer, k] * math.exp(-data.factors[answer, k])
            for i in range(data.cell_starts[answer], data.cell_starts[answer + 1]):
                cell = k * size + data.cells[i]
                call.stats[cell] += scale * call.theta[cell]
    return OK


@Kernel
def _maximise(data: Combinations, call: Call) -> int:
    return maximise_item(data, call, 0, len(call.theta) // data.n_classes)


@dataclass(frozen=True)
class JointItems(Wrapped):
    """`block` has one item, whose categories are the combinations of the `items`' categories."""

    block: Categorical
    items: tuple[Categories, ...]

    @classmethod
    def of(cls, items: tuple[Categories, ...], n_classes: int, floor: float) -> "JointItems":
        """The block for one set of dependent items."""
        cells = tuple(" & ".join(labels) for labels in product(*(item.labels for item in items)))
        joint = Categories(" & ".join(item.name for item in items), cells)
        return cls(Categorical((joint,), n_classes, floor), items)

    @cached_property
    def _apart(self) -> Categorical:
        return Categorical(self.items, self.n_classes)

    @cached_property
    def _cell_codes(self) -> Array:
        """Items by cells: each item's category in each cell."""
        return np.indices(self._apart.sizes).reshape(len(self.items), -1)

    def kernels(self, data: Record) -> Kernels:
        return Kernels(_prepare, look_up, _maximise, tally, _collect)

    def bind(self, sample: Sample, span: int) -> Combinations:
        radices = np.array(self._apart.sizes) + 1
        keys = np.ravel_multi_index(
            [sample.cases[item.name] + 1 for item in self.items], tuple(radices)
        )
        distinct, answers = np.unique(keys, return_inverse=True)
        codes = np.array(np.unravel_index(distinct, tuple(radices)))[..., None] - 1
        compatible = ((codes < 0) | (codes == self._cell_codes[:, None])).all(axis=0)
        return Combinations(
            **lookup_fields([answers], [len(distinct)], self.n_classes, span),
            floor=self.block.min_probability,
            pseudo_cases=self.block.pseudo_cases,
            cell_starts=starts_of(compatible.sum(axis=1)),
            cells=np.nonzero(compatible)[1].copy(),
        )

    def start_design(self, sample: Sample) -> Array:
        return self._apart.start_design(sample)

    def n_cells(self, sample: Sample) -> float:
        return self._apart.n_cells(sample)

    def tables(self, theta: Array) -> list[Array]:
        """Each item's own classes-by-answers table."""
        (table,) = self.block.tables(theta)
        pairs = zip(self._apart.sizes, self._cell_codes, strict=True)
        return [table @ np.eye(size)[codes] for size, codes in pairs]

    def estimates(self, theta: Array) -> list[Estimates]:
        (table,) = self.block.tables(theta)
        (joint,) = self.block.items
        classes = numbered(self.n_classes)
        found, independent = [], np.ones_like(table)
        for item, codes, margin in zip(
            self.items, self._cell_codes, self.tables(theta), strict=True
        ):
            independent = independent * margin[..., codes]
            found.append(
                Estimates(
                    "probability",
                    margin,
                    {"class": classes, "level": item.values},
                    "logit",
                    {"variable": item.name},
                )
            )
        axes, name = {"class": classes, "level": joint.values}, {"variable": joint.name}
        return [
            *found,
            Estimates("joint_probability", table, axes, "logit", name),
            Estimates("product_of_margins", independent, axes, "logit", name),
            Estimates("dependence_ratio", table / independent, axes, "log", name),
        ]

    def draw(
        self, theta: Array, sample: Sample, classes: Array, rng: np.random.Generator
    ) -> dict[str, Array]:
        (cells,) = self.block.draw(theta, sample, classes, rng).values()
        return {
            item.name: codes[cells].astype(np.int16)
            for item, codes in zip(self.items, self._cell_codes, strict=True)
        }

    def read(self, given: Given, theta: Array) -> Array:
        """The joint probabilities if they are given, else the items' own, taken as independent."""
        (joint,) = self.block.items
        if given.has("joint_probability"):
            shape = self.n_classes, len(joint.values)
            table = given.take("joint_probability", joint.name, shape, joint.values)
            return self.block.read(Given({"probabilities": {joint.name: table}}), theta)
        margins = self._apart.tables(self._apart.read(given, theta))
        return np.ravel(
            np.prod(
                [own[:, codes] for own, codes in zip(margins, self._cell_codes, strict=True)],
                axis=0,
            )
        )
