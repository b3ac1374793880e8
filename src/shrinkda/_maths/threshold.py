"""Threshold coefficients at every cell of a grid, touching only the genes that survive."""

import itertools

import numpy as np

from shrinkda._backend import Array, Host, namespace, soft_threshold, sum_squares, to_numpy
from shrinkda._maths.blocks import Workspace, span, split, within

# Cells are grouped by the share of the genes that they keep, and a band works on the genes that
# any of its cells keeps. The first band takes all genes, which is cheaper than picking most.
BAND_EDGES = np.array([0.4, 0.1])
WORTH_A_BAND = 1 / 16  # of a block; saving less than this does not pay for the extra calls


def shrink(coef: Array, cut: Array, *, hard: bool = False) -> Array:
    if hard:
        xp = namespace(coef)
        return xp.where(xp.abs(coef) > cut, coef, 0.0)
    return soft_threshold(coef, cut)


def product(a: Array, b: Array) -> Array:
    """a @ b for a of shape (F, ·, ·), as one large product when all folds share b."""
    if b.ndim == 3:
        return a @ b
    xp = namespace(a)
    F, rows, inner = a.shape
    return xp.reshape(xp.reshape(a, (F * rows, inner)) @ b, (F, rows, b.shape[1]))


def shrunken_sums(
    work: Workspace,
    coef: Array,
    thresholds: Array,
    rows: Array,
    *,
    hard: bool = False,
    units: Array | None = None,
    scale: Array | None = None,
) -> Array:
    """Products of thresholded coefficients with some rows, and with themselves.

    Parameters
    ----------
    coef : (F, A, K, b)
    thresholds : (A, T)
    rows : (F, m, b), or (m, b) if all folds share them
    units : (F, b), optional
        A factor on the threshold, for each gene.
    scale : (F, b), optional
        A factor on the rows, for each gene.

    Returns
    -------
    (F, A × T, K, m + 1)
        Sums over the genes. The last column is the squared length of the coefficients.
    """
    xp, place = work.xp, work.place
    (F, A, K, b), T, m = coef.shape, thresholds.shape[1], rows.shape[-2]
    size = xp.abs(coef) if units is None else xp.abs(coef) / units[:, None, None, :]
    alive = xp.reshape(xp.max(size, axis=(0, 2))[:, None, :] > thresholds[..., None], (A * T, b))
    counts = to_numpy(xp.count_nonzero(alive, axis=1))
    order = np.argsort(-counts, kind="stable")
    cells, alphas, back = xp.unstack(place.index(np.stack([order, order // T, np.argsort(order)])))
    cuts = xp.take(xp.reshape(thresholds, (A * T, 1, 1)), cells, axis=0)

    parts, done = [], 0
    for band in _bands(counts[order], b, WORTH_A_BAND * work.block / (F * K * A * T)):
        per_gene: list[Array] = [coef, rows, units, scale]
        if counts[order[band.start]] <= BAND_EDGES[0] * b:
            genes = xp.nonzero(xp.any(xp.take(alive, cells[band], axis=0), axis=0))[0]
            per_gene = [x if x is None else xp.take(x, genes, axis=-1) for x in per_gene]
        band_coef, band_rows, band_units, band_scale = per_gene
        g = band_coef.shape[-1]
        for at in within(band, split(span(band), work.block // (F * K * g))):
            cut = cuts[at, ...] if units is None else cuts[at, ...] * band_units[:, None, None, :]
            chosen = band_coef if A == 1 else xp.take(band_coef, alphas[at], axis=1)
            shrunk = xp.reshape(shrink(chosen, cut, hard=hard), (F, span(at) * K, g))
            sums = products_and_length(shrunk, band_rows, band_scale)
            parts.append(xp.reshape(sums, (F, span(at), K, m + 1)))
        done = band.stop
    parts.append(place.zeros(F, A * T - done, K, m + 1))
    return xp.take(xp.concat(parts, axis=1), back, axis=1)


def products_and_length(shrunk: Array, rows: Array, scale: Array | None) -> Array:
    """(F, q, m + 1) for coefficients (F, q, b), which are overwritten if there is a `scale`."""
    length = sum_squares(shrunk)[..., None]
    if scale is not None:
        shrunk *= scale[:, None, :]
    return namespace(shrunk).concat([product(shrunk, rows.mT), length], axis=-1)


def _bands(counts: Host, n_genes: int, fewest: float) -> list[slice]:
    """Runs of cells with similar gene counts, given in falling order. Empty cells are in none."""
    edges = BAND_EDGES[BAND_EDGES * n_genes > fewest]
    stops = np.searchsorted(-counts, -np.append(edges * n_genes, 0), side="left")
    return [slice(a, b) for a, b in itertools.pairwise([0, *stops.tolist()]) if b > a]
