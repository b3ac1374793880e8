"""Nearest shrunken centroids."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkda import _parameters as parameters
from shrinkda._array import Array, Place, place_of, to_numpy
from shrinkda._data.inputs import some
from shrinkda._folds.labels import Labels
from shrinkda._methods.grids import Thresholds
from shrinkda._methods.pam import SIGNS, Pam, PamPath
from shrinkda._model.rule import scatter_genes
from shrinkda._tuning.search import Found, Recipe
from shrinkda.estimators.base import LinearClassifier
from shrinkda.estimators.folds import tuning_of
from shrinkda.estimators.tuned import TunedClassifier


class _Centroids(LinearClassifier):
    priors: Any
    offset_quantile: float
    thresholding: str
    sign: str
    threshold_scale: Any
    hetero: Any
    _mean: Array
    _deviation: Array
    _m: Array

    def _method(self, labels: Labels, thresholds: Thresholds) -> Pam:
        return Pam(
            thresholds,
            labels.priors(self.priors),
            parameters.number("offset_quantile", self.offset_quantile, 1, closed=True),
            parameters.one_of("thresholding", self.thresholding, ("soft", "hard")) == "hard",
            parameters.one_of("sign", self.sign, SIGNS),
            _threshold_scale(self.threshold_scale, labels),
            _normal_class(self.hetero, labels),
        )

    def _attributes(self, found: Found, home: Place) -> dict[str, Any]:
        path = found.path
        assert isinstance(path, PamPath)
        data, moments = path.training.data, path.training.moments
        arrays = {
            "deviations_": path.d(),
            "_mean": moments.baseline[:, 0, :] + data.centre,
            "_deviation": 1 / data.xp.where(path.scale > 0, path.scale, 1.0),
            "_m": path.m,
        }
        arrays = {name: home.array(values[0, ...]) for name, values in arrays.items()}
        return super()._attributes(found, home) | arrays | {"threshold_scale_": path.theta[0]}

    @property
    def centroids_(self) -> Array:
        """(K, p) the shrunken centroids, in the data's units."""
        model = self._model
        with place_of(model.statistics).current():
            shrunk = scatter_genes(model.statistics, model.rule.genes, model.p)
            return self._mean + self._m * shrunk * self._deviation

    def gene_table(self, *, scale: str = "d") -> pd.DataFrame:
        """The selected genes, strongest first, with a score for each class and their rank.

        The scores are the thresholded d, in the units of `threshold`. With ``scale="pamr"`` they
        are multiplied by m_k, which gives the scores and the order of ``pamr.listgenes``.
        """
        if parameters.one_of("scale", scale, ("d", "pamr")) == "d":
            return super().gene_table()
        genes, scores = self._model.rule.genes, to_numpy(self.model_.statistics) * to_numpy(self._m)
        return self._table(genes, scores, np.abs(scores).max(axis=0), self._columns())


def _threshold_scale(given: Any, labels: Labels) -> Any:
    if given is None:
        return None
    if isinstance(given, str):
        return parameters.one_of("threshold_scale", given, ("adaptive",))
    values = labels.by_class("threshold_scale", given)
    if not (np.isfinite(values) & (values > 0)).all():
        raise ValueError(f"threshold_scale must be positive and finite, not {some(values, 20)}.")
    return values


def _normal_class(hetero: Any, labels: Labels) -> int | None:
    classes = labels.classes.tolist()
    if hetero is None:
        return None
    if np.ndim(hetero) or hetero not in classes:
        raise ValueError(
            f"hetero must be the label of the normal class, one of {some(classes, 20)}, "
            f"not {hetero!r}."
        )
    return int(classes.index(hetero))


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
    threshold_scale : mapping, array of shape (K,) or "adaptive", optional
        A factor θ_k on each class's threshold: d is divided by it. "adaptive" searches for the
        factors on the training samples, of each fold if there are any, as pamr.adaptthresh does.
    hetero : label, optional
        The normal class. Each value is replaced by its distance from that class's mean, which
        finds genes that are too high in some samples and too low in others. `centroids_`, `coef_`
        and `intercept_` then refer to those distances.
    include, exclude : list of gene names or positions, optional
        Genes that every fold and grid cell keeps, or that none may choose.
    normalise : {"log2", "log-cpm", "reference"}, optional
        What to do to each sample first, here and in `predict`: log2(x + 1), the same of counts per
        million, or the same relative to reference genes. Genes with few counts are left out.
    reference_genes : int or list of genes, optional
        The genes for "reference", or how many of the steadiest to choose. By default 20.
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
    threshold_scale_ : array of shape (K,)
        θ, as given or as found.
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
        threshold_scale: Any = None,
        hetero: Any = None,
        include: Any = None,
        exclude: Any = None,
        normalise: str | None = None,
        reference_genes: Any = None,
        device: str | None = None,
        max_memory: float | str | None = None,
    ) -> None:
        self.threshold = threshold
        self.priors = priors
        self.offset_quantile = offset_quantile
        self.thresholding = thresholding
        self.sign = sign
        self.threshold_scale = threshold_scale
        self.hetero = hetero
        self.include = include
        self.exclude = exclude
        self.normalise = normalise
        self.reference_genes = reference_genes
        self.device = device
        self.max_memory = max_memory

    def _recipe(self, labels: Labels) -> Recipe:
        threshold = np.array([parameters.number("threshold", self.threshold)])
        return Recipe(self._method(labels, Thresholds(threshold)))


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
    priors, offset_quantile, thresholding, sign, threshold_scale, hetero, device, max_memory
        As in `PAM`.
    include, exclude, normalise, reference_genes
        As in `PAM`.
    portable : bool, default=False
        Fit a rule on ranks, which calls single samples from other platforms.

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
    centroids_, deviations_, threshold_scale_, classes_, priors_, coef_, intercept_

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
        threshold_scale: Any = None,
        hetero: Any = None,
        cv: Any = 10,
        n_repeats: int = 1,
        rule: str = "min-min",
        scoring: str = "error",
        max_genes: int | None = None,
        calibrate: bool = True,
        random_state: Any = 0,
        include: Any = None,
        exclude: Any = None,
        normalise: str | None = None,
        reference_genes: Any = None,
        portable: bool = False,
        device: str | None = None,
        max_memory: float | str | None = None,
    ) -> None:
        self.thresholds = thresholds
        self.priors = priors
        self.offset_quantile = offset_quantile
        self.thresholding = thresholding
        self.sign = sign
        self.threshold_scale = threshold_scale
        self.hetero = hetero
        self.cv = cv
        self.n_repeats = n_repeats
        self.rule = rule
        self.scoring = scoring
        self.max_genes = max_genes
        self.calibrate = calibrate
        self.random_state = random_state
        self.include = include
        self.exclude = exclude
        self.normalise = normalise
        self.reference_genes = reference_genes
        self.portable = portable
        self.device = device
        self.max_memory = max_memory

    def _recipe(self, labels: Labels) -> Recipe:
        if self.hetero is not None and self.portable:
            raise ValueError("hetero cannot be combined with portable=True.")
        tuning, given = tuning_of(self), parameters.grid("thresholds", self.thresholds)
        return Recipe(self._method(labels, Thresholds(given, tuning.max_genes)), tuning)

    def _attributes(self, found: Found, home: Place) -> dict[str, Any]:
        """PAM has no alpha, so its tables have one axis."""
        attributes = super()._attributes(found, home)
        del attributes["alphas_"]
        tables = ("thresholds_", "cv_errors_", "n_genes_path_")
        return attributes | {name: attributes[name][0] for name in tables}
