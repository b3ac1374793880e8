"""Run a function over tasks, on whichever joblib backend is active."""

import contextlib
import re
import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, TypeAlias

import joblib
from tqdm import tqdm

Job: TypeAlias = Callable[[Any], Any]
Heard: TypeAlias = list[tuple[type[Warning], str]]

PROGRESS_DELAY = 2.0  # seconds; shorter runs show no bar
SHARED: dict[str, Job] = {}  # the jobs that a Dask client has sent to this process


def run(
    job: Job,
    tasks: Iterable[Any],
    total: int,
    *,
    heeded: int,
    n_jobs: int | None,
    threads: bool,
    progress: bool,
) -> Generator[Any]:
    """Yield ``job(task)`` for each task in order, then raise each distinct warning once.

    `job` holds the data, and a task is a small tuple. joblib batches quick tasks. Only the
    warnings of the first `heeded` tasks count.
    """
    distinct: dict[tuple[type[Warning], str], str] = {}
    with contextlib.ExitStack() as stack:
        stack.enter_context(_LISTENER.listening())
        handle: Job | str = job
        if hasattr(backend := joblib.parallel.get_active_backend()[0], "client"):
            from shrinkda.studies.cluster import on_every_worker

            handle = stack.enter_context(on_every_worker(backend, job))
        bar = tqdm(
            total=total, unit="fold", delay=PROGRESS_DELAY, leave=False, disable=not progress
        )
        stack.enter_context(bar)
        parallel = joblib.Parallel(
            n_jobs, prefer="threads" if threads else None, return_as="generator"
        )
        results = parallel(joblib.delayed(_call)(handle, task) for task in tasks)
        stack.enter_context(contextlib.closing(results))
        for number, (result, heard) in enumerate(results):
            for category, text in (_LISTENER.drain() + heard) if number < heeded else []:
                # Some quote a measurement, which differs by fold.
                distinct.setdefault((category, re.sub(r"\d+\.[\de+-]+", "", text)), text)
            bar.update()
            yield result
    for (category, _), text in distinct.items():
        warnings.warn(text, category, stacklevel=3)


def _call(job: Job | str, task: Any) -> tuple[Any, Heard]:
    with _LISTENER.listening():
        result = (SHARED[job] if isinstance(job, str) else job)(task)
        return result, _LISTENER.drain()


class _Listener:
    """Records warnings. Their filters are global, so the threads of a process share one record."""

    def __init__(self) -> None:
        self._lock, self._users, self._exit = threading.Lock(), 0, contextlib.ExitStack()

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                record = warnings.catch_warnings(record=True, action="always")
                self._log = self._exit.enter_context(record)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._exit.close()

    def drain(self) -> Heard:
        with self._lock:
            taken = [self._log.pop() for _ in range(len(self._log))]
        return [(warning.category, str(warning.message)) for warning in reversed(taken)]


_LISTENER = _Listener()
