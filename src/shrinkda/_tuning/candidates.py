"""Which genes a row must keep, and which it may not choose."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkda._array import Host, namespace, place_of, to_numpy
from shrinkda._array.tiling import Tiling
from shrinkda._data.operator import Data
from shrinkda._data.source import Source
from shrinkda._data.storage import open_data
from shrinkda._folds.design import Design
from shrinkda._folds.plan import Plan
from shrinkda._model.normaliser import dense_on_host
from shrinkda._model.profile import evenly
from shrinkda._stats.moments import class_moments
from shrinkda._stats.training import Training

# The least count that measures a gene, and the share of some class that must have more than that.
IN_BULK = (3, 0.5)
IN_CELLS = (1, 0.05)  # A single cell misses most of the genes that it expresses.
LOOKED_AT = 16  # samples, to tell what kind of values X has


@dataclass(frozen=True)
class Detection:
    """Where counts are high enough to measure a gene."""

    detected: Data  # 1 or 0 for each sample and gene
    share: float

    @classmethod
    def of(cls, source: Source, tiling: Tiling) -> "Detection | None":
        """None unless the values are counts, or expected counts, of which some are low."""
        seen = dense_on_host(source.read(evenly(source.shape[0], LOOKED_AT)))
        seen = seen[np.isfinite(seen)]
        counts = seen[seen > 0]
        if not counts.size or np.mean(counts % 1 == 0) <= 0.5 or not 0 <= seen.min() < IN_BULK[0]:
            return None
        least, share = IN_CELLS if np.median(counts) < IN_BULK[0] else IN_BULK
        values = source.values if source.whole else source.read()
        if source.sparse:
            enough = (values >= least).astype(np.uint8)
        else:
            with place_of(values).current():
                enough = namespace(values).astype(values >= least, namespace(values).uint8)
        return cls(open_data(Source(enough), tiling), share)

    def rare(self, plan: Plan) -> Host:
        """(R, p) the genes that none of a row's classes measures."""
        data, plain = self.detected, replace(plan, samples=replace(plan.samples, nuisance=None))
        moments = class_moments(data, Design.of(plain, data.place))
        best = data.centre + moments.baseline[:, 0, :] + data.xp.max(moments.contrasts, axis=1)
        return to_numpy(best <= self.share + 1e-5)


@dataclass(frozen=True)
class Candidates:
    """The masks are (1, p), or (P, p) if each parent has its own genes."""

    included: Host | None = None
    excluded: Host | None = None
    detection: Detection | None = None

    def without(self, genes: Host, p: int) -> "Candidates":
        """With some more of the p genes excluded, unless they are included."""
        if (more := mask_of(genes, p)) is None:
            return self
        return replace(self, excluded=_excluding(more, self.included, self.excluded))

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
        if self.detection is not None:
            excluded = _excluding(self.detection.rare(training.design.plan), included, excluded)
        return training.restricted(included, excluded)


def mask_of(genes: Host, p: int) -> Host | None:
    """(1, p) true at some positions, or None if there are none."""
    return np.bincount(genes, minlength=p)[None, :] > 0 if len(genes) else None


def _excluding(more: Host, included: Host | None, excluded: Host | None) -> Host:
    more = more if included is None else more & ~included
    return more if excluded is None else more | excluded
