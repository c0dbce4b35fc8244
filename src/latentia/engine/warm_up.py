"""The first EM steps of each start, taken on slices of the data in turn.

Far from a maximum, a step on some hundred cases per class goes as far as one on all of them
(Liang and Klein 2009). These steps only choose where an ascent begins. All starts take the same
slices, so those that head for one clear maximum come to coincide, and one can stand for the rest.
"""

import math

import numpy as np

from latentia.arrays import Array, Matrix
from latentia.engine.batch import NO_DETAILS, Batch
from latentia.engine.passes import Details, Workspace, evaluate, maximise
from latentia.numerics.kernels import Kernel, helper, invoke
from latentia.numerics.lanes import WIDTH
from latentia.numerics.linalg import copy
from latentia.numerics.records import Record
from latentia.structure.independent import Independent

_FEWEST_STEPS, _MOST_STEPS = 8, 16  # between these, about two rounds of the slices
_COINCIDE = 3.0  # squared standard errors of the whole data; runs join a summit from as far
_CASES_PER_CLASS, _CASES_PER_ROOT = 100, 8  # the second, per root of a class's parameter count
_FEWEST_SLICES = 3
_LEAST_SHARE = 0.2  # of an even share; a smaller class could be lost in a slice


class WarmUp(Record):
    """Starts to move on, and what their passes need."""

    thetas: Matrix
    ends: Matrix
    signatures: Matrix  # on the last slice; NaN for a start that did not get there
    n_slices: int
    n_steps: int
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
    space.n_slices = task.n_slices
    copy(task.thetas[start], space.theta)
    for step in range(task.n_steps):
        space.slice = step % task.n_slices
        if invoke(task.evaluate, space, task.details) or _thin(space) or maximise(space):
            break
    else:
        copy(space.theta, task.ends[start])
        copy(space.signature, task.signatures[start])
    space.slice, space.n_slices = 0, 1
    return 0


def _count_slices(batch: Batch) -> int:
    """How many slices to warm up on; 1 if there are too few cases, or an M-step needs them all."""
    model, weights = batch.model, batch.sample.weights
    plain = isinstance(model.structure, Independent) and model.structure.covariates is None
    if not (plain and batch.wholly_rough) or model.held or model.penalised:
        return 1
    needed = max(_CASES_PER_CLASS, _CASES_PER_ROOT * (model.n_parameters / model.n_classes) ** 0.5)
    effective = weights.sum() ** 2 / (weights @ weights)
    count = batch.n_chunks // math.ceil(needed * model.n_classes * batch.n_chunks / effective)
    return count if count >= _FEWEST_SLICES else 1


def new_warm_up(batch: Batch, thetas: Array) -> WarmUp:
    """For these starts. It has no steps where slices would not pay."""
    n_slices = _count_slices(batch) if batch.goes_rough(len(thetas)) else 1
    return WarmUp(
        thetas=thetas,
        ends=np.empty_like(thetas),
        signatures=np.full((len(thetas), WIDTH), np.nan),
        n_slices=n_slices,
        n_steps=min(max(2 * n_slices - 2, _FEWEST_STEPS), _MOST_STEPS) if n_slices > 1 else 0,
        details=NO_DETAILS,
        evaluate=evaluate.address,
    )


def originals(task: WarmUp, weights: Array) -> Array:
    """For each start, the first that it has come to coincide with, which may be itself."""
    found, left = np.arange(len(task.thetas)), np.flatnonzero(np.isfinite(task.signatures[:, 0]))
    while len(left) > 1:
        distances = np.square(task.signatures[left] - task.signatures[left[0]]).sum(axis=1)
        same = distances * task.n_slices * weights.sum() < _COINCIDE * (weights @ weights)
        found[left[same]], left = left[0], left[~same]
    return found
