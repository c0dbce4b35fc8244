"""The profiles of group classes that have a measurement of their own."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentia.plots import readings, style
from latentia.plots.registry import Plots

_TITLES = {
    "mean": "Mean",
    "group_mean": "Mean of the group means",
    "within_variance": "SD within groups",
}


def kinds(model: Any) -> Plots:
    """None unless the model has a `group_model`."""
    return {"group_profiles": group_profiles} if getattr(model, "group_model", None) else {}


def group_profiles(model: Any, *, ax: Axes | None = None) -> Figure:
    """What differs between the group classes, in SDs of each indicator, with intervals."""
    table, names = model.parameters(), list(model.kinds_)
    table = table[table["group_class"].notna() & table["part"].isin(_TITLES)]
    parts, shares = table["part"].unique(), model.group_class_shares_
    variables = model.encoding_.indicators.variables
    centres, sds = np.array([(variables[name].mean, variables[name].sd) for name in names]).T[
        ..., None
    ]
    figure, axes = style.panels(len(parts), ax, columns=2, height=1.5 + 0.35 * len(names))
    for own, part in zip(axes, parts, strict=True):
        values = (
            table.loc[table["part"] == part, ["estimate", "lower", "upper"]]
            .to_numpy()
            .T.reshape(3, len(names), -1)
        )
        estimate, lower, upper = (
            np.sqrt(values) if part == "within_variance" else values - centres
        ) / sds
        for h in range(len(shares)):
            places = np.arange(len(names)) + style.dodge(h, len(shares), 0.4)
            own.hlines(places, lower[:, h], upper[:, h], style.color(h))
            own.plot(estimate[:, h], places, linestyle="", **style.look(h))
        own.set_yticks(
            range(len(names)), [readings.row_label(model, name, width=24) for name in names]
        )
        own.set(xlabel=f"{_TITLES[part]}, standardised", ylim=(len(names) - 0.5, -0.5))
        own.grid(axis="x")
    style.legend(axes[0], style.class_labels(range(1, len(shares) + 1), shares, "Group class"))
    return figure
