"""Take many ascents forward: in a compiled loop on threads, pass by pass, or on a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from latentia.arrays import Array
from latentia.data.sample import Sample
from latentia.engine.ascent import ROUGH, RUNNING, Round, Runs, advance, climb, new_runs
from latentia.engine.batch import NO_DETAILS, Batch, LocalSource, Source
from latentia.engine.draws import run_draws
from latentia.engine.model import Model
from latentia.engine.passes import evaluate
from latentia.engine.tasks import cluster_threads
from latentia.engine.threads import share

LOOSE_TOLERANCE = 1e-7
"""Per observed cell: how far starts are taken before they are compared."""

_WORK_PER_CALL = 1e9  # cases x parameters between returns to Python, where Ctrl-C is seen
_WORK_FOR_THREADS = 1e6
_PER_RUN = [
    name
    for name, kind in Runs.__annotations__.items()
    if kind is not int and name not in ("positive", "summit", "stats", "known")
]


@dataclass(frozen=True)
class Goal:
    """When a race is over, and whom to tell the share of the work that is done."""

    n_cells: float
    tol: float
    max_iter: int
    report: Callable[[float], None]


class Runners:
    """Ascents from `thetas` on `source`. `batch` holds any data of the same model, for M-steps."""

    def __init__(self, source: Source, batch: Batch, thetas: Array, threads: int) -> None:
        self.source, self.model, self._batch, self._threads = source, batch.model, batch, threads
        self.compiled = isinstance(source, LocalSource) and source.batches == [batch]
        self._cluster, self.weights = cluster_threads(), batch.sample.weights
        self.pass_cost = (batch.sample.n_cases + 100) * self.model.size
        positive = np.concatenate([part.positive for part in self.model.parts])
        self.starts = thetas
        self.runs = new_runs(thetas, positive, self.model.n_stats, self.model.penalised)
        self.paths: list[list[tuple[int, float]]] = [[] for _ in thetas]

    @staticmethod
    def merged(pools: Sequence["Runners"], kept: Array | None = None) -> "Runners":
        """The results of several pools on one source, as one; if given, only the `kept` runs."""
        first, starts = pools[0], np.vstack([pool.starts for pool in pools])
        paths = [path for pool in pools for path in pool.paths]
        kept = np.arange(len(starts)) if kept is None else kept
        whole = Runners(first.source, first._batch, starts[kept], first._threads)
        for name in ("thetas", "log_likelihoods", "passes", "states", "flags", "signatures"):
            values = np.concatenate([getattr(pool.runs, name) for pool in pools])
            getattr(whole.runs, name)[:] = values[kept]
        whole.paths = [paths[run] for run in kept]
        return whole

    def evaluated(self, run: int) -> tuple[float, Array]:
        """The log-likelihood and statistics at a run's best point; most often without a pass."""
        runs = self.runs
        if runs.known[run]:
            return runs.log_likelihoods[run], runs.stats[run].copy()
        (value,), (stats,) = self.source.evaluate(runs.thetas[run][None])
        return value, stats

    def begin_roughly(self) -> None:
        """Have the runs make their first passes in single precision, if that pays."""
        if self.compiled and self._batch.goes_rough(len(self.starts)):
            self.runs.precisions[:] = ROUGH

    def step(
        self,
        queue: Array,
        limit: Array | int,
        tolerance: Array | float,
        report: Callable[[float], None] = lambda done: None,
    ) -> None:
        """Take these runs on until they converge or have made `limit` passes."""
        runs = self.runs
        runs.limits[queue], runs.tolerances[queue] = limit, tolerance
        if len(queue) > 1 and self._cluster and isinstance(self.source, LocalSource):
            self._step_on_cluster(self.source, queue)
            report(self._share_done())
        while len(queue := queue[((runs.states == RUNNING) & (runs.passes < runs.limits))[queue]]):
            if self.compiled:
                self._climb(queue)
            else:
                self._one_pass(queue)
            report(self._share_done())

    def _step_on_cluster(self, source: LocalSource, queue: Array) -> None:
        """Runs never see one another within a step, so it does not matter where they are."""
        count, self.runs.known[queue] = min(len(queue), 2 * self._cluster), 0
        shares = [queue[first::count] for first in range(count)]
        states = [{name: getattr(self.runs, name)[own] for name in _PER_RUN} for own in shares]
        states = [state | {"summit": self.runs.summit} for state in states]
        step = partial(_stepped, source.model, source.sample, self.compiled)
        for own, state in zip(
            shares, run_draws(step, states, None, lambda done: None), strict=True
        ):
            for name, values in state.items():
                getattr(self.runs, name)[own] = values

    def _share_done(self) -> float:
        """A run still under way is taken to need as many passes again as it has had, or 20."""
        passes = self.runs.passes
        done = passes.sum()
        return float(done / (done + np.maximum(passes[self.runs.states == RUNNING], 20).sum()))

    def _climb(self, queue: Array) -> None:
        budget = int(_WORK_PER_CALL / self.pass_cost) + 1
        task = Round(
            runs=self.runs,
            queue=queue,
            tickets=np.zeros(1, np.int64),
            details=NO_DETAILS,
            evaluate=evaluate.address,
            advance=advance.address,
        )
        passes = min(self.runs.limits[queue[0]] // 2, 20 if self.runs.screening[queue[-1]] else 8)
        worthwhile = len(queue) * passes * self.pass_cost > _WORK_FOR_THREADS
        threads = min(self._threads, len(queue)) if worthwhile else 1
        rough, spaces = ROUGH in self.runs.precisions[queue], self._batch.workspace
        share(
            lambda _, own: climb(spaces(own), spaces(own, rough=rough), task, budget),
            range(threads),
            threads,
        )

    def _one_pass(self, queue: Array) -> None:
        space = self._batch.workspace(0)
        for run, value, stats in zip(
            queue, *self.source.evaluate(self.runs.points[queue]), strict=True
        ):
            space.theta[:], space.stats[:], space.log_likelihood[0] = (
                self.runs.points[run],
                stats,
                value,
            )
            advance(space, self.runs, int(run))


def _stepped(
    model: Model, sample: Sample, whole: bool, state: dict[str, Array]
) -> dict[str, Array]:
    """A worker's share of a step, from and to the state of its runs."""
    source = LocalSource(model, sample, whole=whole)
    runners = Runners(source, source.batches[0], state["thetas"], 1)
    for name, values in state.items():
        getattr(runners.runs, name)[:] = values
    runners.step(np.arange(len(state["thetas"])), state["limits"], state["tolerances"])
    return {name: getattr(runners.runs, name) for name in _PER_RUN}
