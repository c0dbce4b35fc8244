"""The compiled pass: densities, posteriors and statistics, one cache-sized chunk at a time."""

import math

from latentia.arrays import Codes, Ints, Matrix, Places, Vector
from latentia.contracts import FAILED, PLAIN, TILE, Call, Chunk
from latentia.numerics.kernels import Kernel, helper, invoke
from latentia.numerics.lanes import WIDTH, exp, head, load, maximum, splat, store, total
from latentia.numerics.linalg import copy, fill
from latentia.numerics.records import Record


class Slot(Record):
    """One part's data and the addresses of its kernels, 0 for a step that it does not take."""

    data: int
    call: Call
    prepare: int
    visit: int
    maximise: int
    gather: int
    collect: int
    n_classes: int
    on_units: int
    softness: float
    start_rounds: int


class Workspace(Record):
    """All that one thread needs for passes over one batch."""

    theta: Vector
    stats: Vector
    log_likelihood: Vector  # one element
    signature: Vector  # its parts from every 16th unit: close only where the fits are the same
    slots: tuple[Slot, ...]  # the blocks, then the structure
    chunk: Chunk
    chunk_starts: Ints  # each chunk's first unit, then the number of units
    n_group_classes: int


class Details(Record):
    """What a pass reports about each case and unit; an array without rows is not wanted."""

    log_densities: Matrix
    posteriors: Matrix
    unit_posteriors: Matrix
    unit_log_likelihoods: Vector
    chunk_stats: Matrix  # each chunk's own statistics at `places`
    places: Ints
    statistics: int  # when 0, the blocks gather none


@helper
def take_step(kernel: int, slot: Slot) -> int:
    """The flags from one of a part's kernels, if it has that one."""
    return invoke(kernel, slot.data, slot.call) if kernel else 0


@helper
def _prepare(space: Workspace) -> int:
    flags = 0
    fill(space.stats, 0.0)
    for slot in space.slots:
        flags |= take_step(slot.prepare, slot)
    return flags


@helper
def maximise(space: Workspace) -> int:
    """Every part's M-step, from the statistics of the last pass."""
    flags = 0
    for slot in space.slots:
        flags |= take_step(slot.maximise, slot)
    return flags


@helper
def _open_chunk(space: Workspace, index: int) -> None:
    chunk = space.chunk
    first, end = space.chunk_starts[index], space.chunk_starts[index + 1]
    chunk.first_unit, chunk.n_units = first, end - first
    if len(chunk.case_starts):
        first, end = chunk.case_starts[first], chunk.case_starts[end]
    chunk.first_case, chunk.n_cases = first, end - first


@helper
def _over_tiles(kernel: int, slot: Slot, chunk: Chunk) -> None:
    call = slot.call
    first = chunk.first_unit if slot.on_units else chunk.first_case
    count = chunk.n_units if slot.on_units else chunk.n_cases
    for column in range(0, count, TILE):
        call.first, call.count, call.column = first + column, min(TILE, count - column), column
        invoke(kernel, slot.data, call)


@helper
def _clear(values: Matrix, rows: int, count: int) -> None:
    for k in range(rows):
        for i in range(0, count, WIDTH):
            store(values, k, i, splat(0.0))


@helper
def _exponentiate(chunk: Chunk, n_classes: int) -> None:
    """Turn log densities into densities relative to each case's largest."""
    values, offset = chunk.values, chunk.offset
    for i in range(0, chunk.n_cases, WIDTH):
        peak = load(values, 0, i)
        for k in range(1, n_classes):
            peak = maximum(peak, load(values, k, i))
        store(offset, i, peak)
        for k in range(n_classes):
            store(values, k, i, exp(load(values, k, i) - peak))


@helper
def _collect(space: Workspace) -> None:
    for slot in space.slots:
        take_step(slot.collect, slot)


@helper
def _report(values: Matrix, first: int, count: int, out: Matrix) -> None:
    if len(out):
        for i in range(count):
            for k in range(out.shape[1]):
                out[first + i, k] = values[k, i]


@helper
def _report_units(space: Workspace, index: int, details: Details) -> None:
    chunk = space.chunk
    _report(chunk.unit_values, chunk.first_unit, chunk.n_units, details.unit_posteriors)
    if len(details.unit_log_likelihoods):
        for i in range(chunk.n_units):
            details.unit_log_likelihoods[chunk.first_unit + i] = chunk.log_likelihood[i]
    if len(details.chunk_stats):
        _collect(space)
        stats, places, out = space.stats, details.places, details.chunk_stats
        for i in range(len(places)):
            out[index, i], stats[places[i]] = stats[places[i]], 0.0


@Kernel
def evaluate(space: Workspace, details: Details) -> int:
    """One pass at `space.theta`, leaving the statistics and the log-likelihood in `space`."""
    flags = _prepare(space)
    space.log_likelihood[0] = -math.inf
    if flags & FAILED:
        return FAILED
    slots, chunk = space.slots, space.chunk
    n_blocks = len(slots) - 1
    structure = slots[n_blocks]
    if flags & PLAIN:
        fill(chunk.offset, 0.0)
    summed = splat(0.0)
    for index in range(len(space.chunk_starts) - 1):
        _open_chunk(space, index)
        if not flags & PLAIN:
            _clear(chunk.values, structure.n_classes, chunk.n_cases)
        if len(chunk.case_starts):
            _clear(chunk.unit_values, space.n_group_classes, chunk.n_units)
        for b in range(n_blocks):
            _over_tiles(slots[b].visit, slots[b], chunk)
        _report(chunk.values, chunk.first_case, chunk.n_cases, details.log_densities)
        if not flags & PLAIN:
            _exponentiate(chunk, structure.n_classes)
        invoke(structure.visit, structure.data, structure.call, chunk)
        for i in range(0, chunk.n_units, WIDTH):
            weighted = load(chunk.weights, chunk.first_unit + i) * load(chunk.log_likelihood, i)
            summed += head(weighted, chunk.n_units - i)
        _report(chunk.values, chunk.first_case, chunk.n_cases, details.posteriors)
        for b in range(n_blocks):
            if slots[b].gather and details.statistics:
                _over_tiles(slots[b].gather, slots[b], chunk)
        _report_units(space, index, details)
    _collect(space)
    if not math.isfinite(total(summed)):
        return FAILED
    space.log_likelihood[0] = total(summed)
    store(space.signature, 0, summed)
    return 0


@helper
def _fit_block(space: Workspace, slot: Slot, labels: Places, weights: Vector) -> int:
    """Gather and maximise one block with each case given to its labelled class."""
    chunk, call, values = space.chunk, slot.call, space.chunk.values
    fill(call.stats, 0.0)
    if take_step(slot.prepare, slot) & FAILED:
        return FAILED
    for index in range(len(space.chunk_starts) - 1):
        _open_chunk(space, index)
        for k in range(slot.n_classes):
            for i in range(0, chunk.n_cases, WIDTH):
                spread = load(weights, chunk.first_case + i) * (slot.softness / slot.n_classes)
                store(values, k, i, head(spread, chunk.n_cases - i))
        for i in range(chunk.n_cases):
            case = chunk.first_case + i
            values[labels[case], i] += (1 - slot.softness) * weights[case]
        _over_tiles(slot.gather, slot, chunk)
    take_step(slot.collect, slot)
    call.starting = 1
    flags = take_step(slot.maximise, slot)
    call.starting = 0
    return flags


class Partitions(Record):
    """Starting partitions of the cases, and the `theta` that each one leads to."""

    labels: Codes
    weights: Vector
    thetas: Matrix


@Kernel
def fit_partition(space: Workspace, partitions: Partitions, start: int) -> int:
    """Move the blocks of `thetas[start]` to its partition, or to NaN where that fails."""
    theta, flags = partitions.thetas[start], 0
    copy(theta, space.theta)
    for slot in space.slots:
        if slot.gather and not slot.on_units:
            for _ in range(slot.start_rounds):
                flags |= _fit_block(space, slot, partitions.labels[start], partitions.weights)
    copy(space.theta, theta)
    if flags & FAILED:
        fill(theta, math.nan)
    return 0
