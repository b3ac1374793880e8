"""Is a sample like the training samples, and on their scale?"""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from shrinkda._array import Host
from shrinkda._model.portrait import Portrait
from shrinkda._model.profile import evenly
from shrinkda.signature.genes import Genes
from shrinkda.signature.training import load_genes, rounded

INSPECTED = 256  # samples of a cohort that the scale check looks at
REASONS = {
    "narrow": "the values differ far too little from gene to gene, as if logged or rescaled",
    "wide": "the values differ far too much from gene to gene, as if unlogged or rescaled",
    "positive": "no value is negative where many should be, as if unlogged or shifted",
    "high": "most genes are far too high, as if shifted, unlogged or logged to another base",
    "low": "most genes are far too low, as if shifted, centred or logged to another base",
}


@dataclass(frozen=True)
class Reference:
    """The training classes on some genes. `mean` and `centroids` are in units of `deviation`."""

    genes: pd.Index
    deviation: Host  # (m,)
    mean: Host  # (m,)
    centroids: Host  # (·, m)
    distance: float  # of a typical new sample from its class
    margin: float  # beyond that, at which a sample is unknown
    level_sd: float

    @classmethod
    def of(
        cls, portrait: Portrait | None, names: pd.Index, usable: Host, sds: float, optimism: float
    ) -> Self | None:
        """From the `usable` genes of a portrait, if it has any.

        The margin is `sds` standard deviations, and the portrait's squared distances are taken to
        be too low by the share `optimism`.
        """
        if portrait is None or not (keep := usable[portrait.genes]).any():
            return None
        deviation = rounded(portrait.deviation[keep])
        # Rounded, so that a small class cannot be worked out from the mean and the other classes.
        mean, centroids = (
            (values[..., keep] / deviation).round(1)
            for values in (portrait.mean, portrait.centroids)
        )
        factor = (1 + optimism) ** 0.5
        limits = portrait.distance * factor, sds * portrait.distance_sd * factor, portrait.level_sd
        return cls(names[portrait.genes[keep]], deviation, mean, centroids, *limits)

    @classmethod
    def load(cls, fields: dict[str, Any] | None) -> Self | None:
        if fields is None:
            return None
        m = len(fields["genes"])
        shapes = {"deviation": (m,), "mean": (m,), "centroids": (-1, m)}
        arrays = {key: np.array(fields[key], float).reshape(shape) for key, shape in shapes.items()}
        return cls(**{**fields, **arrays, "genes": load_genes(fields["genes"])})

    @property
    def centre(self) -> Host:
        return self.mean * self.deviation

    def _squares(self, values: Host, seen: Host) -> Host:
        """(n, ·) each sample's sum of squared residuals from each centroid."""
        z, centroids = values / self.deviation - self.mean, self.centroids - self.mean
        z[~seen] = 0
        return np.vecdot(z, z)[:, None] - 2 * z @ centroids.T + seen @ (centroids**2).T

    @np.errstate(over="ignore")
    def distances(self, values: Host) -> Host:
        """(n,) the distance from the nearest class, as a multiple of the limit for `unknown`."""
        seen = ~np.isnan(values)
        count = np.maximum(seen.sum(axis=1), 1)
        distance = np.sqrt(np.maximum(self._squares(values, seen).min(axis=1), 0) / count)
        return distance / np.maximum(
            self.distance + self.margin * np.sqrt(len(self.genes) / count), 1
        )

    @np.errstate(over="ignore")
    def faults(self, values: Host, n: int) -> Host:
        """The key in REASONS of what is plainly wrong with each sample's scale, or "".

        Biology moves some genes up and others down, while another scale moves them all. Few genes
        or few samples can agree by chance, so the limits widen as either count falls; `n` is the
        number of samples that vote.
        """
        seen = ~np.isnan(values)
        count = np.maximum(seen.sum(axis=1), 1)
        few, shares = np.minimum((28 / count) ** 1.5, 40), seen / count[:, None]
        nearest = self.centroids[self._squares(values, seen).argmin(axis=1)]
        residuals = np.sort(values / self.deviation - nearest, axis=1)  # NaN comes last
        level = residuals[np.arange(len(values)), count // 2]
        shift = 1 + few + self.level_sd * (2 + 4 / np.sqrt(n))

        # Variances from gene to gene: of each sample, and of each class over the sample's genes.
        filled = np.where(seen, values, 0.0)
        variance = np.vecdot(shares, (filled - np.vecdot(shares, filled)[:, None]) ** 2)
        centroids = self.centroids * self.deviation - self.centre.mean()
        between = shares @ (centroids**2).T - (shares @ centroids.T) ** 2
        widest = (between.max(axis=1) + shares @ self.deviation**2) * (5 + few + 1 / n) ** 2
        narrowest = between.min(axis=1) / (10 * (1 + few)) ** 2
        varied = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)

        # A gene counts up to three times, the surer it is to be negative.
        negatives = np.vecdot(seen & (nearest < 0), 1 + np.minimum(-nearest, 2))
        tests = {
            "narrow": varied & (count >= 8) & (variance < narrowest),
            "wide": varied & (variance > widest),
            "positive": (negatives >= 48) & ~(values < 0).any(axis=1),
            "high": level > shift,
            "low": level < -shift,
        }
        return np.select(list(tests.values()), list(tests), "")


def inspect_scale(
    checks: dict[str, tuple[Reference, Genes]], n: int, advice: str
) -> dict[int, str]:
    """Refuse a cohort that is mostly on another scale; else give the reason for each odd sample."""
    rows = evenly(n, INSPECTED)
    values = {key: genes.read(rows) for key, (_, genes) in checks.items()}
    counts = Counter({key: (~np.isnan(block)).sum() // len(rows) for key, block in values.items()})
    # The background's genes were not chosen to differ between classes, so they judge if they can.
    key = "background" if counts["background"] >= max(min(counts["own"], 64), 1) else "own"
    if not counts[key]:
        return {}
    reference, block = checks[key][0], values[key]
    found = Counter(fault for fault in reference.faults(block, len(rows)).tolist() if fault)
    if not found:
        return {}
    fault = found.most_common(1)[0][0]
    # Only the rule's own genes decide a call, so the background's scale does no harm if they look
    # right. Logged intensities are the exception: beside raw ones they are all nearly zero, and so
    # can pass for a class in which the rule's genes are switched off.
    harmless = (
        fault != "narrow"
        and counts["own"] >= 16
        and (checks["own"][0].distances(values["own"]) > 1).mean() < 0.25
    )
    if found.total() > len(rows) / 2 and not harmless:
        raise ValueError(
            f"X is on another scale than the training data: {REASONS[fault]} (median "
            f"{np.nanmedian(block):.3g}, against {np.median(reference.centre):.3g}). {advice}"
        )
    alone = zip(rows.tolist(), reference.faults(block, 1).tolist(), strict=True)
    return {row: REASONS[fault] for row, fault in alone if fault}
