"""Keep batches and covariates that go with the class from flattering the inner folds.

A batch's offset is what its mean has beyond the contrasts of its classes. Where those contrasts
are chance, as they are for most genes, taking the offset out of a held-out sample writes them into
it. It then scores for its batch's commonest class, by more with every gene that the rule has, so
tuning would choose many genes, even on noise.

That error in the evidence is a multiple of the class shares that the sample's batch and covariates
predict. The multiple is estimated beside the classes, and taken out. It has K − 1 degrees of
freedom, where the offsets had one for each gene. The final rule has the same tilt, by which noise
would seem to predict any class that goes with age, so the share of its contrasts that is chance is
given back to its covariates' effects.
"""

import math
from dataclasses import replace

import numpy as np

from shrinkda._array import Host, to_numpy
from shrinkda._folds.design import COLLINEAR, Design
from shrinkda._tuning.held_out import HeldOut


def without_imbalance(held_out: HeldOut, parents: Design) -> tuple[HeldOut, Host | None]:
    """The evidence less its tilt, and the (P, C) share of the contrasts that is chance."""
    if (z := parents.nuisance) is None:
        return held_out, None
    place, evidence = held_out.tiling.place, held_out.evidence  # (K, P, C, N)
    xp, (_, P, _, N) = place.xp, evidence.shape
    rows = np.arange(P)[:, None], held_out.samples
    slopes = z.imbalance * parents.sizes[..., None]  # (P, K, q) of the shares on the columns
    shares = (z.centred @ slopes.mT)[rows]  # (P, N, K)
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
    by_fold = xp.reshape(corrected, held_out.by_fold.shape)

    # The real separation of the classes would tilt the evidence by `real`, were it chance too.
    means = (finite - multiples @ place.array(shares.mT)) @ place.array(members * weights)
    real = to_numpy(means) / np.where(sizes > 0, sizes, np.inf).mT @ leaks(parents).mT
    tilt, real = (x - x.mean(axis=0) for x in (to_numpy(multiples) @ slopes, real))  # (K, P, C, q)
    found, total = ((x * (tilt + real)).sum(axis=(0, 3)) for x in (tilt, tilt + real))
    chance = np.clip(found / np.where(total > 0, total, np.inf), 0, 1)
    return replace(held_out, by_fold=by_fold), chance


def leaks(parents: Design) -> Host:
    """(P, q, K) what the class contrasts would add to the effects, were the classes ignored."""
    z = parents.nuisance
    assert z is not None
    slopes = z.imbalance * parents.sizes[..., None]
    return np.linalg.solve(np.eye(slopes.shape[2]) + slopes.mT @ z.imbalance, slopes.mT)
