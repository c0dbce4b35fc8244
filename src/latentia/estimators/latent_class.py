"""Latent class, profile and mixed models, with one level or two."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.contracts import Problem, numbered
from latentia.data.grouping import rows_as_units, rows_in_groups
from latentia.data.layout import Encoded, Encoding
from latentia.engine.model import Model
from latentia.errors import InputError, one_of
from latentia.estimators.group_families import GroupFamilyMixture
from latentia.estimators.variants import VariantMixture
from latentia.inference.identification import surely_identified
from latentia.measurement.categorical import Categorical
from latentia.measurement.wrapped import unwrapped
from latentia.structure.noisy import Noisy

_STRUCTURAL = {
    "covariates": None, "group": None, "n_group_classes": None, "group_covariates": None,
    "covariate_effects": "shared", "estimation": "one-step",
}  # fmt: skip
_EXCLUDES = {
    "noise": ("group", "covariates", "estimation='two-step'"),
    "group_model": (
        "dependent",
        "direct_effects",
        "noise",
        "prior",
        "category_prior",
        "estimation='two-step'",
    ),
    "estimation='two-step'": ("direct_effects", "prior", "category_prior"),
}


@dataclass(kw_only=True, repr=False, eq=False)
class LatentClassModel(GroupFamilyMixture, VariantMixture):
    """Classes of respondents, from categorical, ordinal, continuous and count indicators.

    Missing answers are handled by full-information maximum likelihood. With `group`, groups fall
    into group classes that differ in their class shares (Vermunt 2003). The keywords of
    `IndicatorMixture`, `MembershipMixture`, `VariantMixture`, `GroupFamilyMixture`,
    `InferentialMixture` and `LikelihoodMixture` apply as well.

    Parameters
    ----------
    estimation
        "one-step", or "two-step": fit the measurement alone, on all rows, then hold it while
        covariates and group classes are added (Bakk and Kuha 2018).

    Examples
    --------
    >>> import pandas as pd
    >>> answers = pd.DataFrame({"x": [0.1, 0.3, 0.2, 0.4, 5.1, 5.3, 5.2]})
    >>> LatentClassModel(2, continuous=["x"], covariance="EEI").fit(answers).labels_.tolist()
    [1, 1, 1, 1, 2, 2, 2]
    """

    family: ClassVar[str] = "classes"
    title: ClassVar[str] = "Latent class model"

    estimation: str = "one-step"

    @property
    def _two_step(self) -> bool:
        return one_of("estimation", self.estimation, ("one-step", "two-step")) == "two-step"

    def _encode(
        self, frame: pd.DataFrame, encoding: Encoding | None, weighted: bool = True
    ) -> Encoded:
        learning, formulas = (
            encoding is None,
            self._formulas("covariates", "group_covariates") | self._direct_formulas(),
        )
        groups = self._read_groups(frame)
        ids = {} if self.group is None else {self.group: "group"}
        codes = None if groups is None else groups[0]
        if learning and self._two_step:  # every row with answers defines the measurement
            rows = self._read_rows(frame, self._roles(frame, formulas, ids), weighted, {})
            encoding, learning = self._transformed(rows, codes, True), False
        rows = self._read_rows(
            frame, encoding or self._roles(frame, formulas, ids), weighted, formulas
        )
        encoding = self._transformed(rows, codes, learning)
        if groups is None:
            return rows_as_units(frame, rows, encoding, self.drop_empty)
        return rows_in_groups(
            frame, rows, encoding, self.drop_empty, groups, (self.weights, self.frequency_weights)
        )

    def _build(self, encoding: Encoding) -> Model:
        self._refuse_mixtures_of_options()
        if self._group_family():
            return self._build_group_family(encoding)
        blocks, structure = self._varied_blocks(encoding), self._structure(encoding)
        model = self._assemble(blocks, Noisy(structure.n_classes + 1) if self.noise else structure)
        return replace(model, held=frozenset(range(len(model.blocks)))) if self._two_step else model

    def _refuse_mixtures_of_options(self) -> None:
        used = self._variants() + ["estimation='two-step'"] * self._two_step
        used += [
            name
            for name in ("group_model", "group", "covariates")
            if getattr(self, name) is not None
        ]
        for option, excluded in _EXCLUDES.items():
            if option in used and (clashes := [name for name in used if name in excluded]):
                raise InputError(f"{option} cannot be combined with {' or '.join(clashes)}.")

    def _count_parameters(self, model: Model) -> int:
        """A two-step fit estimated its measurement too, though in the first step. A noise class's
        volume counts as one, as in mclust."""
        return (
            replace(model, held=frozenset()) if self._two_step else model
        ).n_parameters + self.noise

    def _first_names(self, model: Model) -> list[Any]:
        return [*numbered(self.n_classes), "noise"] if self.noise else super()._first_names(model)

    def reorder_classes(self, order: Any) -> Self:
        """Put the classes in this order, given by their present names or numbers. Noise stays
        last."""
        self._require_fit()
        last = self.class_names_[-1:] * self.noise
        return super().reorder_classes([label for label in order if label not in last] + last)

    def _check(self, model: Model, encoded: Encoded) -> None:
        super()._check(model, encoded)
        if self._two_step and (
            self.fixed is not None or (self.covariates is None and self.group is None)
        ):
            raise InputError(
                "estimation='two-step' needs `covariates` or `group`, and does the fixing itself."
            )
        if self._two_step and self.max_iter == 0:
            raise InputError("max_iter=0 estimates nothing, so it needs estimation='one-step'.")

    def _start(self, model: Model, encoded: Encoded) -> Array | None:
        if (first := self._measurement_step()) is None:
            return super()._start(model, encoded)
        if self._fit_partitions is None:
            rows = first._read(encoded.frame, Encoding(encoded.encoding.indicators), True)
        else:
            first._fit_partitions = self._fit_partitions.measurement
            rows = first._fit_partitions.pilot
        self.measurement_model_ = first._fit_encoded(rows)
        measurement = first._fit_solution.theta[: model.theta_spans[-1].start]
        return np.concatenate([measurement, model.structure.from_shares(first.class_shares_)])

    def _measurement_step(self) -> Self | None:
        """Groups stay the units, so that both steps share their weights."""
        grouping = {} if self.group is None else {"group": self.group, "n_group_classes": 1}
        return self._sibling(**_STRUCTURAL | grouping) if self._two_step else None

    def _identification(self, model: Model, encoded: Encoded) -> list[Problem]:
        inherited = [
            replace(problem, message=f"In the measurement step: {problem.message}")
            for problem in (self.measurement_model_.problems_ if self._two_step else [])
            if problem.kind != "small class"
        ]
        inherited += self._group_problems(model)
        blocks, n_groups = (
            [unwrapped(block) for block in model.blocks],
            model.structure.n_group_classes,
        )
        sizes = [size for block in blocks if isinstance(block, Categorical) for size in block.sizes]
        discrete = not encoded.encoding.indicators.of_kind("continuous", "count")
        cells = math.prod(sizes) - 1
        if (
            discrete
            and n_groups == 1
            and not encoded.encoding.designs
            and model.n_parameters > cells
        ):
            message = (
                f"The model is not identified: it has {model.n_parameters} parameters, but the"
                f" table of answers has only {cells} free cells. Use fewer classes or more"
                " indicators."
            )
            return [Problem("not identified", message, fatal=True)]
        roomy = (
            n_groups == 1 or self.group_model or self.group_sizes_["largest"] >= 2 * n_groups - 1
        )
        if roomy and (not discrete or surely_identified(sizes, model.n_classes)):
            return inherited
        return inherited + super()._identification(model, encoded)

    def _facts(self) -> dict[str, str]:
        facts = super()._facts()
        if self._two_step:
            facts["Estimation"] = (
                f"two-step; {self.n_free_parameters_} parameters in the second step"
            )
        return facts
