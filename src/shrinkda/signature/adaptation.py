"""Moving a signature to a new site, from unlabelled samples. docs/transfer.md has the model."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkda._array import Host
from shrinkda._array.threads import borrowed_cores
from shrinkda._model.portrait import FLOOR, SMALLEST_CLASS
from shrinkda.signature.checks import Reference
from shrinkda.signature.described import reference_genes, rule_genes
from shrinkda.signature.genes import Genes
from shrinkda.signature.levels import Described, Platform, compare, ordinary
from shrinkda.signature.mixture import fit_mixture
from shrinkda.signature.parts import Parts, Site
from shrinkda.signature.rules import Centroids, Coefficients, Heterogeneous, Linear
from shrinkda.signature.training import rounded

MOST_ROWS = 2000  # of a larger cohort, a random draw is enough
FULL = 10  # samples from which the cohort's own rule counts in full
SEPARATION = 10  # between classes, in deviations: only a weak guess at the noise
SHARED_OFFSET = 0.3  # the deviation of the offset that all genes share, over that of the classes
CAUTION, TEMPER = 3.0, 0.75  # factors on the noise and on the scores, at a site that differs
LEAST_STRETCH = 0.1  # of the class contrasts at a site
MARGIN = 3.5  # deviations of the distance, beyond which a sample is unknown
OTHER_SCALE = 30  # No platform's logs vary this many times more or less than another's.


@dataclass(frozen=True)
class _Classes:
    """What the scores say of a cohort. The site's scores are coef · (x − line) + intercept."""

    coef: Host  # (K, g)
    intercept: Host  # (K,)
    memberships: Host  # (n, K)
    stretch: float  # of the class contrasts


@borrowed_cores()  # The products are small, and woken BLAS threads would spin through the next fit.
def adapt(signature: Parts, genes: Genes, checks: dict[str, Genes], *, check_scale: bool) -> Parts:
    """The signature for the site of a cohort, given its rule's genes and those of its checks."""
    if not len(signature.markers):
        return signature
    if isinstance(signature.rule, Heterogeneous):
        raise ValueError(
            "A signature fitted with hetero cannot be adapted, since its scores are not linear in "
            "the genes. Fit it without hetero, or apply it as it is."
        )
    rows = np.sort(np.random.default_rng(0).permutation(genes.n)[:MOST_ROWS])
    values = genes.read(rows)
    if len(rows := rows[measured := ~np.isnan(values).all(axis=1)]) == 0:
        raise ValueError("No sample of X has a value for any of the signature's genes.")
    own, coef = rule_genes(signature, values[measured])
    described = {
        key: reference_genes(signature, getattr(signature, key), found.read(rows))
        for key, found in checks.items()
    }
    both = own.beside(described["background"]) if "background" in described else own
    kept = ordinary(both)
    own, both = (replace(part, values=part.values[kept]) for part in (own, both))
    platform, rule = compare(both), signature.rule
    if check_scale and not 1 / OTHER_SCALE < platform.spread < OTHER_SCALE:
        raise ValueError(
            f"X is on another scale than the training data: its genes vary {platform.spread:.3g} "
            "times as much, as if only one of the two was logged. Prepare X as the training data "
            "was; check_scale=False skips this check."
        )

    # Under a detection limit, a gene that gave no value was too low.
    censored, low = rule.fill != rule.centre, platform.on_line(rule.fill)
    filled = np.where(np.isnan(own.values) & censored & genes.present, low, own.values)
    anchored = not isinstance(rule, Coefficients)
    classes = _find_classes(replace(own, values=filled), coef, platform, anchored=anchored)
    # A few samples count for even less if their genes show no sign of another site.
    share = min(1.0, (len(own.values) - 1) / (FULL - 1)) ** (2 - platform.differs)
    levels, _ = platform.levels(own, _classless(own, classes), share)
    if isinstance(rule, Centroids):
        rule = replace(rule, offset=levels - own.mean)
    else:
        rule = _moved(rule, own, platform, classes, levels, share)
        rule = replace(rule, fill=np.where(censored, low, levels))
    references = {
        key: _reference(
            getattr(signature, key),
            replace(part, values=part.values[kept]),
            platform,
            classes,
            share,
        )
        for key, part in described.items()
    }
    site = Site(genes.n, classes.memberships.mean(axis=0).round(3))
    return replace(signature, rule=rule, site=site, **references)  # type: ignore[arg-type]


def _find_classes(genes: Described, coef: Host, platform: Platform, *, anchored: bool) -> _Classes:
    """Fit a mixture to the cohort's scores, and give the linear rule between its classes."""
    (n, _), K = genes.values.shape, len(coef)
    coef, apart = coef * (genes.seen > 0), genes.values - platform.on_line(genes.mean)
    means = np.nansum(apart, axis=0) / np.maximum(genes.seen, 1)
    apart = np.where(np.isnan(apart), means, apart)

    # The K scores are turned into d < K coordinates in which the noise is about round. The noise of
    # a discriminant's scores is in proportion to their class means, however its genes correlate.
    separation = genes.contrasts @ coef.T
    variances, directions = np.linalg.eigh(separation + separation.T)
    variances = np.abs(variances)
    real = variances > 1e-9 * variances.max()
    axes = coef.T @ (directions[:, real] / np.sqrt(variances[real]))  # (g, d)
    classes = (genes.contrasts * genes.seen / n) @ axes  # (K, d)
    if np.abs(classes).max(initial=0) < 1e-6:  # The measured genes do not tell the classes apart.
        return _Classes(coef, np.zeros(K), np.full((n, K), 1 / K), 1.0)
    scale = SEPARATION / np.sqrt(2 * (classes**2).sum() / (K - 1))
    classes, axes = classes * scale, axes * scale / platform.spread

    # The offset of the scores has three parts. Each gene has its own, the line is uncertain, and
    # patients of one class differ between hospitals, which is unlikely if no gene has moved.
    differs = platform.differs if anchored else 1.0
    shared = SHARED_OFFSET**2 * differs if anchored else 1.0
    by_gene, by_line = axes * platform.units(genes)[:, None], platform.terms(genes.mean).T @ axes
    offset_covariance = (
        platform.scatter * by_gene.T @ by_gene
        + by_line.T @ platform.line_covariance @ by_line
        + shared * classes.T @ classes / K
        + 1e-6 * np.eye(axes.shape[1])
    )
    found = fit_mixture(apart @ axes, classes, offset_covariance)

    # Fisher's rule, made cautious because the mixture may have found the wrong classes.
    contrasts = found.means - found.means.mean(axis=0)
    doubt = (CAUTION - 1) * found.covariance + SHARED_OFFSET**2 * contrasts.T @ contrasts / K
    weights = np.linalg.solve(found.covariance + differs * doubt, contrasts.T).T  # (K, d)
    intercept = np.log(found.mix) - np.vecdot(weights, found.means - contrasts / 2)
    stretch = max(float((contrasts * classes).sum() / (classes**2).sum()), LEAST_STRETCH)
    temper, stretch = TEMPER**differs, stretch * platform.spread
    return _Classes(temper * weights @ axes.T, temper * intercept, found.memberships, stretch)


def _classless(genes: Described, classes: _Classes) -> Host:
    """(n, m) the values less what each sample's class adds to them."""
    return genes.values - classes.stretch * classes.memberships @ genes.contrasts


def _moved(
    rule: Linear,
    genes: Described,
    platform: Platform,
    classes: _Classes,
    levels: Host,
    share: float,
) -> Linear:
    """The site's rule, centred at `levels`. For the share that it lacks, the old rule stands in."""
    measured = genes.seen > 0
    old_intercept = rule.intercept + rule.coef @ ((genes.mean - rule.centre) * measured)
    coef = share * classes.coef + (1 - share) * rule.coef / platform.spread
    intercept = share * classes.intercept + (1 - share) * old_intercept
    intercept += coef @ (levels - platform.on_line(genes.mean))
    return replace(rule, centre=levels, coef=coef, intercept=intercept)


def _reference(
    old: Reference, genes: Described, platform: Platform, classes: _Classes, share: float
) -> Reference:
    """A check that measures samples against the site's own classes and deviations."""
    classless = _classless(genes, classes)
    levels, doubt = platform.levels(genes, classless, share)
    contrasts = (share * classes.stretch + (1 - share) * platform.spread) * genes.contrasts
    known = ~np.isnan(classless) & (genes.seen >= SMALLEST_CLASS)
    seen, residuals = known.sum(axis=0), np.where(known, classless - levels, 0)
    # The training deviation counts as a few samples, which matters only in a small cohort.
    squares = residuals**2 * seen / np.maximum(seen - 1, 1)
    totals = squares.sum(axis=0) + FULL / 2 * (platform.spread * genes.deviation) ** 2
    floor = doubt + FLOOR * (contrasts**2).mean(axis=0)
    deviation = rounded(np.sqrt(totals / (seen + FULL / 2) + floor))

    # Each sample's distance is the one that it would have had if it had been left out.
    without = (totals - squares) / (seen - 1 + FULL / 2) + floor
    counts = np.maximum(known.sum(axis=1), 1)
    distances = np.sqrt((squares / without).sum(axis=1) / counts)
    typical, share = np.median(distances), share * known.any()
    # A `Reference` widens its margin for absent genes, which these distances lack already.
    margin = MARGIN * 1.48 * np.median(np.abs(distances - typical))
    margin *= np.sqrt(np.median(counts) / len(levels))
    level_sd = ((residuals / deviation).sum(axis=1) / counts).std()
    mean = levels + classes.memberships.mean(axis=0) @ contrasts
    return Reference(
        old.genes,
        deviation,
        (mean / deviation).round(1),
        ((levels + contrasts) / deviation).round(1),
        float(share * typical + (1 - share) * old.distance),
        float(max(share * margin, (1 - share / 2) * old.margin)),
        float(max(level_sd, old.level_sd)),
    )
