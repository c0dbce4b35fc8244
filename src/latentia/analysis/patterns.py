"""Observed against expected counts of whole response patterns."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from latentia.analysis.comparison import with_rows
from latentia.engine.batch import posteriors
from latentia.errors import InputError
from latentia.estimators.described import DescribedMixture

_MOST_CELLS = 1e15
_SPARSE = 5


def pattern_fit(model: Any, *, data: Any = None) -> pd.DataFrame:
    """Pearson's `chi_squared` and the likelihood-ratio `g_squared` over all response patterns.

    It takes complete categorical or ordinal answers without covariates or groups; in a transition
    model a pattern is a whole sequence. Survey samples, and tables with under 5 cases a cell, get
    no p-values; `note` says so. Loaded models need their `data`.
    """
    model = with_rows(model, "pattern_fit", data)
    sample, cells = model._data("pattern_fit").collapsed, _count_patterns(model)
    observed, n = sample.weights, sample.weights.sum()
    logs = posteriors(model._fit_model, sample, model._fit_solution.theta).log_likelihoods
    ratios = np.log(observed / n) - logs
    values = np.maximum([observed @ np.exp(ratios) - n, 2 * observed @ ratios], 0)
    df = cells - 1 - model.n_parameters_
    reasons = {
        "there are no degrees of freedom": df < 1,
        "the sample has weights or a design": bool(model._survey_options()),
        f"the table is sparse, with {n / cells:.2g} cases a cell": n < _SPARSE * cells,
    }
    reason = next((why for why, holds in reasons.items() if holds), "")
    return pd.DataFrame(
        {
            "test": ["chi_squared", "g_squared"],
            "statistic": values,
            "df": df,
            "p_value": np.nan if reason else chdtrc(df, values),
            "n_patterns": sample.n_units,
            "n_cells": cells,
            "note": reason and f"No p-value: {reason}.",
        }
    )


def _count_patterns(model: DescribedMixture) -> int:
    encoded, indicators = model._data("pattern_fit"), model.encoding_.indicators
    sample, items = encoded.collapsed, indicators.of_kind("binary", "categorical", "ordinal")
    lengths = np.unique(np.diff(sample.case_bounds))
    obstacles = {
        "has other indicators": len(items) < len(indicators.variables),
        "has covariates": bool(model.encoding_.designs),
        "has groups": sample.case_starts is not None and encoded.exchangeable,
        "has missing answers; fit it to the complete rows": (
            len(lengths) > 1 or any(np.min(sample.cases.get(item.name, 0)) < 0 for item in items)
        ),
    }
    for why, holds in obstacles.items():
        if holds:
            raise InputError(
                "pattern_fit needs complete categorical or ordinal answers alone, but this model"
                f" {why}. See also bivariate_residuals."
            )
    sizes = [len(item.values) for item in items]
    if lengths[0] * np.log(sizes).sum() > np.log(_MOST_CELLS) or lengths[0] > 24:
        raise InputError("The table of patterns is too large to test; use bivariate_residuals.")
    return int(math.prod(sizes) ** int(lengths[0]))
