"""Shrinkage discriminant analysis, with genes chosen by their false discovery rates."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shrinkda._backend import Host, to_numpy
from shrinkda._maths.fdr import Null, fit_null, top_genes
from shrinkda._maths.matrix import Matrix
from shrinkda._maths.rule import scatter_genes
from shrinkda._maths.sda import Intensities, ShrinkageFit, gene_scores
from shrinkda._maths.source import pick
from shrinkda.estimators import parameters
from shrinkda.estimators.base import Fit, whole
from shrinkda.estimators.labels import Labels
from shrinkda.estimators.refitted import RefittedClassifier

RANKINGS = ("entropy", "avg", "max")


def given_intensities(model: Any) -> Intensities:
    correlation, variance, frequency = (
        None if value is None else parameters.number(name, value, 1, closed=True)
        for name in ("lambda_corr", "lambda_var", "lambda_freq")
        for value in [getattr(model, name)]
    )
    return Intensities(
        1.0 if parameters.flag("diagonal", model.diagonal) else correlation, variance, frequency
    )


class SDA(RefittedClassifier):
    """Discriminant analysis with analytic shrinkage of correlations, variances and frequencies.

    Genes are ranked by correlation-adjusted t (CAT) scores, and the classifier is then refitted on
    the top ones alone. Nothing is tuned.

    Parameters
    ----------
    diagonal : bool, default=False
        Ignore correlations (SDDA, with t scores) or use them (SLDA).
    selection : "hc", "fndr", int or None, default="hc"
        Keep the top genes up to the largest higher criticism in the first 10%; as many as have a
        local FDR below 0.8; so many; or all. With fewer than 100 varying genes there is no null to
        estimate, and "hc" and "fndr" keep all.
    ranking : {"entropy", "avg", "max"}, default="entropy"
        How the classes' squared scores are combined: weighted by 1 − π, averaged, or the largest.
    lambda_corr, lambda_var, lambda_freq : float in [0, 1], optional
        Shrinkage intensities. By default they are estimated.
    calibrate : bool, default=True
        Refit in five folds, choosing genes afresh in each, and scale the evidence so that the
        held-out probabilities are right. False gives R's, which are far too confident, in a sixth
        of the time.
    random_state : int, Generator or None, default=0
        Seeds those folds.
    device, max_memory
        As in `PAM`.

    Attributes
    ----------
    scores_ : array of shape (p,)
    cat_scores_ : array of shape (K, p)
    lfdr_, hc_ : NumPy arrays of shape (p,)
        NaN if there is no null.
    lambda_corr_, lambda_var_, lambda_freq_ : float
        The final classifier's intensities.
    calibration_ : float
        The factor on the evidence.
    classes_, priors_, coef_, intercept_

    References
    ----------
    Ahdesmäki and Strimmer (2010), Annals of Applied Statistics 4:503.

    Examples
    --------
    >>> from shrinkda import SDA, datasets
    >>> srbct = datasets.load_srbct()
    >>> table = SDA(selection=50).fit(srbct.X_train, srbct.y_train).gene_table()
    >>> len(table), int(table["selected"].sum())
    (2308, 50)
    """

    _null: Null | None
    _varying: Host

    def __init__(
        self,
        diagonal: bool = False,
        *,
        selection: str | int | None = "hc",
        ranking: str = "entropy",
        lambda_corr: float | None = None,
        lambda_var: float | None = None,
        lambda_freq: float | None = None,
        calibrate: bool = True,
        random_state: Any = 0,
        device: str | None = None,
        max_memory: float | str | None = None,
    ) -> None:
        self.diagonal = diagonal
        self.selection = selection
        self.ranking = ranking
        self.lambda_corr = lambda_corr
        self.lambda_var = lambda_var
        self.lambda_freq = lambda_freq
        self.calibrate = calibrate
        self.random_state = random_state
        self.device = device
        self.max_memory = max_memory

    def _estimate(self, data: Matrix, labels: Labels) -> Fit:
        given, folds = given_intensities(self), whole(data, labels)
        ranking = parameters.one_of("ranking", self.ranking, RANKINGS)
        if isinstance(self.selection, str):
            parameters.one_of("selection", self.selection, ("hc", "fndr"))
        elif self.selection is not None:
            parameters.count("selection", self.selection)

        fit = ShrinkageFit(data, folds, given)
        varying, cat = fit.genes, fit.cat_scores()
        scores = gene_scores(cat * cat, data.place.array(fit.priors[:, None]), ranking)
        host_scores = to_numpy(scores).astype(float, copy=False)
        null = fit_null(to_numpy(cat[0, :]).astype(float), host_scores, len(labels.classes))
        kept = self._select(host_scores, null)
        if len(kept) < len(varying):
            fit = ShrinkageFit(fit.data.select(kept), folds, given)
        return Fit(
            replace(fit.rule(), genes=varying[kept]),
            pick(cat, kept),
            {
                "priors_": fit.priors,
                "lambda_corr_": fit.intensities.correlation,
                "lambda_var_": fit.intensities.variance,
                "lambda_freq_": fit.intensities.frequency,
                "_null": null,
                "_varying": varying,
            },
            {
                "scores_": scatter_genes(scores, varying, data.p),
                "cat_scores_": scatter_genes(cat, varying, data.p),
            },
        )

    def _select(self, scores: Host, null: Null | None) -> Host:
        """The ascending positions of the genes to keep."""
        if isinstance(self.selection, str):
            count = len(scores) if null is None else null.n_selected(self.selection, scores)
        else:
            count = self.selection or len(scores)
        return np.sort(top_genes(scores, count))

    def _per_gene(self, statistic: str, constant: float) -> Host:
        self._check_fitted()
        null, values = self._null, np.full(self.n_features_in_, constant)
        values[self._varying] = np.nan if null is None else getattr(null, statistic)()
        return values

    @property
    def lfdr_(self) -> Host:
        """(p,) local false discovery rates; 1 for a constant gene."""
        return self._per_gene("local_fdr", 1.0)

    @property
    def hc_(self) -> Host:
        """(p,) higher criticism; 0 for a constant gene."""
        return self._per_gene("higher_criticism", 0.0)

    def gene_table(self) -> pd.DataFrame:
        """Every gene, best first: its rank, CAT scores, overall score, local FDR and HC."""
        selected, scores = self.get_support().astype(int), to_numpy(self.scores_)
        columns = {"score": scores, "lfdr": self.lfdr_, "hc": self.hc_, "selected": selected}
        cat = to_numpy(self.cat_scores_)
        return self._table(np.arange(len(scores)), cat, scores, columns)
