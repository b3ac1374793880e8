"""The classical baseline."""

from typing import Any

from shrinkda._folds.labels import Labels
from shrinkda._methods.lda import Lda
from shrinkda._tuning.search import Recipe
from shrinkda.estimators.folds import calibration_of
from shrinkda.estimators.tuned import CalibratedClassifier


class LDA(CalibratedClassifier):
    """Linear discriminant analysis without shrinkage, as R's ``MASS::lda``.

    The within-class correlation is inverted on its directions with a singular value above 1e-4,
    so it also runs when genes outnumber samples. It keeps every gene that varies.

    Parameters
    ----------
    calibrate : bool, default=False
        Calibrate the probabilities, as in `SDA`.
    cv, random_state
        As in `SDA`.
    priors, device, max_memory
        As in `PAM`.
    include, exclude, normalise, reference_genes
        As in `PAM`.

    Attributes
    ----------
    calibration_ : float
        The factor on the evidence.
    classes_, priors_, coef_, intercept_

    Examples
    --------
    >>> from shrinkda import LDA, datasets
    >>> srbct = datasets.load_srbct()
    >>> LDA().fit(srbct.X_train, srbct.y_train).coef_.shape
    (4, 2308)
    """

    def __init__(
        self,
        priors: Any = None,
        *,
        calibrate: bool = False,
        cv: Any = 5,
        random_state: Any = 0,
        include: Any = None,
        exclude: Any = None,
        normalise: str | None = None,
        reference_genes: Any = None,
        device: str | None = None,
        max_memory: float | str | None = None,
    ) -> None:
        self.priors = priors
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
        return Recipe(Lda(labels.priors(self.priors)), calibration_of(self))
