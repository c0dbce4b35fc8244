"""A fit's classes against labels that are known."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia.data.frames import aligned_column
from latentia.estimators.base import Mixture


@dataclass(frozen=True)
class Recovery:
    """The result of `recovery`."""

    table: pd.DataFrame
    """How many rows of each known label are assigned to each class, and the best pairing."""
    accuracy: float
    """The share of rows in the paired cells."""
    adjusted_rand_index: float


def recovery(model: Mixture, truth: Any, data: Any) -> Recovery:
    """Compare the classes that `model` assigns to `data` with `truth`, a column or a Series."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics import adjusted_rand_score

    frame = model._frame(data)
    pairs = pd.DataFrame(
        {"truth": aligned_column(frame, truth, "truth").array, "class": model.predict(frame).array}
    ).dropna()
    counts = pd.crosstab(pairs["truth"], pairs["class"])
    paired = np.zeros(counts.shape, bool)
    paired[linear_sum_assignment(-counts.to_numpy())] = True
    cells = pd.MultiIndex.from_product([counts.index, counts.columns])
    table = pd.DataFrame(
        {"count": counts.to_numpy().ravel(), "paired": paired.ravel()}, cells
    ).reset_index()
    index = adjusted_rand_score(*(pd.factorize(pairs[name])[0] for name in ("truth", "class")))
    return Recovery(table, float(counts.to_numpy()[paired].sum() / len(pairs)), float(index))
