"""Bring batches that were measured on different scales, such as log2 and log10, to one scale.

Offsets alone leave the batch with the widest values to decide every variance and contrast. A batch
is stretched about its own means, by one factor for all genes, and only if it plainly differs.
"""

import numpy as np
from scipy import sparse

from shrinkda._array import Host, clip, place_of, to_numpy
from shrinkda._array.rows import ALL
from shrinkda._array.tiling import Tiling
from shrinkda._data.source import Source
from shrinkda._model.profile import evenly

MOST_GENES, MOST_SAMPLES = 128, 64  # on which a batch's spread is measured
OTHER_SCALE = 1.5  # Batches of one platform seldom differ in spread by more than this factor.


def on_one_scale(source: Source, batch: Host, y: Host, tiling: Tiling) -> Source:
    """`source` itself if its batches are on one scale, or else a copy in which they are."""
    factors = _factors(source, batch, y)
    if not (odd := np.flatnonzero(factors != 1)).size:
        return source
    place, (n, p), source = place_of(source.values), source.shape, source.stored("csc")
    tiling.budget.require(
        n * p * place.itemsize,
        "A copy of X with its batches on one scale",
        "Rescale them in a file beforehand",
    )
    xp, members, out = place.xp, place.array(batch == odd[:, None]), place.empty(n, p)
    growth = place.array(factors[batch, None] - 1)

    def kernel(genes: slice) -> None:
        block = source.dense(place, ALL, genes)
        seen = xp.isfinite(block)
        counts = clip(members @ xp.astype(seen, place.dtype), 1.0, None)
        means = members @ xp.where(seen, block, 0.0) / counts
        out[:, genes] = block + xp.where(seen, block - members.mT @ means, 0.0) * growth

    tiling.map(kernel, tiling.cut(p, 4 * n))
    return source.with_values(out)


def _factors(source: Source, batch: Host, y: Host) -> Host:
    """(B,) what gives each batch the spread of the median sample's batch, or 1 if it is near."""
    members = [np.flatnonzero(batch == number) for number in range(batch.max() + 1)]
    rows = np.concatenate([own[evenly(len(own), MOST_SAMPLES)] for own in members])
    block = source.read(rows, evenly(source.shape[1], MOST_GENES))
    values = (block.toarray() if source.sparse else to_numpy(block)).astype(float)
    if np.mean(values == 0) > 0.5:  # Such spreads tell of the depth of counting, not of a scale.
        return np.ones(len(members))
    spreads, degrees = _spreads(values, batch[rows], y[rows])
    if not (known := spreads > 0).any():
        return np.ones(len(members))
    usual = np.quantile(spreads[batch][known[batch]], 0.5, method="lower")
    factors = usual / np.where(known, spreads, usual)
    # The genes of a few samples can be calm or wild together by chance.
    limit = np.maximum(np.log(OTHER_SCALE), 2 / np.sqrt(np.maximum(degrees, 1)))
    return np.where(np.abs(np.log(factors)) > limit, factors, 1.0)


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def _spreads(values: Host, batch: Host, y: Host) -> tuple[Host, Host]:
    """(B,) the median gene's deviation within classes, or 0 if unknown, and its degrees."""
    cells, first, cell = np.unique(batch * (y.max() + 1) + y, True, True)
    in_cells = sparse.csc_array((np.ones(len(y)), cell, np.arange(len(y) + 1)))
    in_batches = sparse.csc_array((np.ones(len(cells)), batch[first], np.arange(len(cells) + 1)))
    seen = np.isfinite(values)
    values, counts = np.where(seen, values, 0), in_cells @ seen.astype(float)
    residuals = (values - (in_cells @ values / np.maximum(counts, 1))[cell]) * seen
    squares, degrees = (
        in_batches @ (in_cells @ residuals**2),
        in_batches @ np.maximum(counts - 1, 0),
    )
    usable = (degrees > 1) & (squares > 1e-20 * (in_batches @ (in_cells @ values**2)))

    median_of_chi_squared = degrees * (1 - 2 / (9 * degrees)) ** 3
    ordered = np.sort(np.where(usable, squares / median_of_chi_squared, np.inf), axis=1)
    count = usable.sum(axis=1)
    middle = np.take_along_axis(ordered, np.stack([(count - 1) // 2, count // 2], axis=1), axis=1)
    spreads = np.where(count > 0, np.sqrt(middle.mean(axis=1)), 0)
    return spreads, (degrees * usable).sum(axis=1) / np.maximum(count, 1)
