"""The way from a result to its plots and reports, which sit in layers above it."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Plotted:
    """A result whose `family` names its module in `latentia.plots`."""

    def _registry(self, package: str) -> Any:
        return import_module(f"latentia.{package}.registry")

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """A Matplotlib figure, by default the main one; an unknown `kind` lists those available."""
        figure: Figure = self._registry("plots").draw(self, kind, **options)
        return figure


class Presented(Plotted):
    """A result whose `family` also names its module in `latentia.report`."""

    def report(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Write a self-contained HTML report."""
        self._registry("report").write(self, path, **options)

    def export(self, folder: str | os.PathLike[str], formats: Any = None, **options: Any) -> None:
        """Write tables ("csv", "xlsx", "tex") and figures ("svg", "png"); by default all five."""
        self._registry("report").export(self, folder, formats, **options)
