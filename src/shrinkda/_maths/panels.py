"""Nested gene panels by recursive elimination, with a shrinkage discriminant on each.

On standardised genes with within-class correlation R and class contrasts M, each step keeps the
best genes and refits

    b_k = W (α W R W + (1 − α) I)⁻¹ W M_k,    score_k(x) = b_kᵀ (x − M_k / 2) + log π_k

The diagonal W shrinks a gene more the nearer it came to being dropped, since those that just made
the cut are the likeliest to be there by chance. Genes are then ranked by their share in the
separation of each pair of classes, so that one easy class cannot fill the panel.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shrinkda._backend import Array, Host, clip, eigh, largest_first, namespace, solve, to_numpy
from shrinkda._maths.blocks import span, split, within
from shrinkda._maths.folds import Folds, Splits, held_out_folds
from shrinkda._maths.held_out import HeldOut
from shrinkda._maths.matrix import Matrix
from shrinkda._maths.moments import class_moments, moment_bytes, varying_genes
from shrinkda._maths.rule import LinearRule
from shrinkda._maths.sda import gene_scores
from shrinkda._maths.source import pick

SHORTLIST = 1000  # genes that pass the first, gene-by-gene ranking
STEP = 1.5  # a step divides the panel by at most this
TAPER = 0.8  # a gene at the cut keeps 1 − TAPER of the prior variance of one far above it


@dataclass(frozen=True)
class Elimination:
    """The method's settings. `priors` and the intensity come from all samples, for every fold."""

    priors: Host
    alphas: Host
    ranking: str
    variance_intensity: float


@dataclass(frozen=True)
class Shortlist:
    """Some folds' best genes, best first."""

    folds: Folds
    genes: Host  # (F, g)
    importance: Array  # (F, g + 1), ending with that of the best gene left out
    scale: Array  # (F, g)
    mean: Array  # (F, g), less the matrix's centre
    contrasts: Array  # (F, K, g), scaled


@dataclass(frozen=True)
class Panel:
    """One step, for F folds and A alphas."""

    members: Array  # (F, A, g) positions in the shortlist
    coef: Array  # (F, A, K, g)
    offset: Array  # (F, A, K, 1) −½ b_kᵀ M_k
    held_out: Array  # (F, A, g, m) scaled and centred


class PanelSearch:
    """Elimination on every fold. A cell's threshold is a rank: the size of its panel."""

    def __init__(
        self, method: Elimination, data: Matrix, y: Host, splits: Splits, largest: int
    ) -> None:
        self.method, self.data, self.y, self.splits = method, data, y, splits
        data.insist_on_ridge_precision(method.alphas)
        self.n_classes = K = len(method.priors)
        self._priors = data.place.array(method.priors[:, None])
        self.length = min(max(largest, SHORTLIST), data.p)
        fold_bytes = moment_bytes(data.place, data.p, data.n, 2 * K, contrasts=True)
        data.work.require(fold_bytes, "One fold's class means", "Use fewer genes or float32")
        self._batches = data.work.batches(len(splits), fold_bytes)
        self._first = self._shortlist(self._batches[0])
        # `held_out` records the sizes stepped through, and each group of folds' panels.
        self._sizes: list[int] = []
        self._panels: list[tuple[Host, dict[int, Array]]] = []

    def _shortlist(self, batch: slice) -> Shortlist:
        data, xp, place, work = self.data, self.data.xp, self.data.place, self.data.work
        folds = Folds(place, self.y, self.n_classes, self.splits[batch])
        moments = class_moments(data, folds)
        if batch.start == 0:
            self.length = min(self.length, len(varying_genes(moments)))
        intensity = self.method.variance_intensity
        scale = moments.shrunken_scale(intensity, moments.median_variance() if intensity else 0)
        M = moments.contrasts
        M *= scale[:, None, :]
        weights = _over_separation(self._pairs(folds.sizes), M @ M.mT)
        blocks = work.slices(data.p, folds.count * self.n_classes, least=256, fine=8)
        importance = work.join(lambda at: self._importance(M[..., at], weights), blocks, axis=1)
        # A last column that ranks below every gene stands for "the best left out" if none is.
        importance = xp.concat([importance, place.zeros(folds.count, 1) - 1], axis=1)
        top = largest_first(importance, self.length + 1)
        genes = top[:, :-1]
        return Shortlist(
            folds,
            to_numpy(genes).copy(),
            clip(xp.take_along_axis(importance, top, axis=1), 0.0, None),
            xp.take_along_axis(scale, genes, axis=1),
            xp.take_along_axis(moments.mean, genes, axis=1),
            xp.take_along_axis(M, genes[:, None, :], axis=2),
        )

    def _pairs(self, sizes: Host) -> Array:
        """(F, K, K) sqrt(π_k π_l) for each pair of classes that the fold has."""
        root = np.sqrt(self.method.priors) * (sizes > 0)
        return self.data.place.array(root[:, :, None] * root[:, None, :])

    def _importance(self, coef: Array, weights: Array) -> Array:
        """(..., g) from each class's Σ_l weights_kl (b_k − b_l)²."""
        xp, squares = self.data.xp, coef * coef
        by_class = xp.sum(weights, axis=-1, keepdims=True) * squares + weights @ squares
        by_class -= coef * ((2 * weights) @ coef)
        return clip(gene_scores(by_class, self._priors, self.method.ranking), 0.0, None)

    def _table(self, listed: Shortlist, group: slice) -> tuple[Array, int]:
        """(F, g, r + m + K) each gene's r residuals, held-out values and contrasts; and r.

        The residuals' products are R. Many samples are replaced by a square root of R.
        """
        data, xp, place, folds = self.data, self.data.xp, self.data.place, listed.folds
        genes, M = listed.genes[group], listed.contrasts[group, ...]
        train = folds.splits.train[group]
        samples = np.argsort(train == 0, axis=1, kind="stable")
        samples = samples[:, : np.count_nonzero(train, axis=1).max()]
        root = np.sqrt(np.take_along_axis(train, samples, axis=1) / folds.degrees[group, None])

        def scaled(rows: Host) -> Array:
            block = xp.stack([data.centred(*at) for at in zip(rows, genes, strict=True)])
            block -= listed.mean[group, ...][:, None, :]
            block *= listed.scale[group, ...][:, None, :]
            return block

        def residuals(at: slice) -> Array:
            block = scaled(samples[:, at])
            block -= place.array(self.y[samples[:, at], None] == np.arange(self.n_classes)) @ M
            block *= place.array(root[:, at, None])
            return block

        r, g = samples.shape[1], self.length
        if r <= 2 * g:
            Z = residuals(slice(0, r))
        else:
            strips = map(residuals, split(r, max(g, data.work.block // genes.size)))
            values, vectors = eigh(sum(place.array(Z.mT @ Z, place.wide) for Z in strips))
            Z = place.array(vectors.mT * xp.sqrt(clip(values, 0.0, None))[..., None])
        return xp.concat([Z.mT, scaled(folds.test[group]).mT, M.mT], axis=2), Z.shape[1]

    def _eliminate(
        self, listed: Shortlist, group: slice, tabled: tuple[Array, int], alphas: Host, last: int
    ) -> Iterator[Panel]:
        """The panel of each size in turn, from the largest to `last`."""
        xp, place, K = self.data.xp, self.data.place, self.n_classes
        F, A, length = span(group), len(alphas), self.length
        table, r = tabled
        table = xp.reshape(table, (F * length, -1))
        starts = place.index(np.arange(F)[:, None, None] * length)
        members = place.index(np.broadcast_to(np.arange(length), (F, A, length)))
        importance = xp.broadcast_to(listed.importance[group, ...][:, None, :], (F, A, length + 1))
        alpha = place.array(alphas[:, None, None])
        pairs = self._pairs(listed.folds.sizes[group])[:, None, ...]
        for g in self._sizes[: self._sizes.index(last) + 1]:
            if g < length:  # the shortlist is in order already
                order = largest_first(importance, g + 1)
                importance = xp.take_along_axis(importance, order, axis=2)
                members = xp.take_along_axis(members, order[..., :g], axis=2)
            members, kept, cut = members[..., :g], importance[..., :g], importance[..., g : g + 1]
            taper = 1 - TAPER * xp.sqrt(cut / xp.where(kept > 0, kept, 1.0))
            taper = xp.sqrt(taper / xp.mean(taper, axis=2, keepdims=True))[..., None, :]
            rows = xp.take(table, xp.reshape(members + starts, (-1,)), axis=0)
            rows = xp.reshape(rows, (F, A, g, -1))
            M = rows[..., -K:].mT
            coef = taper * _ridge(rows[..., :r] * taper.mT, M * taper, alpha, place.wide)
            products = coef @ M.mT
            yield Panel(
                members, coef, xp.linalg.diagonal(products)[..., None] / -2, rows[..., r:-K]
            )
            importance = self._importance(coef, _over_separation(pairs, products))

    def _ladder(self, thresholds: Host) -> list[int]:
        """The sizes to step through: those asked for, and enough between them."""
        marks = sorted({self.length, *self.gene_counts(thresholds)[0].tolist()}, reverse=True)
        sizes = set(marks)
        for high, low in itertools.pairwise(marks):
            steps = math.ceil(math.log((high - 1) / low + 1e-9, STEP) - 0.05)
            sizes.update(np.rint(np.geomspace(high, low, max(steps, 1) + 1)).astype(int).tolist())
        return sorted(sizes, reverse=True)

    def gene_counts(self, thresholds: Host) -> Host:
        return np.minimum(thresholds, self.length)

    def held_out(self, thresholds: Host) -> HeldOut:
        data, work, (A, T) = self.data, self.data.work, thresholds.shape
        self._sizes, wanted = self._ladder(thresholds), self.gene_counts(thresholds)[0].tolist()
        held_out = HeldOut(work, self.y, self.splits, A * T, self.method.priors)
        each = self.length * (min(data.n, 2 * self.length) + self.splits.test.shape[1])
        work.require(
            4 * each * data.place.itemsize * work.threads,
            f"Panels of {self.length:,} genes",
            "Use smaller n_genes or more folds",
        )
        alphas = [self.method.alphas[part] for part in split(A, 4 * work.block // each)]
        for batch in self._batches:
            if not span(folds := held_out_folds(batch)):
                continue
            listed = self._shortlist(batch) if batch.start else self._first
            groups = within(folds, work.slices(span(folds), A * each))
            kernel = functools.partial(self._score, listed, wanted, alphas)
            for group, (scores, members) in zip(groups, work.map(kernel, groups), strict=True):
                held_out.put(batch.start + group.start, scores)
                self._panels.append((listed.genes[group], members))
        return held_out

    def _score(
        self, listed: Shortlist, wanted: list[int], alphas: list[Host], group: slice
    ) -> tuple[Array, dict[int, Array]]:
        """Some folds' held-out scores (F, C, K, m), and their (F, A, g) panels by size."""
        xp, tabled = self.data.xp, self._table(listed, group)
        scores: dict[int, list[Array]] = {g: [] for g in self._sizes}
        members: dict[int, list[Array]] = {g: [] for g in self._sizes}
        for part in alphas:
            for panel in self._eliminate(listed, group, tabled, part, min(wanted)):
                g = panel.members.shape[2]
                scores[g].append(panel.coef @ panel.held_out + panel.offset)
                members[g].append(panel.members)
        stacked = xp.stack([xp.concat(scores[g], axis=1) for g in wanted], axis=2)
        stacked = xp.reshape(stacked, (span(group), -1, *stacked.shape[3:]))
        stacked += listed.folds.log_priors(self.method.priors)[group, ...][:, None, :, None]
        return stacked, {g: xp.concat(members[g], axis=1) for g in wanted}

    def rule(self, alpha: int, threshold: float) -> tuple[LinearRule, Array]:
        listed, place, first = self._first, self.data.place, slice(0, 1)
        alphas, size = self.method.alphas[[alpha]], min(int(threshold), self.length)
        *_, panel = self._eliminate(listed, first, self._table(listed, first), alphas, size)
        members = to_numpy(panel.members)[0, 0]
        order = np.argsort(listed.genes[0, members])
        members, coef = members[order], pick(panel.coef[0, 0, ...], order)
        genes = listed.genes[0, members]
        centre = pick(listed.mean[0, :], members) + pick(self.data.centre, genes)
        intercept = panel.offset[0, 0, :, 0] + place.array(np.log(self.method.priors))
        return LinearRule(genes, centre, coef * pick(listed.scale[0, :], members), intercept), coef

    def frequency(self, alpha: int, threshold: float, genes: Host) -> Host:
        size = min(int(threshold), self.length)
        chosen = [
            np.take_along_axis(listed, to_numpy(members[size][:, alpha, :]), axis=1).ravel()
            for listed, members in self._panels
        ]
        counts = np.bincount(np.concatenate(chosen), minlength=self.data.p)
        return counts[genes] / (len(self.splits) - 1)


def _over_separation(pairs: Array, products: Array) -> Array:
    """(..., K, K) weights of pairs of classes over their separation, from products b_kᵀ M_l."""
    xp = namespace(products)
    own = xp.linalg.diagonal(products)
    separation = (own[..., :, None] - products) + (own[..., None, :] - products.mT)
    return pairs / xp.where(separation > 0, separation, math.inf)


def _ridge(Z: Array, M: Array, alpha: Array, wide: object) -> Array:
    """(..., K, g) M (α Z Zᵀ + (1 − α) I)⁻¹ for Z of shape (..., g, r), on the smaller side."""
    xp, (g, r) = namespace(Z), Z.shape[-2:]
    gram, right = (Z @ Z.mT, M) if g <= r else (Z.mT @ Z, M @ Z)
    gram *= alpha
    gram += (1 - alpha) * xp.eye(min(g, r), dtype=Z.dtype, device=Z.device)
    solved = solve(xp.astype(gram, wide, copy=False), xp.astype(right.mT, wide))
    solved = xp.astype(solved, Z.dtype, copy=False).mT
    return solved if g <= r else (M - (alpha * solved) @ Z.mT) / (1 - alpha)
