"""The quantile plot: densities beside quantileplot, curves beside qgam, and whole figures."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import latentia as lt
from benchmarks.harness import Timing, command, process, run_r, timed
from benchmarks.results import comparison
from tests.quantiles.designs import TRUTH, accuracy, simulate

QUANTILES = [0.1, 0.25, 0.5, 0.75, 0.9]
# quantileplot 0.1.5 is not on conda-forge. These are its seconds on a machine whose yardstick
# took YARDSTICK seconds.
QUANTILEPLOT = {1_000: 0.67, 10_000: 5.0, 100_000: 48.0}
YARDSTICK = 0.67
CURVE_TARGETS = {1_000: 30, 10_000: 100}
SCRIPT = (
    "import sys, latentia as lt;"
    "lt.quantile_plot(lt.read_table(sys.argv[1]), 'x', 'y').save(sys.argv[2])"
)


def yardstick():
    """The best of three CPU times of a fixed loop."""
    times = []
    for _ in range(3):
        begin = time.process_time()
        sum(i * i for i in range(10**7))
        times.append(time.process_time() - begin)
    return min(times)


def warm(work):
    work()
    return Timing(timed(work)[0])


def densities(sizes):
    slowness = yardstick() / YARDSTICK
    for n in sizes:
        data = simulate("skewed", n, seed=n)
        for name, weights in (("", None), (", weighted", 1 + data["x"])):
            ours = warm(partial(lt.conditional_densities, data, "x", "y", weights=weights))
            peer = {"quantileplot (scaled)": Timing(QUANTILEPLOT[n] * slowness)}
            target = 1000 if n == 100_000 else None
            yield comparison(f"densities, {n:,} rows{name}", ours, peer, target)


def curves(design, n, n_samples):
    """Time on one thread, and accuracy, beside qgam on the same samples."""
    samples = [simulate(design, n, seed).assign(sample=seed) for seed in range(n_samples)]
    model = lt.QuantileCurves("x", "y", quantiles=QUANTILES, n_jobs=1)
    ours = Timing(np.mean([warm(partial(model.fit, own)).seconds for own in samples]))
    tables = [model.fit(own).interval() for own in samples]
    rmse, coverage, crossing = np.mean([accuracy(design, own) for own in tables], axis=0)
    fits = run_r("qgam", pd.concat(samples), quantiles=QUANTILES)
    peer = {"qgam": fits and Timing(np.mean([fit["seconds"] for fit in fits]))}
    row = comparison(f"five curves, {design}, {n:,} rows", ours, peer, CURVE_TARGETS.get(n))
    row |= {"rmse": rmse, "coverage": coverage, "crossing": crossing}
    if fits:
        pairs = zip(tables, fits, strict=True)
        theirs = [accuracy(design, own.assign(estimate=fit["estimate"]))[0] for own, fit in pairs]
        row["rmse_over_peer"] = rmse / np.mean(theirs)
    return row


def figures(sizes):
    for n in sizes:
        data = simulate("skewed", n, seed=n)
        with tempfile.TemporaryDirectory() as folder:
            file, out = Path(folder) / "data.csv", Path(folder) / "plot.png"
            data.to_csv(file, index=False)
            seconds = warm(
                lambda d=data, path=out: lt.quantile_plot(d, "x", "y").save(path)
            ).seconds
            yield {"workload": f"frame to PNG, {n:,} rows", "latentia_s": seconds}
            yield {"workload": f"CSV to PNG, new Python, {n:,} rows"} | process(
                "-c", SCRIPT, file, out
            )
        whole = command("quantiles", data, x="x", y="y", out="plot.png")
        yield {"workload": f"latentia quantiles, {n:,} rows"} | whole


def run(quick):
    yield from densities([100_000] if quick else QUANTILEPLOT)
    for design in ["skewed"] if quick else TRUTH:
        yield curves(design, 1_000, 1 if quick else 5)
        yield curves(design, 10_000, 1)
    yield from figures([1_000] if quick else [1_000, 100_000, 300_000, 1_000_000])
