"""The `three_step` function: read the request, run each analysis, and gather the tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia.analysis.three_step import likelihood, tables, weighting
from latentia.analysis.three_step.assignment import Assignment, assign
from latentia.analysis.three_step.outcomes import Continuous, Outcome, read_outcome
from latentia.analysis.three_step.request import Request, external_columns, occasion_positions
from latentia.analysis.three_step.results import ThreeStep
from latentia.analysis.three_step.solved import Solved
from latentia.analysis.three_step.subjects import Subjects, at_occasions, classified
from latentia.analysis.three_step.uncertainty import StepErrors
from latentia.arrays import Array
from latentia.data.formulas import Design, complete_rows, formula_columns, learn_design
from latentia.data.layout import Encoded
from latentia.errors import InputError, collected_notes, warn
from latentia.estimators.tables import flat_values

_FAR = 3


def three_step(
    model: Any,
    data: Any = None,
    *,
    covariates: Any = None,
    outcomes: Any = None,
    categorical: Any = None,
    method: str | None = None,
    assignment: str = "modal",
    latent: str = "class",
    occasion: Any = None,
    transition_covariates: Any = None,
    group_covariates: Any = None,
    covariate_effects: str = "shared",
    transition_effects: str = "destination",
    variances: str = "by_class",
    shares: str = "estimated",
    missing: Any = None,
    baseline: Any = None,
    first_step: bool = True,
    errors: str = "robust",
    adjust: str | None = "bh",
    level: float | None = None,
) -> ThreeStep:
    """Relate a fit's classes to other variables, without letting those change the classes.

    Step 1 is `model`, fitted without covariates. Step 2 assigns classes and estimates the errors of
    that assignment. Step 3 corrects for them (Vermunt 2010; Bakk, Tekle and Vermunt 2013). The
    model's weights and survey design apply throughout.

    Parameters
    ----------
    data
        The fitted rows, in any order, with the other variables added; a loaded model needs them.
    covariates
        Predictors of the class: a formula such as "age + C(sex)", or column names.
    outcomes
        Distal outcomes: column names, Series that are matched by index, or a frame of them.
    categorical
        Which numeric outcomes are categories. Text and two-valued columns always are.
    method
        "BCH", "ML" or "uncorrected". By default ML for covariates and BCH for outcomes.
    assignment
        "modal", to the most probable class, or "proportional", to all by their posteriors.
    latent
        "class", or "group_class" for the classes of groups.
    occasion
        In a transition model, the wave whose class is meant, or two waves for the move between.
    transition_covariates, group_covariates, covariate_effects, transition_effects
        As in the estimators, for ML within group classes or a chain.
    variances
        Whether ML gives a continuous outcome a variance "by_class" or an "equal" one.
    shares
        Whether ML for an outcome has the class shares "estimated" among those who have it, or
        "fixed" at those of step 1 as in Mplus, which is biased if some classes lack it more often.
    missing
        Missing-value codes of the other variables, besides those that the model has.
    baseline
        The class that logits are reported against; by default the model's.
    first_step
        Whether errors allow for the classification errors being estimated.
    errors
        "robust", by the model's units and design; "rows", which treats a group's rows as
        independent; or for unweighted ML "observed".
    adjust
        How each outcome's pairwise p-values are adjusted: "bh", "by", "holm", "bonferroni" or None.
    level
        The coverage of intervals; by default the model's.

    Examples
    --------
    >>> from latentia import LatentClassModel
    >>> rng = np.random.default_rng(0)
    >>> second = rng.random(4000) < 0.4
    >>> people = pd.DataFrame(rng.normal(1.5 * second, size=(3, 4000)).T, columns=list("abc"))
    >>> people["income"] = rng.normal(10 + 5 * second)
    >>> model = LatentClassModel(2, continuous=list("abc"), random_state=0).fit(people)
    >>> table = three_step(model, outcomes="income").table("outcomes")
    >>> table.query("part == 'mean'")["estimate"].round().tolist()
    [10.0, 15.0]
    """
    formulas = {
        "covariates": covariates,
        "transition_covariates": transition_covariates,
        "group_covariates": group_covariates,
    }
    effects = {"covariate_effects": covariate_effects, "transition_effects": transition_effects}
    request = Request.read(
        model, formulas, effects, outcomes is not None, method=method, assignment=assignment,
        latent=latent, occasion=occasion, variances=variances, shares=shares, baseline=baseline,
        first_step=first_step, errors=errors, adjust=adjust, level=level,
    )  # fmt: skip
    with collected_notes() as notes:
        model = model._with_rows("A three-step analysis", data)
        encoded = model._data("A three-step analysis")
        frame, series, declared = external_columns(
            model, encoded.frame, request.formulas, outcomes, categorical, missing
        )
        for caveat in model._caveats():
            warn(f"As in step 1, {caveat}.")
        steps = _Steps.begin(model, encoded, request)
        found = [steps.covariates(frame)] if request.formulas else []
        read = [steps.read(own, str(own.name) in declared) for own in series]
        if variances != "by_class" and not any(isinstance(own, Continuous) for _, own in read):
            raise InputError("variances='equal' needs a continuous outcome; leave it out.")
        found += [steps.outcome(subjects, outcome) for subjects, outcome in read]
        for message in (message for own in found for message in own.warnings):
            warn(message)
    return ThreeStep.gather(request, steps.assignment, steps.uncertainty, found, notes)


@dataclass(frozen=True)
class _Steps:
    """Steps 1 and 2, ready for any number of third steps."""

    model: Any
    encoded: Encoded
    request: Request
    assignment: Assignment
    subjects: Subjects
    uncertainty: StepErrors

    @classmethod
    def begin(cls, model: Any, encoded: Encoded, request: Request) -> "_Steps":
        of_groups, proportional = request.latent != "class", request.assignment != "modal"
        made = assign(model._fit_model, model._fit_solution.theta, encoded, of_groups, proportional)
        if request.method != "uncorrected":
            made.require_invertible()
        subjects = (
            classified(encoded, made)
            if request.occasion is None
            else at_occasions(encoded, made, occasion_positions(model, request.occasion))
        )
        subjects = subjects.take(np.flatnonzero(subjects.weights))
        uncertainty = StepErrors(model, made, request)
        return cls(model, encoded, request, made, subjects, uncertainty)

    @property
    def _weighting(self) -> weighting.Weighting:
        return weighting.uncorrected if self.request.method == "uncorrected" else weighting.bch

    def _per_subject(self, series: "pd.Series[Any]") -> "pd.Series[Any]":
        person = getattr(self.model, "subject", None) if self.request.latent == "class" else None
        return self.subjects.read(series, repr(person or self.model._unit_column))

    def _having(self, filled: Array, what: str) -> Subjects:
        subjects = self.subjects.take(np.flatnonzero(filled))
        count = self.encoded.weights.frequency[np.flatnonzero(np.bincount(subjects.units))].sum()
        if count <= subjects.n_states:
            raise InputError(
                f"Only {count:.0f} independent units have {what}; step 3 needs more than"
                f" {subjects.n_states}."
            )
        return subjects

    def _counts(self, subjects: Subjects) -> tuple[int, int]:
        """How many are analysed, and how many are left out."""
        frequency = self.encoded.weights.frequency * (self.encoded.sample.weights > 0)
        everyone = self.assignment.units if self.request.occasion is None else slice(None)
        used = int(frequency[subjects.units].sum())
        return used, int(frequency[everyone].sum()) - used

    def read(self, series: "pd.Series[Any]", categorical: bool) -> tuple[Subjects, Outcome]:
        """An outcome, and the subjects who have it."""
        values = self._per_subject(series)
        filled = values.notna().to_numpy()
        subjects = self._having(filled, f"the outcome {series.name!r}")
        return subjects, read_outcome(values[filled], subjects.weights, categorical)

    def outcome(self, subjects: Subjects, outcome: Outcome) -> tables.Analysis:
        joint, request = self.assignment.joint, self.request
        frequency = self.encoded.weights.frequency
        solved = weighted = weighting.weighted_outcome(
            subjects, outcome, joint, self._weighting, frequency
        )
        if request.outcome_method == "ML":
            equal, fixed = request.variances == "equal", request.shares == "fixed"
            solved = likelihood.likelihood_outcome(subjects, outcome, joint, equal, fixed)
            if isinstance(outcome, Continuous) and (moved := self._moved(solved, weighted)).any():
                solved.warnings.append(
                    f"The ML mean of {outcome.name!r} in {subjects.describe(moved)} is over {_FAR}"
                    " standard errors from the BCH mean, so ML's assumptions (above all a normal"
                    " outcome in each class) are bending the classes. Prefer method='BCH'."
                )
        counts = self._counts(subjects)
        return tables.of_outcome(solved, self.uncertainty, outcome, subjects, counts)

    def _moved(self, solved: Solved, weighted: Solved) -> Array:
        """The states whose ML mean is far from the one that assumes no distribution."""
        gaps = flat_values(solved.estimates) - flat_values(weighted.estimates)
        return np.asarray(gaps**2 > _FAR**2 * self.uncertainty.own_variances(weighted))[::2]

    def covariates(self, frame: pd.DataFrame) -> tables.Analysis:
        solved, designs, counts = (self._in_structure if self.request.structured else self._plain)(
            frame
        )
        return tables.of_covariates(solved, self.uncertainty, designs, counts)

    def _plain(self, frame: pd.DataFrame) -> tuple[Solved, Mapping[str, Design], tuple[int, int]]:
        """One class per subject, on the subject's covariates."""
        request, joint = self.request, self.assignment.joint
        formula = request.formulas["covariates"]
        inputs = pd.DataFrame(
            {name: self._per_subject(frame[name]).array for name in formula_columns(formula)}
        )
        filled = complete_rows(inputs, formula)
        subjects = self._having(filled, f"all of the covariates ({formula})")
        design, values = learn_design("covariates", formula, inputs, filled)
        given = subjects, design, values[filled], joint
        solved = (
            likelihood.likelihood_logit(*given, request.baseline)
            if request.covariate_method == "ML"
            else weighting.weighted_logit(*given, self._weighting, request.baseline)
        )
        key = "covariates" if request.latent == "class" else "group_covariates"
        return solved, {key: design}, self._counts(subjects)

    def _in_structure(
        self, frame: pd.DataFrame
    ) -> tuple[Solved, Mapping[str, Design], tuple[int, int]]:
        """The model's own groups or chain, which the estimator lays out with the covariates."""
        model, first, request = self.model, self.encoded, self.request
        other = model._sibling(**request.formulas, **request.effects)
        third: Encoded = other._read(frame, model.encoding_, True)
        sample, structure = third.sample, other._build(third.encoding).structure
        rows = np.flatnonzero(third.case_of_row >= 0)
        assigned, units = np.full(sample.n_cases, -1), np.zeros(sample.n_units, np.int64)
        assigned[third.case_of_row[rows]] = self.assignment.assigned.argmax(axis=1)[
            first.case_of_row[rows]
        ]
        units[third.unit_of_row[rows]] = first.unit_of_row[rows]
        before, fit = model._fit_model, model._fit_solution
        parts = zip(
            before.structure.choices,
            before.structure.thetas(before.split(fit.theta)[-1]),
            before.structure.stats(before.structure_stats(fit.stats)),
            strict=True,
        )
        start = structure.join_counts(*(c.shares(own, its) + 1e-3 for c, own, its in parts))
        solved = likelihood.likelihood_structure(
            structure,
            sample.with_weights(first.sample.weights[units]),
            assigned,
            units,
            start,
            self.assignment.joint,
            request.baseline,
        )
        return solved, third.encoding.designs, (third.n_obs, first.n_obs - third.n_obs)
