"""What class membership depends on: group classes and covariates."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from latentia.arrays import Array
from latentia.data.frames import is_filled
from latentia.data.missing import without_codes
from latentia.data.numbers import as_numbers
from latentia.errors import one_of
from latentia.plots import readings, style
from latentia.plots.registry import Plots

_AVERAGED_ROWS = 500
_CONTEXTS = ("group_class", "previous_class", "from_class", "occasion")


def kinds(model: Any) -> Plots:
    """The membership plots of a model whose cases are independent or grouped."""
    parts = set(model.table("estimates")["part"])
    found: Plots = {}
    if "share_by_group_class" in parts and len(model.group_class_shares_) > 1:
        found["prevalence"] = prevalence
    if "coefficient" in parts and "covariates" in model.encoding_.designs:
        found |= {"covariate": covariate, "odds_ratios": odds_ratios} if _several(model) else {}
    return found


def _several(model: Any) -> bool:
    return len(model.class_names_) > 1


def prevalence(model: Any, *, ax: Axes | None = None) -> Figure:
    """The class shares within each group class, with their intervals."""
    table, groups = model.parameters(), model.group_class_shares_
    own, count = table[table["part"] == "share_by_group_class"], len(model.class_names_)
    estimate, lower, upper = own[["estimate", "lower", "upper"]].to_numpy().T.reshape(3, -1, count)
    figure, ax = style.panel(ax, height=3.4)
    for k in range(count):
        places = np.arange(len(groups)) + style.dodge(k, count, 0.8)
        ax.bar(places, estimate[:, k], 0.72 / count, color=style.color(k), alpha=0.55)
        ax.vlines(places, lower[:, k], upper[:, k], style.INK, linewidth=0.9)
        ax.plot(places, estimate[:, k], linestyle="", **style.look(k))
    ax.set_xticks(range(len(groups)), [f"{h + 1} ({s:.0%})" for h, s in enumerate(groups)])
    ax.set(xlabel="Group class (share of the groups)", ylabel="Share of its members")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="y")
    style.legend(ax, readings.legend_labels(model))
    return figure


def covariate(
    model: Any, *, ax: Axes | None = None, variables: Any = None, data: Any = None
) -> Figure:
    """Class probabilities against each covariate, averaged over the sample's other covariates and
    over the group classes."""
    design = model.encoding_.designs["covariates"]
    names = readings.chosen(variables, design.columns, 6)
    frame, weights = _covariates_of_members(model, data)
    picks, chances = np.arange(len(frame)), weights / weights.sum()
    if len(frame) > _AVERAGED_ROWS:
        picks = np.random.default_rng(0).choice(len(frame), _AVERAGED_ROWS, p=chances)
        chances = np.full(_AVERAGED_ROWS, 1 / _AVERAGED_ROWS)
    figure, axes = style.panels(len(names), ax, height=3 if len(names) < 3 else 2.4)
    for own, name in zip(axes, names, strict=True):
        if levels := design.categories.get(name):
            grid, x = pd.Series(levels.values), np.arange(len(levels.values))
            crowded = sum(map(style.text_width, levels.labels)) > 60 // min(len(names), 3)
            texts = [style.label(text, 14) for text in levels.labels]
            own.set_xticks(x, texts, rotation=90 * crowded)
            own.set_xlim(-0.4, len(x) - 0.6)
        else:
            values = as_numbers(frame[name])
            distinct = np.unique(values)
            ends = np.quantile(values, [0.005, 0.995])
            x = distinct if len(distinct) <= 12 else np.linspace(ends[0], ends[1], 33)
            grid = pd.Series(x)
        for k, curve in enumerate(_margins(model, frame.iloc[picks], chances, name, grid).T):
            line = ":" if levels else "-"
            own.plot(x, curve, linestyle=line, markevery=1 + 3 * (len(x) > 12), **style.look(k))
        title = style.label(readings.described(model, name), 78 // min(len(names), 3))
        own.set(xlabel=title, ylim=(0, 1))
        own.grid(axis="y")
    axes[0].set_ylabel("Probability of the class")
    style.legend(axes[0], readings.legend_labels(model))
    return figure


def _covariates_of_members(model: Any, data: Any) -> tuple[pd.DataFrame, Array]:
    """One row and one weight for each case, or in a panel for each person. Of several rows, the
    earliest that has a covariate gives its value."""
    encoded, names = model._data("This plot", data), model.encoding_.designs["covariates"].columns
    sample, cases = encoded.sample, encoded.case_of_row
    owners, weights = cases, sample.case_weights
    if model._fit_model.structure.choices[0].on_units:
        owners, weights = encoded.unit_of_row, sample.weights
    rows = np.argsort(np.where(cases < 0, sample.n_cases, cases), kind="stable")
    rows = rows[np.append(weights, 0)[owners[rows]] > 0]
    known = without_codes(encoded.frame, model.missing, names)
    filled = pd.DataFrame({name: known[name].where(is_filled(known[name])).array for name in names})
    firsts = filled.iloc[rows].groupby(owners[rows]).first()
    return firsts, weights[firsts.index]


def _margins(
    model: Any, frame: pd.DataFrame, chances: Array, name: str, grid: "pd.Series[Any]"
) -> Array:
    """Grid by classes: the mean probabilities if everyone had each value of the covariate."""
    repeated = frame.iloc[np.tile(np.arange(len(frame)), len(grid))].reset_index(drop=True)
    repeated[name] = grid.repeat(len(frame)).array
    matrix = model.encoding_.designs["covariates"].matrix(repeated)
    structure = model._fit_model.structure
    theta = structure.thetas(model._fit_model.split(model._fit_solution.theta)[-1])[0]
    groups = model.group_class_shares_ if structure.n_group_classes > 1 else [1.0]
    mixed = sum(
        share * structure.choices[0].probabilities(theta, matrix, np.full(len(matrix), h))
        for h, share in enumerate(groups)
    )
    return np.asarray(chances @ np.reshape(mixed, (len(grid), len(frame), -1)))


def odds_ratios(
    model: Any, *, ax: Axes | None = None, baseline: Any = None, part: str = "coefficient"
) -> Figure:
    """The covariates' odds ratios against the baseline class, with their intervals."""
    table = model.parameters(baseline=baseline)
    logits = [name for name in table["part"].unique() if name.endswith("coefficient")]
    own = table[
        (table["part"] == one_of("part", part, logits)) & (table["variable"] != "Intercept")
    ]
    grouped = part == "group_coefficient"
    outcome = "group_class" if grouped else "class"
    names = list(range(1, len(model.group_class_shares_) + 1)) if grouped else model.class_names_
    contexts = [name for name in _CONTEXTS if name in own and name != outcome]
    rows = [
        style.label(readings.term_label(model, row["variable"]), 36)
        + "".join(f", {c.replace('_', ' ')} {row[c]}" for c in contexts if pd.notna(row[c]))
        for row in own.to_dict("records")
    ]
    keys = own[["variable", *contexts]].astype(object).fillna("").astype(str).agg("|".join, axis=1)
    places = pd.factorize(keys)[0]
    labels = [rows[i] for i in np.unique(places, return_index=True)[1]]
    shown = [k for k, name in enumerate(names) if (own[outcome] == name).any()]
    figure, ax = style.panel(ax, height=len(labels) * min(0.2 + 0.1 * len(shown), 1) + 1.2)
    separated = any(problem.kind == "separation" for problem in model.problems_)
    if separated:
        ax.set_title("Not shown: a covariate separates the classes, so the ratios are not valid.")
    values = (
        np.full((len(own), 3), np.nan)
        if separated
        else np.exp(own[["estimate", "lower", "upper"]].to_numpy(float).clip(-30, 30))
    )
    for i, k in enumerate(shown):
        mine = (own[outcome] == names[k]).to_numpy(bool)
        y = places[mine] + style.dodge(i, len(shown), 0.7)
        ax.hlines(y, values[mine, 1], values[mine, 2], style.color(k))
        ax.plot(values[mine, 0], y, linestyle="", **style.look(k))
    ax.axvline(1, color=style.MUTED, linewidth=0.8)
    ax.set_yticks(range(len(labels)), labels)
    ax.set(xscale="log", xlabel="Odds ratio", ylim=(len(labels) - 0.5, -0.5))
    titles = style.class_labels(names, noun="Group class" if grouped else "Class")
    if others := [title for k, title in enumerate(titles) if k not in shown]:
        ax.set_xlabel(f"Odds ratio against {' '.join(others[0].split())}")
    style.legend(ax, [titles[k] for k in shown], [Line2D([], [], **style.look(k)) for k in shown])
    return figure
