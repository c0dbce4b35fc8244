"""A continuous or count indicator with direct effects: a regression on the cases that answered."""

from dataclasses import dataclass

import numpy as np

from latentia.arrays import Array
from latentia.contracts import Block, Estimates, numbered
from latentia.data.given import Given
from latentia.data.numbers import standardised
from latentia.data.outcomes import TERMS
from latentia.data.sample import Sample, is_observed, starts_of
from latentia.measurement.regression import Regression
from latentia.measurement.regression_families import NormalRegression
from latentia.measurement.wrapped import Wrapped
from latentia.numerics.records import Record


@dataclass(frozen=True)
class Affected(Wrapped):
    """Means and rates are reported with the covariates at zero."""

    block: Regression

    def _arrays(self, sample: Sample) -> dict[str, Array]:
        name = self.block.outcome.name
        return {name: sample.cases[name], TERMS: sample.cases[self.block.design.key]}

    def _answered(self, sample: Sample) -> Sample:
        """Each case with one row if it has an answer, and otherwise none."""
        seen = is_observed(sample.cases[self.block.outcome.name])
        rows = {name: values[seen] for name, values in self._arrays(sample).items()}
        return Sample(sample.case_weights, {}, rows=rows, row_starts=starts_of(seen))

    def bind(self, sample: Sample, span: int) -> Record:
        return self.block.bind(self._answered(sample), span)

    def n_cells(self, sample: Sample) -> float:
        return self.block.n_cells(self._answered(sample))

    def start_design(self, sample: Sample) -> Array:
        return standardised(self.block.working_outcome(self._arrays(sample))[None])

    def estimates(self, theta: Array) -> list[Estimates]:
        block, name = self.block, {"variable": self.block.outcome.name}
        values, classes = block.coefficients(theta), {"class": numbered(self.n_classes)}
        terms, slopes = {"term": block.design.terms}, values[..., 1:]
        if isinstance(block, NormalRegression):
            found, scale = [Estimates("mean", values[..., 0], classes, labels=name)], "variance"
        else:
            found = [Estimates("rate", np.exp(values[..., 0]), classes, "log", name)]
            scale = "dispersion"
        if block.scaled:
            found.append(
                Estimates(
                    scale,
                    theta[..., block.places[:, -1]] * block.units[1] ** 2,
                    classes,
                    "log",
                    name,
                )
            )
        if all(block.common):
            return [*found, Estimates("direct_effect", slopes[..., 0, :], terms, labels=name)]
        return [*found, Estimates("direct_effect", slopes, classes | terms, labels=name)]

    def draw(
        self, theta: Array, sample: Sample, classes: Array, rng: np.random.Generator
    ) -> dict[str, Array]:
        return self.block.draw(
            theta, Sample(np.ones(sample.n_cases), self._arrays(sample)), classes, rng
        )

    def read(self, given: Given, theta: Array) -> Array:
        return Block.read(self, given, theta)
