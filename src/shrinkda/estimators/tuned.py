"""What the estimators with inner folds report."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkda._array import Host, Place, to_numpy
from shrinkda._model.rule import softmax
from shrinkda._tuning.choice import Losses, repeats
from shrinkda._tuning.search import Found
from shrinkda.estimators.base import LinearClassifier


class CalibratedClassifier(LinearClassifier):
    def _attributes(self, found: Found, home: Place) -> dict[str, Any]:
        return super()._attributes(found, home) | {"calibration_": float(found.choice.factor[0])}


class TunedClassifier(CalibratedClassifier):
    """Chooses a cell of a grid by cross-validation, then keeps the fit on all samples."""

    scoring: str
    n_repeats: int | None
    _frequency: Host
    _held_out: tuple[Host, Host, Host]  # samples (N,), their classes, and their scores (N, K)

    def _attributes(self, found: Found, home: Place) -> dict[str, Any]:
        held_out, choice, grid = found.held_out, found.choice, found.grid
        assert held_out is not None and choice.losses is not None
        (_, A, T), cell = grid.thresholds.shape, int(choice.cell[0])
        alphas, thresholds = np.repeat(found.method.alphas, T), grid.thresholds.ravel()
        tuned_mistakes = self.scoring != "log_loss"
        wrong = (
            choice.losses.values if tuned_mistakes else held_out.mistakes(found.inherited.priors)
        )
        real = held_out.samples[0] >= 0
        results = {
            "alpha": alphas,
            "threshold": thresholds,
            "n_genes": grid.n_genes.ravel(),
            "errors": np.count_nonzero(wrong[0] & real, axis=1),
            "error": Losses.of(wrong, held_out).mean()[0],
            "balanced_error": Losses.of(wrong, held_out, balanced=True).mean()[0],
            "score": choice.losses.mean()[0],
            "standard_error": choice.losses.standard_error()[0],
            "best": choice.best[0],
        }
        pairs = list(zip(alphas.tolist(), thresholds.tolist(), strict=True))
        genes = np.sort(found.rules.genes[found.rules.genes >= 0])
        kept = [keeps(cell // T, pairs[cell][1], genes) for keeps in found.keeps]
        evidence = to_numpy(held_out.evidence[:, 0, cell, :])[:, real].astype(float)
        lacking = np.isinf(evidence)  # the classes that a fold did not have
        weighed = choice.weighed(np.where(lacking, 0, evidence)[None])[0]
        scores = np.where(lacking, -np.inf, weighed).T + choice.offset
        return super()._attributes(found, home) | {
            "alpha_": pairs[cell][0],
            "threshold_": pairs[cell][1],
            "alphas_": found.method.alphas,
            "thresholds_": grid.thresholds[0],
            "cv_errors_": results["errors"].reshape(A, T),
            "n_genes_path_": grid.n_genes[0],
            "n_repeats_": repeats(self.n_repeats, int((held_out.plan.parents.weights > 0).sum())),
            "best_index_": cell,
            "best_pairs_": [pairs[best] for best in np.flatnonzero(choice.best[0])],
            "cv_results_": results,
            "_frequency": np.concatenate(kept).mean(axis=0),
            "_held_out": (held_out.samples[0, real], held_out.labels[0, real], scores),
        }

    def cv_probabilities(self) -> pd.DataFrame:
        """Held-out probabilities at the chosen cell, averaged over repeats.

        The index holds each sample's position and its true class. The cell was chosen on these
        same samples, so they flatter the model: `evaluate` gives honest ones.
        """
        classes, (samples, codes, scores) = self._model.classes, self._held_out
        index = pd.MultiIndex.from_arrays([samples, classes[codes]], names=["sample", "class"])
        return pd.DataFrame(softmax(scores), index, classes).groupby(level=index.names).mean()

    def _columns(self) -> dict[str, Host]:
        return {"cv_frequency": self._frequency}
