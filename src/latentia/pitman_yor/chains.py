"""Run chains side by side, in short rounds.

A round's task takes a state and returns the next, so it can run in a thread or on another machine,
and the draws do not depend on where the rounds end.
"""

import copy
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from latentia.arrays import Array
from latentia.numerics.kernels import Kernel
from latentia.pitman_yor.chain import State, bind
from latentia.pitman_yor.model import Observations, Priors
from latentia.pitman_yor.moves import full_sweep
from latentia.pitman_yor.starts import extended, first_state, pilot_sizes
from latentia.pitman_yor.sweeps import Draws, sweep

FEWEST_DRAWS = 8
MOST_STORED_LABELS = 2**25

Report = Callable[[float, str], None]
"""Is told after each round the share of the work that is done, and where the chains stand."""

_ROUND_SECONDS, _WARMUP_SHARE = 0.4, 0.3


@dataclass(frozen=True)
class Plan:
    """What to sample, and for how long."""

    data: Observations
    priors: Priors
    n_chains: int
    n_warmup: int
    n_draws: int
    thin: int
    max_time: float = float("inf")
    moves: Callable[[Observations, Priors], list[Kernel]] = full_sweep

    @property
    def steps(self) -> list[Kernel]:
        """The kernels of one sweep."""
        return self.moves(self.data, self.priors)

    def on(self, rows: Array) -> "Plan":
        """The same for some of the rows."""
        return replace(self, data=self.data.take(rows))

    @property
    def label_stride(self) -> int:
        """Labels are kept for one draw in so many."""
        return -(-self.n_chains * self.n_draws * self.data.n_rows // MOST_STORED_LABELS)


def advance(plan: Plan, state: State, count: int, first_draw: int | None) -> tuple[State, Draws]:
    """The state after `count` draws, or with no `first_draw` after `count` sweeps of warm-up."""
    state = copy.deepcopy(state)
    chain = bind(plan.data, plan.priors, state)
    if first_draw is None:
        return state, sweep(chain, plan.steps, 1, count)
    if first_draw == 0:
        state.proposed[:] = state.accepted[:] = 0
    return state, sweep(chain, plan.steps, count, plan.thin, first_draw, plan.label_stride)


@dataclass(frozen=True)
class Posterior:
    """All chains' draws, of equal length."""

    chains: list[Draws]
    n_warmup: int
    cut_short: bool
    label_stride: int
    proposed: Array
    accepted: Array


class _Rounds:
    """Advances all chains by equal numbers of sweeps, and keeps the time."""

    def __init__(self, plan: Plan, parallel: Parallel, work: float, report: Report) -> None:
        self.plan, self.parallel, self.report = plan, parallel, report
        self.states: Sequence[State] = []
        self._work, self.done, self._pace, self._begun = work, 0, 10_000.0, time.monotonic()

    @property
    def spent(self) -> float:
        """The share of `max_time` that has passed."""
        return (time.monotonic() - self._begun) / self.plan.max_time

    def run(self, plans: Sequence[Plan], left: int, first_draw: int | None) -> tuple[int, Any]:
        """One round of at most `left` draws or sweeps: how many it made, and each chain's draws."""
        n_rows, before = plans[0].data.n_rows, time.monotonic()
        cost = n_rows * (1 if first_draw is None else self.plan.thin)
        count = min(left, max(1, int(self._pace / cost)))
        tasks = [
            delayed(advance)(plan, state, count, first_draw)
            for plan, state in zip(plans, self.states, strict=True)
        ]
        self.states, draws = zip(*self.parallel(tasks), strict=True)
        self._pace = count * cost * min(20, _ROUND_SECONDS / (time.monotonic() - before + 1e-9))
        self.done += count * cost
        stage = (
            f"warm-up on {n_rows:,} rows" if first_draw is None else f"draw {first_draw + count:,}"
        )
        clusters = ", ".join(str(state.n_clusters[0]) for state in self.states)
        self.report(max(self.spent, self.done / self._work), f"{stage}: {clusters} clusters")
        return count, draws


def sample(plan: Plan, rng: np.random.Generator, n_jobs: int, report: Report) -> Posterior:
    """Run the chains. Under `max_time`, warm-up ends early to leave most of it for draws."""
    for step in plan.steps:
        _ = step.address  # compiling does not count against max_time
    n, sizes = plan.data.n_rows, pilot_sizes(plan.data.n_rows)
    stages = [(size, plan.n_warmup // 2) for size in sizes] + [(n, plan.n_warmup)]
    work = sum(size * sweeps for size, sweeps in stages) + n * plan.n_draws * plan.thin
    seeds = np.random.SeedSequence(rng.integers(2**63, size=2).tolist()).spawn(plan.n_chains)
    orders = [rng.permutation(n) for _ in seeds]
    with Parallel(n_jobs=n_jobs, prefer="threads", batch_size=1) as parallel:
        rounds = _Rounds(plan, parallel, work, report)
        origins: Sequence[Any] = list(enumerate(seeds))
        for size, sweeps in stages:
            plans = [plan if size == n else plan.on(order[:size]) for order in orders]
            begin = extended if rounds.states else first_state
            rounds.states = parallel(
                delayed(begin)(own.data, plan.priors, origin)
                for own, origin in zip(plans, rounds.states or origins, strict=True)
            )
            warmed = 0
            while warmed < sweeps and rounds.spent < _WARMUP_SHARE * size / n:
                warmed += rounds.run(plans, sweeps - warmed, None)[0]
        drawn, parts = 0, []
        while drawn < plan.n_draws and (rounds.spent < 1 or drawn < FEWEST_DRAWS):
            count, draws = rounds.run(plans, plan.n_draws - drawn, drawn)
            drawn += count
            parts.append(draws)
    return Posterior(
        [Draws.joined(own) for own in zip(*parts, strict=True)],
        warmed,
        rounds.done < work,
        plan.label_stride,
        np.sum([state.proposed for state in rounds.states], axis=0),
        np.sum([state.accepted for state in rounds.states], axis=0),
    )
