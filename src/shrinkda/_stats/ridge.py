"""Ridge solutions on panels of genes that change from one solve to the next.

For the within-class correlation C of a panel's genes, a diagonal W and right-hand sides M:

    W (α W C W + (1 − α) I)⁻¹ W M
"""

from dataclasses import dataclass

import numpy as np

from shrinkda._array import Array, Place, contiguous, solve
from shrinkda._array.rows import ALL, pick_lines
from shrinkda._array.tiling import Tiling, split
from shrinkda._stats.scatter import gene_scatter
from shrinkda._stats.training import Training


@dataclass(frozen=True)
class Ridge:
    """For C = I α does not matter, and this base class needs no data."""

    place: Place

    def solve(self, members: Array, W: Array, alpha: Array, M: Array) -> Array:
        """(R, A, K, g), from `members` (R, A, g), `W` (R, A, 1, g) and `alpha` (·, A, 1, 1).

        Alphas that share a panel may share one entry of `members`, `W` and `M`.
        """
        return W * self._inverse_times(members, W, alpha, M * W)

    def _inverse_times(self, members: Array, W: Array, alpha: Array, M: Array) -> Array:
        return M + 0 * alpha

    def _solve(self, matrices: Array, alpha: Array, right: Array) -> Array:
        """right (α matrices + (1 − α) I)⁻¹."""
        xp, place, size = self.place.xp, self.place, matrices.shape[-1]
        entries = place.array(
            xp.reshape(matrices, (*matrices.shape[:2], -1)) * alpha[..., 0], place.wide
        )
        entries[..., :: size + 1] += place.array(1 - alpha[..., 0], place.wide)
        matrices = xp.reshape(entries, (*entries.shape[:2], size, size))
        right = place.array(right.mT, place.wide)
        if right.shape[1] < matrices.shape[1]:
            right = xp.broadcast_to(right, (*matrices.shape[:2], *right.shape[2:]))
        return contiguous(place.array(solve(matrices, right)).mT)


@dataclass(frozen=True)
class ByResiduals(Ridge):
    """For fewer samples than genes: C = Z Zᵀ, and the solve is on the smaller side."""

    tiling: Tiling
    Z: Array  # (R, G, t)

    def _inverse_times(self, members: Array, W: Array, alpha: Array, M: Array) -> Array:
        xp, (R, A, g), t = self.place.xp, members.shape, self.Z.shape[2]
        alphas = xp.broadcast_to(alpha, (R, *alpha.shape[1:]))

        def kernel(rows: slice) -> Array:
            Z = pick_lines(self.Z[rows, ...], xp.reshape(members[rows, ...], (-1, A * g)))
            Z, alpha, right = xp.reshape(Z, (-1, A, g, t)), alphas[rows, ...], M[rows, ...]
            Z *= W[rows, ...].mT
            if g <= t:
                return self._solve(Z @ Z.mT, alpha, right)
            return (right - (alpha * self._solve(Z.mT @ Z, alpha, right @ Z)) @ Z.mT) / (1 - alpha)

        return self.tiling.join(kernel, split(R, self.tiling.block // (2 * A * g * t)), axis=0)


@dataclass(frozen=True)
class ByMatrix(Ridge):
    """For more samples than genes: C itself is kept."""

    tiling: Tiling
    correlation: Array  # (R, G, G)

    def _inverse_times(self, members: Array, W: Array, alpha: Array, M: Array) -> Array:
        xp, (R, A, g), G = self.place.xp, members.shape, self.correlation.shape[1]
        lines = (members + self.place.index(np.arange(R)[:, None, None] * G)) * G

        def weighted(at: slice) -> Array:
            entries = lines[:, at, :, None] + members[:, at, None, :]
            matrices = xp.take(
                xp.reshape(self.correlation, (-1,)), xp.reshape(entries, (-1,)), axis=0
            )
            matrices = xp.reshape(matrices, entries.shape)
            matrices *= W[:, at, ...]
            matrices *= W[:, at, ...].mT
            return matrices

        shared = weighted(ALL) if A == 1 else None

        def kernel(at: slice) -> Array:
            matrices, right = (weighted(at), M[:, at, ...]) if shared is None else (shared, M)
            return self._solve(matrices, alpha[:, at, ...], right)

        return self.tiling.join(
            kernel, split(alpha.shape[1], self.tiling.block // (R * g * g)), axis=1
        )


def panel_ridge(training: Training, scale: Array, *, diagonal: bool) -> Ridge:
    """The ridge for panels of these genes, each multiplied by an (R, G) scale."""
    data, design, place = training.data, training.design, training.data.place
    if diagonal:
        return Ridge(place)
    scale = scale / place.array(np.sqrt(design.degrees[:, None]))
    if design.trained.shape[1] > data.p:
        return ByMatrix(place, data.tiling, place.array(gene_scatter(training, scale)))
    root = np.sqrt(np.take_along_axis(design.plan.weights, design.trained, axis=1))
    columns = pick_lines(design.columns(place.dtype).mT, design.trained)
    Z = training.moments.fitted.mT @ columns.mT  # (R, G, t), so that a gene's values lie together
    Z -= data.lines(design.trained).mT
    Z *= scale[..., None]
    Z *= place.array(root[:, None, :])
    return ByResiduals(place, data.tiling, Z)
