"""Fit a grid of models and compare them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from latentia.analysis.class_tests import chosen_tests, class_test_columns
from latentia.analysis.summarised import Summarised
from latentia.data.frames import aligned_column
from latentia.data.layout import Encoded
from latentia.data.partitions import is_partitioned
from latentia.engine.draws import run_draws
from latentia.engine.progress import Progress
from latentia.engine.tasks import cluster_threads
from latentia.errors import FitError, InputError, listing, one_of, warn, whole_number
from latentia.estimators.base import MOST_CLASSES
from latentia.estimators.described import DescribedMixture
from latentia.estimators.presented import Presented
from latentia.estimators.summary import Summary
from latentia.measurement.covariance import CODES

CRITERIA = ("aic", "aic3", "kic", "bic", "sabic", "caic", "icl", "clc", "awe")
COVARIANCE_CODES = CODES
MOST_CANDIDATES = 2_000
# Keywords that change the model but neither the rows used nor their scale, so that fits compare.
_GRID_KEYWORDS = (
    "n_group_classes", "covariance", "count_family", "dispersion", "covariate_effects",
    "transitions", "transition_effects", "measurement", "order", "stayers", "rank",
    "random_covariance", "residual",
)  # fmt: skip
_LOW_POSTERIOR = 0.8


@dataclass(repr=False)
class Enumeration(Presented, Summarised):
    """The result of `enumerate_classes`."""

    table: pd.DataFrame
    """One row per candidate. Only those with `status` "ok" can win; `note` says why not."""
    models: list[Any]
    """The fitted estimator of each row, or None where it failed."""
    keys: list[str]
    """The columns of `table` that tell the candidates apart."""
    n_bootstrap: int | None = None
    """The draws of each bootstrap test, if they were given."""

    family = "enumeration"

    @property
    def best(self) -> Any:
        """The fitted estimator with the lowest BIC."""
        return self.best_by("bic")

    def best_by(self, criterion: str) -> Any:
        """The sound fit with the lowest value of a criterion."""
        return self.models[self.best_row(criterion)]

    def best_row(self, criterion: str = "bic") -> int:
        """That fit's row in `table`. Numbers of group classes are compared with n = groups."""
        one_of(
            "criterion",
            criterion,
            [
                name
                for name in self.table.columns
                if name.split("_")[0] in CRITERIA and name != "bic_weight"
            ],
        )
        sound = self.table[self.table["status"] == "ok"]
        if sound.empty:
            raise FitError(f"No candidate is sound. The first: {self.table['note'].iloc[0]}")
        if "n_group_classes" in self.keys and f"{criterion}_groups" in sound:
            others = [key for key in self.keys if key != "n_group_classes"]
            sound = sound.loc[
                sound.groupby(others, dropna=False)[f"{criterion}_groups"].idxmin().to_numpy()
            ]
        return int(sound.index[int(sound[criterion].argmin())])

    def model(self, n_classes: int, **keywords: Any) -> Any:
        """The fit with this many classes and these other grid values."""
        wanted = {"n_classes": n_classes} | {
            one_of("keyword", k, self.keys): v for k, v in keywords.items()
        }
        rows = self.table.index[
            np.all([self.table[key] == value for key, value in wanted.items()], axis=0)
        ]
        if len(rows) != 1:
            raise InputError(
                f"{len(rows)} candidates match {wanted}; choose one by {listing(self.keys)}."
            )
        if self.models[rows[0]] is None:
            raise FitError(str(self.table["note"][rows[0]]))
        return self.models[rows[0]]

    def series(self) -> list[pd.DataFrame]:
        """The rows in runs that differ only in the number of classes, which ascends."""
        others = self.keys[1:]
        runs = (
            [rows for _, rows in self.table.groupby(others, sort=False, dropna=False)]
            if others
            else [self.table]
        )
        return [rows.sort_values("n_classes") for rows in runs]

    def choices(self) -> pd.DataFrame:
        """For each criterion, the candidate that it prefers and the knee of that one's series: the
        class count furthest below the line from the first to the last."""
        rows = []
        for criterion in CRITERIA:
            best = self.best_row(criterion)
            run = next(run[run["status"] == "ok"] for run in self.series() if best in run.index)
            counts, values = run["n_classes"].to_numpy(), run[criterion].to_numpy()
            below = np.interp(counts, counts[[0, -1]], values[[0, -1]]) - values
            knee = counts[below.argmax()] if below.max() > 1e-6 else None
            rows.append(
                {"criterion": criterion, **dict(self.table.loc[best, self.keys]), "knee": knee}
            )
        return pd.DataFrame(rows).astype({"knee": "Int64"})

    def changes(self) -> pd.DataFrame:
        """The change in each criterion from the next smaller class count."""
        columns = ["log_likelihood", *CRITERIA]
        return pd.concat(
            [run[self.keys].join(run[columns].diff()).iloc[1:] for run in self.series()]
        )

    def tree(self) -> pd.DataFrame:
        """The share of all cases that flows from each class to each class of the next solution."""
        flows = []
        for run in self.series():
            for (_, few), (row, many) in pairwise(
                (i, self.models[i]) for i in run.index if self.models[i]
            ):
                encoded = many._data("The class tree")
                weights = encoded.sample.case_weights / encoded.sample.case_weights.sum()
                joint = (
                    few._posteriors(few._data("The class tree")).classes.T * weights
                ) @ many._posteriors(encoded).classes
                keys = dict(self.table.loc[row, self.keys]) | {"from_n_classes": few.n_classes}
                flows += [
                    keys | {"from_class": a + 1, "class": b + 1, "share": v}
                    for (a, b), v in np.ndenumerate(joint)
                ]
        return pd.DataFrame(flows)

    def warnings(self, criterion: str = "bic") -> list[str]:
        """What deserves a look in the comparison and in the chosen fit."""
        table, found = self.table, []
        for row in table.index[table["status"] != "ok"]:
            which = ", ".join(f"{key}={table[key][row]}" for key in self.keys)
            found.append(
                f"The candidate with {which} is set aside ({table['status'][row]})."
                f" {table['note'][row]}"
            )
        if not (table["status"] == "ok").any():
            return found
        best, counts = table.loc[self.best_row(criterion)], table["n_classes"]
        if counts.nunique() > 1 and best["n_classes"] in {counts.max(), counts.min()} - {1}:
            found.append(
                f"{criterion.upper()} is lowest at {best['n_classes']} classes, the edge of the"
                " range tried; widen the range."
            )
        if best["lowest_average_posterior"] < _LOW_POSTERIOR:
            found.append(
                "In the chosen fit a class has an average posterior of"
                f" {best['lowest_average_posterior']:.2f}, so its members are uncertain."
            )
        return found + [problem.message for problem in self.best_by(criterion).problems_]

    def summary(self) -> Summary:
        """The fit table with its main columns."""
        main = [
            "n_parameters",
            "log_likelihood",
            "aic",
            "bic",
            "sabic",
            "entropy",
            "smallest_share",
        ]
        tests = [name for name in self.table.columns if name.endswith(("_p_value", "rand_index"))]
        shown = self.table.reindex(columns=[*self.keys, *main, *tests, "n_replicated", "status"])
        sound = (self.table["status"] == "ok").any()
        facts = (
            {"Lowest BIC": ", ".join(f"{k}={self.table[k][self.best_row()]}" for k in self.keys)}
            if sound
            else {}
        )
        return Summary(f"Comparison of {len(shown)} models", self.warnings(), facts, {"Fit": shown})


def enumerate_classes(
    model: DescribedMixture,
    data: Any,
    n_classes: int | Iterable[int] = range(1, 7),
    *,
    tests: str | Iterable[str] = (),
    n_bootstrap: int | None = None,
    truth: Any = None,
    **grid: Any,
) -> Enumeration:
    """Fit `model` with each number of classes, crossed with lists of values for other keywords.

    For example `covariance=["EEI", "VVI"]` (or "all" for the 14 structures) or
    `n_group_classes=range(1, 4)`. A candidate that fails keeps its row, with the reason.
    `tests` ("lmr", "bootstrap" or both) adds the p-values of each fit against one class fewer;
    `n_bootstrap` defaults to the model's. `truth`, a column or one label per row, adds each fit's
    unweighted adjusted Rand index against those known groups.

    >>> from latentia import LatentClassModel
    >>> rng = np.random.default_rng(0)
    >>> data = pd.DataFrame({"x": np.r_[rng.normal(0, 1, 200), rng.normal(6, 1, 100)]})
    >>> model = LatentClassModel(continuous=["x"], covariance="EEI", random_state=0)
    >>> enumerate_classes(model, data, range(1, 4)).best.n_classes
    2
    """
    if not isinstance(model, DescribedMixture):
        raise InputError(
            f"enumerate_classes compares likelihood models; {type(model).__name__} is not one."
        )
    axes, tests = _axes(model, n_classes, grid), chosen_tests(model, tests, n_bootstrap)
    candidates = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    whole_number("The number of candidates", len(candidates), 1, MOST_CANDIDATES)
    if is_partitioned(data) and (tests or truth is not None):
        raise InputError(
            f"`{'tests' if tests else 'truth'}` needs the data in memory; leave it out, or read"
            " them with read_table or compute()."
        )
    reader = model.__sklearn_clone__().set_params(**candidates[0])
    encoded = reader._encode_anywhere(data)
    known = None if truth is None else aligned_column(encoded.frame, truth, "truth")
    with Progress(f"Fitting {len(candidates)} models", model.progress) as bar:
        fits = _fit_all(reader, candidates, encoded, bar.update)
    if isinstance(fits[0], InputError) and all(isinstance(fit, InputError) for fit in fits):
        raise fits[0]
    result = Enumeration(
        _table(candidates, fits),
        [None if isinstance(f, InputError) else f for f in fits],
        list(axes),
        n_bootstrap,
    )
    if tests:
        columns = class_test_columns(result.models, result.series(), tests, n_bootstrap)
        result.table = result.table.join(columns)
    if known is not None:
        result.table["adjusted_rand_index"] = [_agreement(fit, known) for fit in result.models]
    for message in result.warnings():
        warn(message)
    return result


def _agreement(fit: Any, known: "pd.Series[Any]") -> float:
    from sklearn.metrics import adjusted_rand_score

    if fit is None or fit.n_classes == 1:
        return np.nan
    codes = np.array([pd.factorize(labels)[0] for labels in (known, fit.labels_)])
    return float(adjusted_rand_score(*codes[:, (codes >= 0).all(axis=0)]))


def _axes(model: DescribedMixture, n_classes: Any, grid: dict[str, Any]) -> dict[str, list[Any]]:
    allowed = [name for name in _GRID_KEYWORDS if name in model.get_params(deep=False)]
    axes = {}
    for name, values in ({"n_classes": n_classes} | grid).items():
        one_of("A grid keyword", name, ["n_classes", *allowed])
        if name == "covariance" and isinstance(values, str) and values == "all":
            values = COVARIANCE_CODES
        axes[name] = (
            list(dict.fromkeys(values))
            if isinstance(values, Iterable) and not isinstance(values, str)
            else [values]
        )
    axes["n_classes"] = [
        whole_number("n_classes", count, 1, MOST_CLASSES) for count in axes["n_classes"]
    ]
    return axes


def _fit_all(
    reader: DescribedMixture, candidates: list[dict[str, Any]], encoded: Encoded, report: Any
) -> list[DescribedMixture | InputError]:
    """One after another; or on a cluster side by side, unless they draw from one generator."""
    seeded = isinstance(reader.random_state, Integral | None)
    if seeded and reader._fit_partitions is None and 0 < cluster_threads() <= len(candidates):
        fits = run_draws(partial(_fit_alone, reader, encoded), candidates, None, report)
        for fit in fits:
            if not isinstance(fit, InputError):
                fit._fit_data, fit.n_jobs = encoded, reader.n_jobs
        return fits
    costs = np.cumsum([0] + [keywords["n_classes"] ** 2 for keywords in candidates])
    return [
        _fit(reader, keywords, encoded, lambda done, a=begin, b=end: report(a + done * (b - a)))
        for keywords, (begin, end) in zip(candidates, pairwise(costs / costs[-1]), strict=True)
    ]


def _fit_alone(
    reader: DescribedMixture, encoded: Encoded, keywords: dict[str, Any]
) -> DescribedMixture | InputError:
    """A worker's fit, on one thread. It comes back without the rows, which the caller has."""
    fit = _fit(reader, keywords | {"n_jobs": 1}, encoded, lambda done: None)
    if not isinstance(fit, InputError):
        fit._fit_data = None
    return fit


def _fit(
    reader: DescribedMixture, keywords: dict[str, Any], encoded: Encoded, report: Any
) -> DescribedMixture | InputError:
    model = reader._sibling(**keywords)
    if isinstance(model.baseline, int) and model.baseline > model.n_classes:
        model.baseline = 1
    try:
        return model._fit_encoded(encoded, report)
    except InputError as error:
        return error


def _table(
    candidates: list[dict[str, Any]], fits: list[DescribedMixture | InputError]
) -> pd.DataFrame:
    rows = []
    for keywords, fit in zip(candidates, fits, strict=True):
        if isinstance(fit, InputError):
            rows.append(keywords | {"converged": False, "status": "failed", "note": str(fit)})
            continue
        rows.append(
            keywords
            | fit._fit_row()
            | {"note": " ".join(p.message for p in fit.problems_ if p.fatal)}
        )
        fit._fit_cache.pop(("posteriors",), None)
    table = pd.DataFrame(
        rows, columns=list(dict.fromkeys(k for row in sorted(rows, key=len)[::-1] for k in row))
    )
    sound = table["bic"].where(table["status"] == "ok")
    odds = np.exp((sound.min() - sound) / 2)
    table.insert(len(table.columns) - 2, "bic_weight", odds / odds.sum())
    return table.astype(
        dict.fromkeys(
            ["n_parameters", "smallest_count", "n_starts", "n_replicated", "n_obs"], "Int64"
        )
    )
