"""One EM pass on one core: 100,000 rows, 5 classes."""

from threadpoolctl import threadpool_limits

import latentia as lt
from benchmarks import peers
from benchmarks.data import roles, survey
from benchmarks.harness import Timing, timed
from benchmarks.results import comparison
from latentia.engine.batch import LocalSource

WORK = {
    "20 three-level items": ({"items": 20}, {}, (peers.polca, peers.stepmix), 15),
    "10 continuous, diagonal": (
        {"measures": 10},
        {"covariance": "VVI"},
        (peers.mclust, peers.scikit_learn, peers.stepmix),
        10,
    ),
    "10 continuous, full": (
        {"measures": 10, "correlated": True},
        {"covariance": "VVV"},
        (peers.mclust, peers.scikit_learn),
        6,
    ),
}
FEW, MANY = 2, 12


def our_pass(model):
    """A pass over every row of a fitted model's data, with none collapsed."""
    source = LocalSource(model._fit_model, model._fit_data.sample)
    return lambda: source.evaluate(model._fit_solution.theta[None])


def _peer_pass(peer, data, options):
    """A long run less a short one, so that set-up is not counted; the best of two."""
    found = peer(data, 5, 1, [0] * 4, passes=[FEW, MANY] * 2, **options)
    few, many = (min(t.seconds for t in found[i::2]) for i in (0, 1)) if found else (0, 0)
    return found and Timing((many - few) / (MANY - FEW))


def run(quick):
    for name, (design, options, rivals, target) in WORK.items():
        data = survey(100_000, 5, **design)
        model = lt.LatentClassModel(5, **roles(data), **options, n_starts=2, random_state=0).fit(
            data
        )
        with threadpool_limits(1):
            theirs = {peer.__name__: _peer_pass(peer, data, options) for peer in rivals}
            yield comparison(f"pass, {name}", Timing(timed(our_pass(model))[0]), theirs, target)
