"""`latentia quantiles`."""

from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import latentia
from latentia.cli.messages import say
from latentia.cli.options import Weights, flag, given, names, option
from latentia.cli.source import Source
from latentia.errors import InputError
from latentia.report.folder import refuse_inputs, write_set

_NUMBER_LISTS = (
    "quantiles", "slice_x", "x_range", "y_range", "x_limits", "y_limits", "x_ticks", "y_ticks",
    "smoothing", "log_sigma", "loss_smoothness",
)  # fmt: skip


@dataclass(kw_only=True)
class Table(Source):
    """A file of data. No rows are written, so there is no --id."""

    id: None = field(default=None, init=False)


@dataclass(kw_only=True)
class Picture:
    """Options that have the names of `quantile_plot`'s keywords."""

    quantiles: Annotated[str | None, option("By default 0.1,0.25,0.5,0.75,0.9.", "Q,Q")] = None
    slice_x: Annotated[str | None, option("Positions of the upright densities.", "X,X")] = None
    x_range: Annotated[str | None, option("Drop the rows outside this range.", "LOW,HIGH")] = None
    y_range: Annotated[
        str | None, option("Draw only this range; every row still counts.", "LOW,HIGH")
    ] = None
    x_bandwidth: Annotated[float | None, option("The SD of the kernel in x.", "SD")] = None
    y_bandwidth: Annotated[float | None, option("The SD of the kernel in y.", "SD")] = None
    granularity: Annotated[int | None, option("Points per density; by default 512.", "N")] = None
    transform: Annotated[str | None, option("Fit to log, sqrt or exp of y.", "NAME")] = None
    smooth: Annotated[
        str | None, option("The curves: spline, line, or a polynomial's degree.", "FORM")
    ] = None
    scale_smooth: Annotated[
        str | None, option("The spread of y: spline, constant, line, or a degree.", "FORM")
    ] = None
    n_basis: Annotated[
        int | None, option("A spline's size; by default 10, more on large data.", "N")
    ] = None
    smoothing: Annotated[str | None, option("Fix the roughness penalty.", "VALUES")] = None
    log_sigma: Annotated[str | None, option("Fix the learning rate.", "VALUES")] = None
    loss_smoothness: Annotated[str | None, option("Fix the loss's rounding.", "VALUES")] = None
    show_band: Annotated[bool, flag("--show-band", "Draw pointwise bands.")] = False
    level: Annotated[float | None, option("The bands' level; by default 0.95.", "P")] = None
    draws_height: Annotated[float | None, option("The draws' share of the height.", "P")] = None
    draws_tick_angle: Annotated[float | None, option("Turn the draws' labels.", "DEGREES")] = None
    quantile_notation: Annotated[str | None, option("legend or label.", "HOW")] = None
    truncation_notation: Annotated[
        str | None, option("label, label_no_percent or none.", "HOW")
    ] = None
    x_label: Annotated[str | None, option("The title of the x axis.", "TEXT")] = None
    y_label: Annotated[str | None, option("The title of the y axis.", "TEXT")] = None
    x_limits: Annotated[str | None, option("The viewing window in x.", "LOW,HIGH")] = None
    y_limits: Annotated[str | None, option("The viewing window in y.", "LOW,HIGH")] = None
    x_ticks: Annotated[str | None, option("Tick positions in x.", "X,X")] = None
    y_ticks: Annotated[str | None, option("Tick positions in y.", "Y,Y")] = None
    x_tick_labels: Annotated[str | None, option("A label for each x tick.", "TEXT,TEXT")] = None
    y_tick_labels: Annotated[str | None, option("A label for each y tick.", "TEXT,TEXT")] = None

    def keywords(self) -> dict[str, Any]:
        """What was typed, as the library takes it."""
        keywords = given(**asdict(self))
        for name, typed in keywords.items():
            if name in _NUMBER_LISTS:
                keywords[name] = _numbers(name, typed)
            elif name.endswith("tick_labels"):
                keywords[name] = names(typed)
            elif name.endswith("smooth") and typed.isdecimal():
                keywords[name] = int(typed)
        return keywords


def _numbers(name: str, typed: str) -> list[float]:
    try:
        return [float(part) for part in names(typed) or []]
    except ValueError:
        raise InputError(
            f"--{name.replace('_', '-')} takes numbers with commas between them, not {typed!r}."
        ) from None


def command(
    source: Table,
    x: Annotated[str, option("The predictor's column.", "COLUMN")],
    y: Annotated[str, option("The outcome's column.", "COLUMN")],
    *,
    out: Annotated[
        Path,
        option("A .png, .svg or .pdf file; or a folder, for quantiles.png and the tables.", "PATH"),
    ] = Path("quantiles.png"),
    tables: Annotated[
        bool, flag("--tables", "Write the numbers as CSV beside the figure.")
    ] = False,
    weights: Weights = None,
    by: Annotated[str | None, option("One panel per level of this column.", "COLUMN")] = None,
    levels: Annotated[str | None, option("The order of the levels of --by.", "A,B")] = None,
    model: Annotated[
        Path | None, option("One panel per class of this saved model.", "FILE")
    ] = None,
    slices: Annotated[int | None, option("Upright densities; by default 7.", "N")] = None,
    draws: Annotated[int | None, option("Posterior curves per quantile to show.", "N")] = None,
    picture: Picture,
    scatter: Annotated[
        float | None, option("Also write a scatter plot of this fraction of the rows.", "FRACTION")
    ] = None,
    seed: Annotated[int, option("The random seed.", "N")] = 0,
    jobs: Annotated[int | None, option("Threads; by default one per core.", "N")] = None,
    quiet: Annotated[bool, flag("--quiet", "Print only warnings and errors.")] = False,
) -> None:
    """Plot how an outcome is distributed along a predictor.

    The figure shows smooth quantile curves, upright densities and the predictor's density.
    """
    from latentia.cli.reading import order_answers
    from latentia.data.outputs import figure_format

    if out.is_dir() or not out.suffix:
        out, tables = out / "quantiles.png", True
    inputs = [source.file] if model is None else [source.file, model]
    refuse_inputs([out], inputs)
    figure_format(out)
    if by is not None and model is not None:
        raise InputError("Give --by or --model, not both.")
    if levels is not None and by is None:
        raise InputError("--levels orders the panels of --by; give --by too.")
    keywords = picture.keywords()
    frame = source.read(keep=[weights])
    if levels is not None:
        order_answers(frame, [f"{by}={levels}"], [])
    plot = latentia.quantile_plot(
        frame,
        x,
        y,
        weights=weights,
        by=by if model is None else latentia.load(model),
        n_slices=slices,
        n_draws=draws,
        random_state=seed,
        n_jobs=jobs,
        progress=False if quiet else None,
        **keywords,
    )
    files: dict[str, Any] = {out.name: plot.save}
    if scatter is not None:
        points = plot.scatter(scatter, random_state=seed)
        files[f"{out.stem}-scatter{out.suffix}"] = partial(latentia.save_figure, points)
    if tables:
        from latentia.report.exports import write_csv

        for name, table in plot.tables().items():
            files[f"{out.stem}-{name}.csv"] = partial(write_csv, table)
    write_set(out.parent, files, inputs)
    if not quiet:
        say(f"{replace(plot.summary(), warnings=[])}\n\nFigure: {out}")
