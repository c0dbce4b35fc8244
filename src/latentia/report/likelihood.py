"""The parts of a report that all likelihood models share.

A family's `build` passes its own findings, sections and sentences to `assemble`, which puts the
data and the estimation around them. `report.measurement` and `report.membership` have more parts.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from latentia.report import wording
from latentia.report.blocks import Block, Facts, Prompt, Report, Section, Table
from latentia.report.references import cited
from latentia.report.wording import class_title, count, joined

_FIT_FACTS = (
    "Log-likelihood", "Parameters", "AIC, BIC, adjusted BIC", "Relative entropy", "Starts",
    "Converged", "Standard errors", "Covariance", "Estimation",
)  # fmt: skip


def assemble(
    model: Any,
    *,
    findings: Sequence[str],
    sections: Sequence[Section],
    methods: str,
    data: Sequence[Block] = (),
) -> Report:
    """A whole report. `methods` says what model was fitted; the sentences on its estimation are
    added here. `data` are further blocks for the section on the data."""
    facts = model._facts()
    about_data = {name: text for name, text in facts.items() if name not in _FIT_FACTS}
    aim = Prompt(
        "State the research question, whether the analysis is exploratory or confirmatory, and why"
        " these indicators and this sample size suit it. Say where the data, or a synthetic"
        " stand-in from model.sample(), can be had."
    )
    paragraph = f"{methods} {estimation_sentences(model)} {wording.software(model)}"
    return Report(
        f"{model.title} with {count(len(model.class_names_), 'class')}",
        [*findings, *certainty_findings(model)],
        model.warnings(),
        [
            *sections,
            classification_section(model),
            Section("Data", [Facts(about_data), *data, aim]),
            estimation_section(model, {name: facts[name] for name in _FIT_FACTS if name in facts}),
        ],
        paragraph,
        cited(paragraph),
        wording.call(model),
    )


def size_finding(model: Any, units: str = "cases") -> str:
    """The number of classes and their shares."""
    if len(model.class_names_) == 1:
        return f"The model has one class, so it finds no subgroups among {model.n_obs_:,} {units}."
    shares = joined(f"{share:.{int(share < 0.01)}%}" for share in model.class_shares_)
    weighted = " (weighted)" * (model.weights is not None)
    return (
        f"The model divides {model.n_obs_:,} {units} into {len(model.class_names_)} classes, with"
        f" {shares} of them{weighted}."
    )


def certainty_findings(model: Any) -> list[str]:
    """How well the classes are told apart."""
    if len(model.class_names_) == 1:
        return []
    sure = model.table("classes")["average_posterior"]
    span = " to ".join(dict.fromkeys([f"{sure.min():.2f}", f"{sure.max():.2f}"]))
    return [
        f"Those assigned to a class belong to it with an average probability of {span}. Relative"
        f" entropy is {model.entropy_:.2f}, where 1 would mean that every assignment is certain."
    ]


def sizes_table(model: Any, level: str = "class") -> Table:
    """The shares of the classes or group classes, with their errors and counts."""
    name, part = ("classes", "share") if level == "class" else ("group_classes", "group_share")
    table, parameters = model.table(name), model.parameters()
    own = parameters[parameters["part"] == part]
    if len(own) == len(table) and np.allclose(own["estimate"], table["share"], atol=1e-4):
        for place, column in enumerate(("std_error", "lower", "upper"), 2):
            table.insert(place, column, own[column].to_numpy())
    pooled = ", over all waves" * (level == "class" and hasattr(model, "waves_"))
    return Table(
        name,
        f"Sizes of the {name.replace('_', ' ')}{pooled}.",
        table.dropna(axis=1, how="all"),
        "The expected count sums the weighted posterior probabilities. The assigned count is the"
        " unweighted number for whom the class is the most probable."
        + f" Lower and upper bound a {interval(model)}."
        * ("lower" in table and bool(table["lower"].notna().any())),
        dict.fromkeys(["std_error", "lower", "upper"], ".1%"),
    )


def interval(model: Any) -> str:
    """ "95% interval"."""
    return f"{100 * getattr(model, 'level', 0.95):g}% interval"


def classification_section(model: Any) -> Section:
    """Average posteriors and misclassification, at each level."""
    blocks: list[Block] = []
    grouped = model._fit_model.structure.n_group_classes > 1
    for prefix in [""] * (len(model.class_names_) > 1) + ["group_"] * grouped:
        tidy, noun = model.table(f"{prefix}classification"), f"{prefix}class".replace("_", " ")
        names = [
            class_title(n, noun.capitalize()) for n in tidy[f"{prefix}class"].unique().tolist()
        ]
        for value, caption in {
            "average_posterior": (
                f"Average posterior probability of each {noun} (columns), among those assigned to"
                " each (rows)."
            ),
            "assignment_probability": (
                f"Probability of being assigned to each {noun} (rows), for true members of each"
                " (columns)."
            ),
        }.items():
            frame = pd.DataFrame(tidy[value].to_numpy().reshape(len(names), -1), columns=names)
            frame.insert(0, "assigned_to", names)
            blocks.append(
                Table(
                    prefix + value,
                    caption,
                    frame,
                    formats=dict.fromkeys(names, ".3f"),
                    marked=list(enumerate(names)),
                    folded=value != "average_posterior",
                    verbatim=names,
                )
            )
    return Section("Classification", blocks)


def estimation_section(model: Any, facts: dict[str, str]) -> Section:
    """Fit statistics, the search, and every parameter."""
    starts = model.table("starts").sort_values("log_likelihood", ascending=False, kind="stable")
    passes = f"{model.n_iter_:,} for the best start (limit {model.max_iter:,})"
    criteria = pd.DataFrame([model.criteria()])
    return Section(
        "Estimation",
        [
            Facts(facts | {"Passes": passes, "Tolerance": f"{model.tol:g} per observed answer"}),
            Table("criteria", "Information criteria; lower is better.", criteria, folded=True),
            Table("best_starts", "The ten best starts.", starts.head(10), folded=True),
            Table(
                "parameters",
                f"Every estimate, with its standard error and {interval(model)}.",
                model.parameters().dropna(axis=1, how="all"),
                folded=True,
            ),
        ],
    )


def estimation_sentences(model: Any) -> str:
    """How the estimates and their errors were obtained."""
    weighted, facts = model.weights is not None, model._facts()
    if model.max_iter == 0:
        return "The model was evaluated at given values; nothing was estimated."
    sentences = [
        f"Parameters were estimated by {'pseudo-' * weighted}maximum likelihood with the EM"
        f" algorithm (Dempster, Laird and Rubin 1977) from {count(model.n_starts_, 'start')}, of"
        f" which {model.n_replicated_:,} reached the best log-likelihood"
        f" ({model.log_likelihood_:,.2f}, with {count(model.n_parameters_, 'parameter')})"
        + ("." if model.converged_ else "; the best did not converge.")
    ]
    if weighted:
        sentences.append(
            "Sampling weights, rescaled to sum to the sample size, entered every step (Patterson,"
            " Dayton and Graubard 2002)."
        )
    if model.frequency_weights is not None:
        sentences.append("Each unit counted as often as its frequency weight.")
    if (errors := facts.get("Standard errors", "none")) != "none":
        kind = errors.split(";")[0]
        source = " (Binder 1983)" if "design" in kind else " (White 1982)" * ("robust" in kind)
        sentences.append(f"Standard errors are {kind.replace(' (sandwich)', '')}{source}.")
    return " ".join(sentences)
