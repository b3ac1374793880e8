"""Decompositions and products of stacks of matrices, in the way that suits each library."""

import array_api_compat as compat
import numpy as np

from shrinkda._array.backend import Array, namespace, to_numpy
from shrinkda._array.place import place_of

WORTH_A_CHOLESKY = 100  # unknowns
LARGEST_BATCHED = 256  # unknowns; CuPy loops over larger systems
LARGE_MATRIX = 1 << 20  # values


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
    """(..., r, k) the solutions of positive definite systems (..., r, r), stacked alike."""
    if _is_on_mps(a):
        return place_of(b).array(np.linalg.solve(to_numpy(a).astype(float), to_numpy(b)))
    if isinstance(a, np.ndarray) and a.shape[-1] >= WORTH_A_CHOLESKY:
        from scipy.linalg import cho_solve  # Only large panels wait for this import.

        pairs = zip(
            np.linalg.cholesky(a.mT).reshape(-1, *a.shape[-2:]),
            b.reshape(-1, *b.shape[-2:]),
            strict=True,
        )
        return np.reshape(
            [cho_solve((L.T, False), y, check_finite=False) for L, y in pairs], b.shape
        )
    if compat.is_cupy_array(a) and a.shape[-1] > LARGEST_BATCHED:
        return _solve_by_halves(a, b)
    return namespace(a).linalg.solve(a, b)


def _solve_by_halves(a: Array, b: Array) -> Array:
    """Eliminate the first half of the unknowns, so that every solve is small enough to batch."""
    xp, half, k = namespace(a), a.shape[-1] // 2, b.shape[-1]
    top, bottom = slice(0, half), slice(half, None)
    solved = solve(a[..., top, top], xp.concat([a[..., top, bottom], b[..., top, :]], axis=-1))
    rest = xp.concat([a[..., bottom, bottom], b[..., bottom, :]], axis=-1)
    rest -= a[..., bottom, top] @ solved
    second = solve(rest[..., :-k], rest[..., -k:])
    return xp.concat([solved[..., -k:] - solved[..., :-k] @ second, second], axis=-2)


def _is_on_mps(x: Array) -> bool:
    """Apple's GPUs have no `eigh` and no float64, so the host decomposes for them."""
    return compat.is_torch_array(x) and x.device.type == "mps"


def times_transpose(a: Array, b: Array) -> Array:
    """a bᵀ, for stacks (R, q, k) and (R, m, k)."""
    # CuPy copies a transposed stack, but not a single matrix, and large ones need no batching.
    if compat.is_cupy_array(b) and b.shape[1] * b.shape[2] >= LARGE_MATRIX:
        return namespace(a).stack([left @ right.mT for left, right in zip(a, b, strict=True)])
    return a @ b.mT
