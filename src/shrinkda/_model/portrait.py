"""The classes on some genes, and how the training samples lie around them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shrinkda._array import Array, Host, Place, clip, to_numpy

SMALLEST_CLASS = 3  # the mean of fewer samples is too nearly a patient's own data
FLOOR = 0.05  # the share of its total variance that is added to a gene's variance within classes


@dataclass(frozen=True)
class Portrait:
    """The classes on m genes, and how the training samples lie around them."""

    genes: Host  # (m,) positions
    mean: Host  # (m,)
    deviation: Host  # (m,) within classes, floored
    centroids: Host  # (·, m) of the classes that are large enough
    distance: float  # the mean distance of a sample from its class, had it been left out
    distance_sd: float  # for a sample that has all m genes
    level_sd: float  # of a sample's mean residual, in deviations


class Portraits:
    """Portraits, or the function that draws them when first asked.

    Most fits never make a signature, and drawing takes a tenth of a small one's time. The function
    holds some patients' values, so a pickle or a copy gets only its result.
    """

    def __init__(self, given: list[Portrait | None] | Callable[[], list[Portrait | None]]) -> None:
        self._given = given

    def drawn(self) -> list[Portrait | None]:
        if callable(given := self._given):
            self._given = given = given()
        return given

    def __reduce__(self) -> tuple[Any, ...]:
        return Portraits, (self.drawn(),)


class Block(NamedTuple):
    genes: slice  # among those of all sets
    values: Array  # (n, b) filled and centred
    seen: Array | None  # (n, b) whether each was observed, unless all were
    added: Array | None  # (n, b) by batches and covariates


def draw(
    place: Place,
    blocks: Iterable[Block],
    y: Host,
    shares: Host,
    sets: list[Host],
    centre: Host,
    left: float,
) -> list[Portrait | None]:
    """A portrait of each set of genes. Effects have left the share `left` of the freedom."""
    xp = place.xp
    n, K, genes = len(y), len(shares), np.concatenate(sets)
    in_set = np.repeat(np.eye(len(sets)), [len(part) for part in sets], axis=0)  # (m, sets)
    member, share, by_set = map(place.array, (y == np.arange(K)[:, None], shares, in_set))
    sizes, all_seen = xp.sum(member, axis=1, keepdims=True), place.zeros(n, 1) + 1
    table = place.empty(K + 1, len(genes))  # centroids less the matrix's centre, then deviations

    def kernel(piece: slice, block: Array, mask: Array | None, added: Array | None) -> Array:
        seen = all_seen if mask is None else xp.astype(mask, place.dtype)
        block = block if added is None else block - added
        # A class with hardly any observed values of a gene takes the mean of the filled ones.
        counts = member @ seen
        enough = counts >= SMALLEST_CLASS
        counts = xp.where(enough, counts, sizes)
        sums = member @ block
        means = (sums if mask is None else xp.where(enough, member @ (block * seen), sums)) / counts
        table[:K, piece] = means
        residuals = block - member.mT @ means
        residuals *= seen
        squares = residuals * residuals
        within = (all_seen.mT @ squares)[0, :] / left
        degrees = xp.sum(seen, axis=0) - xp.sum(xp.astype(enough, place.dtype), axis=0)
        variance = within / clip(degrees, 1.0, None)
        floor = FLOOR * (variance + share @ (means - share @ means) ** 2)
        usable = (floor > 0) & (degrees >= SMALLEST_CLASS - 1)
        floor = xp.where(usable, floor, math.inf)  # so that the other genes add nothing below
        table[K, piece] = deviation = xp.sqrt(variance + floor)

        # Leaving a sample out stretches its residual, and takes its square from the variance.
        stretch = member.mT @ (counts / (counts - 1))
        squares *= stretch
        others = clip(within - squares, 0.0, None)
        others /= clip(degrees - 1, 1.0, None)
        others += floor
        if added is not None:
            residuals = residuals / left**0.5 + added * seen
            squares = residuals * residuals * stretch
        squares *= stretch
        squares /= others
        counted = by_set[piece, :] * xp.astype(usable, place.dtype)[:, None]
        observed = seen @ (counted if mask is not None else xp.sum(counted, axis=0, keepdims=True))
        return xp.stack([squares @ counted, residuals @ (counted / deviation[:, None]), observed])

    sums = to_numpy(sum(kernel(*block) for block in blocks)).astype(float)
    described = to_numpy(table).astype(float)
    centroids, deviation = described[:K] + centre, described[K]
    mean, usable = shares @ centroids, (in_set.T > 0) & np.isfinite(deviation)
    return [
        Portrait(genes[j], mean[j], deviation[j], centroids[:, j], *_spread(of_set, j.sum()))
        if j.any()
        else None
        for j, of_set in zip(usable, sums.transpose(2, 0, 1), strict=True)
    ]


def _spread(sums: Host, m: int) -> tuple[float, float, float]:
    """A portrait's last three fields, from each sample's squares, residuals and count of genes."""
    squares, levels, counts = sums[:, sums[2] > 0]
    distances = np.sqrt(squares / counts)
    # A distance on fewer genes is noisier, which `Reference.distances` allows for by itself.
    variance = np.mean((distances - distances.mean()) ** 2 * counts / m)
    return float(distances.mean()), float(np.sqrt(variance)), float(np.std(levels / counts))
