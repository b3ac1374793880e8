"""Keep a study's data on every worker of a Dask cluster. Imported only when one is in use."""

from typing import Any

from distributed import WorkerPlugin

from shrinkda.studies.workers import SHARED, Job


class SharedJob(WorkerPlugin):
    """The scheduler sends a plugin to each worker once, also to one that joins or restarts later.

    Scattered data would be lost with the workers that hold it.
    """

    def __init__(self, name: str, job: Job) -> None:
        self.name, self.job = name, job

    def setup(self, worker: Any) -> None:
        SHARED[self.name] = self.job

    def teardown(self, worker: Any) -> None:
        SHARED.pop(self.name, None)
