"""How a run and its worker processes end. This module imports nothing heavy."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator

import psutil

ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Terminated(SystemExit, KeyboardInterrupt):
    """Code that handles Ctrl-C handles this too. Otherwise Python exits, without a traceback."""


@contextlib.contextmanager
def ending_as_ctrl_c() -> Iterator[None]:
    """Let SIGTERM and SIGHUP raise `Terminated`, unless the program handles or ignores them."""
    main = threading.current_thread() is threading.main_thread()
    taken = [number for number in ENDINGS if main and signal.getsignal(number) is signal.SIG_DFL]

    def end(number: int, _: object) -> None:
        for each in taken:  # a second signal must not cut the cleaning up short
            signal.signal(each, signal.SIG_IGN)
        raise Terminated(128 + number)

    try:
        for number in taken:
            signal.signal(number, end)
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


@contextlib.contextmanager
def children_without_sighup() -> Iterator[None]:
    """Processes that start in this block never receive SIGHUP.

    A terminal that closes sends it to every process of the job. The parent alone must act on it,
    or joblib's tracker of temporary files would die before the files are removed.
    """
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def end_with(parent_id: int) -> None:
    """Run in a worker as it starts, so that it ends when its parent does, however that happens."""

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.25)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it, without a traceback
    threading.Thread(target=watch, name="shrinkda-watch-parent", daemon=True).start()
