"""Turn a method's scores into probabilities that are right on held-out samples.

A method's score is e_k + log π_k, its evidence plus a log prior. With π⁰ the priors that the
training samples give, the calibrated score is

    a e_k + w log π⁰_k + log(π_k / π⁰_k)

so priors that the user gives always count in full. Bayes' rule says w = 1. But genes that were
chosen on the training samples promise more than they keep, most of all for a small class, whose
evidence then runs too low on new samples. With w = a the method's own boundaries stay in place,
which offsets that bias. They are kept where a < 1, the evidence is real, and the held-out samples
do not speak against them.

Scores are (K, ..., N), for K classes, any axes of independent problems, and N held-out samples.
They are −∞ for a class that the fold lacked.
"""

import math
from typing import NamedTuple

from shrinkda._array import Array, clip, namespace
from shrinkda._array.rows import Index, pick

WORST_LOSS = -math.log(1e-15)
OUTLIER = 4.0  # no sample's scores count as further apart than so many upper quartiles
LOG_RANGE = (-5.0, 7.0)  # of the factor times the upper quartile
BISECTIONS, NEWTON_STEPS = 4, 3
SIGNIFICANT = 2.0  # a difference in log likelihood, as in a likelihood-ratio test at 5%


class Truth(NamedTuple):
    """The held-out samples. Each array broadcasts against the scores, or against one class's."""

    is_class: Array  # (K, ..., N) boolean
    weights: Array  # (..., N), with 0 for padding
    n: Array  # (...) the number of distinct samples
    weighted: bool = False  # whether a weight may be other than 0 and 1

    def of(self, samples: Index) -> "Truth":
        return self._replace(
            is_class=pick(self.is_class, samples), weights=pick(self.weights, samples)
        )


def calibrate(
    evidence: Array, priors: Array, truth: Truth, full_priors: Array
) -> tuple[Array, Array, Array]:
    """The factor a, the weight w, and the mean log loss at w = a, each (...).

    `priors` is π⁰, of shape (K, ..., 1). Where `full_priors` is true, w is 1.
    """
    xp = namespace(evidence)
    log_priors, shares = (
        xp.log(priors),
        truth.weights / xp.sum(truth.weights, axis=-1, keepdims=True),
    )
    # A new axis holds the two candidates: w = a scales the log priors, and w = 1 does not.
    scaled = xp.stack([evidence + log_priors, evidence], axis=1)
    unscaled = xp.stack([0 * log_priors, log_priors], axis=1)
    both = truth._replace(is_class=truth.is_class[:, None, ...])
    factors = fit_factor(scaled, xp.exp(unscaled), both)
    losses = log_losses(scaled * factors[..., None] + unscaled, both)
    gains = xp.where(_could_be_right(evidence, truth), log_losses(log_priors, truth) - losses, 0.0)
    whole, alone = xp.unstack(factors)
    gain, gain_alone = xp.unstack(truth.n * xp.sum(gains * shares, axis=-1))
    keep = (whole < 1) & (gain > SIGNIFICANT) & (gain_alone - gain < SIGNIFICANT) & ~full_priors
    loss = xp.sum(losses[0, ...] * shares, axis=-1)
    return xp.where(keep, whole, alone), xp.where(keep, whole, 1.0), loss


def fit_factor(scores: Array, priors: Array, truth: Truth) -> Array:
    """(...) the a for which softmax(a scores + log priors) has the least cross-entropy.

    The target gives the strongest wrong class 1 / (n + 2), for n distinct samples, so that perfect
    separation has a finite answer. With gaps g_k = max(scores) − score_k, the minimum is where the
    expected gap, which falls as a grows, equals the target's gap. Bisection of log a comes near it
    and Newton's method finishes, in the same steps whatever the data.
    """
    xp = namespace(scores)
    possible = scores > -math.inf
    gaps, unit = _bounded_gaps(scores, possible, truth)
    counts = xp.astype(_could_be_right(scores, truth), gaps.dtype) * truth.weights
    own = xp.sum(xp.where(truth.is_class, gaps, 0.0), axis=0)
    rival = xp.min(xp.where(possible & ~truth.is_class, gaps, math.inf), axis=0)
    target = own + (xp.where(rival < math.inf, rival, 0.0) - own) / (truth.n[..., None] + 2)
    tiny = 1e-30
    goal = xp.sum(counts * target, axis=-1) + tiny
    prior_odds = xp.astype(possible, gaps.dtype) * priors

    def weighted_gaps(factor: Array) -> Array:
        """Each gap times its class's probability."""
        odds = xp.exp(clip(gaps * -factor[..., None], -60.0, None))  # Denormals would be slow.
        odds *= prior_odds
        odds /= xp.sum(odds, axis=0)
        odds *= gaps
        return odds

    low, high = LOG_RANGE
    log_factor, reach = xp.full_like(goal, (low + high) / 2), (high - low) / 2
    for _ in range(BISECTIONS):
        reach /= 2
        expected = xp.sum(counts * xp.sum(weighted_gaps(xp.exp(log_factor)), axis=0), axis=-1)
        log_factor = xp.where(expected > goal, log_factor + reach, log_factor - reach)
    for _ in range(NEWTON_STEPS):
        factor = xp.exp(log_factor)
        terms = weighted_gaps(factor)
        mean = xp.sum(terms, axis=0)
        variance = xp.sum(terms * gaps, axis=0) - mean * mean
        expected = xp.sum(counts * mean, axis=-1) + tiny
        slope = factor * xp.sum(counts * variance, axis=-1) / expected
        step = (xp.log(expected) - xp.log(goal)) / clip(slope, 1e-12, None)
        log_factor = log_factor + clip(step, -reach, reach)
    return xp.exp(log_factor) / unit


def log_losses(scores: Array, truth: Truth) -> Array:
    """(..., N) minus the log of the true class's probability, floored at 1e-15."""
    xp = namespace(scores)
    shifted = clip(scores - xp.max(scores, axis=0), -60.0, None)
    own = xp.sum(xp.where(truth.is_class, shifted, 0.0), axis=0)
    return clip(xp.log(xp.sum(xp.exp(shifted), axis=0)) - own, None, WORST_LOSS)


def _could_be_right(scores: Array, truth: Truth) -> Array:
    """(..., N) whether the fold had the sample's class. If not, the sample says nothing."""
    return namespace(scores).any(truth.is_class & (scores > -math.inf), axis=0)


def _bounded_gaps(scores: Array, possible: Array, truth: Truth) -> tuple[Array, Array]:
    """The gaps to the best score, and their unit (...): the samples' upper quartile of the widest.

    An outlier's gaps are scaled down, or that one sample could flatten every probability.
    """
    xp = namespace(scores)
    gaps = xp.where(possible, xp.max(scores, axis=0) - scores, 0.0)
    widest = xp.max(gaps, axis=0)
    unit = _upper_quartile(widest, truth)
    unit = xp.where(unit > 0, unit, 1.0)
    gaps /= xp.maximum(unit[..., None], widest / OUTLIER)
    return gaps, unit


def _upper_quartile(values: Array, truth: Truth) -> Array:
    """(...) the least of the (..., N) values with over three quarters of the weight up to it."""
    xp = namespace(values)
    below = 0.75 * xp.sum(truth.weights, axis=-1, keepdims=True)
    if truth.weighted:
        order = xp.argsort(values, axis=-1)
        weights = xp.take_along_axis(xp.broadcast_to(truth.weights, values.shape), order, axis=-1)
        ordered = xp.take_along_axis(values, order, axis=-1)
        position = xp.count_nonzero(
            xp.cumulative_sum(weights, axis=-1) <= below, axis=-1, keepdims=True
        )
    else:  # A sort is several times as fast as an argsort.
        ordered = xp.sort(xp.where(truth.weights > 0, values, math.inf), axis=-1, stable=False)
        position = xp.broadcast_to(xp.astype(below, xp.int64), (*values.shape[:-1], 1))
    return xp.take_along_axis(ordered, position, axis=-1)[..., 0]
