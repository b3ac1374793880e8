"""Where the classes lie among a new site's unlabelled scores.

In coordinates where the training classes have means M_k and unit noise, a site's score is

    t = offset + stretch × M_k + noise,    with k drawn from the site's own mix of classes.

A cohort that scores high may have an offset, or may be mostly of one class. The shape of its
scores and the prior on the offset decide between the two; every mix is equally likely beforehand.
The posterior can have a peak for each answer, so EM climbs from several starts, and the peaks are
averaged.
"""

from dataclasses import dataclass, fields

import numpy as np

from shrinkda._array import Host

STRETCH, STRETCH_SD = 0.7, 0.3  # Classes differ less at another site than where they were learned.
LEAST_STRETCH = 0.1
MOST_SAMPLES = 100  # The model is rough, so no cohort counts as more samples than this.
BETWEEN = 0.75  # the share of the scores' variance that EM first puts down to the classes
STEPS = 12
MOST_STARTS = 8  # classes that are tried as the cohort's main one
WILD = 0.05  # the chance that the offset is far larger than the genes' means suggest


@dataclass(frozen=True)
class Mixture:
    """The classes at one site."""

    means: Host  # (K, d)
    covariance: Host  # (d, d)
    stretch: Host  # ()
    mix: Host  # (K,) expected of the site's next samples
    memberships: Host  # (n, K) of the cohort's samples


def fit_mixture(scores: Host, classes: Host, offset_covariance: Host) -> Mixture:
    """From (n, d) scores, the training classes' (K, d) means, and the offset's prior."""
    K = len(classes)
    nearest = np.argsort(((scores.mean(axis=0) - STRETCH * classes) ** 2).sum(axis=1))[:MOST_STARTS]
    starts = [np.full(K, 1 / K), *(0.9 * np.eye(K)[nearest] + 0.1 / K)]
    # Centring a cohort moves it along the class contrasts, by as much as the classes differ.
    priors = {1 - WILD: offset_covariance, WILD: offset_covariance + classes.T @ classes / K}
    peaks, heights = [], []
    for chance, covariance in priors.items():
        for mix in starts:
            peak, height = _climb(scores, classes, covariance, mix)
            peaks.append(peak)
            heights.append(height + np.log(chance))
    weights = np.exp(heights - np.logaddexp.reduce(heights))
    means, noise, *others = (
        np.tensordot(weights, [getattr(peak, field.name) for peak in peaks], axes=1)
        for field in fields(Mixture)
    )
    # Where the peaks disagree about the means, the calls become less sure.
    apart = np.array([peak.means - means for peak in peaks])
    return Mixture(means, noise + np.tensordot(weights, apart.mT @ apart, axes=1) / K, *others)


def _climb(
    scores: Host, classes: Host, offset_covariance: Host, mix: Host
) -> tuple[Mixture, float]:
    """EM from the offset that would make the cohort's mix `mix`: the peak, and its log height."""
    (n, d), K = scores.shape, len(classes)
    worth = 1 / (1 / n + 1 / MOST_SAMPLES)
    expected, precision = np.r_[np.zeros(d), STRETCH], np.zeros((d + 1, d + 1))
    precision[:d, :d], precision[d, d] = np.linalg.inv(offset_covariance), STRETCH_SD**-2

    total = scores.var(axis=0).sum()
    between = mix @ ((classes - mix @ classes) ** 2).sum(axis=1)
    stretch = np.sqrt((n * BETWEEN * total / between + STRETCH**2) / (n + 1))
    noise = (n * (1 - BETWEEN) * total / d + 1) / (n + 1)
    parameters = np.r_[scores.mean(axis=0) - stretch * mix @ classes, stretch]
    lengths = (scores**2).sum(axis=1, keepdims=True)

    for step in range(STEPS + 1):
        means = parameters[:d] + parameters[d] * classes
        squares = lengths - 2 * scores @ means.T + (means**2).sum(axis=1)  # (n, K)
        joint = np.log(mix) - squares / (2 * noise) - d / 2 * np.log(noise)
        density = np.logaddexp.reduce(joint, axis=1)
        memberships = np.exp(joint - density[:, None])
        if step == STEPS:
            break
        # The priors add one sample to each class, and one of unit noise.
        weights = memberships * (worth / n)
        counts = weights.sum(axis=0)
        mix = (counts + 1) / (worth + K)
        noise = ((weights * squares).sum() + 1) / (worth * d + 1)
        # The means are linear in the parameters (offset, stretch), so this is a ridge regression.
        left, sums = worth * np.eye(d + 1), weights.T @ scores
        left[d, :d] = left[:d, d] = counts @ classes
        left[d, d] = counts @ (classes**2).sum(axis=1)
        right = np.append(sums.sum(axis=0), (sums * classes).sum())
        parameters = np.linalg.solve(left / noise + precision, right / noise + precision @ expected)
        parameters[d] = max(parameters[d], LEAST_STRETCH)

    surprise = (parameters - expected) @ precision @ (parameters - expected)
    surprise += np.linalg.slogdet(offset_covariance + np.eye(d) / worth)[1]
    log_prior = np.log(mix).sum() - (np.log(noise) + 1 / noise + surprise) / 2
    peak = Mixture(means, noise * np.eye(d), parameters[d], mix, memberships)
    return peak, float(worth * density.mean() + log_prior)
