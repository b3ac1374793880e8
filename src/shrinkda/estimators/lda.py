"""The classical baseline."""

from typing import Any

from shrinkda._backend import Host
from shrinkda._maths.lda import fit_lda
from shrinkda._maths.matrix import Matrix
from shrinkda.estimators.base import Fit, LinearClassifier, whole
from shrinkda.estimators.labels import Labels


class LDA(LinearClassifier):
    """Linear discriminant analysis without shrinkage, as R's ``MASS::lda``.

    The within-class correlation is inverted on its directions with a singular value above 1e-4,
    so it also runs when genes outnumber samples. It keeps every gene that varies.

    Parameters
    ----------
    priors, device, max_memory
        As in `PAM`.

    Attributes
    ----------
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
        device: str | None = None,
        max_memory: float | str | None = None,
    ) -> None:
        self.priors = priors
        self.device = device
        self.max_memory = max_memory

    def _learn(self, data: Matrix, labels: Labels, groups: Host | None) -> Fit:
        priors = labels.priors(self.priors)
        return Fit(*fit_lda(data, whole(data, labels), priors), {"priors_": priors})
