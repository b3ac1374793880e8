"""pamr's further options and the survival statistics, as loops. The conventions are naive.py's."""

from itertools import permutations

import naive
import numpy as np


def scaled_pam(X, y, threshold, scale, *, m=None, **options):
    """A class's threshold scale only multiplies its m_k."""
    m = naive.class_factors(y) if m is None else m
    return naive.pam(X, y, threshold, m=m * scale, **options)


def distance_from_normal(X, y, normal):
    """The transform of `hetero`, learnt from X and y."""
    centre = X[y == normal].mean(axis=0)
    return lambda samples: np.abs(samples - centre)


def adaptive_scales(X, y, n_thresholds=30, **options):
    """The eleven scales that the search visits, and the area under each one's training errors."""
    scale = np.ones(y.max() + 1)
    largest = np.abs(naive.pam(X, y, 0, **options).deviations).max()
    grid = np.linspace(0, largest * (1 + 1e-13), n_thresholds)
    scales, areas = [], []
    for _ in range(11):
        rules = [scaled_pam(X, y, threshold, scale, **options) for threshold in grid]
        wrong = np.array([rule.predict(X) != y for rule in rules])
        errors, root = wrong.sum(axis=1), np.sqrt([rule.support.sum() for rule in rules])
        area = np.sum((errors[1:] + errors[:-1]) / 2 * -np.diff(root))
        scales.append(scale)
        width = np.sqrt(root.max()) - np.sqrt(root.min())
        areas.append(area / (2 * width) if width else np.inf)
        scale = scale.copy()
        by_class = np.bincount(y, wrong.sum(axis=0))
        scale[np.flatnonzero(by_class == by_class.max())[-1]] *= 0.9
        scale /= scale.min()
        if len(scales) == 1:
            grid = grid[np.argmax(errors > 0) :]
    return np.array(scales), np.array(areas)


def survivors(time, event, at):
    """The Kaplan–Meier estimate at one time."""
    steps = np.unique(time[event & (time <= at)])
    return np.prod([1 - np.sum(event & (time == t)) / np.sum(time >= t) for t in steps])


def memberships(time, event, n_groups):
    """(n, K), from the latest events to the earliest, which is the reverse of pamr's order."""
    cutoffs = np.quantile(time[event], np.arange(1, n_groups) / n_groups)
    table = np.zeros((len(time), n_groups))
    for i, t in enumerate(time):
        if event[i]:
            table[i, np.sum(t > cutoffs)] = 1
        else:
            alive = [survivors(time, event, max(t, c)) for c in [t, *cutoffs]]
            table[i] = -np.diff([*alive, 0]) / alive[0]
    return table[:, ::-1]


def soft_factors(membership):
    return np.sqrt(1 / membership.sum(axis=0) - 1 / len(membership))


def soft_pam(X, membership, threshold, m=None):
    """PAM in which each sample counts in every class, by its membership. Priors are equal."""
    (n, K), centre = membership.shape, X.mean(axis=0)
    m = soft_factors(membership) if m is None else m
    means = np.array([np.average(X, axis=0, weights=weights) for weights in membership.T])
    squares = sum(membership[:, k] @ (X - means[k]) ** 2 for k in range(K))
    return _shrunken(centre, means, np.sqrt(squares / (n - K)), m, threshold)


def pamr_soft_pam(X, membership, threshold, m=None):
    """pamr's version. It divides each weighted sum by a count of most likely classes instead."""
    n, K = membership.shape
    counts = np.bincount(membership.argmax(axis=1), minlength=K)
    m = np.sqrt(1 / counts - 1 / n) if m is None else m
    means = membership.T @ X / counts[:, None]
    squares = ((X - membership @ means) ** 2).sum(axis=0)
    return _shrunken(X.mean(axis=0), means, np.sqrt(squares / (n - K)), m, threshold)


def _shrunken(centre, means, s, m, threshold):
    scale = s + np.median(s)
    b = m[:, None] * naive.soft((means - centre) / (m[:, None] * scale), threshold)
    return naive.Rule(centre, b / scale, -0.5 * (b**2).sum(axis=1) - np.log(len(m)))


def concordance(time, event, risk):
    """Harrell's index, or a half if no pair is comparable."""
    verdicts = [
        (1 + np.sign(risk[i] - risk[j])) / 2
        for i, j in permutations(range(len(time)), 2)
        if event[i] and (time[i] < time[j] or (time[i] == time[j] and not event[j]))
    ]
    return np.mean(verdicts or 0.5)
