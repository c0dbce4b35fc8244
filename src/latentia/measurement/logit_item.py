"""A categorical or ordinal item on which covariates have a direct effect, through its logits."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from latentia.arrays import Array, Ints, Matrix, Vector
from latentia.charts import Chart
from latentia.contracts import FAILED, OK, TILE, Block, Call, Estimates, Kernels, Problem, numbered
from latentia.data.categories import Categories
from latentia.data.formulas import Design
from latentia.data.sample import Sample
from latentia.errors import listing
from latentia.measurement.categorical import Categorical
from latentia.numerics.kernels import Kernel
from latentia.numerics.linalg import newton_direction
from latentia.numerics.records import Record, aligned, view
from latentia.numerics.simplex import AT_BOUND, draw_outcomes
from latentia.structure.choice import Choice
from latentia.structure.choice_kernels import ChoiceData, bounded_step, close_choice, open_choice


class Answers(Record):
    """The item is a choice with the classes as contexts; `basis` spans the logits it may take."""

    scratch = ("pulled", "system", "step", "move")

    choice: ChoiceData
    codes: Ints
    basis: Matrix
    pulled: Matrix
    system: Matrix
    step: Vector
    move: Vector


@Kernel
def _visit(data: Answers, call: Call) -> int:
    choice = data.choice
    open_choice(choice, call, call.first, call.count)
    for k in range(choice.n_contexts):
        for i in range(call.count):
            code = data.codes[call.first + i]
            if code >= 0:
                call.values[k, call.column + i] += math.log(
                    choice.probabilities[k * choice.n_outcomes + code, i]
                )
    return OK


@Kernel
def _gather(data: Answers, call: Call) -> int:
    choice = data.choice
    open_choice(choice, call, call.first, call.count)
    for k in range(choice.n_contexts):
        for i in range(call.count):
            code = data.codes[call.first + i]
            if code >= 0:
                choice.counts[k * choice.n_outcomes + code, i] = call.values[k, call.column + i]
    close_choice(choice, call, call.first, call.count)
    return OK


@Kernel
def _maximise(data: Answers, call: Call) -> int:
    """A Newton step within the span of the basis."""
    basis, pulled, system, step, move = data.basis, data.pulled, data.system, data.step, data.move
    n_free, size = basis.shape
    gradient = view(call.stats, len(data.choice.counts), size)
    lower = view(call.stats, data.choice.curvature_at, size, size)
    for a in range(n_free):
        step[a] = 0.0
        for i in range(size):
            step[a] += basis[a, i] * gradient[i]
            pulled[a, i] = 0.0
            for j in range(size):
                pulled[a, i] += basis[a, j] * lower[max(i, j), min(i, j)]
        for b in range(a + 1):
            system[a, b] = 0.0
            for i in range(size):
                system[a, b] += pulled[a, i] * basis[b, i]
    if not newton_direction(system, step):
        return FAILED
    for i in range(size):
        move[i] = 0.0
        for a in range(n_free):
            move[i] += step[a] * basis[a, i]
    return bounded_step(call.theta, move)


class _SpanChart:
    def __init__(self, theta: Array, basis: Array, gradient: slice, at_bound: Array) -> None:
        self._theta, self._basis, self._gradient = theta, basis, gradient
        self.size, self.at_bound = len(basis), at_bound

    def point(self, steps: Array) -> Array:
        return np.asarray(self._theta + steps @ self._basis)

    def score(self, steps: Array, stats: Array) -> Array:
        return np.asarray(stats[..., self._gradient] @ self._basis.T)


@dataclass(frozen=True)
class LogitItem(Block):
    """Probabilities are reported with the covariates at zero. A categorical item has a slope for
    each category against the first; an ordinal one has a slope on its adjacent-category logits."""

    item: Categories
    n_classes: int
    design: Design
    ordinal: bool
    by_class: bool

    softness = 0.1
    start_rounds = 3

    @cached_property
    def _choice(self) -> Choice:
        sets = tuple(range(self.n_classes)) if self.by_class else None
        return Choice(self.n_classes, len(self.item.values), self.design, sets)

    @cached_property
    def _basis(self) -> Array:
        if not self.ordinal:
            return np.eye(self.size)
        places, ranks = self._choice.places, np.arange(1, len(self.item.values))
        slopes = places[: self.n_classes if self.by_class else 1, :, 1:].mT.reshape(-1, len(ranks))
        unit = np.eye(self.size)
        return np.vstack(
            [unit[places[..., 0]].sum(axis=0), ranks @ unit[places[1:, :, 0]], ranks @ unit[slopes]]
        )

    @property
    def size(self) -> int:
        return self._choice.size

    @property
    def n_score_stats(self) -> int:
        return self._choice.n_cells + self.size

    @property
    def n_stats(self) -> int:
        return self.n_score_stats + self.size**2

    @property
    def n_parameters(self) -> int:
        return len(self._basis)

    def kernels(self, data: Record) -> Kernels:
        return Kernels(None, _visit, _maximise, _gather)

    def bind(self, sample: Sample, span: int) -> Answers:
        n_free = len(self._basis)
        return Answers(
            choice=self._choice.bind(
                sample, TILE, theta_at=0, stats_at=0, curvature_at=self.n_score_stats
            ),
            codes=sample.cases[self.item.name].astype(np.int64),
            basis=self._basis,
            pulled=aligned(n_free, self.size),
            system=aligned(n_free, n_free),
            step=aligned(n_free),
            move=aligned(self.size),
        )

    def initial(self) -> Array:
        return np.zeros(self.size)

    def start_design(self, sample: Sample) -> Array:
        return Categorical((self.item,), self.n_classes).start_design(sample)

    def n_cells(self, sample: Sample) -> float:
        return sample.n_observed([self.item.name])

    def permute(self, theta: Array, order: Array) -> Array:
        return self._choice.permute(theta, order, np.arange(len(self.item.values)))

    def profiles(self, theta: Array) -> Array:
        return self._choice.probabilities(
            theta, np.zeros((self.n_classes, len(self.design.terms))), np.arange(self.n_classes)
        )

    def chart(self, theta: Array) -> Chart:
        """An answer that never occurs in a class has a logit at infinity, which is held."""
        chances, lost = self.profiles(theta) < AT_BOUND, np.zeros(self.size, bool)
        lost[self._choice.places[..., 0]] = chances[:, 1:]
        for k in np.flatnonzero(chances[:, 0]):
            lost[self._choice.places[k, chances[k, 1:].argmin(), 0]] = True
        at_bound = ~((self._basis != 0) & ~lost).any(axis=1)
        return _SpanChart(
            theta, self._basis, slice(self._choice.n_cells, self.n_score_stats), at_bound
        )

    def estimates(self, theta: Array) -> list[Estimates]:
        logits = self._choice.coefficients(theta)
        classes = numbered(self.n_classes)
        name = {"variable": self.item.name}
        odds = np.exp(logits[..., 0] - logits[..., 0].max(axis=-1, keepdims=True))
        chances = odds / odds.sum(axis=-1, keepdims=True)
        slopes = logits[..., 1, 1:] if self.ordinal else logits[..., 1:, 1:]
        axes: dict[str, Any] = {"class": classes} if self.by_class else {}
        axes |= {} if self.ordinal else {"level": self.item.values[1:]}
        slopes = slopes if self.by_class else slopes.take(0, axis=theta.ndim - 1)
        return [
            Estimates(
                "probability", chances, {"class": classes, "level": self.item.values}, "logit", name
            ),
            Estimates("direct_effect", slopes, axes | {"term": self.design.terms}, labels=name),
        ]

    def problems(self, theta: Array, stats: Array) -> list[Problem]:
        size, free = self.size, ~self.chart(theta).at_bound
        lower, basis = np.tril(stats[self.n_score_stats :].reshape(size, size)), self._basis[free]
        inside = np.linalg.pinv(basis) @ basis
        terms = self._choice.separated_terms(
            theta, inside @ (lower + np.tril(lower, -1).T) @ inside + np.eye(size) - inside
        )
        message = (
            f"{listing(terms)} predicts an answer to {self.item.name!r} perfectly, so its direct"
            " effect is not valid; drop it."
        )
        return [Problem("separation", message)] * bool(terms)

    def draw(
        self, theta: Array, sample: Sample, classes: Array, rng: np.random.Generator
    ) -> dict[str, Array]:
        chances = self._choice.probabilities(theta, self._choice.covariates(sample), classes)
        return {self.item.name: draw_outcomes(chances, rng).astype(np.int16)}
