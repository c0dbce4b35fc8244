"""Refuse, before a long fit, the analyses that could not follow it."""

from collections.abc import Iterable, Mapping
from typing import Any

from latentia.analysis.class_tests import chosen_tests
from latentia.analysis.three_step import entry
from latentia.analysis.three_step.request import Request, refuse_covariates
from latentia.data.formulas import formula_columns
from latentia.data.frames import column_names
from latentia.data.roles import KINDS
from latentia.errors import InputError, listing, one_of
from latentia.estimators.described import DescribedMixture

_FORMULAS = ("covariates", "transition_covariates", "group_covariates")
_EFFECTS = ("covariate_effects", "transition_effects")
_OPTIONS = (
    "method", "assignment", "latent", "occasion", "variances", "shares", "first_step", "errors",
    "adjust",
)  # fmt: skip


def check_plan(
    model: Any,
    *,
    tests: str | Iterable[str] = (),
    n_bootstrap: int | None = None,
    three_step: Mapping[str, Any] | None = None,
) -> None:
    """Raise `InputError` now if these analyses could not follow a fit of `model`.

    `tests` and `n_bootstrap` are as in `enumerate_classes`. `three_step` holds the keywords of that
    function, with outcomes by name. Only the options are checked: the data, or a fit that is not
    sound, can still stop an analysis.

    >>> from latentia import LatentClassModel
    >>> check_plan(LatentClassModel(3, weights="wt"), tests="bootstrap")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    latentia.errors.InputError: The bootstrap test simulates a simple random sample, ...
    """
    if not isinstance(model, DescribedMixture):
        raise InputError(f"check_plan takes a likelihood model, not {type(model).__name__}.")
    if three_step is not None:
        _check_three_step(model, three_step)
    chosen_tests(model, tests, n_bootstrap)


def _check_three_step(model: Any, asked: Mapping[str, Any]) -> None:
    defaults = entry.three_step.__kwdefaults__ or {}
    full = defaults | {one_of("A keyword of three_step", k, defaults): v for k, v in asked.items()}
    refuse_covariates([name for name in _FORMULAS if getattr(model, name, None) is not None])
    n_groups = getattr(model, "n_group_classes", None)
    several = getattr(model, "group", None) is not None if n_groups is None else n_groups > 1
    request = Request.planned(
        {name: full[name] for name in _FORMULAS},
        {name: full[name] for name in _EFFECTS},
        full["outcomes"] is not None,
        hasattr(model, "transitions"),
        several or getattr(model, "stayers", False),
        **{name: full[name] for name in _OPTIONS},
    )
    external = column_names("outcomes", full["outcomes"])
    external += [name for own in request.formulas.values() for name in formula_columns(own)]
    indicators = {name for kind in KINDS for name in column_names(kind, getattr(model, kind, None))}
    if both := [name for name in external if name in indicators]:
        raise InputError(
            f"{listing(both)} is an indicator, so it cannot also be a predictor or an outcome of"
            " the classes. Leave it out of one of the two."
        )
