"""One positive factor on the scores, fitted so that held-out probabilities are right."""

import math

from shrinkda._backend import Array, clip, namespace

WORST_LOSS = -math.log(1e-15)
OUTLIER = 4.0  # a sample's scores count as at most this many times further apart than the median's
LOG_RANGE = (-5.0, 7.0)  # of the factor times the typical gap between scores
TOLERANCE = 1e-3  # on Newton's last step, which leaves an error of about its square
MAX_STEPS = 30


def fit_scale(scores: Array, truth: Array, n: int) -> Array:
    """(C,) the factor on each cell's scores that minimises the cross-entropy.

    The target gives the wrong classes 1 / (n + 2) together, so that perfect separation has a
    finite answer. With gaps g_k = max(scores) − score_k, the minimum is where the expected gap
    equals the target's gap. Newton's method finds it, on logs and inside a shrinking bracket.

    Parameters
    ----------
    scores : (K, C, N), −∞ for a class that the fold lacked
    truth : (K, 1, N) bool
    n : the number of distinct samples
    """
    xp = namespace(scores)
    K, _, N = scores.shape
    possible = scores > -math.inf
    gaps = xp.where(possible, xp.max(scores, axis=0) - scores, 0.0)
    widest = xp.max(gaps, axis=0)
    typical = xp.sort(widest, axis=1, stable=False)[:, (3 * N) // 4 : (3 * N) // 4 + 1]
    typical = xp.where(typical > 0, typical, 1.0)
    gaps /= xp.maximum(typical, widest / OUTLIER)

    # A sample whose class the fold lacked says nothing about the factor.
    weights = xp.astype(xp.any(truth & possible, axis=0), gaps.dtype)
    possible, truth = xp.astype(possible, gaps.dtype), xp.astype(truth, gaps.dtype)
    doubt = 1 / (n + 2)
    target = truth * (1 - doubt) + (1 - truth) * (doubt / (K - 1))
    tiny = 1e-30
    goal = xp.log(xp.sum(weights * xp.sum(target * gaps, axis=0), axis=1) + tiny)

    low, high = (xp.full_like(goal, bound) for bound in LOG_RANGE)
    at = xp.full_like(goal, 2.0)
    for _ in range(MAX_STEPS):
        factor = xp.exp(at)
        odds = xp.exp(clip(gaps * -factor[:, None], -60.0, None))  # denormals are slow
        odds *= possible
        total = xp.sum(odds, axis=0)
        odds *= gaps
        mean = xp.sum(odds, axis=0) / total
        variance = xp.sum(odds * gaps, axis=0) / total - mean * mean
        expected = xp.sum(weights * mean, axis=1) + tiny
        excess = xp.log(expected) - goal
        slope = factor * xp.sum(weights * variance, axis=1) / expected
        low, high = xp.where(excess > 0, at, low), xp.where(excess > 0, high, at)
        proposal = at + excess / (slope + 1e-12)
        proposal = xp.where((proposal >= low) & (proposal <= high), proposal, (low + high) / 2)
        step, at = proposal - at, proposal
        if float(xp.max(xp.abs(step))) < TOLERANCE:
            break
    return xp.exp(at) / typical[:, 0]


def log_losses(scores: Array, truth: Array) -> Array:
    """(C, N) minus the log of the true class's probability, floored at 1e-15."""
    xp = namespace(scores)
    shifted = clip(scores - xp.max(scores, axis=0), -60.0, None)
    own = xp.sum(xp.where(truth, shifted, 0.0), axis=0)
    return clip(xp.log(xp.sum(xp.exp(shifted), axis=0)) - own, None, WORST_LOSS)
