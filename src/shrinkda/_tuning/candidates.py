"""Which genes a row must keep, and which it may not choose."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkda._array import Host, to_numpy
from shrinkda._data.operator import Data
from shrinkda._folds.design import Design
from shrinkda._stats.moments import class_moments
from shrinkda._stats.training import Training

DETECTED = 0.5  # A gene is measurable if more than this share of some class has a count of it.
# Single cells miss most of the genes that they express, so less is asked of mostly empty data.
MOSTLY_EMPTY, DETECTED_IN_CELLS = 0.25, 0.05


@dataclass(frozen=True)
class Candidates:
    """The masks are (1, p), or (P, p) if each parent has its own genes."""

    included: Host | None = None
    excluded: Host | None = None
    detected: Data | None = None  # 1 where a count is above 0, if the data came from counts

    def select(self, genes: Host) -> "Candidates":
        """For each parent's own (P, g) genes."""
        included, excluded = (
            None if mask is None else mask[0, genes] & (genes >= 0)
            for mask in (self.included, self.excluded)
        )
        return Candidates(included, excluded)

    def applied(self, training: Training, parent: Host) -> Training:
        """The same rows, for which a gene that they may not choose is a constant one."""
        included, excluded = (
            None if mask is None else mask[parent % len(mask)]
            for mask in (self.included, self.excluded)
        )
        if self.detected is not None:
            rare = _rare(self.detected, training.design)
            rare = rare if included is None else rare & ~included
            excluded = rare if excluded is None else excluded | rare
        return training.restricted(included, excluded)


def _rare(detected: Data, design: Design) -> Host:
    """(R, p) the genes that no class has enough counts of."""
    plan = design.plan
    plain = Design(replace(plan, samples=replace(plan.samples, nuisance=None)), detected.place)
    moments, xp = class_moments(detected, plain), detected.xp
    overall = moments.baseline[:, 0, :] + detected.centre
    best = to_numpy(overall + xp.max(moments.contrasts, axis=1))
    filled = to_numpy(xp.mean(overall, axis=1))[:, None]
    return best <= np.where(filled < MOSTLY_EMPTY, DETECTED_IN_CELLS, DETECTED) + 1e-6
