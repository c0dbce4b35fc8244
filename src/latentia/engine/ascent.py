"""Accelerated EM (SQUAREM; Varadhan and Roland 2008), one pass at a time.

`advance` is told the result of a pass and says where the next one should be made. So the same steps
run in a compiled loop on small data, and from Python over threads or a cluster on large data.

An ascent may begin with rough passes, in single precision. It cannot converge or break down in
those: at the first sign of either, it goes on in double precision.
"""

import math

import numpy as np

from latentia.arrays import Array, Ints, Matrix, Vector
from latentia.contracts import DEGENERATE, FAILED
from latentia.engine.passes import Details, Workspace, maximise
from latentia.numerics.kernels import Kernel, helper, invoke, take_ticket
from latentia.numerics.lanes import WIDTH, load, total
from latentia.numerics.linalg import copy
from latentia.numerics.records import Record, view

RUNNING, CONVERGED, BROKEN = 0, 1, 2

# A cycle: two EM steps, a jump along their path, and an EM step back into the model's constraints.
_FIRST, _SECOND, _JUMPED, _LANDED = 0, 1, 2, 3
EXACT, ROUGH, _LEAVING = 0, 1, 2
_ROUGH_GAINS = 10.0  # times the tolerance: the least gain that a rough pass is trusted with
_MOST_KEPT_STATS = 1_000_000
_ROUNDING = 1e-13
_MOST_HALVINGS = 30
NEAR_ZERO, _REGROWING = 1e-4, 1.001
_LEAST_KEPT = 0.1
_STRIDE_FACTOR = 4.0
_SUMMIT_SIGNATURE, _SUMMIT_THETA = 3, 3 + WIDTH
_FIRST_SLOWNESS, _FADING = 5.0, 0.6
_MARGIN = 1e3  # by which one EM step must beat the tolerance, to end a fit without a whole cycle


class Runs(Record):
    """The state of several ascents, one per row."""

    points: Matrix  # where the next pass is to be made
    thetas: Matrix  # the best point so far
    origins: Matrix  # the point before it; after a jump, the plain EM step to fall back on
    log_likelihoods: Vector  # at `thetas`
    cycle_starts: Vector  # the log-likelihood when the cycle began
    remaining: Vector  # an estimate of the gain that is still to come
    strides: Vector  # the last cycle's step length: about 1 / (1 - the rate of plain EM)
    stride_limits: Vector
    slowness: Vector  # a fading maximum of the strides, which vary much from cycle to cycle
    tolerances: Vector
    limits: Ints  # the pass count at which to pause
    precisions: Ints
    phases: Ints
    halvings: Ints
    screening: Ints  # then one small step may end a fast ascent, with no margin
    joined: Ints  # it was not taken to its end, but given that of the summit
    passes: Ints
    states: Ints
    flags: Ints  # from the M-step at `thetas`
    latest: Vector  # the log-likelihood of the last pass that did not fall, even at a jump
    signatures: Matrix  # of that pass
    stats: Matrix  # at `thetas`, if it has any columns
    known: Ints  # those, and the log-likelihood, are from an exact pass at `thetas`
    summit: Vector  # a maximum that runs may join, laid out as `set_summit` says
    positive: Ints
    plain: int  # under a prior the likelihood cannot judge a step, so each is taken as it is


def new_runs(thetas: Array, positive: Array, n_stats: int, plain: bool) -> Runs:
    """Ascents that are about to make their first pass at `thetas`."""
    count = len(thetas)
    phases, halvings, screening, joined, passes, states, flags = np.zeros((7, count), np.int64)
    return Runs(
        points=thetas.copy(),
        thetas=thetas.copy(),
        origins=np.empty_like(thetas),
        log_likelihoods=np.full(count, -np.inf),
        cycle_starts=np.full(count, -np.inf),
        remaining=np.full(count, np.inf),
        strides=np.ones(count),
        stride_limits=np.full(count, _STRIDE_FACTOR),
        slowness=np.full(count, np.inf),
        tolerances=np.zeros(count),
        limits=np.zeros(count, np.int64),
        precisions=np.full(count, EXACT),
        phases=phases,
        halvings=halvings,
        screening=screening,
        joined=joined,
        passes=passes,
        states=states,
        flags=flags,
        latest=np.full(count, -np.inf),
        signatures=np.zeros((count, WIDTH)),
        stats=np.empty((count, n_stats if count * n_stats <= _MOST_KEPT_STATS else 0)),
        known=np.zeros(count, np.int64),
        summit=np.full(_SUMMIT_THETA + thetas.shape[1], -np.inf),
        positive=positive.astype(np.int64),
        plain=plain,
    )


def restart(runs: Runs, run: int, theta: Array) -> None:
    """Have one ascent begin anew at `theta`, keeping its count of passes."""
    runs.points[run] = runs.thetas[run] = theta
    runs.log_likelihoods[run] = runs.cycle_starts[run] = runs.latest[run] = -np.inf
    runs.slowness[run] = np.inf
    runs.phases[run], runs.halvings[run], runs.precisions[run] = _FIRST, 0, EXACT
    runs.known[run] = 0


def set_summit(runs: Runs, run: int, reach: float, spread: float) -> None:
    """Let runs under screening join this converged one, once they are less than `reach` below it
    and the squared distance of their signatures is under `spread` times that gap."""
    head = (runs.log_likelihoods[run], reach, spread)
    np.concatenate([head, runs.signatures[run], runs.thetas[run]], out=runs.summit)


@helper
def _join_summit(runs: Runs, run: int) -> bool:
    summit, noise = runs.summit, runs.tolerances[run] * (runs.precisions[run] == ROUGH)
    gap = summit[0] - runs.latest[run] + noise
    apart = load(summit, _SUMMIT_SIGNATURE) - load(runs.signatures, run, 0)
    near = 0 < gap < summit[1] and total(apart * apart) < summit[2] * gap
    if not (near and runs.screening[run]):
        return False
    theta = view(summit, _SUMMIT_THETA, runs.thetas.shape[1])
    copy(theta, runs.thetas[run])
    copy(theta, runs.points[run])
    runs.log_likelihoods[run] = summit[0] - 100 * _ROUNDING * abs(summit[0])  # the first one leads
    runs.cycle_starts[run], runs.phases[run] = -math.inf, _FIRST
    runs.states[run], runs.joined[run], runs.flags[run] = CONVERGED, 1, 0
    runs.precisions[run], runs.known[run] = EXACT, 0
    return True


@helper
def _regrowing(runs: Runs, before: Vector, after: Vector) -> bool:
    """Whether a parameter is leaving zero, which the likelihood is slow to show."""
    for i in range(len(before)):
        if runs.positive[i] and before[i] < NEAR_ZERO and after[i] > _REGROWING * before[i]:
            return True
    return False


@helper
def _jump(runs: Runs, run: int, third: Vector) -> None:
    """Extrapolate from three EM iterates, keeping the third to fall back on."""
    first, second, point = runs.origins[run], runs.thetas[run], runs.points[run]
    speed, bend = 0.0, 1e-300
    for i in range(len(point)):
        speed += (second[i] - first[i]) ** 2
        bend += (third[i] - 2 * second[i] + first[i]) ** 2
    runs.strides[run] = max(1.0, math.sqrt(speed / bend))
    stride = min(runs.strides[run], runs.stride_limits[run])
    earlier = runs.slowness[run] if runs.slowness[run] < math.inf else _FIRST_SLOWNESS
    runs.slowness[run] = max(runs.strides[run], _FADING * earlier)
    if stride == runs.stride_limits[run]:
        runs.stride_limits[run] *= _STRIDE_FACTOR
    for i in range(len(point)):
        curve = third[i] - 2 * second[i] + first[i]
        point[i] = first[i] + stride * (2 * (second[i] - first[i]) + stride * curve)
        if runs.positive[i]:
            point[i] = max(point[i], _LEAST_KEPT * third[i])
            if third[i] < NEAR_ZERO * _LEAST_KEPT and third[i] > _REGROWING * second[i]:
                point[i] = max(point[i], 2 * third[i])
        first[i] = third[i]


@helper
def _abandon_jump(runs: Runs, run: int) -> None:
    copy(runs.origins[run], runs.points[run])
    tried = min(runs.strides[run], runs.stride_limits[run] / _STRIDE_FACTOR)
    runs.stride_limits[run] = max(2.0, tried / 2)
    runs.phases[run] = _FIRST


@helper
def _shorten_step(runs: Runs, run: int) -> None:
    """Halve a step that lowered the likelihood, as a Newton step inside an M-step can."""
    runs.halvings[run] += 1
    if runs.halvings[run] > _MOST_HALVINGS or runs.log_likelihoods[run] == -math.inf:
        runs.states[run] = BROKEN
    point, theta = runs.points[run], runs.thetas[run]
    for i in range(len(point)):
        point[i] = (point[i] + theta[i]) / 2


@helper
def _leave_rough(runs: Runs, run: int, point: Vector) -> None:
    copy(point, runs.points[run])
    runs.precisions[run], runs.phases[run] = _LEAVING, _FIRST


@Kernel
def advance(space: Workspace, runs: Runs, run: int) -> int:
    """Take in the pass that `space` holds, made at the run's point, and choose the next point."""
    value, best, phase = space.log_likelihood[0], runs.log_likelihoods[run], runs.phases[run]
    point, stepped, tolerance = runs.points[run], space.theta, runs.tolerances[run]
    runs.passes[run] += 1
    if runs.precisions[run] == _LEAVING:  # the two precisions' likelihoods do not compare
        best, runs.precisions[run] = -math.inf, EXACT
    rose = runs.plain or value >= best - _ROUNDING * abs(best)
    if rose:
        runs.latest[run] = value
        copy(space.signature, runs.signatures[run])
        if _join_summit(runs, run):
            return 0
    usable, rough = value > -math.inf and (rose or phase == _JUMPED), runs.precisions[run] == ROUGH
    keeping = runs.stats.shape[1] > 0
    if keeping and usable and phase != _JUMPED:
        copy(space.stats, runs.stats[run])  # the M-step may use them up
        runs.known[run] = 0
    flags = maximise(space) if usable else FAILED
    if flags & FAILED:
        if phase >= _JUMPED:
            _abandon_jump(runs, run)
        elif rough:
            _leave_rough(runs, run, runs.thetas[run])
        elif usable:
            runs.states[run] = BROKEN
        elif best - value <= tolerance:
            runs.states[run] = CONVERGED
        else:
            _shorten_step(runs, run)
        return 0
    if phase == _JUMPED:
        copy(stepped, point)
        runs.phases[run] = _LANDED
        return 0
    copy(runs.thetas[run], runs.origins[run])
    copy(point, runs.thetas[run])
    runs.log_likelihoods[run], runs.flags[run], runs.halvings[run] = value, flags, 0
    runs.known[run] = keeping and not rough
    gain = abs(value - best)
    if rough and (flags or gain < _ROUGH_GAINS * tolerance):
        _leave_rough(runs, run, point if flags else stepped)
        return 0
    ahead = gain * runs.slowness[run] ** 2
    settled = runs.screening[run] > 0 and ahead <= tolerance
    settled |= phase == _SECOND and not runs.plain and max(_MARGIN * gain, 10 * ahead) <= tolerance
    if phase != _SECOND:
        runs.remaining[run] = max(abs(value - runs.cycle_starts[run]), gain) * runs.strides[run]
        runs.cycle_starts[run] = value
        settled |= runs.remaining[run] <= tolerance or gain <= 1e-3 * _ROUNDING * abs(value)
    if settled and not rough and (flags & DEGENERATE or not _regrowing(runs, point, stepped)):
        runs.states[run] = CONVERGED
    if phase == _SECOND:
        _jump(runs, run, stepped)
        runs.phases[run] = _JUMPED
        if runs.plain:
            _abandon_jump(runs, run)
    else:
        copy(stepped, point)
        runs.phases[run] = _SECOND
    return 0


class Round(Record):
    """Runs that threads take from a queue, and how far to take each."""

    runs: Runs
    queue: Ints
    tickets: Ints
    details: Details
    evaluate: int
    advance: int


@Kernel
def climb(exact: Workspace, rough: Workspace, task: Round, budget: int) -> int:
    """Work through the queue, until `budget` passes have been made."""
    runs = task.runs
    while budget > 0:
        ticket = take_ticket(task.tickets)
        if ticket >= len(task.queue):
            break
        run = task.queue[ticket]
        _join_summit(runs, run)  # which may have been set since its last pass
        while runs.states[run] == RUNNING and runs.passes[run] < runs.limits[run] and budget > 0:
            space = rough if runs.precisions[run] == ROUGH else exact
            copy(runs.points[run], space.theta)
            invoke(task.evaluate, space, task.details)
            invoke(task.advance, space, runs, run)
            budget -= 1
    return 0
