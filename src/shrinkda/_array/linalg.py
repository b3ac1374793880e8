"""Decompositions of stacks of small matrices, on whichever side can do them."""

import array_api_compat as compat
import numpy as np

from shrinkda._array.backend import Array, namespace, to_numpy
from shrinkda._array.place import place_of


def eigh(x: Array) -> tuple[Array, Array]:
    """Eigenvalues and eigenvectors of a stack of symmetric matrices."""
    xp = namespace(x)
    if _is_on_mps(x):
        values, vectors = map(place_of(x).array, np.linalg.eigh(to_numpy(x).astype(float)))
        return values, vectors
    if compat.is_cupy_array(x) and x.shape[-1] > 128:  # its batched solver is for small ones
        values, vectors = zip(*map(xp.linalg.eigh, x), strict=True)
        return xp.stack(values), xp.stack(vectors)
    return xp.linalg.eigh(x)


def solve(a: Array, b: Array) -> Array:
    """(..., r, k) the solutions of a stack of systems (..., r, r), of the same leading shape."""
    if _is_on_mps(a):
        return place_of(b).array(np.linalg.solve(to_numpy(a).astype(float), to_numpy(b)))
    return namespace(a).linalg.solve(a, b)


def _is_on_mps(x: Array) -> bool:
    """Apple's GPUs have no `eigh` and no float64, so the host decomposes for them."""
    return compat.is_torch_array(x) and x.device.type == "mps"
