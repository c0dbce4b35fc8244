"""Small operations on the list of clusters, for the kernels that change it."""

import math

from latentia.arrays import Matrix, Vector
from latentia.numerics.kernels import helper
from latentia.numerics.linalg import cholesky
from latentia.pitman_yor.chain import Chain
from latentia.pitman_yor.variates import gamma, normal


@helper
def opening_weight(chain: Chain, n_clusters: int) -> float:
    """The urn's weight on a new cluster beside so many others."""
    return float(chain.process[1] + (n_clusters - 1) * chain.process[0])


@helper
def draw_from_prior(chain: Chain, k: int) -> None:
    """Give an empty cluster a location, and spreads if they vary."""
    for j in range(chain.q):
        chain.locations[k, j] = math.sqrt(chain.location_variances[j]) * normal(chain)
    for j in range(chain.n_continuous * chain.varying):
        chain.spreads[k, j] = math.sqrt(chain.variance_scale / gamma(chain, chain.variance_shape))


@helper
def relabel(chain: Chain, old: int, new: int) -> None:
    """Give all members of one cluster another label."""
    labels = chain.labels
    for i in range(chain.n):
        labels[i] = new if labels[i] == old else labels[i]


@helper
def swap_rows(array: Matrix, first: int, second: int) -> None:
    """Exchange two rows."""
    for j in range(array.shape[1]):
        array[first, j], array[second, j] = array[second, j], array[first, j]


@helper
def swap_parameters(chain: Chain, first: int, second: int) -> None:
    """Exchange the locations and spreads in two places."""
    swap_rows(chain.locations, first, second)
    swap_rows(chain.spreads, first * chain.varying, second * chain.varying)


@helper
def close(chain: Chain, empty: int) -> int:
    """Exchange an empty cluster with the last, drop it, and return the new number of clusters."""
    last = int(chain.n_clusters[0]) - 1
    if empty != last:
        relabel(chain, last, empty)
        swap_parameters(chain, last, empty)
    chain.sizes[empty] = chain.sizes[last]
    chain.sizes[last] = 0
    chain.n_clusters[0] = last
    return last


@helper
def location_posterior(chain: Chain, k: int, weight: float, sums: Vector, solved: Vector) -> float:
    """The log Bayes factor of a free location against zero, for rows with this summed weight and
    these weighted sums, under the spreads of cluster `k`.

    Leaves the Cholesky factor F of the location's posterior precision in `chain.square`, and F'
    times its posterior mean in `solved`.
    """
    square, spread, q = chain.square, chain.spreads[k * chain.varying], chain.q
    for j in range(q):
        solved[j] = 0.0
        for m in range(q):
            precision = chain.precision[j, m] / (spread[j] * spread[m])
            square[j, m] = weight * precision
            solved[j] += precision * sums[m]
        square[j, j] += 1 / chain.location_variances[j]
    cholesky(square, q)
    evidence = 0.0
    for j in range(q):
        for m in range(j):
            solved[j] -= square[j, m] * solved[m]
        solved[j] /= square[j, j]
        shrinkage = square[j, j] * square[j, j] * chain.location_variances[j]
        evidence += (solved[j] * solved[j] - math.log(shrinkage)) / 2
    return evidence
