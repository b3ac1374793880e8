"""Calibration for the estimators that have nothing to tune: refit them in a few folds."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from shrinkda._backend import Array, Host
from shrinkda._maths.held_out import Calibration, HeldOut
from shrinkda._maths.matrix import Matrix
from shrinkda._maths.moments import NoGeneVariesError
from shrinkda._maths.rule import scatter_genes
from shrinkda.estimators import parameters
from shrinkda.estimators.base import Fit, LinearClassifier
from shrinkda.estimators.labels import Labels
from shrinkda.estimators.splits import make_splits, random_generator

N_FOLDS = 5


class RefittedClassifier(LinearClassifier):
    """Subclasses implement `_estimate`, which is repeated whole in each fold."""

    calibrate: bool
    random_state: Any

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit on samples × genes `X`, with a label in `y` for each sample.

        Samples with the same value in `groups`, such as a patient's, stay in one of the folds that
        calibrate the probabilities.
        """
        return self._fit(X, y, groups)

    def _estimate(self, data: Matrix, labels: Labels) -> Fit:
        """The method's fit, with the priors that the samples give as the attribute `priors_`."""
        raise NotImplementedError

    def _priors(self, labels: Labels, estimated: Host) -> Host:
        return estimated

    def _learn(self, data: Matrix, labels: Labels, groups: Host | None) -> Fit:
        calibrate = parameters.flag("calibrate", self.calibrate)
        fit = self._estimate(data, labels)
        estimated = fit.attributes["priors_"]
        priors = self._priors(labels, estimated)
        calibration = Calibration(1.0, np.log(priors))
        if calibrate:
            held_out = self._held_out(data, labels, groups)
            _, calibration = held_out.best_calibrated(np.arange(1), estimated, priors)
        attributes = {"priors_": priors, "calibration_": calibration.factor}
        rule = calibration.applied(fit.rule, estimated)
        return replace(fit, rule=rule, attributes=fit.attributes | attributes)

    def _held_out(self, data: Matrix, labels: Labels, groups: Host | None) -> HeldOut:
        splits = make_splits(N_FOLDS, labels.codes, groups, 1, random_generator(self.random_state))
        K = len(labels.classes)
        held_out = HeldOut(data.work, labels.codes, splits, 1, np.ones(K))
        for fold in range(1, len(splits)):
            train, test = np.flatnonzero(splits.train[fold]), np.maximum(splits.test[fold], 0)
            present, codes = np.unique(labels.codes[train], return_inverse=True)
            known = Labels(labels.classes[present], codes, np.bincount(codes))
            evidence = self._evidence(data.samples(train), known, data.samples(test))
            absent = data.place.array(np.where(np.isin(np.arange(K), present), 0, -np.inf))
            held_out.put(fold, (scatter_genes(evidence, present, K) + absent).mT[None, None, ...])
        return held_out

    def _evidence(self, train: Matrix, labels: Labels, test: Matrix) -> Array:
        """(m, K) held-out scores less the log priors; zero if the fold has nothing to learn."""
        nothing = test.place.zeros(test.n, len(labels.classes))
        if len(labels.classes) == 1:
            return nothing
        try:
            fit = self._estimate(train, labels)
        except NoGeneVariesError:
            return nothing
        return fit.rule.training_scores(test) - test.place.array(np.log(fit.attributes["priors_"]))
