"""The parts of a report on what class membership depends on: group classes and covariates."""

from typing import Any

import pandas as pd

from latentia.plots import readings
from latentia.plots.registry import available
from latentia.report.blocks import Block, Picture, Section, Table, Text
from latentia.report.likelihood import interval, sizes_table
from latentia.report.wording import class_title, isolated, joined, p_phrase

_SUBJECTS = {
    "coefficient": "Class membership",
    "group_coefficient": "The group class",
}


def _grouped(model: Any) -> bool:
    return bool(model._fit_model.structure.n_group_classes > 1)


def groups_section(model: Any) -> Section:
    """The group classes, if there are any."""
    if not _grouped(model):
        return Section("Group classes", [])
    table = model.parameters()
    own = table.loc[
        table["part"] == "share_by_group_class",
        ["group_class", "class", "estimate", "std_error", "lower", "upper"],
    ]
    blocks: list[Block] = [sizes_table(model, "group_class")]
    if "prevalence" in available(model) and len(own):
        caption = "Shares of the classes within each group class."
        blocks.append(Picture.of(model, "prevalence", caption))
        blocks.append(Table("prevalence", caption, own.dropna(axis=1, how="all"), folded=True))
    return Section("Group classes", blocks)


def covariates_section(model: Any) -> Section:
    """Odds ratios and joint tests, if class membership has covariates."""
    if "odds_ratios" not in model._table_makers():
        return Section("Covariates", [])
    designs = list(model._slope_designs().values())
    coding = [
        f"{name} (reference: {own.labels[0]})"
        for design in designs
        for name, own in design.categories.items()
        if "Treatment" not in design.formula and "contr." not in design.formula
    ]
    baseline = class_title(model.class_names_[model._class_index(model.baseline)])
    text = (
        "An odds ratio is the factor by which one unit of a covariate multiplies the odds of being"
        f" in a class rather than in {baseline}, with the other covariates held constant."
        + " A move is compared instead with staying in the class that it leaves."
        * (getattr(model, "transition_effects", None) == "origin_destination")
        + " Group classes are compared with group class 1."
        * ("group_covariates" in model.encoding_.designs)
        + f" Categories are coded as dummies: {joined(dict.fromkeys(coding))}." * bool(coding)
    )
    ratios, tests = model.odds_ratios(), model.covariate_tests()
    ratios = ratios.rename(columns={"estimate": "odds_ratio"}).dropna(axis=1, how="all")
    ratios["variable"] = [readings.term_label(model, term) for term in ratios["variable"]]
    if len(designs) == 1:
        ratios, tests = ratios.drop(columns="part"), tests.drop(columns="part")
    blocks: list[Block] = [
        Text(text),
        Table("odds_ratios", f"Odds ratios, with {interval(model)}s.", ratios),
        Table("covariate_tests", "Wald tests that a covariate has no effect on any class.", tests),
    ]
    if "covariate" in available(model) and readings.has_rows(model):
        caption = "Class probabilities against each covariate, averaged over the other covariates."
        blocks.append(Picture.of(model, "covariate", caption))
    return Section("Covariates", blocks)


def membership_findings(model: Any) -> list[str]:
    """The group classes and the covariates, in a sentence each."""
    found = []
    if _grouped(model) and not getattr(model, "group_model", None):
        shares = model.group_class_shares_
        found.append(
            f"The groups fall into {len(shares)} group classes, with"
            f" {joined(f'{share:.0%}' for share in shares)} of them, which differ in their mix of"
            " classes."
        )
    return found + covariate_findings(model)


def covariate_findings(model: Any) -> list[str]:
    """Which of the model's own covariates matter."""
    tested = "covariate_tests" in model._table_makers()
    return wald_findings(model.covariate_tests()) if tested else []


def wald_findings(tests: pd.DataFrame) -> list[str]:
    """Which covariates matter, from their joint tests."""
    tests, found = tests.dropna(subset="p_value"), []
    for (part, clear), rows in tests.groupby(["part", tests["p_value"] < 0.05], sort=False):
        listed = joined(
            f"{isolated(name)} ({p_phrase(p)})"
            for name, p in zip(rows["variable"], rows["p_value"], strict=True)
        )
        subject = _SUBJECTS.get(str(part), "Moving between classes")
        found.append(f"{subject} {'is' if clear else 'is not clearly'} related to {listed}.")
    return found


def membership_sentences(model: Any) -> str:
    """How groups and covariates entered the model."""
    designs, sentences = model.encoding_.designs, []
    if _grouped(model) and not getattr(model, "group_model", None):
        sentences.append(
            f"The {model.group_sizes_['count']:,} groups ({model.group}) fell into"
            f" {len(model.group_class_shares_)} group classes with their own class shares (Vermunt"
            " 2003)."
        )
    if "covariates" in designs and len(model.class_names_) > 1:
        own = ", with slopes for each group class" * (model.covariate_effects != "shared")
        sentences.append(
            "Class membership followed a multinomial logit on"
            f" {joined(designs['covariates'].terms)}{own} (Dayton and Macready 1988)."
        )
    if "group_covariates" in designs and _grouped(model):
        sentences.append(f"Group classes depended on {joined(designs['group_covariates'].terms)}.")
    if sentences:
        sentences.append(
            "The measurement was estimated first and then held fixed (Bakk and Kuha 2018)."
            if getattr(model, "estimation", None) == "two-step"
            else "All parts of the model were estimated in one step."
        )
    return " ".join(sentences)
