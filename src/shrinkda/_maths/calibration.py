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
They are −∞ for a class that the fold lacked. `truth` is boolean, and broadcasts against them.
"""

import math

from shrinkda._backend import Array, clip, namespace

WORST_LOSS = -math.log(1e-15)
OUTLIER = 4.0  # no sample's scores count as further apart than so many upper quartiles
LOG_RANGE = (-5.0, 7.0)  # of the factor times the upper quartile
BISECTIONS, NEWTON_STEPS = 4, 3
SIGNIFICANT = 2.0  # a difference in log likelihood, as in a likelihood-ratio test at 5%


def calibrate(
    evidence: Array, priors: Array, truth: Array, n: int, *, full_priors: bool
) -> tuple[Array, Array, Array]:
    """The factor a, the weight w, and the mean log loss at w = a, each (...).

    `priors` is π⁰, of shape (K, ..., 1). `full_priors` insists on w = 1.
    """
    xp = namespace(evidence)
    log_priors = xp.log(priors)
    # A new axis holds the two candidates: w = a scales the log priors, and w = 1 does not.
    scaled = xp.stack([evidence + log_priors, evidence], axis=1)
    unscaled, truths = xp.stack([0 * log_priors, log_priors], axis=1), truth[:, None, ...]
    factors = fit_factor(scaled, xp.exp(unscaled), truths, n)
    losses = log_losses(scaled * factors[..., None] + unscaled, truths)
    gains = xp.where(_could_be_right(evidence, truth), log_losses(log_priors, truth) - losses, 0.0)
    (whole, alone), (gain, gain_alone) = (
        xp.unstack(factors),
        xp.unstack(n * xp.mean(gains, axis=-1)),
    )
    keep = (
        (whole < 1) & (gain > SIGNIFICANT) & (gain_alone - gain < SIGNIFICANT) & (not full_priors)
    )
    return (
        xp.where(keep, whole, alone),
        xp.where(keep, whole, 1.0),
        xp.mean(losses[0, ...], axis=-1),
    )


def fit_factor(scores: Array, priors: Array, truth: Array, n: int) -> Array:
    """(...) the a for which softmax(a scores + log priors) has the least cross-entropy.

    The target gives the strongest wrong class 1 / (n + 2), for n distinct samples, so that perfect
    separation has a finite answer. With gaps g_k = max(scores) − score_k, the minimum is where the
    expected gap, which falls as a grows, equals the target's gap. Bisection of log a comes near it
    and Newton's method finishes, in the same steps whatever the data.
    """
    xp = namespace(scores)
    possible = scores > -math.inf
    gaps, unit = _bounded_gaps(scores, possible)
    counts = xp.astype(_could_be_right(scores, truth), gaps.dtype)
    own = xp.sum(xp.where(truth, gaps, 0.0), axis=0)
    rival = xp.min(xp.where(possible & ~truth, gaps, math.inf), axis=0)
    target = own + (xp.where(rival < math.inf, rival, 0.0) - own) / (n + 2)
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


def log_losses(scores: Array, truth: Array) -> Array:
    """(..., N) minus the log of the true class's probability, floored at 1e-15."""
    xp = namespace(scores)
    shifted = clip(scores - xp.max(scores, axis=0), -60.0, None)
    own = xp.sum(xp.where(truth, shifted, 0.0), axis=0)
    return clip(xp.log(xp.sum(xp.exp(shifted), axis=0)) - own, None, WORST_LOSS)


def _could_be_right(scores: Array, truth: Array) -> Array:
    """(..., N) whether the fold had the sample's class. If not, the sample says nothing."""
    return namespace(scores).any(truth & (scores > -math.inf), axis=0)


def _bounded_gaps(scores: Array, possible: Array) -> tuple[Array, Array]:
    """The gaps to the best score, and their unit (...): the samples' upper quartile of the widest.

    An outlier's gaps are scaled down, or that one sample could flatten every probability.
    """
    xp = namespace(scores)
    gaps = xp.where(possible, xp.max(scores, axis=0) - scores, 0.0)
    widest = xp.max(gaps, axis=0)
    unit = xp.sort(widest, axis=-1, stable=False)[..., 3 * scores.shape[-1] // 4]
    unit = xp.where(unit > 0, unit, 1.0)
    gaps /= xp.maximum(unit[..., None], widest / OUTLIER)
    return gaps, unit
