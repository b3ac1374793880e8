"""Backends under test. SHRINKDA_BACKENDS (comma-separated) picks some, and then requires them.

A test that takes `backend` runs on each. One that takes `gpu` runs on the GPU libraries, real or
imitated, and `device="cuda"` then leads to that library.
"""

import contextlib
import os
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import standins

os.environ.setdefault("SCIPY_ARRAY_API", "1")  # scikit-learn 1.6's estimator checks need it
os.environ.setdefault("MPLBACKEND", "Agg")

LIBRARIES = {
    "numpy": "numpy",
    "torch": "torch",
    "strict": "array_api_strict",
    "cupy-standin": "cupy",
    "cuda-standin": "torch",
    "cupy": "cupy",
    "torch-cuda": "torch",
}
STANDINS = {"cupy-standin": standins.cupy_cards, "cuda-standin": standins.torch_cards}
GPUS = ("cupy-standin", "cuda-standin", "cupy", "torch-cuda")
CHOSEN = [name for name in os.environ.get("SHRINKDA_BACKENDS", "").split(",") if name]


def is_usable(name):
    if name == "cupy-standin":  # it takes the real one's name
        return not find_spec("cupy")
    if not find_spec(LIBRARIES[name]):
        return False
    return name not in ("cupy", "torch-cuda") or import_module(LIBRARIES[name]).cuda.is_available()


BACKENDS = CHOSEN or list(filter(is_usable, LIBRARIES))


@dataclass
class Backend:
    """Calling it copies host data to the backend, and on a GPU to the card of that number."""

    name: str
    library: object

    def __call__(self, X, dtype=np.float64, card=0):
        X = np.array(X, dtype=dtype)
        if self.name == "strict":
            device = "no_float64" if X.dtype == np.float32 else "device1"
            return self.library.asarray(X, device=self.library.Device(device))
        if self.name not in GPUS:
            return self.library.asarray(X)
        if LIBRARIES[self.name] == "torch":
            return self.library.asarray(X, device=f"cuda:{card}")
        with self.library.cuda.Device(card):
            return self.library.asarray(X)

    @property
    def n_cards(self):
        cuda = self.library.cuda
        return cuda.runtime.getDeviceCount() if "cupy" in self.name else cuda.device_count()


@pytest.fixture(params=BACKENDS, scope="session")
def backend(request):
    return Backend(request.param, import_module(LIBRARIES[request.param]))


@pytest.fixture(params=[name for name in BACKENDS if name in GPUS])
def gpu(request, monkeypatch):
    if LIBRARIES[request.param] == "torch" and find_spec("cupy"):
        monkeypatch.setattr("cupy.cuda.is_available", lambda: False)
    return Backend(request.param, import_module(LIBRARIES[request.param]))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """A stand-in exists for the length of a test that asks for it, so no other test sees a GPU."""
    params = item.callspec.params if hasattr(item, "callspec") else {}
    with STANDINS.get(params.get("backend") or params.get("gpu"), contextlib.nullcontext)():
        return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"backend", "gpu"} & set(item.fixturenames):
            item.add_marker("backend")


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("SHRINKDA_DATA"):
        pytest.skip("SHRINKDA_DATA is not set")
    return Path(os.environ["SHRINKDA_DATA"])
