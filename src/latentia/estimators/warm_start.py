"""Start a fit from given values or from another fit, and keep some of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from latentia.arrays import Array
from latentia.data.frames import column_names
from latentia.data.given import Given, in_units_of
from latentia.data.layout import Encoded
from latentia.engine.model import Model
from latentia.errors import InputError, listing, one_of
from latentia.estimators.described import DescribedMixture
from latentia.estimators.tabulated import TabulatedMixture

_FIXABLE = ("measurement", "probabilities", "means", "variances")


@dataclass(kw_only=True, repr=False, eq=False)
class WarmStartMixture(DescribedMixture):
    """The use of `start` and `fixed`, which `IndicatorMixture` describes."""

    start: Any = None
    fixed: Any = None

    def _fixed(self) -> list[str]:
        return [one_of("fixed", name, _FIXABLE) for name in column_names("fixed", self.fixed)]

    def _start(self, model: Model, encoded: Encoded) -> Array | None:
        if self.start is None and self._fixed():
            raise InputError(
                "`fixed` keeps values from `start`, so give a fitted model or its values as start."
            )
        return None if self.start is None else self._read_start(self.start, model, encoded)

    def _read_start(self, start: Any, model: Model, encoded: Encoded) -> Array:
        dealt = None
        if isinstance(start, TabulatedMixture):
            start._require_fit()
            theirs = start._fit_model
            if theirs.n_classes != model.n_classes:
                raise InputError(
                    f"start has {theirs.n_classes} classes, but this model has {model.n_classes}."
                )
            self._refuse_other_transform(start)
            dealt = model.structure.adopt(
                theirs.structure, theirs.split(start._fit_solution.theta)[-1]
            )
            if dealt is not None and theirs.blocks == model.blocks:
                return np.append(start._fit_solution.theta[: model.theta_spans[-1].start], dealt)
            start = in_units_of(
                start._estimates(),
                start.encoding_.indicators.of_kind("continuous"),
                encoded.encoding.indicators.of_kind("continuous"),
            )
        fixed = set(self._fixed())
        given = Given(start, self.max_iter == 0 or bool(fixed & {"measurement", "variances"}))
        given.refuse_strangers(encoded.encoding.indicators.roles.kinds)
        if fixed or self.max_iter == 0:
            _refuse_lost_parts(given, model)
        if dealt is None:
            shares = (
                given.take("share", None, (model.n_classes,))
                if given.has("share")
                else np.full(model.n_classes, 1 / model.n_classes)
            )
            if shares.min() <= 0 or abs(shares.sum() - 1) > 0.01:
                raise InputError(
                    "The starting class shares must be positive and sum to 1, not"
                    f" {listing(shares)}."
                )
            if self.max_iter == 0 and (
                model.structure.n_parameters >= model.n_classes or not given.has("share")
            ):
                raise InputError(
                    "With max_iter=0, start must fix every parameter: give the class shares, or"
                    " with covariates, groups or transitions a fitted model of the same form."
                )
            dealt = model.structure.from_shares(shares)
        return np.concatenate(
            [*(block.read(given, block.initial()) for block in model.blocks), dealt]
        )

    def _refuse_other_transform(self, start: TabulatedMixture) -> None:
        """Values on one grand scale convert to another, but not to or from a person's own."""
        for option in ("center", "scale"):
            theirs, mine = getattr(start, option, None), getattr(self, option)
            if (theirs == "person") != (mine == "person"):
                raise InputError(
                    f"start was fitted with {option}={theirs!r}, so its values do not apply under"
                    f" {option}={mine!r}. Give both models the same."
                )


def _refuse_lost_parts(given: Given, model: Model) -> None:
    """A measurement that is to be kept cannot shed what this model has no place for."""
    own = {rows.part for block in model.blocks for rows in block.estimates(block.initial())}
    options = {
        "direct_effect": "direct_effects",
        "joint_probability": "dependent",
        "covariance": "covariance or dependent",
        "dispersion": "count_family",
    }
    for part, option in options.items():
        if given.has(part) and part not in own:
            raise InputError(
                f"The values of `start` are to be kept, but this model has no {part!r} among its"
                f" parameters. Give it the same {option}."
            )
