"""What `NMFMixture` asks of its data, and the table that its two-stage method fits."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.frames import aligned_column
from latentia.data.layout import Encoded
from latentia.data.rows import Rows
from latentia.data.sample import starts_of
from latentia.data.stored import stored
from latentia.errors import DataWarning, InputError, listing, warn
from latentia.estimators.scatter import Over, scatter_over
from latentia.measurement.low_rank.bases import basis_rows

COVARIATES = "covariates"


def is_matrix(covariates: Any) -> bool:
    """Whether covariates are given by value, not as a formula or names."""
    if covariates is None or isinstance(covariates, str):
        return False
    if isinstance(covariates, list | tuple | pd.Index):
        return not all(isinstance(name, str) for name in covariates)
    return True


def matrix_columns(matrix: Any, frame: pd.DataFrame) -> pd.DataFrame:
    """A design matrix as named columns on the frame's rows."""
    indexed = isinstance(matrix, pd.DataFrame | pd.Series)
    if np.ndim(matrix) not in (1, 2) or (not indexed and len(matrix) != len(frame)):
        raise InputError(
            f"covariates has shape {np.shape(matrix)}, but the data have {len(frame):,} rows; give"
            " one row of covariates for each."
        )
    names = getattr(matrix, "columns", None)
    table = (
        pd.DataFrame(matrix) if indexed else pd.DataFrame(np.asarray(matrix), frame.index, names)
    )
    return pd.DataFrame(
        {
            name if isinstance(name, str) else f"covariate{place}": aligned_column(
                frame, own, COVARIATES
            )
            for place, (name, own) in enumerate(table.items(), 1)
        }
    )


def require_complete(frame: pd.DataFrame, rows: Rows, fitting: bool) -> None:
    """Refuse gaps. A row without any answer is passed over, as is a new row without covariates."""
    for name, values in rows.columns.items():
        gaps = np.isnan(values) & rows.answered
        if gaps.any():
            raise InputError(
                f"{name!r} is missing in {gaps.sum():,} rows (first in row"
                f" {frame.index[int(gaps.argmax())]}), but NMFMixture needs every indicator. Drop"
                " or impute those rows, or use LatentClassModel, which allows gaps."
            )
    gaps = rows.answered & ~rows.usable & (rows.weights.combined > 0)
    if fitting and gaps.any():
        names = rows.encoding.designs[COVARIATES].columns
        lacking = [name for name in names if frame[name][gaps].isna().any()] or names
        raise InputError(
            f"The covariate {listing(lacking)} is missing in {gaps.sum():,} rows (first in row"
            f" {frame.index[int(gaps.argmax())]}). Drop or impute those rows."
        )


def warn_of_negatives(rows: Rows) -> None:
    """Say which indicators go below zero."""
    if negative := [name for name, values in rows.columns.items() if (values < 0).any()]:
        warn(
            f"{listing(negative)} hold negative values. The fit is valid, but non-negative parts"
            " suit amounts and sizes; check that these are not missing-value codes.",
            DataWarning,
        )


def with_weighted_scaling(encoded: Encoded, over: Over) -> Encoded:
    """The covariates centred on their weighted mean and divided by their sample SD (n - 1)."""
    if (design := encoded.encoding.designs.get(COVARIATES)) is None:
        return encoded
    found, sample = scatter_over(over, design_values), encoded.sample
    centres, scales = found.mean[1:], np.sqrt(np.diag(found.products)[1:] / (found.weight - 1))
    design = replace(
        design,
        centres=tuple((design.centres + centres * design.scales).tolist()),
        scales=tuple((scales * design.scales).tolist()),
    )
    cases = {**sample.cases, COVARIATES: (sample.cases[COVARIATES] - centres) / scales}
    encoding = replace(encoded.encoding, designs={COVARIATES: design})
    return replace(encoded, encoding=encoding, sample=replace(sample, cases=cases))


def count_used(encoded: Encoded) -> int:
    """The number of cases with a positive weight."""
    return int(np.count_nonzero(encoded.sample.weights))


def drawn_rows(over: Over, counts: list[int], rng: np.random.Generator) -> tuple[Array, Array]:
    """The values and weights that a named basis is made from, given each part's `count_used`."""
    chosen, starts = basis_rows(sum(counts), rng), starts_of(np.array(counts))
    ascending = np.sort(chosen)
    by_part = np.split(ascending, np.searchsorted(ascending, starts[1:-1]))
    rows = np.vstack(over(_rows_at, [own - at for own, at in zip(by_part, starts, strict=False)]))
    rows = rows[np.searchsorted(ascending, chosen)]
    return rows[:, 1:], rows[:, 0]


def _rows_at(encoded: Encoded, places: Array) -> Array:
    weights = encoded.sample.weights
    cases = np.flatnonzero(weights)[places]
    return np.column_stack([weights[cases], indicator_values(encoded)[cases]])


def indicator_values(encoded: Encoded) -> Array:
    """Cases by indicators."""
    return np.array(
        [encoded.sample.cases[name] for name in encoded.encoding.indicators.variables]
    ).T


def _side_by_side(encoded: Encoded) -> Array:
    return np.hstack([indicator_values(encoded), design_values(encoded)])


def design_values(encoded: Encoded) -> Array:
    """Cases by the constant and the standardised covariates."""
    ones = np.ones((encoded.sample.n_cases, 1))
    return np.hstack([ones, encoded.sample.cases.get(COVARIATES, ones[:, :0])])


def _warn_of_poor_basis(product: Array, basis: Array) -> None:
    """Say so if a first stage on this basis would discard much more than noise."""
    axes = np.linalg.qr(basis)[0]
    least = np.linalg.eigvalsh(product)[: -basis.shape[1]].sum()
    lost = np.trace(product) - np.trace(axes.T @ product @ axes)
    if lost > 2 * least + 1e-9 * np.trace(product):
        warn(
            "The first stage discards whatever lies off the starting basis, and this one leaves"
            " over twice the residual variance of the best of its rank. Use basis_init='nmf', or"
            " the basis of a joint fit.",
            DataWarning,
        )


@stored
@dataclass(frozen=True)
class Adjustment:
    """The first of two stages: what a class-blind regression removes from the scores."""

    basis: Array
    coefficients: Array
    """The constant and the standardised covariates, by parts."""
    shift: float

    @classmethod
    def learn(cls, over: Over, basis: Array) -> "Adjustment":
        """Regress the least-squares scores on the design, and find the shift."""
        products, d = scatter_over(over, _side_by_side).about_zero, len(basis)
        _warn_of_poor_basis(products[:d, :d], basis)
        effects = np.linalg.solve(products[d:, d:], products[d:, :d])
        unshifted = cls(basis, effects @ np.linalg.pinv(basis).T, 0.0)
        return replace(unshifted, shift=max(0.0, -min(over(unshifted._least))))

    def _least(self, encoded: Encoded) -> float:
        return float(indicator_values(self.apply(encoded))[encoded.sample.weights > 0].min())

    def offsets(self, encoded: Encoded) -> Array:
        """Cases by indicators: what takes a rebuilt row back to the data's scale."""
        return np.asarray(design_values(encoded) @ self.coefficients @ self.basis.T - self.shift)

    def apply(self, encoded: Encoded) -> Encoded:
        """The same cases with their indicators rebuilt from the residual scores."""
        on_basis = indicator_values(encoded) @ np.linalg.pinv(self.basis).T @ self.basis.T
        rebuilt = zip(
            encoded.encoding.indicators.variables, (on_basis - self.offsets(encoded)).T, strict=True
        )
        cases = {**encoded.sample.cases, **dict(rebuilt)}
        return replace(encoded, sample=replace(encoded.sample, cases=cases))
