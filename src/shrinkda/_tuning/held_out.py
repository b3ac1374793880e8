"""The children's evidence for their held-out samples, at every cell of each parent's grid."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from shrinkda._array import Array, Host, cached_property, to_numpy
from shrinkda._array.rows import ALL, Index, pick
from shrinkda._array.tiling import Tiling
from shrinkda._folds.plan import NestedPlan
from shrinkda._tuning import calibration

LARGE_TABLE = 1 << 24  # scores of one parent; more are kept in float32
ENOUGH = 1 << 13  # predictions; more would not change a calibration


@dataclass(frozen=True)
class HeldOut:
    """Each parent has N = F × m predictions, fold after fold. A sample may recur among them."""

    tiling: Tiling
    plan: NestedPlan
    by_fold: Array  # (K, P, C, F, m), with −∞ for a class that the fold lacked

    @classmethod
    def empty(cls, tiling: Tiling, plan: NestedPlan, n_cells: int) -> "HeldOut":
        K, (rows, m) = plan.parents.samples.n_classes, plan.children.held_out.shape
        tiling.budget.require(
            K * n_cells * rows * m * tiling.place.itemsize,
            f"The scores of {rows * m:,} held-out samples at {n_cells:,} grid cells",
            "Use a smaller grid or fewer repeats",
        )
        if K * n_cells * plan.n_folds * m > LARGE_TABLE:
            tiling = replace(tiling, place=replace(tiling.place, dtype=tiling.place.xp.float32))
        return cls(tiling, plan, tiling.place.empty(K, len(plan.parents), n_cells, plan.n_folds, m))

    def put(self, children: slice, evidence: Array) -> None:
        """Store (R, A, T, K, m) of whole parents' children, or of some of one parent's."""
        place, (K, _, C, F, m) = self.tiling.place, self.by_fold.shape
        if (lacking := self.plan.children.sizes[children] == 0).any():
            absent = np.where(lacking, -np.inf, 0)[:, None, None, :, None]
            evidence = evidence + place.array(absent, evidence.dtype)
        if evidence.dtype != place.dtype:  # Only the gaps count, and they survive the rounding.
            evidence = place.array(evidence - place.xp.max(evidence, axis=3, keepdims=True))
        (parent, fold), count = divmod(children.start, F), evidence.shape[0]
        P, F = max(1, count // F), min(count, F)
        by_parent = place.xp.permute_dims(
            place.xp.reshape(evidence, (P, F, C, K, m)), (3, 0, 2, 1, 4)
        )
        self.by_fold[:, parent : parent + P, :, fold : fold + F, :] = by_parent

    @property
    def evidence(self) -> Array:
        """(K, P, C, N)."""
        return self.tiling.place.xp.reshape(self.by_fold, (*self.by_fold.shape[:3], -1))

    @cached_property
    def samples(self) -> Host:
        """(P, N) positions, with −1 for padding."""
        return self.plan.children.held_out.reshape(len(self.plan.parents), -1)

    @cached_property
    def labels(self) -> Host:
        """(P, N)."""
        return np.take_along_axis(self.plan.parents.labels, self.samples, axis=1)

    @cached_property
    def weights(self) -> Host:
        """(P, N), with 0 for padding."""
        given = self.plan.parents.samples.weights
        return (self.samples >= 0) * (1.0 if given is None else given[self.samples])

    @cached_property
    def truth(self) -> calibration.Truth:
        place, (P, n) = self.tiling.place, self.plan.parents.train.shape
        distinct = np.zeros((P, n + 1))
        np.put_along_axis(distinct, self.samples, self.weights, axis=1)
        is_class = self.labels == np.arange(self.by_fold.shape[0])[:, None, None]
        return calibration.Truth(
            place.array(is_class[:, :, None, :], place.xp.bool),
            place.array(self.weights[:, None, :]),
            place.array(distinct.sum(axis=1, keepdims=True)),
            weighted=self.plan.parents.samples.weights is not None,
        )

    @cached_property
    def _some(self) -> Index:
        """The predictions to calibrate on."""
        if (N := self.samples.shape[1]) <= 2 * ENOUGH:
            return ALL
        return np.sort(np.random.default_rng(0).choice(N, ENOUGH, replace=False))

    def _by_cell(self, kernel: Callable[[Array], Array], evidence: Array, axis: int) -> Host:
        K, P, C, N = evidence.shape
        blocks = self.tiling.even(C, self.tiling.block // (3 * K * P * N), K * P * N)
        return to_numpy(self.tiling.join(lambda at: kernel(evidence[:, :, at, :]), blocks, axis))

    def _by_class(self, values: Host) -> Array:
        return self.tiling.place.array(values.T[..., None, None])

    def mistakes(self, priors: Host) -> Host:
        """(P, C, N) whether each prediction is wrong, under (P, K) priors."""
        place, log_priors = self.tiling.place, self._by_class(np.log(priors))
        xp, (K, _, _, _), is_class = place.xp, self.evidence.shape, self.truth.is_class
        later = place.array(np.arange(K)[:, None, None, None] > self.labels[:, None, :], xp.bool)

        def kernel(evidence: Array) -> Array:
            # A tie goes to the first class. This says what argmax would, several times as fast.
            scores = evidence + log_priors
            best = scores == xp.max(scores, axis=0)
            return xp.any((best != is_class) & ~later, axis=0)

        return self._by_cell(kernel, self.evidence, axis=1)

    def log_losses(self, priors: Host) -> Host:
        """(P, C, N) the log losses under (P, K) priors, with each cell at its own best factor."""
        log_priors, truth = self._by_class(np.log(priors)), self.truth
        some = truth.of(self._some)

        def kernel(evidence: Array) -> Array:
            scores = evidence + log_priors
            scores *= calibration.fit_factor(pick(scores, self._some), 1.0, some)[..., None]
            return calibration.log_losses(scores, truth)

        return self._by_cell(kernel, self.evidence, axis=1).astype(float)

    def at(self, cells: Host) -> Array:
        """(K, P, c, N) the evidence at each parent's own (P, c) cells."""
        xp, (K, P, C, N) = self.tiling.place.xp, self.evidence.shape
        lines = (np.arange(P)[:, None] * C + cells).ravel()
        return xp.reshape(pick(xp.reshape(self.evidence, (K, P * C, N)), lines, 1), (K, P, -1, N))

    def calibrated(self, cells: Host, priors: Host, full_priors: Host) -> Host:
        """(3, P, c) what `calibration.calibrate` gives for each parent's (P, c) cells."""
        place, truth, by_class = (
            self.tiling.place,
            self.truth.of(self._some),
            self._by_class(priors),
        )
        insist = place.array(full_priors[:, None], place.xp.bool)

        def kernel(evidence: Array) -> Array:
            return place.xp.stack(calibration.calibrate(evidence, by_class, truth, insist))

        return self._by_cell(kernel, pick(self.at(cells), self._some), axis=2).astype(float)
