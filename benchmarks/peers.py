"""Peers for class and profile models. Each returns one Timing per seed, or None if it is absent.

A peer stops when a pass gains under 1e-8 per cell, which is looser than latentia's own rule. The
defaults of mclust and scikit-learn stop well short of the maximum, and those of poLCA and StepMix
go on for longer. Peers in Python run on one thread, where they are fastest on these small
matrices; scikit-learn is tried on all cores too. With `passes`, one number per seed, a peer makes
exactly that many.
"""

import time
from importlib.util import find_spec

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.data import roles
from benchmarks.harness import Timing, on_the_clock, run_r

TOLERANCE = 1e-8
MOST_PASSES = 1000


def _from_r(script, data, seeds, passes, tol, **options):
    limits = passes or [MOST_PASSES] * len(seeds)
    found = run_r(
        script, data, seeds=list(seeds), passes=limits, tol=0 if passes else tol, **options
    )
    return found and [Timing(**own) for own in found]


def polca(data, n_classes, starts, seeds, passes=None, covariates=(), **_):
    options = {"classes": n_classes, "starts": starts, "covariates": list(covariates)}
    return _from_r("polca", data, seeds, passes, TOLERANCE * data.size, **options)


def mclust(data, n_classes, starts, seeds, passes=None, covariance="VVI"):
    options = {"classes": n_classes, "starts": starts, "covariance": covariance}
    return _from_r("mclust", data, seeds, passes, TOLERANCE / 1.5, **options)  # |LL| ~ 1.5 a cell


def flexmix(data, n_classes, starts, seeds, family="counts", formula=None):
    """Its Gaussian variance is not quite the maximum-likelihood one, so it ends a little lower."""
    options = {"classes": n_classes, "starts": starts, "family": family}
    formula = formula or f"cbind({', '.join(data)}) ~ 1"
    return _from_r("flexmix", data, seeds, None, TOLERANCE, formula=formula, **options)


def _collapsed(model):
    """scikit-learn returns a class that has shrunk onto a few rows, held up only by its ridge of
    1e-6. Such a likelihood is no maximum, so it is not compared."""
    full = getattr(model, "covariance_type", None) == "full"
    return full and np.linalg.eigvalsh(model.covariances_).min() < 2e-6


def _from_python(make, arguments, seeds, passes, threads=1):
    found = []
    for seed, limit in zip(seeds, passes or [MOST_PASSES] * len(seeds), strict=True):
        with threadpool_limits(threads), on_the_clock():
            model, begin = make(seed, limit), time.perf_counter()
            model.fit(*arguments)
            seconds = time.perf_counter() - begin
        value = model.score(*arguments) * len(arguments[0])
        found.append(Timing(seconds, np.nan if _collapsed(model) else value))
    return found


def scikit_learn(
    data, n_classes, starts, seeds, passes=None, covariance="VVI", init="k-means++", threads=1
):
    """From spread-out centres, which costs least for each start."""
    from sklearn.mixture import GaussianMixture

    def make(seed, limit):
        return GaussianMixture(
            n_classes,
            covariance_type={"VVI": "diag", "EEE": "tied", "VVV": "full"}[covariance],
            n_init=starts,
            init_params=init,
            max_iter=limit,
            tol=0 if passes else TOLERANCE * data.shape[1],
            random_state=seed,
        )

    return _from_python(make, [data.to_numpy()], seeds, passes, threads)


def scikit_learn_k_means(*arguments, **options):
    """From whole runs of k-means, its default, after which fewer passes are needed."""
    return scikit_learn(*arguments, **options, init="kmeans")


def scikit_learn_all_cores(*arguments, **options):
    return scikit_learn_k_means(*arguments, **options, threads=None)


NORMAL = (scikit_learn_k_means, mclust, scikit_learn_all_cores, scikit_learn)


def stepmix_measurement(data):
    """StepMix's description of a simulated survey's indicators, and their values."""
    suffix, kinds = "_nan" * bool(data.isna().any().any()), roles(data)
    names = {"categorical": "categorical", "continuous": "gaussian_diag"}
    parts = {
        kind: {"model": names[kind] + suffix, "n_columns": len(own)} for kind, own in kinds.items()
    }
    values = np.hstack(
        [data[own].to_numpy() - (kind == "categorical") for kind, own in kinds.items()]
    )
    return (parts if len(parts) > 1 else next(iter(parts.values()))["model"]), values


def stepmix(data, n_classes, starts, seeds, passes=None, covariates=(), **_):
    if not find_spec("stepmix"):
        return None
    from stepmix import StepMix

    measurement, values = stepmix_measurement(data.drop(columns=list(covariates)))
    newton = {"structural": "covariate", "structural_params": {"method": "newton-raphson", "lr": 1}}

    def make(seed, limit):
        return StepMix(
            n_classes,
            measurement=measurement,
            n_init=starts,
            max_iter=limit,
            abs_tol=0 if passes else TOLERANCE * values.shape[1],
            random_state=seed,
            progress_bar=0,
            **(newton if covariates else {}),
        )

    arguments = [values, data[list(covariates)].to_numpy()] if covariates else [values]
    return _from_python(make, arguments, seeds, passes)
