"""Tensors that say they are on a GPU and compute on the CPU.

They refuse what a GPU refuses: `.numpy()`, operands on two devices, integer products, and on MPS
float64 and `eigh`. Products follow the caller's TF32 setting, as they do on a card.
"""

import contextlib
import functools
from unittest import mock

import torch

PRODUCTS = {"matmul", "__matmul__", "mm", "bmm", "mv", "dot"}
FACTORIES = ("asarray", "as_tensor", "tensor", "empty", "zeros", "ones", "full", "arange", "eye")
CPU = torch.device("cpu")


class OnGpu(torch.Tensor):
    def cpu(self):
        return _plain(self).clone()

    def numpy(self, **options):
        raise TypeError(f"can't convert {self.device} device type tensor to numpy.")

    def __array__(self, *args, **options):
        self.numpy()

    def __reduce_ex__(self, protocol):  # as a real tensor, it loads only where its device exists
        return _load, (_plain(self), str(self.device))

    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, kwargs or {}
        with torch._C.DisableTorchFunctionSubclass():
            tensors = list(_tensors((*args, *kwargs.values())))
            used = {x.device for x in tensors if isinstance(x, OnGpu) or x.ndim}
            if len(used) > 1:
                raise RuntimeError(f"{name}: Expected all tensors to be on the same device: {used}")
            device = used.pop()
            if name == "to" and args[1:] and isinstance(args[1], str | torch.device):
                args, kwargs = args[:1], kwargs | {"device": args[1]}
            if kwargs.get("device") is not None:
                device, kwargs = _device(kwargs["device"]), kwargs | {"device": CPU}
            if name == "linalg_eigh" and device.type == "mps":
                raise NotImplementedError("'aten::_linalg_eigh' is not implemented for MPS.")
            if name in PRODUCTS:
                args = [_factor(x, device) for x in args]
            return _on(func(*args, **kwargs), device)


def _subclass(name):
    device = torch.device(name)
    return type("OnGpu", (OnGpu,), {"device": device, "is_cuda": device.type == "cuda"})


KINDS = {torch.device(name): _subclass(name) for name in ("cuda:0", "cuda:1", "mps:0")}


def _tensors(values):
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)


def _plain(x):
    with torch._C.DisableTorchFunctionSubclass():
        return x.as_subclass(torch.Tensor) if isinstance(x, OnGpu) else x


def _device(name):
    device = torch.device(name)
    if device.type not in ("cuda", "mps"):
        return device
    if (device := torch.device(device.type, device.index or 0)) not in KINDS:
        raise RuntimeError("CUDA error: invalid device ordinal")
    return device


def _on(x, device):
    if isinstance(x, list | tuple) and not isinstance(x, torch.Size):
        return type(x)([_on(part, device) for part in x])
    if not isinstance(x, torch.Tensor):
        return x
    if device.type == "mps" and x.dtype == torch.float64:
        raise TypeError("The MPS framework doesn't support float64.")
    return x.as_subclass(KINDS.get(device, torch.Tensor))


def _load(values, device):
    return torch.asarray(values, device=device)


def _factor(x, device):
    """An operand as a product sees it: TF32 keeps 10 bits of a float32's mantissa."""
    if not x.is_floating_point():
        raise RuntimeError('"addmm_cuda" not implemented for integers')
    if x.dtype != torch.float32 or device.type != "cuda" or not _tf32():
        return x
    return ((x.view(torch.int32) + 0x1000) & -0x2000).view(torch.float32)


def _tf32():
    products = torch.backends.cuda.matmul
    if hasattr(products, "fp32_precision"):
        return products.fp32_precision == "tf32"
    return products.allow_tf32


def _factory(make):
    @functools.wraps(make)
    def call(*args, device=None, **options):
        if device is None or _device(device) not in KINDS:
            return make(*args, device=device, **options)
        return _on(make(*map(_plain, args), **options).clone(), _device(device))

    return call


@contextlib.contextmanager
def devices():
    import array_api_compat.torch  # noqa: F401  (it copies PyTorch's names when it is imported)

    factories = {name: _factory(getattr(torch, name)) for name in FACTORIES}
    cuda = {
        "is_available": lambda: True,
        "device_count": lambda: 2,
        "mem_get_info": lambda device=None: (15 * 10**9, 16 * 10**9),
        "memory_reserved": lambda device=None: 0,
        "memory_allocated": lambda device=None: 0,
        "synchronize": lambda device=None: None,
    }
    with mock.patch.multiple(torch, **factories), mock.patch.multiple(torch.cuda, **cuda):
        yield torch
