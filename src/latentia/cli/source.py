"""The file that a command reads, and the way from results back to its rows."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import latentia
from latentia.cli.options import ARGUMENTS, Columns, given, names, option
from latentia.errors import DataWarning, collected_notes

if TYPE_CHECKING:
    import pandas as pd


File = Annotated[
    Path,
    typer.Argument(help="A CSV, TSV, Excel, Parquet, SPSS, Stata or SAS file.", metavar="FILE"),
]


@dataclass(kw_only=True)
class Source:
    """A file of data, and how to read it."""

    file: File
    missing: Annotated[
        Columns,
        option(
            "Codes that mean no answer: '-99,-98' for all columns but identifiers and weights, or"
            " 'age=999' for one. May be repeated.",
            "CODES",
        ),
    ] = None
    id: Annotated[
        Columns,
        option("Columns to copy to memberships.csv; by default, the identifiers.", "COLUMNS"),
    ] = None
    sheet: Annotated[str | None, option("The sheet of a workbook.", "NAME")] = None
    decimal: Annotated[
        str | None, option("The decimal mark, where numbers such as 1,234 leave it open.", "MARK")
    ] = None
    encoding: Annotated[
        str | None, option("For text that is not UTF-8, UTF-16 or Windows-1252.", "NAME")
    ] = None

    def read(self, keep: Iterable[str | None] = ()) -> "pd.DataFrame":
        """The table, with the codes of `--missing` made missing.

        `keep` names the columns that hold no answers (weights, groups, people, times, the design).
        Codes for all columns spare those, and identifiers are copied before any code applies.
        """
        from latentia.cli.reading import identifiers, missing_codes

        kept = [name for name in keep if name]
        self.read_options = given(sheet=self.sheet, decimal=self.decimal, encoding=self.encoding)
        with collected_notes() as self.notes, warnings.catch_warnings():
            if self.missing:  # the second reading says what still holds
                warnings.simplefilter("ignore", DataWarning)
            frame = self._table()
        self.identifiers = identifiers(frame, names(self.id))
        self.codes: Any = missing_codes(self.missing, frame, kept)
        if self.codes:
            plain, codes = frame, self.codes
            shared, spared = next(iter(codes.values())), frame.drop(columns=list(codes))
            if "=" not in "".join(self.missing or []) and not spared.isin(shared).to_numpy().any():
                self.codes = shared
            with collected_notes() as self.notes:
                frame = self._table(missing=codes)
            used = {name: own for name, own in codes.items() if not frame[name].equals(plain[name])}
            self.read_options["missing"] = used
        self.frame, self._as_read, self._steps = frame, frame.copy(deep=False), list[str]()
        self._waves: list[Any] = []
        return frame

    def lengthen(self, stems: list[str], subject: str | None, time: str) -> "pd.DataFrame":
        """Go on with the long form of a file that has one row per person."""
        from latentia.cli.reading import long_codes
        from latentia.data.frames import column

        wide, person = self.frame, subject or "subject"
        if subject is not None:
            self.identifiers[subject] = column(wide, subject, "subject column")
        long = latentia.wide_to_long(wide, stems, subject=person, time=time)
        self._waves = list(long[time].unique())
        self.frame, self._as_read = long, long.copy(deep=False)
        self.codes = long_codes(self.codes, wide, stems, person)
        self._steps.append(
            f"data = lt.wide_to_long(data, {stems!r}, subject={person!r}, time={time!r})"
        )
        return long

    def as_in_file(self, rows: "pd.DataFrame") -> "pd.DataFrame":
        """Results for the rows of the file: if that was wide, wave after wave in one row."""
        if not self._waves:
            return rows
        import pandas as pd

        step, index = len(self._waves), self.identifiers.index
        parts = [
            rows.iloc[i::step].set_axis(index).add_suffix(f"_{wave}")
            for i, wave in enumerate(self._waves)
        ]
        return pd.concat(parts, axis=1)

    def _table(self, **options: Any) -> "pd.DataFrame":
        from latentia.data.frames import respelled, words_in

        frame = latentia.read_table(self.file, **self.read_options, **options)
        return respelled(frame, words_in(ARGUMENTS.get([])))

    def with_identifiers(
        self, rows: "pd.DataFrame", also: Iterable[str] = (), model: Any = None
    ) -> "pd.DataFrame":
        """One row of results per input row, after its number and its identifiers. A column that
        `model` takes for an answer is none, however varied."""

        answers = [] if self.id else list(getattr(model, "kinds_", []))
        ids = self.identifiers.drop(columns=answers, errors="ignore")
        more = [name for name in also if name in self.frame and name not in ids]
        ids = ids.join(self.frame[more])
        ids = ids.rename(columns=lambda n: f"input_{n}" if n == "row" or n in rows else n)
        ids.insert(0, "row", range(1, len(ids) + 1))
        return ids.join(rows)

    def reading_code(self) -> str:
        """Python that reads the file as this run did."""
        from latentia.cli.reading import ordering_code

        how = "".join(f", {name}={value!r}" for name, value in self.read_options.items() if value)
        first = f"data = lt.read_table({str(self.file)!r}{how})"
        return "\n".join([first, *self._steps, *ordering_code(self._as_read, self.frame)])
