"""The Pitman-Yor sampler: the plain sweep, effective draws per second, growth and memory.

BNPMIXcluster 1.3 is not run: its seconds per sweep are those recorded on the same processor.
The full suite includes five minutes on the poverty data of state 15.
"""

import time
import warnings
from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd

import latentia as lt
from benchmarks.clusters import four_clusters
from benchmarks.harness import REFERENCE_DATA, Timing, command, timed
from benchmarks.results import comparison
from examples.pitman_yor_poverty import COLUMNS, PAPER, timed_model
from examples.pitman_yor_simulated import EXAMPLES, three_clusters
from latentia.pitman_yor import chains
from latentia.pitman_yor.chain import bind
from latentia.pitman_yor.moves import plain_sweep
from latentia.pitman_yor.starts import first_state
from latentia.pitman_yor.sweeps import sweep

PEER = {"Ic": (0.022, 500), "IIb": (0.10, 1000), "IIIa": (0.20, 1000), "state 15": (2.7, 1000)}
SHARED = {"covariance": "shared"}


def reference(name):
    path = REFERENCE_DATA / f"pitman_yor_{name}"
    return pd.read_csv(path) if path.exists() else None


def plan_of(data, **options):
    """The sampler's view of a fit, taken before it starts."""
    with mock.patch.object(chains, "sample", side_effect=StopIteration) as sample:
        try:
            lt.PitmanYorMixture(**options).fit(data)
        except StopIteration:
            return sample.call_args.args[0]


def plain_chain(data, **options):
    """A chain at its start, and the steps of its plain sweep."""
    plan = plan_of(data, **SHARED | options)
    state = first_state(plan.data, plan.priors, (2, np.random.SeedSequence(0)))
    return bind(plan.data, plan.priors, state), plain_sweep(plan.data)


def plain_seconds(data, **options):
    """Per plain sweep after a warm-up, and the mean number of clusters meanwhile."""
    chain, steps = plain_chain(data, **options)
    count = max(4, 100_000 // len(data))
    sweep(chain, steps, 1, 5 * count)
    seconds, draws = timed(lambda: sweep(chain, steps, count))
    return seconds / count, draws.trace[:, 0].mean()


def mixing(name, model, data):
    begin = time.perf_counter()
    model.fit(data)
    seconds, table = time.perf_counter() - begin, model.diagnostics_
    return {
        "workload": name,
        "latentia_s": seconds,
        "r_hat": table["r_hat"].max(),
        "least_ess": table["ess"].min(),
        "least_ess_per_s": table["ess"].min() / seconds,
        "n_clusters_ess_per_s": table["ess"][0] / seconds,
        "chain_agreement": model.table("agreement")["adjusted_rand"].min(),
    }


def with_plain_sweeps(name, model, data):
    sample = chains.sample

    def plainly(plan, *rest):
        return sample(replace(plan, moves=lambda rows, _: plain_sweep(rows)), *rest)

    with mock.patch.object(chains, "sample", plainly):
        return mixing(name, model, data)


def run(quick):
    warnings.simplefilter("ignore", lt.FitWarning)
    simulated, state = reference("simulated.csv"), reference("poverty_state15.csv")
    simulated = three_clusters() if simulated is None else simulated
    cases = {name: (simulated, columns) for name, columns in EXAMPLES.items()}
    if state is not None:
        cases["state 15"] = (state, COLUMNS | PAPER)
    for name, (data, columns) in cases.items():
        spacing = {"threshold_spacing": 4} if "ordinal" in columns else {}
        seconds, clusters = plain_seconds(data, **columns | spacing)
        peer = {"BNPMIXcluster": Timing(PEER[name][0])}
        row = comparison(f"plain sweep, {name}", Timing(seconds), peer, PEER[name][1])
        yield row | {"clusters": clusters}
    for n in (500, 2000) if quick else (500, 2000, 8000, 32_000):
        data, columns = four_clusters(n)
        seconds, clusters = plain_seconds(data, **columns)
        row = {"workload": f"plain sweep, {n:,} rows", "latentia_s": seconds}
        yield row | {"us_per_row": 1e6 * seconds / n, "clusters": clusters}
    length = {"random_state": 0} | ({"n_warmup": 50, "n_draws": 20} if quick else {})
    lt.PitmanYorMixture(**EXAMPLES["IIb"], n_warmup=0, n_draws=8).fit(simulated)  # loads kernels
    for name, columns in EXAMPLES.items():
        yield mixing(f"{name}, defaults", lt.PitmanYorMixture(**columns, **length), simulated)
        if name != "Ic":
            shared = lt.PitmanYorMixture(**columns, **SHARED, **length)
            yield mixing(f"{name}, shared", shared, simulated)
            yield with_plain_sweeps(f"{name}, shared, plain sweeps", shared, simulated)
    short = {"warmup": 50, "draws": 20} if quick else {}
    row = command("bayes", simulated, **EXAMPLES["IIb"], **short)
    yield {"workload": "IIb, command line"} | row
    if quick:
        return
    data, columns = four_clusters(2000)
    yield mixing("four clusters, 2,000 rows", lt.PitmanYorMixture(**columns, **length), data)
    if state is not None:
        yield mixing("state 15, five minutes", timed_model(290), state)
