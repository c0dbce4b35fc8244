"""A pass of the Gaussian kernels against the textbook E-step, case by case."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from latentia.data.numbers import Measure
from latentia.data.sample import Sample
from latentia.engine.batch import NO_DETAILS, Batch
from latentia.engine.model import Model
from latentia.engine.passes import evaluate
from latentia.measurement.covariance import CovarianceStructure
from latentia.measurement.gaussian import Gaussian
from latentia.structure.independent import Independent


def e_step(values, weights, means, matrices):
    """With equal shares: the log-likelihood, and per class the mass, and the expected sums and
    cross-products of the deviations."""
    shape = (len(values), *means.shape)
    logs, filled, unknown = np.zeros(shape[:2]), np.zeros(shape), np.zeros((*shape, shape[2]))
    for i, row in enumerate(values):
        seen = ~np.isnan(row)
        inner, across = matrices[:, seen][:, :, seen], matrices[:, :, seen]
        deviations = (row - means)[:, seen, None]
        solved = np.linalg.solve(inner, deviations)
        distances = (deviations * solved).sum(axis=(1, 2))
        logs[i] = -(distances + np.linalg.slogdet(2 * np.pi * inner)[1]) / 2 - np.log(len(means))
        filled[i] = (across @ solved)[..., 0]
        unknown[i] = matrices - across @ np.linalg.solve(inner, across.mT)
    totals = logsumexp(logs, axis=1)
    shares = np.exp(logs - totals[:, None]) * (weights * ~np.isnan(values).all(axis=1))[:, None]
    products = np.einsum("ik,ikab->kab", shares, filled[..., None] * filled[:, :, None] + unknown)
    return weights @ totals, shares.sum(axis=0), np.einsum("ik,ika->ka", shares, filled), products


@pytest.mark.parametrize("code", ["VVI", "VVV", "EEE"])
@pytest.mark.parametrize("rough", [False, True])
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    n=st.sampled_from([1, 15, 33, 257, 300]),
    d=st.sampled_from([1, 2, 5, 10, 11, 13, 37]),
    n_classes=st.sampled_from([1, 3, 4, 5, 9]),
    apart=st.sampled_from([0.2, 5.0]),
    missing=st.sampled_from([0, 0, 0.1, 0.6]),
)
def test_a_pass_is_the_textbook_e_step(code, rough, n, d, n_classes, apart, missing):
    """Far apart, most cases have no weight in a class, and wide data leave them out."""
    if rough:
        d, missing = max(d, 10), 0
    rng = np.random.default_rng([n, d, n_classes])
    means, roots = apart * rng.normal(size=(n_classes, d)), rng.normal(size=(n_classes, d, 3 * d))
    matrices = (roots @ roots.mT / (3 * d))[np.arange(n_classes) * (code != "EEE")]
    matrices *= np.eye(d) if code == "VVI" else 1
    values, weights = means[rng.integers(n_classes, size=n)], rng.uniform(0.1, 3, n)
    values = np.where(rng.random((n, d)) < missing, np.nan, values + rng.normal(size=(n, d)))
    columns = tuple(Measure(f"x{j}", 0.0, 1.0) for j in range(d))
    block = Gaussian(columns, n_classes, CovarianceStructure.named(code))
    model = Model((block,), Independent(n_classes))
    sample = Sample(weights, {own.name: x for own, x in zip(columns, values.T, strict=True)})
    spreads = np.diagonal(matrices, axis1=1, axis2=2) if code == "VVI" else matrices
    batch = Batch(model, sample)
    space = batch.workspace(1, rough=rough)
    for shift in (1, 0):  # nothing may be left over from an earlier pass
        space.theta[:] = np.r_[
            means.ravel() + shift, spreads.ravel(), model.structure.from_shares(np.ones(n_classes))
        ]
        evaluate(space, NO_DETAILS)

    value, masses, sums, products = e_step(values, weights, means, matrices)
    stats, tolerance = space.stats[: block.n_stats], 3e-4 if rough else 1e-10
    assert space.log_likelihood[0] == pytest.approx(value, rel=tolerance / 30, abs=1e-12)
    assert not rough or space.log_likelihood[0] != pytest.approx(value, rel=1e-14)
    if code == "VVI":  # its statistics count the observed cells alone
        counts, found_sums, squares = stats.reshape(3, n_classes, d)
        found = [found_sums, squares + (masses[:, None] - counts) * spreads]
        expected = [sums, np.diagonal(products, axis1=1, axis2=2)]
    else:
        found = [stats[:n_classes], *block.unpack(stats[n_classes:])]
        expected = [masses, sums, np.tril(products)]
        if code == "EEE":
            found[2], expected[2] = found[2].sum(axis=0), expected[2].sum(axis=0)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance * n**0.5)
