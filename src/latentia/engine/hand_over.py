"""The race for blocks where EM cannot be trusted to arrive: a brief EM, then the finish."""

import numpy as np

from latentia.arrays import Array
from latentia.contracts import DEGENERATE
from latentia.engine.ascent import BROKEN, CONVERGED, RUNNING
from latentia.engine.finish import Finish
from latentia.engine.runners import LOOSE_TOLERANCE, Goal, Runners
from latentia.engine.standings import DROPPED, drop_hopeless, hopes, ranking

_RECORDED_PASSES = (1, 2, 6, 14)
_UNJUDGED_PASSES = 7
_FINALISTS = 4
_ALIKE = 0.05  # runs whose classes' profiles are this close are on their way to one maximum


def hand_over(runners: Runners, goal: Goal, patience: int) -> None:
    """After `patience` passes, finish the best distinct runs; runs like them share their fate."""
    _warm_up(runners, goal, patience)
    runs, paths = runners.runs, runners.paths
    order, leaders = ranking(runs), dict[int, Array]()
    least = runs.log_likelihoods[order[0]] - goal.n_cells**0.5
    for run in order[runs.states[order] != BROKEN]:
        profiles = runners.model.profiles(runs.thetas[run])
        like = next((other for other in leaders if _alike(leaders[other], profiles)), None)
        if like is not None:
            for values in (runs.thetas, runs.log_likelihoods, runs.states, runs.flags, runs.passes):
                values[run] = values[like]
            paths[run], runs.known[run] = paths[like], 0
        elif len(leaders) < _FINALISTS and runs.log_likelihoods[run] >= least:
            leaders[run] = profiles
            _finish(runners, goal, run)
        else:
            runs.states[run] = DROPPED


def _warm_up(runners: Runners, goal: Goal, patience: int) -> None:
    runs, everyone = runners.runs, np.arange(len(runners.paths))
    for limit in sorted({min(own, patience) for own in (*_RECORDED_PASSES, patience)}):
        before = runs.log_likelihoods.copy()
        runners.step(everyone, limit, LOOSE_TOLERANCE * goal.n_cells)
        for run in np.flatnonzero(runs.log_likelihoods > before):
            runners.paths[run].append((int(runs.passes[run]), runs.log_likelihoods[run]))
        if limit > _UNJUDGED_PASSES:
            drop_hopeless(runs, hopes(runs, everyone, before), 2 + len(everyone) // 2)
        goal.report(limit / patience / 2)


def _finish(runners: Runners, goal: Goal, run: int) -> None:
    runs, made = runners.runs, int(runners.runs.passes[run])
    if runs.flags[run] & DEGENERATE:
        return
    if made >= goal.max_iter:
        runs.states[run] = RUNNING
        return
    theta, budget = runs.thetas[run].copy(), goal.max_iter - made
    finish = Finish(runners.model, runners.source, theta, goal.n_cells, goal.tol, budget)
    finish.run(lambda: goal.report(0.75), runs.log_likelihoods[ranking(runs)[0]])
    runs.thetas[run], runs.log_likelihoods[run] = finish.theta, finish.log_likelihood
    runs.passes[run], runs.known[run] = made + finish.passes, 0
    runs.states[run] = CONVERGED if finish.converged else DROPPED if finish.outrun else RUNNING
    runners.paths[run] += [(made + passes, value) for passes, value in finish.path[1:]]


def _alike(first: Array, second: Array) -> bool:
    """Whether two sets of class profiles are nearly the same, in any order."""
    gaps = np.abs(first[:, None] - second).max(axis=2)
    return bool(max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) < _ALIKE)
