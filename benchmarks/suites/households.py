"""The peak memory of `latentia bayes` on all 58,121 households of the poverty data."""

from benchmarks.harness import command
from benchmarks.suites.bayes import reference
from examples.pitman_yor_poverty import COLUMNS


def run(quick):
    if not quick and (national := reference("poverty.csv.gz")) is not None:
        whole = command("bayes", national, **COLUMNS, warmup=100, thin=1, seed=0)
        yield {"workload": "58,121 households, 4,000 draws", "limit_mb": 1024} | whole
