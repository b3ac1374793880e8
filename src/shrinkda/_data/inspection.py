"""A first look at the user's matrix: where its values lie, and whether all can be used."""

from typing import NoReturn

import numpy as np

from shrinkda._array import Array, Host, Place, namespace, sum_squares, to_numpy
from shrinkda._array.rows import ALL, Index
from shrinkda._array.tiling import Tiling
from shrinkda._data.source import Source


def robust_centre(source: Source, place: Place, stand_in: Array | None = None) -> Array:
    """(1, p) the median of five samples, with `stand_in` for their missing values.

    It is one of the gene's own values, so that a constant gene becomes exactly zero, and an outlier
    cannot drag it away from the others.
    """
    xp, five = place.xp, source.dense(place, np.arange(5) * (source.shape[0] - 1) // 4)
    if stand_in is not None:
        five = xp.where(xp.isnan(five), stand_in, five)
    a, b, c, d, e = xp.unstack(five)
    low = xp.maximum(xp.minimum(a, b), xp.minimum(c, d))
    high = xp.minimum(xp.maximum(a, b), xp.maximum(c, d))
    return xp.maximum(xp.minimum(low, high), xp.minimum(xp.maximum(low, high), e))[None, :]


def first_observed(source: Source, tiling: Tiling) -> Array | None:
    """None if no value is missing, and otherwise (p,) an observed value of each gene, or 0.

    Infinities, values too large to square and samples with nothing observed are refused.
    """
    if _surely_usable(source, tiling):
        return None
    xp, place, (n, p) = tiling.place.xp, tiling.place, source.shape
    source = source.stored("csc")

    @np.errstate(all="ignore")
    def kernel(genes: slice) -> tuple[Array, Array, Array]:
        block = source.dense(place, genes=genes)
        seen = ~xp.isnan(block)
        block = xp.where(seen, block, 0.0)
        first = xp.argmax(xp.astype(seen, xp.int8), axis=0, keepdims=True)
        usable = xp.isfinite(4 * xp.sum(block * block, axis=0))
        return xp.take_along_axis(block, first, axis=0)[0, :], usable, xp.any(seen, axis=1)

    values, usable, anything = zip(*tiling.map(kernel, tiling.cut(p, n)), strict=True)
    if (broken := np.flatnonzero(~to_numpy(xp.concat(usable)))).size:
        _refuse_extreme(source, int(broken[0]))
    if (empty := np.flatnonzero(~to_numpy(xp.any(xp.stack(anything), axis=0)))).size:
        raise ValueError(
            f"X has no observed value for {source.describe(0, int(empty[0]))}: all are missing "
            f"(NaN). Remove the {len(empty)} empty sample(s)."
        )
    return xp.concat(values)


def _surely_usable(source: Source, tiling: Tiling) -> bool:
    """One quick pass. False means that a closer look is needed."""
    xp, (n, p) = namespace(source.values), source.shape
    if not xp.isdtype(source.values.dtype, "real floating"):
        return True

    @np.errstate(all="ignore")
    def usable(rows: Index = ALL, genes: Index = ALL) -> bool:
        block = source.values.data if source.sparse else source.read(rows, genes)
        block = block.T if isinstance(block, np.ndarray) and np.isfortran(block) else block
        return bool(xp.isfinite(4 * xp.sum(sum_squares(block))))

    if source.sparse:
        return usable()
    if isinstance(source.values, np.ndarray) and np.isfortran(source.values):
        return all(tiling.map(lambda genes: usable(ALL, genes), tiling.cut(p, n)))
    return all(tiling.map(usable, tiling.cut(n, p)))


def _refuse_extreme(source: Source, gene: int) -> NoReturn:
    column = source.read(genes=np.array([gene]))
    values: Host = (column.toarray() if source.sparse else to_numpy(column))[:, 0]
    row = int(np.nanargmax(np.abs(values)))
    where = f"{source.describe(0, row)}, {source.describe(1, gene)}"
    if np.isinf(values[row]):
        raise ValueError(
            f"X contains infinity ({values[row]}) at {where}. If it is the log of zero, add an "
            "offset before taking logs; if the value is unknown, use NaN."
        )
    raise ValueError(
        f"X contains {values[row]:.3g} at {where}, too large to square in {values.dtype}. "
        "Rescale the data."
    )
