"""What a method is given: some rows' data, design and moments."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from shrinkda._array import Array, Host
from shrinkda._array.rows import ALL, Index, Rows, pick
from shrinkda._data.distances import Distances
from shrinkda._data.operator import Data
from shrinkda._data.samples import Baseline, Samples
from shrinkda._folds.design import Design
from shrinkda._stats.moments import Moments, class_moments

WEAKEST_RIDGE = 0.005


@dataclass(frozen=True)
class Training(Rows):
    data: Data
    design: Design
    moments: Moments
    included: Host | None = None  # (R, p) true for the genes that a row must keep
    excluded: Host | None = None  # (R, p) true for those that the moments show as constant

    @classmethod
    def of(cls, data: Data, design: Design, parent: Host | None = None) -> "Training":
        return cls(data, design, class_moments(data, design, parent))

    @property
    def n_rows(self) -> int:
        return len(self.design.plan)

    @property
    def can_widen(self) -> bool:
        """Whether it is in float32 on a device that has float64."""
        return bool(self.data.place.dtype != self.data.place.wide)

    def widened(self) -> "Training":
        """The same rows in float64."""
        data = self.data.widened
        wide = Training.of(data, replace(self.design, place=data.place))
        return wide.restricted(self.included, self.excluded)

    def restricted(self, included: Host | None, excluded: Host | None) -> "Training":
        moments = self.moments
        if excluded is not None:
            allowed = self.data.place.array(~excluded)
            moments = replace(
                moments, deviation=moments.deviation * allowed, total=moments.total * allowed
            )
        return Training(self.data, self.design, moments, included, excluded)

    def precise_for_ridge(self, alphas: Host) -> "Training":
        """In float64, if the ridge 1 − α could be lost in float32's rounding of αS."""
        return self.widened() if self.can_widen and 1 - alphas.max() < WEAKEST_RIDGE else self

    def select(self, genes: Host) -> "Training":
        """The same rows, each with its own (R, g) genes. Position −1 is padding."""
        return Training(self.data.select(genes), self.design, self.moments.select(genes))

    def distances_from(self, k: int) -> "Training":
        """The same rows, on each value's distance from the row's mean of class k."""
        if self.design.nuisance is not None:
            raise ValueError("hetero cannot be combined with batch or covariates.")
        origin = self.moments.baseline[:, 0, :] + self.moments.contrasts[:, k, :]
        distances = Training.of(Distances.of(self.data, origin), self.design)
        return distances.restricted(self.included, self.excluded)

    def holding_out(self, samples: Host) -> "Training":
        """The same rows, to be tested on other (R, m) samples."""
        plan = replace(self.design.plan, held_out=samples)
        return replace(self, design=replace(self.design, plan=plan))

    def for_held_out(
        self, use: Callable[[slice, Samples], None], scale: Array, copies: int
    ) -> None:
        """Call `use` on each strip of the held-out samples, with room for so many copies of it."""
        samples = self.design.held_out

        def kernel(some: slice) -> None:
            use(some, self.holding_out(samples[:, some]).held_out(ALL, scale))

        strips = self.data.blocks(samples.shape[1], copies * self.n_rows * self.data.p)
        self.data.tiling.map(kernel, strips)

    def held_out(self, genes: Index, scale: Array | None = None) -> Samples:
        """Each row's held-out samples, less its training mean, times an (R, p) scale."""
        baseline = Baseline(pick(self.moments.baseline, genes), self.design.held_out_columns)
        scale = None if scale is None else pick(scale, genes)
        return self.data.samples(self.design.held_out, genes, baseline, scale)
