"""How classes are dealt to independent or grouped cases: covariates and group classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.contracts import Structure
from latentia.data.layout import Encoded, Encoding, read_ids
from latentia.engine.model import Model
from latentia.errors import InputError, one_of, whole_number
from latentia.estimators.base import MOST_CLASSES
from latentia.estimators.described import DescribedMixture
from latentia.estimators.partitioned.data import unit_sizes
from latentia.structure.grouped import Grouped
from latentia.structure.independent import Independent


@dataclass(kw_only=True, repr=False, eq=False)
class MembershipMixture(DescribedMixture):
    """Keywords for what class membership depends on.

    Parameters
    ----------
    covariates
        Predictors of class membership: a formula such as "age + C(sex)", or column names.
    group, n_group_classes
        The column that identifies groups, and the number of group classes (2 by default).
    group_covariates
        Predictors of the group class, constant within each group.
    covariate_effects
        Whether the slopes of `covariates` are "shared" by the group classes or "by_group_class".
    """

    covariates: Any = None
    group: str | None = None
    n_group_classes: int | None = None
    group_covariates: Any = None
    covariate_effects: str = "shared"

    @property
    def _unit_column(self) -> str | None:
        return self.group

    def _read_groups(self, frame: pd.DataFrame) -> "tuple[Array, pd.Index[Any]] | None":
        """Each row's group and the groups' identifiers, if there are groups."""
        if self.group is None and self.group_covariates is not None:
            raise InputError(
                "group_covariates needs `group`, the column that identifies the groups."
            )
        return None if self.group is None else read_ids(frame, self.group, "group")

    def _structure(self, encoding: Encoding) -> Structure:
        designs, n_classes = encoding.designs, int(self.n_classes)
        own_slopes = (
            one_of("covariate_effects", self.covariate_effects, ("shared", "by_group_class"))
            != "shared"
        )
        if own_slopes and (self.group is None or self.covariates is None):
            raise InputError(
                "covariate_effects='by_group_class' needs both `covariates` and `group`."
            )
        covariates = designs.get("covariates") if n_classes > 1 else None
        if self.group is None:
            if self.n_group_classes not in (None, 1):
                raise InputError(
                    "n_group_classes needs `group`, the column that identifies the groups."
                )
            return Independent(n_classes, covariates)
        wanted = min(2, n_classes) if self.n_group_classes is None else self.n_group_classes
        n_groups = whole_number("n_group_classes", wanted, 1, MOST_CLASSES)
        if n_groups > 1 and n_classes == 1:
            raise InputError(
                "Group classes differ in their class shares, so they need n_classes of 2 or more."
            )
        return Grouped(
            n_classes,
            n_groups,
            covariates,
            designs.get("group_covariates") if n_groups > 1 else None,
            own_slopes,
        )

    def _check(self, model: Model, encoded: Encoded) -> None:
        super()._check(model, encoded)
        if self.group is None:
            return
        n_groups = model.structure.n_group_classes
        data = self._fit_partitions
        found, n_units = (
            (unit_sizes(encoded), encoded.n_units)
            if data is None
            else (data.tally.sizes, data.tally.n_units)
        )
        sizes, counts = np.array(sorted(found.items())).T
        middle = np.searchsorted(counts.cumsum(), [(counts.sum() + i) // 2 for i in (1, 2)])
        self.group_sizes_ = {
            "count": n_units,
            "smallest": int(sizes[0]),
            "median": float(sizes[middle].mean()),
            "largest": int(sizes[-1]),
        }
        if n_groups > n_units:
            raise InputError(
                f"{self.group!r} has {n_units} groups, fewer than n_group_classes={n_groups}."
            )
        if n_groups > 1 and sizes.max() == 1:
            raise InputError(
                f"{self.group!r} is different in every row, so each of its {counts.sum():,} groups"
                " has one member and group classes cannot be told from classes. Name the column of"
                " the groups."
            )

    def _facts(self) -> dict[str, str]:
        facts = super()._facts()
        if self.group is not None:
            facts["Groups"] = (
                "{count:,}, of {smallest:,} to {largest:,} rows (median {median:g})".format(
                    **self.group_sizes_
                )
            )
        return facts

    def _saved_attributes(self) -> tuple[str, ...]:
        return super()._saved_attributes() + ("group_sizes_",) * (self.group is not None)
