"""`latentia predict`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import latentia
from latentia.cli.messages import say
from latentia.cli.options import option
from latentia.cli.run import MODEL, ROWS
from latentia.cli.source import Source
from latentia.errors import InputError, listing, one_of
from latentia.report.folder import refuse_inputs, write_set

if TYPE_CHECKING:
    import pandas as pd


def command(
    model: Annotated[
        Path, typer.Argument(help="A saved model, or the folder of results that holds it.")
    ],
    source: Source,
    out: Annotated[
        Path, option("A CSV file to write, or a folder for memberships.csv.", "PATH")
    ] = Path("latentia-predictions.csv"),
    unseen: Annotated[
        str | None, option("What an answer that the fit never saw is: error or missing.", "HOW")
    ] = None,
) -> None:
    """Score a new file with a saved model, row for row. Nothing is refitted."""
    from latentia.report.exports import write_csv

    saved = model / MODEL if model.is_dir() else model
    target, inputs = out / ROWS if out.is_dir() or not out.suffix else out, [saved, source.file]
    refuse_inputs([target], inputs)
    if target.suffix.lower() != ".csv":
        raise InputError(f"--out must be a folder or end in .csv, not {out.name!r}.")
    if target.name == ROWS and target.with_name(MODEL).exists():
        raise InputError(
            f"{str(target)!r} belongs to the fit in that folder. Give --out another file name."
        )
    fitted = latentia.load(saved)
    if unseen is not None:
        if not hasattr(fitted, "unseen"):
            raise InputError(f"--unseen does not apply to a {type(fitted).__name__}.")
        fitted.unseen = one_of("--unseen", unseen, ("error", "missing"))
    units = [own for key in ("group", "subject", "time") if (own := getattr(fitted, key, None))]
    frame = source.read(keep=units)
    if hasattr(fitted, "transitions") and not any(name in frame for name in fitted.kinds_):
        frame, units = _lengthened(source, fitted), []
    rows = fitted.memberships(frame) if hasattr(fitted, "memberships") else fitted.predict(frame)
    rows = source.as_in_file(rows)
    table = source.with_identifiers(rows.rename(columns=str), units, fitted)
    write_set(target.parent, {target.name: partial(write_csv, table)}, inputs)
    unscored = int(rows.iloc[:, 0].isna().sum())
    say(f"Scored {len(rows) - unscored:,} of {len(rows):,} rows: {target}")


def _lengthened(source: Source, model: Any) -> "pd.DataFrame":
    """A wide file in long form. The model's codes apply first, while labels still have theirs."""
    from latentia.data.missing import without_codes
    from latentia.data.wide import wave_columns

    stems = list(model.kinds_)
    try:
        waves = wave_columns(source.frame, stems).values()
    except InputError as error:
        raise InputError(
            f"The file needs the indicators {listing(stems)}, either as columns or with a column"
            f" for each wave, such as {stems[0]}_1. It has {listing(source.frame.columns)}."
        ) from error
    stem_of = {name: stem for wave in waves for stem, name in wave.items()}
    codes = model.missing
    if isinstance(codes, dict):
        codes = codes | {name: codes[stem] for name, stem in stem_of.items() if stem in codes}
    source.frame = without_codes(source.frame, codes, list(stem_of))
    if model.subject in source.frame:
        return source.lengthen(stems, model.subject, model.time)
    return source.lengthen(stems, None, model.time).rename(columns={"subject": model.subject})
