"""What the cross-validated estimators share."""

from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from shrinkda._backend import Array, Host, to_numpy
from shrinkda._maths.folds import Splits
from shrinkda._maths.held_out import Calibration, HeldOut
from shrinkda._maths.rule import LinearRule, softmax
from shrinkda._maths.tuning import RULES, choose, eligible_cells
from shrinkda.estimators import parameters
from shrinkda.estimators.base import Fit, LinearClassifier
from shrinkda.estimators.labels import Labels
from shrinkda.estimators.splits import make_splits, random_generator, warn_if_absent

SCORINGS = ("error", "balanced_error", "log_loss")


class Search(Protocol):
    """A method over folds and an (A, T) grid."""

    def gene_counts(self, thresholds: Host) -> Host: ...

    def held_out(self, thresholds: Host) -> HeldOut: ...

    def rule(self, alpha: int, threshold: float) -> tuple[LinearRule, Array]: ...

    def frequency(self, alpha: int, threshold: float, genes: Host) -> Host: ...


class TunedClassifier(LinearClassifier):
    """Tunes on a grid by batched cross-validation, then keeps the fit on all samples."""

    cv: Any
    n_repeats: int
    rule: str
    scoring: str
    max_genes: int | None
    calibrate: bool
    random_state: Any
    _held_out: tuple[Host, Host]  # samples (N,) and their scores (N, K) at the chosen cell

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Tune and fit on samples × genes `X`, with a label in `y` for each sample.

        Samples with the same value in `groups`, such as a patient's, stay in one fold.
        """
        return self._fit(X, y, groups)

    def _splits(self, labels: Labels, groups: Host | None) -> Splits:
        parameters.one_of("rule", self.rule, RULES)
        parameters.one_of("scoring", self.scoring, SCORINGS)
        parameters.flag("calibrate", self.calibrate)
        if self.max_genes is not None:
            parameters.count("max_genes", self.max_genes)
        n_repeats = parameters.count("n_repeats", self.n_repeats)
        rng = random_generator(self.random_state)
        splits = make_splits(self.cv, labels.codes, groups, n_repeats, rng)
        warn_if_absent(splits, labels)
        return splits

    def _tune(
        self, search: Search, alphas: Host | None, thresholds: Host, labels: Labels, estimated: Host
    ) -> Fit:
        """Choose among (A, T) `thresholds`. A method without `alphas` reports tables of (T,).

        `estimated` are the priors that the samples give, whatever the user asked for.
        """
        T = thresholds.shape[1]
        shape = (T,) if alphas is None else thresholds.shape
        parameters.grid_size(thresholds.size)
        n_genes = search.gene_counts(thresholds).ravel()
        eligible_cells(n_genes, self.max_genes)  # refuse before the expensive part
        held_out = search.held_out(thresholds)
        choice = choose(
            held_out,
            n_genes,
            estimated,
            rule=self.rule,
            scoring=self.scoring,
            max_genes=self.max_genes,
        )
        cell_alphas = np.zeros(T) if alphas is None else np.repeat(alphas, T)
        pairs = list(zip(cell_alphas.tolist(), thresholds.ravel().tolist(), strict=True))
        alpha, threshold = pairs[choice.cell]
        rule, statistics = search.rule(choice.cell // T, threshold)
        priors = held_out.priors
        calibration = choice.calibration if self.calibrate else Calibration(1.0, np.log(priors))
        evidence = to_numpy(held_out.evidence(np.array([choice.cell])))[:, 0, :].T
        attributes = {
            "alpha_": alpha,
            "threshold_": threshold,
            "thresholds_": thresholds.reshape(shape),
            "cv_errors_": choice.errors.reshape(shape),
            "n_genes_path_": n_genes.reshape(shape),
            "best_index_": choice.cell,
            "best_pairs_": [pairs[cell] for cell in choice.best],
            "calibration_": calibration.factor,
            "priors_": priors,
            "cv_results_": {
                "alpha": cell_alphas,
                "threshold": thresholds.ravel(),
                "n_genes": n_genes,
                "errors": choice.errors,
                "error": choice.errors / len(held_out.samples),
                "balanced_error": choice.balanced_error,
                "score": choice.score,
                "standard_error": choice.standard_error,
                "best": np.bincount(choice.best, minlength=len(pairs)) > 0,
            },
            "_frequency": search.frequency(choice.cell // T, threshold, rule.genes),
            "_held_out": (held_out.samples, calibration.factor * evidence + calibration.offset),
            "_codes": labels.codes,
        }
        if alphas is not None:
            attributes["alphas_"] = alphas
        return Fit(calibration.applied(rule, priors), statistics, attributes)

    def cv_probabilities(self) -> pd.DataFrame:
        """Held-out probabilities at the chosen cell, averaged over repeats.

        The index holds each sample's position and its true class. The cell was chosen on these
        same samples, so they flatter the model: `evaluate` gives honest ones.
        """
        self._check_fitted()
        samples, scores = self._held_out
        index = pd.MultiIndex.from_arrays(
            [samples, self.classes_[self._codes[samples]]], names=["sample", "class"]
        )
        table = pd.DataFrame(softmax(scores), index, self.classes_)
        return table.groupby(level=["sample", "class"]).mean()

    def _columns(self) -> dict[str, Host]:
        return {"cv_frequency": self._frequency}
