"""Choices, from which every structure is put together: who gets which class, in which context."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from latentia.arrays import Array, Codes, Matrix, Vector
from latentia.charts import Chart, FlatChart, JointChart, spans
from latentia.contracts import Kernels, Problem, Structure
from latentia.data.formulas import Design
from latentia.data.sample import Sample
from latentia.errors import listing
from latentia.numerics.kernels import Kernel
from latentia.numerics.lanes import WIDTH, padded
from latentia.numerics.records import Record, aligned, with_room
from latentia.numerics.simplex import SimplexChart
from latentia.structure import choice_kernels
from latentia.structure.choice_kernels import LEAST_SHARE, ChoiceData

_SEPARATED = 20.0
_NO_INFORMATION = 1e-4


@dataclass(frozen=True)
class Choice:
    """A distribution over `n_outcomes` in each of `n_contexts`, such as a class in each group
    class.

    Without a `design`, `theta` holds the probabilities. With one, it holds logits against outcome
    0: each context's intercepts, then each slope set's slopes on the covariates after they are
    standardised and made uncorrelated, so that terms such as a year and its square do no harm.
    """

    n_contexts: int
    n_outcomes: int
    design: Design | None = None
    slope_sets: tuple[int, ...] | None = None
    """Which slopes each context uses, numbered from 0; by default all share one set."""
    on_units: bool = False

    @cached_property
    def places(self) -> Array:
        """Contexts by outcomes after the first by terms: where in `theta` each coefficient is."""
        assert self.design is not None
        n_logits, n_terms = self.n_outcomes - 1, len(self.design.terms)
        sets = np.array(self.slope_sets or [0] * self.n_contexts)
        intercepts = np.arange(self.n_contexts * n_logits).reshape(self.n_contexts, n_logits, 1)
        slopes = np.arange((sets.max() + 1) * n_logits * n_terms).reshape(
            sets.max() + 1, n_logits, n_terms
        )
        return np.concatenate([intercepts, intercepts.size + slopes[sets]], axis=2)

    @cached_property
    def _whitener(self) -> Array:
        """The symmetric matrix that takes the constant and the standardised terms to uncorrelated
        ones, and so takes `theta`'s coefficients to theirs."""
        assert self.design is not None
        count = len(self.design.terms)
        spectrum, axes = np.linalg.eigh(np.reshape(self.design.correlations, (count, count)))
        whole = np.eye(1 + count)
        whole[1:, 1:] = axes / np.sqrt(spectrum) @ axes.T
        return whole

    @cached_property
    def size(self) -> int:
        """The length of `theta`."""
        return self.n_cells if self.design is None else int(self.places.max(initial=-1)) + 1

    @property
    def n_cells(self) -> int:
        """The number of expected counts."""
        return self.n_contexts * self.n_outcomes

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return self.size - self.n_contexts if self.design is None else self.size

    def counts(self, stats: Array) -> Array:
        """Contexts by outcomes: the expected counts."""
        return stats[..., : self.n_cells].reshape(*stats.shape[:-1], self.n_contexts, -1)

    def shares(self, theta: Array, stats: Array) -> Array:
        """Contexts by outcomes: the probabilities, or with covariates the mean posteriors."""
        if self.design is None:
            return self.counts(theta)
        counts = np.maximum(self.counts(stats), 1e-300)
        return np.asarray(counts / counts.sum(axis=-1, keepdims=True))

    def from_counts(self, counts: Array) -> Array:
        """A `theta` whose probabilities are in proportion to `counts`, whatever the covariates."""
        lead = counts.shape[:-2]
        shares = np.maximum(counts / counts.sum(axis=-1, keepdims=True), LEAST_SHARE)
        if self.design is None:
            return np.reshape(shares, (*lead, -1))
        theta = np.zeros((*lead, self.size))
        theta[..., self.places[..., 0]] = np.log(shares[..., 1:] / shares[..., :1])
        return theta

    def _logits(self, theta: Array) -> Array:
        """Contexts by outcomes by terms, on the uncorrelated covariates."""
        logits = theta[..., self.places]
        zeros = np.zeros((*logits.shape[:-2], 1, logits.shape[-1]))
        return np.concatenate([zeros, logits], axis=-2)

    def coefficients(self, theta: Array) -> Array:
        """Contexts by outcomes by terms (the intercept first), in the covariates' own units."""
        assert self.design is not None
        return self.design.unstandardise(self._logits(theta) @ self._whitener)

    def probabilities(self, theta: Array, covariates: Array | None, contexts: Array) -> Array:
        """Items by outcomes, for items with these standardised covariates in these contexts."""
        if covariates is None:
            return np.asarray(self.counts(theta)[contexts])
        logits = np.empty((len(contexts), self.n_outcomes))
        for context, own in enumerate(self._logits(theta) @ self._whitener):
            logits[contexts == context] = own[:, 0] + covariates[contexts == context] @ own[:, 1:].T
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def covariates(self, sample: Sample) -> Array | None:
        """Items by standardised covariates."""
        if self.design is None:
            return None
        return (sample.units if self.on_units else sample.cases)[self.design.key]

    def terms(self, covariates: Array) -> Array:
        """What the coefficients in `theta` multiply, by items: the constant, then the standardised
        `covariates` made uncorrelated."""
        return np.asarray(self._whitener @ np.vstack([np.ones(len(covariates)), covariates.T]))

    def permute(self, theta: Array, contexts: Array, outcomes: Array) -> Array:
        """One `theta` with its contexts and outcomes taken in these orders."""
        if self.design is None:
            return np.asarray(self.counts(theta)[contexts][:, outcomes].ravel())
        logits, moved = self._logits(theta)[contexts][:, outcomes], np.empty_like(theta)
        moved[self.places] = logits[:, 1:] - logits[:, :1]
        return moved

    @property
    def form(self) -> tuple[Any, ...]:
        """What two choices must share for one's parameters to make sense in the other."""
        terms = None if self.design is None else (self.design.terms, self.slope_sets)
        return self.n_contexts, self.n_outcomes, terms

    def adopt(self, other: "Choice", theta: Array) -> Array:
        """The `theta` of a choice of the same form, whose covariates may be scaled differently."""
        if self.design is None:
            return theta
        own, adopted = other.coefficients(theta)[:, 1:], np.empty_like(theta)
        adopted[self.places[..., 0]] = own[..., 0] + own[..., 1:] @ self.design.centres
        adopted[self.places[..., 1:]] = (
            own[..., 1:] * self.design.scales @ np.linalg.inv(self._whitener[1:, 1:])
        )
        return adopted

    def chart(self, theta: Array) -> Chart:
        """Coordinates around `theta`, for statistics that begin with this choice's score."""
        if self.design is None:
            return SimplexChart(theta, np.full(self.n_contexts, self.n_outcomes))
        return FlatChart(theta, np.arange(self.size))

    def separated_terms(self, theta: Array, curvature: Array) -> list[str]:
        """Terms whose slopes are running off to infinity: huge, or on a flat likelihood."""
        if self.design is None or not self.size:
            return []
        spectrum, directions = np.linalg.eigh(curvature.reshape(self.size, self.size))
        runaways = np.vstack(
            [
                directions.T[spectrum < _NO_INFORMATION],
                np.sign(theta) * (np.abs(theta) > _SEPARATED),
            ]
        )
        moves = np.abs(runaways[:, self.places] @ self._whitener).max(axis=(1, 2))[:, 1:]
        lost = (moves > 0.01 + 0.2 * moves.max(axis=1, keepdims=True)).any(axis=0)
        return [term for term, gone in zip(self.design.terms, lost, strict=True) if gone]

    def bind(self, sample: Sample, span: int, **offsets: int) -> ChoiceData:
        """Lay out the covariates and scratch."""
        covariates = self.covariates(sample)
        design = np.zeros((0, 0))
        places = np.zeros((0, 0), np.int64)
        logit = covariates is not None
        if covariates is not None:
            design = with_room(self.terms(covariates))
            places = np.pad(self.places, [(0, 0), (1, 0), (0, 0)]).reshape(self.n_cells, -1)
        room = padded(span) if logit else WIDTH
        steps = ("open_logit", "close_logit", "step_logit")
        return ChoiceData(
            n_contexts=self.n_contexts,
            n_outcomes=self.n_outcomes,
            stride=logit,
            size=self.size,
            design=design,
            places=places,
            probabilities=aligned(self.n_cells, room),
            counts=aligned(self.n_cells, room),
            spare=aligned(2, room),
            **{step: getattr(choice_kernels, step).address if logit else 0 for step in steps},
            **offsets,
        )


class ChoiceStructure(Structure):
    """A structure whose parameters are those of its choices, end to end."""

    @property
    @abstractmethod
    def choices(self) -> Sequence[Choice]:
        """The choices, in the order of `theta`."""

    @property
    @abstractmethod
    def visit(self) -> Kernel:
        """The kernel that turns densities into posteriors."""

    @cached_property
    def _theta_spans(self) -> list[slice]:
        return spans([choice.size for choice in self.choices])

    @cached_property
    def _stats_spans(self) -> list[slice]:
        """Each choice's counts and gradient, then each one's curvature."""
        gradients = [0 if choice.design is None else choice.size for choice in self.choices]
        firsts = [choice.n_cells + n for choice, n in zip(self.choices, gradients, strict=True)]
        return spans(firsts + [n * n for n in gradients])

    @property
    def size(self) -> int:
        return int(self._theta_spans[-1].stop)

    @property
    def n_stats(self) -> int:
        return int(self._stats_spans[-1].stop)

    @property
    def n_score_stats(self) -> int:
        return int(self._stats_spans[len(self.choices) - 1].stop)

    @property
    def n_parameters(self) -> int:
        return sum(choice.n_parameters for choice in self.choices)

    def kernels(self, data: Record) -> Kernels:
        steps = choice_kernels
        return Kernels(steps.prepare, self.visit, steps.maximise, collect=steps.collect)

    @property
    def positive(self) -> Array:
        return np.repeat([c.design is None for c in self.choices], [c.size for c in self.choices])

    def thetas(self, theta: Array) -> list[Array]:
        """Each choice's own parameters."""
        return [theta[..., own] for own in self._theta_spans]

    def stats(self, stats: Array) -> list[Array]:
        """Each choice's own counts and gradient."""
        return [stats[..., own] for own in self._stats_spans[: len(self.choices)]]

    def join_counts(self, *counts: Array) -> Array:
        """A `theta` from each choice's counts."""
        pairs = zip(self.choices, counts, strict=True)
        return np.concatenate([choice.from_counts(own) for choice, own in pairs], axis=-1)

    def bind_choices(self, sample: Sample, span: int) -> dict[str, Any]:
        """The fields of a `Choices` record."""
        bound = [
            choice.bind(
                sample,
                span,
                theta_at=self._theta_spans[i].start,
                stats_at=self._stats_spans[i].start,
                curvature_at=self._stats_spans[len(self.choices) + i].start,
            )
            for i, choice in enumerate(self.choices)
        ]
        return {"choices": tuple(bound)}

    def adopt(self, other: Structure, theta: Array) -> Array | None:
        if not isinstance(other, ChoiceStructure) or type(other) is not type(self):
            return None
        if [c.form for c in other.choices] != [c.form for c in self.choices]:
            return None
        triples = zip(self.choices, other.choices, other.thetas(theta), strict=True)
        return np.concatenate([mine.adopt(theirs, own) for mine, theirs, own in triples])

    def chart(self, theta: Array) -> Chart:
        pairs = zip(self.choices, self.thetas(theta), strict=True)
        scores = [
            own if choice.design is None else slice(own.start + choice.n_cells, own.stop)
            for choice, own in zip(self.choices, self._stats_spans, strict=False)
        ]
        return JointChart([choice.chart(own) for choice, own in pairs], scores)

    def problems(self, theta: Array, stats: Array) -> list[Problem]:
        triples = zip(
            self.choices, self.thetas(theta), self._stats_spans[len(self.choices) :], strict=True
        )
        terms = [
            term for choice, own, its in triples for term in choice.separated_terms(own, stats[its])
        ]
        if not terms:
            return []
        message = (
            f"{listing(dict.fromkeys(terms))} separates the classes: some class never occurs at"
            " some of its values, so its coefficients and odds ratios are not valid. Merge rare"
            " levels or drop the term."
        )
        return [Problem("separation", message)]


class _Labels(Record):
    labels: Codes
    weights: Vector
    counts: Matrix


@Kernel
def _count(task: _Labels) -> int:
    for row in range(len(task.labels)):
        labels, weights, counts = task.labels[row], task.weights, task.counts[row]
        for i in range(len(labels)):
            counts[labels[i]] += weights[i]
    return 0


def label_counts(labels: Array, size: int, weights: Array) -> Array:
    """For each row of `labels`, the total weight of each of `size` labels."""
    counts, spread = np.zeros((len(labels), size)), np.full(labels.shape[1], weights, float)
    _count(_Labels(labels=np.ascontiguousarray(labels, np.uint16), weights=spread, counts=counts))
    return counts
