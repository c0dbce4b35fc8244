"""Bivariate residuals: the association within classes that a model leaves unexplained."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from latentia.analysis.comparison import with_rows
from latentia.arrays import Array
from latentia.charts import spans
from latentia.errors import InputError, one_of, warn
from latentia.estimators.described import DescribedMixture
from latentia.estimators.indicator_model import IndicatorMixture
from latentia.inference.wald import adjusted
from latentia.measurement.categorical import Categorical
from latentia.measurement.count import Count
from latentia.measurement.gaussian import Gaussian
from latentia.measurement.joint import JointItems

MOST_INDICATORS, MOST_CATEGORIES = 300, 2_000
_CELLS_AT_ONCE = 1_000_000
_COLUMNS = ("measure", "observed", "expected", "statistic", "df")


def bivariate_residuals(model: Any, *, by_class: bool = True, data: Any = None) -> pd.DataFrame:
    """For each pair of indicators, in each class or pooled, the largest residual first.

    `observed` and `expected` are Cramer's V for two discrete items and correlations otherwise.
    `statistic` is Pearson's chi-square, or the square of Fisher's z for two continuous items, and
    `bvr` is that per degree of freedom. Other pairs, and survey samples, get no p-values.
    `adjusted_p_value` is Benjamini and Hochberg's. Loaded models need their `data`.
    """
    table = residual_table(with_rows(model, "bivariate_residuals", data), by_class)
    if message := dependence_warning(table):
        warn(message)
    return table


def dependence_warning(table: pd.DataFrame) -> str:
    """What to say of the dependent pairs, if there are any."""
    pairs = dependent_pairs(table)
    return pairs and (
        f"The classes leave {pairs} associated. Further classes may only absorb this"
        " dependence; consider naming each pair in `dependent`, or dropping one item of it."
    )


def dependent_pairs(table: pd.DataFrame) -> str:
    """The pairs whose adjusted p-value is below 0.05, in words."""
    rows = table[table["adjusted_p_value"] < 0.05].drop_duplicates(["variable", "other"])
    names = [f"{a!r} and {b!r}" for a, b in zip(rows["variable"], rows["other"], strict=True)]
    return ", ".join(names[:5]) + f" and {len(names) - 5} more pairs" * (len(names) > 5)


def residual_table(model: DescribedMixture, by_class: bool) -> pd.DataFrame:
    """The table of `bivariate_residuals`."""
    one_of("by_class", by_class, (True, False))
    fitted = _Fitted(model)
    sums = model._cached(("cross-products",), lambda: fitted.sums(model))
    frames = []
    for i, j in sorted(set(combinations(range(len(fitted.names)), 2)) - fitted.joined):
        masses = sums["masses"][:, i, j]
        found = (
            fitted.discrete(sums, i, j, by_class)
            if i in fitted.tables and j in fitted.tables
            else fitted.correlated(sums, i, j, by_class)
        )
        found["n"] = masses if by_class else masses.sum(keepdims=True)
        frames += [
            (fitted.names[i], fitted.names[j], k + 1, *values)
            for k, values in enumerate(np.broadcast(*(found[name] for name in ("n", *_COLUMNS))))
        ]
    table = pd.DataFrame(frames, columns=["variable", "other", "class", "n", *_COLUMNS])
    table["bvr"] = table["statistic"] / table["df"]
    tests = special.chdtrc(table["df"].to_numpy(float), table["statistic"].to_numpy(float))
    table["p_value"] = np.nan if model._survey_options() else tests
    table["adjusted_p_value"] = adjusted(table["p_value"].to_numpy(), "bh")
    size = table["bvr"].fillna(table["n"] * (table["observed"] - table["expected"]) ** 2)
    table = table.loc[size.sort_values(ascending=False, kind="stable").index]
    table = model._named(table) if by_class else table.drop(columns="class")
    return table.reset_index(drop=True)


class _Fitted:
    """What the model says of each indicator in each class; categories are scored by rank."""

    def __init__(self, model: DescribedMixture) -> None:
        blocks = model._fit_model.by_block(model._fit_solution.theta)
        self.names = list(model.encoding_.indicators.variables)
        if not isinstance(model, IndicatorMixture) or not all(
            isinstance(block, Categorical | JointItems | Gaussian | Count) for block, _ in blocks
        ):
            raise InputError(
                "Bivariate residuals are for class models, and for transition models with an"
                " invariant measurement, without direct effects, noise or a group_model."
            )
        if not 2 <= len(self.names) <= MOST_INDICATORS:
            raise InputError(f"Bivariate residuals take 2 to {MOST_INDICATORS} indicators.")
        place, shape = self.names.index, (model.n_classes, len(self.names))
        self.means, self.covariances = np.zeros(shape), np.zeros((*shape, shape[1]))
        self.tables: dict[int, Array] = {}
        self.continuous: list[int] = []
        self.joined: set[tuple[int, int]] = set()
        for block, theta in blocks:
            if isinstance(block, JointItems):  # their own association is fitted exactly
                self.joined |= set(
                    combinations(sorted(place(item.name) for item in block.items), 2)
                )
            if isinstance(block, Categorical | JointItems):
                for item, table in zip(block.items, block.tables(theta), strict=True):
                    self.tables[place(item.name)] = table
                    self.means[:, place(item.name)] = table @ np.arange(table.shape[1])
            elif isinstance(block, Gaussian):
                own = [place(column.name) for column in block.columns]
                self.continuous += own
                cells = np.ix_(range(model.n_classes), own, own)
                self.means[:, own], self.covariances[cells] = block.moments(theta)
            elif isinstance(block, Count):
                own = [place(item.name) for item in block.items]
                self.means[:, own] = block.estimates(theta)[0].values.T
        sizes = [table.shape[1] for table in self.tables.values()]
        if sum(sizes) > MOST_CATEGORIES:
            raise InputError(
                f"Bivariate residuals take up to {MOST_CATEGORIES:,} categories in all."
            )
        self._dummies = dict(zip(self.tables, spans(sizes), strict=True))
        self._width = sum(sizes)

    def sums(self, model: DescribedMixture) -> dict[str, Array]:
        """Per class, posterior-weighted cross-products over the cases that have both items."""
        encoded = model._data("Bivariate residuals")
        sample, posteriors = encoded.sample, model._posteriors(encoded).classes
        weights, size = sample.case_weights, _CELLS_AT_ONCE // (self._width + len(self.names))
        sums = {name: np.zeros_like(self.covariances) for name in ("masses", "products", "squares")}
        sums["counts"] = np.zeros((len(self.means), self._width, self._width))
        for first in range(0, sample.n_cases, size):
            some = slice(first, first + size)
            values = np.array([sample.cases[name][some] for name in self.names], float)
            seen, dummies = ~np.isnan(values), np.zeros((self._width, values.shape[1]))
            for i, own in self._dummies.items():
                seen[i] = values[i] >= 0
                dummies[own] = values[i] == np.arange(own.stop - own.start)[:, None]
            for k, masses in enumerate(posteriors[some].T * weights[some]):
                deviations = np.where(seen, values - self.means[k][:, None], 0)
                sums["masses"][k] += seen * masses @ seen.T
                sums["products"][k] += deviations * masses @ deviations.T
                sums["squares"][k] += deviations**2 * masses @ seen.T
                sums["counts"][k] += dummies * masses @ dummies.T
        return sums

    def discrete(self, sums: dict[str, Array], i: int, j: int, by_class: bool) -> dict[str, Any]:
        observed = sums["counts"][:, self._dummies[i], self._dummies[j]]
        expected = np.einsum(
            "k,ka,kb->kab", sums["masses"][:, i, j], self.tables[i], self.tables[j]
        )
        if not by_class:
            observed, expected = observed.sum(axis=0)[None], expected.sum(axis=0)[None]
        return {
            "measure": "cramers_v",
            "observed": _cramers_v(observed),
            "expected": _cramers_v(expected) * (not by_class),
            "statistic": np.where(observed.any(axis=(1, 2)), _pearson(observed, expected), np.nan),
            "df": (observed.shape[1] - 1) * (observed.shape[2] - 1),
        }

    def correlated(self, sums: dict[str, Array], i: int, j: int, by_class: bool) -> dict[str, Any]:
        masses, squares = sums["masses"][:, i, j], sums["squares"]
        model = masses * self.covariances[:, [i, i, j], [j, i, j]].T
        moments = np.vstack([sums["products"][:, i, j], squares[:, i, j], squares[:, j, i], model])
        if not by_class:
            moments, masses = moments.sum(axis=1, keepdims=True), masses.sum(keepdims=True)
        tested = i in self.continuous and j in self.continuous
        with np.errstate(all="ignore"):
            observed, expected = moments[::3] / np.sqrt(moments[1::3] * moments[2::3])
            gap = np.arctanh(np.clip(observed, -1, 1)) - np.arctanh(expected)
        return {
            "measure": "correlation",
            "observed": observed,
            "expected": expected if tested else 0.0,
            "statistic": np.where(tested & (masses > 3), gap**2 * (masses - 3), np.nan),
            "df": 1 if tested else np.nan,
        }


def _pearson(observed: Array, expected: Array) -> Array:
    return np.asarray(((observed - expected) ** 2 / np.maximum(expected, 1e-300)).sum(axis=(1, 2)))


def _cramers_v(counts: Array) -> Array:
    shares = counts / np.maximum(counts.sum(axis=(1, 2), keepdims=True), 1e-300)
    apart = shares.sum(axis=2, keepdims=True) * shares.sum(axis=1, keepdims=True)
    return np.asarray(np.sqrt(_pearson(shares, apart) / (min(counts.shape[1:]) - 1)))
