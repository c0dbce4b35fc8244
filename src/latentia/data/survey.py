"""How the units were sampled, and so how a weighted total varies from sample to sample."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from latentia.arrays import Array
from latentia.data.weights import Weights

Runs = Iterable[tuple[slice, Array]]
"""Consecutive runs of units, each with a units-by-columns array."""


@dataclass(frozen=True)
class Replicates:
    """Replicate weights, as multiples of the sampling weights."""

    factors: Array
    """Replicates by units."""
    scales: Array
    """What each replicate's squared deviation is multiplied by."""


@dataclass(frozen=True)
class SurveyDesign:
    """Primary sampling units (PSUs) drawn within strata; a PSU may hold no analysed unit."""

    weights: Weights
    psu_of_unit: Array
    stratum_of_psu: Array
    copies: Array
    """How many PSUs each one stands for: its frequency weight where units are the PSUs."""
    fractions: Array
    """The sampling fraction of each stratum."""
    clustered: bool = False
    """Whether a PSU may hold several units."""
    declared: bool = True
    """Whether the user described a design, as opposed to independent units."""
    center_lonely: bool = False
    """Whether a stratum's only PSU is measured from the mean of all PSUs, or else adds nothing."""
    replicates: Replicates | None = None

    @classmethod
    def independent(cls, weights: Weights, replicates: Replicates | None = None) -> Self:
        """Units drawn one by one, of which those without weight do not count."""
        count, copies = len(weights.sampling), weights.frequency * (weights.sampling > 0)
        return cls(
            weights,
            np.arange(count),
            np.zeros(count, np.int64),
            copies,
            np.zeros(1),
            declared=replicates is not None,
            replicates=replicates,
        )

    @cached_property
    def sizes(self) -> Array:
        """The number of PSUs in each stratum."""
        return np.bincount(self.stratum_of_psu, self.copies, len(self.fractions))

    @property
    def scales(self) -> Array:
        """What each stratum's squared deviations are multiplied by; 0 for a lone PSU."""
        sizes = self.sizes
        return np.asarray((sizes > 1) * (1 - self.fractions) * sizes / np.maximum(sizes - 1, 1))

    @property
    def df(self) -> float:
        """Degrees of freedom for t and F; infinite for independent units."""
        if self.replicates is not None:
            return len(self.replicates.scales) - 1.0
        return float(self.sizes.sum() - len(self.sizes)) if self.declared else np.inf

    @property
    def small_sample_factor(self) -> float:
        """The J / (J - 1) that `covariance` applies to independent units."""
        return 1.0 if self.declared else float(self.sizes[0] / (self.sizes[0] - 1))

    def covariance(self, contributions: Array | Runs) -> Array:
        """The covariance of the weighted total of unweighted per-unit `contributions`.

        They come as a units-by-columns array, or as runs of one so as to spare memory.
        """
        runs = (
            [(slice(None), contributions)]
            if isinstance(contributions, np.ndarray)
            else contributions
        )
        if self.replicates is not None:
            factors, weights = self.replicates.factors, self.weights.combined
            moves = sum(((factors[:, own] - 1) * weights[own]) @ values for own, values in runs)
            return np.asarray(np.transpose(moves) * self.replicates.scales @ moves)
        several, scales = self.sizes > 1, self.scales
        squares, sums = np.zeros(()), None
        for psus, totals in self._psu_totals(runs):
            strata, copies = self.stratum_of_psu[psus], self.copies[psus]
            sums = add_rows(sums, len(scales), strata, copies, totals)
            totals = totals * np.sqrt(scales[strata] * copies)[:, None]
            squares = squares + totals.T @ totals
        assert sums is not None
        lonely = sums[~several] - sums.sum(axis=0) / self.sizes.sum()
        centred = lonely.T * (self.center_lonely * (1 - self.fractions[~several])) @ lonely
        return np.asarray(squares - sums.T * (scales / self.sizes) @ sums + centred)

    def _psu_totals(self, runs: Runs) -> Iterable[tuple[Array | slice, Array]]:
        totals = None
        for own, values in runs:
            psus, weights = self.psu_of_unit[own], self.weights.take(own)
            if self.clustered:
                totals = add_rows(totals, len(self.copies), psus, weights.combined, values)
            else:
                yield psus, values * weights.sampling[:, None]
        if totals is not None:
            yield slice(None), totals

    def resample(self, rng: np.random.Generator) -> Array:
        """What one bootstrap draw multiplies each unit's weight by.

        Independent units are drawn with replacement. Under a design, one PSU fewer than a stratum
        has is drawn from it, and the weights are rescaled (Rao, Wu and Yue 1992).
        """
        sizes, strata = self.sizes.astype(np.int64), self.stratum_of_psu
        if not self.declared:
            drawn = rng.multinomial(sizes[0], self.copies / sizes[0])
            return np.asarray(drawn / np.maximum(self.copies, 1))
        order, origin = np.argsort(strata, kind="stable"), np.repeat(range(len(sizes)), sizes - 1)
        picks = (np.cumsum(sizes) - sizes)[origin] + rng.integers(sizes[origin])
        psus = order[np.searchsorted(np.cumsum(self.copies[order]), picks, side="right")]
        factors = np.bincount(psus, minlength=len(strata)) / np.maximum(self.copies, 1)
        factors *= (sizes / np.maximum(sizes - 1, 1))[strata]
        lonely = sizes[strata] == 1
        factors[lonely] = 1 + self.center_lonely * rng.choice([-1, 1], lonely.sum())
        return np.asarray(1 + np.sqrt(1 - self.fractions)[strata] * (factors - 1))[self.psu_of_unit]


def add_rows(sums: Array | None, size: int, keys: Array, weights: Array, rows: Array) -> Array:
    """Add weighted rows to the `sums` of their keys, in place."""
    from scipy.sparse import csc_array

    sums = np.zeros((size, rows.shape[1])) if sums is None else sums
    present, places = np.unique(keys, return_inverse=True)
    members = csc_array((weights, places, np.arange(len(keys) + 1)), (len(present), len(keys)))
    sums[present] += members @ rows
    return sums
