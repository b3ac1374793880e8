"""Compact gene panels."""

from typing import Any

import numpy as np

from shrinkda import _parameters as parameters
from shrinkda._array import Place, to_numpy
from shrinkda._folds.labels import Labels
from shrinkda._methods import portable
from shrinkda._methods.ladder import PanelSizes
from shrinkda._methods.panel import Elimination
from shrinkda._tuning.search import Found, Recipe
from shrinkda.estimators.folds import tuning_of
from shrinkda.estimators.sda import RANKINGS, given_intensities
from shrinkda.estimators.tuned import TunedClassifier

ALPHAS = (0.05, 0.2, 0.7)


class SDACV(TunedClassifier):
    """Shrinkage discriminant analysis on a small panel, whose size is cross-validated.

    The best 1,000 genes, taken singly, are cut down step by step, refitting and ranking them again
    each time, so that a gene that only repeats others drops out. Try this estimator first.

    Parameters
    ----------
    n_genes : int or array of shape (T,), optional
        The size of the panel, or the sizes to try. By default 15 sizes are tried, falling
        geometrically from 1,000 to 4.
    diagonal : bool, default=False
        Ignore correlations.
    ranking : {"entropy", "avg", "max"}, default="entropy"
        How the classes' scores of a gene are combined, as in `SDA`.
    lambda_corr : float in (0, 1], optional
        The correlations' shrinkage, 1 − alpha. By default alpha is tuned, among 0.05, 0.2 and 0.7.
    lambda_var : float in [0, 1] or None, default=0.0
        The variances' shrinkage. At 0, a gene's units do not matter. None estimates it as `SDA`
        does, once, from all samples.
    lambda_freq : float in [0, 1], optional
        The class frequencies' shrinkage. By default it is estimated.
    priors : None, "uniform", mapping or array of shape (K,), default=None
        By default the shrunken class frequencies.
    rule : {"steady", "priced", "min-min", "one-se"}, default="steady"
        "priced" takes the best score after adding 0.01 for each doubling of the panel. "steady"
        takes a mean of the sizes that do well by that measure, which depends far less on the seed.
    scoring : {"log_loss", "error", "balanced_error"}, default="log_loss"
    cv, n_repeats
        As in `PAMCV`, but by default 5 folds, drawn twice for under 1,000 samples and else once.
    max_genes, calibrate, random_state, device, max_memory
        As in `PAMCV`.
    include, exclude, normalise, reference_genes
        As in `PAM`.
    portable : bool, default=False
        Fit a rule on ranks, which calls single samples from other platforms. By default it has 100
        genes (10 for each class, if that is more), an alpha of 0.03, and priors that are the cube
        roots of the usual ones.

    Attributes
    ----------
    alpha_ : float
    threshold_ : int
        The chosen panel size.
    n_repeats_ : int
    alphas_ : array of shape (A,)
    thresholds_, cv_errors_, n_genes_path_ : arrays of shape (A, T)
        `thresholds_` holds the panel sizes asked for.
    best_pairs_, cv_results_, best_index_, calibration_
        As in `PAMCV`.
    classes_, priors_, coef_, intercept_

    Examples
    --------
    >>> from shrinkda import SDACV, datasets
    >>> srbct = datasets.load_srbct()
    >>> model = SDACV(n_genes=20).fit(srbct.X_train, srbct.y_train)
    >>> len(model.gene_table())
    20
    """

    def __init__(
        self,
        n_genes: Any = None,
        *,
        diagonal: bool = False,
        ranking: str = "entropy",
        lambda_corr: float | None = None,
        lambda_var: float | None = 0.0,
        lambda_freq: float | None = None,
        priors: Any = None,
        cv: Any = 5,
        n_repeats: int | None = None,
        rule: str = "steady",
        scoring: str = "log_loss",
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
        self.n_genes = n_genes
        self.diagonal = diagonal
        self.ranking = ranking
        self.lambda_corr = lambda_corr
        self.lambda_var = lambda_var
        self.lambda_freq = lambda_freq
        self.priors = priors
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
        tuning, given = tuning_of(self), given_intensities(self)
        if given.correlation == 0:
            raise ValueError("lambda_corr must be above 0: a panel can outnumber the samples.")
        usual: tuple[float, ...] = ALPHAS
        sizes = PanelSizes(self._given_sizes(), tuning.max_genes)
        if self.portable:
            size = portable.panel_size(len(labels.classes))
            asked = sizes.given or (min(size, tuning.max_genes or size),)
            usual = (portable.ALPHA,)
            sizes = PanelSizes(asked, tuning.max_genes, portable.SHORTLISTED * max(size, *asked))
        alphas = np.array(usual if given.correlation is None else [1 - given.correlation])
        parameters.grid_size(len(alphas) * sizes.count)
        ranking = parameters.one_of("ranking", self.ranking, RANKINGS)
        priors = labels.priors(self.priors)
        return Recipe(Elimination(alphas, sizes, given, ranking, priors, self.portable), tuning)

    def _attributes(self, found: Found, home: Place) -> dict[str, Any]:
        # The size asked for may be more than there are genes.
        size = found.grid.n_genes.ravel()[found.choice.cell[0]]
        return super()._attributes(found, home) | {"threshold_": int(size)}

    def _given_sizes(self) -> tuple[int, ...] | None:
        if self.n_genes is None:
            return None
        sizes = np.atleast_1d(to_numpy(self.n_genes))
        numbers = sizes.dtype.kind in "fiu" and sizes.ndim == 1 and np.isfinite(sizes).all()
        if not (numbers and sizes.size and sizes.min() >= 1 and (sizes % 1 == 0).all()):
            raise ValueError(f"n_genes must be whole numbers of at least 1, not {self.n_genes!r}.")
        return tuple(sizes.astype(int).tolist())
