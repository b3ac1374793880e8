"""Run a job over tasks: in this process, in joblib's workers, or on a Dask cluster."""

import contextlib
import os
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, TypeAlias

import joblib
from tqdm import tqdm

from shrinkda.studies import signals
from shrinkda.studies.listener import LISTENER, Heard, overheard

Runner: TypeAlias = Callable[[Any], Sequence[Any]]

PROGRESS_DELAY = 2.0  # seconds; shorter runs show no bar


def run(
    job: Runner,
    tasks: Iterable[Any],
    take: Callable[[Any], None],
    *,
    n_folds: int,
    n_reported: int,
    n_jobs: int | None,
    on_device: bool,
    progress: bool,
) -> Heard:
    """Call `take` on the outcome of each of `n_folds` folds, in order.

    `job` holds the data. A task is small, and stands for any number of folds: ``job(task)`` gives
    an outcome for each. The warnings of the first `n_reported` folds are returned, not raised.
    """
    heard: Heard = []
    done = 0
    bar = tqdm(total=n_folds, unit="fold", delay=PROGRESS_DELAY, leave=False, disable=not progress)
    results = _results(job, tasks, n_jobs, on_device)
    with bar, LISTENER.listening(), contextlib.closing(results):
        for outcomes, from_task in results:
            from_here = LISTENER.drain()
            if done < n_reported:
                heard += from_here + from_task
            for outcome in outcomes:
                take(outcome)
            done += len(outcomes)
            bar.update(len(outcomes))
    return heard


def count(n_jobs: int | None) -> int:
    """How many tasks can run at once."""
    client = getattr(joblib.parallel.get_active_backend()[0], "client", None)
    return joblib.effective_n_jobs(n_jobs) if client is None else sum(client.nthreads().values())


def _results(
    job: Runner, tasks: Iterable[Any], n_jobs: int | None, on_device: bool
) -> Generator[tuple[Sequence[Any], Heard]]:
    backend = joblib.parallel.get_active_backend()[0]
    if hasattr(backend, "client"):
        from shrinkda.studies import cluster  # needs Dask

        with signals.ending_as_ctrl_c():
            yield from cluster.results(backend, job, tasks, one_at_a_time=on_device)
    elif on_device or joblib.effective_n_jobs(n_jobs) == 1:
        # One fit keeps a device busy, and plans to use most of its memory.
        yield from (overheard(job, task) for task in tasks)
    else:
        parallel = joblib.Parallel(
            n_jobs, return_as="generator", initializer=signals.end_with, initargs=(os.getpid(),)
        )
        with signals.ending_as_ctrl_c(), contextlib.ExitStack() as stack:
            with signals.children_without_sighup():
                results = parallel(joblib.delayed(overheard)(job, task) for task in tasks)
                stack.enter_context(contextlib.closing(results))
            yield from results
