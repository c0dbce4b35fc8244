"""Read a user's data file, whatever its format."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from latentia.data.missing import check_codes, without_codes
from latentia.errors import InputError, listing, one_of

_EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_LABELLED = (".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt")


def read_table(
    path: str | os.PathLike[str],
    missing: Any = None,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read delimited text, Excel, Parquet, SPSS, Stata or SAS data, told apart by the suffix.

    Labelled answers become categories in the order of their codes, and the file's own missing
    codes become gaps. Variable labels are kept in `attrs["variable_labels"]`.

    Parameters
    ----------
    missing
        Further codes or labels that mean "no answer": a list for all columns but identifiers,
        weights and design columns, or a list per column.
    sheet
        The sheet of a workbook; by default the largest.
    decimal
        "." or ",", for text and workbooks in which the numbers themselves leave it open.
    encoding
        For text that is not UTF-8, UTF-16 or Windows-1252, and for SPSS, Stata or SAS files that
        state theirs wrongly.

    Examples
    --------
    >>> from latentia import dataset_info
    >>> read_table(dataset_info("youth").path, missing={"family": ["Other"]}).family.nunique()
    3
    """
    path = Path(path).expanduser()
    one_of("decimal", decimal, (None, ".", ","))
    options = {"sheet": sheet, "decimal": decimal, "encoding": encoding}
    try:
        path.stat()
        frame = _read(path, missing, {k: v for k, v in options.items() if v is not None})
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"Cannot read {str(path)!r}: {cause}.") from error
    except InputError as error:
        raise InputError(f"Cannot read {path.name!r}. {error}") from error
    if frame.empty:
        raise InputError(f"{path.name!r} has column names but no rows of data.")
    return frame


def _read(path: Path, missing: Any, options: dict[str, str]) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix in _PARQUET or (path.is_dir() and any(path.rglob("*.parquet"))):
        from latentia.data.files_parquet import read_parquet

        frame = read_parquet(path, **_only(options))
    elif suffix in _LABELLED:
        from latentia.data.files_labelled import read_labelled

        frame = read_labelled(path, **_only(options, "encoding"))
    else:
        from latentia.data.files_grid import as_table
        from latentia.data.files_text import read_delimited, read_sheet

        decimal = options.pop("decimal", None)
        if suffix in _EXCEL:
            grid = read_sheet(path, **_only(options, "sheet"))
        else:
            grid = read_delimited(path, **_only(options, "encoding"))
        frame = as_table(grid, missing, decimal)
    return without_codes(frame, check_codes(missing, frame.columns), frame.columns)


def _only(options: dict[str, str], *allowed: str) -> dict[str, str]:
    if idle := sorted(set(options) - set(allowed)):
        raise InputError(f"The option {listing(idle)} does not apply to this kind of file.")
    return options
