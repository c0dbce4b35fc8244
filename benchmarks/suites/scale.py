"""Partitioned Parquet larger than memory, on two worker processes of 2 GB each."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import latentia as lt
from benchmarks.data import draw_classes

ITEMS = [f"q{item}" for item in range(20)]
N_CLASSES = 4
PROFILES = np.random.default_rng(0).dirichlet(np.full(3, 2.0), (len(ITEMS), N_CLASSES))


def write_partition(folder, number, n_rows):
    rng = np.random.default_rng(number + 1)
    classes, below = draw_classes(rng, n_rows, N_CLASSES), PROFILES.cumsum(axis=2)[..., :-1]
    columns = {
        name: 1 + (rng.random((n_rows, 1)) > own[classes]).sum(axis=1, dtype=np.int8)
        for name, own in zip(ITEMS, below, strict=True)
    }
    pd.DataFrame(columns).to_parquet(Path(folder) / f"part.{number}.parquet")


def peak_gb():
    """The most memory that this process has held (Linux)."""
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) / 1e6


def measure(n_partitions, rows_each):
    workers = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "2GB"}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(**workers, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        for number in range(n_partitions):
            write_partition(folder, number, rows_each)
        model = lt.LatentClassModel(N_CLASSES, categorical=ITEMS, random_state=0)
        steps = {
            "fit": lambda: model.fit(folder),
            "predict": lambda: model.predict(folder).value_counts().compute(),
            "standard errors": lambda: model.parameters(errors="robust"),  # unasked, too long
        }
        before = set(client.nthreads())
        for name, step in steps.items():
            begin = time.perf_counter()
            step()
            row = {
                "workload": f"{name}, {n_partitions * rows_each:,} rows x 20 items, 2 workers",
                "latentia_s": time.perf_counter() - begin,
                "worker_peak_gb": max(client.run(peak_gb).values()),
                "workers_lost": len(before - set(client.nthreads())),
            }
            if name == "fit":
                found = model.table("estimates").query("part == 'probability'")["estimate"]
                error = np.abs(np.sort(found) - np.sort(PROFILES, axis=None)).max()
                row |= {"passes": model.n_iter_, "largest_error": error}
            yield row


def run(quick):
    yield from measure(10, 50_000) if quick else measure(10, 500_000)
    if not quick:
        yield from measure(100, 500_000)
