"""Shrinkage discriminant analysis, with genes chosen by their false discovery rates."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkda import _parameters as parameters
from shrinkda._array import Array, Host, Place, to_numpy
from shrinkda._folds.labels import Labels
from shrinkda._methods.sda import Intensities, Sda, SdaPath
from shrinkda._stats.fdr import fit_null
from shrinkda._tuning.search import Found, Recipe
from shrinkda.estimators.folds import calibration_of
from shrinkda.estimators.tuned import CalibratedClassifier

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


class SDA(CalibratedClassifier):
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
    cv : int, splitter or iterable of (train, test), default=5
        The folds that calibrate.
    random_state : int, Generator or None, default=0
        Seeds those folds.
    device, max_memory
        As in `PAM`.
    include, exclude, normalise, reference_genes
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

    scores_: Array
    cat_scores_: Array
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
        cv: Any = 5,
        random_state: Any = 0,
        include: Any = None,
        exclude: Any = None,
        normalise: str | None = None,
        reference_genes: Any = None,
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
        self.cv = cv
        self.random_state = random_state
        self.include = include
        self.exclude = exclude
        self.normalise = normalise
        self.reference_genes = reference_genes
        self.device = device
        self.max_memory = max_memory

    def _recipe(self, labels: Labels) -> Recipe:
        if isinstance(self.selection, str):
            parameters.one_of("selection", self.selection, ("hc", "fndr"))
        elif self.selection is not None:
            parameters.count("selection", self.selection)
        ranking = parameters.one_of("ranking", self.ranking, RANKINGS)
        return Recipe(Sda(given_intensities(self), ranking, self.selection), calibration_of(self))

    def _attributes(self, found: Found, home: Place) -> dict[str, Any]:
        path, varying = found.path, found.parents.moments.varying()[0]
        assert isinstance(path, SdaPath)
        return super()._attributes(found, home) | {
            "lambda_corr_": float(path.final.lambda_corr[0, 0]),
            "lambda_var_": float(path.final.lambda_var[0, 0]),
            "lambda_freq_": float(path.final.lambda_freq[0, 0]),
            "scores_": home.array(path.scores[0, :]),
            "cat_scores_": home.array(path.cat_scores[0, ...]),
            "_varying": varying >= 0,
        }

    def _tabled(self, selected: Host) -> slice:
        return slice(None)

    def _per_gene(self, statistic: str, constant: float) -> Host:
        values, K = np.full(self._model.p, constant), len(self.classes_)
        first, scores = (to_numpy(x)[self._varying] for x in (self.cat_scores_[0, :], self.scores_))
        null = fit_null(first.astype(float), scores.astype(float), K)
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
