"""The checks of a likelihood fit, as a section of its report."""

from contextlib import suppress
from typing import Any

from latentia.analysis.checklist import checklist
from latentia.analysis.patterns import pattern_fit
from latentia.analysis.residuals import dependence_warning, residual_table
from latentia.errors import InputError
from latentia.plots.readings import has_rows
from latentia.report.blocks import Block, Report, Section, Table, Text

_SHOWN_RESIDUALS = 10


def add_checks(report: Report, model: Any) -> None:
    """The checklist, the largest bivariate residuals and the fit to the table of patterns."""
    if not has_rows(model):
        text = "A saved model holds no rows, so local independence cannot be checked."
        report.insert(Section("Checks", [Text(text)]))
        return
    blocks: list[Block] = [Table("checklist", "What a reviewer would ask.", checklist(model))]
    with suppress(InputError):  # the checklist gives the reason
        residuals = residual_table(model, by_class=True)
        report.warnings += filter(None, [dependence_warning(residuals)])
        shown = residuals.head(_SHOWN_RESIDUALS).drop(columns=["statistic", "p_value"])
        shown["measure"] = shown["measure"].replace("cramers_v", "Cramér's V")
        note = (
            "The association of two indicators within a class, as observed and as the model"
            " expects. BVR is the chi-square per degree of freedom; about 1 is usual if the model"
            " holds. "
            + (
                "Survey samples get no p-values."
                if model._survey_options()
                else "The p-values are approximate, and adjusted for the false discovery rate."
            )
        )
        blocks.append(
            Table(
                "largest_residuals",
                f"Local independence: the {len(shown)} largest of {len(residuals):,} bivariate"
                " residuals.",
                shown.dropna(axis=1, how="all"),
                note,
                {"n": ",.0f", "bvr": ",.2f"},
            )
        )
    with suppress(InputError):  # only complete categorical answers have such a table
        patterns = pattern_fit(model).replace({"chi_squared": "Pearson", "g_squared": "G²"})
        shown = patterns.drop(columns="note").dropna(axis=1, how="all")
        caption = "Fit to the table of answer patterns."
        blocks.append(Table("pattern_fit", caption, shown, patterns["note"].iloc[0]))
    report.insert(Section("Checks", blocks))
