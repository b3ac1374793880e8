"""An empirical null for gene scores, local FDR and higher criticism (Strimmer 2008). Host only.

The null is a centred normal, fitted to the scores below a cutoff. The grids, the optimiser and its
tolerance are those of R's fdrtool, because gene counts depend on them.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression, minimize_scalar
from scipy.special import ndtr

from shrinkda._array import Host

EPS = 2.0**-52
MIN_GENES = 100  # fewer cannot give a null
NORMAL_IQR = 1.3489795003921634
NODES = 512
HC_SHARE = 10  # higher criticism searches the top tenth
FNDR_LIMIT = 0.8


@dataclass(frozen=True)
class Null:
    """Each gene's two-sided p-value, and the share of genes that are null."""

    p_values: Host
    share: float
    counts: Host  # whether a gene can count as a discovery: one far below the mode cannot

    def _ranks(self) -> tuple[Host, Host, Host]:
        """The distinct p-values, their empirical distribution, and each gene's place among them."""
        distinct, place, ties = np.unique(self.p_values, return_inverse=True, return_counts=True)
        return distinct, np.cumsum(ties) / len(place), place

    def higher_criticism(self) -> Host:
        u, F, place = self._ranks()
        variance = F * (1 - F) / len(place)
        variance[-1] = variance[:-1].min(initial=1.0)
        return (np.abs(F - u) / np.sqrt(variance))[place]

    def local_fdr(self) -> Host:
        """The null's share over the density, which is the slope of the least concave majorant."""
        u, F, place = self._ranks()
        F = np.maximum(self.share * u, np.minimum(F, 1 - self.share * (1 - u)))
        end = [1.0] if u[-1] < 1 else []
        x, F = np.concatenate([[0], u, end]), np.concatenate([[0], F, end])
        F[-2] = 1 - self.share * (1 - x[-2]) if len(x) > 2 else 0
        widths = np.diff(x)
        slopes = isotonic_regression(np.diff(F) / widths, weights=widths, increasing=False).x
        right = np.where(u <= EPS, 0, np.minimum(np.arange(1, len(u) + 1), len(slopes) - 1))
        return (self.share / np.maximum(slopes[right], self.share))[place]

    def n_selected(self, selection: str, scores: Host) -> int:
        """How many of the top genes the rule keeps: at least one."""
        if selection == "hc":
            top = top_genes(scores, len(scores) // HC_SHARE)
            return int(np.argmax(self.higher_criticism()[top])) + 1
        return max(1, int(np.count_nonzero((self.local_fdr() < FNDR_LIMIT) & self.counts)))


def top_genes(scores: Host, count: int) -> Host:
    """The positions of the `count` largest scores, best first, with ties in gene order."""
    rest = max(0, len(scores) - count)
    candidates = np.flatnonzero(scores >= np.partition(scores, rest)[rest])
    return candidates[np.argsort(-scores[candidates], kind="stable")[:count]]


def fit_null(first_class: Host, scores: Host, n_classes: int) -> Null | None:
    """The null of two classes' CAT scores or, for more, of the cube roots of the gene scores.

    None if there are too few genes, or too many alike, to fit one.
    """
    if len(scores) < MIN_GENES:
        return None
    z = first_class if n_classes == 2 else np.cbrt(scores)
    ordered = np.sort(z)
    if not _quantile(ordered, 0.75) > _quantile(ordered, 0.25):
        return None
    if n_classes > 2:
        mode = _mode(ordered)
        z, ordered = z - mode, ordered - mode
    sizes = np.sort(np.abs(z))
    cutoff = _cutoff(sizes, _spread(ordered))
    inside = ordered[np.abs(ordered) <= cutoff]
    if len(inside) < 2 or not (spread := _spread(inside)) > 0:
        return None
    m, squares = len(inside), inside @ inside

    def mass(sigma: float) -> float:
        return 1 - max(EPS, 2 - 2 * float(ndtr(cutoff / sigma)))

    def loss(sigma: float) -> float:
        return m * math.log(mass(sigma)) + m * math.log(sigma) + squares / (2 * sigma**2)

    bounds = (max(1e-9, spread / 1000), max(1e-9, 1000 * spread))
    sigma = minimize_scalar(loss, bounds=bounds, method="bounded", options={"xatol": EPS**0.25}).x
    share = min(1.0, m / len(z) / mass(sigma))
    return Null(_p_values(np.abs(z), sigma), share, (z > 0) | (n_classes == 2))


def _p_values(sizes: Host, sigma: float) -> Host:
    return np.maximum(EPS, 2 - 2 * ndtr(sizes / sigma))


def _quantile(ordered: Host, q: float) -> float:
    position = q * (len(ordered) - 1)
    low, high = ordered[math.floor(position)], ordered[math.ceil(position)]
    return float(low + position % 1 * (high - low))


def _spread(ordered: Host) -> float:
    return (_quantile(ordered, 0.75) - _quantile(ordered, 0.25)) / NORMAL_IQR


def _mode(ordered: Host) -> float:
    """The peak of a binned Gaussian kernel density."""
    p, low, high = len(ordered), ordered[0], ordered[-1]
    h = 0.9 * p**-0.2 * min(ordered.std(ddof=1), _spread(ordered) * NORMAL_IQR / 1.34)
    nodes, step = np.linspace(low - 7 * h, high + 7 * h, NODES, retstep=True)
    position = (ordered - nodes[0]) / step
    left = np.minimum(position.astype(int), NODES - 2)
    share = position - left
    bins = np.bincount(left, 1 - share, NODES) + np.bincount(left + 1, share, NODES)
    reach = min(NODES - 1, math.ceil(10 * h / step))
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) * step / h) ** 2)
    density = np.convolve(bins, kernel)[reach : reach + NODES]
    points = np.linspace(low - 3 * h, high + 3 * h, NODES)
    return float(points[np.argmax(np.interp(points, nodes, density))])


def _cutoff(sizes: Host, sigma: float) -> float:
    """The |z| below which few genes are not null, under a rough first null."""
    p, t = len(sizes), np.arange(19) * 0.05
    at_least = p - np.searchsorted(_p_values(sizes[::-1], sigma), t)
    share = _quantile(np.sort(np.minimum(1, at_least / (p * (1 - t)))), 0.1)

    def missed(x: float) -> float:
        below = np.searchsorted(sizes, x) / p
        return max(0.0, 1 - share * (2 * float(ndtr(x / sigma)) - 1) / below) if below else 0.0

    x = _quantile(sizes, min(0.99, share))
    while missed(0.9 * x) < missed(x):
        x *= 0.9
    return x
