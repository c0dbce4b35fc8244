"""Step 3 by maximum likelihood (Vermunt 2010): a mixture whose only indicator is the assignment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from latentia.analysis.three_step.assignment import error_matrix
from latentia.analysis.three_step.evidence import ASSIGNED, Evidence, Undealt
from latentia.analysis.three_step.outcomes import Continuous, Outcome
from latentia.analysis.three_step.solved import Solved
from latentia.analysis.three_step.subjects import Subjects
from latentia.analysis.three_step.weighting import LEAST_SHARE, WeightedLogit
from latentia.arrays import Array
from latentia.contracts import Estimates
from latentia.data.formulas import Design
from latentia.data.sample import Sample
from latentia.engine.batch import LocalSource
from latentia.engine.model import Model
from latentia.engine.search import Settings, Solution, search
from latentia.estimators.tables import flat_values
from latentia.inference.equations import Curvature, NoErrors
from latentia.inference.scores import central_slopes, observed_information, unit_scores
from latentia.structure.choice import ChoiceStructure
from latentia.structure.independent import Independent

_RANDOM_STARTS = 20


@dataclass(frozen=True)
class Likelihood:
    """A model for assigned states. A subject under proportional assignment is several units."""

    model: Model
    """Its first block is the `Evidence`."""
    sample: Sample
    """Its cases hold their assigned state, or -1, under `ASSIGNED`."""
    table: Callable[[Array], Array]
    """From the shares of true by assigned class to the densities of true by assigned state."""
    units: Array
    """The unit of step 1 that each subject belongs to."""
    subjects: Array
    """The subject that each unit belongs to."""
    fractions: Array
    """The share of its subject that each unit stands for."""

    def given(self, joint: Array, others: Array) -> Array:
        """The `theta` of what assignments say under these shares, and of the other parts."""
        return np.append(Evidence(self.model.n_classes).from_table(self.table(joint)), others)

    def solve(
        self,
        joint: Array,
        starts: Sequence[Array],
        estimates: Callable[[Array, Array], list[Estimates]],
        what: str,
        n_random: int = 0,
    ) -> Solved:
        """Maximise from `starts` of all but the evidence, and report `estimates(theta, stats)`;
        `what` names the analysis in warnings."""
        model, sample = self.model, self.sample.collapsed(self.model.structure.exchangeable)
        settings, rng = Settings(1 + n_random, tol=1e-12), np.random.default_rng(0)
        source, thetas = LocalSource(model, sample), [self.given(joint, own) for own in starts]
        fits = [search(model, sample, settings, rng, theta, sort=False) for theta in thetas]
        fit = max(fits, key=lambda own: own.log_likelihood)
        chart = model.chart(fit.theta)
        zero = np.zeros(chart.size)

        def values(steps: Array) -> Array:
            return flat_values(estimates(chart.point(steps), np.tile(fit.stats, (len(steps), 1))))

        slopes = central_slopes(values, np.eye(chart.size), model.n_stats)
        try:
            self._require_sound(fit)
            information = observed_information(source, chart)
            curvature = Curvature.of(information, chart.score(zero, fit.stats), chart.at_bound)
        except NoErrors as error:
            warnings = [f"Step 3 for {what} has no errors or tests: {error}"]
            carry = slopes * np.nan
        else:
            held, free = (
                np.linalg.norm(own @ slopes, axis=0) for own in (curvature.held, curvature.axes.T)
            )
            warnings, carry = [], curvature.root @ curvature.root.T @ slopes
            carry[:, held > 0.01 * free] = np.nan
        influence = np.zeros((len(self.units), slopes.shape[1]))
        for run, scores in unit_scores(model, self.sample, fit.theta, chart):
            np.add.at(influence, self.subjects[run], self.fractions[run, None] * (scores @ carry))

        def response(joint: Array) -> Array:
            theta = self.given(joint, fit.theta[model.blocks[0].size :])
            stats = source.evaluate(theta[None], False)[1][0]
            return np.asarray(chart.score(zero, stats) @ carry)

        found = estimates(fit.theta, fit.stats)
        return Solved(found, self.units, influence, response, slopes.T @ carry, warnings)

    def _require_sound(self, fit: Solution) -> None:
        masses = self.model.structure.class_totals(self.model.structure_stats(fit.stats))
        if masses.min() <= LEAST_SHARE * masses.sum():
            raise NoErrors("a class is empty among those analysed.")
        for problem in self.model.problems(fit.theta, fit.stats):
            if problem.fatal or problem.kind == "separation":
                raise NoErrors(problem.message.replace("covariance='EEI'", "variances='equal'"))
        if not fit.converged:
            raise NoErrors("it did not converge.")


def _of_subjects(model: Model, subjects: Subjects, columns: dict[str, Array]) -> Likelihood:
    """One unit for each state that a subject is assigned to, in whole or in part."""
    n_classes = subjects.assigned[0].shape[1]
    assigned = subjects.through(np.eye(n_classes))
    owners, states = np.nonzero(assigned)
    fractions = assigned[owners, states]
    cases = {name: values[owners] for name, values in columns.items()}
    cases[ASSIGNED] = states.astype(np.int16)

    def table(joint: Array) -> Array:
        errors = joint if isinstance(model.structure, Undealt) else error_matrix(joint)
        return errors if len(subjects.assigned) == 1 else np.kron(errors, errors)

    sample = Sample(subjects.weights[owners] * fractions, cases)
    return Likelihood(model, sample, table, subjects.units, owners, fractions)


def _shares(subjects: Subjects) -> Array:
    counts = subjects.weights @ subjects.through(np.eye(subjects.assigned[0].shape[1]))
    return np.asarray(counts + 0.5)


def likelihood_outcome(
    subjects: Subjects, outcome: Outcome, joint: Array, equal_variances: bool, fixed_shares: bool
) -> Solved:
    """A normal or multinomial outcome. The states' shares are estimated with it, unless fixed."""
    block = outcome.block(subjects.n_states, equal_variances)
    structure = (Undealt if fixed_shares else Independent)(subjects.n_states)
    model = Model((Evidence(subjects.n_states), block), structure)

    def estimates(theta: Array, stats: Array) -> list[Estimates]:
        values = outcome.from_block(block.estimates(model.split(theta)[1]))
        return outcome.estimates(values, subjects.axis)

    start = np.concatenate([block.initial(), structure.from_shares(_shares(subjects))])
    n_random = _RANDOM_STARTS * isinstance(outcome, Continuous)  # a multinomial's is concave
    likelihood = _of_subjects(model, subjects, {outcome.name: outcome.values})
    return likelihood.solve(joint, [start], estimates, repr(outcome.name), n_random)


def likelihood_logit(
    subjects: Subjects, design: Design, covariates: Array, joint: Array, baseline: int
) -> Solved:
    """Covariates of one class per subject, from zero slopes and from the uncorrected logit."""
    structure = Independent(subjects.n_states, design)
    (choice,) = structure.choices
    plain = WeightedLogit(choice, covariates, subjects.weights).fit(subjects.assigned[0])[0]
    model = Model((Evidence(subjects.n_states),), structure)
    return _of_subjects(model, subjects, {design.key: covariates}).solve(
        joint,
        [structure.from_shares(_shares(subjects)), np.clip(plain, -5, 5)],
        lambda theta, stats: subjects.coefficients(choice, model.split(theta)[-1], baseline),
        "the covariates",
    )


def likelihood_structure(
    structure: ChoiceStructure,
    sample: Sample,
    assigned: Array,
    units: Array,
    start: Array,
    joint: Array,
    baseline: int,
) -> Solved:
    """Covariates within groups or a chain, whose cases have these `assigned` classes, or -1."""
    keys = [c.design.key for c in structure.choices if c.design is not None and not c.on_units]
    cases = {key: sample.cases[key] for key in keys} | {ASSIGNED: assigned.astype(np.int16)}
    model, own = Model((Evidence(structure.n_classes),), structure), np.arange(len(units))
    bare = replace(sample, cases=cases, rows={}, row_starts=None)

    def estimates(theta: Array, stats: Array) -> list[Estimates]:
        found = model.estimates(theta, stats, baseline)
        return [rows for rows in found if rows.part.endswith("coefficient")]

    likelihood = Likelihood(model, bare, error_matrix, units, own, np.ones(len(units)))
    return likelihood.solve(joint, [start], estimates, "the covariates")
