"""A finished quantile plot: its figure, laid out from the panels, and its numbers."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentia.arrays import Array
from latentia.errors import InputError, positive_number
from latentia.estimators.base import generator
from latentia.estimators.summary import Summary
from latentia.plots import quantile_layers as layers
from latentia.plots import style
from latentia.plots.files import save_figure
from latentia.plots.quantile_canvas import Canvas
from latentia.plots.quantile_panel import Panel
from latentia.quantiles.options import percentile_name
from latentia.quantiles.pairs import Range

_DRAWS_PER_ROW = 9


@dataclass(eq=False, repr=False)
class QuantilePlot:
    """What `quantile_plot` returns.

    With `by`, the attributes `axes`, `draw_axes`, `curves`, `densities` and `truncated` are
    dictionaries by level or class, and every table begins with a column `group`.
    """

    options: dict[str, Any]
    notes: list[str]
    figure: Figure = field(init=False)
    axes: Any = field(init=False)
    draw_axes: Any = field(init=False)
    _canvas: Canvas
    _panels: dict[Any, Panel]

    def _each(self, values: Mapping[Any, Any]) -> Any:
        return values.get(None, values)

    def _stacked(self, make: Callable[[Panel], pd.DataFrame]) -> pd.DataFrame:
        tables = [make(panel).assign(group=key) for key, panel in self._panels.items()]
        table = pd.concat(tables, ignore_index=True)
        group = table.pop("group")
        if None not in self._panels:
            table.insert(0, "group", group)
        return table

    @property
    def curves(self) -> Any:
        """The fitted `QuantileCurves`; pass it as `curves=` to restyle without refitting."""
        return self._each({key: panel.curves for key, panel in self._panels.items()})

    @property
    def densities(self) -> Any:
        """The densities, as `conditional_densities` returns them."""
        return self._each({key: panel.densities for key, panel in self._panels.items()})

    @property
    def truncated(self) -> Any:
        """The weighted shares of complete rows `x_below`, `x_above`, `y_below` and `y_above`."""
        return self._each({key: panel.truncated for key, panel in self._panels.items()})

    @property
    def x_range(self) -> Range:
        """The range of x that was analysed."""
        return self._canvas.x.range

    @property
    def y_range(self) -> Range:
        """The range of y that is drawn."""
        return self._canvas.y.range

    @property
    def slice_x(self) -> Array:
        """The slices' positions, including any that had no rows near them."""
        return self._canvas.slices

    @property
    def curve_table(self) -> pd.DataFrame:
        """`quantile`, `x`, `estimate`, `lower`, `upper`, `thin`, `draw` (0 for the estimate)."""
        return self._stacked(lambda panel: panel.table)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every number in the picture, as tidy tables."""
        return {
            "curves": self.curve_table,
            "conditional": self._stacked(lambda panel: panel.densities.conditional_table()),
            "marginal": self._stacked(lambda panel: panel.densities.marginal_table()),
            "diagnostics": self._stacked(lambda panel: panel.curves.diagnostics()),
            "panels": self._stacked(_panel_row),
        }

    def summary(self) -> Summary:
        """Slices, quantiles, bandwidths and convergence, warnings first."""
        tables = self.tables()
        facts = {
            "Slices at": ", ".join(f"{x:.6g}" for x in self.slice_x),
            "Percentiles": ", ".join(map(percentile_name, self.options["quantiles"])),
            "Bands": (
                f"{100 * self.options['level']:g}%, pointwise; strata and clusters are ignored"
            ),
        }
        return Summary(
            f"Quantile plot of {self.options['y']} along {self.options['x']}",
            self.notes,
            facts,
            {
                "Rows, bandwidths and shares cut off": tables["panels"],
                "Curves": tables["diagnostics"],
            },
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the figure as PNG, SVG or PDF, according to the file's name."""
        save_figure(self.figure, path)

    def _repr_png_(self) -> bytes:
        return style.render(self.figure, "png", dpi=110)

    @style.styled()
    def scatter(
        self, fraction: float = 1, *, random_state: Any = None, ax: Axes | None = None
    ) -> Figure:
        """The companion plot: the same axes with the rows themselves, or a random `fraction`."""
        if fraction != 1:
            positive_number("fraction", fraction, 1)
        rng = generator(random_state)
        figure, places = self._places(ax, 0)
        for place, panel in zip(places, self._panels.values(), strict=True):
            self._canvas.prepare(place, panel.title, panel.truncated)
            layers.draw_points(place, self._canvas, panel.pairs, fraction, rng)
        _drop_inner_titles(places)
        return figure

    def _places(self, ax: Axes | None, draws_height: float) -> tuple[Figure, list[Axes]]:
        count = len(self._panels)
        columns = 1 if draws_height else 3 if count > 4 else min(count, 2 + (count == 3))
        height = 4.0 if columns == 1 else 2.9 if count <= 4 else 2.3
        width = 6.5 if columns == 1 else 8.5 if columns == 3 else style.WIDTH
        height /= 1 - min(draws_height, 0.5)
        return style.panels(count, ax, columns=columns, height=height, width=width)

    @style.styled()
    def _draw(self, ax: Axes | None) -> None:
        options, canvas, panels = self.options, self._canvas, self._panels.values()
        height = options["draws_height"] if options["n_draws"] else 0
        self.figure, places = self._places(ax, height)
        peak = layers.common_peak([panel.densities for panel in panels])
        smalls = []
        for place, panel in zip(places, panels, strict=True):
            smalls.append(_carve(place, len(options["quantiles"]), height) if height else [])
            canvas.prepare(place, panel.title, panel.truncated)
            layers.draw_densities(place, canvas, panel.densities, peak)
            layers.draw_curves(place, canvas, panel.table, options["show_band"])
            for small in smalls[-1]:
                canvas.prepare_small(small, place, options["draws_tick_angle"])
            if height:
                layers.draw_posterior(smalls[-1], canvas, panel.table)
        _drop_inner_titles(places)
        thin = (
            any(panel.table["thin"].any() for panel in panels),
            any((p.densities.effective_rows < layers.FEWEST_SLICE_ROWS).any() for p in panels),
        )
        top_right = max(places, key=lambda own: (own.get_position().y1, own.get_position().x1))
        shared = ax is None and len(places) > 1
        layers.draw_key(top_right, options["quantiles"], canvas.labelled, thin, shared)
        self.axes = self._each(dict(zip(self._panels, places, strict=True)))
        self.draw_axes = self._each(dict(zip(self._panels, smalls, strict=True)))


def _panel_row(panel: Panel) -> pd.DataFrame:
    names = ("n_obs", "x_bandwidth", "y_bandwidth")
    return pd.DataFrame(
        [{name: getattr(panel.densities, name) for name in names} | panel.truncated]
    )


def _carve(ax: Axes, count: int, height: float) -> list[Axes]:
    """Give this share of the axes' place to `count` small panels below."""
    place = ax.get_subplotspec()
    if place is None:
        raise InputError("n_draws adds small panels below the plot, so ax must be a subplot.")
    rows = math.ceil(count / _DRAWS_PER_ROW)
    columns = math.ceil(count / rows)
    spacing = {} if ax.figure.get_layout_engine() else {"hspace": 0.25 * (rows + 1)}
    ratios = [1 - height] + [height / rows] * rows
    grid = place.subgridspec(1 + rows, columns, height_ratios=ratios, **spacing)
    ax.set_subplotspec(grid[0, :])
    smalls = [ax.figure.add_subplot(grid[columns + i]) for i in range(count)]
    for i, small in enumerate(smalls):
        small.tick_params(labelleft=i % columns == 0)
    return smalls


def _drop_inner_titles(places: list[Axes]) -> None:
    """Keep the y axis' text in the first column, and the x title where no panel lies below."""
    columns = len({round(place.get_position().x0, 6) for place in places})
    for i, place in enumerate(places):
        if i % columns:
            place.set_ylabel("")
            place.tick_params(labelleft=False)
        if columns > 1 and i + columns < len(places):
            place.set_xlabel("")
