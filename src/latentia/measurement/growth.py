"""Normal trajectories with random effects: a linear mixed model in each class."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from latentia.arrays import Array
from latentia.charts import Chart, FlatChart
from latentia.contracts import Call, Estimates, Kernels, Problem
from latentia.data.numbers import Measure
from latentia.data.outcomes import TIME
from latentia.data.sample import Sample, owners
from latentia.errors import listing
from latentia.measurement import growth_kernels as steps
from latentia.measurement.growth_kernels import AUTOREGRESSIVE, BROWNIAN, N_FACTORS, NEAR_ZERO
from latentia.measurement.growth_layout import lay_out
from latentia.measurement.predictor import PredictorBlock, collapsed_variance, thin_class
from latentia.numerics.lanes import WIDTH, padded
from latentia.numerics.records import Record, aligned

_LEAST_SD = 1e-4


@dataclass(frozen=True)
class CovarianceForm:
    """The form of a person's covariance: random effects, residuals and a process."""

    effects: tuple[int, ...] = ()
    """The coefficients that vary between people: 0 for the intercept, then the terms from 1."""
    equal_effects: bool = False
    proportional: bool = False
    diagonal: bool = False
    equal_residuals: bool = False
    occasions: tuple[float, ...] = ()
    """The times that have a residual variance each; none if one serves all."""
    process: int = steps.NO_PROCESS
    time_unit: float = 1.0

    @property
    def n_variances(self) -> int:
        """The number of residual variances in a class."""
        return len(self.occasions) or 1

    @cached_property
    def entries(self) -> list[tuple[int, int]]:
        """The lower triangle of the random effects' covariance, G."""
        return [(a, b) for a in range(len(self.effects)) for b in range(a + 1)]

    @cached_property
    def roots(self) -> list[tuple[int, int]]:
        """The free entries of G's Cholesky factor."""
        return [(a, b) for a, b in self.entries if a == b or not self.diagonal]


@dataclass(frozen=True)
class Growth(PredictorBlock):
    """After the slopes come G's factor, its multiplier if proportional, the residual SDs, and the
    process's SD and log rate. The signs of the SDs are arbitrary."""

    form: CovarianceForm = CovarianceForm()

    start_rounds = 4

    @property
    def further_shared(self) -> Sequence[bool]:
        form = self.form
        return (
            [form.equal_effects or form.proportional] * len(form.roots)
            + [False] * form.proportional
            + [form.equal_residuals] * form.n_variances
            + [True] * form.process
        )

    @property
    def units(self) -> tuple[float, float]:
        assert isinstance(self.outcome, Measure)
        return self.outcome.mean, self.outcome.sd

    def working_outcome(self, rows: Mapping[str, Array]) -> Array:
        return self.standard_outcome(rows)

    @cached_property
    def _sections(self) -> list[Array]:
        """The places of the coefficients, the factor, the multiplier, the residuals and the
        process, each with a row per class."""
        form = self.form
        sizes = [self.n_coefficients, len(form.roots), form.proportional, form.n_variances]
        return [own.copy() for own in np.split(self.places, np.cumsum(sizes), axis=1)]

    @property
    def n_parameters(self) -> int:
        return self.size - self.form.proportional

    @property
    def n_score_stats(self) -> int:
        return self.size

    @property
    def n_stats(self) -> int:
        return self.n_classes + self.size * (2 + self.size)

    def kernels(self, data: Record) -> Kernels:
        return steps.KERNELS

    @property
    def random(self) -> Array:
        return np.isin(np.arange(1, self.n_coefficients), self.form.effects)

    @property
    def effect_names(self) -> list[str]:
        """The terms that have a random effect."""
        return [("Intercept", *self.design.terms)[j] for j in self.form.effects]

    @cached_property
    def _to_data_units(self) -> Array:
        """The matrix that takes fitted random effects to the data's units."""
        whole = self.design.unstandardise(self.in_design_units(np.eye(self.n_coefficients))).T
        chosen = np.array(self.form.effects, int)
        return np.asarray(self.units[1] * whole[np.ix_(chosen, chosen)])

    @cached_property
    def _basis(self) -> Array:
        """What G's factor is multiplied by. A diagonal G is so in the data's units, not after
        centring."""
        if not self.form.diagonal:
            return np.eye(len(self.form.effects))
        columns = np.linalg.inv(self._to_data_units)
        return np.asarray(columns / np.linalg.norm(columns, axis=0))

    def _class_terms(self, k: int) -> Iterator[tuple[int, float, list[int]]]:
        """Class k's natural parameters as sums of terms: which, a multiplier and its factors."""
        form, basis = self.form, self._basis
        coefficients, roots, volume, residuals, process = (s[k].tolist() for s in self._sections)
        yield from ((j, 1.0, [place]) for j, place in enumerate(coefficients))
        factor = list(zip(form.roots, roots, strict=True))
        for at, (a, b) in enumerate(form.entries, len(coefficients)):
            for (i, column), one in factor:
                for (j, same), other in factor:
                    if column == same and basis[a, i] * basis[b, j]:
                        yield at, basis[a, i] * basis[b, j], [one, other, *volume, *volume]
        last = [[sd, sd] for sd in residuals + process[:1]] + [[rate] for rate in process[1:]]
        first = len(coefficients) + len(form.entries)
        yield from ((at, 1.0, factors) for at, factors in enumerate(last, first))

    @cached_property
    def _terms(self) -> tuple[Array, Array]:
        terms = [(k, *term) for k in range(self.n_classes) for term in self._class_terms(k)]
        table = [[k, at, *(factors + [-1] * N_FACTORS)[:N_FACTORS]] for k, at, _, factors in terms]
        return np.array(table, np.int64), np.array([term[2] for term in terms])

    @cached_property
    def _floors(self) -> Array:
        _, roots, volume, residuals, process = self._sections
        floors = np.zeros(self.size)
        floors[roots[:, np.array([a == b for a, b in self.form.roots], bool)]] = _LEAST_SD
        floors[volume], floors[process[:, :1]], floors[residuals] = _LEAST_SD, _LEAST_SD, NEAR_ZERO
        return floors

    @property
    def _same_spread(self) -> bool:
        return all(self.further_shared)

    @property
    def _most_floored(self) -> int:
        """How many residual variances of a class can be zero with the likelihood still bounded."""
        if self.form.process:
            return self.form.n_variances
        return len(self.form.effects) if self.form.occasions else 0

    def bind(self, sample: Sample, span: int, projected: bool = False) -> steps.People:
        form, n_classes, p = self.form, self.n_classes, self.n_coefficients
        y = self.standard_outcome(sample.rows)
        values = np.vstack([np.ones(len(y)), self.terms(sample.rows).T, y])
        laid = lay_out(sample, values, form.occasions, form.time_unit if form.process else None)
        n, m = laid["columns"].shape[:2]
        first_variance = p + len(form.entries)
        n_natural, n_process = first_variance + form.n_variances + form.process, form.process
        pairs = [(form.effects[a], form.effects[b], p + i) for i, (a, b) in enumerate(form.entries)]
        pairs += [(m + t, m + t, first_variance + t * bool(form.occasions)) for t in range(n)]
        terms, multipliers = self._terms
        return steps.People(
            **laid,
            log_scale=math.log(self.units[1] * math.sqrt(2 * math.pi)),
            pairs=np.array(pairs, np.int64),
            process=form.process,
            same_spread=self._same_spread,
            terms=terms,
            multipliers=multipliers,
            n_coefficients=int(self._sections[0].max()) + 1,
            floors=self._floors,
            volumes=self._sections[2].ravel(),
            residual_places=self._sections[3],
            most_floored=self._most_floored,
            least_mass=0.0 if self._same_spread else len(form.effects) + 1.5,
            projections=aligned(n_classes * projected, p, padded(sample.n_cases)),
            natural=aligned(n_classes, n_natural),
            log_variances=aligned(n_classes, form.n_variances),
            slopes=aligned(len(terms), N_FACTORS),
            gradients=aligned(n_classes, n_natural),
            information=aligned(n_classes, n_natural, n_natural),
            matrix=aligned(m + n, m + n, WIDTH),
            pivot=aligned(m + n, WIDTH),
            residual=aligned(m + n, WIDTH),
            derivatives=aligned(n_process * n, n, WIDTH),
            products=aligned(n_process * (m + n), n, WIDTH),
        )

    def initial(self) -> Array:
        form = self.form
        factor = [0.0 if a != b else 0.2 if a else 0.4 for a, b in form.roots]
        rest = [1.0] * form.proportional + [0.4] * form.n_variances + [0.3, 0.0][: form.process]
        return self.spread([0.0] * self.n_coefficients + factor + rest)

    def with_process(self, theta: Array) -> Array:
        """A start from the `theta` of this model without its process, which takes over part of
        the residual variance."""
        start, residuals = np.append(theta, np.zeros(self.form.process)), self._sections[3]
        start[len(theta)] = 0.6 * np.abs(theta[residuals]).mean()
        start[residuals] = np.maximum(0.8 * np.abs(theta[residuals]), NEAR_ZERO)
        return start

    def at_bound(self, theta: Array) -> Array:
        """The SDs at zero, and the rate of a process that has no variance."""
        stuck = (self._floors > 0) & (np.abs(theta) <= NEAR_ZERO * (1 + 1e-4))
        if self.form.process == AUTOREGRESSIVE:
            stuck[-1] = stuck[-2]
        roots = self._sections[1]
        for i, (_, column) in enumerate(self.form.roots):  # below a zero, entries can be rotated
            stuck[roots[:, i]] |= stuck[roots[:, self.form.roots.index((column, column))]]
        return np.asarray(stuck)

    def singular_classes(self, theta: Array) -> Array:
        """The numbers of the classes whose G has less than full rank."""
        return np.flatnonzero(self.at_bound(theta)[np.hstack(self._sections[1:3])].any(axis=1)) + 1

    def chart(self, theta: Array) -> Chart:
        volumes = self._sections[2].ravel()
        held = volumes[np.argsort(-np.abs(theta[volumes]))[:1]]
        chart = FlatChart(theta, np.delete(np.arange(self.size), held))
        chart.at_bound = self.at_bound(theta)[chart.free]
        return chart

    def _factors(self, theta: Array) -> Array:
        """Each class's F, with G = F F' on the fitted scale."""
        (_, roots, volume, *_), q = self._sections, len(self.form.effects)
        lower = np.zeros((*theta.shape[:-1], self.n_classes, q, q))
        lower[..., *np.array(self.form.roots, int).reshape(-1, 2).T] = theta[..., roots]
        return np.asarray(self._basis @ lower * theta[..., volume].prod(axis=-1)[..., None, None])

    def covariances(self, theta: Array) -> Array:
        """Each class's G in the data's units."""
        factors = self._to_data_units @ self._factors(theta)
        return np.asarray(factors @ factors.mT)

    def profiles(self, theta: Array) -> Array:
        factors, (coefficients, _, _, residuals, _) = self._factors(theta), self._sections
        spreads = (factors @ factors.mT).reshape(self.n_classes, -1)
        return np.hstack([theta[coefficients], spreads, theta[residuals] ** 2])

    def estimates(self, theta: Array) -> list[Estimates]:
        form, names, matrices = self.form, self.effect_names, self.covariances(theta)
        variances, same = np.diagonal(matrices, axis1=-2, axis2=-1), form.equal_effects
        i, j = np.triu_indices(0 if form.diagonal else len(names), 1)
        pairs = {("variable", "level"): [(names[a], names[b]) for a, b in zip(i, j, strict=True)]}
        correlations = matrices[..., i, j] / np.sqrt(variances[..., i] * variances[..., j])
        return [
            *self.coefficient_estimates(theta),
            *self.listed("random_variance", variances, {"variable": names}, same, "log"),
            *self.listed("random_covariance", matrices[..., i, j], pairs, same),
            *self.listed(
                "random_correlation", correlations, pairs, same or form.proportional, "fisher"
            ),
            *self._residual_estimates(theta),
        ]

    def _residual_estimates(self, theta: Array) -> list[Estimates]:
        form, (*_, residuals, process), name = self.form, self._sections, self.outcome.name
        levels = [int(t) if t.is_integer() else t for t in form.occasions]
        whole: dict[Any, Any] = {"variable": [name]}
        axes = {("variable", "level"): [(name, t) for t in levels]} if levels else whole
        variances = (self.units[1] * theta[..., residuals]) ** 2
        wander = (self.units[1] * theta[..., process[:, :1]]) ** 2
        if form.process == BROWNIAN:
            wander = wander / form.time_unit
        rate = np.exp(theta[..., process[:, 1:]]) / form.time_unit
        return [
            *self.listed("residual_variance", variances, axes, form.equal_residuals, "log"),
            *self.listed("process_variance", wander, whole, True, "log"),
            *self.listed("process_rate", rate, whole, True, "log"),
        ]

    def problems(self, theta: Array, stats: Array) -> list[Problem]:
        stuck, (_, roots, volume, residuals, process) = self.at_bound(theta), self._sections
        collapsed = np.flatnonzero(stuck[residuals].sum(axis=1) > self._most_floored)
        if len(collapsed):
            return [collapsed_variance(self.outcome.name, collapsed)]
        boundaries = (
            (
                np.hstack([roots, volume]),
                (
                    "The random effects' covariance is singular (a variance of 0 or a perfect"
                    " correlation)"
                ),
                "Drop a random effect, or try random_covariance='equal' or a diagonal one",
            ),
            (residuals, "A residual variance is estimated at 0", "Try residual='equal'"),
            (process, "The residual process has no variance", "Leave it out"),
        )
        found = []
        for places, what, remedy in boundaries:
            if len(classes := np.flatnonzero(stuck[places].any(axis=1)) + 1):
                message = (
                    f"{what} in class {listing(classes)}; standard errors treat that as known."
                )
                found.append(Problem("boundary", f"{message} {remedy}."))
        masses = stats[self.size :][: self.n_classes]
        if not self._same_spread and masses.min() < self._n_own:
            found.append(thin_class(masses, "people", self._n_own))
        return found

    def confounded(self, stats: Array) -> bool:
        """Whether the design leaves some variances without information of their own."""
        information = stats[-(self.size**2) :].reshape(self.size, -1)
        own = information[self.n_coefficients :, self.n_coefficients :]
        sizes = np.sqrt(np.maximum(np.diag(own), 1e-24))
        return bool(np.linalg.eigvalsh(own / np.outer(sizes, sizes))[0] < 1e-10)

    def _effect_columns(self, rows: Mapping[str, Array]) -> Array:
        return np.insert(self.terms(rows), 0, 1.0, axis=1)[:, list(self.form.effects)]

    def predicted_effects(self, theta: Array, sample: Sample) -> Array:
        """People by classes by effects: E(b | y, class) = G Z' V^-1 (y - X beta), as fitted."""
        n = sample.n_cases
        data, counters = self.bind(sample, n, projected=True), ("alone", "starting", "curvature")
        call = Call(
            theta=theta.copy(), stats=np.zeros(0), values=aligned(self.n_classes, padded(n)),
            first=0, count=n, column=0, **dict.fromkeys(counters, 0),
        )  # fmt: skip
        steps.prepare(data, call)
        steps.visit(data, call)
        factors, pulls = self._factors(theta), data.projections[:, list(self.form.effects), :n]
        return np.asarray(factors @ factors.mT @ pulls).transpose(2, 0, 1)

    def in_data_units(self, effects: Array) -> Array:
        """Fitted random effects, on the last axis, in the data's units."""
        return np.asarray(effects @ self._to_data_units.T)

    def deviations(self, effects: Array, rows: Mapping[str, Array]) -> Array:
        """Rows by classes: Z b, given each row's effects in each class."""
        return np.asarray(self.units[1] * (effects @ self._effect_columns(rows)[..., None])[..., 0])

    def draw(
        self, theta: Array, sample: Sample, classes: Array, rng: np.random.Generator
    ) -> dict[str, Array]:
        assert sample.row_starts is not None
        form, rows, person = self.form, sample.rows, owners(sample.row_starts)
        shocks = rng.standard_normal((len(classes), len(form.effects), 1))
        effects = (self._factors(theta)[classes] @ shocks).mT
        slots = np.searchsorted(form.occasions, rows[TIME])
        noise = rng.normal(0, np.abs(theta[self._sections[3][classes[person], slots]]))
        if form.process:
            noise += self._draw_process(theta, rows[TIME], sample.row_starts, rng)
        means = self.linear(theta, rows)[np.arange(len(person)), classes[person]]
        personal = self.deviations(effects[person], rows)[:, 0]
        return {self.outcome.name: means + personal + self.units[1] * noise}

    def _draw_process(
        self, theta: Array, times: Array, starts: Array, rng: np.random.Generator
    ) -> Array:
        """Both processes are Markov, and each person's rows are in time order."""
        times, firsts, sizes = times / self.form.time_unit, starts[:-1], np.diff(starts)
        gaps = np.diff(times, prepend=0.0)
        if self.form.process == BROWNIAN:
            gaps[firsts] = times[firsts]
            kept, variances = np.ones(len(gaps)), gaps
        else:
            gaps[firsts] = np.inf
            kept = np.exp(-math.exp(theta[-1]) * gaps)
            variances = 1 - kept**2
        path = rng.normal(0, abs(theta[-self.form.process]) * np.sqrt(variances))
        for position in range(1, sizes.max()):
            at = firsts[sizes > position] + position
            path[at] += kept[at] * path[at - 1]
        return np.asarray(path)
