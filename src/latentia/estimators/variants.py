"""Variants of the class model's measurement: dependence, direct effects, noise and priors."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from latentia.contracts import Block
from latentia.data.formulas import as_formula
from latentia.data.frames import column_names
from latentia.data.layout import Encoded, Encoding
from latentia.errors import InputError, listing, one_of, positive_number
from latentia.estimators import continuous_rows
from latentia.estimators.indicator_model import IndicatorMixture
from latentia.measurement.affected import Affected
from latentia.measurement.categorical import Categorical
from latentia.measurement.covariance import CovarianceStructure
from latentia.measurement.gaussian import Gaussian
from latentia.measurement.joint import JointItems
from latentia.measurement.logit_item import LogitItem
from latentia.measurement.noise import BesideNoise, Noise
from latentia.measurement.prior import Prior
from latentia.measurement.regression_families import (
    NegativeBinomialRegression,
    NormalRegression,
    PoissonRegression,
)

MOST_JOINT_CELLS = 2_000


@dataclass(kw_only=True, repr=False, eq=False)
class VariantMixture(IndicatorMixture):
    """Keywords that relax or regularise the measurement.

    Parameters
    ----------
    dependent
        Sets of indicators that stay associated within classes, such as [("a", "b")]. A set is all
        categorical, and becomes one joint item, or all continuous, and gets free covariances.
    direct_effects, class_specific_effects
        A formula for each indicator that covariates affect directly, such as {"bmi": "age"}, and
        whether those effects differ between classes.
    noise
        Whether to add a last class, "noise", that is uniform over the continuous indicators' range.
    prior
        True for the conjugate prior of Fraley and Raftery (2007) on means and covariances, or a
        mapping that sets any of its `shrinkage`, `mean`, `dof` and `scale`.
    category_prior
        A number of pseudo-cases, spread over the classes in proportion to each categorical item's
        overall answers. Latent GOLD's default is 1.
    """

    dependent: Any = None
    direct_effects: Any = None
    class_specific_effects: bool = False
    noise: bool = False
    prior: Any = None
    category_prior: float | None = None

    def _variants(self) -> list[str]:
        """The keywords of this class that are in use."""
        names = ("dependent", "direct_effects", "noise", "prior", "category_prior")
        return [
            name
            for name in names
            if getattr(self, name) is not None and getattr(self, name) is not False
        ]

    def _direct_formulas(self) -> dict[str, str]:
        """Each affected indicator's formula, under the key of its design."""
        if not isinstance(self.direct_effects or {}, Mapping):
            raise InputError("direct_effects maps indicators to formulas, such as {'bmi': 'age'}.")
        return {
            _design_key(name): as_formula(own) for name, own in (self.direct_effects or {}).items()
        }

    def _dependent_sets(self) -> list[list[str]]:
        given = self.dependent or []
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise InputError("dependent takes sets of indicators, such as [('a', 'b')].")
        sets = [given] if given and all(isinstance(own, str) for own in given) else given
        return [column_names("dependent", own) for own in sets]

    def _learn(self, encoded: Encoded) -> Encoded:
        """Add what a prior or a noise class needs to know about the fitted rows."""
        encoding = encoded.encoding
        if not encoding.indicators.of_kind("continuous") or not {"noise", "prior"} & set(
            self._variants()
        ):
            return encoded
        extra = continuous_rows.extent(partial(self._over, encoded), bool(self.noise))
        return replace(encoded, encoding=replace(encoding, extra=encoding.extra | extra))

    def _varied_blocks(self, encoding: Encoding) -> list[Block]:
        """The measurement, with the indicators that the variants name in blocks of their own."""
        indicators, sets, affected = (
            encoding.indicators,
            self._dependent_sets(),
            list(self.direct_effects or {}),
        )
        self._refuse_idle_options(indicators)
        self._refuse_combinations(indicators.roles.kinds)
        special = column_names(
            "dependent or direct_effects", [*affected, *(n for own in sets for n in own)]
        )
        unknown = [name for name in special if name not in indicators.variables]
        if unknown:
            raise InputError(
                f"dependent and direct_effects take indicators, which {listing(unknown)} is not."
            )
        blocks = self._blocks(indicators.without(special))
        blocks += [self._dependent_block(encoding, own) for own in sets]
        blocks += [self._affected_block(encoding, name) for name in affected]
        blocks = [self._with_prior(block, encoding) for block in blocks]
        if not self.noise:
            return blocks
        return [
            *map(BesideNoise, blocks),
            Noise(tuple(indicators.variables), int(self.n_classes) + 1, encoding.extra["box"]),
        ]

    def _refuse_combinations(self, kinds: Mapping[str, str]) -> None:
        one_of("noise", self.noise, (False, True))
        used, present = self._variants(), set(kinds.values())
        needs = {
            "noise": (
                present == {"continuous"} and not self.direct_effects,
                "continuous indicators only, without direct effects",
            ),
            "prior": (
                "continuous" in present and not self.dependent and not self.direct_effects,
                "continuous indicators, without `dependent` or direct effects",
            ),
            "category_prior": (
                bool(present & {"binary", "categorical"}) and not self.direct_effects,
                "categorical indicators, without direct effects",
            ),
            "direct_effects": (
                self.fixed in (None, "measurement")
                and self.min_variance is None
                and self.min_probability == IndicatorMixture.min_probability,
                "`fixed` to be None or 'measurement', and no min_variance or min_probability",
            ),
        }
        for option, (met, what) in needs.items():
            if option in used and not met:
                raise InputError(f"{option} needs {what}.")
        if (
            one_of("class_specific_effects", self.class_specific_effects, (False, True))
            and not self.direct_effects
        ):
            raise InputError("class_specific_effects needs direct_effects.")

    def _equal_variances(self, option: str) -> bool:
        code = CovarianceStructure.named(self.covariance).code
        if code not in ("EEI", "VVI"):
            raise InputError(
                f"On continuous indicators, {option} needs covariance 'EEI' or 'VVI', not {code!r}."
            )
        return code == "EEI"

    def _dependent_block(self, encoding: Encoding, names: list[str]) -> Block:
        kinds = {encoding.indicators.roles.kinds[name] for name in names}
        items: Any = tuple(encoding.indicators.variables[name] for name in names)
        if len(names) > 1 and kinds == {"continuous"}:
            return replace(
                self._gaussian(items),
                structure=CovarianceStructure.named(
                    "EEE" if self._equal_variances("dependent") else "VVV"
                ),
            )
        if len(names) < 2 or not kinds <= {"binary", "categorical"}:
            raise InputError(
                "A dependent set is two or more indicators, all categorical or all continuous;"
                f" {listing(names)} is not."
            )
        if math.prod(len(item.values) + 1 for item in items) > MOST_JOINT_CELLS:
            raise InputError(
                f"{listing(names)} have over {MOST_JOINT_CELLS:,} combinations of answers, the"
                " limit; use a smaller set."
            )
        return JointItems.of(items, int(self.n_classes), self.min_probability)

    def _affected_block(self, encoding: Encoding, name: str) -> Block:
        kind, design, n_classes = (
            encoding.indicators.roles.kinds[name],
            encoding.designs[_design_key(name)],
            int(self.n_classes),
        )
        variable: Any = encoding.indicators.variables[name]
        if kind not in ("continuous", "count"):
            return LogitItem(
                variable, n_classes, design, kind == "ordinal", self.class_specific_effects
            )
        shape = (
            variable,
            design,
            n_classes,
            (not self.class_specific_effects,) * len(design.terms),
            0.0,
        )
        if kind == "continuous":
            return Affected(NormalRegression(*shape, self._equal_variances("direct_effects")))
        if self.count_family == "poisson":
            return Affected(PoissonRegression(*shape))
        return Affected(NegativeBinomialRegression(*shape, self.dispersion == "equal"))

    def _with_prior(self, block: Block, encoding: Encoding) -> Block:
        if isinstance(block, Gaussian) and "prior" in self._variants():
            means = np.array([column.mean for column in block.columns])
            prior = Prior.chosen(
                self.prior,
                block.structure.code,
                block.n_classes,
                means,
                encoding.extra["covariance"],
            )
            return replace(block, prior=prior)
        if self.category_prior is not None and isinstance(block, JointItems):
            return replace(block, block=self._with_prior(block.block, encoding))  # type: ignore[arg-type]
        if self.category_prior is not None and type(block) is Categorical:
            return replace(
                block, pseudo_cases=positive_number("category_prior", self.category_prior)
            )
        return block

    def _facts(self) -> dict[str, str]:
        facts = super()._facts()
        if self.dependent:
            facts["Dependent sets"] = "; ".join(" & ".join(own) for own in self._dependent_sets())
        if self.direct_effects:
            facts["Affected indicators"] = "reported with their covariates at 0"
        if priors := [name for name in self._variants() if name.endswith("prior")]:
            facts["Estimates"] = (
                f"posterior modes ({', '.join(priors)}); the log-likelihood has no penalty"
            )
        return facts


def _design_key(name: str) -> str:
    return f"direct effects on {name}"
