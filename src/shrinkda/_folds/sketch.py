"""A few columns of the data on the host, which is enough to recognise samples and data sets."""

import math

import numpy as np
from scipy import sparse

from shrinkda._array import Host, to_numpy
from shrinkda._array.rows import ALL
from shrinkda._data.source import Source

FINGERPRINT_GENES = 32
# Genes to be summed are read in blocks of this many values, or else in this many blocks.
BLOCK, MOST_BLOCKS = 1 << 16, 32


def sketch(source: Source, width: int) -> Host:
    """About `width` columns that tell the samples apart. Never write to them.

    They are evenly spaced genes. Where values are missing, more genes are taken. Where most are
    zero, each column is the sum of several genes.
    """
    (n, p), genes = source.shape, _spaced(source, width)
    if source.sparse:
        filled = source.values.nnz / math.prod(source.values.shape)
    else:
        values = _read(source, genes)
        if missing := np.count_nonzero(values != values) / values.size:
            return _read(source, _spaced(source, round(width / max(1 - missing, 0.4) ** 2)))
        filled = np.count_nonzero(values != 0) / values.size
    depth = min(p // width, int(1 / max(filled, 1 / p)))
    if depth < 2:
        return _read(source, genes) if source.sparse else values
    genes = _spaced(source, width * depth)
    if source.sparse:
        adder = sparse.kron(sparse.eye_array(width), np.ones((depth, 1)), format="csr")
        return (source.read(genes=genes) @ adder).toarray()
    step = max(1, BLOCK // (width * depth), n // MOST_BLOCKS)
    blocks = (_read(source, genes, slice(i, min(i + step, n))) for i in range(0, n, step))
    return np.vstack([block.reshape(-1, width, depth).sum(axis=2, dtype=float) for block in blocks])


def fingerprint(source: Source) -> Host:
    """The data's shape, and a sum over all samples for each of a few genes.

    It does not depend on the samples' order or storage, and holds no sample's own values.
    """
    values = _read(source, _spaced(source, FINGERPRINT_GENES)).astype(float)
    with np.errstate(all="ignore"):
        # Each gene is mixed with the next, because scaled or ranked genes all have the same sums.
        values[:, :-1] -= values[:, 1:] / 2
        return np.concatenate(
            [source.shape, np.fmax(np.abs(values, out=values), 0, out=values).sum(axis=0)]
        )


def same_fingerprint(one: Host, other: Host) -> bool:
    """Whether two fingerprints agree, apart from rounding to single precision."""
    return bool((one[:2] == other[:2]).all() and np.allclose(one, other, rtol=1e-5, atol=0))


def _spaced(source: Source, count: int) -> slice:
    """At most `count` evenly spaced genes. A slice of dense data costs no copy and no upload."""
    p = source.shape[1]
    step = max(1, p // count)
    return slice(0, min(p, step * count), step)


def _read(source: Source, genes: slice, rows: slice = ALL) -> Host:
    block = source.read(rows, genes)
    return block.toarray() if source.sparse else np.ascontiguousarray(to_numpy(block))
