"""Training data as the formulas want it: on the device, complete and roughly centred."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from shrinkda._array.shared import cached_property
from shrinkda._backend import Array, Host, Place, clip, namespace, to_numpy
from shrinkda._maths.blocks import Workspace
from shrinkda._maths.censoring import Observed, fill_values
from shrinkda._maths.source import ALL, Index, Source, pick

Result = TypeVar("Result")
WEAKEST_RIDGE = 0.005  # that float32 may use


class _NeedsFloat64(Exception):
    pass


def compute(
    source: Source, place: Place, max_memory: float | None, job: Callable[["Matrix"], Result]
) -> Result:
    """Run a job on the data, and again in float64 if it finds float32 too coarse for them."""
    try:
        with source.workspace(place, max_memory) as work:
            return job(Matrix(source, work))
    except _NeedsFloat64:
        pass
    return compute(source, replace(place, dtype=place.wide), max_memory, job)


class Matrix:
    """Blocks of a source, with each missing value replaced by its gene's `fill`.

    Complete data is not searched for missing values. `class_moments`, which every method calls
    first, meets them in its sums and has them filled in.
    """

    def __init__(self, source: Source, work: Workspace) -> None:
        self.work, self.place, self.xp = work, work.place, work.xp
        self.n, self.p = source.shape
        self.source = source.stored("csc")
        size = self.n * self.p
        room = work.budget // (4 * self.place.itemsize) if self.place.gpu else work.block
        if size <= room and not source.sparse:
            self._load()  # otherwise every pass streams it from where it is
        self.fill: Array | None = None
        self.centre = self._robust_centre()

    def _robust_centre(self) -> Array:
        """Five samples' median: one of the gene's own values, so that a constant gene becomes
        exactly zero, and one that an outlier cannot drag away from the others.
        """
        return _median_of_five(*self.xp.unstack(self.read(np.arange(5) * (self.n - 1) // 4)))

    def fill_missing(self, gene: int) -> None:
        """Called when a gene's sums are not finite: fill in the NaNs, or raise for what it is."""
        if self.fill is not None:
            refuse_extreme(self.source, gene)
        self.fill = self.place.array(fill_values(summarise_observed(self.source, self.work)))
        self.centre = self._robust_centre()

    def insist_on_float64(self, where: Callable[[], Array]) -> None:
        """Start over in float64, if the device has it and any value of `where()` is true."""
        if self.place.dtype != self.place.wide and bool(self.xp.any(where())):
            raise _NeedsFloat64

    def insist_on_ridge_precision(self, alphas: Host) -> None:
        """Start over in float64 if the ridge 1 − α can be lost in float32's rounding of αS."""
        if self.place.dtype != self.place.wide and 1 - alphas.max() < WEAKEST_RIDGE:
            raise _NeedsFloat64

    def _load(self) -> None:
        source = self.source
        names = source.sample_names
        names = names if names is None or source.rows is None else names[source.rows]
        self.source = Source(source.dense(self.place), names, source.names)

    def read(self, rows: Index = ALL, genes: Index = ALL) -> Array:
        """A block in the data's own units. It may be a view: never write to it."""
        block = self.source.dense(self.place, rows, genes)
        if self.fill is None:
            return block
        return self.xp.where(self.xp.isnan(block), pick(self.fill, genes), block)

    def centred(self, rows: Index = ALL, genes: Index = ALL) -> Array:
        """A new block, less `centre`."""
        return self.read(rows, genes) - pick(self.centre, genes)

    def select(self, genes: Index) -> "Matrix":
        """The same samples with some of the genes, copied if they fit in a block."""
        part = copy.copy(self)
        part.__dict__.pop("gram", None)
        part.source = self.source.subset(genes=genes)
        part.centre = pick(self.centre, genes)
        part.fill = None if self.fill is None else pick(self.fill, genes)
        part.p = part.source.shape[1]
        if part.n * part.p <= self.work.block:
            part._load()
        return part

    def samples(self, rows: Host) -> "Matrix":
        """Some samples, with the centre and fill of all, copied if they fit in a block."""
        part = copy.copy(self)
        part.__dict__.pop("gram", None)
        part.source, part.n = self.source.subset(rows), len(rows)
        if part.n * part.p <= self.work.block:
            part._load()
        return part

    def by_rows(self, genes: slice = ALL) -> "Matrix":
        """Some genes, in a form that is quick to read a few samples at a time."""
        part = copy.copy(self) if genes is ALL else self.select(genes)
        part.source = part.source.stored("csr")
        return part

    @cached_property
    def gram(self) -> Array:
        """The (n, n) products of the centred samples, which serve every fold."""

        def kernel(genes: slice) -> Array:
            block = self.centred(genes=genes)
            return self.xp.astype(block @ block.mT, self.place.wide, copy=False)

        return self.work.sum(kernel, self.work.slices(self.p, self.n, least=512, fine=4))


def is_complete(source: Source, work: Workspace) -> bool:
    """Whether no value is missing. Infinities and empty samples are refused."""
    if source.surely_finite(work):
        return True
    observed_means(source, work)
    return False


def observed_means(source: Source, work: Workspace) -> Array:
    """Each gene's mean over its observed values, after refusing infinities and empty samples."""
    xp, place = work.xp, work.place
    n, p = source.shape
    source = source.stored("csc")

    @np.errstate(all="ignore")
    def kernel(genes: slice) -> tuple[Array, Array]:
        block = source.dense(place, genes=genes)
        seen = xp.isfinite(block)
        # Measured from one observed value, a constant gene's mean is that value exactly.
        first = xp.argmax(xp.astype(seen, xp.int8), axis=0, keepdims=True)
        origin = xp.take_along_axis(block, first, axis=0)
        origin = xp.where(xp.isfinite(origin), origin, 0.0)
        total = xp.sum(xp.where(xp.isnan(block), 0.0, block - origin), axis=0)
        count = xp.astype(xp.count_nonzero(seen, axis=0), place.dtype)
        return origin[0, :] + total / clip(count, 1.0, None), xp.any(seen, axis=1)

    parts, anything = [], xp.zeros(n, dtype=xp.bool, device=place.device)
    for part, seen in work.map(kernel, work.slices(p, n, least=64, fine=8)):
        parts.append(part)
        anything |= seen
    means = xp.concat(parts)
    if (broken := np.flatnonzero(~to_numpy(xp.isfinite(means)))).size:
        refuse_extreme(source, int(broken[0]))
    if (empty := np.flatnonzero(~to_numpy(anything))).size:
        raise ValueError(
            f"X has no observed value for {source.describe(0, int(empty[0]))}: all are missing "
            f"(NaN). Remove the {len(empty)} empty sample(s)."
        )
    return means


def summarise_observed(source: Source, work: Workspace) -> Observed:
    """What `fill_values` needs to know of each gene's observed values."""
    xp, place = work.xp, work.place
    source, (n, p) = source.stored("csc"), source.shape
    means = observed_means(source, work)

    @np.errstate(all="ignore")
    def kernel(genes: slice) -> Array:
        block = source.dense(place, genes=genes)
        gaps = xp.isnan(block)
        count = n - xp.astype(xp.count_nonzero(gaps, axis=0), place.dtype)
        lowest = xp.minimum(xp.min(xp.where(gaps, math.inf, block), axis=0), means[genes])
        block = xp.where(gaps, 0.0, block - means[genes])
        squares, divisor = block * block, clip(count, 1.0, None)
        moments = [xp.sum(powers, axis=0) / divisor for powers in (squares, squares * block)]
        return xp.stack([count, means[genes], *moments, lowest])

    table = work.join(kernel, work.slices(p, n, least=64, fine=8), axis=1)
    return Observed(n, *xp.unstack(place.array(table, place.wide)))


def refuse_extreme(source: Source, gene: int) -> None:
    """Raise for the infinite or overflowing value in a gene."""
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


def _median_of_five(a: Array, b: Array, c: Array, d: Array, e: Array) -> Array:
    xp = namespace(a)
    low = xp.maximum(xp.minimum(a, b), xp.minimum(c, d))
    high = xp.minimum(xp.maximum(a, b), xp.maximum(c, d))
    return xp.maximum(xp.minimum(low, high), xp.minimum(xp.maximum(low, high), e))
