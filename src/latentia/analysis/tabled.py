"""What the results of analyses that consist of tables have in common."""

from dataclasses import dataclass

import pandas as pd

from latentia.analysis.summarised import Summarised
from latentia.errors import one_of


@dataclass(frozen=True, repr=False, eq=False)
class Tabled(Summarised):
    """Tidy tables by name."""

    facts: dict[str, str]
    _tables: dict[str, pd.DataFrame]
    _warnings: list[str]

    def table(self, name: str) -> pd.DataFrame:
        """One table; `tables()` has them all."""
        return self._tables[one_of("table", name, self._tables)].copy()

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by name."""
        return {name: self.table(name) for name in self._tables}

    def warnings(self) -> list[str]:
        """All that deserves a look before the results are trusted."""
        return list(self._warnings)


def printable(table: pd.DataFrame) -> pd.DataFrame:
    """The table without empty columns, and with blanks for missing labels."""
    table = table.dropna(axis=1, how="all")
    labels = table.select_dtypes(exclude="float").astype(object).fillna("")
    return table.assign(**{str(name): own for name, own in labels.items()})
