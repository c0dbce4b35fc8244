"""The base of blocks that change where or how another block applies."""

from dataclasses import dataclass

import numpy as np

from latentia.arrays import Array
from latentia.charts import Chart
from latentia.contracts import Block, Estimates, Kernels, Problem
from latentia.data.given import Given
from latentia.data.sample import Sample
from latentia.numerics.records import Record

_INHERITED = (
    "n_classes", "softness", "start_rounds", "starts_per_class", "least_starts_per_class",
    "patience",
)  # fmt: skip


@dataclass(frozen=True)
class Wrapped(Block):
    """Does as `block` does, in all that a subclass leaves alone."""

    block: Block

    def __post_init__(self) -> None:
        for name in _INHERITED:
            object.__setattr__(self, name, getattr(self.block, name))

    @property
    def size(self) -> int:
        return self.block.size

    @property
    def n_stats(self) -> int:
        return self.block.n_stats

    @property
    def n_score_stats(self) -> int:
        return self.block.n_score_stats

    @property
    def n_parameters(self) -> int:
        return self.block.n_parameters

    def kernels(self, data: Record) -> Kernels:
        return self.block.kernels(data)

    @property
    def penalised(self) -> bool:
        return self.block.penalised

    @property
    def parts_alike_classes(self) -> bool:
        return self.block.parts_alike_classes

    @property
    def positive(self) -> Array:
        return self.block.positive

    def bind(self, sample: Sample, span: int) -> Record:
        return self.block.bind(sample, span)

    def rough(self, data: Record) -> Record | None:
        return self.block.rough(data)

    def initial(self) -> Array:
        return self.block.initial()

    def start_design(self, sample: Sample) -> Array:
        return self.block.start_design(sample)

    def n_cells(self, sample: Sample) -> float:
        return self.block.n_cells(sample)

    def permute(self, theta: Array, order: Array) -> Array:
        return self.block.permute(theta, order)

    def profiles(self, theta: Array) -> Array:
        return self.block.profiles(theta)

    def chart(self, theta: Array) -> Chart:
        return self.block.chart(theta)

    def estimates(self, theta: Array) -> list[Estimates]:
        return self.block.estimates(theta)

    def problems(self, theta: Array, stats: Array) -> list[Problem]:
        return self.block.problems(theta, stats)

    def draw(
        self, theta: Array, sample: Sample, classes: Array, rng: np.random.Generator
    ) -> dict[str, Array]:
        return self.block.draw(theta, sample, classes, rng)

    def read(self, given: Given, theta: Array) -> Array:
        return self.block.read(given, theta)


def unwrapped(block: Block) -> Block:
    """The block inside any wrappers."""
    return unwrapped(block.block) if isinstance(block, Wrapped) else block
