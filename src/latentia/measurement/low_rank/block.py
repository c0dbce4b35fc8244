"""The low-rank Gaussian block: y = X b + noise, with scores b normal around class and covariate
effects."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from latentia.arrays import Array
from latentia.charts import Chart
from latentia.contracts import TILE, Block, Estimates, Kernels, Problem, numbered
from latentia.data.formulas import Design
from latentia.data.sample import Sample
from latentia.errors import listing
from latentia.measurement.low_rank import passes, steps
from latentia.measurement.low_rank.chart import LowRankChart
from latentia.numerics.lanes import padded
from latentia.numerics.records import Record, aligned

STRUCTURES = ("tied", "free", "scalar")
RELAXED = "relaxed"
"""A basis of either sign with one full score covariance: an easy bound on "tied"."""

_ON_FLOOR = 1 + 1e-4
_UNUSED, _MERGED = 1e-4, 1e-3


class Values(NamedTuple):
    """The pieces of `theta`, after its leading axes."""

    parts: Array
    """Parts by indicators: the transposed basis."""
    means: Array
    """Each class's intercepts, then each covariate's slopes, by parts."""
    spreads: Array
    """One score covariance, or one per class."""
    noise: Array

    def packed(self) -> Array:
        """As `theta`."""
        lead = np.shape(self.noise)
        return np.concatenate([np.reshape(piece, (*lead, -1)) for piece in self], axis=-1)

    @property
    def variances(self) -> Array:
        """The diagonals of `spreads`."""
        return np.diagonal(self.spreads, axis1=-2, axis2=-1)

    @property
    def gram_inverse(self) -> Array:
        """The inverse of X'X."""
        return np.linalg.inv(self.parts @ self.parts.mT)

    @property
    def score_covariances(self) -> Array:
        """The covariance of the least-squares scores within a class, for each of `spreads`."""
        blur = self.noise[..., None, None] * self.gram_inverse
        return np.asarray(self.spreads + blur[..., None, :, :])

    def on(self, parts: Array) -> Array:
        """The means on other parts, by least squares."""
        return np.linalg.solve(parts @ parts.mT, parts @ (self.means @ self.parts).mT).mT


@dataclass(frozen=True, eq=False)
class LowRank(Block):
    """`theta` is on the indicators divided by one `scale`, and on standardised covariates."""

    names: tuple[str, ...]
    n_classes: int
    basis: Array
    """Indicators by parts: where the basis starts, or stays."""
    structure: str = "tied"
    design: Design | None = None
    fixed_basis: bool = False
    scale: float = 1.0
    variance_floor: float = 1e-12
    standardize: bool = True
    """Whether estimates are given for standardised covariates."""
    part_prefix: str = "part"

    starts_per_class = 30
    least_starts_per_class = 2

    @property
    def patience(self) -> int | None:  # type: ignore[override]
        return None if self.structure == RELAXED else 36

    @property
    def rank(self) -> int:
        """The number of parts."""
        return int(self.basis.shape[1])

    @property
    def part_names(self) -> list[str]:
        """What the parts are called."""
        return [f"{self.part_prefix}{q}" for q in numbered(self.rank)]

    @property
    def terms(self) -> tuple[str, ...]:
        """The covariate columns."""
        return () if self.design is None else self.design.terms

    @property
    def n_sets(self) -> int:
        """The number of score covariances."""
        return self.n_classes if self.structure == "free" else 1

    @property
    def floor(self) -> float:
        """The least variance in `theta`."""
        return self.variance_floor / self.scale**2

    @cached_property
    def variance_map(self) -> Array:
        """Free variances by sets by parts: 1 where a free variance stands."""
        if self.structure == "scalar":
            return np.ones((1, 1, self.rank))
        return np.eye(self.n_sets * self.rank).reshape(-1, self.n_sets, self.rank)

    @cached_property
    def class_rows(self) -> Array:
        """Classes by design columns: the rows of the means that each class uses."""
        rows = np.tile(np.arange(len(self.terms) + 1) + self.n_classes - 1, (self.n_classes, 1))
        rows[:, 0] = np.arange(self.n_classes)
        return rows

    @property
    def size(self) -> int:
        n_rows = len(self.names) + self.n_classes + len(self.terms) + self.n_sets * self.rank
        return self.rank * n_rows + 1

    @property
    def n_stats(self) -> int:
        return self.n_classes * (1 + len(self.terms) + self.rank) ** 2 + self.basis.size + 1

    @property
    def n_parameters(self) -> int:
        in_basis = 0 if self.fixed_basis else self.basis.size - self.rank
        in_means = self.rank * (self.n_classes + len(self.terms))
        return in_basis + in_means + len(self.variance_map) + 1

    def kernels(self, data: Record) -> Kernels:
        return Kernels(passes.prepare, passes.visit, steps.maximise, passes.gather)

    @property
    def positive(self) -> Array:
        marks = self.unpack(np.zeros(self.size))
        marks.parts[:] = self.structure != RELAXED
        marks.spreads[:] = np.eye(self.rank) * (self.structure != RELAXED)
        return marks._replace(noise=np.array(1.0)).packed() > 0

    def unpack(self, theta: Array) -> Values:
        """Views of the pieces."""
        lead, first = theta.shape[:-1], self.basis.size
        second = first + self.rank * (self.n_classes + len(self.terms))
        return Values(
            theta[..., :first].reshape(*lead, self.rank, -1),
            theta[..., first:second].reshape(*lead, -1, self.rank),
            theta[..., second:-1].reshape(*lead, -1, self.rank, self.rank),
            theta[..., -1],
        )

    def unpack_stats(self, stats: Array) -> tuple[Array, Array, Array]:
        """The classes' cross-products, those of scores and residuals, and the residual squares."""
        lead, size = stats.shape[:-1], 1 + len(self.terms) + self.rank
        lower = stats[..., : self.n_classes * size**2].reshape(*lead, -1, size, size)
        crossed = stats[..., -1 - self.basis.size : -1].reshape(*lead, self.rank, -1)
        return lower + lower.mT * (1 - np.eye(size)), crossed, stats[..., -1]

    def by_set(self, matrices: Array) -> Array:
        """Classes' matrices summed over those that share their variances."""
        return matrices if self.n_sets > 1 else matrices.sum(axis=-3, keepdims=True)

    def values(self, sample: Sample) -> Array:
        """Indicators by cases, in the data's units."""
        return np.array([sample.cases[name] for name in self.names])

    def covariates(self, sample: Sample) -> Array:
        """Cases by standardised covariates."""
        if self.design is None:
            return np.zeros((sample.n_cases, 0))
        return sample.cases[self.design.key]

    def bind(self, sample: Sample, span: int) -> Record:
        n, rank, d, room = sample.n_cases, self.rank, len(self.names), padded(TILE)
        values, design = aligned(d, padded(n)), aligned(1 + len(self.terms), padded(n))
        for name, row in zip(self.names, values, strict=True):
            np.divide(sample.cases[name], self.scale, out=row[:n])
        design[0], design[1:, :n] = 1.0, self.covariates(sample).T
        return passes.Parts(
            values=values,
            design=design,
            n_sets=self.n_sets,
            scalar=self.structure == "scalar",
            fixed_basis=self.fixed_basis,
            relaxed=self.structure == RELAXED,
            floor=self.floor,
            log_scale=math.log(self.scale * math.sqrt(2 * math.pi)),
            projected=-1,
            prepare=passes.prepare.address,
            projector=aligned(rank, d),
            gram_inverse=aligned(rank, rank),
            whiteners=aligned(self.n_sets, rank, rank),
            precisions=aligned(self.n_sets, rank, rank),
            constants=aligned(self.n_classes),
            scores=aligned(2 * rank, room),
            residuals=aligned(d + 1, room),
            terms=aligned(len(design) + rank, room),
            pulls=aligned(rank, room),
            spare=aligned(2, room),
        )

    def initial(self) -> Array:
        means = np.zeros((self.n_classes + len(self.terms), self.rank))
        spreads = np.tile(self.floor * np.eye(self.rank), (self.n_sets, 1, 1))
        return Values(self.basis.T, means, spreads, np.array(max(1.0, self.floor))).packed()

    def start_design(self, sample: Sample) -> Array:
        """The rows within the basis's span, less the covariates' effects, half whitened: raw
        scores would show only their widest direction, and whitened ones would blur the classes.

        The effects come along, as wide in all as the widest residual. Where classes differ in a
        covariate, a class-blind regression folds them onto each other, and no partition of its
        residuals leads to the maximum.
        """
        roots = np.sqrt(sample.case_weights / sample.case_weights.sum())[:, None]
        scores = self.values(sample).T @ np.linalg.qr(self.basis)[0] / self.scale
        design = np.column_stack([np.ones(len(scores)), self.covariates(sample)])
        expected = design @ np.linalg.lstsq(design * roots, scores * roots)[0]
        scores -= expected
        spectrum, axes = np.linalg.eigh((scores * roots).T @ (scores * roots))
        spectrum = np.maximum(spectrum, self.floor)
        features = scores @ (axes / spectrum**0.25)
        if not self.terms:
            return np.asarray(features.T)
        expected -= (roots**2).T @ expected
        spread = max(float(np.linalg.norm(expected * roots)), self.floor**0.5)
        return np.hstack([features, expected * (spectrum[-1] ** 0.25 / spread)]).T

    def n_cells(self, sample: Sample) -> float:
        return float(len(self.names) * sample.case_weights.sum())

    def permute(self, theta: Array, order: Array) -> Array:
        own = self.unpack(theta)
        means = np.vstack([own.means[order], own.means[self.n_classes :]])
        spreads = own.spreads[order] if self.n_sets > 1 else own.spreads
        return Values(own.parts, means, spreads, own.noise).packed()

    def profiles(self, theta: Array) -> Array:
        own = self.unpack(theta)
        variances = np.einsum("sqm,qj,mj->sj", own.spreads, own.parts, own.parts) + own.noise
        typical, means = variances.mean(axis=0), own.means[: self.n_classes] @ own.parts
        spreads = np.broadcast_to(variances / typical / 2, means.shape)
        return np.hstack([means / np.sqrt(typical), spreads])

    def chart(self, theta: Array) -> Chart:
        return LowRankChart(self, self.unpack(theta))

    def in_data_units(self, theta: Array, standardized: bool = False) -> Values:
        """The pieces as users read them, or else for `standardized` covariates regardless."""
        parts, means, spreads, noise = self.unpack(theta)
        if self.design is not None and not (self.standardize or standardized):
            slopes = means[..., self.n_classes :, :] / np.array(self.design.scales)[:, None]
            offset = np.array([self.design.centres]) @ slopes
            means = np.concatenate([means[..., : self.n_classes, :] - offset, slopes], axis=-2)
        return Values(parts, means * self.scale, spreads * self.scale**2, noise * self.scale**2)

    def estimates(self, theta: Array) -> list[Estimates]:
        """Only what is the same however the basis is turned."""
        own, classes = self.in_data_units(theta), {"class": numbered(self.n_classes)}
        means, effects = np.split((own.means @ own.parts).mT, [self.n_classes], axis=-1)
        within = (own.variances @ own.parts**2).mT + own.noise[..., None, None]
        names, free = {"variable": self.names}, self.n_sets > 1
        return [
            Estimates("mean", means, {**names, **classes}),
            Estimates("effect", effects, {**names, "level": self.terms}),
            Estimates(
                "variance",
                within if free else within[..., 0],
                {**names, **classes} if free else names,
                "log",
            ),
            Estimates("noise_variance", np.asarray(own.noise), {}, "log"),
        ]

    def on_floor(self, variances: Array) -> Array:
        """Which variances of `theta` count as zero."""
        return np.asarray(variances <= self.floor * _ON_FLOOR)

    def problems(self, theta: Array, stats: Array) -> list[Problem]:
        own = self.unpack(theta)
        if self.on_floor(own.noise):
            message = (
                "The noise variance collapsed to its floor: the parts reproduce every row exactly,"
                " so the fit is degenerate. Lower the rank, or drop indicators that are sums of"
                " others."
            )
            return [Problem("degenerate", message, fatal=True)]
        signal = own.parts.T @ (own.means.T @ own.means + own.spreads.sum(axis=0)) @ own.parts
        if not self.fixed_basis and np.linalg.eigvalsh(signal)[-self.rank] < _UNUSED * own.noise:
            message = (
                f"The fit uses fewer than its {self.rank} parts, so the basis is not identified;"
                " lower the rank."
            )
            return [Problem("not identified", message, fatal=True)]
        sizes = np.linalg.svd(own.parts, compute_uv=False)
        if self.structure == "scalar" and not self.fixed_basis and sizes[-1] < _MERGED * sizes[0]:
            message = (
                "The parts are merging, as one variance does not suit them all, so the likelihood"
                " has no maximum. Use covariance='tied', or fix the basis."
            )
            return [Problem("degenerate", message, fatal=True)]
        zero = self.on_floor(own.variances).any(axis=0)
        message = (
            f"The score variance of {listing(np.array(self.part_names)[zero])} is zero"
            f"{' in some class' * (self.n_sets > 1)}: class and covariates explain all variation"
            " along such a part. The fit is a valid maximum, on the boundary."
        )
        return [Problem("boundary", message)] if zero.any() else []

    def draw(
        self, theta: Array, sample: Sample, classes: Array, rng: np.random.Generator
    ) -> dict[str, Array]:
        own = self.in_data_units(theta, standardized=True)
        scores = own.means[classes] + self.covariates(sample) @ own.means[self.n_classes :]
        scores += np.sqrt(own.variances)[classes % self.n_sets] * rng.standard_normal(scores.shape)
        noise = np.sqrt(own.noise) * rng.standard_normal((len(classes), len(self.names)))
        return dict(zip(self.names, (scores @ own.parts + noise).T, strict=True))
