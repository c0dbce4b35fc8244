"""How much a fit depends on its seed."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from latentia.analysis.comparison import with_rows
from latentia.engine.progress import Progress
from latentia.engine.standings import SAME_OPTIMUM
from latentia.errors import FitError, InputError, warn, whole_number
from latentia.estimators.described import DescribedMixture
from latentia.inference.alignment import Landmarks, matching

MOST_SEEDS = 10_000
_COLUMNS = ("seed", "log_likelihood", "converged", "n_iter", "agreement", "status", "note")


def sensitivity(model: Any, seeds: int | Iterable[int] = 10, *, data: Any = None) -> pd.DataFrame:
    """Refit under each of `seeds` (a number n means 1 to n) with the model's own settings.

    Per seed, `optimum` ranks the maximum reached among the sound fits, from 1 for the best, and
    `agreement` is the weighted share of cases classified as in `model` once the classes are
    matched (of groups, if only they have classes). A seed that fails keeps its row. Loaded models
    need their `data`.

    >>> from latentia import LatentClassModel
    >>> answers = pd.DataFrame({"x": [0.1, 0.3, 0.2, 0.4, 5.1, 5.3, 5.2, 5.4]})
    >>> model = LatentClassModel(2, continuous=["x"], covariance="EEI").fit(answers)
    >>> sensitivity(model, 3)["agreement"].tolist()
    [1.0, 1.0, 1.0]
    """
    model = with_rows(model, "sensitivity", data)
    if not isinstance(seeds, Iterable):
        seeds = range(1, whole_number("seeds", seeds, 2, MOST_SEEDS) + 1)
    chosen = list(dict.fromkeys(whole_number("A seed", seed, 0) for seed in seeds))
    if not 2 <= len(chosen) <= MOST_SEEDS:
        raise InputError(f"Give 2 to {MOST_SEEDS:,} different seeds, not {len(chosen):,}.")
    rows = []
    with Progress(f"Refitting under {len(chosen)} seeds", model.progress) as bar:
        for seed in chosen:
            rows.append({"seed": seed} | _refit(model, seed))
            bar.update(len(rows) / len(chosen))
    table = pd.DataFrame(rows, columns=list(_COLUMNS)).astype({"n_iter": "Int64"})
    tolerance = SAME_OPTIMUM * model._fit_model.n_cells(model._data("sensitivity").collapsed)
    sound = table["log_likelihood"][table["status"] == "ok"].sort_values(ascending=False)
    ranks, leaders = [], [np.inf]
    for value in sound:
        leaders += [value] * (value < leaders[-1] - tolerance)
        ranks.append(len(leaders) - 1)
    table.insert(2, "optimum", pd.Series(ranks, sound.index, dtype="Int64"))
    if len(sound) and sound.iloc[0] > model.log_likelihood_ + tolerance:
        warn(
            f"Seed {table['seed'][sound.index[0]]} reaches a log-likelihood of {sound.iloc[0]:.3f},"
            f" above the model's {model.log_likelihood_:.3f}. Fit again with more starts."
        )
    return table


def _agreement(model: DescribedMixture, fit: DescribedMixture) -> float:
    """The weighted share of cases classified alike; of groups, if only those have classes."""
    encoded, structure = model._data("sensitivity"), model._fit_model.structure
    level, weights = "classes", encoded.sample.case_weights
    if structure.n_classes == 1 < structure.n_group_classes:
        level, weights = "group_classes", encoded.sample.weights
    elif encoded.real_cases is not None:
        weights = weights * encoded.real_cases
    marks = [
        Landmarks.of(own._fit_model, own._fit_solution.theta, own._fit_solution.stats)
        for own in (model, fit)
    ]
    order = matching(*(getattr(own, level) for own in marks))
    before, after = (getattr(own._posteriors(encoded), level).argmax(1) for own in (model, fit))
    return float(np.average(order[before] == after, weights=weights))


def _refit(model: DescribedMixture, seed: int) -> dict[str, Any]:
    encoded = model._data("sensitivity")
    try:
        fit = model._sibling(random_state=seed)._fit_encoded(encoded)
    except FitError as error:
        return {"converged": False, "status": "failed", "note": str(error)}
    return {
        "log_likelihood": fit.log_likelihood_,
        "converged": fit.converged_,
        "n_iter": fit.n_iter_,
        "agreement": _agreement(model, fit),
        "status": fit.status_,
        "note": " ".join(problem.message for problem in fit.problems_ if problem.fatal),
    }
