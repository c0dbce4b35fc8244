"""What a reviewer would ask of one fit."""

from typing import Any

import numpy as np
import pandas as pd

from latentia.analysis.comparison import with_rows
from latentia.analysis.residuals import dependent_pairs, residual_table
from latentia.engine.ascent import BROKEN
from latentia.errors import InputError, listing
from latentia.estimators.described import DescribedMixture

_CHECKED_PROBLEMS = {
    "converged": ("not converged",),
    "best maximum replicated": ("not replicated",),
    "identified": ("not identified",),
    "no collapsed variance": ("degenerate",),
    "classes large enough": ("empty class", "small class", "thin class"),
    "no estimate on a boundary": ("boundary", "separation", "unsupported"),
}


def checklist(model: Any, *, data: Any = None) -> pd.DataFrame:
    """What a reviewer would ask of a fit: each `check` has the `status` "ok", "check", "fail" or
    "not checked", with a `detail`. Entropy describes a fit and is not judged."""
    model = with_rows(model, "checklist", data)
    known = {kind for kinds in _CHECKED_PROBLEMS.values() for kind in kinds}
    others = {p.kind: (p.kind,) for p in model.problems_ if p.kind not in known}
    rows = {}
    for name, kinds in (_CHECKED_PROBLEMS | others).items():
        found = [problem for problem in model.problems_ if problem.kind in kinds]
        status = "fail" if any(p.fatal for p in found) else "check" if found else "ok"
        rows[name] = status, " ".join(problem.message for problem in found)
    sizes, names = model._classification(), np.array(model.class_names_, object)
    if (tiny := sizes.cross.sum(axis=0) < 1).any():
        rows["classes large enough"] = "fail", f"Class {listing(names[tiny])} has under one case."
    if not model.converged_ and rows["converged"][0] == "ok":
        rows["converged"] = "not checked", "The model was evaluated at given values."
    if model.n_starts_ == 1 and model.n_classes > 1:
        rows["best maximum replicated"] = "check", "There was only one start."
    failed, unused = (model._fit_solution.start_states == BROKEN).sum(), names[sizes.counts == 0]
    details = {
        "no failed start": f"{failed} of {model.n_starts_} starts failed." * bool(failed),
        "every class assigned": f"Nobody is in class {listing(unused)}." * bool(len(unused)),
        "standard errors": " ".join(model._uncertainty().messages),
    }
    rows |= {name: ("check" if text else "ok", text) for name, text in details.items()}
    if model.errors == "none":
        rows["standard errors"] = "not checked", "They are switched off."
    rows["local independence"] = _local_independence(model)
    return pd.DataFrame(
        [(name, *row) for name, row in rows.items()], columns=["check", "status", "detail"]
    )


def _local_independence(model: DescribedMixture) -> tuple[str, str]:
    try:
        table = residual_table(model, by_class=True)
    except InputError as error:
        return "not checked", str(error)
    if table["p_value"].isna().all():
        return "not checked", "These bivariate residuals have no test; read their sizes."
    pairs, untested = dependent_pairs(table), table[table["df"].isna()]
    details = [f"The classes leave {pairs} associated."] * bool(pairs) + [
        f"Pairs of mixed kinds or with a count have no test; the most marked is {row.variable!r}"
        f" and {row.other!r}, with a correlation of {row.observed:.2f} within a class."
        for row in untested.head(1).itertuples()
    ]
    return "check" if pairs else "ok", " ".join(details)
