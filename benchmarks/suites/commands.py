"""The command line from start to exit: help, the demo, and fits from a CSV file to a report."""

import tempfile
from pathlib import Path

import latentia as lt
from benchmarks.data import roles, survey
from benchmarks.harness import process, timed, timed_fit

ROWS = (500, 100_000, 1_000_000)


def latentia(folder, *arguments, runs=1, **environment):
    """The median of some runs of a command."""
    found = [
        process("-m", "latentia", *arguments, folder=folder, **environment) for _ in range(runs)
    ]
    return sorted(found, key=lambda own: own["latentia_s"])[runs // 2]


def _survey(folder, n):
    data = survey(n, 4, seed=n, items=15, measures=5, missing=0.05)
    data.to_csv(Path(folder) / "survey.csv", index=False)
    model = lt.LatentClassModel(4, **roles(data), n_starts=10, random_state=0)
    yield {
        "workload": f"in Python, {n:,} rows",
        "fit_s": timed_fit(model, data).seconds,
        "errors_s": timed(model.parameters, most=1)[0],
        "predict_s": timed(lambda: model.predict_proba(data))[0],
        "report_s": timed(lambda: model.report(Path(folder) / "report.html"), most=1)[0],
        "save_s": timed(lambda: model.save(Path(folder) / "model.latentia"))[0],
        "load_s": timed(lambda: lt.load(Path(folder) / "model.latentia"))[0],
    }
    kinds = [f"--{kind}={','.join(own)}" for kind, own in roles(data).items()]
    fit = latentia(folder, "fit", "survey.csv", *kinds, "--classes=4", "--starts=10")
    yield {"workload": f"latentia fit, {n:,} rows"} | fit
    scoring = latentia(folder, "predict", "latentia-results", "survey.csv")
    yield {"workload": f"latentia predict, {n:,} rows"} | scoring


def run(quick):
    with tempfile.TemporaryDirectory() as folder:
        yield {"workload": "--help", "limit_s": 0.5} | latentia(folder, "--help", runs=5)
        yield {"workload": "demo", "limit_s": 5} | latentia(folder, "demo", runs=3)
        if not quick:
            first = latentia(folder, "demo", NUMBA_CACHE_DIR=f"{folder}/kernels")
            yield {"workload": "demo, compiling", "limit_s": 20} | first
        for n in ROWS[: 1 if quick else None]:
            yield from _survey(folder, n)
