"""Studies that are stopped by a signal, run in threads, or forked."""

import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from sklearn.naive_bayes import GaussianNB

from shrinkda import PAM, PAMCV, evaluate

pytestmark = pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="needs POSIX processes")

ENDLESS = """
import signal, sys
from pathlib import Path
import numpy as np
from shrinkda import PAM, evaluate

class Announcing(PAM):
    def fit(self, X, y):
        Path("started").touch()
        return super().fit(X, y)

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
X, y = np.random.default_rng(0).normal(size=(40, 5000)), np.arange(40) % 2
try:
    evaluate(Announcing(), X, y, n_permutations=10**5, n_jobs=2, progress=False)
except KeyboardInterrupt as stop:
    if isinstance(stop, SystemExit):
        raise
    sys.exit(130)
"""


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("name", "whole_job"),
    [("SIGINT", True), ("SIGHUP", True), ("SIGTERM", True), ("SIGTERM", False), ("SIGKILL", False)],
)
def test_a_signal_leaves_no_workers_and_no_files(tmp_path, name, whole_job):
    (temporary := tmp_path / "temporary").mkdir()
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "JOBLIB_TEMP_FOLDER": str(temporary)}
    with psutil.Popen(
        [sys.executable, "-c", ENDLESS],
        cwd=tmp_path,
        env=os.environ | settings,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as study:
        try:
            wait_until((tmp_path / "started").exists)
            children, number = study.children(recursive=True), getattr(signal, name)
            assert len(children) >= 2 and any(temporary.rglob("*.pkl"))
            (os.killpg if whole_job else os.kill)(study.pid, number)
            errors = study.communicate(timeout=120)[1]
        except BaseException:
            os.killpg(study.pid, signal.SIGKILL)
            raise
    wait_until(lambda: all(map(has_ended, children)))
    assert not any(temporary.iterdir())
    if name != "SIGKILL":
        assert (study.returncode, errors) == (128 + number, "")


@pytest.fixture(scope="module")
def data():
    return np.random.default_rng(0).normal(size=(40, 30)), np.arange(40) % 2


def test_signal_handlers_are_left_as_they_were(data):
    before = [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)]
    evaluate(PAM(), *data, cv=2, n_repeats=1, n_jobs=2)
    assert [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)] == before
    assert not signal.pthread_sigmask(signal.SIG_BLOCK, [])


def test_grouped_fits_in_threads_leave_the_warning_filters(data):
    before, groups = list(warnings.filters), np.arange(40) // 2
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: PAMCV().fit(*data, groups=groups), range(100)))
    assert warnings.filters == before


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_during_a_study_runs_one_and_keeps_its_warnings(data):
    fitting, forked = threading.Event(), threading.Event()

    class Waiting(GaussianNB):
        def fit(self, X, y):
            fitting.set()
            forked.wait()
            return super().fit(X, y)

    before = list(warnings.filters)
    with ThreadPoolExecutor(1) as pool:
        study = pool.submit(evaluate, Waiting(), *data, cv=2, n_repeats=1)
        assert fitting.wait(60)
        if not (child := os.fork()):
            status = 1
            try:
                signal.alarm(60)
                evaluate(PAM(), *data, cv=2, n_repeats=1)
                status = int(warnings.filters != before)
            finally:
                os._exit(status)
        forked.set()
        study.result()
    assert os.waitpid(child, 0)[1] == 0
