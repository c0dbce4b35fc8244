"""Continuous indicators: a normal distribution in each class, under any covariance structure."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from latentia.arrays import Array
from latentia.charts import Chart
from latentia.contracts import TILE, Block, Estimates, Kernels, Problem, numbered
from latentia.data.given import Given
from latentia.data.numbers import Measure
from latentia.data.sample import Sample
from latentia.errors import InputError, listing
from latentia.measurement import gaussian_diagonal, gaussian_full, gaussian_tied
from latentia.measurement.covariance import IDENTITY, VARYING, CovarianceChart, CovarianceStructure
from latentia.measurement.covariance_steps import new_matrices, new_spectra
from latentia.measurement.prior import Prior, no_prior
from latentia.numerics.columns import laid_out
from latentia.numerics.lanes import long_padded
from latentia.numerics.records import Record, aligned

RELATIVE_FLOOR = 1e-6
_ROUGH_FROM = 20  # parameters per class; with fewer, the posteriors take most of a pass
_KERNELS = gaussian_diagonal.KERNELS | gaussian_full.KERNELS | gaussian_tied.KERNELS
_ROUGH: dict[type[Record], type[Record]] = {
    gaussian_diagonal.Diagonal: gaussian_diagonal.Rough,
    gaussian_full.Full: gaussian_full.Rough,
    gaussian_tied.Tied: gaussian_tied.Rough,
}


@dataclass(frozen=True)
class Gaussian(Block):
    """`theta` is on centred and scaled columns, so that no result depends on their units."""

    columns: tuple[Measure, ...]
    n_classes: int
    structure: CovarianceStructure
    min_variance: float | None = None
    fixed_means: bool = False
    fixed_spreads: bool = False
    prior: Prior | None = None

    starts_per_class = 400  # some maxima of small normal mixtures are found by 1% of starts

    @cached_property
    def _centres(self) -> Array:
        return np.array([column.mean for column in self.columns])

    @cached_property
    def _sds(self) -> Array:
        return np.array([column.sd for column in self.columns])

    @cached_property
    def _scales(self) -> Array:
        """Each column's SD, or one scale for all where the structure, floor or prior has units."""
        own = self.structure.unit_free and self.min_variance is None and self.prior is None
        return self._sds if own else np.full(len(self._sds), self._sds.max())

    @cached_property
    def _overall(self) -> Array:
        return np.asarray((self._sds / self._scales) ** 2)

    @property
    def _floor(self) -> float:
        if self.min_variance is None:
            return float(RELATIVE_FLOOR * self._overall.min())
        return float(self.min_variance / self._scales[0] ** 2)

    @cached_property
    def _spread_shape(self) -> tuple[int, ...]:
        d = len(self.columns)
        return (self.n_classes, d) if self.structure.diagonal else (self.n_classes, d, d)

    @property
    def _n_means(self) -> int:
        return self.n_classes * len(self.columns)

    @property
    def size(self) -> int:
        return self._n_means + math.prod(self._spread_shape)

    @property
    def n_stats(self) -> int:
        return self.size + (self._n_means if self.structure.diagonal else self.n_classes)

    @property
    def n_parameters(self) -> int:
        spreads = self.structure.n_parameters(self.n_classes, len(self.columns))
        return self._n_means * (not self.fixed_means) + spreads * (not self.fixed_spreads)

    def kernels(self, data: Record) -> Kernels:
        return _KERNELS[type(data)]

    @property
    def penalised(self) -> bool:
        return self.prior is not None

    @property
    def parts_alike_classes(self) -> bool:
        """One free matrix takes up the spread between close means, which leaves EM no slope."""
        return self.structure.code != "EEE" or self.fixed_spreads

    @property
    def positive(self) -> Array:
        return np.asarray((np.arange(self.size) >= self._n_means) & self.structure.diagonal)

    def unpack(self, theta: Array) -> tuple[Array, Array]:
        """Means, and variances or covariance matrices, on the fitted scale."""
        lead = theta.shape[:-1]
        means = theta[..., : self._n_means].reshape(*lead, self.n_classes, -1)
        return means, theta[..., self._n_means :].reshape(*lead, *self._spread_shape)

    def moments(self, theta: Array) -> tuple[Array, Array]:
        """Means and covariance matrices in the data's units."""
        means, spreads = self.unpack(theta)
        if self.structure.diagonal:
            spreads = spreads[..., None] * np.eye(len(self.columns))
        return self._centres + self._scales * means, spreads * np.outer(self._scales, self._scales)

    def _values(self, sample: Sample, scales: Array, dtype: Any = np.float64) -> Array:
        columns = [sample.cases[column.name] for column in self.columns]
        return laid_out(columns, self._centres, scales, dtype)

    def bind(self, sample: Sample, span: int) -> Record:
        values, (n_classes, d) = self._values(sample, self._scales), self._spread_shape[:2]
        # With fewer cases than this, a class's own variances can shrink around a few points.
        least_mass = d + 2.0 if self.structure.orientation == VARYING else 3.0
        shared: dict[str, Any] = {
            "values": values,
            "log_scales": np.log(self._scales * math.sqrt(2 * math.pi)),
            "overall": self._overall,
            "prior": (
                no_prior(d)
                if self.prior is None
                else self.prior.terms(
                    self.structure.code, n_classes, self._centres, self._scales[0]
                )
            ),
            "fixed_means": self.fixed_means,
            "fixed_spreads": self.fixed_spreads,
            "least_mass": (
                least_mass if self.structure.n_own_parameters(d) and self.prior is None else 0.0
            ),
        }
        has_gaps = np.array([own.name in sample.incomplete for own in self.columns], np.int64)
        if not self.structure.diagonal:
            own = gaussian_full.full_fields(
                values, sample.n_cases, has_gaps, shared["log_scales"], n_classes
            )
            matrices = new_matrices(self.structure, n_classes, d, self._floor)
            tied = self.structure.code == "EEE" and own["complete"]
            make = gaussian_tied.tied_record if tied else gaussian_full.Full
            return make(**shared, **own, matrices=matrices)
        slopes, centres, constants, means = aligned(4, n_classes, d)
        return gaussian_diagonal.Diagonal(
            **shared,
            spectra=new_spectra(self.structure, n_classes, d, self._floor),
            has_gaps=has_gaps,
            slopes=slopes,
            centres=centres,
            constants=constants,
            means=means,
            complete=aligned(n_classes),
            weights=aligned(n_classes, long_padded(TILE)),
            masses=aligned(n_classes),
        )

    def rough(self, data: Record) -> Record | None:
        gaps = isinstance(data, gaussian_full.Full) and not data.complete
        underflows = self._overall.min() < 1e-12  # on one scale with a far larger column
        if gaps or underflows or self.size < _ROUGH_FROM * self.n_classes:
            return None
        return _ROUGH[type(data)].converted(data)

    def initial(self) -> Array:
        spread = self._overall if self.structure.diagonal else np.diag(self._overall).ravel()
        return np.concatenate([np.zeros(self._n_means), np.tile(spread, self.n_classes)])

    def start_design(self, sample: Sample) -> Array:
        spherical = self.structure.shape == IDENTITY
        values = self._values(sample, self._scales if spherical else self._sds, np.float32)
        if sample.incomplete:
            np.copyto(values, 0.0, where=np.isnan(values))
        return values[:, : sample.n_cases]

    def n_cells(self, sample: Sample) -> float:
        return sample.n_observed([column.name for column in self.columns])

    def permute(self, theta: Array, order: Array) -> Array:
        return np.concatenate([values[order].ravel() for values in self.unpack(theta)])

    def profiles(self, theta: Array) -> Array:
        means, spreads = self.unpack(theta)
        sds = np.sqrt(self._overall)
        units = self._overall if self.structure.diagonal else np.outer(sds, sds) * len(sds)
        return np.hstack([means / sds, (spreads / units).reshape(self.n_classes, -1) / 2])

    def chart(self, theta: Array) -> Chart:
        return _GaussianChart(self, theta)

    def estimates(self, theta: Array) -> list[Estimates]:
        means, matrices = self.moments(theta)
        variances = np.diagonal(matrices, axis1=-2, axis2=-1)
        names, classes = [column.name for column in self.columns], numbered(self.n_classes)
        axes = {"variable": names, "class": classes}
        found = [
            Estimates("mean", means.mT, axes),
            Estimates("variance", variances.mT, axes, "log"),
        ]
        if not self.structure.diagonal:
            i, j = np.triu_indices(len(names), 1)
            pairs = {
                ("variable", "level"): [(names[a], names[b]) for a, b in zip(i, j, strict=True)],
                "class": classes,
            }
            correlations = matrices[..., i, j] / np.sqrt(variances[..., i] * variances[..., j])
            found.append(Estimates("covariance", matrices[..., i, j].mT, pairs))
            found.append(Estimates("correlation", correlations.mT, pairs, "fisher"))
        return found

    def problems(self, theta: Array, stats: Array) -> list[Problem]:
        if self.fixed_spreads:
            return []
        d, spreads = len(self.columns), self.unpack(theta)[1]
        diagonal = self.structure.diagonal
        spectra = spreads if diagonal else np.linalg.eigvalsh(spreads)
        found, floored = [], spectra <= self._floor * (1 + 1e-4)
        if floored.any():
            axes = np.eye(d) if diagonal else np.linalg.eigh(spreads)[1]
            involved = (np.abs(axes) * floored[:, None] > 0.1).any(axis=2)
            names = [self.columns[j].name for j in np.flatnonzero(involved.any(axis=0))]
            message = (
                f"A variance of {listing(names)} collapsed to its floor in class"
                f" {listing(np.flatnonzero(floored.any(axis=1)) + 1)}, so the fit is degenerate."
                " Try fewer classes, equal variances (covariance='EEI'), or declaring rating"
                " scales ordinal."
            )
            found.append(Problem("degenerate", message, fatal=True))
        own = self.structure.n_own_parameters(d)
        masses = (
            stats[: self._n_means].reshape(-1, d).max(axis=1)
            if diagonal
            else stats[: self.n_classes]
        )
        if own and masses.min() < d + own:
            message = (
                f"Class {masses.argmin() + 1} holds about {masses.min():.1f} cases for its"
                f" {d + own} means and variances; try fewer classes or a simpler covariance"
                " structure."
            )
            found.append(Problem("thin class", message))
        return found

    def draw(
        self, theta: Array, sample: Sample, classes: Array, rng: np.random.Generator
    ) -> dict[str, Array]:
        means, matrices = self.moments(theta)
        drawn = rng.standard_normal((len(classes), len(self.columns)))
        for k, factor in enumerate(np.linalg.cholesky(matrices)):
            drawn[classes == k] = means[k] + drawn[classes == k] @ factor.T
        return {column.name: values for column, values in zip(self.columns, drawn.T, strict=True)}

    def read(self, given: Given, theta: Array) -> Array:
        names, shape = [column.name for column in self.columns], (self.n_classes,)
        means = np.array([given.take("mean", name, shape) for name in names]).T
        matrices = given.covariances(names, self.n_classes) / np.outer(self._scales, self._scales)
        if np.linalg.eigvalsh(matrices).min() <= 0:
            raise InputError("The starting variances and covariances must be positive definite.")
        if not given.kept_spreads:
            matrices = self.structure.conformed(matrices, self._floor)
        elif not self.structure.admits(matrices):
            raise InputError(
                "The variances and covariances of `start` are to be kept, but do not follow"
                f" covariance={self.structure.code!r}. Give the structure that they came from."
            )
        spreads = np.diagonal(matrices, axis1=1, axis2=2) if self.structure.diagonal else matrices
        return np.concatenate([((means - self._centres) / self._scales).ravel(), spreads.ravel()])


class _GaussianChart:
    """Means, then the covariance structure's coordinates, leaving out what is fixed."""

    def __init__(self, block: Gaussian, theta: Array) -> None:
        self._block = block
        self._means, spreads = block.unpack(theta)
        self._spreads = CovarianceChart(block.structure, spreads)
        variances = spreads if block.structure.diagonal else np.diagonal(spreads, axis1=1, axis2=2)
        self._sds = np.sqrt(variances)
        sizes = (self._means.size, self._spreads.size)
        self._free = np.repeat([not block.fixed_means, not block.fixed_spreads], sizes)
        self.size = block.n_parameters
        self.at_bound = np.zeros(self.size, bool)

    def _split(self, steps: Array) -> tuple[Array, Array]:
        whole = np.zeros((*steps.shape[:-1], len(self._free)))
        whole[..., self._free] = steps
        shifts = whole[..., : self._means.size].reshape(*steps.shape[:-1], *self._means.shape)
        return shifts * self._sds, whole[..., self._means.size :]

    def point(self, steps: Array) -> Array:
        shifts, own = self._split(steps)
        both = (self._means + shifts, self._spreads.spreads(own))
        return np.concatenate([values.reshape(*steps.shape[:-1], -1) for values in both], axis=-1)

    def score(self, steps: Array, stats: Array) -> Array:
        own, n_classes = self._split(steps)[1], len(self._means)
        spreads = self._spreads.spreads(own)
        if self._block.structure.diagonal:
            shaped = stats.reshape(*stats.shape[:-1], 3, *self._means.shape)
            masses, sums, squares = np.moveaxis(shaped, -3, 0)
            in_means, in_spreads = sums / spreads, (squares - masses * spreads) / (2 * spreads**2)
        else:
            sums, lower = self._block.unpack(stats[..., n_classes:])
            scatter = np.tril(lower) + np.tril(lower, -1).mT
            precisions = np.linalg.inv(spreads)
            in_means = (precisions @ sums[..., None])[..., 0]
            excess = scatter - stats[..., :n_classes, None, None] * spreads
            in_spreads = precisions @ excess @ precisions / 2
        in_means = (in_means * self._sds).reshape(*in_means.shape[:-2], -1)
        whole = np.concatenate([in_means, self._spreads.pull_back(own, in_spreads)], axis=-1)
        return whole[..., self._free]
