"""A library, a device and a precision, and how values get there."""

import contextlib
import functools
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import array_api_compat as compat
import numpy as np

from shrinkda._array import memory
from shrinkda._array.backend import Array, is_foreign, is_on_gpu, namespace, on_card, to_numpy
from shrinkda._array.cuda import find_card, load_torch_solvers
from shrinkda._array.host import HOST
from shrinkda._array.precision import exact_products, rounds_float32_products

UPLOAD_BLOCK = 1 << 20  # elements that are converted on the host at a time


@dataclass(frozen=True)
class Place:
    """A library, a device and a precision."""

    xp: Any
    device: Any
    dtype: Any  # of large products
    wide: Any  # of small decompositions: float64 where the device has it
    gpu: bool

    @property
    def itemsize(self) -> int:
        return 4 if self.dtype == self.xp.float32 else 8

    @property
    def eps(self) -> float:
        return 2.0**-23 if self.itemsize == 4 else 2.0**-52

    @contextlib.contextmanager
    def current(self) -> Iterator["Place"]:
        """Compute here: on this card, and with exact products. Every job runs inside this.

        Gives the place to work in. That is this one, or the same in float64 if the library rounds
        float32 products regardless; `array` then brings the results back to float32.
        """
        if getattr(self.device, "type", None) == "cuda":
            load_torch_solvers(self.xp, self.device)
        with on_card(self.device), exact_products(self.xp, self.device):
            yield replace(self, dtype=self.wide) if rounds_float32_products(self.xp) else self

    def array(self, values: Any, dtype: Any = None) -> Array:
        """Bring values from any library here, in the working precision unless told otherwise."""
        xp, dtype = self.xp, self.dtype if dtype is None else dtype
        if xp is HOST:
            return np.asarray(values if type(values) is np.ndarray else to_numpy(values), dtype)
        if not is_foreign(values):
            values = np.asarray(values)
        elif namespace(values) is xp and compat.device(values) == self.device:
            with on_card(self.device):
                return xp.astype(values, dtype, copy=False)
        if math.prod(values.shape) <= UPLOAD_BLOCK:
            return self._upload(values, dtype)
        if isinstance(values, np.ndarray) and values.ndim == 2 and np.isfortran(values):
            return self.assemble(values.shape, lambda at: values[:, at], dtype, by_columns=True)
        return self.assemble(tuple(values.shape), lambda at: values[at, ...], dtype)

    def assemble(
        self,
        shape: tuple[int, ...],
        read: Callable[[slice], Any],
        dtype: Any,
        *,
        by_columns: bool = False,
    ) -> Array:
        """An array that is uploaded in blocks, so that the host never holds a copy of it all.

        `read` gives a slice of its rows, or of a matrix's columns.
        """
        length = shape[by_columns]
        step = max(1, UPLOAD_BLOCK * length // max(1, math.prod(shape)))
        with on_card(self.device):
            whole = self.xp.empty(shape, dtype=dtype, device=self.device)
            for start in range(0, length, step):
                at = slice(start, min(start + step, length))
                if by_columns:  # the device transposes far faster than the host
                    whole[:, at] = self._upload(read(at).T, dtype).mT
                else:
                    whole[at, ...] = self._upload(read(at), dtype)
        return whole

    def _upload(self, values: Any, dtype: Any) -> Array:
        names = ("float32", "int64", "int32", "int8", "uint8", "bool")
        host_type = next((name for name in names if dtype == getattr(self.xp, name)), "float64")
        # A fresh copy: PyTorch refuses negative strides and read-only memory.
        return self.xp.asarray(np.array(to_numpy(values), host_type, order="C"), device=self.device)

    def index(self, values: Any) -> Array:
        return self.array(values, self.xp.int64)

    def zeros(self, *shape: int) -> Array:
        with on_card(self.device):
            return self.xp.zeros(shape, dtype=self.dtype, device=self.device)

    def empty(self, *shape: int) -> Array:
        with on_card(self.device):
            return self.xp.empty(shape, dtype=self.dtype, device=self.device)

    def free_bytes(self) -> int:
        return memory.free_bytes(self.xp, self.device)


_ON_HOST = [Place(HOST, "cpu", dtype, np.float64, False) for dtype in (np.float64, np.float32)]


def place_of(X: Any, device: str | None = None, *, single: bool | None = None) -> Place:
    """Where to compute on `X`: its own place, or the one that `device` names.

    float32 and narrower floats are computed in float32, everything else in float64, unless
    `single` says which.
    """
    if type(X) is np.ndarray and device is None and single is None:  # This is asked very often.
        return _ON_HOST[X.dtype.kind == "f" and X.itemsize <= 4]
    xp = namespace(X)
    if single is None:
        single = bool(xp.isdtype(X.dtype, "real floating") and xp.finfo(X.dtype).bits <= 32)
    where, gpu = ("cpu", False) if xp is HOST else (compat.device(X), is_on_gpu(X))
    if device is not None:
        named = re.fullmatch(r"cpu|cuda(?::(\d+))?", str(device))
        if not named:
            raise ValueError(f"device must be None, 'cpu', 'cuda' or 'cuda:N', not {device!r}.")
        if named[0] == "cpu":
            xp, where, gpu = HOST, "cpu", False
        elif named[1] or not gpu:
            (xp, where), gpu = find_card(int(named[1]) if named[1] else None), True
    wide = xp.float64 if xp is HOST or _has_float64(xp, where) else xp.float32
    return Place(xp, where, xp.float32 if single else wide, wide, gpu)


def _has_float64(xp: Any, device: Any) -> bool:
    if compat.is_cupy_namespace(xp):
        return True
    return "float64" in _info(xp).dtypes(device=device, kind="real floating")


@functools.cache
def _info(xp: Any) -> Any:
    return xp.__array_namespace_info__()
