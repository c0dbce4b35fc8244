"""The block that stands for the indicators in step 3: what an assignment says about the class."""

from dataclasses import dataclass

import numpy as np

from latentia.arrays import Array, Places
from latentia.charts import Chart, FlatChart
from latentia.contracts import OK, Block, Call, Estimates, Kernels
from latentia.data.sample import Sample
from latentia.numerics.kernels import Kernel
from latentia.numerics.records import Record, view
from latentia.structure.independent import Independent

ASSIGNED = "\0assigned"
"""Names the assignments in a sample; no column of a user's is called this."""


class _Assigned(Record):
    places: Places  # each case's assigned class from 1, or 0
    n_classes: int


@Kernel
def _visit(data: _Assigned, call: Call) -> int:
    places, width = view(data.places, call.first, call.count), data.n_classes + 1
    for k in range(data.n_classes):
        logs = view(call.theta, k * width, width)
        values = view(call.values[k], call.column, call.count)
        for i in range(len(places)):
            values[i] += logs[places[i]]
    return OK


@dataclass(frozen=True)
class Evidence(Block):
    """An assigned class, or -1, whose densities are given in `theta` and never estimated."""

    n_classes: int

    n_stats = n_parameters = 0

    @property
    def size(self) -> int:
        return self.n_classes * (self.n_classes + 1)

    def from_table(self, densities: Array) -> Array:
        """The `theta` of these densities of true by assigned class."""
        theta = np.zeros((self.n_classes, self.n_classes + 1))
        theta[:, 1:] = np.log(densities)
        return theta.ravel()

    def kernels(self, data: Record) -> Kernels:
        return Kernels(None, _visit, None)

    def bind(self, sample: Sample, span: int) -> Record:
        return _Assigned(
            places=(sample.cases[ASSIGNED] + 1).astype(np.uint16), n_classes=self.n_classes
        )

    def chart(self, theta: Array) -> Chart:
        return FlatChart(theta, np.arange(0))

    def initial(self) -> Array:
        return np.zeros(self.size)

    def start_design(self, sample: Sample) -> Array:
        return np.zeros((0, sample.n_cases))

    def n_cells(self, sample: Sample) -> float:
        return float(sample.case_weights.sum())

    def permute(self, theta: Array, order: Array) -> Array:
        raise TypeError("the classes of step 3 are those of step 1 and keep their order")

    def profiles(self, theta: Array) -> Array:
        return np.eye(self.n_classes)

    def estimates(self, theta: Array) -> list[Estimates]:
        return []

    def draw(
        self, theta: Array, sample: Sample, classes: Array, rng: np.random.Generator
    ) -> dict[str, Array]:
        return {}


@dataclass(frozen=True)
class Undealt(Independent):
    """Equal shares that stay so, for evidence that holds the class shares already."""

    n_parameters = 0

    def kernels(self, data: Record) -> Kernels:
        return super().kernels(data)._replace(maximise=None)

    def chart(self, theta: Array) -> Chart:
        return FlatChart(theta, np.arange(0))

    def from_shares(self, shares: Array) -> Array:
        return super().from_shares(np.ones(self.n_classes))

    def start(self, sample: Sample, labels: Array, rng: np.random.Generator) -> Array:
        return np.tile(self.from_shares(np.ones(self.n_classes)), (len(labels), 1))
