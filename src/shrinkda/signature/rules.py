"""How a signature gets from its genes' values to calls. There is a class for each kind of rule."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from shrinkda._array import Host
from shrinkda._model.rule import on_own_line, softmax

CLOSE = 2  # a call is ambiguous unless it is this many times as probable as the next class
NEAR = 0.05  # or unless it leads by this much in correlation, or by this share of its distance
LEAST_CORRELATION = 0.1  # a sample that reaches it with no centroid is unknown
METRICS = ("spearman", "pearson", "euclidean")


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

    def scores(self, values: Host) -> Host:
        """(n, K) from (n, g) values that are NaN where unknown. The highest score is the call."""
        return np.where(np.isnan(values), 0, values - self.centre) @ self.coef.T + self.intercept

    def measures(self, scores: Host) -> Host:
        """(n, K) what the user is shown for each class."""
        return softmax(scores)

    def doubtful(self, scores: Host, coverage: Host) -> Host:
        """(n,) whether the call could easily have been another."""
        return _lead(scores) < np.log(CLOSE)

    def remoteness(self, scores: Host) -> Host:
        """(n,) what the scores say of a sample's `distance`; NaN if nothing else does either."""
        return np.zeros(len(scores))


@dataclass(frozen=True)
class Portable(Linear):
    """A linear rule on normal scores, which a sample's shift and stretch hardly move."""

    kind: ClassVar[str] = "portable"
    gaps: ClassVar[str] = "are filled in from the sample's other genes"

    def scores(self, values: Host) -> Host:
        if (gaps := np.isnan(values)).any():
            values = on_own_line(values, gaps, self.centre)
        return super().scores(values)


@dataclass(frozen=True)
class Coefficients(Linear):
    """A linear rule from a published table. No training mean is known, so the centre is zero."""

    kind: ClassVar[str] = "coefficients"
    gaps: ClassVar[str] = "count as 0, which is wrong unless the data are centred"

    def doubtful(self, scores: Host, coverage: Host) -> Host:
        return super().doubtful(scores, coverage) | (coverage < 1)

    def remoteness(self, scores: Host) -> Host:
        return np.full(len(scores), np.nan)


@dataclass(frozen=True)
class Heterogeneous(Linear):
    """score_k(x) = coef_k · (|x − normal| − distance) + intercept_k."""

    normal: Host  # (g,) the means of the normal class
    distance: Host  # (g,) the training samples' mean distances from them

    kind: ClassVar[str] = "hetero"

    @classmethod
    def load(cls, fields: dict[str, Any], K: int, g: int) -> Self:
        own = (np.array(fields.pop(key), float).reshape(g) for key in ("normal", "distance"))
        return cls(*vars(Linear.load(fields, K, g)).values(), *own)

    def scores(self, values: Host) -> Host:
        filled = np.where(np.isnan(values), self.centre, values)
        return (np.abs(filled - self.normal) - self.distance) @ self.coef.T + self.intercept

    def without(self, absent: Host) -> Self:
        """The rule for a cohort that lacks some genes, whose means would pass for normal."""
        return replace(self, coef=self.coef * ~absent)


@dataclass(frozen=True)
class Centroids:
    """The nearest of some published centroids, on the genes that a sample has."""

    centroids: Host  # (K, g)
    metric: str
    offset: Host | None = None  # (g,) a site's, which is subtracted from its samples

    kind: ClassVar[str] = "centroids"
    gaps: ClassVar[str] = "are left out of the comparison"

    def __post_init__(self) -> None:
        if self.metric not in METRICS:
            raise ValueError(
                f"metric must be 'spearman', 'pearson' or 'euclidean', not {self.metric!r}."
            )

    @classmethod
    def load(cls, fields: dict[str, Any], K: int, g: int) -> Self:
        centroids, offset = np.array(fields.pop("centroids"), float), fields.pop("offset", None)
        offset = None if offset is None else np.array(offset, float).reshape(g)
        return cls(centroids.reshape(K, g), fields.pop("metric"), offset)

    @property
    def measure(self) -> str:
        return "distance" if self.metric == "euclidean" else "correlation"

    @property
    def centre(self) -> Host:
        return self.centroids.mean(axis=0)

    @property
    def fill(self) -> Host:
        return self.centre

    def scores(self, values: Host) -> Host:
        values = values if self.offset is None else values - self.offset
        scores, seen = np.empty((len(values), len(self.centroids))), ~np.isnan(values)
        # Ranks and means depend on which genes are there, so equal gaps are handled together.
        patterns = pd.Series(list(map(bytes, np.packbits(seen, axis=1))))
        for rows in patterns.groupby(patterns).indices.values():
            genes = seen[rows[0]]
            scores[rows] = self._likeness(values[rows][:, genes], self.centroids[:, genes])
        return scores

    def _likeness(self, samples: Host, centroids: Host) -> Host:
        if not samples.shape[1]:
            return np.zeros((len(samples), len(centroids)))
        if self.metric == "euclidean":
            squares = [((samples - centroid) ** 2).mean(axis=1) for centroid in centroids]
            return -np.sqrt(np.transpose(squares) * self.centroids.shape[1])
        return self._standardised(samples) @ self._standardised(centroids).T

    def _standardised(self, rows: Host) -> Host:
        """Rows of mean 0 and length 1, whose products are correlations. A flat row becomes 0."""
        if self.metric == "spearman":
            rows = pd.DataFrame(rows).rank(axis=1).to_numpy()
        rows = rows - rows[:, :1]
        rows -= rows.mean(axis=1, keepdims=True)
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        return rows / np.where(lengths > 0, lengths, 1)

    def measures(self, scores: Host) -> Host:
        return -scores if self.metric == "euclidean" else scores

    def doubtful(self, scores: Host, coverage: Host) -> Host:
        return _lead(scores) <= NEAR * (-scores.max(axis=1) if self.metric == "euclidean" else 1)

    def remoteness(self, scores: Host) -> Host:
        if self.metric == "euclidean":
            return np.full(len(scores), np.nan)
        return (1 - scores.max(axis=1)) / (1 - LEAST_CORRELATION)


def _lead(scores: Host) -> Host:
    second, first = np.sort(scores, axis=1)[:, -2:].T
    return first - second


Rule = Linear | Centroids
KINDS: dict[str, Any] = {
    rule.kind: rule for rule in (Linear, Portable, Heterogeneous, Coefficients, Centroids)
}
