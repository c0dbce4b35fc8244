"""What adjusting first costs: the joint and the two-stage `NMFMixture`, side by side."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from latentia.analysis.summarised import Summarised
from latentia.arrays import Array
from latentia.errors import InputError
from latentia.estimators.nmf import NMFMixture
from latentia.estimators.presented import Presented
from latentia.estimators.summary import Summary

METHODS = ("joint", "two_stage")


@dataclass(repr=False)
class AdjustmentComparison(Presented, Summarised):
    """The result of `compare_adjustments`. The two-stage classes are in the order of their joint
    counterparts. No likelihoods are compared, as the two fits describe different tables."""

    joint: NMFMixture
    two_stage: NMFMixture

    family = "adjustments"

    @property
    def _fits(self) -> dict[str, NMFMixture]:
        return dict(zip(METHODS, (self.joint, self.two_stage), strict=True))

    @cached_property
    def _counts(self) -> Array:
        """Joint by two-stage class: the rows assigned to both, without sampling weights."""
        encoded, size = self.joint._data("The comparison"), self.joint.n_classes
        first, second = (
            fit._posteriors(fit._data("The comparison")).classes.argmax(axis=1)
            for fit in self._fits.values()
        )
        counted = encoded.weights.frequency * (encoded.weights.sampling > 0)
        return np.bincount(first * size + second, counted, size**2).reshape(size, -1).astype(int)

    @property
    def cross_table(self) -> pd.DataFrame:
        """How many rows are assigned to each joint class (rows) and two-stage class (columns)."""
        names = self.joint.class_names_
        return pd.DataFrame(
            self._counts, pd.Index(names, name="joint"), pd.Index(names, name="two_stage")
        )

    @property
    def agreement(self) -> float:
        """The share of rows that both fits assign to the same class."""
        return float(np.trace(self._counts) / self._counts.sum())

    @property
    def adjusted_rand_index(self) -> float:
        """1 for the same partition, about 0 for unrelated ones."""
        from sklearn.metrics import adjusted_rand_score

        cells = np.repeat(np.arange(self._counts.size), self._counts.ravel())
        return float(adjusted_rand_score(*np.divmod(cells, len(self._counts))))

    @property
    def class_means(self) -> pd.DataFrame:
        """Each class's adjusted mean on each indicator, less the mean of all classes."""
        labels: list[Any] = [self.joint.class_names_, self.joint.basis_.index]
        table = pd.MultiIndex.from_product(labels, names=["class", "variable"]).to_frame(
            index=False
        )
        for name, fit in self._fits.items():
            table[name] = (fit.class_means_ @ fit.basis_.T).to_numpy().ravel()
        return table.assign(difference=table["two_stage"] - table["joint"])

    @property
    def displacement(self) -> float:
        """The root mean square gap between the two fits' class means, as a share of the joint
        means' own size. Classes count by their shares."""
        means = self.class_means
        weights = np.repeat(self.joint.class_shares_, len(self.joint.basis_))
        return float(
            np.sqrt((weights @ means["difference"] ** 2) / (weights @ means["joint"] ** 2))
        )

    @property
    def effects(self) -> pd.DataFrame:
        """The covariates' effects on the indicators: within classes, and blind to them."""
        within, first = self.joint.indicator_effects_.T, self.two_stage
        removed = (first.starting_basis_ @ first.removed_coefficients_)[within.columns]
        both = pd.concat([within.stack(), removed.stack()], axis=1, keys=METHODS)
        table = both.rename_axis(["variable", "term"]).reset_index()
        return table.assign(difference=table["two_stage"] - table["joint"])

    def tables(self) -> dict[str, pd.DataFrame]:
        """The comparison as tidy tables."""
        return {
            "adjustment_counts": pd.Series(self.cross_table.stack(), name="count").reset_index(),
            "adjustment_class_means": self.class_means,
            "adjustment_effects": self.effects,
        }

    def warnings(self) -> list[str]:
        """What deserves a look in either fit."""
        return self.joint.warnings() + [
            f"In the two-stage fit: {problem.message}" for problem in self.two_stage.problems_
        ]

    def summary(self) -> Summary:
        """Agreement, class means and effects."""
        facts = {
            "Assigned alike": f"{self.agreement:.1%}",
            "Adjusted Rand index": f"{self.adjusted_rand_index:.3f}",
            "Displacement of the class means": f"{self.displacement:.1%}",
        }
        tables = {
            "Joint class (rows) by two-stage class": (
                self.cross_table.rename_axis(columns=None).reset_index()
            ),
            "Class means, less the overall mean": self.class_means,
            "Effects": self.effects,
        }
        return Summary("Joint and two-stage adjustment", self.warnings(), facts, tables)


def compare_adjustments(model: NMFMixture, data: Any = None) -> AdjustmentComparison:
    """Fit `model` jointly and in two stages, from one basis, and compare the classes.

    That basis is `basis_init` if it is a table, and otherwise the joint fit's own. The first stage
    discards whatever lies off its basis, so a rough one would be blamed on the method.
    Without `data`, `model` must be a joint fit, and only its two-stage counterpart is fitted.

    >>> from latentia import load_dataset
    >>> body = ["FL", "RW", "CL", "CW", "BD"]
    >>> model = NMFMixture(4, rank=3, indicators=body, covariates="size")
    >>> compare_adjustments(model, load_dataset("crabs")).agreement > 0.8
    True
    """
    from scipy.optimize import linear_sum_assignment

    if not isinstance(model, NMFMixture):
        raise InputError(f"compare_adjustments needs an NMFMixture, not a {type(model).__name__}.")
    if model.covariates is None or model.n_classes == 1:
        raise InputError("compare_adjustments needs `covariates` and at least 2 classes.")
    if data is None and (model.method != "joint" or not model.__sklearn_is_fitted__()):
        raise InputError("compare_adjustments needs `data`, or else a fit with method='joint'.")
    joint = (
        model if data is None else model.__sklearn_clone__().set_params(method="joint").fit(data)
    )
    second = joint.__sklearn_clone__().set_params(
        method="two-stage",
        indicators=list(joint.basis_.index),
        basis_init=joint.basis_ if isinstance(joint.basis_init, str) else joint.starting_basis_,
        start=None,
    )
    second.fit(joint._data("The comparison").frame)
    overlap = AdjustmentComparison(joint, second)._counts
    second.reorder_classes((linear_sum_assignment(overlap, maximize=True)[1] + 1).tolist())
    second.class_names_ = list(joint.class_names_)
    return AdjustmentComparison(joint, second)
