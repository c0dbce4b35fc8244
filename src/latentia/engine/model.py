"""A likelihood model: measurement blocks times a structure."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from latentia.arrays import Array
from latentia.charts import Chart, FlatChart, JointChart, spans
from latentia.contracts import Block, Estimates, Part, Problem, Structure
from latentia.data.sample import Sample, is_observed


@dataclass(frozen=True)
class Model:
    """Its `theta` and statistics are those of the blocks, then the structure's, end to end."""

    blocks: tuple[Block, ...]
    structure: Structure
    held: frozenset[int] = frozenset()
    """The blocks that stay at their starting values."""

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        """The blocks, then the structure."""
        return (*self.blocks, self.structure)

    @cached_property
    def theta_spans(self) -> list[slice]:
        """Where each part lies in `theta`."""
        return spans([part.size for part in self.parts])

    @cached_property
    def stats_spans(self) -> list[slice]:
        """Where each part lies in the statistics."""
        return spans([part.n_stats for part in self.parts])

    @cached_property
    def score_stats(self) -> Array:
        """The places of the statistics that scores depend on."""
        pairs = zip(self.parts, self.stats_spans, strict=True)
        return np.concatenate([own.start + np.arange(part.n_score_stats) for part, own in pairs])

    @property
    def size(self) -> int:
        """The length of `theta`."""
        return int(self.theta_spans[-1].stop)

    @property
    def n_stats(self) -> int:
        """The number of statistics."""
        return int(self.stats_spans[-1].stop)

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return self.structure.n_classes

    @cached_property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return sum(part.n_parameters for i, part in enumerate(self.parts) if i not in self.held)

    @property
    def penalised(self) -> bool:
        """Whether the estimates are posterior modes, not maxima of the likelihood."""
        return any(part.penalised for i, part in enumerate(self.parts) if i not in self.held)

    def split(self, theta: Array) -> list[Array]:
        """Each part's own parameters."""
        return [theta[..., own] for own in self.theta_spans]

    def by_block(self, theta: Array) -> list[tuple[Block, Array]]:
        """Each block with its own parameters."""
        return list(zip(self.blocks, self.split(theta)[:-1], strict=True))

    def structure_stats(self, stats: Array) -> Array:
        """The structure's own statistics."""
        return stats[..., self.stats_spans[-1]]

    def n_cells(self, sample: Sample) -> float:
        """The weighted number of observed answers, at least 1."""
        return max(1.0, sum(block.n_cells(sample) for block in self.blocks))

    def chart(self, theta: Array) -> JointChart:
        """Coordinates for all free parameters around `theta`."""
        charts: list[Chart] = [
            FlatChart(own, np.arange(0)) if i in self.held else part.chart(own)
            for i, (part, own) in enumerate(zip(self.parts, self.split(theta), strict=True))
        ]
        return JointChart(charts, self.stats_spans)

    def permute(self, theta: Array, order: Array, group_order: Array) -> Array:
        """`theta` with its classes and group classes taken in these orders."""
        measurement = [
            block.permute(own, group_order if block.on_units else order)
            for block, own in self.by_block(theta)
        ]
        dealt = self.structure.permute(self.split(theta)[-1], order, group_order)
        return np.concatenate([*measurement, dealt])

    def in_order(self, theta: Array, stats: Array) -> Array:
        """`theta` with its classes in the order of reporting; the same array if they are."""
        own = self.structure_stats(stats)
        orders = self.structure.class_order(own), self.structure.group_order(own)
        ordered = all((order[1:] > order[:-1]).all() for order in orders)
        return theta if ordered else self.permute(theta, *orders)

    def profiles(self, theta: Array, on_units: bool = False) -> Array:
        """Classes, or with `on_units` group classes, by standardised features."""
        found = [b.profiles(own) for b, own in self.by_block(theta) if b.on_units == on_units]
        count = self.structure.n_group_classes if on_units else self.n_classes
        return np.hstack([np.zeros((count, 0)), *found])

    def estimates(self, theta: Array, stats: Array, baseline: int = 0) -> list[Estimates]:
        """Everything in the parameter table, the structure first."""
        found = self.structure.estimates(
            self.split(theta)[-1], self.structure_stats(stats), baseline
        )
        return found + [
            rows for block, own in self.by_block(theta) for rows in block.estimates(own)
        ]

    def problems(self, theta: Array, stats: Array) -> list[Problem]:
        """What the estimated parts have to say about a fit."""
        return [
            problem
            for i, part in enumerate(self.parts)
            if i not in self.held
            for problem in part.problems(theta[self.theta_spans[i]], stats[self.stats_spans[i]])
        ]

    def simulate(
        self, theta: Array, template: Sample, rng: np.random.Generator, keep_gaps: bool = False
    ) -> tuple[Sample, Array, Array]:
        """New answers for the units and covariates of `template`, with classes and group classes.

        With `keep_gaps`, answers that are missing in the template stay missing.
        """
        classes, group_classes = self.structure.draw(self.split(theta)[-1], template, rng)
        rows, cases, units = dict(template.rows), dict(template.cases), dict(template.units)
        sample = replace(template, rows=rows, cases=cases, units=units)
        for block, own in self.by_block(theta):
            drawn = block.draw(own, sample, group_classes if block.on_units else classes, rng)
            for name, values in drawn.items():
                level = units if name in units else rows if name in rows else cases
                kept = is_observed(level[name]) | (not keep_gaps)
                level[name] = np.where(kept, values, level[name])
        return sample, classes, group_classes
