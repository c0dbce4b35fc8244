"""Step 2: assign classes, and estimate how often the assignments are wrong."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from latentia.analysis.three_step.evidence import ASSIGNED
from latentia.arrays import Array
from latentia.data.layout import Encoded
from latentia.data.sample import Sample
from latentia.engine.batch import Batch, batch_slices, details, log_densities, posteriors
from latentia.engine.model import Model
from latentia.errors import FitError, listing

STEP = 1e-6
"""The step of forward differences, whose relative error is of this size too."""

_LEAST_SHARE = 1e-14  # so that every pair of true and assigned class has a logarithm
_SINGULAR = 1e-6


@dataclass(frozen=True)
class Assignment:
    """The assignments of a sample's cases to classes, or of its units to group classes."""

    model: Model
    theta: Array
    sample: Sample
    of_groups: bool
    posteriors: Array
    assigned: Array
    """Items by classes: one class each, or shares of all; zeros for a skipped wave."""

    @property
    def n_classes(self) -> int:
        """The number of classes at this level."""
        return int(self.assigned.shape[1])

    @cached_property
    def units(self) -> Array:
        """The unit that each item belongs to."""
        return np.arange(self.sample.n_units) if self.of_groups else self.sample.unit_of_case

    @cached_property
    def cross(self) -> Array:
        """True by assigned class: the weighted posterior mass."""
        weights = self.sample.weights[self.units, None]
        return np.asarray((self.posteriors * weights).T @ self.assigned)

    @cached_property
    def joint(self) -> Array:
        """True by assigned class: the share of each pair. Step 3 knows step 1 only through this."""
        return _shares(self.cross)

    def require_invertible(self) -> None:
        """Refuse assignments from which the classes cannot be recovered."""
        unused = np.flatnonzero(self.cross.sum(axis=0) == 0) + 1
        if len(unused):
            raise FitError(
                f"Nobody is assigned to class {listing(unused)}, so the matrix of classification"
                " errors is singular. Use assignment='proportional', or fewer classes."
            )
        if np.linalg.svd(error_matrix(self.joint), compute_uv=False)[-1] < _SINGULAR:
            raise FitError(
                "The indicators cannot tell some classes apart, so the matrix of classification"
                " errors is singular. Use fewer classes or more indicators."
            )

    def sampling_influence(self, slopes: Array) -> Array:
        """Items by results: each item's own effect, per unit of weight and at known parameters, on
        results that have these `slopes` in the logs of `joint` and do not depend on its scale."""
        found = np.zeros((len(self.assigned), slopes.shape[-1]))
        for k, row in enumerate(self.joint * self.cross.sum()):
            found += self.posteriors[:, k, None] * (self.assigned / row @ slopes[k])
        return found

    def parameter_slopes(self, directions: Array) -> Array:
        """Directions in `theta` by true by assigned class: derivatives of the logs of `joint`.

        Assignments stay as they are: the correction is valid for any fixed rule of assignment, so
        a change of the rule has no first-order effect.
        """
        level = "units" if self.of_groups else "cases"
        arrays = {**getattr(self.sample, level), ASSIGNED: self.assigned}
        sample = replace(self.sample, **{level: arrays}).collapsed(exchangeable=False)  # type: ignore[arg-type]
        thetas = self.theta + STEP * np.pad(directions, [(1, 0), (0, 0)])
        crosses = np.zeros((len(thetas), self.n_classes, self.n_classes))
        for units in batch_slices(sample):
            part = sample.take(units)
            batch, assigned = Batch(self.model, part), getattr(part, level)[ASSIGNED]
            weighted = np.empty(assigned.shape)
            wanted = details(**{"unit_posteriors" if self.of_groups else "posteriors": weighted})
            for cross, theta in zip(crosses, thetas, strict=True):
                batch.report(theta, wanted)
                cross += weighted.T @ assigned
        logs = np.log(_shares(crosses))
        return np.asarray((logs[1:] - logs[0]) / STEP)


def assign(
    model: Model, theta: Array, encoded: Encoded, of_groups: bool, proportional: bool
) -> Assignment:
    """Assign each case from its own indicators alone, or each unit from all that it holds.

    Step 3 needs an assignment to depend on nothing but its own true class. One that borrowed from
    the rest of the group, or from other occasions, would not.
    """
    sample, found = encoded.sample, posteriors(model, encoded.sample, theta)
    chances = known = found.group_classes if of_groups else found.classes
    real = True if of_groups or encoded.real_cases is None else encoded.real_cases[:, None]
    if not of_groups and sample.case_starts is not None:
        pooled = sample.case_weights @ (known * real)
        logs = log_densities(model, sample, theta) + np.log(np.maximum(pooled, 1e-300))
        chances = np.exp(logs - logs.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
    assigned = chances if proportional else np.eye(known.shape[1])[chances.argmax(axis=1)]
    return Assignment(model, theta, sample, of_groups, known, assigned * real)


def error_matrix(joint: Array) -> Array:
    """True by assigned class: P(assigned | true)."""
    return np.asarray(joint / joint.sum(axis=1, keepdims=True))


def _shares(cross: Array) -> Array:
    return np.asarray(np.maximum(cross / cross.sum(axis=(-2, -1), keepdims=True), _LEAST_SHARE))
