"""What a report is made of. All text is plain: the template escapes it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from latentia.plots.registry import draw
from latentia.plots.style import render
from latentia.report.references import cited

FIGURES = (
    "basis", "by_class", "coefficients", "convergence", "covariate", "criteria", "curves",
    "densities", "displacement", "draws", "effects", "flows", "group_profiles", "n_clusters",
    "outcomes", "prevalence", "profiles", "residuals", "responses", "rivals", "scores",
    "sensitivity", "sequences", "similarity", "trace", "trajectories", "transitions", "waves",
)  # fmt: skip
"""The names of all reports' figures, so that a mistyped one can be refused before a fit."""


@dataclass
class Text:
    """A paragraph."""

    text: str


@dataclass
class Prompt:
    """Something that only the author of the study can supply."""

    text: str


@dataclass
class Facts:
    """Names with their values."""

    facts: Mapping[str, str]


@dataclass
class Table:
    """A frame without its index. `report.cells` words the headings and formats the numbers."""

    name: str
    """The stem of its exported files, such as "fit"."""
    caption: str
    frame: pd.DataFrame
    note: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)
    """Format specifications by column, such as ".1%", where the defaults do not suit."""
    marked: Sequence[tuple[int, str]] = ()
    """Cells in bold, each as its row's position and its column's name."""
    folded: bool = False
    """Whether it is detail that opens on a click. A long one is printed only if open."""
    verbatim: Sequence[str] = ()
    """Columns named by the user, whose headings are not reworded."""


@dataclass
class Picture:
    """A figure, or the function that draws it once it is needed, with its caption."""

    name: str
    caption: str
    source: Figure | Callable[[], Figure]

    @classmethod
    def of(cls, result: Any, kind: str, caption: str, **options: Any) -> "Picture":
        """One of the result's own plots."""
        return cls(kind, caption, partial(draw, result, kind, **options))

    @cached_property
    def figure(self) -> Figure:
        """The figure."""
        return self.source if isinstance(self.source, Figure) else self.source()

    @cached_property
    def svg(self) -> bytes:
        """The figure, drawn once for the page and the export."""
        return render(self.figure, "svg")


Block = Text | Prompt | Facts | Table | Picture


@dataclass
class Section:
    """A heading and what follows it. A section without blocks is left out."""

    title: str
    blocks: Sequence[Block]


@dataclass
class Report:
    """The page opens with findings and warnings, and closes with methods, code and references."""

    title: str
    findings: list[str]
    """The result in a few plain sentences."""
    warnings: list[str]
    sections: list[Section]
    methods: str
    """A paragraph for the paper; `report.wording.software` is its last sentence."""
    references: list[str]
    """The works that `methods` cites, in full."""
    code: str
    """Python that reruns the analysis on a frame called `data`; see `report.wording.call`."""
    command: str = ""
    """The command line that made the report, if one did."""
    credit: str = ""
    """Who made the data, if that is known."""

    def insert(self, section: Section, before: str = "Data") -> None:
        """Add a section ahead of another, or add its blocks to the one that has its title."""
        titles = [own.title for own in self.sections]
        if section.title in titles:
            own = self.sections[titles.index(section.title)]
            own.blocks = [*own.blocks, *section.blocks]
        else:
            self.sections.insert([*titles, before].index(before), section)

    def extend_methods(self, sentences: str) -> None:
        """Add to the methods, ahead of the sentence on the software, and cite the works named."""
        head, software, tail = self.methods.partition(" The analysis used latentia")
        self.methods = f"{head} {sentences}{software}{tail}"
        self.references = cited(sentences, self.references)

    @property
    def figures(self) -> list[str]:
        """The names of the figures."""
        return [block.name for block in self.blocks() if isinstance(block, Picture)]

    def keep_figures(self, kept: Sequence[str]) -> None:
        """Drop all other figures."""
        for section in self.sections:
            section.blocks = [
                b for b in section.blocks if not isinstance(b, Picture) or b.name in kept
            ]

    def blocks(self) -> Iterator[Block]:
        """Every section's blocks, in order."""
        return (block for section in self.sections for block in section.blocks)
