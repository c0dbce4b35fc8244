"""Coordinates for the low-rank block, with the gradient and the expected information in them.

A step in the basis carries the means along by least squares. Turning the basis within its span then
changes the covariances alone, which keeps that gentle direction apart from the steep ones.
"""

from typing import TYPE_CHECKING

import numpy as np

from latentia.arrays import Array
from latentia.charts import spans

if TYPE_CHECKING:
    from latentia.measurement.low_rank.block import LowRank, Values

_ZERO_ENTRY = 1e-9
_IDLE = 1e-6


class LowRankChart:
    """The basis without each part's largest entry, the means, the score variances and the log of
    the noise variance."""

    def __init__(self, block: "LowRank", anchor: "Values") -> None:
        self._block, self._anchor = block, anchor
        parts, covariances = anchor.parts, anchor.score_covariances
        self._moving = np.full(parts.shape, not block.fixed_basis)
        self._moving[np.arange(block.rank), parts.argmax(axis=1)] = False
        self._lengths = np.linalg.norm(parts, axis=1, keepdims=True)
        self._root = np.linalg.cholesky(covariances.mean(axis=0))
        self._precisions = np.linalg.inv(covariances)
        self._map = block.variance_map.reshape(len(block.variance_map), -1)
        self._variances = self._map @ anchor.variances.ravel() / self._map.sum(axis=1)
        self._units = 1 / (self._map @ np.diagonal(self._precisions, axis1=1, axis2=2).ravel())
        self._spans = spans([int(self._moving.sum()), anchor.means.size, len(self._map), 1])
        self.size = block.n_parameters
        self.lower = np.concatenate(
            [
                -(parts / self._lengths)[self._moving],
                np.full(anchor.means.size, -np.inf),
                (block.floor - self._variances) / self._units,
                [np.log(block.floor / anchor.noise)],
            ]
        ).clip(max=0)
        self.at_bound = self._held()

    def _held(self) -> Array:
        """Zeros of the basis and of the variances, and as many other entries of the basis as it
        takes to keep it from turning."""
        from scipy.linalg import qr

        held, in_basis = np.zeros(self.size, bool), self._spans[0]
        held[in_basis] = self._anchor.parts[self._moving] <= _ZERO_ENTRY
        held[self._spans[2]] = self._block.on_floor(self._variances)
        held[-1] = self._block.on_floor(self._anchor.noise)
        turns = self._idle_turns()
        if len(turns):
            held[qr(turns, mode="r", pivoting=True)[1][: len(turns)]] = True
        return held

    def _idle_turns(self) -> Array:
        """Steps in the basis, one per row, that keep its zeros and the data's distribution.

        They stay in its span, adding A X' to the parts X', and the variances make up for them:
        T A + A' T + dT = 0 in every class.
        """
        block, parts, rank = self._block, self._anchor.parts, self._block.rank
        if block.fixed_basis or rank == 1:
            return np.zeros((0, 0))
        variances = self._anchor.variances * ~block.on_floor(self._anchor.variances)
        eye = np.eye(rank)
        mixes = (eye[:, None, :, None] * (eye[None, :, None, :] - eye[:, None, None, :]))[eye == 0]
        changes = variances[:, :, None] * mixes[:, None]
        free = block.variance_map[~block.on_floor(self._variances)]
        changes = np.concatenate([changes + changes.mT, free[..., None] * eye * variances.max()])
        moves = np.concatenate([mixes @ parts, np.zeros((len(free), *parts.shape))])
        conditions = changes.reshape(len(changes), -1) / (variances.max() or 1.0)
        conditions = np.hstack([conditions, (moves / self._lengths)[:, parts <= _ZERO_ENTRY]])
        directions, sizes, _ = np.linalg.svd(conditions, len(conditions) > conditions.shape[1])
        turns = np.tensordot(directions[:, (sizes > _IDLE).sum() :].T, moves, 1)
        in_largest = (turns / np.maximum(parts, _ZERO_ENTRY))[:, ~self._moving]
        return np.asarray(
            ((turns - in_largest[..., None] * parts) / self._lengths)[:, self._moving]
        )

    def _moved(self, steps: Array) -> tuple["Values", Array, Array]:
        """The values at `steps`, the means on the anchor's basis, and the parts' unscaled sums."""
        anchor, lead = self._anchor, steps.shape[:-1]
        in_basis, in_means, in_variances, in_noise = (steps[..., own] for own in self._spans)
        shifts = np.zeros((*lead, *anchor.parts.shape))
        shifts[..., self._moving] = in_basis
        shifts *= self._lengths
        sums = 1 + shifts.sum(axis=-1, keepdims=True)
        parts = anchor.parts + shifts
        parts = np.where(np.abs(parts) < 1e-15, 0.0, parts) / sums
        means = anchor.means + in_means.reshape(*lead, *anchor.means.shape) @ self._root.T
        variances = (self._variances + in_variances * self._units) @ self._map
        moved = anchor._replace(
            parts=parts,
            means=anchor._replace(means=means).on(parts),
            spreads=variances.reshape(*lead, *anchor.variances.shape, 1) * np.eye(len(self._root)),
            noise=np.asarray(anchor.noise * np.exp(in_noise[..., 0])),
        )
        return moved, means, sums

    def point(self, steps: Array) -> Array:
        """`theta` at these coordinates."""
        return self._moved(steps)[0].packed()

    def _in_basis(self, gradient: Array, parts: Array) -> Array:
        """A gradient in the entries as one in the coordinates, given that parts sum to 1."""
        along = (gradient * parts).sum(axis=-1, keepdims=True)
        return np.asarray(((gradient - along) * self._lengths)[..., self._moving])

    def score(self, steps: Array, stats: Array) -> Array:
        """The gradient of the log-likelihood."""
        block, (own, means, sums) = self._block, self._moved(steps)
        moments, crossed, squares = block.unpack_stats(stats)
        rank, gram_inverse, noise = block.rank, own.gram_inverse, own.noise
        precisions, pooled = np.linalg.inv(own.score_covariances), block.by_set(moments)
        masses = pooled[..., :1, :1]
        excess = precisions @ pooled[..., -rank:, -rank:] @ precisions - masses * precisions
        pulls = moments[..., :-rank, -rank:] @ precisions
        in_means = np.concatenate([pulls[..., 0, :], pulls[..., 1:, :].sum(axis=-3)], axis=-2)
        projector = gram_inverse @ own.parts
        lost = means @ self._anchor.parts - own.means @ own.parts
        in_parts = (
            crossed / noise[..., None, None]
            + (own.spreads @ excess).sum(axis=-3) @ projector
            + gram_inverse @ in_means.mT @ lost
        )
        in_means = in_means @ (projector @ self._anchor.parts.T @ self._root)
        lead = in_means.shape[:-2]
        in_variances = np.diagonal(excess, axis1=-2, axis2=-1).reshape(*lead, -1) @ self._map.T
        off_basis = squares / noise - masses.sum(axis=(-3, -2, -1)) * (len(block.names) - rank)
        in_noise = noise * (excess.sum(axis=-3) * gram_inverse).sum(axis=(-2, -1)) + off_basis
        pieces = [
            self._in_basis(in_parts / sums, own.parts),
            in_means.reshape(*lead, -1),
            in_variances * self._units / 2,
            in_noise[..., None] / 2,
        ]
        return np.concatenate(pieces, axis=-1)

    def curvature(self, stats: Array) -> Array:
        """The expected information at the anchor, were the classes known."""
        block, own, precisions = self._block, self._anchor, self._precisions
        rank, d = own.parts.shape
        moments = block.unpack_stats(stats)[0]
        design = np.zeros((len(own.means), len(own.means)))
        in_basis, in_means, in_variances, _ = self._spans
        out = np.zeros((self.size, self.size))
        for k, rows in enumerate(block.class_rows):
            one = np.zeros_like(design)
            one[np.ix_(rows, rows)] = moments[k, :-rank, :-rank]
            design += one
            out[in_means, in_means] += np.kron(
                one, self._root.T @ precisions[k % block.n_sets] @ self._root
            )
        masses, gram_inverse = block.by_set(moments)[:, :1, :1], own.gram_inverse
        noisy = own.noise * precisions @ gram_inverse  # the noise's share of the scores' covariance
        units = block.variance_map * self._units[:, None, None]
        squared = np.einsum("asq,sqm->asm", units, masses * precisions**2)
        out[in_variances, in_variances] = np.tensordot(squared, units, ((1, 2), (1, 2))) / 2
        with_noise = np.einsum("asq,sqq->a", units, masses * noisy @ precisions) / 2
        out[in_variances, -1] = out[-1, in_variances] = with_noise
        out[-1, -1] = ((masses * noisy * noisy.mT).sum() + masses.sum() * (d - rank)) / 2
        if block.fixed_basis:
            return out
        projector, shrinkers = gram_inverse @ own.parts, own.spreads @ precisions
        off_basis = (np.eye(d) - own.parts.T @ projector) / own.noise
        whole = np.kron(own.means.T @ design @ own.means, off_basis).reshape(rank, d, rank, d)
        turned, weighted = shrinkers @ projector, precisions @ projector
        for s, mass in enumerate(masses[:, 0, 0]):
            inverse = off_basis + projector.T @ weighted[s]
            whole += np.einsum("qm,ij->qimj", mass * shrinkers[s] @ own.spreads[s], inverse)
            whole += np.einsum("mi,qj->qimj", mass * turned[s], turned[s])
        half = np.moveaxis(self._in_basis(whole, own.parts), -1, 0)
        out[in_basis, in_basis] = self._in_basis(half, own.parts)
        with_variances = np.einsum("asm,sqm,smi->aqi", units, masses * shrinkers, weighted)
        with_noise = own.noise * (masses * shrinkers @ gram_inverse @ weighted).sum(axis=0)
        rest = self._in_basis(np.concatenate([with_variances, with_noise[None]]), own.parts)
        out[in_variances.start :, in_basis], out[in_basis, in_variances.start :] = rest, rest.T
        return (out + out.T) / 2  # rounding must not leave one triangle definite and the other not
