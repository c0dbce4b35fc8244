"""The laws that every block obeys under every structure, with missing cells and weights."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from latentia.engine.batch import Batch, LocalSource, posteriors
from latentia.inference.scores import unit_scores
from latentia.numerics.kernels import Kernel
from tests.laws.table import ENTRIES
from tests.reference import pick


@dataclass
class Fit:
    entry: object
    data: pd.DataFrame
    fitted: object

    def __post_init__(self):
        self.model, self.theta = self.fitted._fit_model, self.fitted._fit_solution.theta
        self.sample = self.fitted._fit_data.sample
        self.chart = self.model.chart(self.theta)
        self.rng = np.random.default_rng(0)

    def nearby(self, distance):
        """Coordinates of a point away from the maximum."""
        return distance * self.rng.normal(size=self.chart.size) * ~self.chart.at_bound


def the_likelihood_never_falls(fit):
    """Plain EM, without the engine's safeguard, which would hide a wrong M-step."""
    batch, theta, values = Batch(fit.model, fit.sample), fit.chart.point(fit.nearby(0.1)), []
    for _ in range(12):
        space = batch.run(theta)
        values.append(space.log_likelihood[0])
        for part, slot, data in zip(fit.model.parts, space.slots, batch._data, strict=True):
            maximise: Kernel = part.kernels(data).maximise
            maximise(data, slot.call)
        theta = space.theta.copy()
    assert np.diff(values).min() > -1e-8
    best = fit.fitted.log_likelihood_
    assert best - values[-1] < 0.5 * (best - values[0])


def scores_equal_finite_differences(fit):
    source, steps, size = LocalSource(fit.model, fit.sample), fit.nearby(0.1), fit.chart.size
    assert size == fit.model.n_parameters
    analytic = fit.chart.score(steps, source.evaluate(fit.chart.point(steps)[None])[1][0])
    ahead, behind = (
        source.evaluate(fit.chart.point(steps + h * np.eye(size)))[0] for h in (1e-5, -1e-5)
    )
    np.testing.assert_allclose(analytic, (ahead - behind) / 2e-5, rtol=1e-5, atol=1e-4)


def unit_scores_equal_finite_differences(fit):
    sample, direction = fit.sample.take(slice(0, 40)), fit.nearby(1.0)
    scores = np.vstack([own for _, own in unit_scores(fit.model, sample, fit.theta, fit.chart)])
    ahead, behind = (
        posteriors(fit.model, sample, fit.chart.point(h * direction)).log_likelihoods
        for h in (1e-6, -1e-6)
    )
    np.testing.assert_allclose(scores @ direction, (ahead - behind) / 2e-6, rtol=1e-5, atol=1e-5)


def the_fit_is_a_stationary_point(fit):
    assert fit.fitted.converged_
    score = fit.chart.score(np.zeros(fit.chart.size), fit.fitted._fit_solution.stats)
    assert np.abs(score[~fit.chart.at_bound]).max() < 0.05


def relabelling_keeps_the_likelihood(fit):
    structure = fit.model.structure
    order, groups = np.roll(np.arange(fit.model.n_classes), 1), np.arange(structure.n_group_classes)
    moved = fit.model.permute(
        fit.theta, order, groups if getattr(structure, "stayers", False) else groups[::-1]
    )
    before, after = (posteriors(fit.model, fit.sample, own) for own in (fit.theta, moved))
    np.testing.assert_allclose(
        after.log_likelihoods, before.log_likelihoods, rtol=1e-10, atol=1e-10
    )
    np.testing.assert_allclose(after.classes, before.classes[:, order], atol=1e-9)


def weight_two_is_a_repeated_unit_in_any_row_order(fit):
    data = fit.data
    twice = data[data["count"] == 2].copy()
    twice[data.columns.intersection(["unit", "person"])] += len(data)
    shuffled = pd.concat([data, twice], ignore_index=True).sample(frac=1, random_state=1)
    other = fit.entry.model(random_state=1).fit(shuffled)
    assert (other.n_obs_, other.n_parameters_) == (fit.fitted.n_obs_, fit.fitted.n_parameters_)
    assert other.log_likelihood_ == pytest.approx(fit.fitted.log_likelihood_, abs=1e-4)
    assert other.entropy_ == pytest.approx(fit.fitted.entropy_, abs=1e-4, nan_ok=True)
    ours = other._by_row(other._fit_data).loc[data.index]
    np.testing.assert_allclose(ours, fit.fitted._by_row(fit.fitted._fit_data), atol=5e-3)


LAWS = [
    the_likelihood_never_falls,
    scores_equal_finite_differences,
    unit_scores_equal_finite_differences,
    the_fit_is_a_stationary_point,
    relabelling_keeps_the_likelihood,
    weight_two_is_a_repeated_unit_in_any_row_order,
]


@pytest.mark.parametrize("name", ENTRIES)
def test_laws(name):
    entry = ENTRIES[name]
    data = entry.draw(np.random.default_rng(3), 1200)
    data["count"] = 1 + data["unit"] % 3 // 2
    fit = Fit(entry, data, entry.model(frequency_weights="count").fit(data))
    for law in LAWS:
        law(fit)


@pytest.mark.parametrize("name", ENTRIES)
def test_known_parameters_are_recovered(name):
    entry = ENTRIES[name]
    table = entry.model().fit(entry.draw(np.random.default_rng(4), 16_000)).table("estimates")
    assert entry.truth
    for (part, variable), truth in entry.truth.items():
        # About four standard errors of the least precise estimate of each kind at this size.
        slack = 0.3 if part.endswith("coefficient") or part in ("intercept", "location") else 0.08
        slack = 0.04 if "share" in part or part == "probability" else slack
        np.testing.assert_allclose(
            pick(table, part, variable), np.ravel(truth), rtol=0.08, atol=slack, err_msg=part
        )
