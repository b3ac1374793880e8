"""Collect the warnings of many folds and processes, so that each is raised once."""

import contextlib
import os
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

Heard: TypeAlias = list[tuple[type[Warning], str]]


class _Listener:
    """Records warnings. Their filters are global, so the threads of a process share one record."""

    def __init__(self) -> None:
        self._lock, self._exit = threading.Lock(), contextlib.ExitStack()
        self._users: set[object] = set()

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        user = object()
        with self._lock:
            if not self._users:
                record = warnings.catch_warnings(record=True, action="always")
                self._log = self._exit.enter_context(record)
            self._users.add(user)
        try:
            yield
        finally:
            with self._lock:
                self._users.discard(user)
                if not self._users:
                    self._exit.close()

    def drain(self) -> Heard:
        with self._lock:
            taken = [self._log.pop() for _ in range(len(self._log))]
        return [(warning.category, str(warning.message)) for warning in reversed(taken)]

    def forget(self) -> None:
        """A forked child has none of the threads that held the lock or were listening."""
        self._lock, self._users = threading.Lock(), set()
        self._exit.close()


LISTENER = _Listener()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=LISTENER.forget)


def overheard(function: Callable[[Any], Any], argument: Any) -> tuple[Any, Heard]:
    """The function's result, and the warnings that it raised."""
    with LISTENER.listening():
        return function(argument), LISTENER.drain()


def warn_once_each(heard: Heard, stacklevel: int) -> None:
    distinct: dict[tuple[type[Warning], str], str] = {}
    for category, text in heard:
        # Some quote a measurement, which differs by fold.
        distinct.setdefault((category, re.sub(r"\d+\.[\de+-]+", "", text)), text)
    for (category, _), text in distinct.items():
        # A class's own __init__ may want other arguments than the text, and its __str__ may want
        # attributes that those set, so neither is used.
        if category.__str__ is not Warning.__str__:
            category = type(category.__name__, (category,), {"__str__": Warning.__str__})
        warnings.warn(Warning.__new__(category, text), stacklevel=stacklevel + 1)
