"""Has a whole cohort moved away from the training samples?

Offsets of one deviation leave each sample close enough to pass for known, yet they can turn every
call. They show in the cohort's means, from which the samples' own noise averages out.
"""

import numpy as np

from shrinkda._array import Host
from shrinkda._model.profile import evenly
from shrinkda.signature.checks import INSPECTED, Reference
from shrinkda.signature.genes import Genes

LIMIT = 0.5  # on the genes' mean squared offset, in deviations
CLIP = 3  # deviations, so that one wild sample cannot pass for a shift of all
FEWEST_GENES = 4
CENTRED = 1.5  # what centring counts as, however little it has moved the genes


def cohort_shift(checks: dict[str, tuple[Reference, Genes]]) -> float:
    """How far the samples have moved together, as a multiple of the limit."""
    shifts = [0.0]
    for reference, genes in checks.values():
        if genes.n > 1:
            values = genes.read(evenly(genes.n, INSPECTED))
            shifts += [_shift(reference, values), CENTRED * _centred(reference, values)]
    return max(shifts)


def _shift(reference: Reference, values: Host) -> float:
    measured = ~np.isnan(values).all(axis=0)
    if measured.sum() < FEWEST_GENES:
        return 0.0
    z = values[:, measured] / reference.deviation[measured]
    centroids, seen = reference.centroids[:, measured], (~np.isnan(z)).sum(axis=0)
    squares = [np.nansum((z - centroid) ** 2, axis=1) for centroid in centroids]
    residuals = np.clip(z - centroids[np.argmin(squares, axis=0)], -CLIP, CLIP)
    offsets = np.nanmean(residuals, axis=0)
    # The mean of n honest samples is off by about their distance over √n. The training mean is off
    # too, which is partly why a new sample's squared distance exceeds 1.
    chance = 1.5 * (reference.distance + reference.margin) ** 2 * np.mean(1 / seen)
    limit = (LIMIT + chance + max(reference.distance**2 - 1, 0) / 2) * (1 + 4 / len(offsets))
    return float(np.sqrt(np.mean(offsets**2) / limit))


def _centred(reference: Reference, values: Host) -> bool:
    """Whether each gene's mean over the cohort is zero, which the training means were not."""
    measured = (~np.isnan(values)).sum(axis=0) > 2
    if measured.sum() < FEWEST_GENES or np.mean(reference.mean[measured] ** 2) < 0.01:
        return False
    values = values[:, measured]
    middles = np.nanmean(values, axis=0), np.nanmedian(values, axis=0)
    varying = np.nanstd(values, axis=0)
    return bool((values < 0).any()) and any(
        np.mean(np.abs(middle) < 0.01 * varying) > 0.75 for middle in middles
    )
