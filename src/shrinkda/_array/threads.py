"""Threads for NumPy. It threads only its products, so a job borrows BLAS's cores for everything."""

import collections
import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from shrinkda._array.shared import SharedSetting

Piece = TypeVar("Piece")
Result = TypeVar("Result")

# With its default buffer, NumPy copies short rows before it broadcasts over them.
_shorten_buffer = functools.partial(np.setbufsize, 512)


@functools.cache
def _blas() -> ThreadpoolController:
    # Until glibc has freed an array this large, it hands every block back to the system, and a
    # third of a small fit goes on page faults.
    np.empty(31 << 20, dtype=np.uint8)
    return ThreadpoolController().select(user_api="blas")


class Cores:
    """The threads that BLAS had, while it is held to one."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._idle = threading.Semaphore(count - 1)
        # Threads that wait for a nested `map` take no core, so there may be more than cores.
        self._pool = ThreadPoolExecutor(8 * count, "shrinkda", _shorten_buffer)

    def close(self) -> None:
        self._pool.shutdown(wait=False)

    def map(
        self, kernel: Callable[[Piece], Result], pieces: Sequence[Piece], threads: int
    ) -> list[Result]:
        """The kernel's results, in order.

        The caller works through the pieces itself and idle threads join in, so a kernel may call
        `map` again without any thread waiting for work that has not started.
        """
        results, todo = {}, iter(enumerate(pieces))

        def work() -> None:
            try:
                for number, piece in todo:
                    results[number] = kernel(piece)
            finally:
                collections.deque(todo, maxlen=0)  # After an error, nobody starts another piece.

        def assist() -> None:
            try:
                work()
            finally:
                self._idle.release()

        helpers: list[Future[None]] = []
        try:
            while len(helpers) + 1 < min(threads, len(pieces)) and self._idle.acquire(False):
                helpers.append(self._pool.submit(assist))
            work()
        finally:
            collections.deque(todo, maxlen=0)
            self._wait_for(helpers)
        for helper in helpers:
            helper.result()
        return [results[number] for number in range(len(pieces))]

    def _wait_for(self, helpers: list[Future[None]]) -> None:
        """Lend this thread's core meanwhile, since the last pieces may have pieces of their own."""
        if not all(helper.done() for helper in helpers):
            self._idle.release()
            wait(helpers)
            self._idle.acquire()

    @contextlib.contextmanager
    def lent_back(self) -> Iterator[None]:
        """Let BLAS have the cores, if all are idle, for one large operation that cannot be cut."""
        with contextlib.ExitStack() as stack:
            idle = 0
            while self._idle.acquire(False):
                stack.callback(self._idle.release)
                idle += 1
            if idle == self.count - 1:
                stack.enter_context(_blas().limit(limits=self.count))
            yield


@contextlib.contextmanager
def _one_blas_thread() -> Iterator[int]:
    # threadpoolctl's own context first describes every library, which slows a small fit.
    counts = {library: library.get_num_threads() for library in _blas().lib_controllers}
    try:
        for library in counts:
            library.set_num_threads(1)
        yield min(counts.values(), default=1)
    finally:
        for library, count in counts.items():
            library.set_num_threads(count)


_BLAS_THREADS = SharedSetting(_one_blas_thread)


@contextlib.contextmanager
def borrowed_cores() -> Iterator[Cores]:
    """BLAS's setting is global, so a job that starts while another runs gets a single core."""
    # Leaving `errstate` restores the buffer's size.
    with _BLAS_THREADS.held() as n, contextlib.closing(Cores(n or 1)) as cores, np.errstate():
        _shorten_buffer()
        yield cores
