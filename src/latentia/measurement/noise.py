"""The noise class (Banfield and Raftery 1993): a last class, uniform over the data's bounding
box."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from latentia.arrays import Array
from latentia.charts import Chart, FlatChart
from latentia.contracts import OK, Block, Call, Estimates, Kernels
from latentia.data.given import Given
from latentia.data.sample import Sample
from latentia.data.stored import stored
from latentia.measurement.wrapped import Wrapped
from latentia.numerics.kernels import Kernel
from latentia.numerics.lanes import WIDTH, add_to, splat
from latentia.numerics.records import Record


@stored
@dataclass(frozen=True, eq=False)
class Box:
    """A box with one corner at `corner` and an edge along each row of `edges`."""

    corner: Array
    edges: Array

    @classmethod
    def around(cls, products: Array, extremes: Callable[[Array], Array]) -> "Box":
        """The smaller of the bounding boxes along the columns and along the principal components
        of the centred `products`. `extremes` gives the least and greatest value along each row."""
        boxes = []
        for axes in (np.eye(len(products)), np.linalg.eigh(products)[1].T):
            least, greatest = extremes(axes)
            boxes.append(cls(least @ axes, (greatest - least)[:, None] * axes))
        return min(boxes, key=lambda box: box.log_volume)

    @property
    def log_volume(self) -> float:
        """The log of the volume."""
        return float(np.linalg.slogdet(self.edges)[1])


class Level(Record):
    """The noise class's place and its log density."""

    place: int
    log_density: float


@Kernel
def _visit(data: Level, call: Call) -> int:
    for i in range(0, call.count, WIDTH):
        add_to(call.values, data.place, call.column + i, splat(data.log_density))
    return OK


@dataclass(frozen=True)
class BesideNoise(Wrapped):
    """A block for all the classes but the last, whose answers `Noise` draws."""

    def permute(self, theta: Array, order: Array) -> Array:
        return self.block.permute(theta, order[:-1])

    def profiles(self, theta: Array) -> Array:
        return np.pad(self.block.profiles(theta), [(0, 1), (0, 0)])

    def draw(
        self, theta: Array, sample: Sample, classes: Array, rng: np.random.Generator
    ) -> dict[str, Array]:
        return self.block.draw(theta, sample, np.minimum(classes, self.n_classes - 1), rng)


@dataclass(frozen=True)
class Noise(Block):
    """The last of `n_classes`. It has nothing to estimate, and comes after the other blocks."""

    columns: tuple[str, ...]
    n_classes: int
    box: Box

    size = n_stats = n_parameters = 0

    def kernels(self, data: Record) -> Kernels:
        return Kernels(None, _visit, None)

    def bind(self, sample: Sample, span: int) -> Level:
        return Level(place=self.n_classes - 1, log_density=-self.box.log_volume)

    def initial(self) -> Array:
        return np.zeros(0)

    def start_design(self, sample: Sample) -> Array:
        return np.zeros((0, sample.n_cases))

    def n_cells(self, sample: Sample) -> float:
        return 0.0

    def permute(self, theta: Array, order: Array) -> Array:
        return theta

    def profiles(self, theta: Array) -> Array:
        return np.eye(self.n_classes)[:, -1:]

    def chart(self, theta: Array) -> Chart:
        return FlatChart(theta, np.arange(0))

    def estimates(self, theta: Array) -> list[Estimates]:
        return []

    def draw(
        self, theta: Array, sample: Sample, classes: Array, rng: np.random.Generator
    ) -> dict[str, Array]:
        uniform = self.box.corner + rng.random((len(classes), len(self.columns))) @ self.box.edges
        noisy = classes == self.n_classes - 1
        return {
            name: np.where(noisy, own, sample.cases[name])
            for name, own in zip(self.columns, uniform.T, strict=True)
        }

    def read(self, given: Given, theta: Array) -> Array:
        return theta
