"""Functions of the within-class scatter ZᵀZ, through the smaller of its two Gram matrices.

Z is a fold's within-class residuals, each gene multiplied by a scale. Either side offers a
*basis*, some rows of length p, and expresses f(ZᵀZ) Y as weights on those rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shrinkda._backend import Array, Host, clip, eigh, namespace, sum_squares
from shrinkda._maths.blocks import Workspace, span, split
from shrinkda._maths.folds import Folds
from shrinkda._maths.matrix import Matrix
from shrinkda._maths.moments import Moments
from shrinkda._maths.source import Index, pick
from shrinkda._maths.threshold import product

WORST_CONDITION = 1e4  # the largest over the smallest eigenvalue that float32 may invert
LARGE_DECOMPOSITION = 800  # rows; from here one decomposition can keep several cores busy


@dataclass(frozen=True)
class Spectrum:
    """The eigenvalues of ZᵀZ, and what ties them to a basis of r rows."""

    values: Array  # (F, r)
    vectors: Array | None  # (F, r, r) eigenvectors as weights; None if they are the basis
    contrasts: Array  # (F, K, r) the scaled class contrasts, as weights
    cross: Array  # (F, K, r) their products with the basis
    gram: Array | None = None  # (F, r, r) or (1, r, r) the basis's products with itself

    def apply(self, function: Callable[[Array], Array], cross: Array) -> tuple[Array, Array]:
        """f(ZᵀZ) Y = rest × Y + weights @ basis, from Y's products with the basis (F, K, r).

        `function` maps eigenvalues (F, 1, r) to gains (F, A, r). Returns `rest` (F, A, 1, 1), the
        gain outside the basis, and `weights` (F, A, K, r).
        """
        xp = namespace(cross)
        gain = function(self.values[:, None, :])
        if self.vectors is None:
            return 0 * gain[..., :1, None], gain[:, :, None, :] * cross[:, None, ...]
        rest = function(0 * self.values[:, None, :1])
        weights = (gain - rest)[:, :, None, :] * (cross @ self.vectors.mT)[:, None, ...]
        F, A, K, r = weights.shape
        weights = xp.reshape(weights, (F, A * K, r)) @ self.vectors
        return rest[..., None], xp.reshape(weights, (F, A, K, r))


class SampleSide:
    """For p ≥ n. The basis is the scaled samples, and the decomposition is n × n.

    `scale` is (F, p), or None for no scaling, when one Gram matrix serves all folds.
    """

    shared = True

    def __init__(self, data: Matrix, folds: Folds, scale: Array | None) -> None:
        self.data, self.folds, self.scale = data, folds, scale
        self.size = self.height = data.n  # rows in the basis, and in `rows`

    def basis(self, folds: slice, genes: Index) -> tuple[Array, Array | None]:
        """(n, b) the samples, which all folds share, and (F, b) the scale still to be applied."""
        scale = None if self.scale is None else pick(self.scale[folds, ...], genes)
        return self.data.centred(genes=genes), scale

    rows = basis  # the samples that `read_off` needs are in the basis already

    def spectrum(self) -> Spectrum:
        data, work, xp, wide = self.data, self.data.work, self.data.xp, self.data.place.wide
        everything, residuals, n = slice(0, self.folds.count), self.folds.residual_map, data.n
        scale: Array = self.scale

        def kernel(folds: slice, genes: slice) -> Array:
            block = data.centred(genes=genes) * scale[folds, genes][:, None, :]
            return xp.astype(block @ block.mT, wide, copy=False)

        if self.scale is None:
            gram = data.gram[None, ...]
        else:
            tiles = work.sum_tiles(
                kernel, everything, data.p, each=2 * n, shared=n, result=2 * n * n
            )
            gram = xp.concat([total for _, total in tiles], axis=0)

        def decompose(folds: slice) -> tuple[Array, Array]:
            own = gram if self.scale is None else gram[folds, ...]
            values, vectors = eigh(residuals.apply(residuals.apply(own, folds).mT, folds))
            # Rounding leaves the zero eigenvalues on either side of zero.
            floor = xp.finfo(wide).eps * values[:, -1:] + xp.finfo(wide).smallest_normal
            values = xp.maximum(values, floor)
            return values, residuals.transposed(vectors.mT, folds) / xp.sqrt(values)[..., None]

        values, vectors = _decompose_all(work, decompose, self.folds.count, n)
        contrasts = self.folds.contrasts(wide)[:, :-1, :]
        return Spectrum(values, vectors, contrasts, contrasts @ gram, gram)

    def read_off(self, folds: slice, products: Array) -> tuple[Array, Array]:
        """From (F, q, n) products of q vectors with `rows`: those with the held-out samples less
        the training mean (F, q, m), and the squared lengths of those with Z (F, q).
        """
        place, xp = self.data.place, self.data.xp
        shares = self.folds.splits.train[folds] / self.folds.n[folds, None]
        mean = products @ place.array(shares[..., None])
        held_out = xp.take_along_axis(products, place.index(self.folds.test[folds, None]), axis=2)
        residuals = self.folds.residual_map.apply(place.array(products, place.wide), folds)
        return held_out - mean, place.array(sum_squares(residuals))


class GeneSide:
    """For n > p. The basis is the eigenvectors of the p × p scatter itself."""

    shared = False

    def __init__(self, data: Matrix, folds: Folds, scale: Array, moments: Moments) -> None:
        place = data.place
        self.data, self.folds, self.scale, self.mean = data, folds, scale, moments.mean
        self.size, self.height = data.p, data.p + folds.test.shape[1]
        scale, mean, contrasts = (
            place.array(x, place.wide) for x in (scale, moments.mean, moments.contrasts)
        )
        root = place.array(np.sqrt(folds.sizes)[..., None], place.wide)
        means = (contrasts + mean[:, None, :]) * root
        scatter = _gene_products(data, folds.splits.train)
        scatter -= means.mT @ means
        scatter *= scale[:, None, :]
        scatter *= scale[:, :, None]

        def decompose(group: slice) -> tuple[Array, Array]:
            values, vectors = eigh(scatter[group, ...])
            return clip(values, 0.0, None), vectors.mT

        values, vectors = _decompose_all(data.work, decompose, folds.count, data.p)
        cross = (contrasts * scale[:, None, :]) @ vectors.mT
        self._spectrum, self._vectors = Spectrum(values, None, cross, cross), place.array(vectors)

    def spectrum(self) -> Spectrum:
        return self._spectrum

    def basis(self, folds: slice, genes: Index) -> tuple[Array, None]:
        return pick(self._vectors[folds, ...], genes), None

    def rows(self, folds: slice, genes: Index) -> tuple[Array, None]:
        """(F, p + m, b) the basis, then the scaled held-out samples."""
        xp, basis, test = self.data.xp, self.basis(folds, genes)[0], self.folds.test[folds]
        block = xp.reshape(self.data.centred(test.ravel(), genes), (*test.shape, basis.shape[2]))
        block -= pick(self.mean[folds, ...], genes)[:, None, :]
        block *= pick(self.scale[folds, ...], genes)[:, None, :]
        return xp.concat([basis, block], axis=1), None

    def read_off(self, folds: slice, products: Array) -> tuple[Array, Array]:
        values = self.data.place.array(self._spectrum.values[folds, ...])
        lengths = products[..., : self.size] ** 2 @ values[..., None]
        return products[..., self.size :], lengths[..., 0]


Side = SampleSide | GeneSide


def combine(weights: Array, basis: Array, scale: Array | None) -> Array:
    """(F, q, b) the vectors that (F, q, r) weights on a side's basis stand for."""
    vectors = product(weights, basis)
    if scale is not None:
        vectors *= scale[:, None, :]
    return vectors


def is_tall(data: Matrix) -> bool:
    return data.n > data.p


def scatter_bytes(data: Matrix) -> int:
    """What one fold's decomposition takes. A job with no room for a single one is refused."""
    size = min(data.n, data.p)
    data.work.require(
        8 * 6 * size**2,
        f"With {data.n:,} samples and {data.p:,} genes, the {size:,} × {size:,} Gram matrix and "
        "its decomposition",
        "Use PAM, PAMCV, SDACV or SDA(diagonal=True), which need none, or keep fewer genes",
    )
    return 8 * 3 * size**2


def smaller_side(
    data: Matrix, folds: Folds, moments: Moments, scale: Array, *, unscaled: bool = False
) -> Side:
    """The side to work on. `unscaled` says that `scale` is 1 for every gene that varies."""
    if is_tall(data):
        return GeneSide(data, folds, scale, moments)
    return SampleSide(data, folds, None if unscaled else scale)


class Correlation:
    """The within-class correlation matrix R of a single fold, never formed if p > n.

    Genes that are flat within classes correlate with nothing.
    """

    def __init__(self, data: Matrix, folds: Folds, moments: Moments) -> None:
        self.flat = moments.deviation == 0
        scale = 1 / data.xp.where(self.flat, math.inf, moments.deviation)
        self._side = smaller_side(data, folds, moments, scale / math.sqrt(folds.degrees[0]))
        self._spectrum = self._side.spectrum()
        self.values = self._spectrum.values  # (1, r)
        self._rank = min(int(folds.degrees[0]), data.p)  # at most

    def insist_on_precision(self, intensity: float) -> None:
        """Start over in float64 if float32 cannot invert R, shrunk towards I by `intensity`.

        Its rounding error in every eigenvalue is a share of the largest, so it cannot tell a small
        one from zero, and the inverse gives the small ones the most weight.
        """
        shrunken = intensity + (1 - intensity) * self.values[0, :]
        self._side.data.insist_on_float64(
            lambda: shrunken[-1] > WORST_CONDITION * shrunken[-self._rank]
        )

    def apply(self, function: Callable[[Array], Array], Y: Array) -> Array:
        """(K, p) f(R) Y, for a function of the eigenvalues with f(1) = 1."""
        side, only = self._side, slice(0, 1)
        work, place = side.data.work, side.data.place
        blocks = work.slices(side.data.p, side.size, least=512, fine=4)

        def project(genes: slice) -> Array:
            basis, scale = side.basis(only, genes)
            part = Y[:, genes] if scale is None else Y[:, genes] * scale
            return product(part[None, ...], basis.mT)

        cross = place.array(work.sum(project, blocks), place.wide)
        rest, weights = (place.array(x[:, 0, ...]) for x in self._spectrum.apply(function, cross))

        def kernel(genes: slice) -> Array:
            result = (rest * Y[:, genes] + combine(weights, *side.basis(only, genes)))[0, ...]
            return work.xp.where(self.flat[:, genes], Y[:, genes], result)

        return work.join(kernel, blocks, axis=1)


def _decompose_all(
    work: Workspace, decompose: Callable[[slice], tuple[Array, Array]], n_folds: int, size: int
) -> tuple[Array, Array]:
    if n_folds == 1 and size >= LARGE_DECOMPOSITION:
        with work.all_cores():
            return decompose(slice(0, 1))
    most = min(work.block // (4 * size**2), -(-n_folds // work.threads) if size > 30 else n_folds)
    values, vectors = zip(*work.map(decompose, split(n_folds, most)), strict=True)
    return work.xp.concat(values, axis=0), work.xp.concat(vectors, axis=0)


def _gene_products(data: Matrix, train: Host) -> Array:
    """(F, p, p) XᵀX of each fold's training samples.

    Nothing is subtracted from a total, so a held-out outlier leaves no trace.
    """
    xp, place, p = data.xp, data.place, data.p
    samples, uses = _shared_parts(train)
    data, real, uses = data.by_rows(), place.array(samples >= 0), place.array(uses, place.wide)

    def kernel(parts: slice, rows: slice) -> Array:
        chosen = np.maximum(samples[parts, rows], 0)
        block = xp.reshape(data.centred(chosen.ravel()), (*chosen.shape, p))
        block *= real[parts, rows][..., None]
        return xp.astype(block.mT @ block, place.wide, copy=False)

    total = xp.zeros((len(train), p * p), dtype=place.wide, device=place.device)
    count, length = samples.shape
    for parts, products in data.work.sum_tiles(
        kernel, slice(0, count), length, each=p, result=2 * p * p
    ):
        total += uses[:, parts] @ xp.reshape(products, (span(parts), p * p))
    return xp.reshape(total, (len(train), p, p))


def _shared_parts(train: Host) -> tuple[Host, Host]:
    """Parts of the samples (Q, L), padded with −1, and how often each fold uses each (F, Q).

    Samples that all folds treat alike, such as one held-out set, need their products only once.
    Where that leaves too many parts, each fold is one.
    """
    patterns = np.ascontiguousarray(train.T).view(f"V{train.shape[0] * train.itemsize}")[:, 0]
    _, first, part_of = np.unique(patterns, return_index=True, return_inverse=True)
    if len(first) <= 2 * len(train):
        parts, uses = [np.flatnonzero(part_of == q) for q in range(len(first))], train[:, first]
    else:
        parts, uses = [np.repeat(np.arange(len(row)), row) for row in train], np.eye(len(train))
    sizes = np.array([len(part) for part in parts])
    length = int(max(np.median(sizes), sizes.mean() / 4)) + 1  # a longer part is cut in pieces
    pieces = -(-sizes // length)
    padded = [np.pad(part, (0, -len(part) % length), constant_values=-1) for part in parts]
    return np.concatenate(padded).reshape(-1, length), np.repeat(uses, pieces, axis=1)
