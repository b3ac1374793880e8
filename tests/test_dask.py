"""Studies on a real two-worker Dask cluster on loopback."""

import os
import uuid
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import psutil
import pytest

from shrinkda import PAMCV, compare, evaluate


@pytest.fixture(scope="module")
def data():
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    return rng.normal(size=(40, 200)) + np.outer(y, np.arange(200) < 8), y


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def spy(folder, *, action=None, after=0):
    """A PAMCV that leaves a file at each arrival and fit in a process, and acts once."""

    def note(event):
        Path(folder, f"{event}-{os.getpid()}-{uuid.uuid4().hex}").touch()

    class Spy(PAMCV):
        def __setstate__(self, state):
            note("arrival")
            super().__setstate__(state)

        def fit(self, X, y, groups=None):
            note("fit")
            if action and len(list(Path(folder).glob("fit-*"))) > after:
                try:
                    Path(folder, "acted").touch(exist_ok=False)
                except FileExistsError:
                    pass
                else:
                    action()
            return super().fit(X, y, groups)

    return Spy()


def processes(folder, event):
    return sorted(int(path.name.split("-")[1]) for path in folder.glob(f"{event}-*"))


def jobs_held(client):
    held = client.run(lambda dask_worker: list(dask_worker.plugins))
    return [name for names in held.values() for name in names if "shrinkda" in name]


def assert_serial(result, data):
    serial = evaluate(PAMCV(), *data)
    assert result.error == serial.error
    pd.testing.assert_frame_equal(result.probabilities, serial.probabilities, atol=1e-12)
    pd.testing.assert_series_equal(result.selection_frequency, serial.selection_frequency)


def test_the_data_goes_to_each_worker_once(client, data, tmp_path):
    with joblib.parallel_config(backend="dask"):
        result = evaluate(spy(tmp_path), *data)
    assert_serial(result, data)
    pids = sorted(client.run(os.getpid).values())
    assert processes(tmp_path, "arrival") == pids
    assert set(processes(tmp_path, "fit")) == set(pids)
    assert jobs_held(client) == []


def test_compare_gives_the_serial_result(client, data):
    with joblib.parallel_config(backend="dask"):
        result = compare(*data, cv=3, n_repeats=1)
    pd.testing.assert_frame_equal(result.error, compare(*data, cv=3, n_repeats=1).error)


def test_an_error_on_a_worker_reaches_the_caller(client, data):
    with joblib.parallel_config(backend="dask"), pytest.raises(ValueError, match="rule must be"):
        evaluate(PAMCV(rule="best"), *data)
    assert jobs_held(client) == []


def killer(others=()):
    """Kills these workers, and then the one that calls it."""
    caller = os.getpid()

    def kill():
        assert os.getpid() != caller
        for pid in [*set(others) - {os.getpid()}, os.getpid()]:
            psutil.Process(pid).kill()

    return kill


@pytest.mark.parametrize("count", [1, 2])
def test_workers_killed_midway(client, data, tmp_path, count):
    """With both gone, no copy of the data is left on any worker."""
    pids = set(client.run(os.getpid).values())
    model = spy(tmp_path, action=killer(pids if count == 2 else ()), after=20)
    with joblib.parallel_config(backend="dask"):
        result = evaluate(model, *data)
    assert_serial(result, data)
    client.wait_for_workers(2)
    assert len(pids - set(client.run(os.getpid).values())) == count


def test_a_fold_that_dask_gives_up_on_is_an_error(client, data, tmp_path, monkeypatch):
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)
    with joblib.parallel_config(backend="dask"), pytest.raises(Exception, match="workers died"):
        evaluate(spy(tmp_path, action=killer()), *data)
