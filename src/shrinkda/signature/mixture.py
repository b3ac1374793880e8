"""Where the classes lie among a new site's unlabelled scores.

In coordinates where the training classes have means M_k and unit noise, a site's score is

    t = offset + stretch × M_k + drift_k + noise,    with k drawn from the site's own mix.

A cohort that scores high may have an offset, or may be mostly of one class. The shape of its
scores and the prior on the offset decide between the two; every mix is equally likely beforehand.
The posterior can have a peak for each answer, so EM climbs from several starts, and the peaks are
averaged.

EM is variational in the class means: it carries their uncertainty. With their best values alone,
a few samples of one class would fit best as several tight classes.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from shrinkda._array import Host

STRETCH, STRETCH_SD = 0.7, 0.3  # Classes differ less at another site than where they were learned.
MOST_SAMPLES = 40  # The model is rough, so no cohort counts as more samples than this.
BETWEEN = 0.75  # the share of the scores' variance that EM first puts down to the classes
STEPS = 12
MOST_STARTS = 8  # classes that are tried as the cohort's main one
WILD = 0.05  # the chance that the offset is far larger than the genes' means suggest
DRIFT = 0.6  # the deviation of each class's own move at such a site, over that of the class means


@dataclass(frozen=True)
class Mixture:
    """The classes at one site."""

    means: Host  # (K, d)
    covariance: Host  # (d, d)
    mix: Host  # (K,) expected of the site's next samples
    memberships: Host  # (n, K) of the cohort's samples


@dataclass(frozen=True)
class _Prior:
    """The normal prior of the classes' means at a site."""

    classes: Host  # (K, d) in training
    precision: Host  # (d + 1, d + 1) of the offset and the stretch
    log_volume: float  # the log determinant of their covariance
    drift: float  # the variance of each coordinate of a class's drift

    @classmethod
    def of(cls, classes: Host, offset_covariance: Host, drift: float) -> Self:
        covariance = np.pad(offset_covariance, (0, 1))
        covariance[-1, -1] = STRETCH_SD**2
        precision, log_volume = np.linalg.inv(covariance), np.linalg.slogdet(covariance)[1]
        return cls(classes, precision, log_volume, drift**2 * np.mean(classes**2))

    def updated(self, counts: Host, sums: Host) -> tuple[Host, Host, float]:
        """The posterior, from the classes' (K,) sizes and (K, d) sums over the noise's variance.

        That is the (K, d) means, their (K,) expected squared errors, and its Kullback-Leibler
        divergence from the prior.
        """
        classes, d = self.classes, self.classes.shape[1]
        # Offset and stretch are a ridge regression, which sees only what a class's drift leaves.
        left = 1 / (1 + self.drift * counts)
        weights, apart = left * counts, sums - STRETCH * counts[:, None] * classes
        lengths = (classes**2).sum(axis=1)
        products = weights.sum() * np.eye(d + 1)
        products[d, :d] = products[:d, d] = weights @ classes
        products[d, d] = weights @ lengths
        covariance = np.linalg.inv(products + self.precision)
        change = covariance @ np.append(left @ apart, left @ np.vecdot(apart, classes))
        shared = change[:d] + change[d] * classes
        pull = left[:, None] * (apart - counts[:, None] * shared)
        means = STRETCH * classes + shared + self.drift * pull

        shared_doubt = np.trace(covariance[:d, :d]) + 2 * classes @ covariance[d, :d]
        doubt = left**2 * (shared_doubt + lengths * covariance[d, d]) + d * self.drift * left
        surprise = change @ self.precision @ change + self.drift * (pull**2).sum()
        narrowing = self.log_volume - np.linalg.slogdet(covariance)[1] - d * np.log(left).sum()
        return means, doubt, float(surprise + narrowing - counts @ doubt) / 2


def fit_mixture(scores: Host, classes: Host, offset_covariance: Host) -> Mixture:
    """From (n, d) scores, the training classes' (K, d) means, and the offset's prior."""
    K = len(classes)
    nearest = np.argsort(((scores.mean(axis=0) - STRETCH * classes) ** 2).sum(axis=1))[:MOST_STARTS]
    starts = [np.full(K, 1 / K), *(0.9 * np.eye(K)[nearest] + 0.1 / K)]
    # Centring a cohort moves it along the class contrasts, by as much as the classes differ. Only
    # such a wild site's classes drift, or else an absent class would take a part of another.
    priors = {
        1 - WILD: _Prior.of(classes, offset_covariance, 0.0),
        WILD: _Prior.of(classes, offset_covariance + classes.T @ classes / K, DRIFT),
    }
    peaks, heights = [], []
    for chance, prior in priors.items():
        for mix in starts:
            peak, height = _climb(scores, prior, mix)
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


def _climb(scores: Host, prior: _Prior, mix: Host) -> tuple[Mixture, float]:
    """EM from the offset that would make the cohort's mix `mix`: the peak, and its log height."""
    (n, d), K, classes = scores.shape, len(mix), prior.classes
    worth = 1 / (1 / n + 1 / MOST_SAMPLES)

    total = scores.var(axis=0).sum()
    between = mix @ ((classes - mix @ classes) ** 2).sum(axis=1)
    stretch = np.sqrt((n * BETWEEN * total / between + STRETCH**2) / (n + 1))
    noise = (n * (1 - BETWEEN) * total / d + 1) / (n + 1)
    means, doubt, cost = scores.mean(axis=0) + stretch * (classes - mix @ classes), np.zeros(K), 0.0
    lengths = (scores**2).sum(axis=1, keepdims=True)

    for step in range(STEPS + 1):
        squares = lengths - 2 * scores @ means.T + (means**2).sum(axis=1) + doubt  # (n, K)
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
        means, doubt, cost = prior.updated(counts / noise, weights.T @ scores / noise)

    log_prior = np.log(mix).sum() - (np.log(noise) + 1 / noise) / 2
    peak = Mixture(means, noise * np.eye(d), mix, memberships)
    return peak, float(worth * density.mean() + log_prior - cost)
