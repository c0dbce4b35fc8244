"""From a frame to the table that `NMFMixture` fits, and the basis that it starts from."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.formulas import as_formula, formula_columns
from latentia.data.grouping import rows_as_units
from latentia.data.layout import Encoded, Encoding
from latentia.data.partitions import is_partitioned
from latentia.data.roles import Roles, infer_roles, resolve_roles
from latentia.data.rows import read_rows
from latentia.errors import (
    DataWarning,
    InputError,
    listing,
    one_of,
    warn,
    whole_number,
)
from latentia.estimators import nmf_data
from latentia.estimators.base import generator
from latentia.estimators.described import DescribedMixture
from latentia.estimators.nmf_data import COVARIATES, Adjustment
from latentia.estimators.nmf_start import given_values
from latentia.estimators.scatter import scatter_over
from latentia.measurement.low_rank.bases import given_basis, named_basis


@dataclass(kw_only=True, repr=False, eq=False)
class BasisMixture(DescribedMixture):
    """The encoding of `NMFMixture`, which describes these keywords."""

    rank: int | None = None
    indicators: Any = None
    covariates: Any = None
    method: str = "joint"
    basis_init: Any = "nndsvd"
    start: Any = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        return tags

    @property
    def _two_stage(self) -> bool:
        return one_of("method", self.method, ("joint", "two-stage")) == "two-stage"

    def _encode_anywhere(self, data: Any) -> Encoded:
        if is_partitioned(data) and nmf_data.is_matrix(self.covariates):
            raise InputError("For partitioned data, give `covariates` as a formula or as names.")
        return super()._encode_anywhere(data)

    def _encode(
        self, frame: pd.DataFrame, encoding: Encoding | None, weighted: bool = True
    ) -> Encoded:
        frame, formulas = self._with_covariates(frame, encoding)
        if self._two_stage and not formulas:
            raise InputError(
                "method='two-stage' removes the effects of covariates first, so it needs"
                " `covariates`."
            )
        rows = read_rows(
            frame,
            encoding or self._roles(frame, formulas),
            formulas,
            (self.weights, self.frequency_weights),
            weighted=weighted,
            missing=self.missing,
            strict=self.unseen == "error",
        )
        nmf_data.require_complete(frame, rows, not self.__sklearn_is_fitted__())
        if encoding is None:
            nmf_data.warn_of_negatives(rows)
        encoded = rows_as_units(frame, rows, rows.encoding, drop_empty=True)
        adjustment = rows.encoding.extra.get("adjustment")
        return encoded if adjustment is None else adjustment.apply(encoded)

    def _with_covariates(
        self, frame: pd.DataFrame, encoding: Encoding | None
    ) -> tuple[pd.DataFrame, dict[str, str]]:
        """The frame, which takes in a design matrix as columns, and any formula."""
        if encoding is not None:
            design = encoding.designs.get(COVARIATES)
            if design and nmf_data.is_matrix(self.covariates) and set(design.columns) - set(frame):
                frame = self._as_fitted(frame, design.columns)
            return frame, {key: own.formula for key, own in encoding.designs.items()}
        if not nmf_data.is_matrix(self.covariates):
            typed = self._formulas(COVARIATES).items()
            return frame, {key: own for key, own in typed if own and formula_columns(own)}
        matrix = nmf_data.matrix_columns(self.covariates, frame)
        matrix = matrix.loc[:, ~(matrix == 1).all()]
        for name in matrix.columns.intersection(frame.columns):
            if not matrix[name].equals(frame[name]):
                raise InputError(
                    f"{name!r} is a column of both the data and `covariates`, with different"
                    " values; rename one."
                )
        formulas = {COVARIATES: as_formula(matrix.columns)} if matrix.shape[1] else {}
        return frame.assign(**{name: matrix[name] for name in matrix.columns}), formulas

    def _as_fitted(self, frame: pd.DataFrame, covariates: list[str]) -> pd.DataFrame:
        """The design matrix belongs to the fitted rows; other rows must bring their own."""
        names, fitted = list(self.encoding_.indicators.variables), self._fit_data
        if fitted is None or not frame.filter(names).equals(fitted.frame[names]):
            raise InputError(
                "The model was fitted with a design matrix, so new rows need its columns"
                f" {listing(covariates)} in the data."
            )
        return frame.assign(**{name: fitted.frame[name] for name in covariates})

    def _roles(self, frame: pd.DataFrame, formulas: dict[str, str]) -> Roles:
        covariates = [name for formula in formulas.values() for name in formula_columns(formula)]
        reserved = self._reserved_columns() | dict.fromkeys(covariates, COVARIATES)
        if self.indicators is not None:
            names = resolve_roles(frame, {"indicators": self.indicators}, reserved).kinds
            return Roles(dict.fromkeys(names, "continuous"))
        guess = infer_roles(frame, reserved)
        names = {name: "continuous" for name in guess.kinds if frame[name].dtype.kind in "fiu"}
        skipped = {name: "is not numeric" for name in guess.kinds if name not in names}
        if skipped := skipped | guess.skipped:
            reasons = "; ".join(f"{name!r} {why}" for name, why in list(skipped.items())[:12])
            warn(f"Not used as indicators: {reasons}. Name `indicators` to choose.", DataWarning)
        if not names:
            raise InputError("There are no numeric columns to use; name them in `indicators`.")
        return Roles(names, True, skipped)

    def _learn(self, encoded: Encoded) -> Encoded:
        return self._with_basis(
            nmf_data.with_weighted_scaling(encoded, partial(self._over, encoded))
        )

    def _with_basis(self, encoded: Encoded) -> Encoded:
        """Learn the starting basis, any first stage, and the scale of the table to be fitted."""
        extra: dict[str, Any] = {"basis": self._starting_basis(encoded)}
        measures = encoded.encoding.indicators.of_kind("continuous")
        means, sds = np.array([(own.mean, own.sd) for own in measures]).T
        if self._two_stage:
            extra["adjustment"] = Adjustment.learn(partial(self._over, encoded), extra["basis"])
            encoded = extra["adjustment"].apply(_with_extra(encoded, extra))
            rebuilt = scatter_over(partial(self._over, encoded), nmf_data.indicator_values)
            means, sds = rebuilt.mean, rebuilt.sd
        variance = float((sds**2).mean())
        scales = {"scale": variance**0.5, "mean_square": variance + float((means**2).mean())}
        return _with_extra(encoded, extra | scales)

    def _starting_basis(self, encoded: Encoded) -> Array:
        names = list(encoded.encoding.indicators.variables)
        if self.rank is None:
            raise InputError("Give `rank`, the number of parts, such as rank=2.")
        rank = whole_number("rank", self.rank)
        counts = self._over(encoded, nmf_data.count_used)
        for count, what in ((len(names), "indicators"), (sum(counts), "rows")):
            if rank >= count:
                raise InputError(
                    f"rank={rank} is too large for {count} {what}: it must be below their number,"
                    " or no noise is left to estimate."
                )
        named = isinstance(self.basis_init, str)
        if self.start is not None:
            if not named or self.basis_init != BasisMixture.basis_init:
                raise InputError("`start` has its own basis, so leave `basis_init` out.")
            return given_basis(given_values(self.start)["basis"], names, rank)
        if named:
            rng = generator(self.random_state)
            rows = nmf_data.drawn_rows(partial(self._over, encoded), counts, rng)
            return named_basis(self.basis_init, *rows, rank, rng)
        return given_basis(self.basis_init, names, rank)


def _with_extra(encoded: Encoded, extra: dict[str, Any]) -> Encoded:
    return replace(encoded, encoding=replace(encoded.encoding, extra=extra))
