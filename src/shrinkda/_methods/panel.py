"""Nested gene panels by recursive elimination, with a shrinkage discriminant on each.

On standardised genes with within-class correlation R and class contrasts M, each step keeps the
most important genes and refits

    b_k = W (α W R W + (1 − α) I)⁻¹ W M_k,    evidence_k(x) = b_kᵀ (x − M_k / 2)

The diagonal W shrinks a gene more the nearer it came to being dropped, since those that just made
the cut are the likeliest to be there by chance. A gene's importance is its share in the separation
of each pair of classes, so that one easy class cannot fill the panel.

In the grid, a cell's "threshold" is the size of its panel.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shrinkda._array import Array, Host, clip, largest_first, namespace, to_numpy
from shrinkda._array.rows import ALL, pick, pick_each, pick_lines
from shrinkda._methods.interface import Cell, Grid, Inherited, Needs, Rules, Trial
from shrinkda._methods.ladder import Ladder, PanelSizes
from shrinkda._methods.portable import BlindRidge, nuisance
from shrinkda._methods.sda import Intensities, gene_scores
from shrinkda._stats import intensities
from shrinkda._stats.per_gene import PerGene
from shrinkda._stats.ridge import Ridge, panel_ridge
from shrinkda._stats.training import Training

TAPER = 0.8  # A gene at the cut keeps 1 − TAPER of the prior variance of one far above it.
DROPPED = -1.0  # the importance of a gene that is no longer in the panel


@dataclass(frozen=True)
class Steps(Inherited):
    lambda_var: Host  # (R, 1)
    ladder: Ladder


@dataclass(frozen=True)
class Importance:
    """Σ_kl (1 − π_k) sqrt(π_k π_l) (b_kj − b_lj)² / separation_kl, for the ranking "entropy"."""

    ranking: str
    priors: Array  # (R, 1, K)
    pairs: Array  # (R, 1, K, K) sqrt(π_k π_l), or 0 if the row lacks either class

    def weights(self, products: Array) -> Array:
        """(R, A, K, K) each pair over its separation (b_k − b_l)ᵀ(M_k − M_l), from b_kᵀ M_l."""
        xp = namespace(products)
        own = xp.linalg.diagonal(products)
        separation = (own[..., :, None] - products) + (own[..., None, :] - products.mT)
        return self.pairs / xp.where(separation > 0, separation, math.inf)

    def of(self, b: Array, weights: Array) -> Array:
        """(R, A, g) from (R, A, K, g). The square is expanded, so no array has an axis of pairs."""
        xp, squares = namespace(b), b * b
        by_class = xp.sum(weights, axis=-1, keepdims=True) * squares + weights @ squares
        by_class -= b * ((2 * weights) @ b)
        return clip(gene_scores(by_class, self.priors, self.ranking), 0.0, None)


@dataclass(frozen=True)
class Elimination:
    alphas: Host
    sizes: PanelSizes
    given: Intensities
    ranking: str = "entropy"
    priors: Host | None = None
    blind: bool = False  # to a sample's shift and stretch, as a portable rule must be

    def needs(self, p: int) -> Needs:
        return Needs(len(self.alphas) * self.sizes.count, shortlist=self.sizes.shortlist(p))

    def inherited(self, parents: Training) -> Steps:
        estimated, _ = intensities.shrink_frequencies(parents.design.sizes, self.given.frequency)
        if self.given.variance is None:
            kurtosis = intensities.kurtosis(parents)
            lambda_var = to_numpy(intensities.variance_intensity(parents, kurtosis))
        else:
            lambda_var = np.full((parents.n_rows, 1), self.given.variance)
        ladder = self.sizes.ladder(parents.moments.n_varying, parents.included)
        return Steps.of(estimated, self.priors, lambda_var, ladder)

    def fit(self, training: Training, inherited: Steps) -> "EliminationPath":
        """Rank the genes one by one, as if b = M, and keep a shortlist of the best."""
        training = training.precise_for_ridge(self.alphas)
        xp, place, moments = training.data.xp, training.data.place, training.moments
        if inherited.lambda_var.any():
            scale = moments.shrunken_scale(place.array(inherited.lambda_var))
        else:
            scale = moments.reciprocal(moments.deviation)
        root = np.sqrt(inherited.priors * (training.design.sizes > 0))[:, None, None, :]
        priors, pairs = place.array(inherited.priors[:, None, :]), place.array(root.mT * root)
        importance = Importance(self.ranking, priors, pairs)

        M = (moments.contrasts * scale[:, None, :])[:, None, ...]
        weights = importance.weights(M @ M.mT)
        singly = PerGene.by_class(training, lambda at: importance.of(pick(M, at), weights)).formed()
        if not moments.none_flat:
            singly = xp.where(moments.total[:, None, :] > 0, singly, DROPPED)
        n_included = None
        if training.included is not None:
            singly = _promoted(singly, place.array(training.included[:, None, :], xp.bool))
            n_included = place.index(training.included.sum(axis=1)[:, None, None])
        # The added column stands for the best gene left out, should there be none.
        singly = xp.concat([singly, place.zeros(training.n_rows, 1, 1) + DROPPED], axis=2)[:, 0, :]
        best = largest_first(singly, int(inherited.ladder.steps.max()) + 1)

        genes, scale = to_numpy(best[:, :-1]), pick_each(scale, best[:, :-1])
        shortlist = training.select(genes)
        ridge = panel_ridge(shortlist, scale, diagonal=not self.alphas.any())
        if self.blind:
            ridge = BlindRidge(place, ridge, nuisance(training, shortlist) * scale[:, None, :])
        first = pick_each(singly, best)
        return EliminationPath(
            self.alphas,
            inherited.ladder,
            genes,
            shortlist,
            scale,
            first,
            n_included,
            importance,
            ridge,
        )


def _promoted(importance: Array, included: Array) -> Array:
    """The same, but with the included genes above all others."""
    xp = namespace(importance)
    return xp.where(included, 2 * xp.abs(xp.max(importance, axis=-1, keepdims=True)), importance)


@dataclass(frozen=True)
class Panel:
    """One step, for R rows and A alphas. A row with a smaller panel has zeros at the end of b."""

    members: Array  # (R, A, g) positions in the shortlist
    b: Array  # (R, A, K, g)
    intercept: Array  # (R, A, K)


@dataclass(frozen=True)
class EliminationPath:
    alphas: Host
    ladder: Ladder
    genes: Host  # (R, G) the shortlist, best first
    shortlist: Training  # on those genes
    scale: Array  # (R, G)
    first_importance: Array  # (R, G + 1), ending with that of the best gene left out
    n_included: Array | None  # (R, 1, 1) genes at the head of the shortlist that must stay
    importance: Importance
    ridge: Ridge

    def _eliminate(self, alphas: Host, steps: Host) -> Iterator[Panel]:
        """The panel at each of the (R, S) sizes in turn, for (1, A) or (R, A) alphas."""
        xp, place = self.shortlist.data.xp, self.shortlist.data.place
        (R, G), A = self.genes.shape, alphas.shape[1]
        contrasts = (self.shortlist.moments.contrasts * self.scale[:, None, :]).mT  # (R, G, K)
        alpha, sizes = place.array(alphas[..., None, None]), place.index(steps[:, None, :])
        positions = place.index(np.arange(G + 1))
        members = xp.broadcast_to(positions, (R, A, G + 1))
        merit = xp.broadcast_to(self.first_importance[:, None, :], (R, A, G + 1))
        for step, g in enumerate(steps.max(axis=0).tolist()):
            if step:  # The shortlist is in order already.
                if self.n_included is not None:
                    merit = _promoted(merit, members < self.n_included)
                order = largest_first(merit, min(g + 1, merit.shape[2]))
                merit, members = pick_each(merit, order), pick_each(members, order)
            size = sizes[..., step : step + 1]
            inside = positions[: merit.shape[2]] < size
            cut = clip(xp.max(xp.where(inside, DROPPED, merit), axis=2, keepdims=True), 0.0, None)
            members, merit, inside = members[..., :g], merit[..., :g], inside[..., :g]

            variance = xp.where(
                inside, 1 - TAPER * xp.sqrt(cut / xp.where(merit > 0, merit, 1.0)), 0.0
            )
            variance *= xp.astype(size, place.dtype) / xp.sum(variance, axis=2, keepdims=True)
            M = pick_lines(contrasts, xp.reshape(members, (R, A * g)))
            M = xp.reshape(M, (R, A, g, -1)).mT
            b = self.ridge.solve(members, xp.sqrt(variance)[:, :, None, :], alpha, M)
            products = b @ M.mT
            yield Panel(members, b, xp.linalg.diagonal(products) / -2)
            merit = xp.where(
                inside, self.importance.of(b, self.importance.weights(products)), DROPPED
            )

    def grid(self) -> Grid:
        sizes = (self.ladder.asked, self.ladder.n_genes)
        return Grid(*(np.repeat(part[:, None, :], len(self.alphas), axis=1) for part in sizes))

    def trial(self, grid: Grid) -> Trial:
        xp, ladder, listed = self.shortlist.data.xp, self.ladder, self.genes
        samples, members, evidence = self.shortlist.held_out(ALL, self.scale), [], []
        for panel in self._eliminate(self.alphas[None, :], ladder.steps):
            members.append(panel.members)
            evidence.append(
                samples.times_panels(panel.members, panel.b) + panel.intercept[..., None]
            )
        stacked = xp.stack(evidence, axis=2)
        R, A, S, K, m = stacked.shape
        by_cell = np.repeat(ladder.step_of(ladder.n_genes), A, axis=0)
        at_cells = pick_lines(xp.reshape(stacked, (R * A, S, K * m)), by_cell)

        def keeps(alpha: int, threshold: float, genes: Host) -> Host:
            size = np.minimum(ladder.steps[:1, :1], threshold)
            panels = to_numpy(members[ladder[:1].step_of(size).item()][:, alpha, :])
            return np.array([np.isin(genes, own) for own in np.take_along_axis(listed, panels, 1)])

        return Trial(xp.reshape(at_cells, (R, A, -1, K, m)), keeps)

    def rules(self, cell: Cell) -> Rules:
        xp, place, ladder = self.shortlist.data.xp, self.shortlist.data.place, self.ladder
        sizes = np.minimum(ladder.steps[:, :1], cell.threshold[:, None]).astype(int)
        last, R = ladder.step_of(sizes), len(sizes)
        K, g = self.shortlist.design.n_classes, int(sizes.max())
        members, b, intercept = (
            place.index(np.zeros((R, g))),
            place.zeros(R, K, g),
            place.zeros(R, K),
        )
        steps = ladder.steps[:, : last.max() + 1]
        for step, panel in enumerate(self._eliminate(self.alphas[cell.alpha, None], steps)):
            if (last == step).any():
                done, at = place.array(last == step, xp.bool), slice(0, min(g, panel.b.shape[3]))
                members[:, at] = xp.where(done, panel.members[:, 0, at], members[:, at])
                b[..., at] = xp.where(done[..., None], panel.b[:, 0, :, at], b[..., at])
                intercept = xp.where(done, panel.intercept[:, 0, :], intercept)
        chosen = np.where(np.arange(g) < sizes, to_numpy(members), -1)
        genes = np.where(chosen < 0, -1, np.take_along_axis(self.genes, chosen, axis=1))
        coef = b * pick_each(self.scale, members)[:, None, :]
        return Rules(self.shortlist.select(chosen), np.arange(g), genes, coef, intercept, b)
