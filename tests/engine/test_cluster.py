"""Work on a real Dask cluster: two worker processes on the loopback interface."""

import json
import os
from itertools import count

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster, get_task_stream
from joblib import parallel_config

import latentia as lt
from latentia.cli.main import main
from latentia.engine.runners import Runners
from latentia.engine.tasks_source import PartitionSource
from tests.surveys import ITEMS, blobs, panel, yes_no

SURVEY = yes_no(2_000).assign(w=np.linspace(1, 3, 2_000))


def model(n_classes=3, **options):
    roles = {"binary": ITEMS, "continuous": "age", "weights": "w"}
    return lt.LatentClassModel(n_classes, **roles, n_starts=12, random_state=0, **options)


@pytest.fixture(scope="module")
def client():
    size = {"n_workers": 2, "threads_per_worker": 1, "processes": True}
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(**size, **options) as cluster, Client(cluster) as client:
        yield client


def there(client, work):
    """The result of `work` on the cluster, which must have had a part in it."""
    with parallel_config(backend="dask"), get_task_stream(client) as stream:
        result = work()
    assert len(stream.data) > 1
    return result


def test_starts(client):
    local, spread = model().fit(SURVEY), there(client, lambda: model().fit(SURVEY))
    for name in ("starts", "estimates"):
        pd.testing.assert_frame_equal(spread.table(name), local.table(name), check_exact=True)


def test_starts_in_single_precision(client):
    frame, wide = blobs(4_000, 3, d=16, apart=1)[0], lt.LatentClassModel(3, random_state=0)
    local = wide.fit(frame).table("starts")
    assert there(client, lambda: wide.fit(frame).table("starts")).equals(local)


def test_grids(client):
    def compared():
        return lt.enumerate_classes(model(), SURVEY, [1, 2, 3], covariance=["EEI", "VVI"])

    local, spread = compared(), there(client, compared)
    pd.testing.assert_frame_equal(spread.table, local.table, check_exact=True)
    assert spread.best.labels_.equals(local.best.labels_)
    assert spread.best.get_params() == local.best.get_params()


def test_bootstrap_draws(client):
    local, spread = (model(2, errors="bootstrap", n_bootstrap=9).fit(SURVEY) for _ in range(2))
    found = there(client, spread.parameters)
    pd.testing.assert_frame_equal(found, local.parameters(), check_exact=True)


@pytest.mark.slow
def test_chains(client):
    def sampled():
        options = {"n_chains": 2, "n_warmup": 20, "n_draws": 30, "thin": 1, "random_state": 0}
        return lt.PitmanYorMixture(continuous="age", binary="a", **options).fit(SURVEY[:80])

    local, spread = sampled(), there(client, sampled)
    pd.testing.assert_frame_equal(spread.diagnostics_, local.diagnostics_, check_exact=True)
    assert spread.labels_.equals(local.labels_)


def test_people_spread_over_files_of_other_types_are_brought_together(client, tmp_path):
    waves = [rows for _, rows in panel().groupby("wave")]
    frame = pd.concat(waves, ignore_index=True)
    for number, rows in enumerate([waves[0].astype({"a": float}), *waves[1:]]):
        rows.astype({"b": str} if number == 1 else {}).to_parquet(tmp_path / f"{number}.parquet")
    options = {"categorical": ITEMS[:4], "subject": "id", "time": "wave", "random_state": 0}
    local, spread = (
        lt.LatentTransitionModel(2, **options, n_starts=4).fit(data) for data in (frame, tmp_path)
    )
    assert spread.log_likelihood_ == pytest.approx(local.log_likelihood_, abs=1e-5)
    found = spread.memberships().compute().reset_index(drop=True)
    pd.testing.assert_frame_equal(found, local.memberships(), atol=1e-3)
    np.testing.assert_allclose(local.predict_proba(tmp_path).compute(), local.predict_proba(frame))


@pytest.mark.slow
def test_the_command_line(client, tmp_path):
    SURVEY.to_csv(tmp_path / "survey.csv", index=False)

    def run(*more):
        options = ["--binary", ",".join(ITEMS), "--classes", "2", "--out", str(tmp_path), "--quiet"]
        with pytest.raises(SystemExit) as stop:
            main(["fit", str(tmp_path / "survey.csv"), *options, *more])
        assert not stop.value.code
        return json.loads((tmp_path / "results.json").read_bytes())["log_likelihood"]

    with get_task_stream(client) as stream:
        spread = run("--scheduler", client.scheduler.address)
    assert stream.data and spread == run()


@pytest.mark.parametrize("partitioned", [pytest.param(False, marks=pytest.mark.slow), True])
def test_a_worker_killed_midway_changes_nothing(client, tmp_path, monkeypatch, partitioned):
    dd.from_pandas(SURVEY, 4).to_parquet(tmp_path)
    data, local = tmp_path if partitioned else SURVEY, model(2).fit(SURVEY)
    client.wait_for_workers(2, timeout=120)
    victim, calls = psutil.Process(min(client.run(os.getpid).values())), count(1)
    owner, name = (PartitionSource, "evaluate") if partitioned else (Runners, "_step_on_cluster")
    original = getattr(owner, name)

    def with_a_kill(*arguments):
        if next(calls) == 2:
            victim.kill()
        return original(*arguments)

    monkeypatch.setattr(owner, name, with_a_kill)
    spread = there(client, lambda: model(2).fit(data))
    assert next(calls) > 2 and not victim.is_running()
    assert spread.log_likelihood_ == pytest.approx(local.log_likelihood_, abs=1e-5)
    pd.testing.assert_frame_equal(spread.parameters(), local.parameters(), rtol=2e-3, atol=1e-5)
