"""What a user asks of a three-step analysis, checked against the fit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from latentia.data.formulas import as_formula, formula_columns
from latentia.data.frames import aligned_column, column, column_names
from latentia.data.missing import without_codes
from latentia.data.number_forms import as_typed
from latentia.errors import FitError, InputError, listing, one_of, positive_number
from latentia.estimators.tabulated import TabulatedMixture
from latentia.inference.wald import ADJUSTMENTS
from latentia.structure.chain import Chain
from latentia.structure.choice import ChoiceStructure

_METHODS = {"bch": "BCH", "ml": "ML", "uncorrected": "uncorrected"}
_USUAL_EFFECTS = {"covariate_effects": "shared", "transition_effects": "destination"}


@dataclass(frozen=True)
class Request:
    """The options of `three_step`; `formulas` and `effects` hold only those that were given."""

    formulas: dict[str, str]
    effects: dict[str, str]
    has_outcomes: bool
    method: str | None
    assignment: str
    latent: str
    occasion: Any
    variances: str
    shares: str
    baseline: int
    """Counted from 0."""
    first_step: bool
    errors: str
    adjust: str | None
    level: float
    class_names: list[Any]
    structured: bool
    """Whether covariates enter the model's own groups or chain."""

    @property
    def covariate_method(self) -> str:
        """The method for covariates."""
        return self.method or "ML"

    @property
    def outcome_method(self) -> str:
        """The method for outcomes."""
        return self.method or "BCH"

    @classmethod
    def read(
        cls,
        model: Any,
        formulas: Mapping[str, Any],
        effects: Mapping[str, str],
        has_outcomes: bool,
        *,
        method: Any,
        baseline: Any,
        level: Any,
        **options: Any,
    ) -> "Request":
        """Check each option, and that they make sense together."""
        structure = _first_step(model)
        chain, group_classes = isinstance(structure, Chain), structure.n_group_classes > 1
        request = cls.planned(
            formulas, effects, has_outcomes, chain, group_classes, method=method, **options
        )
        level = positive_number("level", model.level if level is None else level, below=1)
        surveyed = [
            n for n in model._survey_options() if n != "weights" or options["errors"] == "observed"
        ]
        if surveyed and options["errors"] != "robust":
            raise InputError(
                f"errors={options['errors']!r} is not valid with {listing(surveyed)}; use 'robust'."
            )
        if options["latent"] == "class":
            names = list(model.class_names_)
            place = model._class_index(model.baseline if baseline is None else baseline)
        else:
            names = list(range(1, structure.n_group_classes + 1))
            place = one_of("baseline", 1 if baseline is None else baseline, names) - 1
        if options["errors"] == "rows" and (
            getattr(model, "group", None) is None or options["latent"] != "class"
        ):
            raise InputError("errors='rows' applies only to the classes of rows within groups.")
        if len(names) < 2:
            raise InputError(
                f"The model has one {options['latent'].replace('_', ' ')}, so there is nothing to"
                " compare; fit two or more."
            )
        return replace(request, baseline=place, level=level, class_names=names)

    @classmethod
    def planned(
        cls,
        formulas: Mapping[str, Any],
        effects: Mapping[str, str],
        has_outcomes: bool,
        chain: bool,
        group_classes: bool,
        *,
        method: Any,
        **options: Any,
    ) -> "Request":
        """The part of a request that can be checked before the fit; `read` completes it."""
        for name, allowed in {
            "assignment": ("modal", "proportional"),
            "latent": ("class", "group_class"),
            "variances": ("by_class", "equal"),
            "shares": ("estimated", "fixed"),
            "first_step": (True, False),
            "errors": ("robust", "rows", "observed"),
        }.items():
            one_of(name, options[name], allowed)
        one_of("adjust", options["adjust"], (None, *ADJUSTMENTS))
        method = one_of(
            "method", _METHODS.get(str(method).lower(), method), [None, *_METHODS.values()]
        )
        given = {name: _formula(name, own) for name, own in formulas.items() if own is not None}
        structured = chain or group_classes
        plain = options["latent"] != "class" or options["occasion"] is not None
        request = cls(
            given,
            {name: own for name, own in effects.items() if own != _USUAL_EFFECTS[name]},
            has_outcomes,
            method,
            baseline=0,
            level=0.0,
            class_names=[],
            structured=bool(given) and structured and not plain and method in (None, "ML"),
            **options,
        )
        request._check(chain, group_classes)
        return request

    def _check(self, chain: bool, group_classes: bool) -> None:
        methods = {self.covariate_method} if self.formulas else set()
        methods |= {self.outcome_method} if self.has_outcomes else set()
        special = [name for name in (*self.formulas, *self.effects) if name != "covariates"]
        of_chain = [name for name in special if name.startswith("transition")]
        at_waves = chain and self.latent == "class"
        pair = isinstance(self.occasion, list | tuple) and len(self.occasion) == 2
        refusals = [
            (not methods, "Give `covariates`, `outcomes` or both."),
            (
                of_chain and not chain,
                f"{listing(of_chain)} needs a LatentTransitionModel.",
            ),
            (
                chain and "covariate_effects" in special,
                "covariate_effects does not apply to a transition model; leave it out.",
            ),
            (
                "group_covariates" in special and not group_classes,
                "group_covariates needs a model with two or more group classes.",
            ),
            (
                special and not self.structured,
                (
                    f"{listing(special)} needs covariates estimated by ML within group classes or a"
                    " chain: leave out method, latent and occasion. For the group classes alone,"
                    " use latent='group_class' with `covariates`."
                ),
            ),
            (
                self.occasion is not None and not at_waves,
                "occasion applies only to the classes of a transition model; leave it out.",
            ),
            (
                at_waves and self.occasion is None and (self.has_outcomes or not self.structured),
                (
                    "Say which wave's class is meant with occasion=, or give two waves for the move"
                    " between them. Only covariates by ML can do without."
                ),
            ),
            (
                pair and self.formulas,
                "Covariates take one occasion. For moves, use transition_covariates without one.",
            ),
            (
                self.structured and self.assignment != "modal",
                "Covariates within group classes or a chain need assignment='modal'.",
            ),
            (
                self.structured and self.errors == "rows",
                (
                    "errors='rows' does not apply within group classes or a chain, where the"
                    " likelihood is one of whole groups or people."
                ),
            ),
            (
                self.errors == "observed" and (methods != {"ML"} or self.assignment != "modal"),
                "errors='observed' needs method='ML' and assignment='modal'.",
            ),
            (
                self.variances != "by_class" and self.outcome_method != "ML",
                "variances='equal' needs method='ML'; BCH assumes nothing about variances.",
            ),
            (
                self.shares == "fixed"
                and (not self.has_outcomes or self.method != "ML" or at_waves),
                "shares='fixed' needs `outcomes` and method='ML', and does not apply at a wave.",
            ),
            (
                self.adjust != "bh" and not self.has_outcomes,
                "adjust applies to the pairwise tests of `outcomes`; leave it out.",
            ),
        ]
        for applies, message in refusals:
            if applies:
                raise InputError(message)


def _formula(option: str, given: Any) -> str:
    if isinstance(given, pd.Series | pd.DataFrame) or not formula_columns(as_formula(given)):
        raise InputError(
            f"{option} takes a formula or names, with at least one column. Add any new columns to"
            " the fitted rows, and pass those as `data`."
        )
    return as_formula(given)


def refuse_covariates(present: list[str]) -> None:
    """Step 1 may have none of the formulas of membership; `present` names those that it has."""
    if present:
        raise InputError(
            f"The model was fitted with {listing(present)}, which have shaped its classes. Fit it"
            " without them, and give them to three_step."
        )


def _first_step(model: Any) -> ChoiceStructure:
    """The structure of a fit that can serve as step 1."""
    if not isinstance(model, TabulatedMixture):
        raise InputError(f"three_step needs a fitted likelihood model, not {type(model).__name__}.")
    model._require_fit()
    structure = model._fit_model.structure
    assert isinstance(structure, ChoiceStructure)
    refuse_covariates([own.design.key for own in structure.choices if own.design is not None])
    if getattr(model, "measurement", "invariant") != "invariant":
        raise InputError(
            "three_step needs measurement='invariant', so that one matrix of classification errors"
            " holds at every wave."
        )
    for problem in model.problems_:
        if problem.fatal:
            raise FitError(f"Step 1 is not sound, so nothing can build on it. {problem.message}")
    return structure


def occasion_positions(model: Any, occasion: Any) -> list[int]:
    """The places among the waves of one occasion, or of two in their order."""
    given = occasion if isinstance(occasion, list | tuple) else [occasion]
    waves, wanted = [*map(as_typed, model.waves_)], [*map(as_typed, given)]
    texts = [str(wave) for wave in waves]
    places = [
        waves.index(own) if own in waves else texts.index(one_of("occasion", str(own), texts))
        for own in wanted
    ]
    if len(places) not in (1, 2) or places != sorted(set(places)):
        raise InputError(f"occasion must be one wave, or an earlier and a later, not {occasion!r}.")
    return places


def external_columns(
    model: Any,
    frame: pd.DataFrame,
    formulas: Mapping[str, str],
    outcomes: Any,
    categorical: Any,
    missing: Any,
) -> "tuple[pd.DataFrame, list[pd.Series[Any]], list[str]]":
    """The frame and the outcomes with their codes made missing, and the `categorical` names."""
    covariates = [name for formula in formulas.values() for name in formula_columns(formula)]
    for name in covariates:
        column(frame, name, "covariate")
    series = [
        aligned_column(frame, own, str(getattr(own, "name", None) or "outcome"))
        for own in _sources(outcomes)
    ]
    names = column_names("outcomes", [own.name for own in series])
    if outcomes is not None and not names:
        raise InputError("outcomes is empty; name at least one, or leave it out.")
    declared = column_names("categorical", categorical)
    for option, listed, known in [
        ("categorical", declared, names),
        ("missing", missing if isinstance(missing, Mapping) else (), names + covariates),
    ]:
        if unknown := [name for name in listed if name not in known]:
            raise InputError(f"{option} names {listing(unknown)}, which step 3 does not use.")
    encoding = model.encoding_
    modelled = {*encoding.indicators.variables}.union(
        *(d.columns for d in encoding.designs.values())
    )
    if used := [name for name in dict.fromkeys(names + covariates) if name in modelled]:
        raise InputError(
            f"{listing(used)} is part of the fitted model, so it cannot also be a covariate or an"
            " outcome of its classes. Leave it out of one of the two."
        )
    table = pd.DataFrame({n: own.array for n, own in zip(names, series, strict=True)}, frame.index)
    for codes in (model.missing, missing):
        frame, table = without_codes(frame, codes, covariates), without_codes(table, codes, names)
    return frame, [table[name] for name in names], declared


def _sources(outcomes: Any) -> list[Any]:
    """Each outcome as a name, a Series or one value per row."""
    if hasattr(outcomes, "columns"):
        return [outcomes[name] for name in outcomes.columns]
    if isinstance(outcomes, list | tuple | pd.Index):
        return list(outcomes)
    return [] if outcomes is None else [outcomes]
