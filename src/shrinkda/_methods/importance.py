"""How `panel.py` ranks genes: by their share in the separation of each pair of classes.

One easy class then cannot fill the panel.
"""

import math
from dataclasses import dataclass

from shrinkda._array import Array, clip, namespace, place_of
from shrinkda._methods.sda import gene_scores

DROPPED = -1.0  # the importance of a gene that is no longer in the panel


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
        xp = namespace(b)
        identity = xp.eye(b.shape[2], dtype=b.dtype, device=place_of(b).device)
        by_class = (xp.sum(weights, axis=-1, keepdims=True) * identity - 2 * weights) @ b
        by_class *= b
        by_class += weights @ (b * b)
        return clip(gene_scores(by_class, self.priors, self.ranking), 0.0, None)


def promoted(importance: Array, included: Array) -> Array:
    """The same, but with the included genes above all others."""
    xp = namespace(importance)
    return xp.where(included, 2 * xp.abs(xp.max(importance, axis=-1, keepdims=True)), importance)
