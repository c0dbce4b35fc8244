"""What every analysing command does with its result: write the folder.

def command(run: Run, weights: Weights = None) -> None:
    frame = run.read(keep=[weights])
    model = latentia.Something(weights=weights, missing=run.codes, **run.keywords).fit(frame)
    run.write(model, {"n_obs": model.n_obs_})
"""

import json
import math
import shlex
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import latentia
from latentia.cli.messages import in_flags, say
from latentia.cli.options import ARGUMENTS, Columns, flag, names, option
from latentia.cli.source import Source
from latentia.errors import InputError, listing, one_of, warn
from latentia.report.folder import refuse_inputs, write_set

if TYPE_CHECKING:
    import pandas as pd

    from latentia.report.blocks import Section

REPORT, MODEL, ROWS, RESULTS = "report.html", "model.latentia", "memberships.csv", "results.json"


@dataclass(kw_only=True)
class Run(Source):
    """The options of every analysis. After `read`, `codes` is the estimators' `missing`."""

    out: Annotated[Path, option("The folder for the results.", "DIR")] = Path("latentia-results")
    export: Annotated[
        Columns,
        option(
            "Also write tables and figures: any of csv, xlsx, tex, svg, png; or all.", "FORMATS"
        ),
    ] = None
    figures: Annotated[
        Columns,
        option("The report's figures to keep, such as profiles,criteria; or none.", "NAMES"),
    ] = None
    title: Annotated[str | None, option("The title of the report.", "TEXT")] = None
    seed: Annotated[int, option("The random seed.", "N")] = 0
    jobs: Annotated[int | None, option("Threads; by default one per core.", "N")] = None
    quiet: Annotated[bool, flag("--quiet", "Print only warnings and errors.")] = False

    def __post_init__(self) -> None:
        """Refuse now what would otherwise fail only after the fit."""
        from latentia.report.blocks import FIGURES
        from latentia.report.exports import FORMATS

        typed = names(self.figures)
        self.kept_figures = typed and [name.lower() for name in typed]
        if self.kept_figures == ["none"]:
            self.kept_figures = []
        if unknown := [name for name in self.kept_figures or [] if name not in FIGURES]:
            raise InputError(
                f"--figures names {listing(unknown)}, which no report has. Give none alone, or any"
                f" of {', '.join(FIGURES)}."
            )
        asked = [name.lower() for name in names(self.export) or []]
        for name in asked:
            one_of("--export", name, [*FORMATS, "all"])
        self.formats = FORMATS if "all" in asked else tuple(asked)
        self.inputs, self.credit = [self.file], ""
        if self.out.exists() and not self.out.is_dir():
            raise InputError(f"--out must be a folder, but {str(self.out)!r} is a file.")
        refuse_inputs((self.out / name for name in (REPORT, MODEL, ROWS, RESULTS)), self.inputs)

    @property
    def keywords(self) -> dict[str, Any]:
        """`random_state`, `n_jobs` and `progress` for an estimator."""
        progress = False if self.quiet else None
        return {"random_state": self.seed, "n_jobs": self.jobs, "progress": progress}

    def say(self, text: object) -> None:
        """Print, unless asked to be quiet."""
        if not self.quiet:
            say(text)

    def write(
        self,
        result: Any,
        results: Mapping[str, Any],
        *,
        model: Any = None,
        ids: Iterable[str] = (),
        rows: "pd.DataFrame | None" = None,
        tables: "Mapping[str, pd.DataFrame] | None" = None,
        sections: "Iterable[Section]" = (),
        code: Callable[[str], str] = str,
        **options: Any,
    ) -> None:
        """Write the report, the saved model, memberships.csv, results.json and the exports, all or
        none, and print the findings.

        `result` is reported, with these `options` and further `sections`. `model`, by default
        `result`, is saved. `rows` has the input's index and defaults to the model's `memberships()`
        if it has any; the columns `ids` go with it. `tables` are exported beside the model's own.
        `code` amends the report's Python.
        """
        from latentia.report import exports, page, registry

        model = result if model is None else model
        report = registry.build(result, title=self.title, **options)
        report.sections += sections
        if self.kept_figures is not None:
            if absent := [name for name in self.kept_figures if name not in report.figures]:
                warn(
                    f"This result has no figure {listing(absent)}, only"
                    f" {listing(report.figures, 20)}."
                )
            report.keep_figures(self.kept_figures)
        messages = list(dict.fromkeys(report.warnings + self.notes))
        for message in messages:
            warn(message)
        report.warnings = [in_flags(message) for message in messages]
        report.command = shlex.join(["latentia", *ARGUMENTS.get([])])
        report.code = f"{self.reading_code()}\n{code(report.code)}"
        report.credit = self.credit
        html = page.page(report)
        files: exports.Writers = {REPORT: lambda path: path.write_text(html, encoding="utf-8")}
        if rows is None and hasattr(model, "memberships"):
            rows = self.as_in_file(model.memberships())
        if rows is not None:
            files[ROWS] = partial(exports.write_csv, self.with_identifiers(rows, ids, model))
        files[MODEL] = model.save
        tidy = exports.tidy_tables(model, self.formats) | dict(tables or {})
        files |= exports.writers(report, tidy, self.formats)
        about = {"latentia": latentia.__version__, "command": report.command, "files": list(files)}
        text = json.dumps(_plain({**results, "warnings": report.warnings, **about}), indent=2)
        files[RESULTS] = lambda path: path.write_text(text + "\n", encoding="utf-8")
        write_set(self.out, files, self.inputs, self._earlier_files)
        self.say("\n".join(["", *report.findings, "", f"Report: {self.out / REPORT}"]))

    @cached_property
    def _earlier_files(self) -> list[str]:
        """What the last run wrote here, which would no longer match the report."""
        from latentia.report.exports import is_export

        with suppress(OSError, ValueError, LookupError, TypeError):
            listed = json.loads((self.out / RESULTS).read_bytes())["files"]
            return [name for name in listed if name == ROWS or is_export(name)]
        return []


def _plain(value: Any) -> Any:
    """A value as strict JSON, with null for what is missing or infinite."""
    import pandas as pd

    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if pd.isna(value) or (isinstance(value, float) and math.isinf(value)):
        return None
    return value if isinstance(value, str | int | float) else str(value)
