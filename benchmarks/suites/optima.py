"""How often, over 20 seeds and with the same starts, each program reaches the best optimum seen."""

import numpy as np

import latentia as lt
from benchmarks import peers
from benchmarks.data import roles, survey
from benchmarks.suites.classes import WORK, election

SEEDS = range(20)
SAME = 0.01


def _row(name, data, n_classes, starts, options, peer):
    keywords = roles(data) | options | {"n_starts": starts}
    ours = np.array(
        [
            lt.LatentClassModel(n_classes, **keywords, random_state=s).fit(data).log_likelihood_
            for s in SEEDS
        ]
    )
    theirs = np.array(
        [t.log_likelihood for t in peer(data, n_classes, starts, SEEDS, **options) or []]
    )
    best = np.nanmax([*ours, *theirs])
    return {
        "workload": f"{name}, {n_classes} classes, {starts} starts",
        "latentia_reached": int((ours > best - SAME).sum()),
        "peer": peer.__name__,
        "peer_reached": int((theirs > best - SAME).sum()) if len(theirs) else None,
        "mean_ll_minus_peer": float(ours.mean() - np.nanmean(theirs)) if len(theirs) else None,
    }


def run(quick):
    if (data := election()) is not None and not quick:
        yield _row("election", data, 4, 20, {}, peers.polca)
    for name, (design, options, rivals) in WORK.items():
        for peer in rivals[: 2 if rivals is peers.NORMAL else 1]:
            yield _row(
                f"{name}, 500 rows", survey(500, 4, seed=500, **design), 4, 10, options, peer
            )
