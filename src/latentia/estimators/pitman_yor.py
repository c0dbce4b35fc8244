"""Bayesian nonparametric clustering of mixed-scale survey data."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.contracts import Problem
from latentia.data.frames import column
from latentia.data.indicators import Indicators, answered, learn_indicators
from latentia.data.missing import without_codes
from latentia.data.roles import resolve_roles, warn_of_skipped
from latentia.engine.progress import Progress
from latentia.engine.threads import n_threads
from latentia.errors import (
    DataWarning,
    InputError,
    collected_notes,
    one_of,
    positive_number,
    warn,
    whole_number,
)
from latentia.estimators.base import generator
from latentia.estimators.pitman_yor_results import SampledMixture
from latentia.pitman_yor import chains, diagnostics, settings, weighting
from latentia.pitman_yor.model import Observations
from latentia.pitman_yor.partitions import consensus
from latentia.pitman_yor.prediction import class_probabilities, simulate
from latentia.pitman_yor.results import FittedRows, by_share, summarise
from latentia.pitman_yor.sweeps import trace_width

_KINDS = ("continuous", "ordinal", "binary", "categorical")
_MOST_TRACE_CELLS = 2**25


@dataclass(kw_only=True, repr=False, eq=False)
class PitmanYorMixture(SampledMixture):
    """Cluster continuous, ordinal and categorical columns together, and infer how many clusters
    there are (Carmona, Nieto-Barajas and Canale 2016, arXiv:1612.00083).

    Parameters
    ----------
    continuous, ordinal, binary, categorical
        The columns of each kind. With none given, kinds are inferred and shown in `kinds_`.
    covariance
        "varying" gives each cluster its own spreads on the continuous columns; "shared" is the
        paper's model. Correlations are common to all clusters in both.
    weights, sampling_probability
        Expansion factors or their inverses: a column's name, or one positive value per row.
        Shares and profiles are weighted to the population.
    weight_power, variance_scale, normalize_weights
        A row's variance is multiplied by `variance_scale * (mean(w) / w) ** weight_power`, without
        `mean(w)` for probabilities or with `normalize_weights=False`. The power defaults to 0 for
        `weights`, and to the paper's 1 for `sampling_probability`; the scale defaults to 1.
    threshold_spacing
        The distance between an ordinal column's cuts, in within-cluster standard deviations.
    discount, strength
        Fix the process's parameters; by default they are sampled.
    discount_zero_probability, discount_prior
        The discount is 0 with this probability, and otherwise beta with these parameters. A flat
        prior, (1, 1), lets data without subgroups fall into one cluster for each row.
    strength_prior
        Shape and rate of the gamma prior on the strength plus the discount.
    variance_prior, location_variance_prior
        Shape and scale of the inverse gamma priors on the standardised columns' variances within
        clusters, by default (1, 0.1) if varying and (2, 1) if shared, and between clusters.
    n_chains, n_warmup, n_draws, thin
        Each chain makes `n_warmup` sweeps, then keeps `n_draws` draws, one in `thin` sweeps.
    max_time
        Seconds after which to stop sampling and keep the draws so far.
    missing, unseen
        Codes that mean no answer, as a list or by column; and whether a category that the fit
        never saw is an "error" or "missing" in new data.
    n_jobs, random_state, progress, verbose
        Threads, which do not affect the draws; the seed; a progress bar; a log on standard error.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> data = pd.DataFrame({"x": np.r_[rng.normal(0, 1, 60), rng.normal(9, 1, 40)]})
    >>> model = PitmanYorMixture(continuous=["x"], n_draws=200, random_state=0).fit(data)
    >>> model.class_shares_
    array([0.6, 0.4])
    """

    continuous: Any = None
    ordinal: Any = None
    binary: Any = None
    categorical: Any = None
    covariance: str = "varying"
    weights: Any = None
    sampling_probability: Any = None
    weight_power: float | None = None
    variance_scale: float | None = None
    normalize_weights: bool = True
    threshold_spacing: float = 1.0
    discount: float | None = None
    strength: float | None = None
    discount_zero_probability: float = 0.5
    discount_prior: tuple[float, float] = (1, 20)
    strength_prior: tuple[float, float] = (1, 1)
    variance_prior: tuple[float, float] | None = None
    location_variance_prior: tuple[float, float] = (2, 4)
    n_chains: int = 4
    n_warmup: int = 2000
    n_draws: int = 1000
    thin: int = 5
    max_time: float | None = None
    missing: Any = None
    unseen: str = "error"
    n_jobs: int | None = None
    random_state: Any = None
    progress: bool | None = None
    verbose: bool = False

    def fit(self, data: Any, y: None = None) -> Self:
        """Sample the posterior from a pandas or Polars frame, or an array; `y` is ignored."""
        with collected_notes() as notes:
            frame, keywords = self._first_frame(data), self.get_params(deep=False)
            option = weighting.weight_option(keywords)
            weights = weighting.expansion_factors(frame, option, keywords[option])
            indicators, answers, used = self._learn(frame, option, weights)
            row_variance = weighting.read_row_variance(keywords, weights[used])
            plan = self._plan(indicators, answers, row_variance.of(weights[used]))
        posterior = self._sample(plan)
        draws = np.stack([chain.labels for chain in posterior.chains])
        agreed = consensus(draws)
        classes = by_share(agreed.labels, weights[used])
        labels = draws.reshape(-1, len(classes))
        rows = FittedRows(frame.index, used, answers, weights[used], labels, classes)
        self._fit_rows = rows
        self._fit_results = summarise(plan, posterior, agreed, rows, indicators, row_variance)
        self.class_shares_ = self._fit_results.tables["classes"]["share"].to_numpy()
        self.class_names_ = list(range(1, len(self.class_shares_) + 1))
        self.problems_, self.data_notes_ = self._problems(posterior.cut_short), notes
        self.n_obs_ = len(classes)
        for problem in self.problems_:
            warn(problem.message)
        return self

    def _learn(
        self, frame: pd.DataFrame, option: str, weights: Array
    ) -> tuple[Indicators, dict[str, Array], Array]:
        """The indicators, the answers of the rows that have any, and which rows those are."""
        one_of("unseen", self.unseen, ("error", "missing"))
        source = getattr(self, option)
        reserved = {str(source): option} if isinstance(source, str | int) else {}
        for name in self.missing if isinstance(self.missing, Mapping) else ():
            column(frame, name, "column in `missing`")
        roles = resolve_roles(frame, {kind: getattr(self, kind) for kind in _KINDS}, reserved)
        warn_of_skipped(roles)
        frame = without_codes(frame, self.missing, roles.kinds)
        indicators, answers = learn_indicators(frame, roles, weights)
        used = answered(answers)
        if not used.all():
            warn(
                f"{(~used).sum():,} of {len(used):,} rows are left out of the estimation (no"
                " answers).",
                DataWarning,
            )
        return indicators, {name: own[used] for name, own in answers.items()}, used

    def _plan(
        self, indicators: Indicators, answers: Mapping[str, Array], multiplier: Array
    ) -> chains.Plan:
        columns = settings.latent_columns(indicators, answers, self.threshold_spacing)
        spaced = self.threshold_spacing != PitmanYorMixture.threshold_spacing
        if spaced and not indicators.of_kind("ordinal"):
            raise InputError("threshold_spacing needs ordinal columns; leave it out.")
        data = Observations.of(columns, [answers[own.name] for own in columns], multiplier)
        plan = chains.Plan(
            data,
            settings.read_priors(self.get_params(deep=False), len(data.values) > 0),
            whole_number("n_chains", self.n_chains, 1, 100),
            whole_number("n_warmup", self.n_warmup, 0),
            whole_number("n_draws", self.n_draws, chains.FEWEST_DRAWS),
            whole_number("thin", self.thin),
            float("inf") if self.max_time is None else positive_number("max_time", self.max_time),
        )
        most = _MOST_TRACE_CELLS // (plan.n_chains * trace_width(len(data.low), len(data.values)))
        if plan.n_draws > most:
            raise InputError(
                f"n_draws={plan.n_draws:,} would take too much memory; the limit for these columns"
                f" and chains is {most:,}. Raise thin to run longer."
            )
        return plan

    def _sample(self, plan: chains.Plan) -> chains.Posterior:
        rng, verbose = generator(self.random_state), one_of("verbose", self.verbose, (True, False))
        with Progress(f"Sampling {plan.n_chains} chains", self.progress) as bar:

            def report(done: float, standing: str) -> None:
                bar.update(done)
                if verbose:
                    sys.stderr.write(f"{min(done, 1):4.0%}  {standing}\n")

            return chains.sample(plan, rng, n_threads(self.n_jobs), report)

    def _problems(self, cut_short: bool) -> list[Problem]:
        results = self._fit_results
        found = diagnostics.convergence_problems(
            results.tables["diagnostics"], results.tables["agreement"]
        )
        if cut_short:
            message = (
                f"max_time cut the run to {results.n_warmup:,} of {self.n_warmup:,} warm-up sweeps"
                f" and {self.n_draws_:,} of {self.n_draws:,} draws in each chain, so the seed alone"
                " will not repeat it."
            )
            found.append(Problem("out of time", message))
        if results.typical_agreement < diagnostics.LEAST_AGREEMENT:
            message = (
                "The reported partition is one of many plausible ones: its mean adjusted Rand index"
                f" with the posterior draws is {results.typical_agreement:.2f}. Read it with the"
                " similarities and each row's certainty."
            )
            found.append(Problem("uncertain partition", message))
        return found

    def _answers(self, frame: pd.DataFrame) -> dict[str, Array]:
        indicators = self._results.indicators
        strict = one_of("unseen", self.unseen, ("error", "missing")) == "error"
        return indicators.encode(without_codes(frame, self.missing, indicators.variables), strict)

    def predict_proba(self, data: Any) -> pd.DataFrame:
        """For new rows, the posterior predictive probability of joining each reported class."""
        frame, results = self._frame(data), self._fit_results
        answers = self._answers(frame)
        rows = Observations.of(
            results.columns,
            [answers[own.name] for own in results.columns],
            results.row_variance.of_new(frame),
        )
        found = class_probabilities(results.mixtures, rows, n_threads(self.n_jobs))
        return pd.DataFrame(found, frame.index, pd.Index(self.class_names_, name="class"))

    def sample(self, n: int | None = None, *, random_state: Any = None) -> pd.DataFrame:
        """Simulate rows of average weight from the posterior predictive, each with its `class`."""
        results = self._results
        rng = generator(self.random_state if random_state is None else random_state)
        count = self.n_obs_ if n is None else whole_number("n", n)
        multiplier = np.full(count, results.row_variance.typical)
        answers, classes = simulate(results.mixtures, results.columns, multiplier, rng)
        table = results.indicators.decode(answers)
        table["latent_class" if "class" in table else "class"] = self._as_labels(classes).array
        return table

    def _facts(self) -> dict[str, str]:
        facts, variance = super()._facts(), self._results.row_variance
        if "continuous" in self.kinds_.values():
            facts["Covariance"] = self.covariance
        if getattr(self, variance.option) is not None:
            use = (
                f"weight_power={variance.power:g}" if variance.power else "shares and profiles only"
            )
            name = variance.option.capitalize().replace("_", " ")
            facts[name] = f"{variance.column or 'given by value'} ({use})"
        return facts
