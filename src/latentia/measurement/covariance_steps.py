"""M-steps of the covariance structures: minimise sum_k n_k log det S_k + trace(S_k^-1 W_k).

Each structure is a rule for eigenvalues (`fit_spectra`) in a basis that is the identity, each
class's own, or common to all (`fit_matrices`). Every eigenvalue stays at or above the floor.
"""

import math

from latentia.arrays import Cube, Matrix, Vector
from latentia.contracts import DEGENERATE, OK
from latentia.measurement.covariance import EQUAL, IDENTITY, VARYING, CovarianceStructure
from latentia.numerics.kernels import Kernel, helper, invoke
from latentia.numerics.linalg import cholesky, copy, eigen, fill, rotate_rows, rotate_symmetric
from latentia.numerics.records import Record, aligned, view

_SWEEPS = 2


class Spectra(Record):
    """The input (`scatter`, `masses`) and output (`fitted`) of `fit_spectra`."""

    scratch = ("scatter", "fitted", "masses", "volumes")

    volume: int
    shape: int
    orientation: int
    floor: float
    scatter: Matrix
    fitted: Matrix
    masses: Vector
    volumes: Vector
    rule: int  # the address of `fit_spectra`


def new_spectra(structure: CovarianceStructure, n_classes: int, d: int, floor: float) -> Spectra:
    """Scratch for the M-step of this structure."""
    tied = structure.shape not in (IDENTITY, structure.volume)
    return Spectra(
        volume=structure.volume,
        shape=structure.shape,
        orientation=structure.orientation,
        floor=floor,
        scatter=aligned(n_classes, d),
        fitted=aligned(n_classes, d),
        masses=aligned(n_classes),
        volumes=aligned(n_classes),
        rule=(
            _pooled if not tied else _equal_shape if structure.shape == EQUAL else _equal_volume
        ).address,
    )


@helper
def fit_spectra(work: Spectra) -> int:
    """Fit the eigenvalues; DEGENERATE if one is on the floor."""
    invoke(work.rule, work)
    for value in view(work.fitted, 0, work.fitted.size):
        if value <= work.floor * (1 + 1e-6):
            return DEGENERATE
    return OK


@Kernel
def _pooled(work: Spectra) -> int:
    """Averages over columns (spherical), over classes (equal), over both or over neither."""
    scatter, fitted, masses = work.scatter, work.fitted, work.masses
    n_classes, d = scatter.shape
    rows, columns = n_classes if work.volume == EQUAL else 1, d if work.shape == IDENTITY else 1
    for top in range(0, n_classes, rows):
        for left in range(0, d, columns):
            summed = mass = 0.0
            for k in range(top, top + rows):
                for j in range(left, left + columns):
                    summed, mass = summed + scatter[k, j], mass + masses[k]
            for k in range(top, top + rows):
                for j in range(left, left + columns):
                    fitted[k, j] = max(summed / mass, work.floor)
    return OK


@Kernel
def _equal_shape(work: Spectra) -> int:
    """Volume times a common shape. With the least volume set to 1, the floor bounds the shape, and
    the problem is convex in logs with box constraints."""
    scatter, fitted, masses, volumes = work.scatter, work.fitted, work.masses, work.volumes
    n_classes, d = scatter.shape
    shape, whole = fitted[0], 0.0
    fill(volumes, 1.0)
    for mass in masses:
        whole += mass
    for _ in range(1000):
        floored = False
        for j in range(d):
            shape[j] = 0.0
            for k in range(n_classes):
                shape[j] += scatter[k, j] / (volumes[k] * whole)
            floored |= shape[j] <= work.floor
            shape[j] = max(shape[j], work.floor)
        change, least = 0.0, math.inf
        for k in range(n_classes):
            volume = 0.0
            for j in range(d):
                volume += scatter[k, j] / (shape[j] * d * masses[k])
            volume = max(volume, 1.0 if floored else 1e-12)
            change = max(change, abs(volume / volumes[k] - 1))
            volumes[k], least = volume, min(least, volume)
        for k in range(n_classes):
            volumes[k] /= least
        for j in range(d):
            shape[j] = max(shape[j] * least, work.floor)
        if change < 1e-10:
            break
    for k in range(n_classes - 1, -1, -1):
        for j in range(d):
            fitted[k, j] = volumes[k] * shape[j]
    return OK


@helper
def _fill_to_volume(scatter: Vector, log_det: float, floor: float, out: Vector) -> float:
    """Set out = max(floor, scatter / level) with the given log determinant; return the level."""
    level, pinned = 0.0, -1
    while True:
        logs, below = 0.0, 0
        for value in scatter:
            if value < level * floor:
                below += 1
            else:
                logs += math.log(value)
        if below <= pinned or below == len(scatter):
            break
        pinned = below
        level = math.exp((logs + below * math.log(floor) - log_det) / (len(scatter) - below))
    for j in range(len(scatter)):
        out[j] = max(floor, scatter[j] / level)
    return level


@Kernel
def _equal_volume(work: Spectra) -> int:
    """Free shapes with one determinant. At the optimum the classes' levels sum to the total mass,
    which has a closed form off the floor and is found by bisection on it."""
    scatter, fitted, volumes = work.scatter, work.fitted, work.volumes
    n_classes, d = scatter.shape
    whole = volume = largest = 0.0
    for k in range(n_classes):
        logs = 0.0
        for j in range(d):
            scatter[k, j] = max(scatter[k, j], 1e-20 * work.floor)
            logs, largest = logs + math.log(scatter[k, j]), max(largest, scatter[k, j])
        volumes[k] = math.exp(logs / d)
        whole, volume = whole + work.masses[k], volume + volumes[k]
    least = math.inf
    for k in range(n_classes):
        for j in range(d):
            fitted[k, j] = scatter[k, j] / volumes[k] * volume / whole
            least = min(least, fitted[k, j])
    low, high = d * math.log(work.floor), d * math.log(work.floor + n_classes * largest / whole)
    for _ in range(60 if least < work.floor else 0):
        levels, middle = 0.0, (low + high) / 2
        for k in range(n_classes):
            levels += _fill_to_volume(scatter[k], middle, work.floor, fitted[k])
        low, high = (middle, high) if levels > whole else (low, middle)
    return OK


class Matrices(Record):
    """`fit_matrices` reads `scatter` and `spectra.masses`, and rewrites `covariances`."""

    scratch = ("scatter", "covariances", "bases", "spare")

    spectra: Spectra
    scatter: Cube
    covariances: Cube
    bases: Cube
    spare: Matrix
    step: int  # the address of the kernel for this orientation


def new_matrices(structure: CovarianceStructure, n_classes: int, d: int, floor: float) -> Matrices:
    """Scratch for the M-step of this structure."""
    free = structure.volume == structure.shape == structure.orientation
    step = _free if free else _own_bases if structure.orientation == VARYING else _common_basis
    scatter, covariances, bases = aligned(3, n_classes, d, d)
    return Matrices(
        spectra=new_spectra(structure, n_classes, d, floor),
        scatter=scatter,
        covariances=covariances,
        bases=bases,
        spare=aligned(d, d),
        step=step.address,
    )


@helper
def fit_matrices(work: Matrices) -> int:
    """Improve `work.covariances`, using up the scatter; DEGENERATE if one is on the floor."""
    flags: int = invoke(work.step, work)
    return flags


@helper
def _assemble(basis: Matrix, spectrum: Vector, out: Matrix) -> None:
    for i in range(len(out)):
        for j in range(i + 1):
            value = 0.0
            for m in range(len(out)):
                value += basis[m, i] * spectrum[m] * basis[m, j]
            out[i, j] = out[j, i] = value


@Kernel
def _free(work: Matrices) -> int:
    """EEE and VVV: the scatter over the mass, with eigenvalues needed only near the floor."""
    spectra, spare = work.spectra, work.spare
    n_classes, d, _ = work.scatter.shape
    pooled, flags = n_classes if spectra.volume == EQUAL else 1, OK
    for top in range(0, n_classes, pooled):
        out, mass = work.covariances[top], 0.0
        for k in range(top, top + pooled):
            mass += spectra.masses[k]
        flat = view(out, 0, d * d)
        fill(flat, 0.0)
        for k in range(top, top + pooled):
            scatter = view(work.scatter[k], 0, d * d)
            for i in range(d * d):
                flat[i] += scatter[i] * (1 / mass)
        copy(flat, view(spare, 0, d * d))
        for i in range(d):
            spare[i, i] -= spectra.floor
        if not cholesky(spare, d):
            eigen(out, spare)
            for i in range(d):
                spectra.fitted[0, i] = max(out[i, i], spectra.floor)
            _assemble(spare, spectra.fitted[0], out)
            flags = DEGENERATE
        for k in range(top + 1, top + pooled):
            copy(flat, view(work.covariances, k * d * d, d * d))
    return flags


@helper
def _fit_diagonals(work: Matrices) -> int:
    for k in range(len(work.scatter)):
        for j in range(len(work.spare)):
            work.spectra.scatter[k, j] = max(work.scatter[k, j, j], 0.0)
    return fit_spectra(work.spectra)


@Kernel
def _own_bases(work: Matrices) -> int:
    """EEV, VEV and EVV: the rule on each scatter's sorted eigenvalues."""
    for k in range(len(work.scatter)):
        eigen(work.scatter[k], work.bases[k])
    flags = _fit_diagonals(work)
    for k in range(len(work.scatter)):
        _assemble(work.bases[k], work.spectra.fitted[k], work.covariances[k])
    return flags


@helper
def _change_basis(a: Matrix, basis: Matrix, spare: Matrix) -> None:
    for source, target in ((a, spare), (spare, a)):
        for i in range(len(a)):
            for j in range(len(a)):
                value = 0.0
                for m in range(len(a)):
                    value += basis[i, m] * source[j, m]
                target[i, j] = value


@Kernel
def _common_basis(work: Matrices) -> int:
    """VEE, EVE and VVE: from the present basis, alternate the rule with exact plane rotations."""
    scatter, basis, spare, fitted = work.scatter, work.bases[0], work.spare, work.spectra.fitted
    n_classes, d, _ = scatter.shape
    for i in range(d):
        for j in range(d):
            spare[i, j] = 0.0
            for k in range(n_classes):  # irrational weights keep the blend's eigenvalues apart
                spare[i, j] += math.sqrt(k + 2.0) * work.covariances[k, i, j]
    eigen(spare, basis)
    for k in range(n_classes):
        _change_basis(scatter[k], basis, spare)
    flags = _fit_diagonals(work)
    for _ in range(_SWEEPS):
        for i in range(d):
            for j in range(i + 1, d):
                along = across = 0.0
                for k in range(n_classes):
                    contrast = 1 / fitted[k, j] - 1 / fitted[k, i]
                    along += contrast * (scatter[k, i, i] - scatter[k, j, j])
                    across += contrast * 2 * scatter[k, i, j]
                angle = math.atan2(across, along) / 2
                cosine, sine = math.cos(angle), math.sin(angle)
                rotate_rows(basis, i, j, cosine, sine)
                for k in range(n_classes):
                    rotate_symmetric(scatter[k], i, j, cosine, sine)
        flags = _fit_diagonals(work)
    for k in range(n_classes):
        _assemble(basis, fitted[k], work.covariances[k])
    return flags
