"""Plots that compare the candidates of an enumeration."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from latentia.analysis.enumeration import CRITERIA, Enumeration
from latentia.data.frames import column_names
from latentia.errors import InputError, one_of
from latentia.estimators.indicator_model import IndicatorMixture
from latentia.plots import profiles, readings, style
from latentia.plots.registry import Plots

_MAIN = ("bic", "sabic", "aic", "caic")
_NAMES = {"sabic": "Adjusted BIC"}


def kinds(result: Enumeration) -> Plots:
    """The plots that this enumeration has."""
    plots = (criteria, changes, smallest, selection, entropy, replication, tree)
    found: Plots = {plot.__name__: plot for plot in plots}
    profiled = any(isinstance(model, IndicatorMixture) for model in result.models)
    return found | ({"rivals": rivals} if profiled else {})


def _name(criterion: str) -> str:
    return _NAMES.get(criterion, criterion.upper().replace("_GROUPS", " (groups)"))


def _series_label(result: Enumeration, run: pd.DataFrame) -> str:
    values = {key: run[key].iloc[0] for key in result.keys[1:]}
    return ", ".join(
        value if isinstance(value, str) else f"{key.removeprefix('n_').replace('_', ' ')}: {value}"
        for key, value in values.items()
    )


def _lines(
    result: Enumeration, ax: Axes | None, values: pd.DataFrame, title: str
) -> tuple[Figure, Axes]:
    """A line for each series and each column of `values`, against the number of classes.
    Candidates that are set aside are left out of the lines."""
    figure, ax = style.panel(ax, height=3.4)
    lines, labels = list[Line2D](), []
    for run in result.series():
        for name, own in values.reindex(run.index).astype(float).items():
            sound = own.where(run["status"] == "ok")
            lines += ax.plot(run["n_classes"], sound, **style.look(len(lines)))
            parts = [str(name) * (values.shape[1] > 1), _series_label(result, run)]
            labels.append(", ".join(filter(None, parts)))
    counts = result.table["n_classes"]
    ax.set(xlabel="Number of classes", ylabel=title, xlim=(counts.min() - 0.3, counts.max() + 0.3))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.ticklabel_format(axis="y", style="plain", useOffset=False)
    ax.grid(axis="y")
    if len(lines) > 1:
        style.legend(ax, labels, lines)
    return figure, ax


def _criteria(result: Enumeration, asked: Any) -> list[str]:
    offered = [name for name in result.table if str(name).removesuffix("_groups") in CRITERIA]
    names = [one_of("criteria", name, offered) for name in column_names("criteria", asked)]
    return names or list(_MAIN if len(result.series()) == 1 else _MAIN[:1])


def criteria(result: Enumeration, *, ax: Axes | None = None, criteria: Any = None) -> Figure:
    """Information criteria by the number of classes, with a ring around the choice of each."""
    names = _criteria(result, criteria)
    title = _name(names[0]) if len(names) == 1 else "Criterion"
    values = result.table[names].rename(columns=_name)
    figure, ax = _lines(result, ax, values, f"{title} (lower is better)")
    for name in names if (result.table["status"] == "ok").any() else []:
        best = result.table.loc[result.best_row(name)]
        ax.plot(best["n_classes"], best[name], "o", ms=12, mfc="none", mec=style.INK, mew=0.9)
    return figure


def selection(result: Enumeration, *, ax: Axes | None = None) -> Figure:
    """BIC (solid) and ICL (dashed), with an upright at the choice of each. Of several series,
    each criterion shows its lowest value for each number of classes."""
    figure, ax = style.panel(ax, height=3.4)
    sound = result.table[result.table["status"] == "ok"].groupby("n_classes")
    lines, labels = list[Line2D](), []
    for k, (name, form) in enumerate({"bic": "o-", "icl": "^--"}.items()):
        best = result.table["n_classes"][result.best_row(name)]
        lines += ax.plot(sound[name].min(), form, color=style.color(k))
        lines.append(ax.axvline(best, color=style.color(k), linestyle=(2 * k, (1, 3))))
        labels += [_name(name), f"Lowest {_name(name)}: {best}"]
    ax.set(xlabel="Number of classes", ylabel="Criterion (lower is better)")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.ticklabel_format(axis="y", style="plain", useOffset=False)
    style.legend(ax, labels, lines)
    return figure


def changes(result: Enumeration, *, ax: Axes | None = None, criteria: Any = None) -> Figure:
    """What each added class does to the criteria; below zero is a gain."""
    names = _criteria(result, criteria)
    steps = pd.concat([run[names].diff() for run in result.series()])
    title = f"Change in {_name(names[0]) if len(names) == 1 else 'the criterion'}"
    figure, ax = _lines(result, ax, steps.rename(columns=_name), title)
    ax.axhline(0, color=style.MUTED, linewidth=0.8)
    return figure


def smallest(result: Enumeration, *, ax: Axes | None = None) -> Figure:
    """The share of the smallest class."""
    figure, ax = _lines(result, ax, result.table[["smallest_share"]], "Smallest class")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_ylim(bottom=0)
    return figure


def entropy(result: Enumeration, *, ax: Axes | None = None) -> Figure:
    """Relative entropy, which describes a solution and should not choose one."""
    figure, ax = _lines(result, ax, result.table[["entropy"]], "Relative entropy")
    ax.set_ylim(0, 1.02)
    return figure


def replication(result: Enumeration, *, ax: Axes | None = None) -> Figure:
    """For every candidate, how many starts reached its best likelihood, or why it is set aside."""
    runs, counts = result.series(), sorted(set(result.table["n_classes"]))
    figure, ax = style.panel(ax, height=0.5 * len(runs) + 1)
    table = np.full((len(runs), len(counts)), np.nan)
    for i, run in enumerate(runs):
        for row in run.to_dict("records"):
            j, sound = counts.index(row["n_classes"]), row["status"] == "ok"
            text = f"{row['n_replicated']} of {row['n_starts']}" if sound else row["status"]
            table[i, j] = -0.4 if not sound else 0.3 if row["n_replicated"] > 1 else 0
            ax.text(j + 0.5, i + 0.5, style.label(text, 11), ha="center", va="center", size=8)
    labels = [_series_label(result, run) for run in runs]
    columns = [str(count) for count in counts]
    style.heat_map(ax, table, labels, columns, limits=(-1, 1), colors="RdBu", form="")
    ax.set_xlabel("Number of classes")
    ax.set_title("Starts that reached the best log-likelihood")
    return figure


def _run_of(result: Enumeration, row: int) -> pd.DataFrame:
    return next(run for run in result.series() if row in run.index)


def tree(result: Enumeration, *, ax: Axes | None = None, criterion: str = "bic") -> Figure:
    """How the classes split as more are added, in the series of the chosen model."""
    run = _run_of(result, result.best_row(criterion))
    flows = Enumeration(run, result.models, result.keys).tree()
    if flows.empty:
        raise InputError("The 'tree' plot needs fits with at least two numbers of classes.")
    figure, ax = style.panel(ax, height=0.7 * len(run) + 0.8)
    first = int(flows["from_n_classes"].min())
    shares = {first: flows[flows["from_n_classes"] == first].groupby("from_class")["share"].sum()}
    places = {first: np.arange(len(shares[first])) - (len(shares[first]) - 1) / 2}
    for _, own in flows.groupby("n_classes"):
        few, many = int(own["from_n_classes"].iloc[0]), int(own["n_classes"].iloc[0])
        joint = own["share"].to_numpy().reshape(len(places[few]), -1)  # noise is one class more
        parents = places[few] @ joint / np.maximum(joint.sum(axis=0), 1e-300)
        places[many] = parents.argsort(kind="stable").argsort() - (len(parents) - 1) / 2
        shares[many] = pd.Series(joint.sum(axis=0))
        for a, b in np.argwhere(joint > 0.01):
            ends = [places[few][a], places[many][b]]
            ax.plot(ends, [few, many], color="#B8C4CE", lw=0.4 + 22 * joint[a, b], zorder=1)
    for count, own_shares in shares.items():
        for k, share in enumerate(own_shares):
            box = {"boxstyle": "round", "facecolor": "white", "edgecolor": style.color(k)}
            text = f"{k + 1}: {share:.0%}"
            ax.text(places[count][k], count, text, ha="center", va="center", size=8, bbox=box)
    ax.set(xticks=[], yticks=list(places), ylabel="Number of classes")
    ax.set(xlim=(-max(places) / 2, max(places) / 2), ylim=(max(places) + 0.4, first - 0.4))
    ax.spines[:].set_visible(False)
    return figure


def rival_rows(result: Enumeration, criterion: str = "bic") -> list[int]:
    """The chosen candidate and its sound neighbours with at least two classes."""
    best = result.best_row(criterion)
    run = _run_of(result, best)
    rows = list(run.index[(run["status"] == "ok") & ((run["n_classes"] > 1) | (run.index == best))])
    return rows[max(rows.index(best) - 1, 0) : rows.index(best) + 2]


def rivals(
    result: Enumeration, *, ax: Axes | None = None, criterion: str = "bic", variables: Any = None
) -> Figure:
    """The profiles of the chosen model beside those with a class fewer and a class more."""
    best = result.best_by(criterion)
    models = [result.models[i] for i in rival_rows(result, criterion)]
    shown = profiles.profile_parts(best, readings.measurement(best, errors=False), variables)
    sizes = [len(part.rows) for _, part in shown]
    figure, axes = style.panels(
        len(shown) * len(models),
        ax,
        columns=len(models),
        height=0.28 * sum(sizes) / len(sizes) + 0.5,
        height_ratios=sizes,
    )
    for j, model in enumerate(models):
        parts = {part.part: part for part in readings.measurement(model, errors=False)}
        for i, (_, wanted) in enumerate(shown):
            own, part = axes[i * len(models) + j], parts[wanted.part]
            part = part.take([part.rows.index(row) for row in wanted.rows])
            probability = part.part == "probability"
            profiles.draw_profile(
                own, part if probability else readings.standardised(model, part), False
            )
            own.set(yticks=[], ylim=(len(part.rows) - 0.5, -0.5))
            own.set_xlabel("Probability" if probability else f"Standardised {part.part}")
            if probability:
                own.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
            if j == 0:
                profiles.label_rows(own, model, part, 34)
        axes[j].set_title(f"{model.n_classes} classes" + " (chosen)" * (model is best))
    for first in range(0, len(axes), len(models)):
        limits = np.array([own.get_xlim() for own in axes[first : first + len(models)]])
        for own in axes[first : first + len(models)]:
            own.set_xlim(limits.min(), limits.max())
    count = max(model.n_classes for model in models)
    lines = [Line2D([], [], **style.look(k)) for k in range(count)]
    style.legend(axes[0], style.class_labels(range(1, count + 1)), lines)
    return figure
