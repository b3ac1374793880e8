"""Run a job on the client of joblib's Dask backend. Imported only when that is in use.

The tasks go straight to the client. joblib would send the data with them, and would wait forever
for a task that Dask has given up on.
"""

import collections
import contextlib
import itertools
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from distributed import WorkerPlugin, get_worker

from shrinkda.studies.listener import Heard, overheard

BATCH_SECONDS = 0.2  # quicker tasks are sent several at a time


class SharedJob(WorkerPlugin):
    """The scheduler sends a plugin to each worker once, also to one that joins or restarts later.

    Scattered data would be lost with the workers that hold it.
    """

    def __init__(self, job: Callable[[Any], Any], one_at_a_time: bool) -> None:
        self.name = f"shrinkda-{uuid.uuid4().hex}"
        self.job, self.one_at_a_time = job, one_at_a_time

    def setup(self, worker: Any) -> None:
        self.turn = threading.Lock() if self.one_at_a_time else contextlib.nullcontext()


def results(
    backend: Any, job: Callable[[Any], Any], tasks: Iterable[Any], *, one_at_a_time: bool
) -> Iterator[tuple[Any, Heard]]:
    """Each task's result and warnings, in order. `one_at_a_time` applies to a worker's threads."""
    client, plugin, tasks = backend.client, SharedJob(job, one_at_a_time), iter(tasks)
    sent: collections.deque[Any] = collections.deque()
    size = 1
    client.register_plugin(plugin)
    try:
        with backend.retrieval_context():
            while True:
                # The number of threads is asked for again, because a cluster may grow.
                for _ in range(4 * max(1, backend.effective_n_jobs(-1)) - len(sent)):
                    if batch := list(itertools.islice(tasks, size)):
                        options = backend.submit_kwargs | {"pure": False}
                        sent.append(client.submit(_run, plugin.name, _Batch(batch), **options))
                if not sent:
                    return
                for _ in range(max(1, len(sent) // 4)):
                    done, seconds = sent[0].result()
                    sent.popleft()
                    size = max(1, min(2 * size, int(len(done) * BATCH_SECONDS / (seconds + 1e-3))))
                    yield from done
    finally:
        client.cancel(list(sent))
        client.unregister_worker_plugin(plugin.name)


class _Batch:
    """Tasks that Dask passes on as they are. It would search a plain list for work of its own."""

    def __init__(self, tasks: list[Any]) -> None:
        self.tasks = tasks


def _run(name: str, batch: _Batch) -> tuple[list[tuple[Any, Heard]], float]:
    plugin = get_worker().plugins[name]
    with plugin.turn:
        start = time.perf_counter()
        return [overheard(plugin.job, task) for task in batch.tasks], time.perf_counter() - start
