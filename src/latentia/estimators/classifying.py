"""Posteriors and scores of a likelihood model, for the fitted rows and for new ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.contracts import numbered
from latentia.data.layout import Encoded
from latentia.data.partitions import is_partitioned
from latentia.engine.batch import Posteriors, posteriors
from latentia.engine.threads import n_threads
from latentia.errors import InputError
from latentia.estimators.base import membership_table, modal_labels
from latentia.estimators.likelihood import LikelihoodMixture
from latentia.estimators.partitioned.rows import by_partition, summed_over


@dataclass(kw_only=True, repr=False, eq=False)
class ClassifyingMixture(LikelihoodMixture):
    """A likelihood model that classifies rows."""

    def _posteriors(self, encoded: Encoded) -> Posteriors:
        def make() -> Posteriors:
            return posteriors(
                self._fit_model, encoded.sample, self._fit_solution.theta, n_threads(self.n_jobs)
            )

        found: Posteriors = (
            self._cached(("posteriors",), make) if encoded is self._fit_data else make()
        )
        return found

    def _by_row(self, encoded: Encoded, groups: bool = False) -> pd.DataFrame:
        found = self._posteriors(encoded)
        values = encoded.by_row(found.group_classes if groups else found.classes, groups)
        labels = list(numbered(values.shape[1])) if groups else self.class_names_
        return pd.DataFrame(values, encoded.frame.index, pd.Index(labels), copy=False)

    @by_partition
    def predict_proba(self, data: Any) -> pd.DataFrame:
        """Posterior class probabilities, row for row; missing where a row cannot be classified."""
        return self._by_row(self._data("Prediction", data, weighted=False))

    @by_partition
    def predict(self, data: Any) -> "pd.Series[Any]":
        """The most probable class, row for row; missing where a row cannot be classified."""
        return modal_labels(self.predict_proba(data), "class")

    def predict_group_proba(self, data: Any = None) -> pd.DataFrame:
        """Posterior probabilities of the group classes, one row per group or person."""
        encoded = self._data("Prediction", data, weighted=False)
        if encoded.unit_ids is None:
            raise InputError(
                "This model has no groups; give `group` and `n_group_classes` to fit group classes."
            )
        values = self._posteriors(encoded).group_classes
        return pd.DataFrame(values, encoded.unit_ids, pd.Index(list(numbered(values.shape[1]))))

    @property
    def labels_(self) -> "pd.Series[Any]":
        """The most probable class of each fitted row."""
        if self._fit_partitions is not None:
            return self.predict(None)
        return modal_labels(self._by_row(self._data("labels_")), "class")

    @by_partition
    def memberships(self, data: Any = None) -> pd.DataFrame:
        """One row per input row: its class and posteriors at each level, and why it was left
        out."""
        encoded = self._data("memberships", data, weighted=False)
        levels = [membership_table(self._by_row(encoded))]
        if self._fit_model.structure.n_group_classes > 1:
            levels.append(membership_table(self._by_row(encoded, groups=True), "group_class"))
        reasons = np.select(list(encoded.left_out.values()), range(len(encoded.left_out)), -1)
        return pd.concat(levels, axis=1).assign(
            left_out=pd.Categorical.from_codes(reasons, pd.Index(encoded.left_out))
        )

    def score_samples(self, data: Any) -> "pd.Series[float]":
        """Each unit's log-likelihood: by row, or by group or person where the model has them."""
        encoded = self._data("Scoring", data, weighted=False)
        values = self._posteriors(encoded).log_likelihoods
        if encoded.unit_ids is not None:
            return pd.Series(values, encoded.unit_ids, name="log_likelihood")
        return pd.Series(
            encoded.by_row(values, units=True), encoded.frame.index, name="log_likelihood"
        )

    def score(self, data: Any, y: None = None) -> float:
        """The weighted log-likelihood of `data` per observation; higher is better."""
        total, weight, n_units, n_obs = (
            summed_over(self, data, ClassifyingMixture._score_sums)
            if is_partitioned(data)
            else self._score_sums(self._data("Scoring", data))
        )
        if not n_obs:
            raise InputError("No row of these data has the answers and covariates to be scored.")
        return float(total * (n_units / weight) / n_obs)

    def _score_sums(self, encoded: Encoded) -> Array:
        weights, values = encoded.sample.weights, self._posteriors(encoded).log_likelihoods
        return np.array([(weights * values).sum(), weights.sum(), encoded.n_units, encoded.n_obs])
