"""What a signature knows of its training classes, gene by gene.

A file describes at most some hundreds of genes and no class of one or two patients, and a published
table describes less. What it lacks is taken to be what a diagonal rule would imply: a gene's class
contrasts are its coefficients times its variance.
"""

import numpy as np

from shrinkda._array import Host
from shrinkda.signature.checks import Reference
from shrinkda.signature.levels import Described
from shrinkda.signature.parts import Parts
from shrinkda.signature.rules import Centroids, Coefficients, Linear


def rule_genes(signature: Parts, values: Host) -> tuple[Described, Host]:
    """The rule's genes beside their (n, g) values, and (K, g) coefficients that sum to zero."""
    rule, own = signature.rule, np.ones(values.shape[1], bool)
    if isinstance(rule, Centroids):
        mean, deviation = rule.centroids.mean(axis=0), _moments(values)[1]
        contrasts = rule.centroids - mean
        return Described(mean, deviation, contrasts, values, own), contrasts

    coef = rule.coef - rule.coef.mean(axis=0)
    if isinstance(rule, Coefficients):
        mean, deviation = _moments(values)
    else:
        # A gene's weight is the range of its coefficients times its standard deviation.
        ranges = np.ptp(coef, axis=0)
        mean, deviation = rule.centre.copy(), signature.weights / np.where(ranges, ranges, np.inf)
    if signature.own is None:
        contrasts = coef * deviation**2
        scores = np.nan_to_num(values - _moments(values)[0]) @ coef.T
        contrasts *= _ratio(scores.std(), (contrasts @ coef.T).std())
        return Described(mean, deviation, contrasts, values, own), coef

    at = positions(signature, signature.own)
    known = reference_genes(signature, signature.own, values[:, at])
    deviation *= _ratio(known.deviation.sum(), deviation[at].sum())
    deviation[at] = known.deviation
    contrasts = coef * deviation**2
    contrasts *= _ratio((known.contrasts * coef[:, at]).sum(), (contrasts * coef)[:, at].sum())
    # The rule's centre leans towards the larger training classes, on every gene alike.
    lean = np.linalg.lstsq(known.contrasts.T, mean[at] - known.mean, rcond=1e-6)[0]
    mean -= lean @ contrasts
    mean[at], contrasts[:, at] = known.mean, known.contrasts
    return Described(mean, deviation, contrasts, values, own), coef


def reference_genes(signature: Parts, reference: Reference, values: Host) -> Described:
    """The genes of one of the signature's checks."""
    own, K = reference is signature.own, len(signature.classes)
    centroids = reference.centroids * reference.deviation
    if len(centroids) < K:
        classes, described = _described_classes(signature), centroids
        centroids = np.tile(described.mean(axis=0), (K, 1))
        if own:
            coef = _own_coef(signature)
            coef = coef - coef[classes].mean(axis=0)
            implied = coef * reference.deviation**2
            found = (described - centroids[classes]) * coef[classes]
            centroids += implied * _ratio(found.sum(), (implied * coef)[classes].sum())
        centroids[classes] = described
    mean = centroids.mean(axis=0)
    return Described(mean, reference.deviation, centroids - mean, values, np.full(len(mean), own))


def positions(signature: Parts, reference: Reference) -> Host:
    """Where the genes of its own reference, whose names are unique, stand among a signature's."""
    return signature.markers.get_indexer_for(reference.genes)


def _own_coef(signature: Parts) -> Host:
    assert isinstance(signature.rule, Linear) and signature.own is not None
    return signature.rule.coef[:, positions(signature, signature.own)]


def _described_classes(signature: Parts) -> Host:
    """The classes that have a centroid. A file does not name them, but the rule can call them."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    if (own := signature.own) is None:
        assert signature.background is not None
        return np.arange(len(signature.background.centroids))
    values = np.full((len(own.centroids), len(signature.markers)), np.nan)
    values[:, positions(signature, own)] = own.centroids * own.deviation
    return linear_sum_assignment(signature.rule.scores(values), maximize=True)[1]


def _moments(values: Host) -> tuple[Host, Host]:
    """Each gene's mean and deviation in the cohort, with the typical deviation if it has none."""
    seen = np.maximum((~np.isnan(values)).sum(axis=0), 1)
    mean = np.nansum(values, axis=0) / seen
    deviation = np.sqrt(np.nansum((values - mean) ** 2, axis=0) / np.maximum(seen - 1, 1))
    varies = deviation > 1e-9 * np.abs(mean)
    return mean, np.where(varies, deviation, np.median(deviation[varies]) if varies.any() else 1)


def _ratio(found: float, implied: float) -> float:
    return found / implied if found > 0 and implied > 0 else 1.0
