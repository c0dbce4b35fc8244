"""The first EM steps of each start, taken on slices of the data in turn.

Far from a maximum, a step on some hundred cases per class goes as far as one on all of them
(Liang and Klein 2009). These steps only choose where an ascent begins.
"""

import math

import numpy as np

from latentia.arrays import Array, Ints, Matrix
from latentia.engine.batch import NO_DETAILS, Batch
from latentia.engine.passes import Details, Workspace, evaluate, maximise
from latentia.engine.threads import share
from latentia.numerics.kernels import Kernel, helper, invoke, take_ticket
from latentia.numerics.linalg import copy
from latentia.numerics.records import Record
from latentia.structure.independent import Independent

_STEPS = 8
_CASES_PER_CLASS, _CASES_PER_ROOT = 100, 8  # the second, per root of a class's parameter count
_FEWEST_SLICES = 3
_LEAST_SHARE = 0.2  # of an even share; a smaller class could be lost in a slice


class _WarmUp(Record):
    thetas: Matrix
    tickets: Ints
    n_slices: int
    steps: int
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
def _warm_up(space: Workspace, task: _WarmUp) -> int:
    """A step is kept only once the next slice has found cases for each of its classes. So rare
    classes, and those that the order of the rows keeps out of a slice, are left to whole passes."""
    space.n_slices = task.n_slices
    while True:
        start = take_ticket(task.tickets)
        if start >= len(task.thetas):
            break
        copy(task.thetas[start], space.theta)
        for step in range(task.steps):
            space.slice = (start + step) % task.n_slices
            if invoke(task.evaluate, space, task.details) or _thin(space):
                break
            copy(space.theta, task.thetas[start])
            if maximise(space):
                break
        else:
            copy(space.theta, task.thetas[start])
    space.slice, space.n_slices = 0, 1
    return 0


def _n_slices(batch: Batch) -> int:
    """How many slices there are cases for; 1 unless every M-step is safe on a slice."""
    model, weights = batch.model, batch.sample.weights
    plain = isinstance(model.structure, Independent) and model.structure.covariates is None
    if not (plain and batch.wholly_rough) or model.held or model.penalised:
        return 1
    needed = max(_CASES_PER_CLASS, _CASES_PER_ROOT * (model.n_parameters / model.n_classes) ** 0.5)
    effective = weights.sum() ** 2 / (weights @ weights)
    return min(int(effective / (needed * model.n_classes)), batch.n_chunks)


def warm_up(batch: Batch, thetas: Array, threads: int) -> Array:
    """These starts moved on, if the data are large enough for that to save passes."""
    if not batch.goes_rough(len(thetas)) or (n_slices := _n_slices(batch)) < _FEWEST_SLICES:
        return thetas
    task = _WarmUp(
        thetas=thetas.copy(),
        tickets=np.zeros(1, np.int64),
        n_slices=n_slices,
        steps=_STEPS,
        details=NO_DETAILS,
        evaluate=evaluate.address,
    )
    share(lambda _, own: _warm_up(batch.workspace(own, rough=True), task), range(threads), threads)
    return task.thetas
