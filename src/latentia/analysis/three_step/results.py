"""The result of a three-step analysis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia.analysis.tabled import Tabled, printable
from latentia.analysis.three_step.assignment import Assignment, error_matrix
from latentia.analysis.three_step.request import Request
from latentia.analysis.three_step.tables import Analysis, named, stacked
from latentia.analysis.three_step.uncertainty import StepErrors
from latentia.estimators.presented import Plotted
from latentia.estimators.summary import Summary
from latentia.estimators.tables import classification_table
from latentia.inference.classification import Classification

_TITLES = {
    "analyses": "Analyses",
    "coefficients": "Covariates",
    "odds_ratios": "Odds ratios",
    "covariate_tests": "Joint tests of the covariates",
    "outcomes": "Outcomes",
    "outcome_tests": "Overall tests of the outcomes",
    "pairwise": "Pairwise differences",
}


@dataclass(frozen=True, repr=False, eq=False)
class ThreeStep(Tabled, Plotted):
    """What `three_step` found, as tidy tables.

    - "analyses": each one's method, and how many were analysed and left out;
    - "coefficients", "odds_ratios", "covariate_tests": effects, and a joint test per covariate;
    - "outcomes", "outcome_tests", "pairwise": estimates by class, overall tests and differences;
    - "classification": the classification errors, and the BCH weight of each assignment.
    """

    latent: str
    class_names: list[Any]

    family = "three_step"

    @classmethod
    def gather(
        cls,
        request: Request,
        assignment: Assignment,
        uncertainty: StepErrors,
        analyses: Sequence[Analysis],
        warnings: list[str],
    ) -> "ThreeStep":
        """Join the tables of several analyses."""
        tables = {
            name: stacked(parts)
            for name in _TITLES
            if (parts := [own.tables[name] for own in analyses if name in own.tables])
        }
        sums = Classification(assignment.cross.T, assignment.cross.sum(axis=0), np.nan)
        tables["classification"] = classification_table(sums, request.latent).assign(
            bch_weight=np.linalg.pinv(error_matrix(assignment.joint)).ravel()
        )
        facts = {"Assignment": request.assignment}
        if request.occasion is not None:
            facts["Occasion"] = " to ".join(map(str, np.ravel(np.array(request.occasion, object))))
        if request.formulas:
            facts["Baseline"] = (
                f"{request.latent.replace('_', ' ')} {request.class_names[request.baseline]}"
            )
        facts |= uncertainty.facts()
        if request.has_outcomes:
            facts["Pairwise adjustment"] = (
                str(request.adjust).upper()
                if request.adjust in ("bh", "by")
                else str(request.adjust).capitalize()
            )
        tables = {name: named(table, request) for name, table in tables.items()}
        return cls(facts, tables, warnings, request.latent, request.class_names)

    def parameters(self) -> pd.DataFrame:
        """The coefficients and the outcomes' estimates, laid out like a model's parameters."""
        return stacked([self._tables[n] for n in ("coefficients", "outcomes") if n in self._tables])

    def summary(self) -> Summary:
        """The results in brief, warnings first."""
        shown = {
            title: printable(self._tables[n]) for n, title in _TITLES.items() if n in self._tables
        }
        return Summary("Three-step analysis", self.warnings(), self.facts, shown)
