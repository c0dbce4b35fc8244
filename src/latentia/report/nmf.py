"""The report of an `NMFMixture`."""

from typing import Any

import numpy as np

from latentia.analysis.adjustments import AdjustmentComparison, compare_adjustments
from latentia.plots import readings
from latentia.plots.readings import described
from latentia.report import likelihood, measurement
from latentia.report.blocks import Block, Picture, Prompt, Report, Section, Table, Text
from latentia.report.wording import class_title, count, joined

_VARIANCES = {
    "tied": "one variance per part, equal across classes",
    "free": "one variance per part and class",
    "scalar": "one variance for all parts and classes",
}
_LONG = 40


def build(model: Any, *, compare: bool = False) -> Report:
    """The classes, the effects and the basis; with `compare`, also a two-stage fit beside them."""
    report = likelihood.assemble(
        model,
        findings=[
            likelihood.size_finding(model),
            *_class_findings(model),
            *_effect_findings(model),
        ],
        sections=[_classes(model), _effects(model), _parts(model)],
        methods=_methods(model),
        data=measurement.data_blocks(model)[:1],
    )
    caption = "The path of the best start."
    report.sections[-1].blocks = [
        *report.sections[-1].blocks,
        Picture.of(model, "convergence", caption),
    ]
    if compare and model.n_classes == 1:
        report.warnings.append("With one class there is no two-stage fit to compare with.")
    elif compare:
        return with_comparison(report, compare_adjustments(model))
    return report


def _covariates(model: Any) -> str:
    design = model.encoding_.designs.get("covariates")
    return "" if design is None else joined(described(model, name) for name in design.columns)


def _class_findings(model: Any) -> list[str]:
    """For each class, the indicators on which it lies furthest from the mean of all classes."""
    offsets, given = model.class_means_ @ model.basis_.T, _covariates(model)
    found = []
    for name, own in offsets.head(12 * (len(offsets) > 1)).iterrows():
        traits = [
            f"{abs(own[key]):,.3g} {'above' if own[key] > 0 else 'below'} the overall mean in"
            f" “{described(model, key)}”"
            for key in own.abs().nlargest(2).index
        ]
        found.append(
            f"{class_title(name)} is {joined(traits)}{f', at equal {given}' * bool(given)}."
        )
    return found


def _effect_findings(model: Any) -> list[str]:
    step = "standard deviation" if model.standardize else "unit"
    return [
        f"Within a class, one {step} of {term} changes the indicators by {own.min():,.3g}"
        f" (“{described(model, own.idxmin())}”) to {own.max():,.3g}"
        f" (“{described(model, own.idxmax())}”)."
        for term, own in model.indicator_effects_.head(5).iterrows()
    ]


def _classes(model: Any) -> Section:
    blocks: list[Block] = [likelihood.sizes_table(model)]
    if readings.has_rows(model):
        caption = "The rows' scores on the parts, less the covariates' effects, by assigned class."
        blocks.append(Picture.of(model, "scores", caption))
    caption = f"The classes' adjusted means, with {likelihood.interval(model)}s."
    means = measurement.estimates_table(model, readings.measurement(model)[0], None)
    if model.method == "two-stage":
        means.caption = "Means by class in the rebuilt and shifted table."
    elif _covariates(model):
        where = "at their means" if model.standardize else "at zero"
        means.caption = f"Means by class, with the covariates {where}."
    naming = Prompt("Name the classes, and say that the names are shorthand for these profiles.")
    return Section("Classes", [*blocks, Picture.of(model, "profiles", caption), means, naming])


def _effects_table(model: Any, by: str, note: str = "") -> Table:
    table = model.effects(by)
    table = table[table["term"] != "Intercept"].dropna(axis=1, how="all")
    step = "standard deviation" if model.standardize else "unit"
    caption = f"Effects on each {by} per {step}, with {likelihood.interval(model)}s."
    return Table(f"{by}_effects", caption, table, note, folded=len(table) > _LONG)


def _effects(model: Any) -> Section:
    if model.method == "two-stage":
        removed = (model.starting_basis_ @ model.removed_coefficients_).rename_axis("variable")
        caption = "The class-blind effects on each indicator that the first stage removed."
        note = f"The rebuilt table was then shifted by {model.shift_:.4g}."
        table = Table("removed", caption, removed.reset_index(), note, verbatim=list(removed))
        return Section("Covariates", [table])
    if not _covariates(model):
        return Section("Covariates", [])
    note = "These depend on how the basis is turned; the effects on the indicators do not."
    return Section(
        "Covariates",
        [
            Text("The covariates move the measurements within a class, not its probability."),
            Picture.of(model, "effects", "The covariates' effects on the indicators."),
            _effects_table(model, "indicator"),
            _effects_table(model, "part", note),
        ],
    )


def _parts(model: Any) -> Section:
    basis, names = model.table("basis"), list(model.basis_.columns)
    text = (
        "The basis was held at its starting value."
        if model.fix_basis
        else (
            "Other bases may fit equally well, so read the parts with care. The classes, their"
            " means and the effects on the indicators are the same under all such bases."
        )
    )
    caption = "Each class's offset from the mean score, and its score variance."
    return Section(
        "Parts",
        [
            Text(f"{text} The noise variance is {model.noise_variance_:.4g}."),
            Picture.of(model, "basis", "The basis."),
            Table("basis", "The basis.", basis, "", dict.fromkeys(names, ".4f"), (), True, names),
            Table("class_scores", caption, model.table("class_scores"), folded=True),
        ],
    )


def _methods(model: Any) -> str:
    n_indicators, rank = np.shape(model.basis_)
    given = _covariates(model)
    sentences = [
        (
            f"We fitted a Gaussian mixture with {count(model.n_classes, 'class')} on"
            f" {count(rank, 'non-negative part')} (Satoh 2026) to {n_indicators:,} continuous"
            f" indicators (n = {model.n_obs_:,})."
        ),
        (
            f"Scores on the parts had {_VARIANCES[model.covariance]}, and the basis was"
            f" {'held fixed' if model.fix_basis else 'estimated'}."
        ),
    ]
    if model.method == "two-stage":
        sentences.append(
            f"The scores were first regressed on {given}, ignoring the classes, and the mixture was"
            " fitted to rows rebuilt from the residuals."
        )
    elif given:
        sentences.append(f"The scores were adjusted for {given} jointly with the clustering.")
    return " ".join([*sentences, "A bounded quasi-Newton method finished the best starts."])


def with_comparison(report: Report, result: AdjustmentComparison) -> Report:
    """A joint fit's report with a section on its two-stage counterpart."""
    names = [class_title(name) for name in result.joint.class_names_]
    counts = result.cross_table.set_axis(names).set_axis(names, axis=1)
    blocks: list[Block] = [
        Text(
            "Adjusting first, blind to the classes, also removes the part of their contrast that"
            " goes with the covariates. The two fits describe different tables, so their"
            " likelihoods are not compared."
        ),
        Table(
            "adjustment_counts",
            "Rows by joint class (rows) and two-stage class (columns).",
            counts.reset_index(names="joint"),
            marked=list(enumerate(names)),
            verbatim=names,
        ),
        Picture.of(result, "displacement", "The class means of both fits agree on the line."),
        Table("adjustment_class_means", "Those class means.", result.class_means, folded=True),
        Table("adjustment_effects", "The effects in both fits.", result.effects, folded=True),
    ]
    report.sections.insert(3, Section("Joint against two-stage", blocks))
    report.findings.append(
        f"Adjusting first and clustering afterwards assigns {result.agreement:.0%} of the rows"
        f" alike (adjusted Rand index {result.adjusted_rand_index:.2f}), and moves the class means"
        f" by {result.displacement:.0%} of their size."
    )
    report.warnings = list(dict.fromkeys(report.warnings + result.warnings()))
    report.extend_methods(
        "For comparison, we also adjusted first and then clustered, from the same basis."
    )
    report.code += "\nboth = lt.compare_adjustments(model)"
    return report
