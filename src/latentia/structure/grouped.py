"""The two-level structure (Vermunt 2003): a group's class sets the class shares of its cases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latentia.arrays import Array, Matrix
from latentia.contracts import OK, Call, Chunk, Estimates, Problem, numbered, twin_problems
from latentia.data.formulas import Design
from latentia.data.sample import Sample, spanned
from latentia.numerics.kernels import Kernel, helper
from latentia.numerics.lanes import WIDTH, add_to, head, load, log, padded, splat, store, total
from latentia.numerics.records import aligned
from latentia.numerics.simplex import draw_outcomes, entropies
from latentia.structure.choice import Choice, ChoiceStructure, label_counts
from latentia.structure.choice_kernels import ChoiceData, Choices, close_choice, open_choice
from latentia.structure.independent import logit_estimates
from latentia.structure.mixing import mix_group_classes


class Groups(Choices):
    """The choices are the class in each group class, then the group class."""

    scratch = ("mixed", "terms")

    apart: int  # rows of the class choice from one group class to the next; 0 if they are tied
    mixed: Matrix  # group classes by cases: the density, summed over classes
    terms: Matrix  # its log; later, what turns a joint density into a weighted posterior


@helper
def _sum_over_groups(data: Groups, classes: ChoiceData, chunk: Chunk, h: int) -> None:
    """Add each group's log-likelihood in group class h to `chunk.unit_values`."""
    values, priors, mixed, terms = chunk.values, classes.probabilities, data.mixed, data.terms
    n_classes, first, starts = classes.n_outcomes, chunk.first_case, chunk.case_starts
    for i in range(0, chunk.n_cases, WIDTH):
        density = splat(0.0)
        for k in range(n_classes):
            density += load(values, k, i) * load(priors, h * data.apart + k, i * classes.stride)
        store(mixed, h, i, density)
        term = log(density) + load(chunk.offset, i)
        store(terms, h, i, term * load(chunk.repeats, first + i) if len(chunk.repeats) else term)
    for unit in range(chunk.n_units):
        begin, end = (
            starts[chunk.first_unit + unit] - first,
            starts[chunk.first_unit + unit + 1] - first,
        )
        whole = begin + (end - begin) // WIDTH * WIDTH
        summed = head(load(terms, h, whole), end - whole)
        for i in range(begin, whole, WIDTH):
            summed += load(terms, h, i)
        chunk.unit_values[h, unit] += total(summed)


@helper
def _spread_over_cases(data: Groups, chunk: Chunk, h: int) -> None:
    terms, first, starts = data.terms, chunk.first_case, chunk.case_starts
    for unit in range(chunk.n_units):  # each group overwrites what the one before spilled
        begin, end = (
            starts[chunk.first_unit + unit] - first,
            starts[chunk.first_unit + unit + 1] - first,
        )
        for i in range(begin, end, WIDTH):
            store(terms, h, i, splat(chunk.unit_values[h, unit]))
    for i in range(0, chunk.n_cases, WIDTH):
        factor = load(terms, h, i) / load(data.mixed, h, i)
        store(
            terms, h, i, factor * load(chunk.repeats, first + i) if len(chunk.repeats) else factor
        )


@Kernel
def _visit(data: Groups, call: Call, chunk: Chunk) -> int:
    classes, values, terms, count = data.choices[0], chunk.values, data.terms, chunk.n_cases
    n_classes, n_groups, stride = classes.n_outcomes, len(terms), classes.stride
    priors, counts, apart = classes.probabilities, classes.counts, data.apart
    open_choice(classes, call, chunk.first_case, count)
    for h in range(n_groups):
        _sum_over_groups(data, classes, chunk, h)
    mix_group_classes(data.choices[1], call, chunk)
    for h in range(n_groups):
        _spread_over_cases(data, chunk, h)
    for i in range(0, count, WIDTH):
        for k in range(n_classes):
            density, posterior = load(values, k, i), splat(0.0)
            for h in range(n_groups):
                joint = density * load(priors, h * apart + k, i * stride) * load(terms, h, i)
                if i + WIDTH > count:
                    joint = head(joint, count - i)
                add_to(counts, h * apart + k, i * stride, joint)
                posterior += joint
            store(values, k, i, posterior)
    close_choice(classes, call, chunk.first_case, count)
    return OK


@dataclass(frozen=True)
class Grouped(ChoiceStructure):
    """Measurement is common to all group classes; either level may have covariates."""

    n_classes: int
    n_group_classes: int
    covariates: Design | None = None
    group_covariates: Design | None = None
    own_slopes: bool = False
    """Whether each group class has its own slopes, besides its own intercepts."""
    measured: bool = False
    """Whether blocks on the groups tell the group classes apart too."""
    tied: bool = False
    """Whether all group classes have the same class shares."""

    @property
    def _n_contexts(self) -> int:
        return 1 if self.tied else self.n_group_classes

    @cached_property
    def choices(self) -> Sequence[Choice]:
        sets = tuple(range(self.n_group_classes)) if self.own_slopes else None
        return (
            Choice(self._n_contexts, self.n_classes, self.covariates, sets),
            Choice(1, self.n_group_classes, self.group_covariates, on_units=True),
        )

    @property
    def visit(self) -> Kernel:
        return _visit

    def bind(self, sample: Sample, span: int) -> Groups:
        mixed, terms = aligned(2, self.n_group_classes, padded(span))
        return Groups(
            **self.bind_choices(sample, span),
            apart=0 if self.tied else self.n_classes,
            mixed=mixed,
            terms=terms,
        )

    def start(self, sample: Sample, labels: Array, rng: np.random.Generator) -> Array:
        """Each group class starts between the overall composition and that of a random group."""
        n_starts, n_classes = len(labels), self.n_classes
        repeats = np.ones(sample.n_cases) if sample.repeats is None else sample.repeats
        overall = label_counts(labels, n_classes, repeats)[:, None] + 0.5
        picks = rng.integers(sample.n_units, size=n_starts * self._n_contexts)
        cases, pick = spanned(np.diff(sample.case_bounds), picks)
        cells = pick * n_classes + labels[pick // self._n_contexts, cases]
        counts = np.bincount(cells, repeats[cases], len(picks) * n_classes)
        own = (counts + rng.random(len(counts))).reshape(n_starts, self._n_contexts, n_classes)
        blend = own / own.sum(axis=2, keepdims=True) + overall / overall.sum(axis=2, keepdims=True)
        return self.join_counts(blend, np.ones((n_starts, 1, self.n_group_classes)))

    def from_shares(self, shares: Array) -> Array:
        tilts = np.outer(
            np.linspace(-0.5, 0.5, self._n_contexts), np.linspace(-1, 1, self.n_classes)
        )
        return self.join_counts(
            shares * np.exp(tilts - tilts.mean(axis=0)), np.ones((1, self.n_group_classes))
        )

    def class_masses(self, stats: Array) -> Array:
        return np.asarray(self.choices[0].counts(stats).sum(axis=-2))

    def group_masses(self, stats: Array) -> Array:
        return self.stats(stats)[1][..., : self.n_group_classes]

    def permute(self, theta: Array, order: Array, group_order: Array) -> Array:
        (classes, groups), (own, group_own) = self.choices, self.thetas(theta)
        moved = groups.permute(group_own, np.arange(1), group_order)
        return np.concatenate(
            [classes.permute(own, np.arange(1) if self.tied else group_order, order), moved]
        )

    def estimates(self, theta: Array, stats: Array, baseline: int) -> list[Estimates]:
        (classes, groups), (own, group_own) = self.choices, self.thetas(theta)
        by_class = {"class": numbered(self.n_classes)}
        by_group = {"group_class": numbered(self.n_group_classes)}
        masses = self.class_masses(stats)
        group_shares = groups.shares(group_own, self.stats(stats)[1])[..., 0, :]
        return [
            Estimates("share", masses / masses.sum(axis=-1, keepdims=True), by_class, "logit"),
            Estimates("group_share", group_shares, by_group, "logit"),
            *(
                []
                if self.tied
                else [
                    Estimates(
                        "share_by_group_class",
                        classes.shares(own, stats),
                        by_group | by_class,
                        "logit",
                    )
                ]
            ),
            *logit_estimates("coefficient", classes, own, baseline, contexts=by_group),
            *logit_estimates("group_coefficient", groups, group_own, 0, "group_class"),
        ]

    def conditional_entropies(
        self,
        theta: Array,
        sample: Sample,
        log_densities: Callable[[], Array],
        group_posteriors: Array,
    ) -> Array:
        classes, logs, found = self.choices[0], log_densities(), np.zeros(sample.n_cases)
        densities = np.exp(logs - logs.max(axis=1, keepdims=True))
        for h, chances in enumerate(group_posteriors[sample.unit_of_case].T):
            contexts = np.full(sample.n_cases, h % self._n_contexts)
            joint = densities * classes.probabilities(
                self.thetas(theta)[0], classes.covariates(sample), contexts
            )
            found += chances * entropies(joint / joint.sum(axis=1, keepdims=True))
        return found

    def problems(self, theta: Array, stats: Array) -> list[Problem]:
        found = super().problems(theta, stats)
        if self.measured:
            return found
        classes, own = self.choices[0], self.thetas(theta)[0]
        profiles = (
            own[classes.places].reshape(self.n_group_classes, -1)
            if classes.design
            else classes.counts(own)
        )
        return found + twin_problems(profiles, "Group classes")

    def draw(self, theta: Array, sample: Sample, rng: np.random.Generator) -> tuple[Array, Array]:
        (classes, groups), (own, group_own) = self.choices, self.thetas(theta)
        zeros = np.zeros(sample.n_units, np.int64)
        drawn = draw_outcomes(
            groups.probabilities(group_own, groups.covariates(sample), zeros), rng
        )
        shares = classes.probabilities(
            own, classes.covariates(sample), drawn[sample.unit_of_case] % self._n_contexts
        )
        return draw_outcomes(shares, rng), drawn
