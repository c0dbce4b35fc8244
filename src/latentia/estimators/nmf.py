"""The covariate-adjusted Gaussian mixture on non-negative parts (Satoh 2026)."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.contracts import Problem
from latentia.data.layout import Encoded, Encoding
from latentia.data.sample import Sample
from latentia.engine.model import Model
from latentia.engine.search import Settings, Solution
from latentia.errors import (
    InputError,
    NoRowsError,
    listing,
    one_of,
    positive_number,
)
from latentia.estimators.base import generator
from latentia.estimators.nmf_data import COVARIATES, Adjustment
from latentia.estimators.nmf_encoding import BasisMixture
from latentia.estimators.nmf_results import LowRankMixture
from latentia.estimators.nmf_search import BasisSearch, search_again
from latentia.estimators.nmf_start import read_start
from latentia.estimators.summary import Summary
from latentia.measurement.low_rank.block import STRUCTURES, LowRank
from latentia.structure.independent import Independent

MOST_FREE_PARAMETERS = 5_000
RELATIVE_FLOOR = 1e-12
TWO_STAGE_NOTE = (
    "This two-stage fit describes the rebuilt table of residuals. Its log-likelihood and criteria"
    " cannot be compared with a joint fit's, and its errors take the first stage as known."
)


@dataclass(kw_only=True, repr=False, eq=False)
class NMFMixture(LowRankMixture, BasisMixture):
    """Classes in continuous indicators, found while adjusting for covariates such as size or age.

    Each row is a mix of `rank` non-negative parts, plus noise. Its scores on the parts are normal
    around its covariates' effects plus its class's offset (Satoh 2026). The keywords of
    `LikelihoodMixture`, `SurveyMixture` and `UncertainMixture` apply as well.

    Parameters
    ----------
    rank
        The number of parts, below the number of indicators.
    indicators
        The indicator columns; by default the numeric columns that have no other role.
    covariates
        What moves the scores (not the class probabilities): a formula such as "size + C(sex)",
        column names, or a design matrix, whose constant column is optional.
    standardize
        Whether effects are per SD of each covariate column, with profiles at the columns' means.
    covariance
        The score variances: "tied" (one per part), "free" (per part and class) or "scalar" (one).
    method
        "joint", or "two-stage": remove the covariates' effects first, then cluster.
    basis_init
        "nndsvd", "nmf", "kmeans", "kmeans++", "kmeansar", "random", or indicators by parts.
    fix_basis
        Whether the basis stays where it starts.
    variance_floor
        The least variance; by default 1e-12 of the indicators' mean square.
    part_prefix
        The stem of the parts' names.
    start
        Starting values: a mapping of "basis", "coefficients", "class_means", "score_variances",
        "noise_variance" and "class_shares".

    Examples
    --------
    >>> from latentia import load_dataset
    >>> body = ["FL", "RW", "CL", "CW", "BD"]
    >>> model = NMFMixture(4, rank=3, indicators=body, covariates="size", random_state=0)
    >>> round(model.fit(load_dataset("crabs")).log_likelihood_, 2)
    -670.21
    """

    family: ClassVar[str] = "nmf"
    title: ClassVar[str] = "NMF-Gaussian mixture"

    standardize: bool = True
    covariance: str = "tied"
    fix_basis: bool = False
    variance_floor: float | None = None
    part_prefix: str = "part"

    # Fitting

    def _sibling(self, **changes: Any) -> Self:
        if self._two_stage and changes.get("rank", self.rank) != self.rank:
            raise InputError(
                "Two-stage fits of different rank describe different tables, so their criteria"
                " cannot be compared; choose the rank with method='joint'."
            )
        return super()._sibling(**changes)

    def _fit_encoded(
        self, encoded: Encoded, report: Callable[[float], None] = lambda done: None
    ) -> Self:
        began = time.perf_counter()
        if encoded.encoding.extra["basis"].shape[1] != self.rank:  # in a grid of ranks
            encoded = self._with_basis(encoded)
        super()._fit_encoded(encoded, report)
        self.run_time_ = time.perf_counter() - began
        return self

    def _build(self, encoding: Encoding) -> Model:
        floor = RELATIVE_FLOOR * encoding.extra["mean_square"]
        if self.variance_floor is not None:
            floor = positive_number("variance_floor", self.variance_floor)
        block = LowRank(
            tuple(encoding.indicators.variables),
            int(self.n_classes),
            encoding.extra["basis"],
            one_of("covariance", self.covariance, STRUCTURES),
            None if self._two_stage else encoding.designs.get(COVARIATES),
            one_of("fix_basis", self.fix_basis, (True, False)),
            encoding.extra["scale"],
            floor,
            one_of("standardize", self.standardize, (True, False)),
            str(self.part_prefix),
        )
        return Model((block,), Independent(block.n_classes))

    def _check(self, model: Model, encoded: Encoded) -> None:
        super()._check(model, encoded)
        if model.n_parameters > MOST_FREE_PARAMETERS:
            raise InputError(
                f"The model has {model.n_parameters:,} free parameters; the limit is"
                f" {MOST_FREE_PARAMETERS:,}. Lower the rank, use fewer indicators or fix the"
                " basis."
            )

    def _start(self, model: Model, encoded: Encoded) -> Array | None:
        (block,) = model.blocks
        if self.start is None or not isinstance(block, LowRank):
            return None
        theta, shares = read_start(self.start, block)
        return np.concatenate([theta, model.structure.from_shares(shares)])

    def _search(
        self, model: Model, encoded: Encoded, settings: Settings, start: Array | None
    ) -> Solution:
        (block,) = model.blocks
        if self.fix_basis or start is not None or not isinstance(block, LowRank):
            return super()._search(model, encoded, settings, start)
        rng = generator(self.random_state)
        source_of = self._fit_partitions and self._fit_partitions.source
        return BasisSearch(model, block, encoded.collapsed, settings, rng, source_of).run()

    def _search_of_draws(self) -> Callable[..., Solution]:
        return super()._search_of_draws() if self.fix_basis else search_again

    def _caveats(self) -> list[str]:
        return ["errors take the removal of the covariates' effects as known"] * self._two_stage

    def _count_parameters(self, model: Model) -> int:
        """The published count, which has the whole basis in it even where that is fixed."""
        blocks = tuple(
            replace(own, fixed_basis=False) for own in model.blocks if isinstance(own, LowRank)
        )
        return replace(model, blocks=blocks).n_parameters

    def _identification(self, model: Model, encoded: Encoded) -> list[Problem]:
        """The basis may turn by design, and the block itself finds a part that goes unused."""
        return []

    def _diagnose(self) -> None:
        super()._diagnose()
        if self.stopped_by_ == "no progress":  # more passes would not help
            message = "The fit stalled short of a maximum; try a lower rank or a fixed basis."
            others = [problem for problem in self.problems_ if problem.kind != "not converged"]
            found = [*others, Problem("not converged", message, fatal=True)]
            self.problems_ = sorted(found, key=lambda problem: not problem.fatal)

    # The first of two stages

    @property
    def _adjustment(self) -> Adjustment:
        self._require_fit()
        if not self._two_stage:
            raise NoRowsError("Only a fit with method='two-stage' has a first stage.")
        adjustment: Adjustment = self.encoding_.extra["adjustment"]
        return adjustment

    @property
    def shift_(self) -> float:
        """Two-stage: the constant that made the rebuilt table non-negative."""
        return self._adjustment.shift

    @property
    def removed_coefficients_(self) -> pd.DataFrame:
        """Two-stage: the parts of `starting_basis_` by design columns."""
        coefficients, design = self._adjustment.coefficients.T, self.encoding_.designs[COVARIATES]
        coefficients = coefficients if self.standardize else design.unstandardise(coefficients)
        return self._by_part(coefficients.T, ["Intercept", *design.terms]).T

    @property
    def removed_design_(self) -> pd.DataFrame:
        """Two-stage: the fitted rows by the design columns whose effects were removed."""
        _ = self._adjustment
        return self._design_frame(self.encoding_.designs[COVARIATES])

    def _answers(self, encoded: Encoded, drawn: Sample) -> pd.DataFrame:
        """A two-stage fit draws rebuilt rows, which get the removed effects back."""
        answers = super()._answers(encoded, drawn)
        return answers + self._adjustment.offsets(encoded) if self._two_stage else answers

    # Description

    @property
    def kinds_(self) -> dict[str, str]:
        """Each indicator's kind, which is "continuous"."""
        return dict(self.encoding_.indicators.roles.kinds)

    def _facts(self) -> dict[str, str]:
        block, design = self._block, self.encoding_.designs.get(COVARIATES)
        inferred = " (inferred)" * self.encoding_.indicators.roles.inferred
        facts = {
            f"Indicators{inferred}": listing(block.names, 30).replace("'", ""),
            "Parts": f"{block.rank}, {'fixed' if self.fix_basis else 'estimated'}",
            "Score variances": self.covariance,
            "Method": self.method,
        }
        if design is not None:
            facts["Covariates"] = design.formula + " (standardised)" * self.standardize
        return facts | super()._facts() | {"ICL": f"{self.icl_:.1f}"}

    def warnings(self) -> list[str]:
        return super().warnings() + [TWO_STAGE_NOTE] * self._two_stage

    def summary(self) -> Summary:
        """The fit in brief: warnings, fit statistics, classes, the basis and the effects."""
        found = super().summary()
        tables = {name: found.tables[name] for name in ("Classes", "Mean")}
        tables["Basis"] = self.table("basis")
        if self._block.terms:
            tables["Effects on the indicators"] = _starred(self.effects())
            tables["Effects on the parts (these depend on the basis)"] = _starred(
                self.effects("part")
            )
        facts = found.facts | {"Noise variance": f"{self.noise_variance_:.4g}"}
        return replace(found, facts=facts, tables=tables)

    def _saved_attributes(self) -> tuple[str, ...]:
        return (*super()._saved_attributes(), "run_time_")


def _starred(effects: pd.DataFrame) -> pd.DataFrame:
    """The slopes, with *, ** or *** for p-values below 0.05, 0.01 or 0.001."""
    slopes = effects[effects["term"] != "Intercept"]
    stars = (slopes["p_value"].to_numpy()[:, None] < [0.05, 0.01, 0.001]).sum(axis=1)
    return slopes.assign(**{"": ["*" * count for count in stars]})
