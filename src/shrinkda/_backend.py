"""Where arrays live, and the few primitives that need a library's own fast path.

This is the only module that knows NumPy, CuPy and PyTorch apart. Elsewhere ``xp`` is the
Array API namespace of the data, and ``np`` is used for small tables on the host.
"""

import contextlib
import functools
import importlib.util
import re
import sys
from dataclasses import dataclass
from typing import Any, TypeAlias

import array_api_compat as compat
import numpy as np
import psutil
from numpy.typing import NDArray

Array: TypeAlias = Any  # an array of the data's library, on the data's device
Host: TypeAlias = NDArray[Any]

LARGE_TENSOR = 1 << 21  # elements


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

    def array(self, values: Any, dtype: Any = None) -> Array:
        """Bring values from any library here, in the working precision unless told otherwise."""
        xp, dtype = self.xp, self.dtype if dtype is None else dtype
        if xp is np:
            return to_numpy(values).astype(dtype, copy=False)
        if is_foreign(values) and namespace(values) is xp and compat.device(values) == self.device:
            return xp.astype(values, dtype, copy=False)
        host_type = {xp.float32: "f4", xp.int64: "i8", xp.bool: "?"}.get(dtype, "f8")
        # A fresh copy: PyTorch refuses negative strides and read-only memory.
        return xp.asarray(np.array(to_numpy(values), host_type, order="C"), device=self.device)

    def index(self, values: Any) -> Array:
        return self.array(values, self.xp.int64)

    def zeros(self, *shape: int) -> Array:
        return self.xp.zeros(shape, dtype=self.dtype, device=self.device)

    def empty(self, *shape: int) -> Array:
        return self.xp.empty(shape, dtype=self.dtype, device=self.device)

    def current(self) -> contextlib.AbstractContextManager[Any]:
        """CuPy computes on the current device, which need not be the data's."""
        if compat.is_cupy_namespace(self.xp):
            return sys.modules["cupy"].cuda.Device(self.device.id)
        return contextlib.nullcontext()

    def free_bytes(self) -> int:
        """Memory that new arrays could take, counting what the library holds in its pool."""
        if compat.is_cupy_namespace(self.xp):
            pool = sys.modules["cupy"].get_default_memory_pool()
            return int(self.device.mem_info[0] + pool.free_bytes())
        if getattr(self.device, "type", None) == "cuda":
            cuda = sys.modules["torch"].cuda
            pooled = cuda.memory_reserved(self.device) - cuda.memory_allocated(self.device)
            return int(cuda.mem_get_info(self.device)[0] + pooled)
        return _free_host_bytes()


def _free_host_bytes() -> int:
    free = psutil.virtual_memory().available
    if sys.platform == "linux":  # batch schedulers cap a job with `ulimit`
        import resource

        for kind, used in ((resource.RLIMIT_DATA, "data"), (resource.RLIMIT_AS, "vms")):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                free = min(free, limit - getattr(psutil.Process().memory_info(), used))
    return int(free)


def is_foreign(x: Any) -> bool:
    """Whether `x` is an array of a library other than NumPy."""
    return not isinstance(x, np.ndarray | np.generic) and compat.is_array_api_obj(x)


def namespace(x: Array) -> Any:
    return compat.array_namespace(x) if is_foreign(x) else np


def is_device_sparse(x: Any) -> bool:
    if compat.is_torch_array(x):
        return "sparse" in str(x.layout)
    return type(x).__module__.startswith("cupyx.scipy.sparse")


def detached(x: Array) -> Array:
    return x.detach() if compat.is_torch_array(x) else x


def to_numpy(x: Any) -> Host:
    """Bring an array of any library, on any device, to the host."""
    if not is_foreign(x):
        return np.asarray(x)
    if compat.is_torch_array(x):
        return (x.float() if "bfloat16" in str(x.dtype) else x).detach().cpu().numpy()
    if compat.is_cupy_array(x):
        return x.get()
    return np.from_dlpack(x, device="cpu")


def is_large_cpu_tensor(x: Any) -> bool:
    """Whether `x` is better fitted through a NumPy view of its memory, which costs no copy.

    PyTorch's CPU products ran at half the speed of NumPy's on an AMD processor, and its sort at a
    fifth. Small tensors lose a few milliseconds, and keep the code that GPUs run under test.
    """
    if not compat.is_torch_array(x) or x.device.type != "cpu":
        return False
    return bool(x.numel() >= LARGE_TENSOR and x.element_size() >= 4)


def place_of(X: Any, device: str | None = None, *, single: bool | None = None) -> Place:
    """Where to compute on `X`: its own place, or the one that `device` names.

    float32 and narrower floats are computed in float32, everything else in float64, unless
    `single` says which.
    """
    xp = namespace(X)
    if single is None:
        single = bool(xp.isdtype(X.dtype, "real floating") and xp.finfo(X.dtype).bits <= 32)
    where: Any = "cpu" if xp is np else compat.device(X)
    gpu = compat.is_cupy_namespace(xp) or getattr(where, "type", "cpu") != "cpu"
    if device is not None:
        named = re.fullmatch(r"cpu|cuda(?::(\d+))?", str(device))
        if not named:
            raise ValueError(f"device must be None, 'cpu', 'cuda' or 'cuda:N', not {device!r}.")
        if named[0] == "cpu":
            xp, where, gpu = np, "cpu", False
        elif named[1] or not gpu:
            (xp, where), gpu = _cuda(int(named[1]) if named[1] else None), True
    wide = xp.float64 if xp is np or _has_float64(xp, where) else xp.float32
    return Place(xp, where, xp.float32 if single else wide, wide, gpu)


def _has_float64(xp: Any, device: Any) -> bool:
    if compat.is_cupy_namespace(xp):
        return True
    return "float64" in _info(xp).dtypes(device=device, kind="real floating")


@functools.cache
def _info(xp: Any) -> Any:
    return xp.__array_namespace_info__()


def _cuda(number: int | None) -> tuple[Any, Any]:
    """The namespace and device of a GPU, through CuPy or else PyTorch."""
    if importlib.util.find_spec("cupy"):
        import cupy

        if cupy.cuda.is_available():
            return namespace(cupy.empty(0)), cupy.cuda.Device(number)
    if importlib.util.find_spec("torch"):
        import torch

        if torch.cuda.is_available():
            probe = torch.empty(0, device="cuda" if number is None else f"cuda:{number}")
            return namespace(probe), probe.device
    raise RuntimeError(
        "device='cuda' needs a CUDA GPU and either CuPy or a CUDA build of PyTorch, "
        "and neither found one. Leave device unset to compute on the CPU."
    )


def clip(x: Array, low: Any, high: Any) -> Array:
    """`x` between two bounds, in one pass. The portable version is 30 times slower and syncs."""
    if isinstance(x, np.ndarray) or compat.is_cupy_array(x):
        return x.clip(low, high)
    if compat.is_torch_array(x):
        return x.clamp(low, high)
    xp = namespace(x)
    x = x if low is None else xp.maximum(x, low)
    return x if high is None else xp.minimum(x, high)


def soft_threshold(x: Array, cut: Array) -> Array:
    """sign(x) max(|x| − cut, 0), broadcast, with one temporary."""
    inside = clip(x, -cut, cut)
    return np.subtract(x, inside, out=inside) if isinstance(x, np.ndarray) else x - inside


def sum_squares(x: Array) -> Array:
    """The sum of squares along the last axis, without a temporary where the library can."""
    if isinstance(x, np.ndarray):
        return np.vecdot(x, x)
    if compat.is_torch_array(x):
        return sys.modules["torch"].linalg.vector_norm(x, dim=-1) ** 2
    return namespace(x).sum(x * x, axis=-1)


def neighbours(x: Array, positions: Host) -> Array:
    """(F, 2) the values on either side of a fractional position in each row, were it sorted."""
    ends = np.stack([np.floor(positions), np.ceil(positions)], axis=1).astype(np.int64)
    low, high = ends[0]
    if isinstance(x, np.ndarray) and (ends == ends[0]).all():  # a third of a sort's time
        parted = np.partition(x, low, axis=1)
        return np.stack([parted[:, low], parted[:, high:].min(axis=1)], axis=1)
    place = place_of(x)
    ordered = place.xp.sort(x, axis=1, stable=False)
    return place.xp.take_along_axis(ordered, place.index(ends), axis=1)


def eigh(x: Array) -> tuple[Array, Array]:
    """Eigenvalues and eigenvectors of a stack of symmetric matrices."""
    xp = namespace(x)
    if compat.is_cupy_array(x) and x.shape[-1] > 128:  # its batched solver is for small ones
        values, vectors = zip(*map(xp.linalg.eigh, x), strict=True)
        return xp.stack(values), xp.stack(vectors)
    return xp.linalg.eigh(x)
