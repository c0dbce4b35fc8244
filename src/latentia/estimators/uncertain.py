"""Estimate the sampling error of a likelihood fit, on first use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.layout import Encoded
from latentia.data.missing import without_codes
from latentia.data.survey import SurveyDesign
from latentia.data.weights import Weights
from latentia.engine.draws import run_draws, seeds_from
from latentia.engine.progress import Progress
from latentia.engine.search import Solution, search
from latentia.engine.threads import n_threads
from latentia.errors import InputError, listing, one_of, positive_number, warn, whole_number
from latentia.estimators.base import generator
from latentia.estimators.partitioned.errors import linearisation
from latentia.estimators.surveyed import SurveyMixture
from latentia.estimators.tables import flat_values
from latentia.inference.alignment import matching
from latentia.inference.equations import Linearisation, NoErrors, Stage
from latentia.inference.moments import GrandMoments
from latentia.inference.refits import Refit
from latentia.inference.scores import central_slopes
from latentia.inference.uncertainty import Spread, Uncertainty

_WALD = ("robust", "observed", "opg")
ERROR_KINDS = (*_WALD, "bootstrap", "replicate", "none")
MOST_UNASKED = 1_000
MOST_UNASKED_WORK = 2e11
"""Beyond that many parameters, or this many rows times parameters times entries of `theta`, errors
are computed only if their kind is named."""
MOST_WITH_ERRORS = 5_000
MOST_DRAWS = 100_000
_NO_WALD = ("separation", "unsupported")


@dataclass(kw_only=True, repr=False, eq=False)
class UncertainMixture(SurveyMixture):
    """Keywords for standard errors, which are computed on first use and saved with the model.

    Parameters
    ----------
    errors
        "robust" (the sandwich, design-based under a design), "observed" (the information matrix),
        "opg" (the outer product of the scores), "bootstrap", "replicate" (a refit for each
        replicate weight) or "none". By default robust; replicate with replicate weights; observed
        if an unweighted sample has no more units than parameters.
    level
        The coverage of intervals.
    n_bootstrap
        The number of resamples for errors="bootstrap".
    """

    errors: str | None = None
    level: float = 0.95
    n_bootstrap: int = 199

    def _encode_first(self, data: Any) -> Encoded:
        self._check_kind(self.errors)
        positive_number("level", self.level, below=1)
        whole_number("n_bootstrap", self.n_bootstrap, 2, MOST_DRAWS)
        return super()._encode_first(data)

    def _transforms(self) -> tuple[Any, Any]:
        return getattr(self, "center", None), getattr(self, "scale", None)

    def _grand(self) -> list[bool]:
        """Whether the centring, and whether the scaling, is over all rows."""
        return [how == "grand" for how in self._transforms()]

    def _check_kind(self, kind: str | None) -> None:
        one_of("errors", kind, (None, *ERROR_KINDS))
        causes = self._survey_options() + ["a person transform"] * ("person" in self._transforms())
        if kind in ("observed", "opg") and causes:
            raise InputError(
                f"errors={kind!r} is not valid with {listing(causes)}; use 'robust' or 'bootstrap'."
            )
        if kind == "replicate" and self.replicate_weights is None:
            raise InputError("errors='replicate' needs `replicate_weights`.")
        if kind == "bootstrap" and self.replicate_weights is not None:
            raise InputError(
                "errors='bootstrap' would ignore `replicate_weights`; use errors='replicate'."
            )

    def _default_kind(self) -> str:
        if self.replicate_weights is not None:
            return "replicate"
        plain = not self._survey_options() and "person" not in self._transforms()
        return "observed" if plain and self.n_units_ <= self.n_parameters_ else "robust"

    def _uncertainty(self, errors: str | None = None) -> Uncertainty:
        """The errors of this kind, or the reason why there are none."""
        self._require_fit()
        self._check_kind(asked := errors or self.errors)
        kind = asked or self._default_kind()
        key = f"errors {kind}" + f" {self.n_bootstrap}" * (kind == "bootstrap")
        if kind == "none":
            return Uncertainty(kind, "errors='none'")

        def make() -> Uncertainty:
            try:
                return self._wald(kind) if kind in _WALD else self._resampled(kind)
            except NoErrors as error:
                return Uncertainty(kind, str(error))

        if key not in self._fit_cache:
            try:
                self._require_errors(kind)
            except NoErrors as error:
                return Uncertainty(kind, str(error))
            if asked is None and self._errors_take_long():
                reason = f"a model of this size takes long over them; ask with errors={kind!r}"
                return Uncertainty(kind, reason)
        found: Uncertainty = self._cached(key, make)
        return found

    def _errors_take_long(self) -> bool:
        work = self.n_parameters_ * self._fit_model.size * self.row_counts_["read"]
        return self.n_parameters_ > MOST_UNASKED or work > MOST_UNASKED_WORK

    def _why_no_errors(self, kind: str) -> str | None:
        """Why a model of this form has no errors of that kind, if so."""
        if self._fit_model.penalised and kind not in ("bootstrap", "replicate"):
            return "posterior modes have no likelihood-based errors; ask for errors='bootstrap'"
        return None

    def _require_errors(self, kind: str = "robust") -> None:
        """Raise `NoErrors` if this fit cannot have errors of that kind."""
        for problem in self.problems_:
            if problem.fatal or problem.kind in _NO_WALD:
                raise NoErrors(f"the fit has the problem {problem.kind!r}")
        if reason := self._why_no_errors(kind):
            raise NoErrors(reason)
        if not self.converged_:
            raise NoErrors("the model was evaluated at given values, not fitted")
        if self.n_parameters_ > MOST_WITH_ERRORS:
            raise NoErrors(f"they are limited to {MOST_WITH_ERRORS:,} parameters")
        if kind in ("robust", "opg") and self.n_units_ <= self.n_free_parameters_:
            raise NoErrors(
                f"{kind} errors need more than the {self.n_units_:,} independent units for"
                f" {self.n_free_parameters_:,} parameters; try errors='bootstrap'"
            )

    def _search_of_draws(self) -> Callable[..., Solution]:
        """How simulated data are fitted: as hard as the real ones were, or a test is too liberal.
        It takes the first five arguments of `search`, and can be pickled."""
        return partial(search, sort=False)

    def _caveats(self) -> list[str]:
        """What the errors leave out, for every result that shows them or builds on them."""
        return []

    # The equations

    def _steps(self) -> list[tuple[Any, Array, Array]]:
        """The measurement step of a two-step fit, then the fit: each with its `theta`, in the fit's
        class order, and its tallies."""
        model, theta = self._fit_model, self._fit_solution.theta
        last, first = (self, theta, self._tallies()), getattr(self, "measurement_model_", None)
        if first is None:
            return [last]
        theirs, values = first._fit_model, first._fit_solution.theta
        order = matching(model.profiles(theta), theirs.profiles(values))
        return [(first, theirs.permute(values, order, np.arange(1)), np.arange(0)), last]

    def _stages(self) -> list[Stage]:
        """The steps with their data."""

        def make() -> list[Stage]:
            threads = n_threads(self.n_jobs)
            return [
                Stage(fit._fit_model, fit._data("Standard errors"), theta, threads, tallies)
                for fit, theta, tallies in self._steps()
            ]

        stages: list[Stage] = self._cached(("stages",), make)
        return stages

    def _tallies(self) -> Array:
        """The places of the statistics that some estimate is read from."""
        model, solution = self._fit_model, self._fit_solution
        structure, theta = model.structure, model.split(solution.theta)[-1]
        stats, count = model.structure_stats(solution.stats), structure.n_score_stats

        def values(steps: Array) -> Array:
            moved = np.tile(stats, (len(steps), 1))
            moved[:, :count] *= 1 + steps
            return flat_values(structure.estimates(np.tile(theta, (len(steps), 1)), moved, 0))

        matters = central_slopes(values, np.eye(count), len(stats)).any(axis=1)
        return np.flatnonzero(matters & (stats[:count] > 1e-200)) + int(model.stats_spans[-1].start)

    def _base_design(self) -> SurveyDesign:
        """The design of the first stage's units."""
        first: SurveyMixture = vars(self).get("measurement_model_", self)
        return first._design()

    def _moments(self) -> GrandMoments | None:
        center, scale = self._grand()
        if not (center or scale):
            return None
        encoded = self._stages()[0].encoded
        return GrandMoments.of(encoded, self._untransformed(encoded.frame), center, scale)

    def _untransformed(self, frame: pd.DataFrame) -> dict[str, Array]:
        indicators = self.encoding_.indicators
        return indicators.encode(
            without_codes(frame, self.missing, list(indicators.variables)), False
        )

    def _linearisation(self) -> Linearisation:
        """Each unit's influence on the fit, for analyses that build on it; any centring and
        scaling is taken as given. `NoErrors` says why there is none."""
        self._require_errors()
        return Linearisation(self._stages(), self._base_design())

    def _wald_equations(self) -> Linearisation:
        if self._fit_partitions is not None:
            return linearisation(self)
        stages, design, moments = self._stages(), self._base_design(), self._moments()
        merged = len(stages) == 1 and moments is None and not self._survey_options()
        if merged:
            counts = stages[0].encoded.collapsed.weights
            design = SurveyDesign.independent(Weights(np.ones(len(counts)), counts))
        return Linearisation(stages, design, moments, merged)

    def _wald(self, kind: str) -> Uncertainty:
        linear = self._wald_equations()
        stages, design = linear.stages, linear.design
        step = stages[-1].score @ stages[-1].curvature.root
        unfinished = (
            "The search stopped over 1% of a standard error short of the maximum; lower `tol`."
        )
        return Uncertainty(
            kind,
            notes=[unfinished] * bool(np.abs(step).max(initial=0) > 0.01),
            df=design.df,
            tallies=stages[-1].tallies,
            directions=linear.directions,
            held=linear.held,
            covariance=linear.covariance(kind),
            scaling_factor=linear.scaling_factor(),
        )

    def _resampled(self, kind: str) -> Uncertainty:
        stages, design = self._stages(), self._base_design()
        linear, replicates = Linearisation(stages, design), design.replicates
        # A posterior mode is no maximum of the likelihood, whose curvature then says nothing.
        held = linear.directions[:0] if self._fit_model.penalised else linear.held
        items: list[Any] = (
            seeds_from(generator(self.random_state), self.n_bootstrap)
            if replicates is None
            else list(range(len(replicates.scales)))
        )
        with Progress(f"Refitting {len(items)} times for errors", self.progress) as bar:
            refit = Refit(stages, design, self._moments(), self._settings())
            draws = [d for d in run_draws(refit, items, self.n_jobs, bar.update) if d is not None]
        failed = f"{len(items) - len(draws)} of {len(items)} refits failed or did not converge"
        if len(draws) < (2 if replicates is None else len(items)):
            raise NoErrors(f"{failed}; try errors='robust'")
        return Uncertainty(
            kind,
            notes=[f"In the bootstrap, {failed} and are left out."] * (len(draws) < len(items)),
            df=design.df,
            tallies=stages[-1].tallies,
            directions=linear.directions,
            held=held,
            draws=np.array(draws),
            scales=(
                np.full(len(draws), 1 / (len(draws) - 1))
                if replicates is None
                else replicates.scales
            ),
        )

    def _spread(self, baseline: Any = None, errors: str | None = None) -> Spread:
        """The errors of the rows of the parameter table, with logits against `baseline`."""
        uncertainty, model, solution = (
            self._uncertainty(errors),
            self._fit_model,
            self._fit_solution,
        )
        place = self._class_index(self.baseline if baseline is None else baseline)

        def values(points: Array) -> Array:
            stats = np.tile(solution.stats, (len(points), 1))
            stats[:, uncertainty.tallies] = points[:, model.size :]
            return flat_values(model.estimates(points[:, : model.size], stats, place))

        point = np.concatenate([solution.theta, solution.stats[uncertainty.tallies]])
        return Spread(uncertainty, values, point, model.n_stats + model.size)

    def _saved_state(self) -> dict[str, Any]:
        if (found := self._uncertainty()).reason and not self.errors and self._errors_take_long():
            warn(found.messages[0])
        return super()._saved_state()
