"""The classical baseline."""

from typing import Any

from shrinkda._backend import Host
from shrinkda._maths.lda import fit_lda
from shrinkda._maths.matrix import Matrix
from shrinkda.estimators.base import Fit, whole
from shrinkda.estimators.labels import Labels
from shrinkda.estimators.refitted import RefittedClassifier


class LDA(RefittedClassifier):
    """Linear discriminant analysis without shrinkage, as R's ``MASS::lda``.

    The within-class correlation is inverted on its directions with a singular value above 1e-4,
    so it also runs when genes outnumber samples. It keeps every gene that varies.

    Parameters
    ----------
    calibrate : bool, default=False
        Calibrate the probabilities, as in `SDA`.
    random_state
        As in `SDA`.
    priors, device, max_memory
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
        random_state: Any = 0,
        device: str | None = None,
        max_memory: float | str | None = None,
    ) -> None:
        self.priors = priors
        self.calibrate = calibrate
        self.random_state = random_state
        self.device = device
        self.max_memory = max_memory

    def _estimate(self, data: Matrix, labels: Labels) -> Fit:
        return Fit(*fit_lda(data, whole(data, labels), labels.shares), {"priors_": labels.shares})

    def _priors(self, labels: Labels, estimated: Host) -> Host:
        return labels.priors(self.priors)
