"""The sizes through which the elimination in `panel.py` steps."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shrinkda._array import Host
from shrinkda._array.rows import Rows

SHORTLIST = 1000  # genes that pass the first, gene-by-gene ranking
N_SIZES = 15  # panels to try by default
SMALLEST = 4  # genes in the last of them
STEP = 1.5  # A step divides the panel by at most this.


@dataclass(frozen=True)
class Ladder(Rows):
    """Rows differ if they have few varying genes. Shorter lists end in repeats of their last."""

    asked: Host  # (R, T) the grid's sizes
    n_genes: Host  # (R, T) the same, but at most the shortlist; 0 for padding
    steps: Host  # (R, S) all sizes that are fitted, in falling order

    def step_of(self, sizes: Host) -> Host:
        """(R, ·) the step at which each row's panel has each of (R, ·) sizes."""
        return np.argmax(self.steps[:, None, :] == sizes[..., None], axis=2)


@dataclass(frozen=True)
class PanelSizes:
    given: tuple[int, ...] | None = None
    max_genes: int | None = None
    listed: int = SHORTLIST

    @property
    def count(self) -> int:
        return N_SIZES if self.given is None else len(self.given)

    def shortlist(self, p: int) -> int:
        return min(max([self.listed, *(self.given or ())]), p)

    def ladder(self, n_varying: Host, included: Host | None) -> Ladder:
        forced = 0 if included is None else int(included.sum(axis=1).max())
        rows = [
            _sizes(self, max(self.shortlist(count), forced), forced) for count in n_varying.tolist()
        ]
        asked, steps = map(_padded, zip(*rows, strict=True))
        real = np.arange(asked.shape[1]) < np.array([[len(row[0])] for row in rows])
        return Ladder(asked, np.minimum(asked, steps[:, :1]) * real, steps)


@functools.lru_cache(maxsize=1024)
def _sizes(sizes: PanelSizes, shortlist: int, forced: int) -> tuple[list[int], list[int]]:
    """The sizes to try, and those with enough steps between them."""
    least = max(forced, min(SMALLEST, shortlist, sizes.max_genes or SMALLEST))
    asked = list(sizes.given or _falling(shortlist, least, N_SIZES))
    marks = sorted({shortlist, *(min(size, shortlist) for size in asked)}, reverse=True)
    steps = set(marks)
    for high, low in itertools.pairwise(marks):
        # Sizes are rounded, so one gene or a twentieth of a step too many earns no extra step.
        count = math.ceil(math.log((high - 1) / low, STEP) - 0.05)
        steps.update(_falling(high, low, max(count, 1) + 1))
    return asked, sorted(steps, reverse=True)


def _falling(high: int, low: int, count: int) -> list[int]:
    return sorted(set(np.rint(np.geomspace(high, low, count)).astype(int).tolist()), reverse=True)


def _padded(lists: Sequence[list[int]]) -> Host:
    longest = max(map(len, lists))
    return np.array([values + values[-1:] * (longest - len(values)) for values in lists])
