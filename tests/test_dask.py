import os
import pickle
import signal
import time

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
from conftest import wait_until
from dask.callbacks import Callback
from oracles import PLANE, noisy, same_fit

import scaleup
from scaleup.harness.measuring.runtimes.cluster import ClusterRuntime
from scaleup.records.problem import Problem
from scaleup.tasks.data import Data

X, Y = noisy(20_000, 3)


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": "3GB"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as started:
        yield started


@pytest.mark.parametrize("condition", [1, 1e7])
def test_empty_uneven_and_many_partitions(condition):
    X, y = noisy(20_000, 3, condition=condition)
    lengths = (0, 1, 9999, 0, *[100] * 100)
    same_fit(scaleup.fit(da.from_array(X, (lengths, 2)), da.from_array(y, 7000)), scaleup.fit(X, y))


def test_frames_and_partitions_of_unknown_length():
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abc")).assign(y=Y), npartitions=5)
    kept, keep = frame[(frame.a > 0) & (frame.index > 5000)], (X[:, 0] > 0) & (np.arange(20_000) > 5000)
    expected, fit = scaleup.fit(X[keep], Y[keep]), scaleup.fit(kept[["a", "b", "c"]], kept.y)
    same_fit(fit, expected)
    assert fit.features == ["a", "b", "c"]
    same_fit(scaleup.fit(kept[["a", "b", "c"]].values, kept.y.values), expected)
    assert scaleup.correlation(frame)["a", "y"] == pytest.approx(np.corrcoef(X[:, 0], Y)[0, 1])
    with pytest.raises(ValueError, match=r"in partition \d, X has"):
        scaleup.fit(kept[["a"]], frame.y)


def test_missing_values():
    y = Y.copy()
    y[12_345] = np.nan
    arrays = da.from_array(X, (5000, 3)), da.from_array(y, 5000)
    with pytest.raises(ValueError, match="column 'y', row 12345 is missing"):
        scaleup.fit(*arrays)
    same_fit(scaleup.fit(*arrays, missing="drop"), scaleup.fit(X, y, missing="drop"))


@pytest.mark.parametrize("fit", [scaleup.fit, scaleup.LinearRegression().fit])
def test_rows_that_do_not_line_up(fit):
    frame = pd.DataFrame(PLANE)
    sides = (dd.from_pandas(side, npartitions=2, sort=False) for side in (frame[["a", "b"]], frame.y[::-1]))
    with pytest.raises(ValueError, match="different indexes"):
        fit(*sides)


def test_what_travels_does_not_grow_with_the_rows():
    def sizes_of_the_results(n):
        sizes = []

        def record(key, result, *_):
            if key[0].startswith("scaleup-"):
                sizes.append(len(pickle.dumps(result)))

        with Callback(posttask=record):
            scaleup.fit(da.from_array(X[:n], (n // 4, 3)), da.from_array(Y[:n], n // 4))
        return sizes

    small, large = sizes_of_the_results(2000), sizes_of_the_results(20_000)
    assert len(small) == len(large) == 5 and abs(max(large) - max(small)) < 16


def test_a_worker_killed_mid_fit_changes_nothing(cluster, tmp_path):
    marker = tmp_path / "killed"

    def die_once(block, block_id=None):
        if block_id[0] == 6 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    arrays = da.from_array(X, (2000, 3)), da.from_array(Y, 2000)
    with dask.config.set(scheduler="sync"):
        expected = scaleup.fit(*arrays)
    with distributed.Client(cluster) as client:
        fit = scaleup.fit(arrays[0].map_blocks(die_once, meta=X[:0]), arrays[1])
        client.wait_for_workers(2)
    assert marker.exists() and (fit.coef.tobytes(), fit.rss) == (expected.coef.tobytes(), expected.rss)


def test_workers_make_the_same_data(cluster):
    data, runtime = Data(Problem(100_001, 8, pattern="typical")), ClusterRuntime(1, cluster.scheduler_address)
    with distributed.get_client():
        placed = runtime.place(data, "host")
        assert placed[0].npartitions > 1
        assert all(np.array_equal(a.compute(), b) for a, b in zip(placed, data.whole(), strict=True))
    runtime._client.close()


def test_a_sweep_on_its_own_cluster(tmp_path):
    run = scaleup.sweep("fused-dask,dask-lstsq", [1e5], [3], time_limit=60, out=tmp_path, progress=False)
    assert [(cell.status, cell.digits > 12) for cell in run.cells] == [("ok", True)] * 2


def test_a_timeout_on_an_existing_cluster_cancels_its_tasks(cluster, tmp_path):
    def endless(X, y):
        dask.compute(*(dask.delayed(time.sleep, pure=False)(0.1) for _ in range(3000)))

    backend = scaleup.Backend("endless", endless, runs_on="dask")
    run = scaleup.sweep(
        ["fused-dask", backend],
        [1e3, 1e12],
        [1],
        time_limit=3,
        scheduler=cluster.scheduler_address,
        out=tmp_path,
        progress=False,
    )
    assert [cell.status for cell in run.cells] == ["ok", "skipped", "timeout", "skipped"]
    assert run.backends[0].cluster == {"workers": 2, "threads": 2, "memory_bytes": 6 * 10**9}
    wait_until(lambda: not cluster.scheduler.tasks, 20)


def test_an_unreachable_scheduler(cli, tmp_path):
    done = cli("run", "--scheduler", "tcp://127.0.0.1:1")
    assert done.returncode == 2 and "no Dask scheduler answers" in done.stderr and not (tmp_path / "results").exists()
