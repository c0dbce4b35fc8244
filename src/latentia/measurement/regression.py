"""A generalised linear regression in each class: what all families of outcome share."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from latentia.arrays import Array
from latentia.charts import Chart
from latentia.contracts import TILE, Estimates, Kernels, Problem
from latentia.data.numbers import Measure
from latentia.data.sample import Sample, starts_of
from latentia.errors import listing
from latentia.measurement import regression_kernels as steps
from latentia.measurement.gaussian import RELATIVE_FLOOR
from latentia.measurement.predictor import PredictorBlock, case_of_rows, row_arrays
from latentia.measurement.tied import TiedChart
from latentia.numerics.lanes import padded
from latentia.numerics.records import Record, aligned, with_room
from latentia.numerics.simplex import AT_BOUND

_NO_INTS, _NO_VECTOR = np.zeros(0, np.int64), np.zeros(0)
_NO_INFORMATION = 1e-6  # per row; an ascent towards infinity stops well below this


@dataclass(frozen=True)
class Regression(PredictorBlock):
    """After the slopes come the gaps between thresholds, or a variance, or a dispersion."""

    equal_scales: bool = False
    """Whether the classes share the variance or the dispersion."""

    density: ClassVar[int]
    scaled: ClassVar[bool] = False
    """Whether there is a variance or a dispersion."""

    softness = 0.05
    start_rounds = 3
    starts_per_class = 200

    @abstractmethod
    def _row_fields(self, rows: Mapping[str, Array], cases: Array) -> dict[str, Array]:
        """The fields of `Rows` that differ from their defaults."""

    @abstractmethod
    def _first_values(self) -> Sequence[float]:
        """The initial intercept, and the initial parameters after the slopes."""

    @abstractmethod
    def _draw(
        self, theta: Array, rows: Mapping[str, Array], classes: Array, rng: np.random.Generator
    ) -> Array:
        """An outcome for rows of these classes."""

    @property
    def further_shared(self) -> Sequence[bool]:
        return [self.equal_scales] * self.scaled

    @property
    def units(self) -> tuple[float, float]:
        return 0.0, 1.0

    @property
    def _measure(self) -> Measure:
        assert isinstance(self.outcome, Measure)
        return self.outcome

    @property
    def _n_linear(self) -> int:
        """How many of a class's parameters enter its linear predictor."""
        return len(self.shared) - self.scaled

    @property
    def n_score_stats(self) -> int:
        return self.places.size

    @property
    def n_stats(self) -> int:
        return self.n_classes + self.places.size * (1 + len(self.shared))

    def kernels(self, data: Record) -> Kernels:
        return steps.KERNELS

    @property
    def positive(self) -> Array:
        return self.spread(np.arange(len(self.shared)) >= self.n_coefficients)

    @property
    def _least_mass(self) -> float:
        return 0.0

    def bind(self, sample: Sample, span: int) -> steps.Rows:
        rows, cases = row_arrays(sample), case_of_rows(sample)
        own: dict[str, Any] = {
            "terms": self.terms(rows), "offset": self.centred_offset(rows), "cases": cases,
            "trials": _NO_VECTOR, "marks": np.zeros((0, 0)),
            "counts": _NO_VECTOR, "codes": _NO_INTS,
        } | self._row_fields(rows, cases)  # fmt: skip
        terms, cases = own.pop("terms"), own.pop("cases")
        design = aligned(self._n_linear, padded(len(cases)))
        design[0, : len(cases)], design[1:, : len(cases)] = 1.0, terms.T
        for name in ("y", "trials", "offset", "constants", "marks"):
            own[name] = with_room(own[name])
        spans = sample.row_starts is not None or len(cases) > sample.n_cases
        n_free = int(self.places[-1, self._n_linear - 1]) + 1
        return steps.Rows(
            **own,
            density=self.density,
            design=design,
            row_starts=(
                starts_of(np.bincount(cases, minlength=sample.n_cases)) if spans else _NO_INTS
            ),
            owners=cases if spans else _NO_INTS,
            places=self.places,
            floor=RELATIVE_FLOOR,
            least_mass=self._least_mass,
            parameters=aligned(*self.places.shape),
            rising=aligned(self.n_classes, len(own["counts"]), 3),
            work=aligned(steps.N_WORK, padded(TILE)),
            system=aligned(n_free, n_free),
            step=aligned(n_free),
        )

    def initial(self) -> Array:
        intercept, *further = self._first_values()
        return self.spread([intercept, *np.zeros(len(self.design.terms)), *further])

    def chart(self, theta: Array) -> Chart:
        bound = self.at_bound(theta)
        return TiedChart(theta, self.places, self.positive, bound, scored_in_logs=self.scaled)

    def at_bound(self, theta: Array) -> Array:
        """The entries of `theta` that are at zero and cannot go below it."""
        return np.asarray(self.positive & (theta <= AT_BOUND))

    def estimates(self, theta: Array) -> list[Estimates]:
        return self.coefficient_estimates(theta)

    def _scale_estimates(self, part: str, theta: Array) -> list[Estimates]:
        values = theta[..., self.places[:, -1:]] * self.units[1] ** 2
        return self.listed(
            part, values, {"variable": [self.outcome.name]}, self.equal_scales, "log"
        )

    def _masses(self, stats: Array) -> Array:
        return stats[self.places.size :][: self.n_classes]

    def problems(self, theta: Array, stats: Array) -> list[Problem]:
        """Separation: a direction of the coefficients in which a class's likelihood is flat."""
        n, size, masses = self._n_linear, len(self.shared), self._masses(stats)
        places, whole = self.places[:, :n], np.zeros((self.size, self.size))
        curvatures = stats[-self.places.size * size :].reshape(-1, size, size)[:, :n, :n]
        np.add.at(whole, (places[..., None], places[:, None]), curvatures / masses[:, None, None])
        free = np.unique(places)
        free = free[~self.at_bound(theta)[free]]
        spectrum, directions = np.linalg.eigh(whole[np.ix_(free, free)])
        if spectrum[0] >= _NO_INFORMATION:
            return []
        flat, p = np.zeros((len(free), self.size)), self.n_coefficients
        flat[:, free] = directions.T
        flat = flat[spectrum < _NO_INFORMATION][:, places]
        flat[..., :p] = self.in_design_units(flat[..., :p])
        lost = (flat**2).sum(axis=0) > 1e-4
        names = ["Intercept", *self.design.terms, *["a threshold"] * n]
        message = (
            f"The regression is separated in class {listing(np.flatnonzero(lost.any(axis=1)) + 1)}:"
            f" some values of {self.outcome.name!r} never occur there, or are predicted perfectly,"
            " so the coefficients of"
            f" {listing(dict.fromkeys(names[j] for j in np.flatnonzero(lost.any(axis=0))))} run"
            " to infinity and are not valid. Use fewer classes, merge rare levels or make the term"
            " common."
        )
        return [Problem("separation", message)]

    def _boundary(self, theta: Array, what: str) -> list[Problem]:
        stuck = np.flatnonzero(self.at_bound(theta)[self.places].any(axis=1)) + 1
        message = f"{what} in class {listing(stuck)}; standard errors treat it as known."
        return [Problem("boundary", message)] * bool(len(stuck))

    def draw(
        self, theta: Array, sample: Sample, classes: Array, rng: np.random.Generator
    ) -> dict[str, Array]:
        rows = row_arrays(sample)
        drawn = self._draw(theta, rows, classes[case_of_rows(sample)], rng)
        return {self.outcome.name: drawn.astype(rows[self.outcome.name].dtype)}

    def _own_means(self, theta: Array, rows: Mapping[str, Array], classes: Array) -> Array:
        return np.asarray(self.means(theta, rows)[np.arange(len(classes)), classes])
