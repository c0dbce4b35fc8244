"""Fit a model to each of several imputed data sets, and pool by Rubin's rules."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import clone

from latentia.analysis.tabled import Tabled, printable
from latentia.arrays import Array
from latentia.data.frames import as_frame
from latentia.data.layout import read_ids
from latentia.engine.progress import Progress
from latentia.errors import FitError, InputError, listing, one_of, positive_number
from latentia.estimators.inferential import InferentialMixture
from latentia.estimators.summary import Summary
from latentia.inference.alignment import Landmarks, align
from latentia.inference.wald import intervals, p_values

_Map = Callable[[Array], Array]
# For each link: the function, its inverse and its derivative.
_LINKS: dict[str, tuple[_Map, _Map, _Map]] = {
    "logit": (special.logit, special.expit, lambda p: 1 / (p * (1 - p))),
    "log": (np.log, np.exp, lambda v: 1 / v),
    "fisher": (np.arctanh, np.tanh, lambda r: 1 / (1 - r * r)),
}
_OUTCOME_LINKS = {"probability": "logit", "variance": "log"}


@dataclass(frozen=True, repr=False, eq=False)
class Pooled(Tabled):
    """The result of `pool_imputations`.

    Its tables are the pooled "parameters", each of the "imputations"' own, and their "fits".
    """

    models: list[Any]
    """The fit to each data set, with its classes in the order of the first's."""

    def parameters(self) -> pd.DataFrame:
        """One row per pooled estimate, with its `df` and its share of `missing_information`."""
        return self.table("parameters")

    def summary(self) -> Summary:
        """The pooled estimates, warnings first."""
        table = self.parameters().query("part != 'threshold'")
        return Summary(
            "Pooled imputations", self.warnings(), self.facts, {"Estimates": printable(table)}
        )


def pool_imputations(
    model: Any,
    datasets: Any,
    *,
    imputation: str | None = None,
    analysis: Callable[[Any], Any] | None = None,
    scale: str = "natural",
    level: float | None = None,
) -> Pooled:
    """Fit `model` to each completed data set, match the classes to the first fit's, and pool.

    Parameters
    ----------
    model
        An estimator whose keywords describe the model; it is copied, and left as it is.
    datasets, imputation
        A list of two or more frames; or one long frame, and its column that tells them apart.
    analysis
        A function of each fit, such as `lambda fit: three_step(fit, covariates="age")`. The
        `parameters()` of its results are pooled in place of the fits' own.
    scale
        "natural", or "link" to pool probabilities as logits, variances as logs and correlations
        on Fisher's scale, which keeps their intervals in range.
    level
        The coverage of intervals; by default the model's.

    Examples
    --------
    >>> from latentia import LatentClassModel
    >>> completed = [pd.DataFrame({"x": [1.0, 2.0, 4.0, 5.0, last]}) for last in (2.0, 3.0, 4.0)]
    >>> pooled = pool_imputations(LatentClassModel(1, continuous=["x"]), completed)
    >>> pooled.parameters().query("part == 'mean'")["estimate"].round(6).tolist()
    [3.0]
    """
    if not isinstance(model, InferentialMixture):
        raise InputError(f"pool_imputations needs a likelihood model, not {type(model).__name__}.")
    on_links = one_of("scale", scale, ("natural", "link")) == "link"
    level = positive_number("level", model.level if level is None else level, below=1)
    frames = _completed(datasets, imputation)
    fits, results = dict[Any, Any](), dict[Any, Any]()
    with Progress(f"Fitting {len(frames)} imputations", model.progress) as bar:
        for name, frame in frames.items():
            try:
                fits[name] = _fit(model, frame, next(iter(fits.values()), None))
                results[name] = fits[name] if analysis is None else analysis(fits[name])
            except InputError as error:
                raise type(error)(f"Imputation {name} cannot be pooled. {error}") from error
            bar.update(len(fits) / len(frames))
    first = next(iter(fits.values()))
    tables = {name: own.parameters() for name, own in results.items()}
    labels = _common_labels(tables)
    known = first._fit_model.estimates(first._fit_solution.theta, first._fit_solution.stats)
    by_part = _OUTCOME_LINKS | {rows.part: rows.link for rows in known}
    links = np.array([by_part.get(part, "identity") for part in labels["part"]])
    figures = _pooled(list(tables.values()), links, on_links, first._design().df, level)
    notes = list(
        dict.fromkeys(m for own in [*fits.values(), *results.values()] for m in own.warnings())
    )
    fit_rows = {name: own.table("fit") for name, own in fits.items()}
    found = {
        "parameters": labels.assign(**figures),
        "imputations": _long(tables),
        "fits": _long(fit_rows),
    }
    facts = {
        "Imputations": str(len(fits)),
        "n": f"{first.n_obs_:,}",
        "Pooled on": f"the {scale} scale",
        "Intervals": f"{100 * level:g}%",
    }
    return Pooled(facts, found, notes, list(fits.values()))


def _completed(datasets: Any, imputation: str | None) -> dict[Any, Any]:
    """The data sets by name."""
    several = isinstance(datasets, list | tuple | Mapping)
    if several == (imputation is not None):
        raise InputError(
            "Give a list of completed data sets, or one long frame together with imputation=, the"
            " column that tells them apart."
        )
    if imputation is None:
        frames = dict(datasets if isinstance(datasets, Mapping) else enumerate(datasets, 1))
    else:
        long = as_frame(datasets)
        codes, names = read_ids(long, imputation, "imputation")
        frames = {name: long[codes == i].drop(columns=imputation) for i, name in enumerate(names)}
        gaps = {name: int(own.isna().to_numpy().sum()) for name, own in frames.items()}
        if gaps.get(0, 0) > min(gaps.values()):
            raise InputError(
                f"The rows with {imputation!r} 0 have more missing values than the others, so they"
                " look like the original data and not an imputation. Drop them."
            )
    if len(frames) < 2:
        raise InputError(f"Pooling needs at least 2 completed data sets, not {len(frames)}.")
    return frames


def _fit(model: Any, frame: Any, first: Any) -> Any:
    """A sound fit whose classes and group classes are in the order of the `first`."""
    fit = clone(model).set_params(progress=False).fit(frame)
    for problem in fit.problems_:
        if problem.fatal:
            raise FitError(problem.message)
    if first is None:
        return fit
    if fit.n_obs_ != first.n_obs_:
        raise InputError(
            f"It has n = {fit.n_obs_:,}, but the first has {first.n_obs_:,}. Every data set must"
            " hold the same respondents, with the same values filled in."
        )
    _common_labels({"the first": first._estimates(), "this one": fit._estimates()})
    target = Landmarks.of(first._fit_model, first._fit_solution.theta, first._fit_solution.stats)
    own, source = fit._fit_solution, fit._source(fit._data("Pooling"))
    theta, stats = align(fit._fit_model, source, own.theta, own.stats, target)
    fit._adopt(fit.encoding_, fit._fit_model, replace(own, theta=theta, stats=stats))
    fit._diagnose()
    return fit


def _common_labels(tables: Mapping[Any, pd.DataFrame]) -> pd.DataFrame:
    """The columns that say what each row estimates, which must be the same in all tables."""
    (one, first), *others = (
        (n, own.iloc[:, : list(own).index("estimate")]) for n, own in tables.items()
    )
    for other, labels in others:
        if not labels.equals(first):
            odd = pd.concat([first, labels]).astype(str).drop_duplicates(keep=False)
            raise InputError(
                f"The imputations ({one} and {other}) do not have the same parameters, in"
                f" {listing(odd['variable'].dropna().unique())}. Every category must occur in every"
                " data set; merge rare ones, or round imputed categories."
            )
    return first


def _long(tables: Mapping[Any, pd.DataFrame]) -> pd.DataFrame:
    joined: pd.DataFrame = pd.concat(tables, names=["imputation"])
    return joined.reset_index(0).reset_index(drop=True)


def _pooled(
    tables: list[pd.DataFrame], links: Array, on_links: bool, complete_df: float, level: float
) -> dict[str, Any]:
    """The table's columns of figures. An estimate that lacks an error anywhere gets none."""
    estimates, errors = (
        np.array([own[name] for own in tables], float) for name in ("estimate", "std_error")
    )
    notes = pd.concat([own["note"] for own in tables], axis=1).bfill(axis=1).iloc[:, 0]
    errors[:, notes.notna().to_numpy()] = np.nan
    scales = np.where(on_links & notes.isna().to_numpy(), links, "identity")
    for link, (there, _, slope) in _LINKS.items():
        own = scales == link
        errors[:, own] *= slope(estimates[:, own])
        estimates[:, own] = there(estimates[:, own])
    estimate, error, df, missing = rubin(estimates, errors, complete_df)
    tests = np.where(np.isin(links, ["identity", "fisher"]), p_values(estimate, error, df), np.nan)
    for link, (_, back, slope) in _LINKS.items():
        own = scales == link
        estimate[own] = back(estimate[own])
        error[own] /= slope(estimate[own])
    lower, upper = intervals(estimate, error, scales, level, df)
    return {
        "estimate": estimate, "std_error": error, "lower": lower, "upper": upper, "p_value": tests,
        "df": df, "missing_information": missing, "note": notes,
    }  # fmt: skip


def rubin(estimates: Array, errors: Array, complete_df: float) -> tuple[Array, Array, Array, Array]:
    """From imputations by parameters: the estimate, its error, df and the missing information.

    With the finite `complete_df` of a survey design, df is that of Barnard and Rubin (1999).
    """
    count, within = len(estimates), np.square(errors).mean(axis=0)
    between = (1 + 1 / count) * (estimates - estimates[0]).var(axis=0, ddof=1)
    share = between / (within + between)
    inverse = share**2 / (count - 1)
    if np.isfinite(complete_df):
        inverse += (complete_df + 3) / ((complete_df + 1) * complete_df * (1 - share))
    with np.errstate(divide="ignore"):
        df = 1 / inverse
    return estimates.mean(axis=0), np.sqrt(within + between), df, share + (1 - share) * 2 / (df + 3)
