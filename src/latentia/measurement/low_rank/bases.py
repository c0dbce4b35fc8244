"""Starting bases: indicators by parts, non-negative, with columns that sum to 1."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.errors import InputError, listing, one_of

NAMED = ("nndsvd", "nmf", "kmeans", "kmeans++", "kmeansar", "random")
_MOST_ROWS = 20_000
_DEPENDENT = 1e-5


def leading_axes(values: Array, weights: Array, rank: int) -> Array:
    """Indicators by `rank`: the leading right singular vectors of the weighted rows."""
    rows = values * np.sqrt(weights)[:, None]
    return np.linalg.eigh(rows.T @ rows)[1][:, : -rank - 1 : -1]


def independent(basis: Array) -> bool:
    """Whether no part is a combination of the others, to working accuracy."""
    sizes = np.linalg.svd(basis, compute_uv=False)
    return bool(sizes[-1] > _DEPENDENT * sizes[0])


def given_basis(given: Any, names: Sequence[str], rank: int) -> Array:
    """The user's basis, checked and rescaled. A frame's named rows are matched to indicators."""
    if isinstance(given, pd.DataFrame) and not isinstance(given.index, pd.RangeIndex):
        given = given.rename(index=str)
        if sorted(given.index) != sorted(names):
            raise InputError(
                f"The rows of basis_init are {listing(given.index)}, but the indicators are"
                f" {listing(names)}; give one row for each indicator."
            )
        given = given.loc[list(names)]
    try:
        basis = np.array(given, float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"basis_init must be a table of numbers or one of {listing(NAMED)}."
        ) from error
    if basis.shape != (len(names), rank):
        raise InputError(
            f"basis_init has shape {basis.shape}, but needs one row per indicator and one column"
            f" per part: ({len(names)}, {rank})."
        )
    wrong = np.argwhere(~(np.isfinite(basis) & (basis >= 0)))
    if len(wrong):
        row, part = wrong[0]
        raise InputError(
            f"basis_init holds {basis[row, part]:g} for {names[row]!r} in part {part + 1}; every"
            " entry must be finite and not negative."
        )
    if not (basis.any(axis=0).all() and independent(basis / basis.sum(axis=0))):
        raise InputError(
            f"basis_init has rank below {rank}: a column is zero or a combination of the others."
            " Give independent columns, or lower the rank."
        )
    return np.asarray(basis / basis.sum(axis=0))


def basis_rows(count: int, rng: np.random.Generator) -> Array:
    """Which of that many rows a named basis is made from."""
    return rng.choice(count, _MOST_ROWS, replace=False) if count > _MOST_ROWS else np.arange(count)


def named_basis(
    name: str, values: Array, weights: Array, rank: int, rng: np.random.Generator
) -> Array:
    """The basis of this name, for rows by indicators with positive weights."""
    one_of("basis_init", name, NAMED)
    values = np.abs(values) / np.average(np.abs(values).mean(axis=1), weights=weights)
    if name == "random":
        basis = rng.random((values.shape[1], rank))
    elif name.startswith("kmeans"):
        basis = _centres(values, weights, rank, "k-means++" if "+" in name else "random", rng)
    else:
        basis = _nndsvd(values, weights, rank)
    if name in ("nndsvd", "nmf", "kmeansar"):
        basis = np.where(basis > 0, basis, rng.random(basis.shape) / 100)
    if name == "nmf":
        basis = _factorised(values * np.sqrt(weights)[:, None], basis)
    if not (basis.any(axis=0).all() and independent(basis / basis.sum(axis=0))):
        raise InputError(
            f"basis_init={name!r} finds fewer than {rank} independent parts in these data; lower"
            " the rank, or try basis_init='random'."
        )
    return np.asarray(basis / basis.sum(axis=0))


def _nndsvd(values: Array, weights: Array, rank: int) -> Array:
    """Of each singular vector, the half that pairs with more mass (Boutsidis and Gallopoulos
    2008)."""
    axes = leading_axes(values, weights, rank)
    scores = values @ axes * np.sqrt(weights / weights.mean())[:, None]
    halves = np.maximum([axes, -axes], 0)
    lengths = np.maximum(np.linalg.norm(halves, axis=1), 1e-300)
    masses = lengths * np.linalg.norm(np.maximum([scores, -scores], 0), axis=1)
    halves *= (np.sqrt(masses) / lengths)[:, None]
    return np.asarray(np.where(masses[0] >= masses[1], halves[0], halves[1]))


def _centres(
    values: Array, weights: Array, rank: int, seeds: str, rng: np.random.Generator
) -> Array:
    from sklearn.cluster import KMeans

    clustering = KMeans(rank, init=seeds, n_init=1, random_state=int(rng.integers(2**31)))
    with warnings.catch_warnings(action="ignore"):  # too few distinct rows: the caller says so
        clustering.fit(values, sample_weight=weights)
    return np.asarray(clustering.cluster_centers_.T).clip(0)


def _factorised(values: Array, basis: Array) -> Array:
    """A least-squares factorisation from this basis; as a start it need not have converged."""
    from sklearn.decomposition import non_negative_factorization
    from sklearn.exceptions import ConvergenceWarning

    scores = np.maximum(np.linalg.lstsq(basis, values.T)[0].T, 0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        _, parts, _ = non_negative_factorization(
            values, scores.copy(), basis.T.copy(), len(basis.T), init="custom", max_iter=500
        )
    return np.asarray(parts.T)
