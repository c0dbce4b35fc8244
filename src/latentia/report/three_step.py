"""A three-step analysis, as a part of its model's report."""

from typing import Any

import pandas as pd

from latentia.analysis.three_step import ThreeStep
from latentia.errors import InputError
from latentia.plots.readings import term_label
from latentia.report.blocks import Block, Facts, Picture, Report, Section, Table
from latentia.report.cells import number
from latentia.report.membership import wald_findings
from latentia.report.wording import class_title, isolated, joined, p_phrase

_CAPTIONS = {
    "analyses": "The analyses, with how many cases each used and left out.",
    "outcomes": "Outcomes by class.",
    "outcome_tests": "Wald tests that an outcome is the same in all classes.",
    "pairwise": "Differences between classes: the first less the other.",
    "odds_ratios": "Odds ratios against the baseline.",
    "covariate_tests": "Wald tests that a covariate has no effect on any class.",
    "classification": "The classification errors that are corrected for.",
}
_METHODS = {
    "BCH": "with the BCH correction (Bolck, Croon and Hagenaars 2004; Vermunt 2010)",
    "ML": "with the maximum-likelihood correction (Vermunt 2010)",
    "uncorrected": "without correcting for misclassification, which understates the associations",
}
_ADJUSTMENTS = {
    "BH": "for the false discovery rate (Benjamini and Hochberg 1995)",
    "BY": "for the false discovery rate (Benjamini and Yekutieli 2001)",
}


def add_three_step(report: Report, model: Any, result: ThreeStep) -> None:
    """Outcomes and covariates of classes that stay as the model found them."""
    if result.latent == "class" and result.class_names != model.class_names_:
        raise InputError(
            "This three-step analysis has other classes or class names than the model. Name the"
            " classes first, then run three_step."
        )
    tables, blocks = result.tables(), list[Block]([Facts(result.facts)])
    for name, caption in _CAPTIONS.items():
        if name in tables:
            folded = name == "classification" or len(tables[name]) > 40
            blocks.append(
                Table(
                    f"three_step_{name}", caption, _shown(model, name, tables[name]), folded=folded
                )
            )
        if name == "outcomes" and name in tables:
            blocks.append(Picture.of(result, "outcomes", "Outcomes by class, with intervals."))
        if name == "odds_ratios" and name in tables:
            caption = "Effects of the covariates, with intervals."
            blocks.append(Picture("effects", caption, lambda: result.plot("coefficients")))
    if "outcomes" in tables:
        report.findings += _outcome_findings(model, result)
    if "covariate_tests" in tables:
        report.findings += wald_findings(tables["covariate_tests"])
    report.warnings += result.warnings()
    report.insert(Section("Three-step analysis", blocks), before="Classification")
    report.extend_methods(_sentences(result))


def _shown(model: Any, name: str, table: pd.DataFrame) -> pd.DataFrame:
    table = table.dropna(axis=1, how="all")
    if "variable" in table:
        table["variable"] = [term_label(model, term) for term in table["variable"]]
    if name in ("odds_ratios", "covariate_tests") and table["part"].nunique() == 1:
        table = table.drop(columns="part")
    return table.rename(columns={"estimate": "odds_ratio"} if name == "odds_ratios" else {})


def _outcome_findings(model: Any, result: ThreeStep) -> list[str]:
    table, found = result.table("outcomes"), []
    noun = result.latent.replace("_", " ").capitalize()
    for test in result.table("outcome_tests").dropna(subset="p_value").to_dict("records"):
        own = table[(table["variable"] == test["variable"]) & (table["part"] != "variance")]
        levels, figures = own["level"].dropna().unique(), ""
        if len(levels) <= 2 and "from_class" not in own:
            rows = own[own["level"] == levels[-1]] if len(levels) else own
            show = "{:.0%}".format if len(levels) else number
            what = f"share with “{isolated(levels[-1])}”" if len(levels) else "mean"
            figures = f": the {what} is " + joined(
                f"{show(row['estimate'])} in {isolated(class_title(row[result.latent], noun))}"
                for row in rows.to_dict("records")
            )
        verdict = "differs" if test["p_value"] < 0.05 else "does not clearly differ"
        found.append(
            f"“{isolated(model.label_of(test['variable']))}” {verdict} between the classes"
            f" ({p_phrase(test['p_value'])}){figures}."
        )
    return found


def _sentences(result: ThreeStep) -> str:
    analyses, facts = result.table("analyses"), result.facts
    parts = [
        f"{'covariates' if kind == 'covariates' else 'outcomes'} ({joined(own['variable'])})"
        f" {_METHODS[str(method)]}"
        for (kind, method), own in analyses.groupby(["kind", "method"], sort=False)
    ]
    sentences = [
        f"In a three-step analysis with {facts['Assignment']} assignment, the"
        f" {result.latent.replace('_', ' ')}es were related to {', and to '.join(parts)}."
    ]
    if facts["First-step uncertainty"] == "included":
        sentences.append("Its errors include the uncertainty of the first step.")
    if (adjustment := facts.get("Pairwise adjustment", "None")) != "None":
        how = _ADJUSTMENTS.get(adjustment, f"by {adjustment}'s method")
        sentences.append(f"Each outcome's pairwise tests were adjusted {how}.")
    return " ".join(sentences)
