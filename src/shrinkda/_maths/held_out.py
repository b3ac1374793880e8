"""The scores of held-out samples at every cell of a grid, and their losses."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkda._backend import Array, Host, place_of, to_numpy
from shrinkda._maths.blocks import Workspace
from shrinkda._maths.calibration import calibrate, fit_factor, log_losses
from shrinkda._maths.folds import Splits
from shrinkda._maths.rule import LinearRule
from shrinkda._maths.source import pick


@dataclass(frozen=True)
class Calibration:
    """A calibrated score is factor × evidence + offset; evidence is a score less its log prior."""

    factor: float
    offset: Host  # (K,)

    def applied(self, rule: LinearRule, priors: Host) -> LinearRule:
        """The calibrated form of a rule whose intercept holds the logs of `priors`."""
        shift = place_of(rule.coef).array(self.offset - self.factor * np.log(priors))
        intercept = self.factor * rule.intercept + shift
        return replace(rule, coef=self.factor * rule.coef, intercept=intercept)


class HeldOut:
    """Filled fold by fold. The N predictions are in fold order, and a sample may recur.

    The scores hold the logs of `priors`.
    """

    def __init__(
        self, work: Workspace, y: Host, splits: Splits, n_cells: int, priors: Host
    ) -> None:
        self.work, self.priors, K = work, priors, len(priors)
        self._valid = splits.test >= 0
        self._starts = np.append(0, np.cumsum(self._valid.sum(axis=1)))
        self.samples = splits.test[self._valid]  # (N,)
        self.truth = y[self.samples]
        self.n_classes, self.n_cells = K, n_cells
        self.n_distinct = int(np.count_nonzero(np.bincount(self.samples)))
        work.require(
            K * n_cells * len(self.samples) * work.place.itemsize,
            f"The scores of {len(self.samples):,} held-out samples at {n_cells:,} grid cells",
            "Use a smaller grid or fewer repeats",
        )
        self.scores = work.place.empty(K, n_cells, len(self.samples))

    def put(self, first_fold: int, scores: Array) -> None:
        """Store (F, C, K, m) scores of consecutive folds, without their padding."""
        xp, (F, C, K, m) = self.work.xp, scores.shape
        flat = xp.reshape(xp.permute_dims(scores, (2, 1, 0, 3)), (K, C, F * m))
        valid = self._valid[first_fold : first_fold + F]
        at = slice(int(self._starts[first_fold]), int(self._starts[first_fold + F]))
        self.scores[..., at] = flat if valid.all() else pick(flat, np.flatnonzero(valid))

    def _blocks(self, n_cells: int) -> list[slice]:
        return self.work.slices(n_cells, self.n_classes * len(self.samples), fine=4)

    def mistakes(self) -> Host:
        """(C, N) whether each prediction is wrong."""
        xp, truth = self.work.xp, self.work.place.index(self.truth)

        def kernel(cells: slice) -> Array:
            return xp.argmax(self.scores[:, cells, :], axis=0) != truth

        return to_numpy(self.work.join(kernel, self._blocks(self.n_cells), axis=0))

    def evidence(self, cells: Host) -> Array:
        """(K, c, N) some cells' scores, less the log priors."""
        log_priors = self.work.place.array(np.log(self.priors)[:, None, None])
        return pick(self.scores, cells, axis=1) - log_priors

    def _is_truth(self) -> Array:
        place = self.work.place
        return place.array(self.truth == np.arange(self.n_classes)[:, None, None], place.xp.bool)

    def log_losses(self, cells: Host, estimated: Host) -> Host:
        """(c, N) some cells' log losses under the `estimated` priors, each at its best scale."""
        truth, log_priors = self._is_truth(), self.work.place.array(np.log(estimated))

        def kernel(at: slice) -> Array:
            scores = self.evidence(cells[at]) + log_priors[:, None, None]
            factor = fit_factor(scores, 1.0, truth, self.n_distinct)
            return log_losses(scores * factor[:, None], truth)

        return to_numpy(self.work.join(kernel, self._blocks(len(cells)), axis=0)).astype(float)

    def best_calibrated(
        self, cells: Host, estimated: Host, wanted: Host, *, full_priors: bool = False
    ) -> tuple[int, Calibration]:
        """The cell with the least log loss, and its calibration for use under `wanted` priors."""
        truth, priors = self._is_truth(), self.work.place.array(estimated[:, None, None])

        def kernel(at: slice) -> Array:
            evidence = self.evidence(cells[at])
            found = calibrate(evidence, priors, truth, self.n_distinct, full_priors=full_priors)
            return self.work.xp.stack(found)

        found = to_numpy(self.work.join(kernel, self._blocks(len(cells)), axis=1)).astype(float)
        best = int(np.argmin(found[2].round(6)))
        factor, weight = found[:2, best].tolist()
        offset = weight * np.log(estimated) + np.log(wanted / estimated)
        return int(cells[best]), Calibration(factor, offset)
