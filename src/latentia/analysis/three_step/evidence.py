"""The block that stands for the indicators in step 3: what an assignment says about the class."""

from dataclasses import dataclass

import numpy as np

from latentia.arrays import Array, Matrix
from latentia.charts import Chart, FlatChart
from latentia.contracts import OK, Block, Call, Estimates, Kernels
from latentia.data.sample import Sample
from latentia.numerics.kernels import Kernel
from latentia.numerics.lanes import WIDTH, add_to, load
from latentia.numerics.records import Record, with_room
from latentia.structure.independent import Independent

EVIDENCE = "\0evidence"
"""Names the cases-by-classes log densities in a sample; no column of a user's is called this."""


class _Logs(Record):
    logs: Matrix  # classes by cases


@Kernel
def _visit(data: _Logs, call: Call) -> int:
    for k in range(len(data.logs)):
        for i in range(0, call.count, WIDTH):
            add_to(call.values, k, call.column + i, load(data.logs, k, call.first + i))
    return OK


@dataclass(frozen=True)
class Evidence(Block):
    """Log densities that are given with the sample, so there is nothing to estimate."""

    n_classes: int

    size = n_stats = n_parameters = 0

    def kernels(self, data: Record) -> Kernels:
        return Kernels(None, _visit, None)

    def bind(self, sample: Sample, span: int) -> Record:
        return _Logs(logs=with_room(sample.cases[EVIDENCE].T))

    def chart(self, theta: Array) -> Chart:
        return FlatChart(theta, np.arange(0))

    def initial(self) -> Array:
        return np.zeros(0)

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
