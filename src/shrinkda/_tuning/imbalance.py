"""Keep batches and covariates that go with the class from flattering the inner folds.

A batch's offset is what its mean has beyond the contrasts of its classes. Where those contrasts
are chance, as they are for most genes, taking the offset out of a held-out sample writes them into
it. It then scores for its batch's commonest class, by more with every gene that the rule has, so
tuning would choose many genes, even on noise.

That error in the evidence is a multiple of the class shares that the sample's batch and covariates
predict. The multiple is estimated beside the classes, and taken out. It has K − 1 degrees of
freedom, where the offsets had one for each gene.
"""

import math
from dataclasses import replace

import numpy as np

from shrinkda._folds.design import COLLINEAR, Design
from shrinkda._tuning.held_out import HeldOut


def without_imbalance(held_out: HeldOut, parents: Design) -> HeldOut:
    """The evidence, less what follows the mix of classes among like samples."""
    if (z := parents.nuisance) is None:
        return held_out
    place, evidence = held_out.tiling.place, held_out.evidence  # (K, P, C, N)
    xp, (_, P, _, N) = place.xp, evidence.shape
    rows = np.arange(P)[:, None], held_out.samples
    shares = (z.centred @ (z.imbalance * parents.sizes[..., None]).mT)[rows]  # (P, N, K)
    members = parents.plan.members().mT[rows].astype(float)

    # A fold that lacked a class has infinite evidence, which cannot enter a regression.
    whole = (held_out.plan.children.sizes > 0).all(axis=1).reshape(P, -1)
    weights = (held_out.weights * np.repeat(whole, N // whole.shape[1], axis=1))[..., None]
    sizes = (members * weights).sum(axis=1)[..., None]
    within = shares - members @ (members.mT @ (shares * weights) / np.where(sizes > 0, sizes, 1))
    values, vectors = np.linalg.eigh(within.mT @ (within * weights))
    inverse = vectors / np.where(values > COLLINEAR * N, values, np.inf)[:, None] @ vectors.mT

    finite = xp.where(evidence > -math.inf, evidence, 0.0)
    multiples = finite @ place.array((within * weights) @ inverse)  # (K, P, C, K)
    corrected = evidence - multiples @ place.array(shares.mT)
    return replace(held_out, by_fold=xp.reshape(corrected, held_out.by_fold.shape))
