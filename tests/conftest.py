"""Backends under test. SHRINKDA_BACKENDS (comma-separated) picks some, and then requires them."""

import os
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

os.environ.setdefault("SCIPY_ARRAY_API", "1")  # scikit-learn 1.6's estimator checks need it
os.environ.setdefault("MPLBACKEND", "Agg")

LIBRARIES = {
    "numpy": "numpy",
    "torch": "torch",
    "strict": "array_api_strict",
    "cupy": "cupy",
    "torch-cuda": "torch",
}
CHOSEN = [name for name in os.environ.get("SHRINKDA_BACKENDS", "").split(",") if name]


@dataclass
class Backend:
    """Calling it copies host data to the backend."""

    name: str
    library: object

    def __call__(self, X, dtype=np.float64):
        X = np.array(X, dtype=dtype)
        if self.name == "strict":
            device = "no_float64" if X.dtype == np.float32 else "device1"
            return self.library.asarray(X, device=self.library.Device(device))
        if self.name == "torch-cuda":
            return self.library.asarray(X, device="cuda")
        return self.library.asarray(X)


@pytest.fixture(params=CHOSEN or list(LIBRARIES), scope="session")
def backend(request):
    name = request.param
    library = (import_module if CHOSEN else pytest.importorskip)(LIBRARIES[name])
    if not CHOSEN and name in ("cupy", "torch-cuda") and not library.cuda.is_available():
        pytest.skip("no CUDA device")
    return Backend(name, library)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "backend" in item.fixturenames:
            item.add_marker("backend")


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("SHRINKDA_DATA"):
        pytest.skip("SHRINKDA_DATA is not set")
    return Path(os.environ["SHRINKDA_DATA"])
