"""Imitations of GPU libraries that compute on the CPU, so that every commit runs their branches.

Each is present only inside its context manager. They check what is called, and say nothing of a
real card's speed or rounding.
"""

import contextlib
import functools
import importlib.util
import sys
from pathlib import Path


@functools.cache
def _load_cupy():
    spec = importlib.util.spec_from_file_location("cupy", Path(__file__).with_name("cupy.py"))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@contextlib.contextmanager
def cupy_cards():
    """`import cupy` gives the stand-in, which has two cards."""
    cupy = _load_cupy()
    modules = (cupy, cupy.cuda, cupy.cuda.device, cupy.cuda.runtime, cupy.linalg, cupy.fft)
    sys.modules.update({module.__name__: module for module in modules})
    try:
        yield cupy
    finally:
        for module in modules:
            del sys.modules[module.__name__]


def torch_cards():
    """PyTorch has the devices "cuda:0", "cuda:1" and "mps"."""
    from standins.tensors import devices

    return devices()
