"""Find the table in a grid of text cells: its header, and the rows that are not respondents."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from latentia.data.files_cells import Cells, decimal_mark, is_number, tidy
from latentia.data.labels import with_labels
from latentia.data.missing import check_codes
from latentia.data.roles import is_bookkeeping
from latentia.errors import DataWarning, InputError, listing, warn

GLIMPSE = 200

_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|totaal|totale|average|mean):?", re.I)


@dataclass
class Grid:
    """A header, the Arrow text columns below it and the rows above it."""

    names: list[str]
    columns: list[Any]
    above: list[list[str]]
    continental: bool = False
    """Separated by semicolons, as where the comma is the decimal mark."""


def _filled(row: list[str]) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def header_row(rows: list[list[str]]) -> int:
    """The first row that is no title, note or heading over a group of columns."""
    places = [place for place, row in enumerate(rows) if _filled(row)]
    if not places:
        raise InputError("It is empty.")
    widest = max(len(_filled(rows[place])) for place in places)
    for place, following in pairwise(places):
        own, below = _filled(rows[place]), _filled(rows[following])
        names_below = len(own) < len(below) and _are_names(rows[following], rows[following + 1 :])
        over_index = not rows[place][0].strip() and len(own) == widest - 1
        sparse = 2 * len(own) <= widest or names_below
        note = own[0].startswith(("# ", "sep=")) and len(own) < widest
        if over_index or not (sparse or note):
            return place
    return places[-1]


def _are_names(row: list[str], rest: list[list[str]]) -> bool:
    cells = _filled(row)
    recurs = any(a == b != "" for other in rest for a, b in zip(row, other, strict=False))
    return len(set(cells)) == len(cells) and not recurs and not any(map(is_number, cells))


def as_table(grid: Grid, missing: Any, decimal: str | None) -> pd.DataFrame:
    """Typed columns, without the rows that describe or sum up the others. Empties the grid."""
    above = [" ".join(_filled(row))[:60] for row in grid.above if _filled(row)]
    if notes := [text for text in above if not text.startswith(("sep=", "```"))]:
        warn(f"The lines above the column names were skipped: {listing(notes, 3)}.", DataWarning)
    names = [tidy(name) or f"Unnamed: {place}" for place, name in enumerate(grid.names)]
    codes = check_codes(missing, names)
    columns = [Cells.of(name, grid.columns.pop(0), codes.get(name, ())) for name in names]
    pa.default_memory_pool().release_unused()
    columns = [c for c, name in zip(columns, grid.names, strict=True) if name.strip() or c.any()]
    _require_names(columns)
    columns, labels = _without_subheadings(columns)
    columns = _without_other_rows(columns)
    mark = decimal or decimal_mark(columns)
    typed = {
        place: columns.pop(0).typed(mark, decimal is not None, grid.continental)
        for place in range(len(columns))
    }
    frame = pd.DataFrame(typed, copy=False)
    frame.columns = pd.Index([series.name for series in typed.values()])
    return with_labels(_without_spacers(frame), labels)


def _require_names(columns: list[Cells]) -> None:
    names = [cells.name for cells in columns]
    if names == [str(place) for place in range(len(names))]:  # as pandas writes an array
        return
    answers = all(c.holds(c.name) or (is_number(c.name) and not c.name.isdigit()) for c in columns)
    if answers and not _joined(columns):
        raise InputError(
            f"Its first row holds answers ({listing(names, 4)}), not column names. Add a row of"
            " names above it."
        )
    texts = columns[0].glimpse()
    widths = {len(text.split()) for text in (names[0], *texts)}
    if len(names) == len(widths) == 1 and widths != {1} and any(map(str.isdigit, "".join(texts))):
        raise InputError("Its columns are separated by spaces; save it with commas or tabs.")


def _joined(columns: list[Cells]) -> bool:
    """Whether the names recur below, and only as whole rows."""
    repeats = _repeats(columns)
    return repeats.any() and all((cells.equal(cells.name) == repeats).all() for cells in columns)


def _repeats(columns: list[Cells]) -> Any:
    """The rows that repeat the header, as where files were joined."""
    found = np.full(len(columns[0]), not all(is_number(cells.name) for cells in columns))
    for cells in columns:
        if not found.any():
            break
        found &= cells.equal(cells.name)
    return found


def _without_subheadings(columns: list[Cells]) -> tuple[list[Cells], dict[str, str]]:
    """Drop rows of units or question texts: words on top of columns that are otherwise numbers."""
    for depth in (2, 1):
        numeric = [cells for cells in columns if cells.numeric_below(depth)]
        worded = [cells for cells in numeric if all(cells.has_word(row) for row in range(depth))]
        if len(worded) > 1 and not any(is_number(c.text(depth - 1)) for c in numeric):
            texts = {cells.name: cells.text(0) for cells in columns}
            warn(
                f"{depth} row(s) below the column names hold descriptions"
                f" ({listing([cells.text(0)[:40] for cells in worded], 3)}), not answers, and were"
                " skipped.",
                DataWarning,
            )
            questions = len(set(texts.values()) - {""}) == len(texts)
            return [c.take(slice(depth, None)) for c in columns], texts if questions else {}
    return columns, {}


def _without_other_rows(columns: list[Cells]) -> list[Cells]:
    dropped = _repeats(columns)
    if dropped.any():
        warn(f"{dropped.sum():,} row(s) repeat the column names and were skipped.", DataWarning)
    for last in range(len(dropped) - 1, max(len(dropped) - GLIMPSE, 0), -1):
        cells = next((cells for cells in columns if cells.text(last)), None)
        if cells is None:
            continue
        if not _TOTAL.fullmatch(text := cells.text(last)) or cells.equal(text).sum() > 1:
            break
        warn(f"The row {text!r} below the data was skipped.", DataWarning)
        dropped[last] = True
    return [cells.take(~dropped) for cells in columns] if dropped.any() else columns


def _without_spacers(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop empty rows, unless they may be respondents who gave no answer: that is, unless no
    identifier or weight tells them apart."""
    columns = [series for _, series in frame.items()]
    empty = np.ones(len(frame), bool)
    for series in columns:
        empty &= series.isna().to_numpy()
        if not empty.any():
            return frame
    complete = (series[~empty] for series in columns if series.count() == (~empty).sum())
    if not any(map(is_bookkeeping, complete)):
        return frame
    kept = frame[~empty].reset_index(drop=True)
    for place, (_, series) in enumerate(kept.items()):
        if series.dtype.kind == "f" and ((series % 1 == 0) & (series.abs() < 2**53)).all():
            kept.isetitem(place, series.to_numpy(np.int64))
    return kept
