"""The process-wide settings under which NumPy runs the block loop fastest."""

import contextlib
import functools
import threading
from collections.abc import Iterator

import numpy as np
from threadpoolctl import ThreadpoolController


def prepare_thread() -> None:
    # With its default buffer NumPy copies short rows before it broadcasts over them.
    np.setbufsize(512)
    _keep_freed_blocks()


@functools.cache
def _keep_freed_blocks() -> None:
    """Once glibc has freed an array this large, it reuses smaller ones' memory. Until then it
    hands each block back to the system, and a third of a small fit goes on page faults.
    """
    np.empty(31 << 20, dtype=np.uint8)


class _Blas:
    """NumPy threads only its products, so the block loop borrows BLAS's threads for everything.

    The setting is global. The first borrower takes the threads and the last one returns them.
    """

    def __init__(self) -> None:
        self._lock, self._borrowers = threading.Lock(), 0

    @functools.cached_property
    def controller(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    @contextlib.contextmanager
    def lend(self) -> Iterator[int]:
        with self._lock:
            threads = 1
            if not self._borrowers:
                libraries = self.controller.lib_controllers
                threads = min((library.num_threads for library in libraries), default=1)
                self._limit = self.controller.limit(limits=1)
            self._borrowers += 1
        try:
            yield threads
        finally:
            with self._lock:
                self._borrowers -= 1
                if not self._borrowers:
                    self._limit.restore_original_limits()


BLAS = _Blas()
