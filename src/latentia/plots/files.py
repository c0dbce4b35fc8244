"""Write figures to files."""

import os

import matplotlib
from matplotlib.figure import Figure

from latentia.data.outputs import atomic_path, figure_format
from latentia.plots import style


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write a figure as PNG, SVG or PDF, according to the file's name. A PDF has the TrueType
    fonts that journals ask for, and a failed write leaves what was there before."""
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # journals refuse Type 3 fonts
        content = style.render(figure, figure_format(path))
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)
