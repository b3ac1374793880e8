"""Tell the libraries' arrays apart, and bring them to the host."""

import contextlib
import copy
import dataclasses
from collections.abc import Callable
from typing import Any, TypeAlias

import array_api_compat as compat
import numpy as np
from numpy.typing import NDArray

from shrinkda._array.host import HOST

Array: TypeAlias = Any  # an array of the data's library, on the data's device
Host: TypeAlias = NDArray[Any]

LARGE_TENSOR = 1 << 21  # elements


def is_foreign(x: Any) -> bool:
    """Whether `x` is an array of a library other than NumPy, whose values are computed."""
    if isinstance(x, np.ndarray | np.generic):
        return False
    return compat.is_array_api_obj(x) and not compat.is_dask_array(x)


def is_on_gpu(x: Any) -> bool:
    return compat.is_cupy_array(x) or (compat.is_torch_array(x) and x.device.type != "cpu")


def is_large_cpu_tensor(x: Any) -> bool:
    """Whether `x` is better fitted through a NumPy view of its memory, which costs no copy.

    PyTorch's CPU products ran at half the speed of NumPy's on an AMD processor, and its sort at a
    fifth. Small tensors lose a few milliseconds, and keep the code that GPUs run under test.
    """
    if not compat.is_torch_array(x) or x.device.type != "cpu":
        return False
    return bool(x.numel() >= LARGE_TENSOR and x.element_size() >= 4)


def namespace(x: Array) -> Any:
    return compat.array_namespace(x) if is_foreign(x) else HOST


def refuse_unsupported(X: Any) -> None:
    """Raise for a kind of array that cannot be computed on, and say what to pass instead."""
    if compat.is_dask_array(X):
        raise TypeError(
            "X is a Dask array. Pass X.compute(), or, if that is too large, write it to a .npy "
            "file and pass np.load(path, mmap_mode='r')."
        )
    sparse_tensor = compat.is_torch_array(X) and "sparse" in str(X.layout)
    if sparse_tensor or type(X).__module__.startswith("cupyx.scipy.sparse"):
        raise TypeError(
            "Sparse X must be a SciPy matrix. Pass device='cuda' to stream it to a GPU."
        )
    if compat.is_cupy_array(X) and not hasattr(type(X), "mT"):
        raise TypeError("X is an array of CuPy 13 or older. Install CuPy 14.1 or later.")


def detached(x: Array) -> Array:
    return x.detach() if compat.is_torch_array(x) else x


def on_card(device: Any) -> contextlib.AbstractContextManager[Any]:
    """Make `device` current. CuPy computes on the current card, which need not be the data's."""
    if type(device).__module__.startswith("cupy"):
        return type(device)(device.id)  # a new object, since each remembers the card before it
    return contextlib.nullcontext()


def to_numpy(x: Any) -> Host:
    """Bring an array of any library, on any device, to the host."""
    if not is_foreign(x):
        return np.asarray(x)
    if compat.is_torch_array(x):
        return (x.float() if "bfloat16" in str(x.dtype) else x).detach().cpu().numpy()
    if compat.is_cupy_array(x):
        with on_card(x.device):
            return x.get()
    return np.from_dlpack(x, device="cpu")


def map_arrays(function: Callable[[Array], Array], value: Any) -> Any:
    """`value` with `function` applied to the foreign arrays in its dataclasses and containers."""
    if is_foreign(value):
        return function(value)
    if type(value) is dict:
        return {key: map_arrays(function, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map_arrays(function, item) for item in value)
    if dataclasses.is_dataclass(value) and hasattr(value, "__dict__") and type(value) is not type:
        value = copy.copy(value)
        vars(value).update(map_arrays(function, vars(value)))
    return value


def off_gpu(value: Any) -> Any:
    """`value` with NumPy arrays in place of any that are on a GPU."""
    return map_arrays(lambda x: to_numpy(x) if is_on_gpu(x) else x, value)
