"""What each class answers: plots of the measurement of any model with indicator columns."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from latentia.errors import one_of
from latentia.plots import readings, style
from latentia.plots.readings import ByClass
from latentia.plots.registry import Plots

MOST_VARIABLES = 50
_MOST_LINES = 5
"""With more classes, lines would hide the markers, so bands take their place."""
_AXIS = {"probability": "Probability of the answer", "mean": "Mean", "rate": "Mean count"}
_STANDARD = ", in standard deviations from the observed mean"


def kinds(model: Any) -> Plots:
    """The measurement plots that this model has."""
    found: Plots = {"profiles": profiles, "bars": bars, "heatmap": heatmap}
    discrete = model.encoding_.indicators.of_kind("binary", "categorical", "ordinal")
    return found | ({"responses": responses} if discrete else {})


def profile_parts(
    model: Any, parts: list[ByClass], variables: Any = None, scale: str = "standardised"
) -> list[tuple[str, ByClass]]:
    """The panels of a profile: the text of each one's axis, and its rows."""
    standard = one_of("scale", scale, ("standardised", "raw")) == "standardised"
    found = []
    for part in readings.telling(model, parts, variables, MOST_VARIABLES):
        if part.part == "probability":
            found.append((_AXIS[part.part], _shown_answers(model, part)))
        elif standard:
            found.append((_AXIS[part.part] + _STANDARD, readings.standardised(model, part)))
        else:
            found.append((_AXIS[part.part], part))
    return found


def _shown_answers(model: Any, part: ByClass) -> ByClass:
    """The second of two answers, and all of more. If those are too many, one for each item: the
    highest of ordered answers, or else the one that differs most between classes."""
    places = part.places()
    rows = [i for own in places.values() for i in own[len(own) == 2 :]]
    if len(rows) <= MOST_VARIABLES:
        return part.take(rows)
    spread = np.ptp(part.estimate, axis=1)
    return part.take(
        [
            own[-1 if len(own) == 2 or model.kinds_[name] == "ordinal" else spread[own].argmax()]
            for name, own in places.items()
        ]
    )


def label_rows(ax: Axes, model: Any, part: ByClass, width: int = 40) -> None:
    """Name the rows of a panel, the first on top."""
    labels = [readings.row_label(model, *row, width) for row in part.rows]
    ax.set_yticks(range(len(labels)), labels, size=8.5)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def draw_profile(ax: Axes, part: ByClass, intervals: bool = True) -> None:
    """A line of markers for each class. Where items have several rows, it breaks between them."""
    firsts = [rows[0] for rows in part.places().values()]
    breaks = firsts[1:] if len(firsts) < len(part.rows) else []
    n_rows, n_classes = part.estimate.shape
    for k in range(n_classes):
        place = np.arange(n_rows) + style.dodge(k, n_classes, min(0.8, 0.13 * n_classes))
        line = np.insert([part.estimate[:, k], place], np.array(breaks, int), np.nan, axis=1)
        if n_classes <= _MOST_LINES:
            ax.plot(line[0], line[1], color=style.color(k), linewidth=0.9, alpha=0.45)
        if intervals:
            ax.hlines(place, part.lower[:, k], part.upper[:, k], style.color(k), linewidth=1.5)
        ax.plot(part.estimate[:, k], place, linestyle="", **style.look(k))
    for row in range(0, n_rows, 2) if n_classes > _MOST_LINES else []:
        ax.axhspan(row - 0.5, row + 0.5, color="#F3F4F6", linewidth=0, zorder=0)
    ax.grid(axis="x")
    if part.part == "probability":
        ax.set_xlim(-0.02, 1.02)
        ax.set_xticks([0, 0.25, 0.5, 0.75, 1], ["0", "0.25", "0.5", "0.75", "1"])


def _stacked(
    model: Any, parts: list[tuple[str, ByClass]], ax: Axes | None, row_height: float
) -> tuple[Figure, list[Axes]]:
    sizes = [len(part.rows) for _, part in parts]
    height = sum(sizes) * row_height / len(parts) + 0.55
    figure, axes = style.panels(len(parts), ax, columns=1, height=height, height_ratios=sizes)
    for own, (axis, part) in zip(axes, parts, strict=True):
        label_rows(own, model, part)
        own.set_xlabel(axis)
    _say_if_cut(axes[0], model, [part for _, part in parts])
    return figure, axes


def _say_if_cut(ax: Axes, model: Any, parts: list[ByClass]) -> None:
    shown, total = sum(len(part.places()) for part in parts), len(model.kinds_)
    if shown == MOST_VARIABLES < total:
        ax.set_xlabel(f"{ax.get_xlabel()}\n({shown} of {total:,} indicators are shown)".strip())


def profiles(
    model: Any,
    *,
    ax: Axes | None = None,
    variables: Any = None,
    scale: str = "standardised",
    intervals: bool = True,
    occasion: Any = None,
) -> Figure:
    """Each class's response probabilities and means, with their intervals."""
    parts = profile_parts(model, readings.measurement(model, occasion, intervals), variables, scale)
    figure, axes = _stacked(
        model, parts, ax, 0.3 if len(model.class_names_) <= _MOST_LINES else 0.38
    )
    for own, (_, part) in zip(axes, parts, strict=True):
        draw_profile(own, part, intervals)
    style.legend(axes[0], readings.legend_labels(model))
    return figure


def bars(
    model: Any,
    *,
    ax: Axes | None = None,
    variables: Any = None,
    scale: str = "standardised",
    intervals: bool = True,
    occasion: Any = None,
) -> Figure:
    """The profiles as grouped bars, with the classes in order from the top."""
    parts = profile_parts(model, readings.measurement(model, occasion, intervals), variables, scale)
    n_classes = len(model.class_names_)
    figure, axes = _stacked(model, parts, ax, min(0.15 + 0.09 * n_classes, 1))
    for own, (_, part) in zip(axes, parts, strict=True):
        for k in range(n_classes):
            place = np.arange(len(part.rows)) + style.dodge(k, n_classes, 0.8)
            own.barh(place, part.estimate[:, k], 0.75 / n_classes, color=style.color(k))
            own.hlines(place, part.lower[:, k], part.upper[:, k], style.INK, linewidth=0.7)
        own.grid(axis="x")
    patches = [Patch(color=style.color(k)) for k in range(n_classes)]
    style.legend(axes[0], readings.legend_labels(model), patches)
    return figure


def heatmap(
    model: Any, *, ax: Axes | None = None, variables: Any = None, occasion: Any = None
) -> Figure:
    """The profiles as a shaded table."""
    parts = profile_parts(model, readings.measurement(model, occasion, False), variables)
    figure, axes = _stacked(model, parts, ax, 0.3)
    for own, (_, part) in zip(axes, parts, strict=True):
        reach = max(1.0, float(np.abs(part.estimate).max()))
        scale: dict[str, Any] = {"limits": (-reach, reach), "colors": style.DIVERGING}
        style.heat_map(
            own,
            part.estimate,
            [readings.row_label(model, *row) for row in part.rows],
            style.class_labels(model.class_names_),
            **({} if part.part == "probability" else scale),
        )
    return figure


def responses(
    model: Any, *, ax: Axes | None = None, variables: Any = None, occasion: Any = None
) -> Figure:
    """For each item and class, one bar split among the answers, shaded in their order."""
    probabilities = readings.measurement(model, occasion, False)[:1]
    (part,) = readings.telling(model, probabilities, variables, MOST_VARIABLES)
    places, n_classes = part.places(), len(model.class_names_)
    figure, ax = style.panel(ax, height=0.47 * len(places) + 0.9)
    corners, shades, labels = [], [], []
    for row, (name, own) in enumerate(places.items()):
        levels = [str(part.rows[i][1]) for i in own]
        answers = style.label(" | ".join(levels), 44)
        labels.append(f"{style.label(readings.described(model, name), 44, 1)}\n{answers}")
        edges = 0.94 * np.vstack([np.zeros(n_classes), part.estimate[own].cumsum(axis=0)])
        for (j, k), share in np.ndenumerate(part.estimate[own]):
            left, right, depth = k + edges[j, k], k + edges[j + 1, k], j / (len(own) - 1)
            corners.append([(left, row - 0.36), (right, row - 0.36)])
            corners[-1] += [(right, row + 0.36), (left, row + 0.36)]
            shades.append(1 - (0.15 + 0.85 * depth) * (1 - np.array(to_rgb(style.color(k)))))
            if share > 0.075 * n_classes:
                ink = "white" if shades[-1] @ [0.3, 0.6, 0.1] < 0.52 else style.INK
                ax.text(
                    (left + right) / 2,
                    row,
                    f"{share:.0%}",
                    color=ink,
                    size=7.5,
                    ha="center",
                    va="center",
                ).set_in_layout(False)
    ax.add_collection(
        PolyCollection(corners, facecolors=shades, edgecolors="white", linewidths=0.6)
    )
    ax.set(xlim=(0, n_classes), ylim=(len(places) - 0.5, -0.5))
    ax.set_xlabel("Shares of the answers, from left (light) to right (dark)")
    ax.set_yticks(range(len(places)), labels, size=8)
    names = style.class_labels(model.class_names_)
    headings = [style.label(name, max(7, 56 // n_classes), 3) for name in names]
    ax.set_xticks(np.arange(n_classes) + 0.47, headings, size=9 if n_classes < 6 else 7.5)
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
    _say_if_cut(ax, model, [part])
    return figure
