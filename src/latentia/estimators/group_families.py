"""Two-level models in which the groups have a measurement of their own."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from latentia.contracts import Block, Problem
from latentia.data.indicators import Indicators
from latentia.data.layout import Encoded, Encoding
from latentia.engine.model import Model
from latentia.errors import InputError, one_of, whole_number
from latentia.estimators.indicator_model import IndicatorMixture
from latentia.estimators.membership import MembershipMixture
from latentia.measurement.covariance import CovarianceStructure
from latentia.measurement.gaussian import Gaussian
from latentia.measurement.group_level import OnGroups
from latentia.measurement.random_intercepts import RandomIntercepts
from latentia.structure.grouped import Grouped

_CROSS_LEVEL = ("cross_level", "cross_level_restricted")
_MOST_GROUP_CLASSES = 50
_FEW_EFFECTIVE_GROUPS = 50


@dataclass(kw_only=True, repr=False, eq=False)
class GroupFamilyMixture(MembershipMixture, IndicatorMixture):
    """Keywords for group classes that differ in more than their class shares.

    Parameters
    ----------
    group_model
        With n_classes=1, group classes that differ in their means ("additive"), their within-group
        variances ("dispersion") or both ("additive_dispersion"). Or row classes, with the groups'
        means as indicators of the group class: "cross_level", or "cross_level_restricted" to make
        the class shares the same in all group classes. Indicators must be continuous.
    between_variance
        Whether the variance between groups is "varying" or "equal" across group classes.
    """

    group_model: str | None = None
    between_variance: str = "varying"

    def _group_family(self) -> str | None:
        family = one_of(
            "group_model",
            self.group_model,
            (None, "additive", "dispersion", "additive_dispersion", *_CROSS_LEVEL),
        )
        if (
            one_of("between_variance", self.between_variance, ("varying", "equal")) == "equal"
            and family is None
        ):
            raise InputError("between_variance needs a group_model.")
        return family

    def _build_group_family(self, encoding: Encoding) -> Model:
        family, indicators = self._group_family(), encoding.indicators
        self._refuse_idle_options(indicators)
        if self.group is None or set(indicators.roles.kinds.values()) != {"continuous"}:
            raise InputError(
                f"group_model={family!r} needs `group`, and continuous indicators only."
            )
        for option in ("covariates", "fixed"):
            if getattr(self, option) is not None:
                raise InputError(f"group_model={family!r} does not take {option}.")
        if self.covariate_effects != "shared":
            raise InputError(f"group_model={family!r} does not take covariate_effects.")
        if self.center == "person":
            raise InputError(
                "center='person' would erase the group means that a group_model describes."
            )
        wanted = 2 if self.n_group_classes is None else self.n_group_classes
        n_groups = whole_number("n_group_classes", wanted, 1, _MOST_GROUP_CLASSES)
        blocks = (
            self._cross_level(indicators, n_groups)
            if family in _CROSS_LEVEL
            else self._groups_only(indicators, n_groups)
        )
        design = encoding.designs.get("group_covariates") if n_groups > 1 else None
        structure = Grouped(
            int(self.n_classes), n_groups, None, design, measured=True, tied=family != "cross_level"
        )
        return Model(tuple(blocks), structure)

    def _groups_only(self, indicators: Indicators, n_groups: int) -> list[Block]:
        if self.n_classes != 1 or self.covariance != "VVI" or self.min_variance is not None:
            raise InputError(
                f"group_model={self.group_model!r} has no row classes: give n_classes=1, and no"
                " covariance or min_variance."
            )
        means, within = self.group_model != "dispersion", self.group_model != "additive"
        varying = means, means and self.between_variance == "varying", within
        block = RandomIntercepts(indicators.of_kind("continuous"), n_groups, varying)
        return [OnGroups(block, tuple(indicators.variables), means_only=False)]

    def _cross_level(self, indicators: Indicators, n_groups: int) -> list[Block]:
        rows = self._gaussian(indicators.of_kind("continuous"))
        if rows.structure.code not in ("EEI", "VVI"):
            raise InputError(f"group_model={self.group_model!r} needs covariance 'EEI' or 'VVI'.")
        between = CovarianceStructure.named("VVI" if self.between_variance == "varying" else "EEI")
        means = Gaussian(rows.columns, n_groups, between, rows.min_variance)
        return [rows, OnGroups(means, tuple(indicators.variables), means_only=True)]

    def _check(self, model: Model, encoded: Encoded) -> None:
        if self.group_model is not None and encoded.sample.n_cases == encoded.sample.n_units:
            raise InputError(
                f"{self.group!r} is different in every row, so variation between and within groups"
                " cannot be told apart."
            )
        super()._check(model, encoded)

    def _group_problems(self, model: Model) -> list[Problem]:
        message = (
            "A cross-level model uses each value twice, in its row and in its group's mean, so the "
            "criteria cannot choose the number of group classes or the form of the model."
        )
        return [Problem("working likelihood", message)] * (
            self.group_model in _CROSS_LEVEL and model.structure.n_group_classes > 1
        )

    def _why_no_errors(self, kind: str) -> str | None:
        if self.group_model in _CROSS_LEVEL:
            return "a cross-level model has a working likelihood"
        return super()._why_no_errors(kind)

    def _group_intercepts(self) -> pd.DataFrame:
        encoded = self._data("Group intercepts")
        found = self._posteriors(encoded)
        ((wrapper, theta),) = self._fit_model.by_block(self._fit_solution.theta)
        block, groups = wrapper.as_cases(encoded.sample)
        assert isinstance(block, RandomIntercepts)
        assert encoded.unit_ids is not None
        (means, variances), chances = block.intercepts(theta, groups), found.group_classes[:, None]
        mean = (chances * means).sum(axis=2)
        variance = (chances * (variances + (means - mean[..., None]) ** 2)).sum(axis=2)
        index = pd.MultiIndex.from_product(
            [encoded.unit_ids, list(self.kinds_)], names=["group", "variable"]
        )
        return pd.DataFrame(
            {"intercept": mean.ravel(), "sd": np.sqrt(variance).ravel()}, index
        ).reset_index()

    def _effective_groups(self) -> pd.DataFrame:
        """How many groups of known class would give each share the precision that it has."""
        shares = self.parameters().query("part == 'group_share'")
        share = shares["estimate"]
        count = share**2 * (1 - share) / shares["std_error"] ** 2
        return pd.DataFrame(
            {"group_class": shares["group_class"], "share": share, "effective_groups": count}
        ).reset_index(drop=True)

    @property
    def _has_intercepts(self) -> bool:
        return self.group_model is not None and self.group_model not in _CROSS_LEVEL

    def _table_makers(self) -> dict[str, Callable[[], pd.DataFrame]]:
        makers = super()._table_makers()
        if self._has_intercepts and self._fit_data is not None:
            makers["group_intercepts"] = self._group_intercepts
        if self._has_intercepts and len(self.group_class_shares_) > 1:
            makers["effective_groups"] = self._effective_groups
        return makers

    def warnings(self) -> list[str]:
        """All that deserves a look in the fit and the data, the gravest first."""
        found = super().warnings()
        if "effective_groups" in self._table_makers():
            for row in (
                self._effective_groups()
                .query(f"effective_groups < {_FEW_EFFECTIVE_GROUPS}")
                .to_dict("records")
            ):
                found.append(
                    f"Group class {row['group_class']} rests on about {row['effective_groups']:.0f}"
                    " effective groups, so its errors are rough."
                )
        return found

    def _facts(self) -> dict[str, str]:
        return super()._facts() | ({"Group model": self.group_model} if self.group_model else {})
