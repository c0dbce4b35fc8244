"""Race many starts to the best maximum, dropping those that have fallen hopelessly behind."""

import numpy as np

from latentia.arrays import Array
from latentia.contracts import DEGENERATE
from latentia.engine.ascent import CONVERGED, NEAR_ZERO, RUNNING, Runs, restart, set_summit
from latentia.engine.finish import Finish
from latentia.engine.hand_over import hand_over
from latentia.engine.runners import LOOSE_TOLERANCE, Goal, Runners
from latentia.engine.standings import drop_hopeless, hopes, ranking

_FIRST_ROUND = 7
_GROWTH = 1.6
_WORK_PER_ROUND = 4e7  # below this, judging the runs costs more than dropping some would save
_SLOW = 400  # passes, after which the finish is tried on the best run
_MOST_RESCUED = 1_000  # parameters
_SCOUTED = 12  # the least passes of the few runs that go ahead of the others
_OPENING = 3  # the others' passes meanwhile, in which they could not yet join anyone
_BRISK = 10.0  # the most slowness at a maximum that others may join
_REACH, _WIDE_REACH, _REACH_PER_CELL, _SPREAD = 0.5, 5.0, 1e-4, 6.0
_AMPLE = 5  # cases per parameter in the smallest class


def race(runners: Runners, goal: Goal) -> None:
    """Screen at a loose tolerance, then take the leaders to the goal's.

    Until there is a sharp maximum for the others to join, a few scouts go ahead in every round.
    """
    patience = [block.patience for block in runners.model.blocks if block.patience]
    if patience and goal.max_iter:
        hand_over(runners, goal, min(*patience, goal.max_iter))
        return
    runs, count, max_iter = runners.runs, len(runners.paths), goal.max_iter
    limit = int(min(max(_FIRST_ROUND, _WORK_PER_ROUND / (count * runners.pass_cost)), _SLOW / 8))
    tight, protected = goal.tol * goal.n_cells, count
    loose = max(tight, LOOSE_TOLERANCE * (count > 1) * goal.n_cells)
    ends, finished = np.full(count, np.inf), np.full(count, count == 1)
    runs.screening[:] = count > 1
    runners.begin_roughly()
    n_scouts = max(1, count // 16) if runners.compiled and count > 3 else 0
    if n_scouts:
        scouts = np.arange(count) < n_scouts
        limits = np.minimum(np.where(scouts, max(limit, _SCOUTED), _OPENING), max_iter)
        runners.step(np.arange(count), limits, loose)
    while True:
        queue = np.flatnonzero((runs.states == RUNNING) & (runs.passes < max_iter))
        if len(queue):
            limits = np.full(count, min(limit, max_iter))
            # A sharp leader is finished beside the others, and not after them on one core.
            if (leader := _sharp_leader(runners, loose)) is not None:
                _mark_summit(runners, leader, goal)
                if not finished[leader]:
                    runs.states[leader], runs.screening[leader], finished[leader] = RUNNING, 0, True
                    queue, limits[leader] = np.append(leader, queue), min(_SLOW, max_iter)
            elif n_scouts:
                queue = _scouts_first(runs, queue, limit)
                limits[queue[:n_scouts]] = min(2 * limit + _OPENING, max_iter)
            before, tolerances = runs.log_likelihoods[queue], np.where(finished, tight, loose)
            runners.step(queue, limits[queue], tolerances[queue], goal.report)
            _rescue(runners, goal)
            ends[queue] = hopes(runs, queue, before)
            limit, protected = int(limit * _GROWTH) + 2, max(2 + count // 16, (protected + 1) // 2)
        else:
            queue = _contenders(runs, loose)
            queue = queue[(runs.states[queue] == CONVERGED) & ~finished[queue]]
            if not len(queue):
                return
            runs.states[queue], runs.screening[queue], finished[queue] = RUNNING, 0, True
            for pause in (_SLOW, 4 * _SLOW, max_iter):
                runners.step(queue, min(pause, max_iter), tight, goal.report)
                _rescue(runners, goal)
                if RUNNING not in runs.states[queue]:
                    break
        drop_hopeless(runs, ends, protected)


def _scouts_first(runs: Runs, queue: Array, limit: int) -> Array:
    """The queue from best to worst, but with last round's scouts at the end: they lead by their
    passes alone, and have not arrived."""
    return queue[np.lexsort((-runs.log_likelihoods[queue], runs.passes[queue] >= limit))]


def _sharp_leader(runners: Runners, loose: float) -> int | None:
    """The best converged run, if it came briskly and by itself to a sound maximum on no bound, and
    no other is ahead by more than `loose`, as rough passes can be through rounding alone."""
    runs = runners.runs
    if not runners.compiled or runs.plain or CONVERGED not in runs.states:
        return None
    order, values = ranking(runs), runs.log_likelihoods
    leader = int(order[(runs.states[order] == CONVERGED).argmax()])
    arrived = values[leader] >= values[order[0]] - loose and not runs.joined[leader]
    sharp = runs.slowness[leader] < _BRISK and not runs.flags[leader]
    inside = runs.thetas[leader].min(where=runs.positive > 0, initial=1.0) > NEAR_ZERO
    return leader if arrived and sharp and inside else None


def _mark_summit(runners: Runners, leader: int, goal: Goal) -> None:
    """Spare other runs the last stretch to a sharp leader's maximum.

    Within a standard error of such a maximum the log-likelihood is a bowl, in which the squared
    distance of two signatures is about twice their gap. Another maximum lies far beyond that, and
    farther still where no class is small enough for single cases to sway it.
    """
    model, weights = runners.model, runners.weights
    unevenness, reach = (weights @ weights) / weights.sum(), _REACH_PER_CELL * goal.n_cells
    if reach > _REACH:
        masses = model.structure.class_masses(model.structure_stats(runners.evaluated(leader)[1]))
        ample = masses.min() * model.n_classes > _AMPLE * model.n_parameters * unevenness
        reach = min(reach, _WIDE_REACH if ample else _REACH)
    set_summit(runners.runs, leader, reach, _SPREAD * unevenness)


def _contenders(runs: Runs, loose: float) -> Array:
    """The leaders, and a few runs so close behind that the loose tolerance cannot tell whether
    they are at another optimum or short of the same."""
    order, count = ranking(runs), 1 + len(runs.states) // 16
    order = order[(runs.joined[order] == 0) | (order == order[0])]
    best, others = runs.log_likelihoods[order[0]], runs.log_likelihoods[order[count:]]
    unsure = order[count:][(others < best - 2 * loose) & (others > best - 20 * loose)]
    return np.concatenate([order[:count], unsure[: 4 * count]])


def _rescue(runners: Runners, goal: Goal) -> None:
    """Finish the best run if it is slow. EM then goes on from there and has the last word, as it
    alone knows the parts' floors."""
    runs, model = runners.runs, runners.model
    if runs.passes.max() < _SLOW or model.penalised or model.n_parameters > _MOST_RESCUED:
        return
    run = ranking(runs)[0]
    budget = (goal.max_iter - int(runs.passes[run])) // 2
    slow = runs.states[run] == RUNNING and runs.passes[run] >= _SLOW
    if not slow or runs.flags[run] & DEGENERATE or budget < 2 * model.n_parameters:
        return
    theta = runs.thetas[run].copy()
    finish = Finish(model, runners.source, theta, goal.n_cells, goal.tol, budget).run()
    runs.passes[run] += finish.passes
    if finish.log_likelihood > runs.log_likelihoods[run]:
        restart(runs, run, finish.theta)
        runners.step(np.array([run]), runs.passes[run] + 1, 0.0)
