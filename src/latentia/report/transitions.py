"""The report of a latent transition model."""

from typing import Any

import numpy as np
import pandas as pd

from latentia.plots import readings
from latentia.plots.registry import available
from latentia.report import likelihood, measurement, membership
from latentia.report.blocks import Block, Picture, Prompt, Report, Section, Table
from latentia.report.wording import class_title, count, joined

_SEQUENCES_SHOWN, _WAVES_LISTED = 12, 40


def build(model: Any) -> Report:
    """The classes, the moves between them, and how they were found."""
    methods = [_model_sentences(model), measurement.measurement_sentences(model)]
    timing = Prompt(
        "State the unit of time, how far apart the waves are, and how much timing varies within a"
        " wave."
    )
    return likelihood.assemble(
        model,
        findings=[
            _size_finding(model),
            *measurement.class_findings(model),
            *_move_findings(model),
            *membership.covariate_findings(model),
        ],
        sections=[
            measurement.classes_section(model),
            _moves_section(model),
            membership.groups_section(model),
            membership.covariates_section(model),
        ],
        methods=" ".join(filter(None, methods)),
        data=[*measurement.data_blocks(model), *_attrition(model), timing],
    )


def _size_finding(model: Any) -> str:
    text = likelihood.size_finding(model, "people")
    if len(model.class_names_) == 1:
        return text
    pooled = joined(f"{share:.0%}" for share in readings.shares(model))
    return (
        f"{text.removesuffix('.')} at the first wave. Over all waves together, as below, the shares"
        f" are {pooled}."
    )


def _move_findings(model: Any) -> list[str]:
    if len(model.class_names_) == 1:
        return []
    matrix = model.transition_matrix().to_numpy()
    titles = [class_title(name) for name in model.class_names_]
    staying = joined(
        f"{chance:.0%} in {title}" for chance, title in zip(np.diag(matrix), titles, strict=True)
    )
    origin, target = divmod(int(np.nanargmax(matrix - np.eye(len(matrix)))), len(matrix))
    found = [
        f"From one wave to the next, the share who stay is {staying}. The likeliest move is from"
        f" {titles[origin]} to {titles[target]} ({matrix[origin, target]:.0%})."
    ]
    if model.stayers:
        found.append(
            f"An estimated {model.group_class_shares_[-1]:.0%} of people are stayers, who never"
            " move."
        )
    if model.n_group_classes > 1:
        shares = joined(
            f"{share:.0%}" for share in model.group_class_shares_[: model.n_group_classes]
        )
        found.append(
            f"People move in {model.n_group_classes} different ways, with {shares} of them in each."
        )
    return found


def _moves_section(model: Any) -> Section:
    if len(model.class_names_) == 1:
        return Section("Transitions", [])
    own = model.parameters().query("part == 'transition'").dropna(axis=1, how="all")
    leading = [
        name for name in ("group_class", "occasion", "previous_class", "from_class") if name in own
    ]
    shown = own[
        [
            *leading,
            "class",
            *own.loc[:, "estimate":].columns.intersection(
                ["estimate", "std_error", "lower", "upper"]
            ),
        ]
    ]
    averaged = " They are averages over the sample's covariates." * (
        model.transition_covariates is not None
    )
    blocks: list[Block] = [
        Picture.of(
            model,
            "transitions",
            "The probability of each class at the next wave, given the present one.",
        ),
        Table(
            "transitions",
            f"Transition probabilities, with {likelihood.interval(model)}s.",
            shown.rename(columns={"class": "to_class", "estimate": "probability"}),
            ("The occasion is the wave moved to." * ("occasion" in own) + averaged).strip(),
            folded=len(shown) > 25,
        ),
        Picture.of(model, "waves", "Class shares at each wave."),
    ]
    if "flows" in available(model):
        blocks.append(
            Picture.of(
                model,
                "flows",
                "Flows between waves along people's most probable paths. Darker bands change"
                " class.",
            )
        )
    if readings.has_rows(model):
        blocks.append(
            Picture.of(
                model,
                "sequences",
                "Each person's most probable path. White follows the last answer.",
            )
        )
        if len(model.waves_) <= _WAVES_LISTED:
            commonest = model.table("sequences").head(_SEQUENCES_SHOWN)
            blocks.append(
                Table(
                    "sequences",
                    "The commonest paths.",
                    commonest,
                    formats={"count": ",.0f"},
                    folded=True,
                )
            )
    return Section("Transitions", blocks)


def _attrition(model: Any) -> list[Block]:
    if len(model.waves_) > _WAVES_LISTED:
        return []
    counts = model.table("prevalence").groupby("occasion", sort=False)["expected_count"].sum()
    table = pd.DataFrame(
        {
            "wave": counts.index.astype(str),
            "people": counts.to_numpy(),
            "share": counts.to_numpy() / model.n_obs_,
        }
    )
    weighted = " (weighted)" * (model.weights is not None)
    return [
        Table(
            "attrition",
            f"People with any answer at each wave{weighted}.",
            table,
            formats={"people": ",.0f"},
        )
    ]


def _model_sentences(model: Any) -> str:
    designs, order = model.encoding_.designs, ("first", "second")[model.order - 1]
    matrices = "one transition matrix for all waves"
    if model.transitions == "varying":
        matrices = "a transition matrix for each move"
    measured = "estimated at each wave" if model.measurement == "varying" else "the same throughout"
    sentences = [
        (
            "We fitted a latent transition model (Collins and Lanza 2010) with"
            f" {count(len(model.class_names_), 'class')} to {measurement.indicator_phrase(model)}"
            f" at {len(model.waves_):,} occasions (n = {model.n_obs_:,} people)."
        ),
        (
            f"Classes followed a {order}-order Markov chain with"
            f" {matrices}, and the measurement was {measured}."
        ),
        (
            "Each person's observations were taken as consecutive occasions."
            if model.occasions == "observed"
            else "A skipped wave was passed through unobserved."
        ),
    ]
    if model.n_group_classes > 1:
        sentences.append(
            f"People fell into {model.n_group_classes} group classes with their own chains."
        )
    if model.stayers:
        sentences.append("A further group class of stayers never changed class.")
    slopes = (
        "the class entered"
        if model.transition_effects == "destination"
        else "each origin and destination"
    )
    phrases = {
        "covariates": "The first class followed a multinomial logit on {}.",
        "transition_covariates": (
            f"Transitions followed a multinomial logit on {{}}, with slopes for {slopes}."
        ),
        "group_covariates": "Group classes depended on {}.",
    }
    return " ".join(
        sentences
        + [
            text.format(joined(designs[key].terms))
            for key, text in phrases.items()
            if key in designs
        ]
    )
