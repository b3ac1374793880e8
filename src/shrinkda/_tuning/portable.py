"""The last step of a portable fit, which takes the place of calibration.

The chosen rule is made blind to a sample's shift and stretch. Its K scores are then combined by
Fisher's rule, with the classes' separation and the noise taken from held-out samples. Another
platform adds to that noise, and shifts the scores by a share of the differences between classes.
"""

from dataclasses import replace

import numpy as np

from shrinkda._array import Host, to_numpy
from shrinkda._array.rows import pick
from shrinkda._methods.interface import Rules
from shrinkda._methods.portable import blinded, nuisance
from shrinkda._stats.training import Training
from shrinkda._tuning.choice import Choice
from shrinkda._tuning.held_out import HeldOut

CAUTION = 2.0  # the noise at another site, over that of held-out samples
SHARED_OFFSET = 0.5  # the deviation of a site's offset, over that of the class means
LEAST_KEPT = 0.1  # of the separation in training, however little the held-out samples show


def finish(
    rules: Rules, parents: Training, held_out: HeldOut, choice: Choice, priors: Host
) -> tuple[Rules, Choice]:
    """Each parent's blind rule, and a choice that says how to combine its scores."""
    training, columns, place = rules.training, rules.columns, parents.data.place
    xp, moments = place.xp, training.moments
    contrasts, variance = pick(moments.contrasts, columns), pick(moments.deviation, columns) ** 2
    directions = place.array(pick(nuisance(parents, training), columns), rules.coef.dtype)
    used = place.array(rules.genes >= 0, xp.bool)
    precision = 1 / xp.where(used, variance, float("inf"))
    blind = replace(rules, coef=blinded(rules.coef, directions, directions * precision[:, None, :]))

    before, after = (to_numpy(contrasts @ r.coef.mT).astype(float) for r in (rules, blind))
    evidence = to_numpy(held_out.at(choice.cell[:, None])[:, :, 0, :]).astype(float)
    mixing, offset = [], []
    for row, own in enumerate(evidence.transpose(1, 2, 0)):
        kept, noise = _held_out(own, held_out.labels[row], held_out.weights[row], before[row])
        weights, lengths = _fisher(kept * _centred(after[row]), noise)
        mixing.append(weights)
        offset.append(-weights @ after[row].mean(axis=0) - lengths / 2)
    # The mixing applies to the whole evidence, so the method's own intercept is taken out again.
    mixings, intercept = np.array(mixing), to_numpy(rules.intercept).astype(float)
    offsets = np.array(offset) - np.vecdot(mixings, intercept[:, None, :]) + np.log(priors)
    return blind, replace(choice, offset=offsets, mixing=mixings)


def _held_out(evidence: Host, labels: Host, weights: Host, trained: Host) -> tuple[float, Host]:
    """How much of the (K, K) `trained` class means new samples keep, and the (K, K) noise."""
    real = (weights > 0) & np.isfinite(evidence).all(axis=1)  # A fold may have lacked a class.
    evidence, labels, weights, K = evidence[real], labels[real], weights[real], len(trained)
    evidence = evidence - evidence.mean(axis=1, keepdims=True)
    members = (labels == np.arange(K)[:, None]) * weights
    sizes = members.sum(axis=1)
    if np.count_nonzero(sizes) < 2:
        return 1.0, _centred(trained + trained.T) / 2
    means = members @ evidence / np.where(sizes > 0, sizes, 1)[:, None]
    residuals = evidence - means[labels]
    noise = (residuals.T * weights) @ residuals / weights.sum()
    found, expected = _centred(means[sizes > 0]), _centred(trained[sizes > 0])
    kept = (found * expected).sum() / max((expected**2).sum(), 1e-300)
    return float(np.clip(kept, LEAST_KEPT, 1)), noise


def _fisher(means: Host, noise: Host) -> tuple[Host, Host]:
    """The (K, K) weights of the scores for each class, and the classes' (K,) squared lengths."""
    covariance = CAUTION * noise + SHARED_OFFSET**2 * means.T @ means / len(means)
    weights = means @ np.linalg.pinv(covariance, rcond=1e-5, hermitian=True)
    return weights, np.vecdot(weights, means)


def _centred(means: Host) -> Host:
    """The classes' mean scores, less what all classes or all scores share."""
    means = means - means.mean(axis=0)
    return means - means.mean(axis=1, keepdims=True)
