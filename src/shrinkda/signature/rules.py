"""How a signature gets from its genes' values to calls. There is a class for each kind of rule."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from shrinkda._backend import Host
from shrinkda._maths.rule import softmax

CLOSE = 2  # a call is ambiguous unless it is this many times as probable as the next class


@dataclass(frozen=True)
class Linear:
    """score_k(x) = coef_k · (x − centre) + intercept_k, whose softmax is the probabilities."""

    centre: Host  # (g,) training means, which stand in for absent genes
    fill: Host  # (g,) what stands in for a missing value
    coef: Host  # (K, g)
    intercept: Host  # (K,)

    kind: ClassVar[str] = "linear"
    measure: ClassVar[str] = "probability"
    gaps: ClassVar[str] = "count as the training mean"

    @classmethod
    def load(cls, fields: dict[str, Any], K: int, g: int) -> Self:
        """Take this rule's fields out of those of a file."""
        shapes = {"centre": g, "fill": g, "coef": (K, g), "intercept": K}
        return cls(*(np.array(fields.pop(key), float).reshape(s) for key, s in shapes.items()))

    @property
    def censored(self) -> Host:
        """(g,) whether a missing value means that the gene was too low to be measured."""
        return self.fill != self.centre

    def scores(self, values: Host) -> Host:
        """(n, K) from (n, g) values that are NaN where unknown. The highest score is the call."""
        return np.nan_to_num(values - self.centre, copy=False) @ self.coef.T + self.intercept

    def measures(self, scores: Host) -> Host:
        """(n, K) what the user is shown for each class."""
        return softmax(scores)

    def close(self, scores: Host) -> Host:
        """(n,) whether the next class is nearly as good as the call."""
        return _lead(scores) < np.log(CLOSE)


def _lead(scores: Host) -> Host:
    second, first = np.sort(scores, axis=1)[:, -2:].T
    return first - second


Rule = Linear
KINDS: dict[str, type[Rule]] = {rule.kind: rule for rule in (Linear,)}
