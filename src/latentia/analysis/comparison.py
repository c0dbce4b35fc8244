"""What the likelihood-ratio tests share: a pair of fits to the same data, and the result."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from latentia.analysis.summarised import Summarised
from latentia.arrays import Array
from latentia.data.sample import Sample
from latentia.errors import InputError, listing
from latentia.estimators.described import DescribedMixture
from latentia.estimators.presented import Plotted
from latentia.estimators.summary import Summary


@dataclass(frozen=True, repr=False)
class LikelihoodRatioTest(Summarised, Plotted):
    """A small `p_value` speaks for the larger model."""

    title: str
    statistic: float
    """Twice the gain in log-likelihood."""
    df: int
    """The number of added parameters."""
    p_value: float
    """Missing if the test cannot be made; `notes` says why."""
    details: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    draws: Array | None = None
    """The valid statistics of a bootstrap."""

    family = "checks"

    @property
    def table(self) -> pd.DataFrame:
        """The test as one row."""
        main = {"statistic": self.statistic, "df": self.df, "p_value": self.p_value}
        return pd.DataFrame([main | self.details])

    def summary(self) -> Summary:
        """The test with its notes."""
        row = self.table.iloc[0].items()
        facts = {str(name): f"{value:.{3 if abs(value) < 1 else 7}g}" for name, value in row}
        return Summary(self.title, self.notes, facts)


def with_rows(model: Any, purpose: str, data: Any = None) -> DescribedMixture:
    """A fitted likelihood model with the rows that it was fitted to."""
    if not isinstance(model, DescribedMixture):
        raise InputError(f"{purpose} takes a fitted likelihood model, not {type(model).__name__}.")
    return model._with_rows(purpose, data)


def refuse_without_likelihood(model: Any, purpose: str) -> None:
    """Likelihood ratios mean nothing under a prior, a noise class or a working likelihood."""
    used = [
        name
        for name in ("prior", "category_prior", "noise")
        if getattr(model, name, None) not in (None, False)
    ]
    if str(getattr(model, "group_model", "")).startswith("cross_level"):
        used.append("a cross-level group_model")
    if getattr(model, "method", None) == "two-stage":
        used.append("method='two-stage'")
    if used:
        raise InputError(f"{purpose} is not valid with {' or '.join(used)}; compare BIC instead.")


@dataclass(frozen=True)
class Pair:
    """Two fits to the same answers, of which `null` has fewer parameters."""

    null: DescribedMixture
    alternative: DescribedMixture

    @classmethod
    def of(cls, purpose: str, model: Any, other: Any, data: Any) -> "Pair":
        """The two in either order; without `other`, the model is refitted with one class fewer."""
        model = with_rows(model, purpose, data)
        for fit in (model, other):
            refuse_without_likelihood(fit, purpose)
        if other is None:
            return cls(_one_class_fewer(model, purpose), model)
        both = sorted([with_rows(other, purpose, data), model], key=lambda own: own.n_parameters_)
        if both[0].n_parameters_ == both[1].n_parameters_:
            raise InputError(
                f"Both fits have {model.n_parameters_} parameters, so neither is nested in the"
                " other; compare their BIC."
            )
        if not _same_answers(*both):
            raise InputError(
                f"{purpose} compares fits to the same rows, answers, weights and design, but these"
                f" differ (n = {both[0].n_obs_:,} and {both[1].n_obs_:,}). Drop rows that lack a"
                " covariate before fitting both."
            )
        one, two = (fit.encoding_.indicators.roles.kinds for fit in both)
        if unlike := [n for n in one if {one[n], two.get(n)} == {"count", "continuous"}]:
            raise InputError(
                f"{listing(unlike)} is a count in one fit and continuous in the other, so their"
                " likelihoods cannot be compared. Give it the same kind in both."
            )
        return cls(*both)

    @property
    def statistic(self) -> float:
        """Twice the gain in log-likelihood."""
        return 2 * (self.alternative.log_likelihood_ - self.null.log_likelihood_)

    @property
    def df(self) -> int:
        """The number of added parameters."""
        return self.alternative.n_parameters_ - self.null.n_parameters_

    @property
    def label(self) -> str:
        """Which class counts are compared."""
        few, many = (fit._fit_model.structure for fit in (self.null, self.alternative))
        if few.n_classes == many.n_classes and few.n_group_classes != many.n_group_classes:
            return f"{many.n_group_classes} group classes against {few.n_group_classes}"
        return f"{many.n_classes} classes against {few.n_classes}"

    def obstacle(self) -> str:
        """Why no test of these fits is valid, if so."""
        for name, fit in (("smaller", self.null), ("larger", self.alternative)):
            if fit.status_ != "ok" or not fit.converged_:
                status = "not converged" if fit.status_ == "ok" else fit.status_
                return f"the {name} fit has the problem {status!r}"
            if "measurement_model_" in vars(fit):
                return "a two-step fit does not maximise its likelihood; test the one-step fits"
        if self.statistic < -1e-6 * self.null.n_obs_:
            return (
                "the larger model fits worse, so it is at a local maximum or the two are not"
                " nested; raise n_starts"
            )
        return ""

    def result(self, title: str, p_value: float, **more: Any) -> LikelihoodRatioTest:
        """The test of this pair."""
        values = {
            "null_log_likelihood": self.null.log_likelihood_,
            "log_likelihood": self.alternative.log_likelihood_,
        }
        more["details"] = values | more.get("details", {})
        return LikelihoodRatioTest(title, self.statistic, self.df, p_value, **more)

    def withheld(self, title: str, reason: str, **more: Any) -> LikelihoodRatioTest:
        """The statistic without a p-value."""
        return self.result(title, np.nan, notes=[f"There is no p-value: {reason}."], **more)


def _one_class_fewer(model: DescribedMixture, purpose: str) -> DescribedMixture:
    n_groups = model._fit_model.structure.n_group_classes
    if model.n_classes == 1 < n_groups and getattr(model, "group_model", None) is not None:
        fewer = model._sibling(start=None, n_group_classes=n_groups - 1)
        return fewer._fit_encoded(model._data(purpose))
    if model.n_classes == 1 or getattr(model, "fixed", None) is not None:
        raise InputError(
            f"{purpose} needs a model with 2 or more classes and nothing fixed, or a second fit to"
            " compare with."
        )
    plain: dict[str, Any] = {"start": None, "baseline": 1, "n_classes": model.n_classes - 1}
    if model.n_classes == 2 and n_groups > 1:
        plain |= {"n_group_classes": 1, "stayers": False}
    keywords = model.get_params(deep=False)
    smaller = model._sibling(**{name: own for name, own in plain.items() if name in keywords})
    return smaller._fit_encoded(model._data(purpose))


def _answers(model: DescribedMixture) -> tuple[Sample, dict[str, Array]]:
    sample = model._data("A test").sample
    columns = {**sample.cases, **sample.rows}
    return sample, {n: columns[n] for n in model.encoding_.indicators.variables if n in columns}


def _same_answers(first: DescribedMixture, second: DescribedMixture) -> bool:
    (one, mine), (two, theirs) = _answers(first), _answers(second)
    return (
        type(first) is type(second)
        and mine.keys() == theirs.keys()
        and first._survey_options() == second._survey_options()
        and np.array_equal(one.case_bounds, two.case_bounds)
        and np.allclose(one.weights, two.weights)
        and all(
            mine[name].dtype.kind == theirs[name].dtype.kind
            and np.array_equal(mine[name], theirs[name], equal_nan=True)
            for name in mine
        )
    )
