"""Indexing that works in every library, and values that hold something for each row of a plan."""

from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from shrinkda._array.backend import Array, Host, is_foreign, on_card
from shrinkda._array.place import place_of

Index: TypeAlias = slice | Host
ALL = slice(None)


def pick(x: Array, index: Index, axis: int = -1) -> Array:
    """Index one axis by a slice, which gives a view, or by positions on the host."""
    if isinstance(index, slice):
        return x[(ALL,) * (axis % x.ndim) + (index, ...)]
    if isinstance(x, np.ndarray):
        # `take` is quicker, but first copies the whole of an array that is not contiguous.
        whole = x.flags.c_contiguous
        return x.take(index, axis) if whole else x[(ALL,) * (axis % x.ndim) + (index,)]
    place = place_of(x)
    with on_card(place.device):
        return place.xp.take(x, place.index(index), axis=axis)


def as_slice(rising: Host) -> Index:
    """Distinct rising positions as a slice, if they have no gaps, which saves a copy."""
    solid = len(rising) and rising[-1] - rising[0] + 1 == len(rising)
    return slice(int(rising[0]), int(rising[-1]) + 1) if solid else rising


def padded(positions: Host, sizes: Host) -> Host:
    """(F, m) a row for each of the runs of `positions` that have these sizes, filled up with −1."""
    rows = np.full((len(sizes), sizes.max()), -1)
    rows[np.arange(rows.shape[1]) < sizes[:, None]] = positions
    return rows


def pick_each(x: Array, index: Array) -> Array:
    """(R, ..., g) from (R, ..., p): each row's own positions (R, g) along the last axis."""
    place = place_of(x)
    index = place.index(index)
    index = place.xp.reshape(
        index, (*index.shape[:-1], *[1] * (x.ndim - index.ndim), index.shape[-1])
    )
    if isinstance(x, np.ndarray) and (x.flags.c_contiguous or 4 * index.shape[-1] > x.shape[-1]):
        # This is several times as fast, even where it copies x first.
        return x.take(index + np.arange(0, x.size, x.shape[-1]).reshape(*x.shape[:-1], 1))
    return place.xp.take_along_axis(x, index, axis=x.ndim - 1)


def pick_lines(x: Array, index: Array) -> Array:
    """(V, m, b) from (V, n, b): each matrix's own lines (V, m), copied whole."""
    place, (V, n, b) = place_of(x), x.shape
    xp, flat = place.xp, place.index(index) + place.index(np.arange(V)[:, None] * n)
    lines = xp.take(xp.reshape(x, (V * n, b)), xp.reshape(flat, (-1,)), axis=0)
    return xp.reshape(lines, (V, index.shape[1], b))


def put_rows(target: Array, rows: Host, values: Array) -> None:
    """Overwrite the rows of an (R,) mask with those of `values`."""
    if not rows.all():
        place = place_of(target)
        mask = place.array(rows.reshape(-1, *[1] * (target.ndim - 1)), place.xp.bool)
        values = place.xp.where(mask, values, target)
    target[...] = values


class Rows:
    """The base of dataclasses in which every array has a first axis of rows."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __getitem__(self, rows: Index) -> Self:
        """The same value for some of the rows."""
        taken = {}
        for name in self.__dataclass_fields__:
            value = getattr(self, name)
            if isinstance(value, Rows | np.ndarray):
                value = value[rows]
            elif is_foreign(value):
                value = pick(value, rows, 0)
            taken[name] = value
        return type(self)(**taken)
