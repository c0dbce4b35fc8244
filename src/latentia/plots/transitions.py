"""The plots of a latent transition model: the matrix, flows between waves, and sequences."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from latentia.arrays import Array
from latentia.errors import InputError, whole_number
from latentia.plots import classes, readings, style
from latentia.plots.registry import Plots

MOST_WAVES_DRAWN = 12
_MOST_STEPS_DRAWN = 2_000
_BAR, _GAP = 0.07, 0.025


def kinds(model: Any) -> Plots:
    """Those of a class model, and those over time."""
    shared = classes.kinds(model)
    flowing: Plots = {"flows": flows} if len(model.waves_) <= MOST_WAVES_DRAWN else {}
    return {"transitions": transitions, **flowing, "sequences": sequences, "waves": waves, **shared}


def transitions(model: Any, *, ax: Axes | None = None, occasion: Any = None) -> Figure:
    """The transition matrix; with varying transitions, one panel for each move."""
    labels, times = style.class_labels(model.class_names_), model.waves_
    each = model.transitions == "varying" and len(times) <= MOST_WAVES_DRAWN and ax is None
    shown = times[1:] if each and occasion is None else [occasion]
    height = 1.4 + 0.36 * min(len(labels), 12)
    if len(shown) == 1:
        figure, own = style.panel(ax, min(style.WIDTH, 2.4 + 0.8 * len(labels)), height + 0.3)
        axes = [own]
    else:
        figure, axes = style.panels(len(shown), columns=2, height=height)
    for own, wave in zip(axes, shown, strict=True):
        style.heat_map(own, model.transition_matrix(wave).to_numpy(), labels, labels)
        own.set(xlabel="To", ylabel="From")
        if wave is not None:
            own.set_title(f"{_wave(times[times.index(wave) - 1])} to {_wave(wave)}")
    return figure


def _wave(value: Any) -> str:
    return style.label(str(value).removesuffix(" 00:00:00"), 14)


def _time_axis(ax: Axes, model: Any, shift: float = 0.0) -> None:
    times = model.waves_
    ticks = np.arange(len(times))
    if len(times) > MOST_WAVES_DRAWN:
        ticks = np.array(
            [
                int(t)
                for t in MaxNLocator(8, integer=True).tick_values(0, len(times))
                if t < len(times)
            ]
        )
    labels = [_wave(times[tick]) for tick in ticks]
    ax.set_xticks(ticks + shift, labels, rotation=90 * (sum(map(style.text_width, labels)) > 80))
    ax.set_xlabel(
        "Occasion"
        if model.occasions == "observed"
        else style.label(readings.described(model, model.time), 60)
    )


def _patch_legend(ax: Axes, model: Any) -> None:
    labels = style.class_labels(model.class_names_)
    style.legend(ax, labels, [Patch(color=style.color(k)) for k in range(len(labels))])


def flows(model: Any, *, ax: Axes | None = None) -> Figure:
    """People's most probable paths as bands between the waves, coloured by the class they leave."""
    count = len(model.class_names_)
    moves = model.table("flows")["count"].to_numpy().reshape(-1, count, count)
    moves = moves / moves[0].sum()
    sizes = np.vstack([moves[0].sum(axis=1), moves.sum(axis=1)])
    tops = np.cumsum(sizes + _GAP, axis=1) - sizes - _GAP
    figure, ax = style.panel(ax, height=4)
    along = np.linspace(0, 1, 25)
    eased = along**2 * (3 - 2 * along)
    for (wave, origin, target), share in np.ndenumerate(moves):
        if share > 0:
            left = tops[wave, origin] + moves[wave, origin, :target].sum()
            right = tops[wave + 1, target] + moves[wave, :origin, target].sum()
            edge, x = left + (right - left) * eased, wave + _BAR + along * (1 - 2 * _BAR)
            alpha = 0.2 if origin == target else 0.6
            ax.fill_between(
                x, edge, edge + share, color=style.color(origin), alpha=alpha, linewidth=0
            )
    for k in range(count):
        ax.bar(np.arange(len(sizes)), sizes[:, k], 2 * _BAR, tops[:, k], color=style.color(k))
    ax.set(
        ylim=((tops + sizes).max() + 0.01, -0.01), yticks=[], ylabel="People, by most probable path"
    )
    ax.spines[:].set_visible(False)
    _time_axis(ax, model)
    _patch_legend(ax, model)
    return figure


def waves(model: Any, *, ax: Axes | None = None) -> Figure:
    """The class shares among those who answered at each wave."""
    shares = model.table("prevalence")["share"].to_numpy().reshape(-1, len(model.class_names_))
    figure, ax = style.panel(ax, height=3.2)
    for k, own in enumerate(shares.T):
        ax.plot(own, markevery=1 + len(own) // 25, **style.look(k))
    ax.set_ylim(bottom=0)
    ax.set_ylabel("Share of those who answered")
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.grid(axis="y")
    _time_axis(ax, model)
    style.legend(ax, style.class_labels(model.class_names_))
    return figure


def sequences(model: Any, *, ax: Axes | None = None, data: Any = None, people: int = 400) -> Figure:
    """One line per person, sorted by most probable path and as thick as the person's weight. With
    more than `people`, evenly spaced ones stand for the rest."""
    grid, weights = _sorted_paths(model, data)
    if len(grid) > whole_number("people", people):
        marks = (np.arange(people) + 0.5) / people * weights.sum()
        grid, weights = grid[np.searchsorted(np.cumsum(weights), marks)], np.ones(people)
    stride = 1 + grid.shape[1] // _MOST_STEPS_DRAWN
    figure, ax = style.panel(ax, height=4)
    colors = ListedColormap([style.color(k) for k in range(len(model.class_names_))])
    shown = np.ma.masked_less(grid[:, ::stride], 0)
    edges = np.append(0, np.cumsum(weights) / weights.sum())
    ax.pcolormesh(
        np.arange(shown.shape[1] + 1) * stride,
        edges,
        shown,
        cmap=colors,
        vmin=-0.5,
        vmax=colors.N - 0.5,
        rasterized=True,
    )
    ax.set(ylim=(1, 0), ylabel="People, sorted by path")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    _time_axis(ax, model, 0.5)
    _patch_legend(ax, model)
    return figure


def _sorted_paths(model: Any, data: Any) -> tuple[Array, Array]:
    """People by waves, with -1 after a person's last answer, and their weights."""
    encoded = model._data("This plot", data)
    sample, positions = encoded.sample, encoded.sample.positions
    if not sample.weights.any():
        raise InputError("Nobody in the data can be classified, so there are no sequences to draw.")
    grid = np.full((sample.n_units, positions.max() + 1), -1, np.int8)
    grid[sample.unit_of_case, positions] = model._paths(encoded)
    order = np.lexsort(grid.T[:50][::-1])
    order = order[sample.weights[order] > 0]
    return grid[order], sample.weights[order]
