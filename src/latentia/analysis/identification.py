"""Whether the data tell a fit's parameters apart."""

from typing import Any

import numpy as np
import pandas as pd

from latentia.analysis.comparison import with_rows
from latentia.inference.equations import NoErrors
from latentia.inference.identification import rank_deficiency


def check_identification(model: Any, *, data: Any = None) -> pd.DataFrame:
    """Whether the data tell the parameters apart near the estimates, as one row.

    `rank` is that of the scores' outer product, with the `n_on_boundary` parameters counted as
    known; it falls short of `n_parameters` if other estimates fit equally well. A
    `condition_ratio` (the smallest eigenvalue of the information over the largest) below about
    1e-6 means weak identification. Loaded models need their `data`.
    """
    model = with_rows(model, "check_identification", data)
    stage, count = model._stages()[-1], model.n_free_parameters_
    rank = count - rank_deficiency(stage.model, stage.encoded.collapsed, stage.theta)
    notes = [problem.message for problem in model.problems_ if problem.kind == "not identified"]
    identified = rank == count and not notes
    try:
        spectrum = stage.curvature.spectrum
        ratio = spectrum.min() / spectrum.max() if len(spectrum) else np.nan
    except NoErrors as error:
        ratio, notes = np.nan, notes or [f"{error}.".capitalize()]
    row = {
        "identified": identified,
        "n_parameters": count,
        "rank": rank,
        "n_on_boundary": int(stage.chart.at_bound.sum()),
        "condition_ratio": ratio if identified else 0.0,
        "note": " ".join(notes),
    }
    return pd.DataFrame([row])
