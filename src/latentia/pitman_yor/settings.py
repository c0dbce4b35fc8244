"""From the estimator's keywords and encoded columns to the sampler's model, with every check."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from latentia.arrays import Array
from latentia.data.categories import Categories
from latentia.data.indicators import Indicators
from latentia.errors import InputError, listing, one_of, warn
from latentia.pitman_yor.model import LatentColumn, Priors

MOST_LATENTS = 120
VARIANCE_PRIORS = {"shared": (2.0, 1.0), "varying": (1.0, 0.1)}

_LEAST_PRIOR, _MOST_PRIOR = 1e-3, 1e5


def number_within(option: str, value: Any, least: float, most: float) -> float:
    """The option's value, if it is a number in this closed range."""
    if isinstance(value, Real) and not isinstance(value, bool) and least <= float(value) <= most:
        return float(value)
    raise InputError(f"{option} must be a number from {least:g} to {most:g}, not {value!r}.")


def _pair(option: str, value: Any, meaning: str) -> tuple[float, float]:
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != 2:
        raise InputError(f"{option} must be two positive numbers, ({meaning}), not {value!r}.")
    first, second = (
        number_within(f"Each part of {option}", v, _LEAST_PRIOR, _MOST_PRIOR) for v in value
    )
    return first, second


def read_priors(keywords: Mapping[str, Any], any_continuous: bool) -> Priors:
    """The priors. Without continuous columns both covariance forms are one model."""
    form = one_of("covariance", keywords["covariance"], VARIANCE_PRIORS)
    variance, discount, strength = (keywords[k] for k in ("variance_prior", "discount", "strength"))
    if discount is not None and (discount := number_within("discount", discount, 0, 1)) == 1:
        raise InputError("discount must be below 1; use 0 for a Dirichlet process.")
    if strength is not None:
        strength = number_within("strength", strength, -1, _MOST_PRIOR)
    priors = Priors(
        form == "varying" and any_continuous,
        (
            VARIANCE_PRIORS[form]
            if variance is None
            else _pair("variance_prior", variance, "shape, scale")
        ),
        _pair("location_variance_prior", keywords["location_variance_prior"], "shape, scale"),
        number_within("discount_zero_probability", keywords["discount_zero_probability"], 0, 1),
        _pair("discount_prior", keywords["discount_prior"], "alpha, beta"),
        _pair("strength_prior", keywords["strength_prior"], "shape, rate"),
        discount,
        strength,
    )
    largest = discount if discount is not None else float(priors.discount_zero_probability < 1)
    if strength is not None and strength <= -largest:
        raise InputError(
            f"strength={strength:g} is impossible: it must exceed minus the discount, which is"
            f" {'below 1' if largest == 1 else f'{largest:g}'}. Raise it, or leave it to be"
            " sampled."
        )
    _refuse_idle_priors(priors, variance is not None and not any_continuous)
    if priors.location_variance[0] < 1:
        warn(
            "location_variance_prior has a shape under 1. A cluster that is unanimous on a discrete"
            " column then lets its location run off, and clusters multiply; use 1 or more."
        )
    return priors


def _refuse_idle_priors(priors: Priors, idle_variance: bool) -> None:
    fixed, zero = priors.fixed_discount is not None, priors.discount_zero_probability
    idle = {
        "variance_prior needs continuous columns": idle_variance,
        "discount_zero_probability needs a sampled discount": (
            fixed and zero != Priors.discount_zero_probability
        ),
        "discount_prior needs a sampled discount that can be above 0": (
            (fixed or zero == 1) and priors.discount != Priors.discount
        ),
        "strength_prior needs a sampled strength": (
            priors.fixed_strength is not None and priors.strength != Priors.strength
        ),
    }
    for message, found in idle.items():
        if found:
            raise InputError(f"{message}; leave it out.")


def latent_columns(
    indicators: Indicators, answers: Mapping[str, Array], spacing: Any
) -> list[LatentColumn]:
    """The columns in the sampler's order: continuous, ordinal, categorical."""
    spacing, found = number_within("threshold_spacing", spacing, 0.01, 100), []
    for kind in ("continuous", "binary", "ordinal", "categorical"):
        for variable in indicators.of_kind(kind):
            name = variable.name
            if isinstance(variable, Categories):
                own = "categorical" if kind == "categorical" else "ordinal"
                found.append(LatentColumn(name, own, len(variable.values), 0.0, spacing))
            else:
                mean, sd = np.nanmean(answers[name]), np.nanstd(answers[name], ddof=1)
                found.append(LatentColumn(name, kind, 0, float(mean), float(sd)))
    if (q := sum(column.width for column in found)) > MOST_LATENTS:
        widest = [c.name for c in sorted(found, key=lambda c: -c.width) if c.width > 1][:3]
        remedy = f", or merge levels of {listing(widest)} or declare them ordinal" * bool(widest)
        raise InputError(
            f"The columns need {q:,} latent variables (a categorical one needs one for each level"
            f" but the last); the limit is {MOST_LATENTS}. Name fewer columns{remedy}."
        )
    return found


def latent_names(columns: list[LatentColumn], indicators: Indicators) -> list[str]:
    """A name for each latent; a categorical column's carry their levels."""
    names = []
    for column in columns:
        variable = indicators.variables[column.name]
        if column.kind == "categorical" and isinstance(variable, Categories):
            names += [f"{column.name}={level}" for level in variable.labels[:-1]]
        else:
            names.append(column.name)
    return names
