"""Run benchmark suites: `python -m benchmarks [SUITE ...] [OPTIONS]`."""

import argparse
import warnings
from importlib import import_module

import pandas as pd

from benchmarks.harness import HERE
from benchmarks.results import PATIENCE, show, verdict

SUITES = sorted(path.stem for path in (HERE / "suites").glob("[!_]*.py"))


def main():
    parser = argparse.ArgumentParser(description="Time latentia beside its peers.")
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; by default all")
    parser.add_argument("--quick", action="store_true", help="leave out the largest inputs")
    parser.add_argument("--out", help="also write the results to this CSV file")
    parser.add_argument(
        "--patience",
        type=float,
        default=PATIENCE.get(),
        help="stop a peer after this many times latentia's seconds, but not within 30",
    )
    arguments = parser.parse_args()
    PATIENCE.set(arguments.patience)
    warnings.simplefilter("ignore")
    tables = []
    for name in arguments.suites or SUITES:
        print(f"# {name}", flush=True)
        rows = import_module(f"benchmarks.suites.{name}").run(arguments.quick)
        tables.append(show(rows).assign(suite=name))
        if arguments.out:
            pd.concat(tables).to_csv(arguments.out, index=False)
    print("# in all")
    show(verdict(pd.concat(tables, ignore_index=True)))


if __name__ == "__main__":
    main()
