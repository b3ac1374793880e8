"""How a cohort's genes compare with the training set's, whatever its mix of classes.

Another mix moves the genes' means along the class contrasts, so everything here is measured on
what least squares on those contrasts leaves.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkda._array import Host
from shrinkda._model.portrait import SMALLEST_CLASS

BACKGROUND_WORTH = 5  # in genes of the rule, when the spread is measured
ODD = 2.5  # A sample this many times further out than the median one says nothing of its site.


@dataclass(frozen=True)
class Described:
    """Some genes in the training set, beside a cohort's values of them."""

    mean: Host  # (m,) of the class means
    deviation: Host  # (m,) within classes
    contrasts: Host  # (K, m) each class's mean less `mean`
    values: Host  # (n, m) NaN where unknown
    own: Host  # (m,) whether the rule uses the gene

    @property
    def seen(self) -> Host:
        """(m,) how many samples have each gene."""
        return (~np.isnan(self.values)).sum(axis=0)

    @property
    def usable(self) -> Host:
        return (self.seen > 0) & (self.deviation > 0)

    def take(self, genes: Host | slice) -> Self:
        return type(self)(*(part[..., genes] for part in vars(self).values()))

    def beside(self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*(np.concatenate(pair, axis=-1) for pair in pairs))


@dataclass(frozen=True)
class Platform:
    """A site's gene levels: a line through the training means, and each gene's own offset."""

    pivot: float  # the typical training mean
    typical: float  # the typical training deviation
    line: Host  # (2,) the shift at the pivot, and how it grows with the mean
    line_covariance: Host  # (2, 2)
    scatter: float = 0.0  # the variance of the genes' own offsets, in `units`
    shift: float = 0.0  # the mean square of line and offsets together, in `units`
    spread: float = 1.0  # the site's deviations over the training set's

    @property
    def differs(self) -> float:
        """How plainly this is another site, from 0.1 if no gene has moved to 1."""
        return (self.shift + 0.02) / (self.shift + 0.2)

    def units(self, genes: Described) -> Host:
        """(m,) deviations, evened out so that a gene that hardly varied does not dominate."""
        return np.hypot(genes.deviation, self.typical) / np.sqrt(2)

    def terms(self, levels: Host) -> Host:
        """(m, 2) what the line's coefficients multiply."""
        return np.c_[np.ones(len(levels)), levels - self.pivot]

    def on_line(self, levels: Host) -> Host:
        """(m,) where training levels would lie at the site, if genes had no offsets."""
        return levels + self.terms(levels) @ self.line

    def levels(self, genes: Described, classless: Host, share: float) -> tuple[Host, Host]:
        """Each gene's level at the site and its variance, given values less class contrasts.

        Only those classes can tell an offset along the contrasts, which counts by `share`.
        """
        line, prior = self.on_line(genes.mean), self.scatter * self.units(genes) ** 2
        # The mean of one or two samples is too nearly a patient's own data to be saved.
        seen = np.where(genes.seen < SMALLEST_CLASS, 0, genes.seen)
        noise = (self.spread * self.units(genes)) ** 2
        trust = prior * seen / (prior * seen + noise)
        offsets = np.nansum(classless - line, axis=0) / np.maximum(seen, 1)
        scales = (seen > 0) / self.units(genes)
        along = np.linalg.lstsq((genes.contrasts * scales).T, offsets * scales, rcond=1e-6)[0]
        expected = share * along @ genes.contrasts
        return line + expected + trust * (offsets - expected), (1 - trust) * prior


def ordinary(genes: Described) -> Host:
    """(n,) false for the odd sample that failed, is on another scale or is another tissue."""
    genes = genes.take(genes.usable)
    units = np.hypot(genes.deviation, np.median(genes.deviation))
    known = ~np.isnan(genes.values)
    apart = np.where(known, genes.values - np.nanmedian(genes.values, axis=0), 0) / units
    residuals, free = _beside((genes.contrasts / units).T, apart.T)
    squares = (residuals**2).sum(axis=0) / np.maximum(known.sum(axis=1), 1)
    # With few genes, honest samples differ more in their distances.
    limit = np.median(squares) * ODD**2 * (1 + 8 / max(free, 1))
    return (squares <= limit) | (len(squares) < 5 or free < 2 or not limit)


def compare(genes: Described) -> Platform:
    """Regress the cohort's gene means on the training means."""
    genes = genes.take(genes.usable)
    pivot, typical = float(genes.mean.mean()), float(np.median(genes.deviation))
    platform = Platform(pivot, typical, np.zeros(2), np.zeros((2, 2)))
    units, means = platform.units(genes), np.nanmean(genes.values, axis=0)
    platform = replace(platform, spread=_spread(genes, means, units))

    contrasts, terms = (genes.contrasts / units).T, platform.terms(genes.mean) / units[:, None]
    moved, free = _beside(contrasts, (means - genes.mean) / units)
    # Twice the sampling variance is put down to chance, so that a few samples move nothing.
    chance = platform.spread**2 * float(np.mean((genes.deviation / units) ** 2 / genes.seen))
    total = float(moved @ moved) / max(free, 1)
    if (shift := total - 2 * chance) <= 0:
        return platform

    # Before the data, either term of the line could explain the whole shift.
    prior = np.diag(np.mean(terms**2, axis=0)) / shift
    # Where most genes have one level, a slope would only follow the few that do not.
    variety = 1.48 * np.median(np.abs(genes.mean - np.median(genes.mean))) / typical
    prior[1, 1] += max(variety, 0.01) ** -4
    terms, _ = _beside(contrasts, terms)
    offsets, _ = _beside(terms, moved)
    noise = max(float(offsets @ offsets) / (free - 2) if free > 4 else total, chance)
    covariance = np.linalg.pinv(terms.T @ terms / noise + prior, hermitian=True)
    line, scatter = covariance @ terms.T @ moved / noise, max(noise - 2 * chance, 0.0)
    return replace(platform, line=line, line_covariance=covariance, scatter=scatter, shift=shift)


def _spread(genes: Described, means: Host, units: Host) -> float:
    """The ratio of the deviations within classes, mostly on the rule's own genes."""
    others = max(int((~genes.own).sum()), BACKGROUND_WORTH)
    scales = np.where(genes.own, 1, np.sqrt(BACKGROUND_WORTH / others)) / units
    contrasts = (genes.contrasts * scales).T
    within, _ = _beside(contrasts, (np.nan_to_num(genes.values - means) * scales).T)
    leverage = (np.linalg.pinv(contrasts, rcond=1e-6).T * contrasts).sum(axis=1)
    expected = ((1 - leverage) * (genes.deviation * scales) ** 2) @ (genes.seen - 1)
    found = (within**2).sum()
    if expected < 1e-6 or found < 1e-16 * expected:  # one sample, or copies of one
        return 1.0
    # `expected` is about the degrees of freedom, and few of them leave the ratio near 1.
    return float((found / expected) ** (0.5 * expected / (expected + 4)))


def _beside(columns: Host, values: Host) -> tuple[Host, int]:
    """What least squares on the columns leaves of the values, and its degrees of freedom."""
    coefficients, _, rank, _ = np.linalg.lstsq(columns, values, rcond=1e-6)
    return values - columns @ coefficients, len(values) - int(rank)
