"""The search for the maximum: pools of starts, screened on a subsample when the data are large."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from latentia.arrays import Array
from latentia.data.sample import Sample
from latentia.data.stored import stored
from latentia.engine.ascent import BROKEN, CONVERGED, RUNNING
from latentia.engine.batch import Batch, LocalSource, Source
from latentia.engine.model import Model
from latentia.engine.race import race
from latentia.engine.runners import LOOSE_TOLERANCE, Goal, Runners
from latentia.engine.screening import finalists, screening_size, subsample
from latentia.engine.standings import DROPPED, at_best, faults, ranking
from latentia.engine.starts import make_starts
from latentia.engine.threads import one_blas_thread
from latentia.errors import FitError

MOST_POOLS = 4
STATUS = {RUNNING: "not converged", CONVERGED: "converged", BROKEN: "failed", DROPPED: "dropped"}

_LABELS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Settings:
    """How hard to search. With `n_starts` None, pools are added until the best is replicated."""

    n_starts: int | None = None
    max_iter: int = 5_000
    tol: float = 1e-10
    threads: int = 1
    report: Callable[[float], None] = field(default=lambda fraction: None, compare=False)

    def goal(self, n_cells: float) -> Goal:
        """The end of a race on data with this many observed cells."""
        return Goal(n_cells, self.tol, self.max_iter, self.report)

    def stage(self, first: float, last: float) -> "Settings":
        """The same, for a part of the work that lies between these shares of the whole."""
        return replace(self, report=lambda done: self.report(first + done * (last - first)))


@stored
@dataclass(frozen=True)
class Solution:
    """The best start's result, with its classes in order of size, and how every start fared."""

    theta: Array
    stats: Array
    log_likelihood: float
    converged: bool
    n_iter: int
    start_log_likelihoods: Array
    """NaN for a start that failed, or that was only ever run on the screening subsample."""
    start_passes: Array
    start_states: Array
    start_faults: Array
    start_reached_best: Array
    history: Array | None = None
    """For a fit that the finish took over: rows of passes made and log-likelihood reached."""


def default_starts(model: Model, n_cases: int) -> int:
    """The size of one pool: it grows with the class counts, and small problems get more."""
    n_latent = model.n_classes + model.structure.n_group_classes - 1
    if n_latent == 1:
        return 1
    per_class = max(block.starts_per_class for block in model.blocks)
    affordable = int(2e7 / ((n_cases + 100) * model.size))
    least = max(block.least_starts_per_class for block in model.blocks)
    return max(least * n_latent, min(affordable, per_class * (n_latent - 1)))


@one_blas_thread
def search(
    model: Model,
    sample: Sample,
    settings: Settings,
    rng: np.random.Generator,
    start: Array | None = None,
    source: Source | None = None,
    n_cells: float | None = None,
    sort: bool = True,
) -> Solution:
    """Maximise the likelihood of `sample`, which should be collapsed.

    `start` takes the place of the first start and supplies what is held fixed. For data that are
    not in memory, give their `source` and `n_cells`, with a random part of them as `sample`.
    Without `sort`, the classes stay in the order of the winning start.
    """
    n_cells, size = n_cells or model.n_cells(sample), screening_size(model, sample.n_cases)
    n_starts = settings.n_starts or default_starts(model, size)
    lone = start is not None and (n_starts == 1 or settings.max_iter == 0)
    base = _neutral(model) if start is None else start
    screen = local = LocalSource(model, sample, settings.threads, whole=size == sample.n_cases)
    if size < sample.n_cases:
        small = subsample(local, size, None if lone or model.n_classes == 1 else base, rng)
        screen = LocalSource(model, small, settings.threads, whole=True)
    source, given = source or local, start is not None
    if lone or source is screen:
        count = 1 if lone else n_starts
        runners = _race_pools(source, screen.batches[0], n_cells, count, settings, rng, base, given)
        leaders = np.arange(len(runners.paths))
        return _solution(runners, runners, leaders, settings.goal(n_cells), sort)
    small_cells = model.n_cells(screen.sample)
    loose = replace(settings.stage(0, 0.5), tol=max(settings.tol, LOOSE_TOLERANCE))
    heats = _race_pools(screen, screen.batches[0], small_cells, n_starts, loose, rng, base, given)
    thetas, leaders = finalists(heats, small_cells, sort and not given)
    if start is not None:
        leaders[0], thetas = len(thetas), np.vstack([thetas, start])
    final = Runners(source, _driver(source, screen), thetas, settings.threads)
    goal = settings.stage(0.5, 1).goal(n_cells)
    race(final, goal)
    return _solution(heats, final, leaders, goal, sort)


def _neutral(model: Model) -> Array:
    shares = model.structure.from_shares(np.ones(model.n_classes))
    return np.concatenate([*(block.initial() for block in model.blocks), shares])


def _driver(source: Source, screen: LocalSource) -> Batch:
    alone = isinstance(source, LocalSource) and len(source.batches) == 1
    return (source if isinstance(source, LocalSource) and alone else screen).batches[0]


def _race_pools(
    source: Source, batch: Batch, n_cells: float, n_starts: int, settings: Settings,
    rng: np.random.Generator, base: Array, given: bool,
) -> Runners:  # fmt: skip
    """Race one pool, or by default more until two starts agree on the best. If it was `given`,
    `base` is the first start."""
    pools, at_once = list[Runners](), max(6, _LABELS_AT_ONCE // batch.sample.n_cases)
    for pool in range(MOST_POOLS if settings.n_starts is None and n_starts > 1 else 1):
        if pool and at_best(Runners.merged(pools).runs, n_cells).sum() > 1:
            break
        starts = [base[None]] if given and pool == 0 else []
        wanted = n_starts - len(starts)
        starts += [
            make_starts(batch, base, min(at_once, wanted - done), rng, settings.threads)
            for done in range(0, wanted, at_once)
        ]
        pools.append(Runners(source, batch, np.concatenate(starts), settings.threads))
        race(pools[-1], settings.goal(n_cells))
    return Runners.merged(pools)


def _solution(heats: Runners, final: Runners, leaders: Array, goal: Goal, sort: bool) -> Solution:
    model, runs = final.model, final.runs
    best, reached = ranking(runs)[0], at_best(runs, goal.n_cells)
    if runs.states[best] != CONVERGED:
        close = runs.log_likelihoods >= runs.log_likelihoods[best] - goal.tol * goal.n_cells
        tied = reached & close & (runs.states == CONVERGED)
        best = tied.argmax() if tied.any() else best
    theta, (value, stats) = runs.thetas[best], final.evaluated(best)
    if runs.states[best] == BROKEN or not np.isfinite(value):
        raise FitError(
            f"All {len(leaders)} starts failed: a class emptied or the likelihood was not finite. "
            "Try fewer classes, or check the data for extreme values."
        )
    if sort and (ordered := model.in_order(theta, stats)) is not theta:
        theta, stats = ordered, final.source.evaluate(ordered[None])[1][0]
    went_on, runs.log_likelihoods[best] = leaders >= 0, value  # it may have ended on a rough pass
    stopped = np.where(heats.runs.states == BROKEN, BROKEN, DROPPED)
    values = np.where(went_on, runs.log_likelihoods[leaders], np.nan)
    return Solution(
        theta=theta.copy(),
        stats=stats,
        log_likelihood=float(value),
        converged=bool(runs.states[best] == CONVERGED),
        n_iter=int(runs.passes[best]),
        start_log_likelihoods=np.where(np.isfinite(values), values, np.nan),
        start_passes=heats.runs.passes + (heats is not final) * went_on * runs.passes[leaders],
        start_states=np.where(went_on, runs.states[leaders], stopped),
        start_faults=np.where(went_on, faults(runs)[leaders], faults(heats.runs)),
        start_reached_best=went_on & reached[leaders],
        history=np.array(final.paths[best]) if final.paths[best] else None,
    )
