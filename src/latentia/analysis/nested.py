"""The chi-square test for a regular restriction of a model."""

from typing import Any

from scipy.special import chdtrc

from latentia.analysis.comparison import LikelihoodRatioTest, Pair
from latentia.engine.model import Model
from latentia.errors import InputError, listing
from latentia.estimators.described import DescribedMixture
from latentia.estimators.indicator_model import IndicatorMixture
from latentia.estimators.variants import VariantMixture
from latentia.measurement.covariance import IDENTITY
from latentia.measurement.gaussian import Gaussian
from latentia.measurement.predictor import PredictorBlock
from latentia.measurement.wrapped import unwrapped

_TITLE = "Chi-square test of nested models"
_ON_A_BOUNDARY = ("count_family", "family", "random", "residual_process", "rank", "fix_basis")
"""Keywords whose smaller model lies on the edge of the larger, or outside it."""
_MUST_AGREE = ("offset", "exposure", "trials", "subject")
_FREEDOMS: dict[str, dict[Any, set[str]]] = {
    "residual": {
        "equal": set(), "varying": {"class"}, "by_time": {"time"},
        "by_class_and_time": {"class", "time"},
    },
    "random_covariance": {
        form + diagonal: free | (set() if diagonal else {"correlation"})
        for form, free in (
            ("equal", set()), ("proportional", {"class"}), ("varying", {"class", "shape"}),
        )
        for diagonal in ("", "_diagonal")
    },
    "dispersion": {"equal": set(), "varying": {"class"}},
    "between_variance": {"equal": set(), "varying": {"class"}},
    "transitions": {"stationary": set(), "varying": {"time"}},
    "measurement": {"invariant": set(), "varying": {"time"}},
    "order": {1: set(), 2: {"past"}},
    "transition_effects": {"destination": set(), "origin_destination": {"origin"}},
    "covariate_effects": {"shared": set(), "by_group_class": {"class"}},
    "class_specific_effects": {False: set(), True: {"class"}},
    "group_model": {
        "additive": {"means"}, "dispersion": {"variances"},
        "additive_dispersion": {"means", "variances"},
    },
}  # fmt: skip
"""What each value of a keyword sets free; a nested model frees nothing that the larger holds."""


def chi_square_test(model: Any, other: Any, *, data: Any = None) -> LikelihoodRatioTest:
    """Test two fits with the same class counts, of which one restricts the other.

    Under weights or a design the statistic is scaled (Satorra and Bentler 2001), and `details`
    holds the `scaled_statistic`. Loaded models need their `data`.
    """
    if other is None:
        raise InputError("chi_square_test needs two fitted models.")
    pair = Pair.of("chi_square_test", model, other, data)
    if reason := _irregularity(pair):
        raise InputError(
            f"The chi-square distribution does not hold here: {reason}. Use bootstrap_lrt, lmr_test"
            " or BIC."
        )
    if reason := pair.obstacle():
        return pair.withheld(_TITLE, reason)
    if not pair.null._survey_options():
        return pair.result(_TITLE, float(chdtrc(pair.df, max(pair.statistic, 0))))
    small, large = (
        fit.n_parameters_ * fit.scaling_factor_ for fit in (pair.null, pair.alternative)
    )
    if not large > small:
        return pair.withheld(_TITLE, "the scaling correction is missing or not positive")
    scaled = max(pair.statistic, 0) * pair.df / (large - small)
    return pair.result(_TITLE, float(chdtrc(pair.df, scaled)), details={"scaled_statistic": scaled})


def _own_terms(model: Model) -> set[str]:
    """The terms of a regression whose slopes differ between its classes."""
    return {
        term
        for block in model.blocks
        if isinstance(block, PredictorBlock) and block.n_classes > 1
        for term, common in zip(block.design.terms, block.common, strict=True)
        if not common
    }


def _irregularity(pair: Pair) -> str:
    """Why the smaller model is no regular restriction of the larger, if it is not."""
    checks = (_other_counts, _other_keywords, _freer_indicators, _other_terms, _other_covariances)
    return next(filter(None, (check(pair.null, pair.alternative) for check in checks)), "")


def _other_counts(null: DescribedMixture, alternative: DescribedMixture) -> str:
    few, many = (
        (fit.n_classes, fit._fit_model.structure.n_group_classes, getattr(fit, "stayers", None))
        for fit in (null, alternative)
    )
    return "the numbers of classes or group classes differ" * (few != many)


def _other_keywords(null: DescribedMixture, alternative: DescribedMixture) -> str:
    few, many = null.get_params(deep=False), alternative.get_params(deep=False)
    # The covariance of a low-rank model decides how far its basis can turn, and so its true size.
    for name in (*_ON_A_BOUNDARY, *_MUST_AGREE, *["covariance"] * ("rank" in few)):
        if few.get(name) != many.get(name):
            return f"the fits differ in `{name}`"
    single = null.n_classes == null._fit_model.structure.n_group_classes == 1
    idle = {"class", "shape"} if single else set()
    for name, free in _FREEDOMS.items():
        small, large = few.get(name), many.get(name)
        if small != large and not (
            {small, large} <= set(free) and free[small] - idle <= free[large]
        ):
            return f"{name}={small!r} is not a special case of {large!r}"
    by_move = few.get("transitions") == "varying" and few["transition_covariates"] is not None
    if by_move and few["transition_effects"] != many["transition_effects"]:
        return "slopes that vary by wave are not a special case of slopes that vary by origin"
    return ""


def _freer_indicators(null: DescribedMixture, alternative: DescribedMixture) -> str:
    if not (isinstance(null, IndicatorMixture) and isinstance(alternative, IndicatorMixture)):
        return ""
    ordinal = alternative.encoding_.indicators.of_kind("ordinal")
    freer = [i.name for i in ordinal if len(i.values) > 2 and null.kinds_[i.name] != "ordinal"]
    if freer and null.n_classes > 1:
        return f"{listing(freer)} is ordinal in the larger model only"
    held = set(alternative._fixed()) - set(null._fixed())
    if held and "measurement" not in null._fixed():
        return f"only the larger model has its {listing(sorted(held))} fixed"
    if isinstance(null, VariantMixture) and isinstance(alternative, VariantMixture):
        sets = [set(own) for own in alternative._dependent_sets()]
        if not all(any(set(own) <= its for its in sets) for own in null._dependent_sets()):
            return "the smaller model's `dependent` sets are not all within the larger one's"
    return ""


def _other_terms(null: DescribedMixture, alternative: DescribedMixture) -> str:
    for key, design in null.encoding_.designs.items():
        wider = alternative.encoding_.designs.get(key)
        if wider is None or not set(design.terms) <= set(wider.terms):
            return f"the smaller model's `{key}` are not all in the larger one"
    if lost := _own_terms(null._fit_model) - _own_terms(alternative._fit_model):
        return f"the larger model's `common` holds {listing(sorted(lost))}, but not the smaller's"
    return ""


def _other_covariances(null: DescribedMixture, alternative: DescribedMixture) -> str:
    inner, outer = (
        next((b.structure for b in map(unwrapped, own.blocks) if isinstance(b, Gaussian)), None)
        for own in (null._fit_model, alternative._fit_model)
    )
    if inner is None or outer is None:
        return ""
    if any("IEV".index(a) > "IEV".index(b) for a, b in zip(inner.code, outer.code, strict=True)):
        return f"{inner.code} is not a special case of {outer.code}"
    if inner.shape == IDENTITY and outer.code in ("EVE", "VVE", "EEV", "VEV"):
        return f"under {inner.code} the orientation of {outer.code} is not defined"
    return ""
