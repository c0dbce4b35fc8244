"""Simulated surveys with overlapping classes of unequal size."""

import numpy as np
import pandas as pd


def draw_classes(rng, n, n_classes):
    shares = np.linspace(2, 1, n_classes)
    return rng.choice(n_classes, n, p=shares / shares.sum())


def answers(rng, classes, items=0, measures=0, counts=0, levels=3, correlated=False, missing=0.0):
    """Items q0, ... coded from 1, measurements x0, ... and counts c0, ... for these classes."""
    n, n_classes, columns = len(classes), classes.max() + 1, {}
    for item in range(items):
        below = rng.dirichlet(np.full(levels, 2.0), n_classes).cumsum(axis=1)[:, :-1]
        columns[f"q{item}"] = 1 + (rng.random((n, 1)) > below[classes]).sum(axis=1)
    values = rng.standard_normal((n, measures))
    for k in range(n_classes if measures else 0):
        mixing = np.diag(rng.uniform(0.7, 1.3, measures))
        mixing += correlated * rng.normal(0, 0.6 / measures**0.5, (measures, measures))
        values[classes == k] = values[classes == k] @ mixing + rng.normal(
            0, 2.5 / measures**0.5, measures
        )
    for count in range(counts):
        columns[f"c{count}"] = rng.poisson(rng.lognormal(1, 0.5, n_classes)[classes])
    frame = pd.DataFrame(columns | {f"x{j}": values[:, j] for j in range(measures)})
    return frame.mask(rng.random(frame.shape) < missing) if missing else frame


def survey(n, n_classes, seed=0, **options):
    rng = np.random.default_rng(seed)
    return answers(rng, draw_classes(rng, n, n_classes), **options)


def roles(frame):
    """The keywords that name a simulated survey's indicators."""
    kinds = {"categorical": "q", "continuous": "x", "count": "c"}
    found = {kind: [name for name in frame if name[0] == letter] for kind, letter in kinds.items()}
    return {kind: names for kind, names in found.items() if names}
