"""The process-wide settings under which NumPy runs the block loop fastest."""

import contextlib
import functools
from collections.abc import Iterator

import numpy as np
from threadpoolctl import ThreadpoolController

from shrinkda._array.shared import SharedSetting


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


@functools.cache
def blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def _take_blas_threads() -> Iterator[int]:
    threads = min((library.num_threads for library in blas().lib_controllers), default=1)
    with blas().limit(limits=1):
        yield threads


_BLAS_THREADS = SharedSetting(_take_blas_threads)


@contextlib.contextmanager
def borrow_threads() -> Iterator[int]:
    """NumPy threads only its products, so the block loop borrows BLAS's threads for everything.

    Gives the number of threads to use, which is 1 if another job has them already.
    """
    with _BLAS_THREADS.held() as threads:
        yield threads or 1
