"""Nested gene panels by recursive elimination, with a shrinkage discriminant on each.

On standardised genes with within-class correlation C and class contrasts M, each step keeps the
most important genes and refits

    b_k = W (α W C W + (1 − α) I)⁻¹ W M_k,    evidence_k(x) = b_kᵀ (x − M_k / 2)

W² is diagonal, with mean 1, and in proportion to 1 − 0.8 sqrt(cut / importance), where the cut is
the importance of the best gene just dropped. Genes that barely made the cut are the likeliest to be
there by chance, so they are shrunk most.

In the grid, a cell's "threshold" is the size of its panel.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shrinkda._array import Array, Host, clip, contiguous, largest_first, namespace, to_numpy
from shrinkda._array.rows import pick, pick_each, pick_lines, put_rows
from shrinkda._data.samples import Samples
from shrinkda._methods.importance import DROPPED, Importance, promoted
from shrinkda._methods.interface import Cell, Grid, Inherited, Needs, Rules, Trial
from shrinkda._methods.ladder import Ladder, PanelSizes
from shrinkda._methods.portable import BlindRidge, nuisance
from shrinkda._methods.sda import Intensities
from shrinkda._stats import intensities
from shrinkda._stats.per_gene import PerGene
from shrinkda._stats.ridge import Ridge, panel_ridge
from shrinkda._stats.training import Training

TAPER = 0.8  # A gene at the cut keeps 1 − TAPER of the prior variance of one far above it.


@dataclass(frozen=True)
class PanelSettings(Inherited):
    lambda_var: Host  # (R, 1)
    ladder: Ladder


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

    def inherited(self, parents: Training) -> PanelSettings:
        estimated, _ = intensities.shrink_frequencies(parents.design.sizes, self.given.frequency)
        if self.given.variance is None:
            kurtosis = intensities.kurtosis(parents)
            lambda_var = to_numpy(intensities.variance_intensity(parents, kurtosis))
        else:
            lambda_var = np.full((parents.n_rows, 1), self.given.variance)
        ladder = self.sizes.ladder(parents.moments.n_varying, parents.included)
        return PanelSettings.of(estimated, self.priors, lambda_var, ladder)

    def fit(self, training: Training, inherited: PanelSettings) -> "EliminationPath":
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

        M = PerGene.by_class(
            training,
            lambda at: (pick(moments.contrasts, at) * pick(scale, at)[:, None, :])[:, None, ...],
        )
        weights = importance.weights(M.total(lambda block: block @ block.mT))
        singly = M.then(lambda block, _: importance.of(block, weights)).formed()
        if not moments.none_flat:
            singly = xp.where(moments.total[:, None, :] > 0, singly, DROPPED)
        n_included = None
        if training.included is not None:
            singly = promoted(singly, place.array(training.included[:, None, :], xp.bool))
            n_included = place.index(training.included.sum(axis=1)[:, None, None])
        # The added column stands for the best gene left out, should there be none.
        singly = xp.concat([singly, place.zeros(training.n_rows, 1, 1) + DROPPED], axis=2)[:, 0, :]
        best = largest_first(singly, int(inherited.ladder.steps.max()) + 1)

        genes, scale = to_numpy(best[:, :-1]), pick_each(scale, best[:, :-1])
        shortlist = training.select(genes)
        ridge = panel_ridge(shortlist, scale, diagonal=not self.alphas.any())
        if self.blind:
            ridge = BlindRidge(place, ridge, nuisance(training, shortlist) * scale[:, None, :])
        first = pick_each(singly, best)[:, None, :]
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


def _taper(importance: Array, kept: Array) -> Array:
    """(R, A, g) the diagonal of W, with 0 for the genes that are not kept."""
    xp, share = namespace(importance), namespace(importance).astype(kept, importance.dtype)
    cut = clip(xp.max(xp.where(kept, DROPPED, importance), axis=2, keepdims=True), 0.0, None)
    variance = share * (
        1 - TAPER * xp.sqrt(cut / xp.where(kept & (importance > 0), importance, math.inf))
    )
    variance *= xp.sum(share, axis=2, keepdims=True) / xp.sum(variance, axis=2, keepdims=True)
    return xp.sqrt(variance)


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
    first_importance: Array  # (R, 1, G + 1), ending with that of the best gene left out
    n_included: Array | None  # (R, 1, 1) genes at the head of the shortlist that must stay
    importance: Importance
    ridge: Ridge

    def _eliminate(self, alphas: Host, steps: Host) -> Iterator[Panel]:
        """The panel at each of the (R, S) sizes in turn, for (1, A) or (R, A) alphas."""
        xp, place, (R, G) = self.shortlist.data.xp, self.shortlist.data.place, self.genes.shape
        contrasts = contiguous((self.shortlist.moments.contrasts * self.scale[:, None, :]).mT)
        alpha, sizes = place.array(alphas[..., None, None]), place.index(steps[:, None, :])
        # All alphas start from the shortlist, which is in order already.
        ranks = place.index(np.arange(G + 1))
        members, importance = xp.broadcast_to(ranks, (R, 1, G + 1)), self.first_importance
        for step, width in enumerate(steps.max(axis=0).tolist()):
            if step:
                members, importance = self._best_first(members, importance, width + 1)
            kept = ranks[: members.shape[2]] < sizes[..., step : step + 1]
            W = _taper(importance, kept)[:, :, None, :width]
            members, kept = members[..., :width], kept[..., :width]
            M = pick_lines(contrasts, xp.reshape(members, (R, -1)))
            M = contiguous(xp.reshape(M, (*members.shape, -1)).mT)

            b = self.ridge.solve(members, W, alpha, M)
            products, members = b @ M.mT, xp.broadcast_to(members, (R, b.shape[1], width))
            yield Panel(members, b, xp.linalg.diagonal(products) / -2)
            importance = self.importance.of(b, self.importance.weights(products))
            importance = xp.where(kept, importance, DROPPED)

    def _best_first(self, members: Array, importance: Array, count: int) -> tuple[Array, Array]:
        """At most `count` members and their importance, in falling order."""
        if self.n_included is not None:
            importance = promoted(importance, members < self.n_included)
        order = largest_first(importance, min(count, members.shape[2]))
        return pick_each(members, order), pick_each(importance, order)

    def grid(self) -> Grid:
        sizes = (self.ladder.asked, self.ladder.n_genes)
        return Grid(*(np.repeat(part[:, None, :], len(self.alphas), axis=1) for part in sizes))

    def trial(self, grid: Grid) -> Trial:
        """The grid's sizes are among the steps of the ladder, which the rows have inherited."""
        place, design, ladder = self.shortlist.data.place, self.shortlist.design, self.ladder
        (R, A, T), listed = grid.thresholds.shape, self.genes
        panels = list(self._eliminate(self.alphas[None, :], ladder.steps))
        evidence = place.empty(R, A, T, design.n_classes, design.held_out.shape[1])
        steps = ladder.step_of(ladder.n_genes)

        def score(some: slice, samples: Samples) -> None:
            for step, panel in enumerate(panels):
                if cells := np.flatnonzero((steps == step).any(axis=0)).tolist():
                    found = samples.times_panels(panel.members, panel.b)
                    found = found + panel.intercept[..., None]
                for t in cells:
                    put_rows(evidence[:, :, t, :, some], steps[:, t] == step, found)

        self.shortlist.for_held_out(score, self.scale, copies=A)
        members = {panel.members.shape[2]: panel.members for panel in panels}

        def keeps(alpha: int, threshold: float, genes: Host) -> Host:
            """For the children of one parent, which share their steps."""
            panels = to_numpy(members[min(int(threshold), max(members))][:, alpha, :])
            return np.array([np.isin(genes, own) for own in np.take_along_axis(listed, panels, 1)])

        return Trial(evidence, keeps)

    def rules(self, cell: Cell) -> Rules:
        """A parent runs the elimination itself, at its chosen alpha and down to its chosen size."""
        place, ladder = self.shortlist.data.place, self.ladder
        sizes = np.minimum(ladder.steps[:, :1], cell.threshold[:, None]).astype(int)
        last, R = ladder.step_of(sizes)[:, 0], len(sizes)
        K, g = self.shortlist.design.n_classes, int(sizes.max())
        members, b, intercept = (
            place.index(np.zeros((R, g))),
            place.zeros(R, K, g),
            place.zeros(R, K),
        )
        steps = ladder.steps[:, : last.max() + 1]
        for step, panel in enumerate(self._eliminate(self.alphas[cell.alpha, None], steps)):
            if (done := last == step).any():
                width = min(g, panel.b.shape[3])
                put_rows(members[:, :width], done, panel.members[:, 0, :width])
                put_rows(b[..., :width], done, panel.b[:, 0, :, :width])
                put_rows(intercept, done, panel.intercept[:, 0, :])
        chosen = np.where(np.arange(g) < sizes, to_numpy(members), -1)
        genes = np.where(chosen < 0, -1, np.take_along_axis(self.genes, chosen, axis=1))
        coef = b * pick_each(self.scale, members)[:, None, :]
        return Rules(self.shortlist.select(chosen), np.arange(g), genes, coef, intercept, b)
