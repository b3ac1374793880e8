"""Is a sample like the training samples, and on their scale?"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from shrinkda._backend import Host
from shrinkda._maths.profile import Portrait

UNUSUAL = 2.5  # standard deviations above the usual distance

# Biology moves some genes up and others down, while another scale moves them all. The fewer the
# genes, the less that shows, so each limit grows by FEW / m.
FEW = 32
SHIFT = 1.5  # deviations, beyond the training samples' own differences in level
WIDER, NARROWER = 4, 10  # times the training samples' spread from gene to gene


def rounded(values: Host, digits: int = 3) -> Host:
    """Values that are not negative, with a few significant digits, to keep the file small."""
    return np.array([float(f"{value:.{digits}g}") for value in values.tolist()])


@dataclass(frozen=True)
class Reference:
    """The training classes on some genes. `mean` and `centroids` are in units of `deviation`."""

    genes: pd.Index
    deviation: Host  # (m,)
    mean: Host  # (m,)
    centroids: Host  # (·, m)
    distance: float
    distance_sd: float
    level_sd: float

    @classmethod
    def of(cls, portrait: Portrait, names: pd.Index, usable: Host, optimism: float) -> Self:
        """From the `usable` genes of a portrait, whose squared distances are `optimism` too low."""
        deviation = rounded(portrait.deviation[usable])
        # Rounded, so that a small class cannot be worked out from the mean and the other classes.
        mean, centroids = (
            (values[..., usable] / deviation).round(1)
            for values in (portrait.mean, portrait.centroids)
        )
        factor = float(np.sqrt(1 + optimism))
        spread = portrait.distance * factor, portrait.distance_sd * factor, portrait.level_sd
        return cls(names[usable], deviation, mean, centroids, *spread)

    @classmethod
    def load(cls, fields: dict[str, Any]) -> Self:
        m = len(fields["genes"])
        shapes = {"deviation": (m,), "mean": (m,), "centroids": (-1, m)}
        arrays = {key: np.array(fields[key], float).reshape(shape) for key, shape in shapes.items()}
        return cls(**fields | arrays | {"genes": pd.Index(fields["genes"])})

    def _nearest(self, values: Host) -> tuple[Host, Host, Host]:
        """Each sample's nearest class, sum of squared residuals, and count of observed genes."""
        seen = ~np.isnan(values)
        z = np.where(seen, values / self.deviation - self.mean, 0.0).clip(-1e100, 1e100)
        centroids = self.centroids - self.mean
        squares = seen @ (centroids**2).T - 2 * z @ centroids.T
        total = squares.min(axis=1) + np.vecdot(z, z)
        return squares.argmin(axis=1), np.maximum(total, 0), seen.sum(axis=1)

    def distances(self, values: Host) -> Host:
        """(n,) the distance from the nearest class, as a multiple of the limit for `unknown`."""
        _, total, count = self._nearest(values)
        count = np.maximum(count, 1)
        limit = self.distance + UNUSUAL * self.distance_sd * np.sqrt(len(self.genes) / count)
        return np.sqrt(total / count) / np.maximum(limit, 1)

    def faults(self, values: Host, n: int) -> Host:
        """(samples,) the key in REASONS of what is plainly wrong with each sample's scale, or "".

        One odd sample proves less than `n` that agree, so the limits narrow as `n` grows.
        """
        nearest, _, count = self._nearest(values)
        faults = np.full(len(values), "", dtype=object)
        judged = count > 0
        values, nearest, count = values[judged], nearest[judged], count[judged]
        seen, few = ~np.isnan(values), FEW / count
        residuals = np.sort(values / self.deviation - self.centroids[nearest], axis=1)  # NaN last
        level = residuals[np.arange(len(values)), count // 2]
        most = SHIFT + few + self.level_sd * (2 + 6 / np.sqrt(n))

        # Variances from gene to gene: of each sample, and of each class over the sample's genes.
        centroids, shares = self.centroids * self.deviation, seen / count[:, None]
        origin = centroids.mean()
        between = shares @ ((centroids - origin) ** 2).T - (shares @ (centroids - origin).T) ** 2
        with np.errstate(over="ignore", invalid="ignore"):
            variance = np.var(values, axis=1, where=seen)
        widest = (between.max(axis=1) + shares @ self.deviation**2) * (WIDER + few + 4 / n) ** 2
        narrowest = between.min(axis=1) / (NARROWER * (1 + few)) ** 2
        negatives = (seen & (self.centroids[nearest] < 0)).sum(axis=1)
        tests = {
            "narrow": (count >= 8) & (variance > 0) & (variance < narrowest),
            "wide": variance > widest,
            "positive": (negatives >= FEW / 2) & ~(values < 0).any(axis=1),
            "high": level > most,
            "low": level < -most,
        }
        faults[judged] = np.select(list(tests.values()), list(tests), "")
        return faults


REASONS = {
    "narrow": "its values differ far less from gene to gene, as if they had been logged or rescaled",
    "wide": "its values differ far more from gene to gene, as if they were unlogged or rescaled",
    "positive": "it has no negative values where they had many, as if it were unlogged or shifted",
    "high": "most genes are far too high, as if they were shifted, unlogged or logged otherwise",
    "low": "most genes are far too low, as if they were shifted, centred or logged otherwise",
}
