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

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from shrinkda._array import Host
from shrinkda._model.rule import softmax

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

    def updated(self, counts: Host, sums: Host) -> tuple[Host, Host, Host]:
        """Posteriors, from the classes' (S, K) sizes and (S, K, d) sums over the noise's variance.

        They are the (S, K, d) means, their (S, K) expected squared errors, and the (S,)
        Kullback-Leibler divergences from the prior.
        """
        classes, d = self.classes, self.classes.shape[1]
        # Offset and stretch are a ridge regression, which sees only what a class's drift leaves.
        left = 1 / (1 + self.drift * counts)
        weights, apart = left * counts, sums - STRETCH * counts[..., None] * classes
        lengths = (classes**2).sum(axis=1)
        products = weights.sum(axis=1)[:, None, None] * np.eye(d + 1)
        products[:, d, :d] = products[:, :d, d] = weights @ classes
        products[:, d, d] = weights @ lengths
        covariance = np.linalg.inv(products + self.precision)
        seen = left[..., None] * apart
        evidence = np.column_stack([seen.sum(axis=1), (seen * classes).sum(axis=(1, 2))])
        change = np.vecdot(covariance, evidence[:, None, :])  # (S, d + 1)
        shared = change[:, None, :d] + change[:, None, d:] * classes
        pull = seen - weights[..., None] * shared
        means = STRETCH * classes + shared + self.drift * pull

        shared_doubt = np.linalg.trace(covariance[:, :d, :d])[:, None]
        shared_doubt = shared_doubt + 2 * covariance[:, d, :d] @ classes.T
        doubt = left**2 * (shared_doubt + lengths * covariance[:, d, d:]) + d * self.drift * left
        surprise = np.vecdot(change @ self.precision, change)
        surprise += self.drift * (pull**2).sum(axis=(1, 2))
        narrowing = self.log_volume - np.linalg.slogdet(covariance)[1] - d * np.log(left).sum(1)
        return means, doubt, (surprise + narrowing - np.vecdot(counts, doubt)) / 2


class _Peaks(NamedTuple):
    """Where EM ends, from each of S starts."""

    means: Host  # (S, K, d)
    noise: Host  # (S,) the variance of each coordinate
    mix: Host  # (S, K)
    memberships: Host  # (S, n, K)
    height: Host  # (S,) the log of the posterior


def fit_mixture(scores: Host, classes: Host, offset_covariance: Host) -> Mixture:
    """From (n, d) scores, the training classes' (K, d) means, and the offset's prior."""
    K, d = classes.shape
    nearest = np.argsort(((scores.mean(axis=0) - STRETCH * classes) ** 2).sum(axis=1))[:MOST_STARTS]
    starts = np.vstack([np.full(K, 1 / K), 0.9 * np.eye(K)[nearest] + 0.1 / K])
    # Centring a cohort moves it along the class contrasts, by as much as the classes differ. Only
    # such a wild site's classes drift, or else an absent class would take a part of another.
    usual = _climb(scores, _Prior.of(classes, offset_covariance, 0.0), starts)
    far = offset_covariance + classes.T @ classes / K
    wild = _climb(scores, _Prior.of(classes, far, DRIFT), starts)
    peaks = _Peaks(*map(np.concatenate, zip(usual, wild, strict=True)))
    weights = softmax(peaks.height + np.log([1 - WILD, WILD]).repeat(len(starts)))
    means, noise, mix, memberships = (np.tensordot(weights, part, axes=1) for part in peaks[:4])
    # Where the peaks disagree about the means, the calls become less sure.
    apart = peaks.means - means
    covariance = noise * np.eye(d) + np.tensordot(weights, apart.mT @ apart, axes=1) / K
    return Mixture(means, covariance, mix, memberships)


def _climb(scores: Host, prior: _Prior, mix: Host) -> _Peaks:
    """EM from each of the offsets that would make the cohort's mix one of the (S, K) `mix`."""
    (n, d), (S, K), classes = scores.shape, mix.shape, prior.classes
    worth = 1 / (1 / n + 1 / MOST_SAMPLES)

    total, contrasts = scores.var(axis=0).sum(), classes - (mix @ classes)[:, None, :]
    between = np.vecdot(mix, (contrasts**2).sum(axis=2))
    stretch = np.sqrt((n * BETWEEN * total / between + STRETCH**2) / (n + 1))
    noise = np.full((S, 1, 1), (n * (1 - BETWEEN) * total / d + 1) / (n + 1))
    means = scores.mean(axis=0) + stretch[:, None, None] * contrasts
    doubt, cost, lengths = np.zeros((S, K)), np.zeros(S), (scores**2).sum(axis=1, keepdims=True)

    for step in range(STEPS + 1):
        squares = lengths - 2 * scores @ means.mT + ((means**2).sum(axis=2) + doubt)[:, None, :]
        joint = np.log(mix)[:, None, :] - squares / (2 * noise) - d / 2 * np.log(noise)
        memberships = softmax(joint)
        if step == STEPS:
            break
        # The priors add one sample to each class, and one of unit noise.
        weights = memberships * (worth / n)
        counts = weights.sum(axis=1)
        mix = (counts + 1) / (worth + K)
        noise = ((weights * squares).sum(axis=(1, 2), keepdims=True) + 1) / (worth * d + 1)
        means, doubt, cost = prior.updated(counts / noise[:, 0], weights.mT @ scores / noise)

    noise, density = noise[:, 0, 0], np.logaddexp.reduce(joint, axis=2)
    log_prior = np.log(mix).sum(axis=1) - (np.log(noise) + 1 / noise) / 2
    return _Peaks(means, noise, mix, memberships, worth * density.mean(axis=1) + log_prior - cost)
