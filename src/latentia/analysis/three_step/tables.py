"""Tables of estimates and tests, from a solved third step and its covariance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia.analysis.three_step.outcomes import Outcome
from latentia.analysis.three_step.request import Request
from latentia.analysis.three_step.solved import Solved
from latentia.analysis.three_step.subjects import Subjects
from latentia.analysis.three_step.uncertainty import StepErrors
from latentia.arrays import Array
from latentia.data.formulas import Design
from latentia.estimators.tables import CLASS_COLUMNS, estimates_table, with_class_names
from latentia.inference.uncertainty import BOUNDARY, WITHHELD
from latentia.inference.wald import adjusted, intervals, p_values, wald_test
from latentia.numerics.simplex import AT_BOUND

IMPOSSIBLE = "out of range"


@dataclass(frozen=True)
class Analysis:
    """The tables of one third step, with class numbers."""

    tables: dict[str, pd.DataFrame]
    warnings: list[str]


def _with_errors(
    table: pd.DataFrame, variances: Array, links: Array | str, level: float, df: float
) -> pd.DataFrame:
    estimates = table["estimate"].to_numpy()
    errors = np.sqrt(np.where(variances > 0, variances, np.nan))
    lower, upper = intervals(estimates, errors, links, level, df)
    return table.assign(std_error=errors, lower=lower, upper=upper)


def _tested(table: pd.DataFrame, df: float) -> pd.DataFrame:
    return table.assign(
        p_value=p_values(table["estimate"].to_numpy(), table["std_error"].to_numpy(), df)
    )


def _notes(reasons: Mapping[str, Any]) -> Any:
    notes = np.select([np.asarray(own) for own in reasons.values()], list(reasons), "")
    return pd.Series(notes, dtype="str").mask(notes == "")


def _overview(kind: str, variable: str, method: str, counts: tuple[int, int]) -> pd.DataFrame:
    row = {"kind": kind, "variable": variable, "method": method}
    return pd.DataFrame([row | {"n_obs": counts[0], "n_left_out": counts[1]}])


def of_covariates(
    solved: Solved, errors: StepErrors, designs: Mapping[str, Design], counts: tuple[int, int]
) -> Analysis:
    """Coefficients, odds ratios and a joint test for each covariate. `designs` are by option."""
    covariance, request, df = errors.covariance(solved), errors.request, errors.design.df
    table = estimates_table(solved.estimates)
    table = _tested(_with_errors(table, np.diag(covariance), "identity", request.level, df), df)
    table["note"] = _notes({WITHHELD: table["std_error"].isna()})
    slopes, tests = table[table["variable"] != "Intercept"], []
    for part, rows in slopes.groupby("part", sort=False):
        key = str(part).replace("second_order", "transition").replace("coefficient", "covariates")
        sources = dict(zip(designs[key].terms, designs[key].sources, strict=True))
        for source, terms in rows.groupby(rows["variable"].map(sources), sort=False):
            places = terms.index.to_numpy()
            test = wald_test(terms["estimate"].to_numpy(), covariance[np.ix_(places, places)], df)
            tests.append({"part": part, "variable": source, **test})
    odds = slopes.reset_index(drop=True).drop(columns="level")
    with np.errstate(over="ignore"):
        odds[["estimate", "lower", "upper"]] = np.exp(odds[["estimate", "lower", "upper"]])
    odds["estimate"] = odds["estimate"].mask(bool(solved.warnings) & odds["note"].notna())
    odds["std_error"] *= odds["estimate"]
    formulas = "; ".join(request.formulas.values())
    found = {
        "analyses": _overview("covariates", formulas, request.covariate_method, counts),
        "coefficients": table,
        "odds_ratios": odds,
        "covariate_tests": pd.DataFrame(tests),
    }
    return Analysis(found, solved.warnings)


def of_outcome(
    solved: Solved,
    errors: StepErrors,
    outcome: Outcome,
    subjects: Subjects,
    counts: tuple[int, int],
) -> Analysis:
    """An outcome's estimates by state, their differences, and the test that there are none."""
    covariance, request, df = errors.covariance(solved), errors.request, errors.design.df
    name, table = outcome.name, estimates_table(solved.estimates)
    table["estimate"] += outcome.centre * (table["part"] == "mean")
    values, shares = table["estimate"].to_numpy(), (table["part"] == "probability").to_numpy()
    room = np.where(shares, np.minimum(values, 1 - values), values)
    bound = shares & (np.abs(room) <= AT_BOUND)
    impossible = (room < 0) & ~bound & (table["part"] != "mean").to_numpy()
    links = np.repeat(
        [own.link for own in solved.estimates], [own.values.size for own in solved.estimates]
    )
    table = _with_errors(
        table, np.where(bound, np.nan, np.diag(covariance)), links, request.level, df
    )
    table.loc[impossible, ["lower", "upper"]] = np.nan
    table["note"] = _notes(
        {IMPOSSIBLE: impossible, BOUNDARY: bound, WITHHELD: table["std_error"].isna()}
    )
    usable = np.where(table["note"].isna(), 1.0, np.nan)
    covariance = covariance * np.outer(usable, usable)
    places = np.arange(len(table)).reshape(subjects.n_states, -1)
    if shares.all():
        overall = _logit_test(values, covariance, places, df)
        compared = places[:, int(places.shape[1] == 2) :]
    else:
        overall, compared = _mean_test(values, covariance, places[:, 0], df), places[:, :1]
    warnings = [
        f"The BCH estimate of a {what} of {name!r} is {how} in {subjects.describe(states)}: the"
        " classes overlap too much for so few cases. It is shown as it is, with no interval or"
        " test; try method='ML'."
        for what, how in [("share", "outside 0 to 1") if shares.all() else ("variance", "negative")]
        if (states := impossible[places].sum(axis=1) > 0).any()
    ]
    found = {
        "analyses": _overview("outcome", name, request.outcome_method, counts),
        "outcomes": table,
        "outcome_tests": pd.DataFrame([{"variable": name, **overall}]),
        "pairwise": _differences(table, covariance, compared, request, df),
    }
    return Analysis(found, solved.warnings + warnings)


def _mean_test(values: Array, covariance: Array, places: Array, df: float) -> dict[str, float]:
    contrasts = np.diff(np.eye(len(places)), axis=0)
    spread = contrasts @ covariance[np.ix_(places, places)] @ contrasts.T
    return wald_test(contrasts @ values[places], spread, df)


def _logit_test(values: Array, covariance: Array, places: Array, df: float) -> dict[str, float]:
    """That every log odds ratio of states by categories is zero."""
    across, within = (np.diff(np.eye(size), axis=0) for size in places.shape)
    contrasts, shares = np.kron(across, within), np.where(values > 0, values, np.nan)
    slopes = contrasts / shares
    return wald_test(contrasts @ np.log(shares), slopes @ covariance @ slopes.T, df)


def _differences(
    table: pd.DataFrame, covariance: Array, places: Array, request: Request, df: float
) -> pd.DataFrame:
    """Each state less each later one, for every column of `places`."""
    first, second = (places[own].T.ravel() for own in np.triu_indices(len(places), 1))
    columns = [name for name in ("from_class", request.latent) if name in table]
    values, labels = table["estimate"].to_numpy(), table[["part", "variable", "level", *columns]]
    others = labels[columns].iloc[second].add_prefix("other_")
    pairs = pd.concat([own.reset_index(drop=True) for own in (labels.iloc[first], others)], axis=1)
    pairs["estimate"] = values[first] - values[second]
    variances = (
        covariance[first, first] + covariance[second, second] - 2 * covariance[first, second]
    )
    pairs = _tested(_with_errors(pairs, variances, "identity", request.level, df), df)
    if request.adjust is not None:
        pairs["adjusted_p_value"] = adjusted(pairs["p_value"].to_numpy(), request.adjust)
    return pairs


def stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Tables one below the other, with their labels before their figures."""
    if len(tables) == 1:
        return tables[0].copy()
    table = pd.concat(tables, ignore_index=True)
    if "estimate" not in table:
        return table
    labels = [name for own in tables for name in own.columns[: list(own).index("estimate")]]
    return table[list(dict.fromkeys([*labels, *table.columns]))]


def named(table: pd.DataFrame, request: Request) -> pd.DataFrame:
    """The table with the user's names for the classes."""
    if not any(isinstance(name, str) for name in request.class_names):
        return table
    others = [f"other_{name}" for name in CLASS_COLUMNS if f"other_{name}" in table]
    renamed = with_class_names(
        table[others].rename(columns=lambda name: name.removeprefix("other_")), request.class_names
    )
    return with_class_names(table, request.class_names).assign(
        **{f"other_{name}": own for name, own in renamed.items()}
    )
