"""The few operations that need a library's own fast path, or that libraries do differently."""

import sys
from typing import Any

import array_api_compat as compat
import numpy as np

from shrinkda._array.backend import Array, Host, namespace
from shrinkda._array.host import HOST
from shrinkda._array.place import place_of
from shrinkda._array.rows import pick_each


def clip(x: Array, low: Any, high: Any) -> Array:
    """`x` between two bounds, in one pass. The portable version is 30 times slower and syncs."""
    if isinstance(x, np.ndarray) or compat.is_cupy_array(x):
        return x.clip(low, high)
    if compat.is_torch_array(x):
        return x.clamp(low, high)
    xp = namespace(x)
    x = x if low is None else xp.maximum(x, low)
    return x if high is None else xp.minimum(x, high)


def contiguous(x: Array) -> Array:
    """`x` with the values along its last axis side by side, as passes and gathers need them."""
    xp = namespace(x)
    return xp.reshape(xp.reshape(x, (-1,)), x.shape)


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


def largest_first(x: Array, count: int) -> Array:
    """(..., count) the positions of the largest values along the last axis, in falling order.

    Values that differ only by rounding tie, and the earlier position wins. Copies of a gene
    therefore rank alike in every library, though each sorts and rounds in its own way.
    """
    xp, length = namespace(x), x.shape[-1]
    # The second bound keeps the close values of a long list from merging into one long tie.
    tolerance = min(float(xp.finfo(x.dtype).eps) ** (2 / 3), 0.1 / count)
    order = xp.argsort(-x, axis=-1, stable=False)
    if length > 4 * count:  # Only those that reach or tie with the last place need a closer look.
        last = pick_each(x, order[..., count - 1 : count])
        reach = xp.count_nonzero(x >= last - tolerance * xp.abs(last), axis=-1)
        order = order[..., : max(count, int(xp.max(reach)))]
    values = pick_each(x, order)
    falls = values[..., :-1] - values[..., 1:] > tolerance * xp.abs(values[..., :-1])
    if xp is HOST and falls.all():
        return order[..., :count]
    tie = xp.cumulative_sum(xp.astype(falls, order.dtype), axis=-1, include_initial=True)
    return xp.sort(tie * length + order, axis=-1, stable=False)[..., :count] % length
