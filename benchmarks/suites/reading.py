"""`read_table` beside `pandas.read_csv`, which checks nothing; memory in a fresh process."""

import tempfile
from pathlib import Path

import pandas as pd

import latentia as lt
from benchmarks.data import survey
from benchmarks.harness import Timing, process, timed
from benchmarks.results import comparison

READ = "import sys, latentia; latentia.read_table(sys.argv[1])"


def run(quick):
    for n in (1_000, 20_000 if quick else 1_000_000):
        items = survey(n, 4, items=20, missing=0.05).astype("Int64")
        files = {
            "codes": (items, {}),
            "text": (items.astype(object).replace({1: "never", 2: "sometimes", 3: "often"}), {}),
            "measurements": (survey(n, 4, measures=20).round(4), {}),
            "decimal commas": (survey(n, 4, measures=20).round(4), {"sep": ";", "decimal": ","}),
        }
        with tempfile.TemporaryDirectory() as folder:
            for name, (frame, options) in files.items():
                frame.to_csv(path := Path(folder) / "survey.csv", index=False, **options)
                yield compare(f"CSV of {name}, {n:,} x 20", path, options)


def compare(workload, path, options):
    ours = Timing(timed(lambda: lt.read_table(path))[0])
    theirs = Timing(timed(lambda: pd.read_csv(path, **options))[0])
    peak = process("-c", READ, path)["peak_mb"]
    return comparison(workload, ours, {"pandas": theirs}, None) | {"peak_mb": peak}
