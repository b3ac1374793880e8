"""What a study needs beyond joblib's Dask backend. Imported only when that is in use."""

import contextlib
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

from distributed import WorkerPlugin

from shrinkda.studies.workers import SHARED, Job


class SharedJob(WorkerPlugin):
    """The scheduler sends a plugin to each worker once, also to one that joins or restarts later.

    Scattered data would be lost with the workers that hold it.
    """

    def __init__(self, job: Job) -> None:
        self.name, self.job = f"shrinkda-{uuid.uuid4().hex}", job

    def setup(self, worker: Any) -> None:
        SHARED[self.name] = self.job

    def teardown(self, worker: Any) -> None:
        SHARED.pop(self.name, None)


@contextlib.contextmanager
def on_every_worker(backend: Any, job: Job) -> Iterator[str]:
    """Keep `job` in every worker's `SHARED`, under the name that this yields."""
    plugin = SharedJob(job)
    backend.client.register_plugin(plugin)
    plugin.setup(None)  # joblib stays in this process if the cluster has a single thread

    def submit(batch: Any, callback: Callable[[Any], Any]) -> Future[Any]:
        """joblib alone waits forever if Dask gives up on a batch that keeps killing workers."""
        future = type(backend).submit(backend, batch, callback)
        future.add_done_callback(lambda done: done.exception() and callback(done.exception()))
        return future

    backend.submit = submit
    try:
        yield plugin.name
    finally:
        vars(backend).pop("submit", None)
        plugin.teardown(None)
        backend.client.unregister_worker_plugin(plugin.name)
