"""Classical linear discriminant analysis, with a pseudo-inverse of a singular correlation R.

b_k = R⁺ M_k,   evidence_k(x) = b_kᵀ (x − M_k / 2),   for standardised genes and class contrasts M
"""

import math
from dataclasses import dataclass

import numpy as np

from shrinkda._array import Host, clip
from shrinkda._methods.interface import Inherited, Needs, Rules, SingleCell, class_shares
from shrinkda._stats.scatter import Correlation
from shrinkda._stats.training import Training

SMALLEST_SINGULAR_VALUE = 1e-4


@dataclass(frozen=True)
class Lda:
    priors: Host | None = None
    alphas = np.zeros(1)

    def needs(self, p: int) -> Needs:
        return Needs(decomposes=True)

    def inherited(self, parents: Training) -> Inherited:
        return Inherited.of(class_shares(parents), self.priors)

    def fit(self, training: Training, inherited: Inherited) -> SingleCell:
        data, moments, correlation = training.data, training.moments, Correlation.of(training)
        if correlation.needs_float64(0.0):
            return self.fit(training.widened(), inherited)
        # On a device without float64, rounding can exceed the smallest singular value.
        rounding = 4 * math.sqrt(data.n) * correlation.rounding
        cut = clip(rounding, SMALLEST_SINGULAR_VALUE**2, None)

        scale = moments.reciprocal(moments.deviation)[:, None, :]
        M = moments.contrasts * scale
        b = correlation.times(lambda values: 1 / data.xp.where(values > cut, values, math.inf), M)
        intercept = data.xp.sum(b * M, axis=2) / -2
        rules = Rules(training, np.arange(data.p), moments.varying(), b * scale, intercept, b)
        return SingleCell(rules)
