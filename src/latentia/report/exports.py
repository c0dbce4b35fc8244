"""Tables as CSV, Excel and LaTeX, and figures as SVG and PNG. Users' text stays text in each."""

import codecs
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from latentia.errors import one_of

if TYPE_CHECKING:
    from latentia.report.blocks import Picture, Report, Table

FORMATS = ("csv", "xlsx", "tex", "svg", "png")

Writers = dict[str, Callable[[Path], object]]
"""For each file's path within a folder, the function that writes it to a given place."""

_FORMULA = r"^(?:\s*[=@]|\s*[+-].*[A-Za-z(|!=+*]|[\t\r])"
_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}",
    "*": "{*}", "∞": r"$\infty$", "\n": " ", "\r": " ",
}  # fmt: skip


def is_export(name: str) -> bool:
    """Whether an export could have written this path within its folder."""
    return bool(re.fullmatch(r"tables\.xlsx|tables/\w+\.(csv|tex)|figures/\w+\.(svg|png)", name))


def tidy_tables(result: Any, formats: Iterable[str]) -> dict[str, pd.DataFrame]:
    """The result's own tables, if any of these formats holds them."""
    wanted = {"csv", "xlsx"} & set(formats) and hasattr(result, "tables")
    return dict(result.tables()) if wanted else {}


def writers(
    report: "Report", tables: Mapping[str, pd.DataFrame], formats: Iterable[str]
) -> Writers:
    """The files of an export.

    CSV and Excel hold the tidy `tables` at full precision, and then the report's others. LaTeX
    holds the report's tables as they are shown.
    """
    from latentia.report.blocks import Picture, Table

    shown = _by_name(block for block in report.blocks() if isinstance(block, Table))
    pictures = _by_name(block for block in report.blocks() if isinstance(block, Picture))
    frames = {name: table.frame for name, table in shown.items()} | dict(tables)
    found: Writers = {}
    for form in formats:
        if one_of("format", form, FORMATS) == "xlsx":
            found["tables.xlsx"] = partial(write_excel, frames)
        elif form == "csv":
            found |= {f"tables/{n}.csv": partial(write_csv, f) for n, f in frames.items()}
        elif form == "tex":
            found |= {f"tables/{n}.tex": partial(_write_latex, t) for n, t in shown.items()}
        else:
            found |= {f"figures/{n}.{form}": partial(_write_figure, p) for n, p in pictures.items()}
    return found


def _by_name(blocks: Iterable[Any]) -> dict[str, Any]:
    """Blocks under names that are safe and distinct as files and as sheets."""
    named: dict[str, Any] = {}
    for block in blocks:
        stem = re.sub(r"\W+", "_", block.name.lower())[:26]
        named[f"{stem}_{len(named) + 1}" if stem in named else stem] = block
    return named


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe, and a file that
    is not all ASCII gets the byte-order mark that Excel needs."""
    import pyarrow
    from pyarrow import csv

    names = _inert(pd.Series(frame.columns))
    columns = [
        _in_full(own) if own.dtype.kind in "fiub" else _inert(own) for _, own in frame.items()
    ]
    table = pyarrow.table([pyarrow.array(own) for own in columns], names=list(names))
    texts = [names, *(own.dropna() for own in columns if own.dtype.kind == "O")]
    with path.open("wb") as file:
        file.write(b"" if all(own.str.isascii().all() for own in texts) else codecs.BOM_UTF8)
        csv.write_csv(table, file)


def _in_full(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Single precision is written in its fewest digits, which would change a long identifier."""
    single = column.dtype.name.lower() == "float32"
    return column.astype(float) if single and not (column % 1).any() else column


def _inert(column: "pd.Series[Any]") -> "pd.Series[Any]":
    text = column.astype("str")
    return text.mask(text.str.contains(_FORMULA), "'" + text)


def write_excel(frames: Mapping[str, pd.DataFrame], path: Path) -> None:
    """One sheet for each frame."""
    with pd.ExcelWriter(path, engine="xlsxwriter") as writer:
        book: Any = writer.book
        for name, frame in frames.items():
            sheet = book.add_worksheet(name[:31])
            sheet.add_write_handler(str, _write_text)
            frame.to_excel(writer, sheet_name=name[:31], index=False, freeze_panes=(1, 0))
            sheet.autofit()


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> Any:
    return sheet.write_string(row, column, text, *style) if text else None


def latex(table: "Table") -> str:
    """A table for the booktabs package, and for longtable too if it passes a page."""
    from latentia.report import cells

    names, signs = list(table.frame.columns), str.maketrans(_LATEX)

    def line(texts: list[str], row: int = -1) -> str:
        escaped = [text.translate(signs) for text in texts]
        return (
            " & ".join(
                rf"\textbf{{{text}}}" if (row, name) in table.marked else text
                for name, text in zip(names, escaped, strict=True)
            )
            + r" \\"
        )

    columns = "".join("r" if right else "l" for right in cells.numeric(table))
    caption = rf"\caption{{{table.caption.translate(signs)}}}"
    head = [r"\toprule", line(cells.headings(table)), r"\midrule"]
    rows = [*(line(row, i) for i, row in enumerate(cells.body(table))), r"\bottomrule"]
    note = [rf"\par{{\footnotesize {table.note.translate(signs)}\par}}"] * bool(table.note)
    if len(rows) > 40:
        lines = [rf"\begin{{longtable}}{{{columns}}}", caption + r" \\", *head, r"\endhead"]
        lines += [*rows, r"\end{longtable}", *note]
    else:
        lines = [r"\begin{table}", r"\centering", caption, rf"\begin{{tabular}}{{{columns}}}"]
        lines += [*head, *rows, r"\end{tabular}", *note, r"\end{table}"]
    return "\n".join(lines) + "\n"


def _write_latex(table: "Table", path: Path) -> None:
    path.write_text(latex(table), encoding="utf-8")


def _write_figure(picture: "Picture", path: Path) -> None:
    from latentia.plots.style import render

    path.write_bytes(picture.svg if path.suffix == ".svg" else render(picture.figure, "png"))
