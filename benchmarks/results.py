"""Result rows: comparisons with the fastest peer, and what they come to."""

from contextvars import ContextVar
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import ALLOWED, Timing

PATIENCE = ContextVar("patience", default=250.0)
"""A peer is stopped after this many times latentia's seconds, but not within half a minute."""
LEAST_WAIT = 30.0
_WORTH_REPEATING = 1.0
_ROUNDING = 1e-4  # of a log-likelihood


def comparison(workload, ours, peers, target):
    """One result row: us against the fastest of `peers`, a dict of Timings or None."""
    row = {"workload": workload, "latentia_s": ours.seconds, "target": target}
    present = {name: timing for name, timing in peers.items() if timing is not None}
    if present:
        name = min(present, key=lambda own: (present[own].seconds, present[own].stopped))
        peer = present[name]
        row |= {"peer": name, "peer_s": peer.seconds, "ratio": peer.seconds / ours.seconds}
        row |= {"ll_minus_peer": ours.log_likelihood - peer.log_likelihood}
        row |= {"peer_stopped": True} if peer.stopped else {}
    return row


def _attempt(work, allowed):
    token = ALLOWED.set(allowed)
    try:
        found = work()
    except TimeoutError:
        return Timing(allowed, stopped=True)
    finally:
        ALLOWED.reset(token)
    return found[0] if isinstance(found, list) else found


def contest(workload, ours, peers, *arguments, **options):
    """The `comparison` of a likelihood fit with each `peer(*arguments, **options)` in turn.

    None runs longer than the fastest so far. One that is stopped gives a lower bound of the ratio.
    """
    allowed, found = min(max(LEAST_WAIT, PATIENCE.get() * ours.seconds), 1e6), {}
    for peer in peers:
        tries = [_attempt(partial(peer, *arguments, **options), allowed)]
        if tries[0] and tries[0].seconds < _WORTH_REPEATING:  # it may have been warming up
            tries.append(_attempt(partial(peer, *arguments, **options), allowed))
        if tries[0]:
            found[peer.__name__] = min(tries, key=lambda own: own.seconds)
            allowed = min(allowed, found[peer.__name__].seconds)
    return comparison(workload, ours, found, 20) | {"likelihood_fit": True}


def show(rows):
    """Print result rows as they come, and return them as a frame."""
    kept = []
    for row in rows:
        kept.append(row)
        cells = (f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v}" for k, v in row.items())
        print("  ".join(cells), flush=True)
    return pd.DataFrame(kept)


def verdict(table):
    """The geometric mean over likelihood fits whose peer ran here, and every missed target."""
    table = table.reindex(
        columns=["workload", "likelihood_fit", "ratio", "target", "ll_minus_peer"]
    )
    fits = table.dropna(subset=["likelihood_fit", "ratio"])
    if len(fits):
        yield {
            "workload": f"{len(fits)} likelihood fits",
            "geometric_mean": float(np.exp(np.log(fits["ratio"]).mean())),
            "target": 50,
            "least_ratio": fits["ratio"].min(),
            "least_ll_minus_peer": fits["ll_minus_peer"].min(),
        }
    for row in table[table["ratio"] < table["target"].astype(float)].itertuples():
        yield {"missed": row.workload, "ratio": row.ratio, "target": row.target}
    for row in table[table["ll_minus_peer"] < -_ROUNDING].itertuples():
        yield {"missed": row.workload, "ll_minus_peer": row.ll_minus_peer}
