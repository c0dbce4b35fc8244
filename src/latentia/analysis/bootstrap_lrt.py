"""The parametric bootstrap of the likelihood ratio (McLachlan 1987)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from latentia.analysis.comparison import LikelihoodRatioTest, Pair, with_rows
from latentia.arrays import Array
from latentia.data.sample import Sample
from latentia.engine.draws import run_draws, seeds_from
from latentia.engine.model import Model
from latentia.engine.progress import Progress
from latentia.engine.search import Settings, Solution
from latentia.engine.standings import SAME_OPTIMUM
from latentia.errors import FitError, InputError, listing, warn, whole_number
from latentia.estimators.base import generator
from latentia.estimators.described import DescribedMixture
from latentia.estimators.likelihood import MOST_STARTS
from latentia.estimators.uncertain import MOST_DRAWS
from latentia.inference.refits import is_sound

MOST_CASES = 20_000_000
"""Frequency weights are spelled out as cases, up to this many."""


def bootstrap_lrt(
    model: Any,
    other: Any = None,
    *,
    data: Any = None,
    n_bootstrap: int = 199,
    n_starts: int | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> LikelihoodRatioTest:
    """Test a fit against `other`, by default the same model with one class fewer.

    Each of `n_bootstrap` data sets is simulated from the smaller model, with the groups, occasions,
    covariates and missing cells of the data, and both models are fitted to it. The other keywords
    default to the model's own. The draws go through joblib, with the same result on any back end.
    Loaded models need their `data`.

    >>> import pandas as pd
    >>> from latentia import LatentClassModel
    >>> rng = np.random.default_rng(0)
    >>> data = pd.DataFrame({"x": np.r_[rng.normal(0, 1, 200), rng.normal(4, 1, 100)]})
    >>> model = LatentClassModel(2, continuous=["x"], covariance="EEI", random_state=0).fit(data)
    >>> bootstrap_lrt(model, n_bootstrap=19, n_starts=4).p_value
    0.05
    """
    refuse_unsimulable(with_rows(model, "bootstrap_lrt", data), n_bootstrap)
    if n_starts is not None:
        whole_number("n_starts", n_starts, 2, MOST_STARTS)
    pair = Pair.of("bootstrap_lrt", model, other, data)
    with Progress(
        f"Bootstrapping {pair.label}", model.progress if progress is None else progress
    ) as bar:
        result = bootstrap_of(pair, n_bootstrap, bar.update, n_starts, random_state, n_jobs)
    if np.isnan(result.p_value) or result.details["n_failed"]:
        warn(result.notes[0])
    return result


def refuse_unsimulable(model: DescribedMixture, n_bootstrap: int) -> None:
    """Raise unless the model says how its data arose."""
    whole_number("n_bootstrap", n_bootstrap, 1, MOST_DRAWS)
    causes = model._survey_options() + ["a person transform"] * ("person" in model._transforms())
    if causes:
        raise InputError(
            "The bootstrap test simulates a simple random sample, so it is not valid with"
            f" {listing(causes)}. Use lmr_test or BIC."
        )


def bootstrap_of(
    pair: Pair,
    n_bootstrap: int,
    report: Callable[[float], None],
    n_starts: int | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> LikelihoodRatioTest:
    """The test of a pair of fits."""
    title, model = f"Bootstrap likelihood-ratio test of {pair.label}", pair.alternative
    if reason := pair.obstacle():
        return pair.withheld(title, reason)
    draw = _Draw(_Side.of(pair.null, n_starts), _Side.of(model, n_starts))
    seeds = seeds_from(
        generator(model.random_state if random_state is None else random_state), n_bootstrap
    )
    draws = np.array(run_draws(draw, seeds, model.n_jobs if n_jobs is None else n_jobs, report))
    valid = draws[~np.isnan(draws)]
    details: dict[str, float] = {"n_valid": len(valid), "n_failed": n_bootstrap - len(valid)}
    failed = (
        f"{details['n_failed']} of {n_bootstrap} draws failed, did not converge or missed the"
        " maximum"
    )
    if 2 * len(valid) < n_bootstrap:
        return pair.withheld(title, f"{failed}; raise n_starts", details=details, draws=valid)
    beyond = int((valid >= pair.statistic - 1e-8).sum())
    p_value = (1 + beyond) / (1 + len(valid))
    details["monte_carlo_error"] = np.sqrt(p_value * (1 - p_value) / len(valid))
    notes = [f"{failed}, and are left out."] * (len(valid) < n_bootstrap) + [
        f"No draw reached the observed statistic, so {p_value:.3g} is the smallest p-value that"
        f" {len(valid)} draws can give."
    ] * (beyond == 0)
    return pair.result(title, p_value, details=details, notes=notes, draws=valid)


@dataclass(frozen=True)
class _Side:
    """One of the two fits, with a unit of weight one for each that its data stand for."""

    model: Model
    theta: Array
    sample: Sample
    exchangeable: bool
    effort: tuple[int | None, int, float]
    search: Callable[..., Solution]

    @classmethod
    def of(cls, fit: DescribedMixture, n_starts: int | None) -> Self:
        encoded = fit._data("bootstrap_lrt")
        counts = np.rint(encoded.sample.weights).astype(np.int64)
        if counts @ np.diff(encoded.sample.case_bounds) > MOST_CASES:
            raise InputError(
                f"The bootstrap test is limited to {MOST_CASES:,} cases; use lmr_test."
            )
        sample = encoded.sample.take(np.repeat(np.arange(len(counts)), counts)).unweighted()
        effort = n_starts or fit.n_starts, fit.max_iter, fit.tol
        theta, search = fit._fit_solution.theta, fit._search_of_draws()
        return cls(fit._fit_model, theta, sample, encoded.exchangeable, effort, search)

    def maximum(self, sample: Sample, rng: np.random.Generator) -> float:
        """The highest log-likelihood of these data, or NaN."""
        try:
            found = self.search(self.model, sample, Settings(*self.effort), rng, self.theta)
        except FitError:
            return np.nan
        return found.log_likelihood if is_sound(self.model, found) else np.nan


@dataclass(frozen=True)
class _Draw:
    null: _Side
    alternative: _Side

    def __call__(self, seed: np.random.SeedSequence) -> float:
        null, alternative, rng = self.null, self.alternative, np.random.default_rng(seed)
        drawn = null.model.simulate(null.theta, null.sample, rng, keep_gaps=True)[0]
        # The larger model may have covariates of its own, so only the answers are carried over.
        levels: dict[str, Any] = {}
        for level in ("rows", "cases", "units"):
            before, after = getattr(null.sample, level), getattr(drawn, level)
            answers = {name: own for name, own in after.items() if own is not before[name]}
            levels[level] = {**getattr(alternative.sample, level), **answers}
        small = drawn.collapsed(null.exchangeable)
        large = replace(alternative.sample, **levels).collapsed(alternative.exchangeable)
        gain = alternative.maximum(large, rng) - null.maximum(small, rng)
        return 2 * max(gain, 0) if gain > -SAME_OPTIMUM * null.model.n_cells(small) else np.nan
