"""State that threads share, in forms that a fork cannot leave locked or half changed."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


def fork_safe_lock() -> contextlib.AbstractContextManager[Any]:
    """A lock for a module's lifetime. A fork waits for it, so no child inherits it held."""
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock


class SharedSetting(Generic[Value]):
    """A process-wide setting, changed by the first job that needs it and restored by the last.

    `change` gives a context manager that changes the setting and restores it.
    """

    def __init__(self, change: Callable[[], contextlib.AbstractContextManager[Value]]) -> None:
        self._change, self._lock = change, fork_safe_lock()
        self._jobs: set[object] = set()
        self._restore = contextlib.ExitStack()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget_jobs)

    @contextlib.contextmanager
    def held(self) -> Iterator[Value | None]:
        """Hold the setting. Only the job that changed it is given the change's value."""
        job = object()
        with self._lock:
            value = None if self._jobs else self._restore.enter_context(self._change())
            self._jobs.add(job)
        try:
            yield value
        finally:
            with self._lock:
                self._jobs.discard(job)
                if not self._jobs:
                    self._restore.close()

    def _forget_jobs(self) -> None:
        """The parent's jobs never end in a forked child, which would keep their setting."""
        self._jobs.clear()
        self._restore.close()


class cached_property(Generic[Value]):
    """`functools.cached_property` as it is from Python 3.12, without a lock.

    In 3.11 all instances share one lock. Fits in threads then wait for each other, and a child
    that is forked while one of them holds it waits for ever.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
