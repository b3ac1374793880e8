"""Nearest shrunken centroids."""

from dataclasses import replace
from typing import Any

from shrinkda._backend import Array, Host, place_of
from shrinkda._maths.folds import Splits
from shrinkda._maths.matrix import Matrix
from shrinkda._maths.pam import SIGNS, Pam
from shrinkda._maths.path import PathSearch
from shrinkda._maths.rule import scatter_genes
from shrinkda.estimators import parameters
from shrinkda.estimators.base import Fit, LinearClassifier
from shrinkda.estimators.labels import Labels
from shrinkda.estimators.thresholded import fit_one_cell, threshold_grid
from shrinkda.estimators.tuned import TunedClassifier


class _Centroids(LinearClassifier):
    priors: Any
    offset_quantile: float
    thresholding: str
    sign: str
    _mean: Array
    _deviation: Array
    _m: Array

    def _method(self, labels: Labels) -> Pam:
        return Pam(
            labels.sizes,
            labels.priors(self.priors),
            parameters.number("offset_quantile", self.offset_quantile, 1, closed=True),
            parameters.one_of("thresholding", self.thresholding, ("soft", "hard")) == "hard",
            parameters.one_of("sign", self.sign, SIGNS),
        )

    @staticmethod
    def _with_centroids(fit: Fit, search: PathSearch) -> Fit:
        path, first = search.path, slice(0, 1)
        xp, scale = search.data.xp, path.scale[0, :]
        arrays = {
            "deviations_": path.deviations(first, signed=False)[0, ...],
            "_mean": path.moments.mean[0, :] + search.data.centre,
            "_deviation": 1 / xp.where(scale > 0, scale, 1.0),
            "_m": path.m,
        }
        attributes = fit.attributes | {"priors_": path.method.priors}
        return replace(fit, attributes=attributes, arrays=arrays)

    @property
    def centroids_(self) -> Array:
        """(K, p) the shrunken centroids, in the data's units."""
        with place_of(self._fitted.coef).current():
            shrunk = scatter_genes(self._statistics, self._rule.genes, self.n_features_in_)
            return self._mean + self._m * shrunk * self._deviation


class PAM(_Centroids):
    """Nearest shrunken centroids at a given threshold.

    Each class's standardised difference from the overall mean, d = (x̄_k − x̄) / (m_k (s + s0)),
    is thresholded, and a sample goes to the nearest of the resulting centroids.

    Parameters
    ----------
    threshold : float, default=0.0
        Δ. A gene is kept if |d| > Δ in some class.
    priors : None, "uniform", mapping or array of shape (K,), default=None
        Class priors. By default the classes' shares of the samples.
    offset_quantile : float, default=0.5
        The quantile of the genes' deviations that is s0.
    thresholding : {"soft", "hard"}, default="soft"
    sign : {"both", "positive", "negative"}, default="both"
        Use only genes that are higher, or lower, in a class.
    device : str, optional
        "cuda", "cuda:N" or "cpu", to move the data there. By default it stays where it is.
    max_memory : float or str, optional
        The memory budget, in bytes or as "4GB". By default 80% of the device's free memory.

    Attributes
    ----------
    centroids_ : array of shape (K, p)
        Shrunken centroids.
    deviations_ : array of shape (K, p)
        d, before thresholding.
    classes_, priors_, coef_, intercept_

    References
    ----------
    Tibshirani, Hastie, Narasimhan and Chu (2002), PNAS 99:6567.

    Examples
    --------
    >>> from shrinkda import PAM, datasets
    >>> srbct = datasets.load_srbct()
    >>> model = PAM(threshold=4.34).fit(srbct.X_train, srbct.y_train)
    >>> len(model.gene_table()), model.score(srbct.X_test, srbct.y_test)
    (43, 1.0)
    """

    def __init__(
        self,
        threshold: float = 0.0,
        *,
        priors: Any = None,
        offset_quantile: float = 0.5,
        thresholding: str = "soft",
        sign: str = "both",
        device: str | None = None,
        max_memory: float | str | None = None,
    ) -> None:
        self.threshold = threshold
        self.priors = priors
        self.offset_quantile = offset_quantile
        self.thresholding = thresholding
        self.sign = sign
        self.device = device
        self.max_memory = max_memory

    def _learn(self, data: Matrix, labels: Labels, groups: Host | None) -> Fit:
        search = PathSearch(self._method(labels), data, labels.codes, Splits.whole(data.n))
        return self._with_centroids(fit_one_cell(search, self.threshold), search)


class PAMCV(_Centroids, TunedClassifier):
    """Nearest shrunken centroids, with the threshold chosen by cross-validation.

    Parameters
    ----------
    thresholds : int or array of shape (T,), default=30
        So many equal steps from 0 to the largest |d|, or the values to try.
    cv : int, splitter or iterable of (train, test), default=10
        A count gives stratified, shuffled folds.
    n_repeats : int, default=1
        How often to draw the folds, when `cv` is a count.
    rule : {"min-min", "one-se", "priced"}, default="min-min"
        Take the fewest genes among the cells with the best score, or within one standard error
        of it; or the best score after adding 0.01 for each doubling of the genes.
    scoring : {"error", "balanced_error", "log_loss"}, default="error"
        Log loss is measured after calibrating each cell.
    max_genes : int, optional
        Cells with more genes cannot win.
    calibrate : bool, default=True
        Scale the genes' evidence by a factor fitted to the held-out scores, so that probabilities
        are right. Where the evidence is weak, the priors then decide more labels.
    random_state : int, Generator or None, default=0
        Seeds the folds.
    priors, offset_quantile, thresholding, sign, device, max_memory
        As in `PAM`.

    Attributes
    ----------
    threshold_ : float
    thresholds_, cv_errors_, n_genes_path_ : arrays of shape (T,)
        The grid, its misclassified held-out samples, and the genes that all samples give.
    best_pairs_ : list of (alpha, threshold)
        The cells that the rule could not tell apart. PAM's alpha is 0.
    cv_results_ : dict of arrays
        A value for each cell, ready for a DataFrame. `best_index_` is the chosen one.
    calibration_ : float
        The factor on the evidence.
    centroids_, deviations_, classes_, priors_, coef_, intercept_

    Examples
    --------
    >>> from shrinkda import PAMCV, datasets
    >>> srbct = datasets.load_srbct()
    >>> model = PAMCV().fit(srbct.X_train, srbct.y_train)
    >>> model.cv_errors_.shape, model.score(srbct.X_test, srbct.y_test) >= 0.95
    ((30,), True)
    """

    def __init__(
        self,
        thresholds: Any = 30,
        *,
        priors: Any = None,
        offset_quantile: float = 0.5,
        thresholding: str = "soft",
        sign: str = "both",
        cv: Any = 10,
        n_repeats: int = 1,
        rule: str = "min-min",
        scoring: str = "error",
        max_genes: int | None = None,
        calibrate: bool = True,
        random_state: Any = 0,
        device: str | None = None,
        max_memory: float | str | None = None,
    ) -> None:
        self.thresholds = thresholds
        self.priors = priors
        self.offset_quantile = offset_quantile
        self.thresholding = thresholding
        self.sign = sign
        self.cv = cv
        self.n_repeats = n_repeats
        self.rule = rule
        self.scoring = scoring
        self.max_genes = max_genes
        self.calibrate = calibrate
        self.random_state = random_state
        self.device = device
        self.max_memory = max_memory

    def _learn(self, data: Matrix, labels: Labels, groups: Host | None) -> Fit:
        method, given = self._method(labels), parameters.grid("thresholds", self.thresholds)
        search = PathSearch(method, data, labels.codes, self._splits(labels, groups))
        thresholds = threshold_grid(search, given, self.max_genes)
        fit = self._tune(search, None, thresholds, labels, labels.shares)
        return self._with_centroids(fit, search)
