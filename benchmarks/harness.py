"""Timing in this process, in a new one and in R."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import timeit
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
REFERENCE_DATA = (
    Path(os.environ.get("LATENTIA_REFERENCE", HERE.parents[1] / "shared/reference")) / "data"
)
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
ALLOWED = ContextVar("allowed", default=0.0)
"""The seconds after which `on_the_clock` stops a peer; 0 for no limit."""

# A child's peak memory starts at its parent's, so a small process stands between us and it.
_LAUNCHER = """
import resource, subprocess, sys, time
begin = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - begin, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Timing:
    """Wall-clock seconds, and the log-likelihood reached where there is one."""

    seconds: float
    log_likelihood: float = float("nan")
    stopped: bool = False
    """Whether the work was still under way after that time."""


def timed(work, budget=1.0, most=201):
    """The median time of `work()`, repeated for about `budget` seconds, and its last result."""
    times = []
    while len(times) < most and sum(times) < budget:
        begin = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - begin)
    return sorted(times)[len(times) // 2], result


def least_time(work):
    """The best of some runs, for a kernel, which nothing but interruptions can slow."""
    return min(timeit.repeat(work, number=1, repeat=12))


def timed_fit(model, data):
    """The time of a latentia fit once its kernels are loaded."""
    model.fit(data)
    seconds, fitted = timed(lambda: model.fit(data))
    return Timing(seconds, fitted.log_likelihood_)


@contextmanager
def on_the_clock():
    """Marks a peer's timed work, which ends in a TimeoutError once it has had its time."""

    def stop(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, ALLOWED.get())
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def run_r(script, data, **options):
    """Run `benchmarks/r/<script>.R` on a frame; None if R or the package is absent.

    The script finds `data` and `options`, times its own work, and leaves a list in `result`.
    """
    rscript = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    if not rscript:
        return None
    with tempfile.TemporaryDirectory() as folder, (Path(folder) / "log").open("w+") as log:
        data.to_csv(path := Path(folder) / "data.csv", index=False)
        command = [rscript, HERE / "r/run.R", HERE / f"r/{script}.R", path, json.dumps(options)]
        streams = {"stdout": subprocess.PIPE, "stderr": log, "text": True}
        with subprocess.Popen(command, **streams, env=os.environ | ONE_THREAD) as r:
            try:
                r.stdout.readline()  # it has read its data, and its own clock has started
                with on_the_clock():
                    printed, failed = r.stdout.read(), r.wait()
            finally:
                r.kill()
        log.seek(0)
        errors = log.read()
    if "there is no package called" in errors:
        return None
    if failed:
        raise RuntimeError(f"{script}.R failed: {errors[-800:]}")
    return json.loads(printed.splitlines()[-1])


def process(*arguments, folder=None, **environment):
    """Seconds and peak megabytes of a new Python process with these arguments."""
    line = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    done = subprocess.run(
        line, cwd=folder, capture_output=True, text=True, env=os.environ | environment
    )
    if done.returncode:
        raise RuntimeError(f"{arguments} failed: {done.stderr[-1500:]}")
    seconds, peak = done.stdout.split()
    return {"latentia_s": float(seconds), "peak_mb": int(peak) / 1024}


def command(name, data, **options):
    """`process` for a latentia command, from a CSV file of `data` to its written output."""
    flags = [
        f"--{key.replace('_', '-')}={','.join(own) if isinstance(own, list) else own}"
        for key, own in ({"out": "results"} | options).items()
    ]
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder) / "data.csv", index=False)
        return process("-m", "latentia", name, "data.csv", *flags, "--quiet", folder=folder)
