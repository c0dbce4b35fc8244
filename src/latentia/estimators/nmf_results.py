"""The results of a low-rank mixture, labelled: basis, effects, profiles and scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.contracts import numbered
from latentia.data.formulas import Design
from latentia.data.layout import Encoded
from latentia.errors import InputError, listing, one_of, positive_number, whole_number
from latentia.estimators.base import generator
from latentia.estimators.described import DescribedMixture
from latentia.estimators.nmf_data import design_values, indicator_values
from latentia.estimators.partitioned.rows import by_partition
from latentia.estimators.uncertain import ERROR_KINDS, MOST_DRAWS
from latentia.inference import score_effects
from latentia.inference.uncertainty import Uncertainty
from latentia.inference.wald import intervals, p_values
from latentia.measurement.low_rank.block import LowRank, Values


@dataclass(kw_only=True, repr=False, eq=False)
class LowRankMixture(DescribedMixture):
    """A likelihood model whose one block is `LowRank`, with plain class shares."""

    @property
    def _block(self) -> LowRank:
        self._require_fit()
        block = self._fit_model.blocks[0]
        assert isinstance(block, LowRank)
        return block

    @property
    def _values(self) -> Values:
        return self._block.in_data_units(self._fit_solution.theta[: self._block.size])

    @property
    def _terms(self) -> list[str]:
        return ["Intercept", *self._block.terms]

    def _coefficients(self, theta: Array) -> tuple[Array, Array]:
        """The parts, and the design columns' effects on them, after any leading axes."""
        block = self._block
        own = block.in_data_units(theta[..., : block.size])
        shares = theta[..., None, block.size : block.size + block.n_classes]
        intercepts, slopes = np.split(own.means, [block.n_classes], axis=-2)
        return own.parts, np.concatenate([shares @ intercepts, slopes], axis=-2)

    def _by_part(self, values: Array, rows: Any) -> pd.DataFrame:
        return pd.DataFrame(values, pd.Index(rows), pd.Index(self._block.part_names), copy=True)

    def _by_indicator(self, values: Array, rows: Any) -> pd.DataFrame:
        return pd.DataFrame(values, pd.Index(rows), pd.Index(self._block.names), copy=True)

    # Parameters

    @property
    def basis_(self) -> pd.DataFrame:
        """Indicators by parts: not negative, and each column sums to 1."""
        return self._by_part(self._values.parts.T, self._block.names)

    @property
    def starting_basis_(self) -> pd.DataFrame:
        """The basis that the fit started from."""
        return self._by_part(self._block.basis, self._block.names)

    @property
    def coefficients_(self) -> pd.DataFrame:
        """Parts by design columns. They depend on how the basis is turned."""
        self._require_fit()
        return self._by_part(self._coefficients(self._fit_solution.theta)[1], self._terms).T

    @property
    def class_means_(self) -> pd.DataFrame:
        """Classes by parts: offsets from the intercept, whose share-weighted mean is zero."""
        intercepts = self._values.means[: self._block.n_classes]
        offsets = intercepts - self._coefficients(self._fit_solution.theta)[1][0]
        return self._by_part(offsets, self.class_names_)

    @property
    def score_variances_(self) -> "float | pd.Series[float] | pd.DataFrame":
        """One number if "scalar", one per part if "tied", and classes by parts if "free"."""
        variances, structure = self._values.variances, self._block.structure
        if structure == "free":
            return self._by_part(variances, self.class_names_)
        if structure == "scalar":
            return float(variances[0, 0])
        return pd.Series(variances[0], pd.Index(self._block.part_names), copy=True)

    @property
    def noise_variance_(self) -> float:
        """The variance of each indicator around its parts."""
        return float(self._values.noise)

    @property
    def indicator_effects_(self) -> pd.DataFrame:
        """Covariate columns by indicators."""
        own, block = self._values, self._block
        return self._by_indicator(own.means[block.n_classes :] @ own.parts, block.terms)

    @property
    def class_profiles_(self) -> pd.DataFrame:
        """Classes by indicators: the means where the design's covariate columns are zero."""
        own = self._values
        return self._by_indicator(own.means[: self._block.n_classes] @ own.parts, self.class_names_)

    @property
    def within_covariance_(self) -> pd.DataFrame:
        """The indicators' covariance within a class; if "free", one below the other by class."""
        own, names = self._values, self._block.names
        matrices = own.parts.T @ own.spreads @ own.parts + own.noise * np.eye(len(names))
        if self._block.structure != "free":
            return self._by_indicator(matrices[0], names)
        frames = [self._by_indicator(matrix, names) for matrix in matrices]
        return pd.concat(frames, keys=self.class_names_, names=["class", None])

    # Fit

    @property
    def classification_entropy_(self) -> float:
        """The total entropy of the posteriors; `entropy_` is the relative one."""
        return self._classification().entropy

    @property
    def icl_(self) -> float:
        """BIC plus twice `classification_entropy_`."""
        return self.criteria()["icl"]

    @property
    def history_(self) -> "pd.Series[float]":
        """The best start's log-likelihood, by the number of passes over the data."""
        self._require_fit()
        path = self._fit_solution.history
        passes, values = np.array([[0, self.log_likelihood_]] if path is None else path).T
        index = pd.Index(passes.astype(int), name="passes")
        return pd.Series(values, index, float, "log_likelihood")

    @property
    def stopped_by_(self) -> str:
        """The rule that ended the best run: "gradient", "max_iter" or "no progress"."""
        self._require_fit()
        spent = self.n_iter_ + self._block.n_classes > self.max_iter
        return "gradient" if self.converged_ else "max_iter" if spent else "no progress"

    # Rows

    def _design_matrix(self, encoded: Encoded, design: Design | None) -> Array:
        """Cases by the design columns that the effects refer to."""
        matrix = design_values(encoded)
        if design is None:
            return matrix[:, :1]
        if not self._block.standardize:
            matrix[:, 1:] = matrix[:, 1:] * design.scales + design.centres
        return matrix

    def _scores(self, encoded: Encoded) -> tuple[Array, Array]:
        """Each case's least-squares scores, and what its covariates alone would predict."""
        parts, coefficients = self._coefficients(self._fit_solution.theta)
        scores = indicator_values(encoded) @ np.linalg.pinv(parts)
        return scores, self._design_matrix(encoded, self._block.design) @ coefficients

    @by_partition
    def scores(self, data: Any = None, *, adjusted: bool = False) -> pd.DataFrame:
        """Rows by parts: least-squares scores, if `adjusted` less the intercept and the covariates'
        effects. Posterior means would exaggerate the separation of the classes."""
        encoded = self._data("Scoring", data, weighted=False)
        scores, expected = self._scores(encoded)
        return self._by_part(encoded.by_row(scores - adjusted * expected), encoded.frame.index)

    @by_partition
    def fitted_values(self, data: Any = None) -> pd.DataFrame:
        """Rows by indicators: the classes' means at each row's covariates, weighted by its
        posteriors."""
        encoded = self._data("Scoring", data, weighted=False)
        offsets = self._posteriors(encoded).classes @ self.class_means_.to_numpy()
        fitted = (self._scores(encoded)[1] + offsets) @ self._values.parts
        return self._by_indicator(encoded.by_row(fitted), encoded.frame.index)

    @property
    def scores_(self) -> pd.DataFrame:
        """`scores()` of the fitted rows."""
        return self.scores()

    @property
    def adjusted_scores_(self) -> pd.DataFrame:
        """`scores(adjusted=True)` of the fitted rows."""
        return self.scores(adjusted=True)

    @property
    def fitted_values_(self) -> pd.DataFrame:
        """`fitted_values()` of the fitted rows."""
        return self.fitted_values()

    @property
    def residuals_(self) -> pd.DataFrame:
        """The fitted table less `fitted_values_`."""
        encoded = self._data("residuals_")
        return self.fitted_values_.rsub(encoded.by_row(indicator_values(encoded)))

    @property
    def design_(self) -> pd.DataFrame:
        """The fitted rows by design columns."""
        return self._design_frame(self._block.design)

    def _design_frame(self, design: Design | None) -> pd.DataFrame:
        encoded, terms = self._data("The design"), () if design is None else design.terms
        values = encoded.by_row(self._design_matrix(encoded, design))
        return pd.DataFrame(values, encoded.frame.index, pd.Index(["Intercept", *terms]))

    # Effects

    def _uncertainty(self, errors: str | None = None) -> Uncertainty:
        """No estimate is on a boundary for an entry of the basis being held."""
        found = super()._uncertainty(errors)
        return replace(found, held=found.held[~found.held[:, : self._block.basis.size].any(axis=1)])

    def effects(
        self,
        by: str = "indicator",
        *,
        errors: str | None = None,
        level: float | None = None,
        n_boot: int | None = None,
        random_state: Any = None,
    ) -> pd.DataFrame:
        """The intercept and the covariates' effects, `by` "indicator" or by "part".

        Effects on parts are those on the indicators, expressed in the fitted basis. `errors` takes
        the kinds of `parameters()`, which allow for all else being estimated, or one that does not:
        "conditional_opg", "conditional_sandwich" or "wild_bootstrap" (`n_boot` draws, by default
        500, from `random_state`). The test and the interval always come from the same kind.
        """
        level = positive_number("level", self.level if level is None else level, below=1)
        one_of("errors", errors, (None, *ERROR_KINDS, *score_effects.KINDS))
        if errors != "wild_bootstrap" and (n_boot is not None or random_state is not None):
            raise InputError("n_boot and random_state need errors='wild_bootstrap'.")
        block, parts = self._block, self._values.parts
        by_part = one_of("by", by, ("indicator", "part")) == "part"
        onto = np.linalg.pinv(parts) if by_part else np.eye(len(block.names))

        def read(thetas: Array) -> Array:
            own, coefficients = self._coefficients(thetas)
            return np.asarray((coefficients @ own @ onto).mT.reshape(*thetas.shape[:-1], -1))

        estimates, draws, df = read(self._fit_solution.theta), None, np.inf
        if errors in score_effects.KINDS:
            mapping = np.kron(parts @ onto, np.eye(len(self._terms)))
            sizes, draws = self._conditional(errors, mapping, n_boot, random_state)
            draws = None if draws is None else estimates + draws
        else:
            spread = replace(self._spread(None, errors), values=read)
            sizes, df = spread.errors, spread.uncertainty.df
            if spread.uncertainty.kind == "bootstrap" and not spread.uncertainty.reason:
                draws = spread.draws
        labels = [block.part_names if by_part else block.names, self._terms]
        table = pd.MultiIndex.from_product(labels, names=["variable", "term"]).to_frame(index=False)
        return table.assign(estimate=estimates, **_tests(estimates, sizes, draws, level, df))

    def _conditional(
        self, kind: str, mapping: Array, n_boot: int | None, random_state: Any
    ) -> tuple[Array, Array | None]:
        """The errors of the effects times `mapping`, and any draws of their departures."""
        ignored = set(self._survey_options()) - (
            {"weights"} if kind != "conditional_opg" else set()
        )
        if ignored:
            raise InputError(
                f"errors={kind!r} would ignore {listing(sorted(ignored))}; use 'robust'."
            )
        encoded, own = self._data("Conditional errors"), self._values
        scores, expected = self._scores(encoded)
        found = score_effects.ScoreEffects(
            self._design_matrix(encoded, self._block.design),
            scores - expected,
            self.class_means_.to_numpy(),
            np.linalg.inv(own.score_covariances)[
                np.arange(len(self.class_names_)) % len(own.spreads)
            ],
            self._posteriors(encoded).classes,
            encoded.weights,
        )
        if kind == "wild_bootstrap":
            count = whole_number("n_boot", 500 if n_boot is None else n_boot, 2, MOST_DRAWS)
            rng = generator(self.random_state if random_state is None else random_state)
            draws = found.wild_draws(count, rng) @ mapping
            return draws.std(axis=0, ddof=1), draws
        covariance = found.outer_product() if kind == "conditional_opg" else found.sandwich()
        return np.sqrt((covariance @ mapping * mapping).sum(axis=0)), None

    def _table_makers(self) -> dict[str, Callable[[], pd.DataFrame]]:
        return super()._table_makers() | {
            "basis": lambda: self.basis_.rename_axis("variable").reset_index(),
            "class_scores": self._class_scores,
            "indicator_effects": self.effects,
            "part_effects": lambda: self.effects("part"),
            "history": lambda: self.history_.reset_index(),
        }

    def _class_scores(self) -> pd.DataFrame:
        """Each class's offset and variance on each part."""
        block, offsets = self._block, self.class_means_.to_numpy()
        labels: list[Any] = [list(numbered(block.n_classes)), block.part_names]
        table = pd.MultiIndex.from_product(labels, names=["class", "variable"]).to_frame(
            index=False
        )
        variances = self._values.variances * ~block.on_floor(
            self._values.variances / block.scale**2
        )
        return self._named(table).assign(
            offset=offsets.ravel(), variance=np.broadcast_to(variances, offsets.shape).ravel()
        )


def _tests(
    estimates: Array, errors: Array, draws: Array | None, level: float, df: float
) -> dict[str, Array]:
    """Wald tests and intervals, or with `draws` percentile ones."""
    if draws is None:
        tests, limits = p_values(estimates, errors, df), intervals(estimates, errors, "", level, df)
    else:
        beyond = np.minimum((draws <= 0).sum(axis=0), (draws >= 0).sum(axis=0))
        tests = np.minimum(2 * (beyond + 1) / (len(draws) + 1), 1)
        limits = tuple(np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], 0, method="weibull"))
    found = {"std_error": errors, "z": estimates / errors, "p_value": tests}
    return found | {"lower": limits[0], "upper": limits[1]}
