"""Small dense linear algebra for kernels, where a LAPACK call would cost more than the work."""

import math

from latentia.arrays import Matrix, Vector
from latentia.numerics.kernels import helper
from latentia.numerics.lanes import QUAD, load, load_quad, splat, store, total, width_of


@helper
def copy(source: Vector, target: Vector) -> None:
    """Copy into the front of `target`."""
    for i in range(len(source)):
        target[i] = source[i]


@helper
def fill(target: Vector, value: float) -> None:
    """Set every element."""
    for i in range(len(target)):
        target[i] = value


@helper
def dot(a: Matrix, i: int, at_a: int, b: Matrix, j: int, at_b: int, count: int) -> float:
    """Sum of a[i, at_a:] * b[j, at_b:] over `count` places, rounded up to whole vectors."""
    summed = splat(a.dtype.type(0))
    for place in range(0, count, width_of(a)):
        summed += load(a, i, at_a + place) * load(b, j, at_b + place)
    return float(total(summed))


@helper
def row_sum(a: Matrix, i: int, at: int, count: int) -> float:
    """Sum of a[i, at:] over `count` places, rounded up to whole vectors."""
    summed = splat(a.dtype.type(0))
    for place in range(0, count, width_of(a)):
        summed += load(a, i, at + place)
    return float(total(summed))


@helper
def cholesky(a: Matrix, size: int) -> bool:
    """Overwrite the leading lower triangle with its Cholesky factor; False if there is none."""
    for j in range(size):
        row = a[j]
        for i in range(j, size - QUAD + 1, QUAD):  # four sums at once wait less for one another
            w, x, y, z = a[i, j], a[i + 1, j], a[i + 2, j], a[i + 3, j]
            for m in range(j):
                w, x = w - a[i, m] * row[m], x - a[i + 1, m] * row[m]
                y, z = y - a[i + 2, m] * row[m], z - a[i + 3, m] * row[m]
            a[i, j], a[i + 1, j], a[i + 2, j], a[i + 3, j] = w, x, y, z
        for i in range(size - (size - j) % QUAD, size):
            value = a[i, j]
            for m in range(j):
                value -= a[i, m] * row[m]
            a[i, j] = value
        if not row[j] > 0:
            return False
        row[j] = root = math.sqrt(row[j])
        for i in range(j + 1, size):
            a[i, j] /= root
    return True


@helper
def invert_lower(a: Matrix, size: int) -> None:
    """Invert the leading lower triangle in place."""
    for i in range(size):
        row = a[i]
        for m in range(i):
            factor, row[m] = row[m], 0.0
            for j in range(0, m + 2 - QUAD, QUAD):
                store(row, j, load_quad(row, j) - factor * load_quad(a, m, j))
            for j in range(m + 1 - (m + 1) % QUAD, m + 1):
                row[j] -= factor * a[m, j]
        row[i] = inverse = 1 / row[i]
        for j in range(i):
            row[j] *= inverse


@helper
def lower_gram(lower: Matrix, size: int, out: Matrix) -> None:
    """Write L'L for a lower triangle L: the inverse of a matrix from its inverted factor."""
    for i in range(size):
        for j in range(i + 1):
            value = 0.0
            for m in range(i, size):
                value += lower[m, i] * lower[m, j]
            out[i, j] = out[j, i] = value


@helper
def newton_direction(curvature: Matrix, gradient: Vector) -> bool:
    """Overwrite `gradient` with curvature^-1 gradient, reading and destroying the lower triangle.

    A faint ridge keeps directions without information where they are.
    """
    size = len(gradient)
    for i in range(size):
        curvature[i, i] += 1e-10 * curvature[i, i] + 1e-10
    if not cholesky(curvature, size):
        return False
    for i in range(size):
        for j in range(i):
            gradient[i] -= curvature[i, j] * gradient[j]
        gradient[i] /= curvature[i, i]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            gradient[i] -= curvature[j, i] * gradient[j]
        gradient[i] /= curvature[i, i]
    return True


@helper
def rotate_rows(a: Matrix, i: int, j: int, cosine: float, sine: float) -> None:
    """Turn rows i and j in their plane."""
    for m in range(a.shape[1]):
        first, second = a[i, m], a[j, m]
        a[i, m], a[j, m] = cosine * first + sine * second, cosine * second - sine * first


@helper
def rotate_symmetric(a: Matrix, i: int, j: int, cosine: float, sine: float) -> None:
    """Express a symmetric matrix in the basis whose axes i and j have been turned."""
    rotate_rows(a, i, j, cosine, sine)
    first = cosine * a[i, i] + sine * a[i, j]
    cross = cosine * a[i, j] - sine * a[i, i]
    second = cosine * a[j, j] - sine * a[j, i]
    a[i, i], a[i, j], a[j, i], a[j, j] = first, cross, cross, second
    for m in range(len(a)):
        a[m, i], a[m, j] = a[i, m], a[j, m]


@helper
def eigen(a: Matrix, vectors: Matrix) -> None:
    """Jacobi's method: leave ascending eigenvalues on the diagonal and eigenvectors as rows."""
    size = len(a)
    for i in range(size):
        for j in range(size):
            vectors[i, j] = i == j
    for _ in range(60):
        settled = True
        for i in range(size):
            for j in range(i + 1, size):
                if a[i, j] * a[i, j] > 1e-28 * abs(a[i, i] * a[j, j]) + 1e-200:
                    settled = False
                    ratio = (a[i, i] - a[j, j]) / (2 * a[i, j])
                    tangent = math.copysign(1 / (abs(ratio) + math.sqrt(1 + ratio * ratio)), ratio)
                    cosine = 1 / math.sqrt(1 + tangent * tangent)
                    rotate_symmetric(a, i, j, cosine, tangent * cosine)
                    rotate_rows(vectors, i, j, cosine, tangent * cosine)
                    a[i, j] = a[j, i] = 0.0
        if settled:
            break
    for i in range(size):
        for j in range(i + 1, size):
            if a[j, j] < a[i, i]:
                a[i, i], a[j, j] = a[j, j], a[i, i]
                rotate_rows(vectors, i, j, 0.0, 1.0)
