"""Find a library that can really compute on a CUDA card."""

import functools
import importlib.util
import re
from typing import Any

from shrinkda._array.backend import namespace, on_card
from shrinkda._array.shared import fork_safe_lock

_FIRST_USE = fork_safe_lock()


def find_card(number: int | None) -> tuple[Any, Any]:
    """The namespace and device of a card, by default the current one.

    CuPy is tried before PyTorch, unless it is a release whose sort is unsafe.
    """
    libraries = {"CuPy": _cupy_card, "PyTorch": _torch_card}
    reasons = []
    for name in reversed(libraries) if cupy_sort_is_unsafe() else libraries:
        try:
            xp, device = libraries[name](number)
            _try_out(xp, device)
        except Exception as error:  # a broken installation fails in many ways
            reasons.append(f"{name}: {str(error).strip() or type(error).__name__}")
        else:
            return xp, device
    raise RuntimeError(
        "device='cuda' needs a CUDA GPU and either CuPy or a CUDA build of PyTorch, and neither "
        f"works here ({'; '.join(reasons)}). Leave device unset to compute on the CPU."
    )


def cupy_sort_is_unsafe() -> bool:
    """Whether CuPy is older than 14.1, whose sort returns wrong values when memory runs out."""
    try:
        import cupy
    except Exception:  # `find_card` reports why
        return False
    return [int(part) for part in re.findall(r"\d+", cupy.__version__)[:2]] < [14, 1]


@functools.cache
def load_torch_solvers(xp: Any, device: Any) -> None:
    """PyTorch loads its CUDA solvers on first use, and fails if two threads get there together."""
    _try_out(xp, device)


def _library(name: str) -> Any:
    if not importlib.util.find_spec(name):
        raise RuntimeError("not installed")
    library = importlib.import_module(name)
    if not library.cuda.is_available():
        raise RuntimeError("it finds no GPU")
    return library


def _cupy_card(number: int | None) -> tuple[Any, Any]:
    cupy = _library("cupy")
    with cupy.cuda.Device(number):
        empty = cupy.empty(0)
    return namespace(empty), empty.device


def _torch_card(number: int | None) -> tuple[Any, Any]:
    empty = _library("torch").empty(0, device="cuda" if number is None else f"cuda:{number}")
    return namespace(empty), empty.device


def _try_out(xp: Any, device: Any) -> None:
    """Use the compiler, cuBLAS and cuSOLVER. CuPy finds a card even if it lacks all three."""
    with _FIRST_USE, on_card(device):
        x = xp.eye(2, dtype=xp.float64, device=device) + 1.0
        xp.linalg.solve(x @ x.mT, x)
