"""A fit lives within its process's limits, and survives a fork."""

import multiprocessing
import os
import sys
import threading

import numpy as np
import pytest
from cases import study
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_info, threadpool_limits

from shrinkda import LDA, PAMCV, SCRDACV, SDA

MB = 10**6
NO_LIMIT_V1 = 9223372036854771712


def version_2(limit, used=0, cache=0, high="max"):
    stat = f"anon {used - cache}\nactive_file {cache // 2}\ninactive_file {cache // 2}"
    return {"memory.max": limit, "memory.high": high, "memory.current": used, "memory.stat": stat}


def version_1(limit, used=0, cache=0):
    stat = f"inactive_file 0\ntotal_active_file {cache // 2}\ntotal_inactive_file {cache // 2}"
    return {"memory.limit_in_bytes": limit, "memory.usage_in_bytes": used, "memory.stat": stat}


V2, V1 = "cgroup2 cgroup2 rw", "cgroup cgroup rw,cpu,memory"
# Each leaves 100 MB: the process's group, the mount's root and type, and the groups' files.
CGROUPS = {
    "container": ("0::/", "/", V2, {".": version_2(300 * MB, 200 * MB)}),
    "cached files": ("0::/a", "/", V2, {"a": version_2(300 * MB, 300 * MB, 100 * MB)}),
    "throttled": ("0::/a", "/", V2, {"a": version_2("max", high=100 * MB)}),
    "job step": (
        "0::/job/step/task",
        "/",
        V2,
        {
            "job": version_2(400 * MB, 300 * MB),
            "job/step": version_2(200 * MB),
            "job/step/task": version_2("max"),
        },
    ),
    "version 1": (
        "5:pids:/other\n4:cpu,memory:/job/step\n0::/",
        "/",
        V1,
        {"job": version_1(300 * MB, 250 * MB, 50 * MB), "job/step": version_1(NO_LIMIT_V1)},
    ),
    "version 1 container": ("4:memory:/docker/a", "/docker/a", V1, {".": version_1(100 * MB)}),
}


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
@pytest.mark.parametrize(("group", "root", "system", "folders"), CGROUPS.values(), ids=CGROUPS)
def test_the_budget_is_within_the_control_group(
    group, root, system, folders, tmp_path, monkeypatch
):
    for folder, files in folders.items():
        (tmp_path / "tree" / folder).mkdir(parents=True)
        for name, content in files.items():
            (tmp_path / "tree" / folder / name).write_text(f"{content}\n")
    (tmp_path / "cgroup").write_text(group)
    (tmp_path / "mountinfo").write_text(
        f"1 0 8:1 / / rw - ext4 /dev/a rw\n2 1 0:2 {root} {tmp_path}/tree rw shared:1 - {system}\n"
    )
    monkeypatch.setattr("shrinkda._array.memory.PROCESS", tmp_path)
    X = np.random.default_rng(0).random((2000, 2000), dtype=np.float32)
    with pytest.raises(MemoryError, match="budget is 80 MB"):
        LDA().fit(X, np.arange(2000) % 2)


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def exit_code_of_a_fork(job):
    child = multiprocessing.get_context("fork").Process(target=job)
    child.start()
    child.join(20)
    child.kill()
    return child.exitcode


forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@forks
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_fit_has_its_threads():
    X, y = study()
    inside, forked = threading.Event(), threading.Event()

    class Waits(KFold):
        def split(self, *args, **options):
            inside.set()
            forked.wait()
            return super().split(*args, **options)

    def child():
        PAMCV().fit(X, y)
        assert blas_threads() == before

    with threadpool_limits(2):
        before, fit = blas_threads(), threading.Thread(target=PAMCV(cv=Waits(3)).fit, args=(X, y))
        fit.start()
        try:
            assert inside.wait(60)
            assert exit_code_of_a_fork(child) == 0
        finally:
            forked.set()
            fit.join()
        assert blas_threads() == before


@forks
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_at_any_moment_can_fit():
    X, y = study(40, 3000)
    done = threading.Event()

    def fit():
        SCRDACV(2, 2, cv=2, regularization="covariance").fit(X, y)
        SDA().fit(X, y)

    def keep_fitting():
        while not done.is_set():
            fit()

    fit()
    busy = threading.Thread(target=keep_fitting)
    busy.start()
    try:
        assert all(exit_code_of_a_fork(fit) == 0 for _ in range(15))
    finally:
        done.set()
        busy.join()


def test_blas_is_held_to_one_thread_while_folds_are_drawn():
    """Its threads spin for a while after a product, and would take the cores from the fit's."""
    seen = []

    class Watching(KFold):
        def split(self, *args):
            seen.extend(
                each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"
            )
            return super().split(*args)

    with threadpool_limits(2):
        PAMCV(cv=Watching(3)).fit(*study())
    assert set(seen) == {1}
