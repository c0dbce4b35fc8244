"""The look of every figure.

A plot function takes `ax=None`, begins with `panel` or `panels`, draws class k (from 0) with
`**look(k)` or `color(k)`, passes users' labels through `label`, and returns the figure. It runs
inside `styled()`, which `registry.draw` enters for it. There `$` is an ordinary character, so no
label can use mathtext. Figures never touch pyplot.
"""

import io
import math
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager, rcsetup, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from latentia.arrays import Array
from latentia.errors import InputError

# Okabe and Ito's colours without their yellow, then three of Paul Tol's. Ten colours and eleven
# markers give 110 different pairs.
COLORS = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00",
    "#56B4E9", "#222222", "#882255", "#999933", "#332288",
)  # fmt: skip
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "<", ">", "h")
INK, MUTED, FAINT = "#222222", "#666666", "#E4E4E4"
SEQUENTIAL, DIVERGING = "Blues", "RdBu_r"
WIDTH = 7.5
"""Inches across a report's column."""

_FALLBACK_FONTS = (
    "Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic",
    "PingFang SC", "Hiragino Sans", "Nirmala UI", "Leelawadee UI", "Noto Sans Devanagari",
    "Noto Sans Thai", "Arial Unicode MS",
)  # fmt: skip


@cache
def _settings() -> dict[Any, Any]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    fallbacks = [name for name in _FALLBACK_FONTS if name in installed]
    return {
        "font.family": ["DejaVu Sans", *fallbacks, "sans-serif"],
        "font.size": 9,
        "text.parse_math": False,
        "text.usetex": False,
        "text.color": INK,
        "axes.formatter.use_mathtext": False,
        "axes.prop_cycle": rcsetup.cycler(color=COLORS),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": MUTED,
        "axes.axisbelow": True,
        "axes.titlesize": 9.5,
        "axes.titlelocation": "left",
        "axes.titley": 1.0,
        "figure.labelsize": 9,
        "grid.color": FAINT,
        "lines.linewidth": 1.4,
        "lines.markersize": 5,
        "legend.frameon": False,
        "savefig.dpi": 300,
        "svg.fonttype": "none",
        "svg.hashsalt": "latentia",
    }


@contextmanager
def styled() -> Iterator[None]:
    """Our settings, for the duration of the block. Also a decorator: `@styled()`."""
    with matplotlib.rc_context(_settings()):
        yield


def _two_and_five(value: float, place: float) -> str:
    return (
        f"{value:g}"
        if f"{value:.0e}"[0] in "25" and float(f"{value:.0e}") == float(f"{value:g}")
        else ""
    )


class StyledFigure(Figure):
    """A figure that keeps its style when drawn later, and shows itself in a notebook."""

    def draw(self, renderer: Any) -> None:
        for axis in (axis for ax in self.axes for axis in (ax.xaxis, ax.yaxis)):
            if isinstance(axis.get_major_formatter(), ticker.LogFormatterMathtext):
                axis.set_major_formatter("{x:g}")
                narrow = np.ptp(np.log10(axis.get_view_interval())) < 2
                axis.set_minor_formatter(_two_and_five if narrow else ticker.NullFormatter())
        with styled():
            super().draw(renderer)

    def savefig(self, *args: Any, **options: Any) -> None:
        with styled():
            super().savefig(*args, **options)

    def show(self, warn: bool = True) -> None:
        """Open the figure in a window. This alone hands it to pyplot."""
        from matplotlib import pyplot

        pyplot.figure(self)
        pyplot.show()

    def _repr_png_(self) -> bytes:
        return render(self, "png", dpi=110)


def render(figure: Figure, form: str, **options: Any) -> bytes:
    """The figure as "svg" or "png". An SVG keeps text as text, for the viewer's fonts to draw."""
    buffer = io.BytesIO()
    with styled(), warnings.catch_warnings():
        if form == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            options = {"metadata": dict.fromkeys(["Date", "Creator", "Type"]), "dpi": 150} | options
        figure.savefig(buffer, format=form, **options)
    return buffer.getvalue()


def new_figure(width: float = WIDTH, height: float = 3.6) -> Figure:
    """An empty figure, for layouts that `panels` cannot make."""
    return StyledFigure(figsize=(width, height), layout="constrained")


def panel(ax: Axes | None = None, width: float = WIDTH, height: float = 3.6) -> tuple[Figure, Axes]:
    """The user's axes, or those of a new figure of this size in inches."""
    if ax is None:
        ax = new_figure(width, height).add_subplot()
    figure = ax.get_figure(root=True) if isinstance(ax, Axes) else None
    if figure is None:
        raise InputError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}.")
    return figure, ax


def panels(
    count: int,
    ax: Axes | None = None,
    *,
    columns: int = 3,
    height: float = 2.4,
    width: float = WIDTH,
    **ratios: Any,
) -> tuple[Figure, list[Axes]]:
    """`count` axes in rows of this `height`. Given `ax`, they share out its place.

    `ratios` are the `width_ratios` or `height_ratios` of the grid.
    """
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    if ax is None:
        figure = new_figure(width, rows * height + 0.6)
        grid: Any = figure.add_gridspec(rows, columns, **ratios)
    else:
        figure, ax = panel(ax)
        if count == 1:
            return figure, [ax]
        place = ax.get_subplotspec()
        if place is None:
            raise InputError(f"This plot has {count} panels, so ax must be a subplot.")
        grid = place.subgridspec(rows, columns, **ratios)
        ax.remove()
    return figure, [figure.add_subplot(grid[i]) for i in range(count)]


def color(k: int) -> str:
    """The colour of the class in place `k`, counted from 0."""
    return COLORS[k % len(COLORS)]


def marker(k: int) -> str:
    """The marker of the class in place `k`."""
    return MARKERS[k % len(MARKERS)]


def look(k: int) -> dict[str, Any]:
    """Both, as keywords for `plot`, `errorbar` and `scatter`."""
    return {"color": color(k), "marker": marker(k)}


def dodge(k: int, count: int, span: float) -> float:
    """How far from their common place to draw the k-th of `count` marks that share out `span`."""
    return (k - (count - 1) / 2) * span / count


def text_width(text: str) -> int:
    """The width of the longest line in letters, of which an East Asian character takes two."""
    return max(
        sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in line)
        for line in text.split("\n")
    )


def label(value: object, width: int = 28, lines: int = 2) -> str:
    """A user's text, wrapped to fit. What is too long loses its middle, as the items of a battery
    often differ only at the end."""
    rest = " ".join("".join(c if c.isprintable() else " " for c in str(value)).split())
    wrapped: list[str] = []
    while text_width(rest) > width and len(wrapped) < lines - 1:
        end = _fitting(rest, width)
        space = rest.rfind(" ", end // 2, end + 1)
        end = space if space > 0 else end
        wrapped.append(rest[:end])
        rest = rest[end:].lstrip()
    if text_width(rest) > width:
        head = _fitting(rest, width // 2)
        rest = f"{rest[:head]}…{rest[len(rest) - _fitting(rest[::-1], (width - 1) // 2) :]}"
    return "\n".join([*wrapped, rest])


def _fitting(text: str, width: int) -> int:
    """How many leading characters fit in `width`."""
    return max((n for n in range(1, width + 1) if text_width(text[:n]) <= width), default=1)


def class_labels(
    names: Sequence[Any], shares: Sequence[float] | Array | None = None, noun: str = "Class"
) -> list[str]:
    """ "Class 1 (42%)" for numbered classes, and the user's own names otherwise."""
    texts = [label(name) if isinstance(name, str) else f"{noun} {name}" for name in names]
    if shares is None:
        return texts
    return [
        f"{text} ({share:.{int(share < 0.01)}%})" for text, share in zip(texts, shares, strict=True)
    ]


def legend(ax: Axes, labels: Sequence[str], handles: Sequence[Any] | None = None) -> None:
    """A legend, by default of the classes: below our own figures, and inside a user's axes."""
    if handles is None:
        handles = [Line2D([], [], **look(k)) for k in range(len(labels))]
    figure = ax.get_figure(root=True)
    if not isinstance(figure, StyledFigure):
        ax.legend(handles, labels)
        return
    letters = figure.get_figwidth() * 12.5 / (max(map(text_width, labels)) + 7)
    rows = math.ceil(len(labels) / max(1, int(letters)))
    figure.legend(handles, labels, loc="outside lower center", ncols=math.ceil(len(labels) / rows))
    lines = max(text.count("\n") for text in labels) + 1
    figure.set_figheight(figure.get_figheight() + 0.19 * (rows * lines - 1))


def heat_map(
    ax: Axes,
    values: Array,
    rows: Sequence[str],
    columns: Sequence[str],
    *,
    limits: tuple[float, float] = (0, 1),
    colors: str = SEQUENTIAL,
    form: str = "{:.2f}",
) -> None:
    """A matrix with its first row on top, and its values written in where they have room."""
    mesh = ax.pcolormesh(values, cmap=colors, vmin=limits[0], vmax=limits[1], edgecolors="white")
    ax.set_ylim(len(rows), 0)
    ax.set_yticks(np.arange(len(rows)) + 0.5, rows)
    crowded = len(columns) * max(map(text_width, columns)) > 60
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(np.arange(len(columns)) + 0.5, columns, **(slant if crowded else {}))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if len(columns) > 14 and form:
        ax.figure.colorbar(mesh, ax=ax)
        return
    dark = mesh.to_rgba(values)[..., :3] @ [0.3, 0.6, 0.1] < 0.5
    for (i, j), value in np.ndenumerate(values):
        if np.isfinite(value):
            ink = "white" if dark[i, j] else INK
            ax.text(
                j + 0.5, i + 0.5, form.format(value), ha="center", va="center", color=ink, size=8
            ).set_in_layout(False)
