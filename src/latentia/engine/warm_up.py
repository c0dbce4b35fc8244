"""The first EM steps of each start, taken on slices of the data in turn.

Far from a maximum, a step on some hundred cases per class goes as far as one on all of them
(Liang and Klein 2009). These steps only choose where an ascent begins.
"""

import math

from latentia.arrays import Matrix
from latentia.engine.batch import Batch
from latentia.engine.passes import Details, Workspace, maximise
from latentia.numerics.kernels import Kernel, helper, invoke
from latentia.numerics.linalg import copy
from latentia.numerics.records import Record
from latentia.structure.independent import Independent

_FEWEST_STEPS, _MOST_STEPS = 5, 12  # between these, a step on each slice
_CASES_PER_CLASS, _CASES_PER_ROOT = 100, 8  # the second, per root of a class's parameter count
_FEWEST_SLICES = 3
_LEAST_SHARE = 0.2  # of an even share; a smaller class could be lost in a slice


class WarmUp(Record):
    """Starts to move on, and what their passes need."""

    thetas: Matrix
    n_slices: int
    details: Details
    evaluate: int


@helper
def _thin(space: Workspace) -> bool:
    structure = space.slots[len(space.slots) - 1]
    masses, least, whole = structure.call.stats, math.inf, 0.0
    for k in range(structure.n_classes):
        least, whole = min(least, masses[k]), whole + masses[k]
    return least * structure.n_classes < _LEAST_SHARE * whole


@Kernel
def warm_up(space: Workspace, task: WarmUp, start: int) -> int:
    """Move one start on, and say whether it has moved.

    A step is kept only once the next slice has found cases for each of its classes. So rare
    classes, and those that the order of the rows keeps out of a slice, are left to whole passes.
    """
    theta, moved, space.n_slices = task.thetas[start], 0, task.n_slices
    copy(theta, space.theta)
    for step in range(min(max(task.n_slices, _FEWEST_STEPS), _MOST_STEPS)):
        space.slice = (start + step) % task.n_slices
        if invoke(task.evaluate, space, task.details) or _thin(space):
            break
        copy(space.theta, theta)
        moved = min(step, 1)
        if maximise(space):
            break
    else:
        copy(space.theta, theta)
    space.slice, space.n_slices = 0, 1
    return moved


def count_slices(batch: Batch) -> int:
    """How many slices to warm up on; 1 if there are too few cases, or an M-step needs them all."""
    model, weights = batch.model, batch.sample.weights
    plain = isinstance(model.structure, Independent) and model.structure.covariates is None
    if not (plain and batch.wholly_rough) or model.held or model.penalised:
        return 1
    needed = max(_CASES_PER_CLASS, _CASES_PER_ROOT * (model.n_parameters / model.n_classes) ** 0.5)
    effective = weights.sum() ** 2 / (weights @ weights)
    count = min(int(effective / (needed * model.n_classes)), batch.n_chunks)
    return count if count >= _FEWEST_SLICES else 1
