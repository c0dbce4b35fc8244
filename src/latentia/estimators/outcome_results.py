"""Predictions and tables of regression and growth mixtures."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.contracts import numbered
from latentia.data.curves import curve_grid, moved_grid
from latentia.data.layout import Encoded
from latentia.data.outcomes import TERMS, TRIALS
from latentia.data.subjects import Subjects
from latentia.engine.batch import posteriors
from latentia.engine.model import Model
from latentia.errors import InputError, one_of
from latentia.estimators.base import membership_table
from latentia.estimators.outcome_model import OutcomeMixture, source_rows
from latentia.estimators.partitioned.rows import by_partition
from latentia.inference.wald import intervals
from latentia.measurement.predictor import COEFFICIENT, case_of_rows, row_arrays
from latentia.measurement.regression_families import OrdinalRegression

_BAND = ("estimate", "std_error", "lower", "upper")


@dataclass(frozen=True)
class Targets:
    """The rows that an outcome is predicted for, in the order of the regression's arrays."""

    observed: Encoded
    """The data as given."""
    complete: Encoded
    """The same with a placeholder for every outcome."""
    priors: Array
    posteriors: Array
    cases: Array
    """Each row's case in `observed`, or -1."""

    def table(self, values: Array, columns: Any) -> pd.DataFrame:
        """One row per input row, missing where a predictor is."""
        out = np.full((len(self.observed.frame), values.shape[1]), np.nan)
        out[source_rows(self.complete)] = values
        return pd.DataFrame(out, self.observed.frame.index, pd.Index(columns))


@dataclass(kw_only=True, repr=False, eq=False)
class PredictingMixture(OutcomeMixture):
    """A fitted mixture of regressions."""

    def _targets(self, data: Any) -> Targets:
        frame = self._data("Prediction").frame if data is None else self._frame(data)
        blank = frame.drop(columns=self.outcome, errors="ignore")
        given = frame if self.outcome in frame else frame.assign(**{self.outcome: np.nan})
        observed = self._data("Prediction", None if data is None else given, weighted=False)
        filled = self.encoding_.indicators.with_placeholders(blank)
        complete, model = self._arrange(filled, self.encoding_, False), self._fit_model
        dealt = model.split(self._fit_solution.theta)[-1]
        priors = posteriors(Model((), model.structure), complete.sample, dealt).classes
        priors, cases = priors[case_of_rows(complete.sample)], observed.case_of_row
        cases, known = cases[source_rows(complete)], priors.copy()
        known[cases >= 0] = self._posteriors(observed).classes[cases[cases >= 0]]
        return Targets(observed, complete, priors, known, cases)

    def _deviations(self, targets: Targets) -> Array | float:
        """What each row's own subject adds to the class means."""
        return 0.0

    @by_partition
    def predict_outcome(self, data: Any = None) -> pd.DataFrame:
        """The expected outcome, row for row; the outcome's column may be empty or absent.

        `mean_class_k` is the mean in class k, and `expected` averages those over the class
        probabilities that the covariates give. `fitted` also uses the outcomes that `data` has: it
        averages over the posteriors, and adds the subject's predicted random effects, if any
        (`personal_class_k`). A binomial mean counts successes, and an ordinal one scores the
        categories 1, 2, ...
        """
        targets = self._targets(data)
        rows = row_arrays(targets.complete.sample)
        means = self._block.means(self._block_theta, rows)
        means = means * rows[TRIALS][:, None] if TRIALS in rows else means
        personal = means + (deviations := self._deviations(targets))
        averages = [(means * targets.priors).sum(1), (personal * targets.posteriors).sum(1)]
        kinds = {"mean": means} | ({"personal": personal} if np.ndim(deviations) else {})
        names = [f"{kind}_class_{name}" for kind in kinds for name in self.class_names_]
        values = np.column_stack([*averages, *kinds.values()])
        return targets.table(values, ["expected", "fitted", *names])

    def predict_categories(self, data: Any = None, *, in_class: Any = None) -> pd.DataFrame:
        """The probability of each category of an ordinal outcome, row for row: `in_class`, or
        averaged over the class probabilities that the covariates give."""
        self._require_fit()
        if not isinstance(block := self._block, OrdinalRegression):
            raise InputError("predict_categories needs family='ordinal'; use predict_outcome.")
        targets = self._targets(data)
        found = block.probabilities(self._block_theta, row_arrays(targets.complete.sample))
        if in_class is None:
            return targets.table(np.einsum("ik,ikc->ic", targets.priors, found), block.categories)
        return targets.table(found[:, self._class_index(in_class)], block.categories)

    def _observed_outcome(self, encoded: Encoded) -> Array:
        """The analysed rows' outcomes on the scale of the predictions."""
        return np.asarray(row_arrays(encoded.sample)[self.outcome] + (self.family == "ordinal"))

    def _fitted_table(self) -> pd.DataFrame:
        encoded = self._data("The table of fitted values")
        observed = np.full(len(encoded.frame), np.nan)
        observed[source_rows(encoded)] = self._observed_outcome(encoded)
        table, ids = self.predict_outcome(), [self.subject, self._time(self.encoding_)]
        own = pd.DataFrame({"class": self.labels_.array, "observed": observed}, table.index)
        table.insert(2, "residual", observed - table["fitted"].to_numpy())
        return pd.concat([encoded.frame[[name for name in ids if name]], own, table], axis=1)

    def subject_memberships(self, data: Any = None) -> pd.DataFrame:
        """One row per subject: its class, that class's probability, and every class's."""
        encoded = self._data("Classifying subjects", data, weighted=False)
        if not isinstance(encoded, Subjects):
            raise InputError("This model has no `subject`; `memberships` classifies its rows.")
        found = self._posteriors(encoded).classes
        return membership_table(
            pd.DataFrame(found, encoded.subject_ids, pd.Index(self.class_names_))
        )

    # Class curves

    @property
    def curve_axes_(self) -> list[str]:
        """The columns that class curves can be drawn along, the default first."""
        design, axis = self.encoding_.designs[TERMS], self.encoding_.extra.get("axis")
        return sorted(design.columns, key=lambda name: (name != axis, name in design.categories))

    def _grid(self, along: str) -> pd.DataFrame:
        def make() -> pd.DataFrame:
            encoded, design = self._data("Drawing curves"), self.encoding_.designs[TERMS]
            weights = encoded.sample.case_weights[case_of_rows(encoded.sample)]
            analysed = self._filled(encoded.frame).iloc[source_rows(encoded)[weights > 0]]
            return curve_grid(analysed, weights[weights > 0], encoded.n_obs, design, along)

        grid: pd.DataFrame = self._cached(f"grid along {along}", make)
        return grid

    def class_curves(
        self, along: str | None = None, *, at: dict[str, Any] | None = None
    ) -> pd.DataFrame:
        """Each class's mean outcome along one predictor, with pointwise intervals.

        Other predictors stand at the values in `at`, or else at their means or commonest
        categories; the table shows them. An offset stands at its mean, and a binomial mean is a
        probability. `at` may also give a list of values for `along` itself.
        """
        self._require_fit()
        if not self.curve_axes_:
            raise InputError("The formula has no predictor to draw curves along.")
        along = self.curve_axes_[0] if along is None else one_of("along", along, self.curve_axes_)
        grid = moved_grid(self._grid(along), along, at or {})
        block, rows = self._block, {TERMS: self.encoding_.designs[TERMS].matrix(grid)}
        table = pd.concat([grid] * block.n_classes, ignore_index=True)
        classes = pd.DataFrame({"class": np.repeat(numbered(block.n_classes), len(grid))})
        found = self._named(classes).join(self._mean_bands(rows))
        return table.rename(columns={name: f"input_{name}" for name in found}).join(found)

    def _mean_bands(self, rows: dict[str, Array]) -> pd.DataFrame:
        """The class means of these rows, class by class, with their errors."""
        block, width = self._block, rows[TERMS].shape[0] * self._block.size

        def means(points: Array) -> Array:
            return block.means(points[:, : block.size], rows).mT.reshape(len(points), -1)

        spread = replace(self._spread(), values=means, width=width)
        found = spread.estimates, spread.errors
        limits = intervals(*found, block.mean_link, self.level, spread.uncertainty.df)
        return pd.DataFrame(dict(zip(_BAND, (*found, *limits), strict=True)))

    def _coefficient_table(self) -> pd.DataFrame:
        """Slopes also get Benjamini-Hochberg p-values, and odds or rate ratios."""
        table = self.parameters(adjust="bh")
        columns = ["variable", "class", *_BAND, "p_value", "adjusted_p_value", "note"]
        table = table.loc[table["part"] == COEFFICIENT, columns].reset_index(drop=True)
        if (ratio := self._block.ratio) is not None:
            valid = all(problem.kind != "separation" for problem in self.problems_)
            logs = table[["estimate", "lower", "upper"]][(table["variable"] != "Intercept") & valid]
            with np.errstate(over="ignore"):
                table[[ratio, f"{ratio}_lower", f"{ratio}_upper"]] = np.exp(logs)
        return table

    def _table_makers(self) -> dict[str, Callable[[], pd.DataFrame]]:
        makers: dict[str, Callable[[], pd.DataFrame]] = {"regression": self._coefficient_table}
        if self.curve_axes_:
            makers["curves"] = self.class_curves
        if self._fit_data is not None:
            makers["fitted"] = self._fitted_table
        if self._fit_data is not None and self.subject is not None:
            makers["subjects"] = lambda: self.subject_memberships().reset_index()
        return super()._table_makers() | makers

    def _saved_state(self) -> dict[str, Any]:
        if self._fit_data is not None and self.curve_axes_:
            self._grid(self.curve_axes_[0])
        return super()._saved_state()
