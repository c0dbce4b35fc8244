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
from latentia.engine.pools import Starter
from latentia.engine.race import race
from latentia.engine.runners import LOOSE_TOLERANCE, Goal, Runners
from latentia.engine.screening import Finalists, conclusive, finalists, screening_sizes
from latentia.engine.standings import DROPPED, at_best, faults, ranking
from latentia.engine.threads import one_blas_thread
from latentia.errors import FitError

MOST_POOLS = (4, 2)
"""In a first race, and in a second on more of the data."""
STATUS = {RUNNING: "not converged", CONVERGED: "converged", BROKEN: "failed", DROPPED: "dropped"}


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
    n_cells, sizes = n_cells or model.n_cells(sample), screening_sizes(model, sample.n_cases)
    starter = Starter(model, 1 if settings.max_iter == 0 else settings.n_starts, rng, start)
    local = LocalSource(model, sample, settings.threads, whole=sizes[0] == sample.n_cases)
    ahead = Finalists(np.empty((0, model.size)), *np.zeros((2, 0), int)).with_start(start)
    for stage, size in enumerate(sizes):
        screen, whole = starter.screen(local, size), source is None and size == sample.n_cases
        if whole or starter.lone:
            rest, data = settings.stage(stage / 4, 1), screen if whole else source or local
            runners = starter.race(data, screen, size, ahead, rest.goal(n_cells), MOST_POOLS[stage])
            leaders = np.arange(len(runners.paths))
            return _solution(runners, runners, leaders, settings.goal(n_cells), sort)
        loose = settings.stage(stage / 4, (stage + 1) / 4).goal(model.n_cells(screen.sample))
        loose = replace(loose, tol=max(loose.tol, LOOSE_TOLERANCE))
        most = MOST_POOLS[stage] if size == sizes[-1] else 1
        heats = starter.race(screen, screen, size, ahead, loose, most)
        ahead = finalists(heats, loose.n_cells, sort and start is None).with_start(start)
        if starter.content(heats, loose) and conclusive(heats.runs, loose.n_cells):
            break
    source, goal = source or local, settings.stage(0.5, 1).goal(n_cells)
    final = Runners(source, _driver(source, screen), ahead.thetas, settings.threads)
    race(final, goal)
    winner = ranking(final.runs)[0]
    ahead.leaders[ahead.origins[winner]] = winner  # a start may have gone on in two ways
    return _solution(heats, final, ahead.leaders, goal, sort)


def _driver(source: Source, screen: LocalSource) -> Batch:
    alone = isinstance(source, LocalSource) and len(source.batches) == 1
    return (source if isinstance(source, LocalSource) and alone else screen).batches[0]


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
