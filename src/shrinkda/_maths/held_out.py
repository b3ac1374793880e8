"""The scores of held-out samples at every cell of a grid, and their losses."""

import numpy as np

from shrinkda._backend import Array, Host, to_numpy
from shrinkda._maths.blocks import Workspace
from shrinkda._maths.calibration import fit_scale, log_losses
from shrinkda._maths.folds import Splits
from shrinkda._maths.source import pick


class HeldOut:
    """Filled fold by fold. The N predictions are in fold order, and a sample may recur."""

    def __init__(self, work: Workspace, y: Host, splits: Splits, n_cells: int) -> None:
        self.work, K = work, int(y.max()) + 1
        self._valid = splits.test >= 0
        self._starts = np.append(0, np.cumsum(self._valid.sum(axis=1)))
        self.samples = splits.test[self._valid]  # (N,)
        self.truth = y[self.samples]
        self.n_classes, self.n_cells = K, n_cells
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

    def calibrated(self, cells: Host) -> tuple[Host, Host]:
        """Some cells' calibration factors (c,) and their log losses after it (c, N)."""
        place, n = self.work.place, int(np.count_nonzero(np.bincount(self.samples)))
        truth = place.array(self.truth == np.arange(self.n_classes)[:, None, None], place.xp.bool)

        def kernel(at: slice) -> tuple[Host, Host]:
            scores = pick(self.scores, cells[at], axis=1)
            scale = fit_scale(scores, truth, n)
            return to_numpy(scale), to_numpy(log_losses(scores * scale[:, None], truth))

        scales, losses = zip(*self.work.map(kernel, self._blocks(len(cells))), strict=True)
        return np.concatenate(scales, dtype=float), np.concatenate(losses, dtype=float)
