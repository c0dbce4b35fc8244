"""Step 3 by weighting: BCH (Bolck, Croon and Hagenaars 2004), or with no correction."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from latentia.analysis.three_step.assignment import error_matrix
from latentia.analysis.three_step.outcomes import Outcome
from latentia.analysis.three_step.solved import Solved
from latentia.analysis.three_step.subjects import Subjects
from latentia.arrays import Array
from latentia.contracts import Estimates
from latentia.data.formulas import Design
from latentia.errors import listing
from latentia.estimators.tables import flat_values
from latentia.inference.scores import central_slopes
from latentia.structure.choice import Choice

Weighting = Callable[[Array], Array]
"""From the shares of true by assigned class to the matrix that turns assignments into weights."""

LEAST_SHARE = 1e-6
_FEWEST_UNITS = 1.5


def bch(joint: Array) -> Array:
    """The inverse of the error matrix."""
    return np.linalg.inv(error_matrix(joint))


def uncorrected(joint: Array) -> Array:
    """Assignments taken at face value."""
    return np.eye(len(joint))


def weighted_outcome(
    subjects: Subjects, outcome: Outcome, joint: Array, weighting: Weighting, frequency: Array
) -> Solved:
    """Each state's mean and variance, or its shares of the categories."""
    features = outcome.features()
    weighted = np.column_stack([np.ones(len(features)), features]) * subjects.weights[:, None]

    def response(joint: Array) -> Array:
        sums = subjects.through(weighting(joint)).T @ weighted
        with np.errstate(divide="ignore", invalid="ignore"):
            return outcome.from_moments(sums[:, 1:] / sums[:, :1])

    shares = subjects.through(weighting(joint))
    masses, values = subjects.weights @ shares, response(joint)
    by_unit = [
        np.bincount(subjects.units, own * subjects.weights, len(frequency)) for own in shares.T
    ]
    squares = np.square(by_unit) @ (1 / np.maximum(frequency, 1))
    thin = (masses <= 0) | (masses**2 <= _FEWEST_UNITS * squares)
    shares /= np.where(thin, np.nan, masses)
    influence = (shares[:, :, None] * outcome.deviations(values)).reshape(len(subjects), -1)
    warnings = [
        f"For {outcome.name!r}, {subjects.describe(thin)} rests on fewer than {_FEWEST_UNITS}"
        " effective units, so it has no error or test."
    ] * bool(thin.any())
    return Solved(
        outcome.estimates(values, subjects.axis),
        subjects.units,
        influence,
        lambda joint: response(joint).ravel(),
        warnings=warnings,
    )


def weighted_logit(
    subjects: Subjects,
    design: Design,
    covariates: Array,
    joint: Array,
    weighting: Weighting,
    baseline: int,
) -> Solved:
    """A multinomial logit in which each subject is in every class with that class's weight."""
    choice = Choice(1, subjects.n_states, design)
    logit = WeightedLogit(choice, covariates, subjects.weights)
    shares = subjects.through(weighting(joint))
    theta, converged = logit.fit(shares)
    chances, information = logit.chances(theta), logit.information(theta)

    def estimates(theta: Array) -> list[Estimates]:
        return subjects.coefficients(choice, theta, baseline)

    separated = choice.separated_terms(theta, information)
    empty = (subjects.weights @ shares <= LEAST_SHARE * subjects.weights.sum()).any()
    warnings, basis = [], np.eye(choice.size)
    carry = central_slopes(lambda steps: flat_values(estimates(theta + steps)), basis, len(basis))
    if separated or empty or not converged:
        carry *= np.nan
        warnings.append(
            f"The weighted logit has no finite maximum in {listing(separated or design.terms)}: a"
            " class has no weight, or a negative one, at some of the values. The coefficients are"
            " not valid; merge rare levels, drop the term or try method='ML'."
        )
    else:
        carry = np.linalg.solve(information, carry)

    def response(joint: Array) -> Array:
        return np.asarray(logit.gradient(subjects.through(weighting(joint)), chances) @ carry)

    influence = logit.spread(shares - chances) @ carry
    return Solved(estimates(theta), subjects.units, influence, response, warnings=warnings)


class WeightedLogit:
    """The log-likelihood of fractional class memberships, which may be negative.

    It is concave all the same, as each subject's memberships sum to 1. The engine cannot take it,
    since its weights are posteriors.
    """

    def __init__(self, choice: Choice, covariates: Array, weights: Array) -> None:
        self._places, self._weights = choice.places[0], weights
        self._order = np.argsort(self._places.ravel())
        self._terms = choice.terms(covariates).T

    def _log_chances(self, theta: Array) -> Array:
        logits = np.pad(theta[self._places], [(1, 0), (0, 0)])
        return np.asarray(log_softmax(logits @ self._terms.T, axis=0).T)

    def chances(self, theta: Array) -> Array:
        """Subjects by classes."""
        return np.exp(self._log_chances(theta))

    def spread(self, by_class: Array) -> Array:
        """Subjects by coefficients: a value for each class times each term."""
        products = by_class[:, 1:, None] * self._terms[:, None]
        return np.asarray(products.reshape(len(products), -1)[:, self._order])

    def gradient(self, shares: Array, chances: Array) -> Array:
        """The derivative of the log-likelihood."""
        residuals = (shares - shares.sum(axis=1, keepdims=True) * chances) * self._weights[:, None]
        return np.asarray((residuals[:, 1:].T @ self._terms).ravel()[self._order])

    def information(self, theta: Array) -> Array:
        """Minus the second derivative."""
        spread, weights = self.spread(self.chances(theta)), self._weights[:, None]
        found = -(spread * weights).T @ spread
        within = (self._terms * weights).T @ spread
        for own in self._places:
            found[np.ix_(own, own)] += within[:, own]
        return np.asarray(found)

    def fit(self, shares: Array) -> tuple[Array, bool]:
        """The maximum, and whether it was reached."""
        total = self._weights.sum()

        def loss(theta: Array) -> tuple[float, Array]:
            logs = self._log_chances(theta)
            value = np.einsum("i,ik,ik->", self._weights, shares, logs)
            return -value / total, -self.gradient(shares, np.exp(logs)) / total

        found = minimize(  # type: ignore[call-overload]
            loss,
            np.zeros(self._places.size),
            jac=True,
            hess=lambda theta: self.information(theta) / total,
            method="trust-exact",
            options={"gtol": 1e-10, "maxiter": 60},
        )
        return found.x, bool(np.abs(found.jac).max() < 1e-7)
