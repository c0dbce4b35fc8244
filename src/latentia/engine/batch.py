"""A model bound to data in memory, ready for passes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from latentia.arrays import Array
from latentia.contracts import TILE, Block, Call, Chunk
from latentia.data.sample import Sample
from latentia.engine.model import Model
from latentia.engine.passes import Details, Slot, Workspace, evaluate
from latentia.engine.threads import share
from latentia.errors import FitError
from latentia.numerics.lanes import QUAD, WIDTH, padded
from latentia.numerics.records import Record, aligned, with_room

BATCH = 32_768
"""Samples are cut into batches of at most about this many cases, whatever the thread count."""

_WORTH_ROUGH = 4e6  # starts x cases x parameters
_NO_INTS, _NO_VECTOR, _NO_MATRIX = np.zeros(0, np.int64), np.zeros(0), np.zeros((0, 0))


def details(**wanted: Array) -> Details:
    """The record that asks a pass for the named arrays, or else for the statistics."""
    matrices = ("log_densities", "posteriors", "unit_posteriors", "chunk_stats")
    nothing = {"unit_log_likelihoods": _NO_VECTOR, "places": _NO_INTS}
    return Details(
        **{**dict.fromkeys(matrices, _NO_MATRIX), **nothing, **wanted},
        statistics=not wanted or "chunk_stats" in wanted,
    )


NO_DETAILS = details()


class Source(Protocol):
    """Data that passes can be made over: in memory here, or spread over a cluster."""

    def evaluate(self, thetas: Array, curvature: bool = True) -> tuple[Array, Array]:
        """The log-likelihood (-inf where invalid) and the statistics at each row of `thetas`."""


class Batch:
    """A sample small enough for one thread to pass over at a time.

    With `by_unit`, each unit is a chunk of its own, so that its statistics can be read off.
    """

    def __init__(self, model: Model, sample: Sample, by_unit: bool = False) -> None:
        self.model, self.sample = model, sample
        self._chunk_starts = np.arange(sample.n_units + 1) if by_unit else sample.split(TILE)
        starts = sample.case_starts
        bounds = self._chunk_starts if starts is None else starts[self._chunk_starts]
        self._span = int((bounds[1:] - bounds[:-1]).max())
        self._data = [part.bind(sample, self._span) for part in model.parts]
        self._weights = with_room(sample.weights)
        self._repeats = _NO_VECTOR if sample.repeats is None else with_room(sample.repeats)
        self._spaces: dict[tuple[int, bool, bool, bool], Workspace] = {}
        self._forks: list[Record] = []

    @cached_property
    def _rough(self) -> list[Record | None]:
        return [part.rough(data) for part, data in zip(self.model.parts, self._data, strict=True)]

    def goes_rough(self, n_starts: int) -> bool:
        """Whether that many starts are better begun in single precision."""
        work = n_starts * self.sample.n_cases * self.model.size
        return n_starts > 1 and work > _WORTH_ROUGH and any(self._rough)

    def workspace(
        self, thread: int, curvature: bool = True, logs: bool = False, rough: bool = False
    ) -> Workspace:
        """That thread's scratch, valid while this batch lives. With `logs`, blocks never write
        plain densities; with `rough`, those that can work in single precision."""
        key = (thread, curvature, logs, rough)
        if key not in self._spaces:
            self._spaces[key] = (
                self._roughened(self.workspace(thread, curvature, logs), thread > 0)
                if rough
                else self._new_workspace(thread > 0, curvature, logs)
            )
        return self._spaces[key]

    def _roughened(self, space: Workspace, fork: bool) -> Workspace:
        """A thread makes one pass at a time, so its two precisions share all that they can."""
        slots = [
            slot if data is None else self._slot(i, data, slot.call, fork)
            for i, (slot, data) in enumerate(zip(space.slots, self._rough, strict=True))
        ]
        fields: dict[str, Any] = vars(space) | {"slots": tuple(slots)}
        return Workspace(**fields)

    def _slot(self, i: int, data: Record, call: Call, fork: bool) -> Slot:
        part = self.model.parts[i]
        block = part if isinstance(part, Block) else None
        data, kernels = data.fork() if fork else data, part.kernels(data)
        self._forks.append(data)
        wanted = ("prepare", "visit") if i in self.model.held else kernels._fields
        addresses = {
            step: kernel.address if kernel and step in wanted else 0
            for step, kernel in zip(kernels._fields, kernels, strict=True)
        }
        return Slot(
            data=data.address,
            call=call,
            n_classes=part.n_classes,
            on_units=block is not None and block.on_units,
            softness=block.softness if block else 0.0,
            start_rounds=block.start_rounds if block else 0,
            **addresses,
        )

    def _new_workspace(self, fork: bool, curvature: bool, logs: bool) -> Workspace:
        model, room = self.model, padded(self._span)
        n_groups, starts = model.structure.n_group_classes, self.sample.case_starts
        theta, stats = aligned(model.size), aligned(model.n_stats)
        chunk = Chunk(
            values=aligned(model.n_classes + QUAD, room),
            offset=aligned(room),
            unit_values=aligned(n_groups + QUAD, room),
            log_likelihood=aligned(room),
            first_unit=0, n_units=0, first_case=0, n_cases=0,
            weights=self._weights,
            repeats=self._repeats,
            case_starts=_NO_INTS if starts is None else starts,
        )  # fmt: skip
        slots = []
        for i, part in enumerate(model.parts):
            on_units = isinstance(part, Block) and part.on_units
            call = Call(
                theta=theta[model.theta_spans[i]],
                stats=stats[model.stats_spans[i]],
                values=chunk.unit_values if on_units else chunk.values,
                first=0, count=0, column=0, starting=0,
                alone=len(model.blocks) == 1 and not logs,
                curvature=curvature,
            )  # fmt: skip
            slots.append(self._slot(i, self._data[i], call, fork))
        return Workspace(
            theta=theta,
            stats=stats,
            log_likelihood=np.zeros(1),
            signature=np.zeros(WIDTH),
            slots=tuple(slots),
            chunk=chunk,
            chunk_starts=self._chunk_starts,
            n_group_classes=n_groups,
        )

    def run(
        self, theta: Array, thread: int = 0, curvature: bool = True, wanted: Details = NO_DETAILS
    ) -> Workspace:
        """Make one pass; the results stand in the workspace until that thread's next one."""
        space = self.workspace(thread, curvature)
        space.theta[:] = theta
        evaluate(space, wanted)
        return space

    def report(self, theta: Array, wanted: Details) -> None:
        """Make one pass that fills `wanted`."""
        space = self.workspace(0, curvature=False, logs=len(wanted.log_densities) > 0)
        space.theta[:] = theta
        if evaluate(space, wanted):
            raise FitError(
                "The likelihood is not finite for these data; look for extremely large values."
            )


def batch_slices(sample: Sample, size: int = BATCH) -> list[slice]:
    """Runs of whole units; an even number of like size when there are several."""
    count = 1 if sample.n_cases <= size else 2 * -(-sample.n_cases // (2 * size))
    return [slice(*pair) for pair in pairwise(sample.split(-(-sample.n_cases // count)))]


class LocalSource:
    """A sample in this process, passed over by `threads` threads; if `whole`, as one batch."""

    def __init__(self, model: Model, sample: Sample, threads: int = 1, whole: bool = False) -> None:
        self.model, self.sample, self.threads, self._whole = model, sample, threads, whole

    @cached_property
    def batches(self) -> list[Batch]:
        """The sample in pieces that do not depend on the thread count."""
        n_cases = self.sample.n_cases
        size = min(BATCH, n_cases - 1) if n_cases * self.model.size > _WORTH_TWO else BATCH
        slices = [] if self._whole else batch_slices(self.sample, size)
        if len(slices) <= 1:
            return [Batch(self.model, self.sample)]
        return share(lambda own, _: Batch(self.model, self.sample.take(own)), slices, self.threads)

    def evaluate(self, thetas: Array, curvature: bool = True) -> tuple[Array, Array]:
        """The log-likelihood (-inf where invalid) and the statistics at each row of `thetas`."""

        def one(task: tuple[int, Batch], thread: int) -> Array:
            # At one point, no two threads meet in a batch, so its first workspace serves any.
            space = task[1].run(thetas[task[0]], thread * (len(thetas) > 1), curvature)
            return np.concatenate([space.log_likelihood, space.stats])

        sums = np.empty((len(thetas), 1 + self.model.n_stats))
        at_once = max(1, _RESULTS_AT_ONCE // (len(self.batches) * sums.shape[1]))
        threads = self.threads if self.sample.n_cases > _WORTH_A_THREAD else 1
        for first in range(0, len(thetas), at_once):
            rows = range(first, min(first + at_once, len(thetas)))
            results = share(one, [(row, batch) for row in rows for batch in self.batches], threads)
            sums[first : rows.stop] = np.reshape(results, (len(rows), len(self.batches), -1)).sum(1)
        return sums[:, 0], sums[:, 1:]

    def unit_log_likelihoods(self, theta: Array) -> Array | None:
        """Each unit's own, unweighted; None if `theta` is invalid."""
        found = [np.empty(batch.sample.n_units) for batch in self.batches]

        def one(index: int, _: int) -> float:
            wanted = details(unit_log_likelihoods=found[index])
            return float(self.batches[index].run(theta, wanted=wanted).log_likelihood[0])

        valid = np.isfinite(share(one, range(len(found)), self.threads)).all()
        return np.concatenate(found) if valid else None


_RESULTS_AT_ONCE = 4_000_000
_WORTH_A_THREAD = 4_000
_WORTH_TWO = 4e6  # cases x parameters, from which on a pass is made in two batches at least


@dataclass(frozen=True)
class Posteriors:
    """What a model says about each case and unit of a sample."""

    classes: Array
    """Cases by classes."""
    group_classes: Array
    """Units by group classes."""
    log_likelihoods: Array
    """Per unit, unweighted."""


def posteriors(model: Model, sample: Sample, theta: Array, threads: int = 1) -> Posteriors:
    """Posterior probabilities of every case and unit, whatever its weight."""
    plain, bounds = sample.unweighted(), sample.case_bounds
    found = Posteriors(
        np.empty((sample.n_cases, model.n_classes)),
        np.ones((sample.n_units, model.structure.n_group_classes)),
        np.empty(sample.n_units),
    )

    def one(units: slice, _: int) -> None:
        wanted = details(
            posteriors=found.classes[bounds[units.start] : bounds[units.stop]],
            unit_posteriors=(
                _NO_MATRIX if sample.case_starts is None else found.group_classes[units]
            ),
            unit_log_likelihoods=found.log_likelihoods[units],
        )
        Batch(model, plain.take(units)).report(theta, wanted)

    if sample.n_units:
        share(one, batch_slices(sample), threads)
    return found


def log_densities(model: Model, sample: Sample, theta: Array) -> Array:
    """Cases by classes: the log density of each case's answers in each class."""
    found, bounds = np.empty((sample.n_cases, model.n_classes)), sample.case_bounds
    for units in batch_slices(sample):
        wanted = details(log_densities=found[bounds[units.start] : bounds[units.stop]])
        Batch(model, sample.take(units)).report(theta, wanted)
    return found


def unit_statistics(model: Model, sample: Sample, theta: Array) -> Iterator[tuple[slice, Array]]:
    """Runs of units with each one's unweighted statistics at `model.score_stats`."""
    places = model.score_stats
    for units in batch_slices(sample, max(TILE, _RESULTS_AT_ONCE // len(places))):
        part = sample.take(units)
        stats = np.empty((part.n_units, len(places)))
        batch = Batch(model, part.with_weights(np.ones(part.n_units)), by_unit=True)
        batch.report(theta, details(chunk_stats=stats, places=places))
        yield units, stats
