"""What every estimator does with its linear rule."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags

from shrinkda._array.backend import off_gpu
from shrinkda._backend import (
    Array,
    Host,
    Place,
    detached,
    is_foreign,
    is_large_cpu_tensor,
    is_on_gpu,
    namespace,
    place_of,
    to_numpy,
)
from shrinkda._inputs import as_source, some
from shrinkda._maths.folds import Folds, Splits
from shrinkda._maths.matrix import Matrix, compute
from shrinkda._maths.profile import Profile, describe
from shrinkda._maths.rule import LinearRule, scatter_genes, softmax
from shrinkda._maths.source import Source, pick
from shrinkda.estimators import parameters
from shrinkda.estimators.handover import scikit_learn_reads, wants_a_table
from shrinkda.estimators.labels import Labels, encode_groups, encode_labels, per_sample
from shrinkda.estimators.sketch import fingerprint

if TYPE_CHECKING:
    from shrinkda.signature import Signature


@dataclass(frozen=True)
class Fit:
    """What a method hands back."""

    rule: LinearRule
    statistics: Array  # (K, g) the per-class scores of the gene table
    attributes: dict[str, Any] = field(default_factory=dict)  # set on the estimator
    arrays: dict[str, Array] = field(default_factory=dict)  # likewise, and on the device

    def moved(self, place: Place) -> "Fit":
        genes, *parts = vars(self.rule).values()
        arrays = {name: place.array(value) for name, value in self.arrays.items()}
        rule = LinearRule(genes, *map(place.array, parts))
        return Fit(rule, place.array(self.statistics), self.attributes, arrays)


def whole(data: Matrix, labels: Labels) -> Folds:
    """The single fold that trains on every sample."""
    return Folds(data.place, labels.codes, len(labels.classes), Splits.whole(data.n))


class LinearClassifier(ClassifierMixin, SelectorMixin, BaseEstimator):
    """A classifier and gene selector. Subclasses implement `_learn`."""

    device: str | None
    max_memory: float | str | None
    _rule: LinearRule

    def _learn(self, data: Matrix, labels: Labels, groups: Host | None) -> Fit:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        """Fit on samples × genes `X`, with a label in `y` for each sample.

        `X` decides the library, the device and the precision. It may be a NumPy, CuPy or PyTorch
        array, a DataFrame, a SciPy sparse matrix or a memory map, and NaN marks a missing value.
        """
        return self._fit(X, y, None)

    def _fit(self, X: Any, y: Any, groups: Any) -> Self:
        source = as_source(X)
        labels, groups = encode_labels(y, source), encode_groups(groups, source)
        labels.warn_if_small()
        place = home = place_of(source.values, self.device)
        if place.gpu and not is_on_gpu(source.values):  # host data gives results on the host
            home = place_of(source.values)
        if self.device is None and is_large_cpu_tensor(source.values):
            source = replace(source, values=to_numpy(source.values))
            place = place_of(source.values)

        def job(data: Matrix) -> tuple[Fit, Profile]:
            fit = self._learn(data, labels, groups)
            if data.fill is not None:
                fit = replace(fit, rule=replace(fit.rule, fill=pick(data.fill, fit.rule.genes)))
            profile = describe(data, labels.codes, fit.rule, groups)
            return fit if data.place is home else fit.moved(home), profile

        fit, profile = compute(source, place, parameters.memory(self.max_memory), job)
        # Nothing is stored before here, so a failed fit leaves the last one whole.
        self.__dict__.update(fit.attributes | fit.arrays)
        self._rule, self._statistics, self._profile = fit.rule, fit.statistics, profile
        self._gene_names, self.fingerprint_ = source.names, fingerprint(source)
        self.classes_, self.n_features_in_ = labels.classes, source.shape[1]
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no GPU array, so it loads on a machine without a card."""
        return off_gpu(super().__getstate__())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_rule")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")

    @property
    def _fitted(self) -> LinearRule:
        self._check_fitted()
        return self._rule

    @property
    def feature_names_in_(self) -> Host:
        """The names of the genes, if `fit` was given a table whose columns are named by text."""
        names = getattr(self, "_gene_names", None)
        if names is None or names.inferred_type != "string":
            raise AttributeError("feature_names_in_ is set by fitting on named columns.")
        return np.asarray(names, dtype=object)

    @property
    def gene_names_(self) -> pd.Index:
        """Every gene's name, or its position if it had none."""
        self._check_fitted()
        return pd.RangeIndex(self.n_features_in_) if self._gene_names is None else self._gene_names

    @property
    def coef_(self) -> Array:
        """(K, p) weights of the genes; (1, p), second class against first, for two classes."""
        rule = self._fitted
        with place_of(rule.coef).current():
            return scatter_genes(self._versus(rule.coef), rule.genes, self.n_features_in_)

    @property
    def intercept_(self) -> Array:
        """(K,) or (1,), so that ``X @ coef_.T + intercept_`` is the decision function."""
        rule = self._fitted
        with place_of(rule.coef).current():
            at_centre = namespace(rule.coef).sum(rule.coef * rule.centre, axis=1)
            return self._versus(rule.intercept - at_centre)

    def _versus(self, by_class: Array) -> Array:
        return by_class[1:, ...] - by_class[:1, ...] if len(self.classes_) == 2 else by_class

    def _get_support_mask(self) -> Host:
        genes, mask = self._fitted.genes, np.zeros(self.n_features_in_, dtype=bool)
        mask[genes] = True
        return mask

    def _new_samples(self, X: Any) -> Source:
        """`X`, checked to have the genes of the fit in the same order."""
        self._check_fitted()
        source, fitted, name = as_source(X), self._gene_names, type(self).__name__
        if fitted is not None and source.names is not None and not fitted.equals(source.names):
            raise ValueError(_name_mismatch(fitted, pd.Index(source.names)))
        if fitted is None and source.names is not None:  # columns 0, 1, ... that have been moved
            positions = self.gene_names_
            if not positions.equals(source.names) and positions.isin(source.names).all():
                raise ValueError(_name_mismatch(positions, source.names))
        if source.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {source.shape[1]} features, but {name} is expecting "
                f"{self.n_features_in_} features as input."
            )
        if fitted is not None and source.names is None:
            warnings.warn(
                f"X does not have valid feature names, but {name} was fitted with feature names. "
                "Its genes are taken to be in the same order.",
                stacklevel=4,
            )
        return source

    def _from_scores(self, X: Any, function: Callable[[Array], Array]) -> Array:
        """A function of the (n, K) scores, on X's device; in float32 if X and the fit both are."""
        source, rule = self._new_samples(X), self._rule
        single = rule.coef.dtype == namespace(rule.coef).float32
        place = place_of(source.values, single=None if single else False)
        with source.workspace(place, parameters.memory(self.max_memory)) as work:
            return function(place.array(rule.scores(source, work)))

    def decision_function(self, X: Any) -> Array:
        """Discriminant scores (n, K); for two classes (n,), the second's less the first's."""
        scores = self._from_scores(X, lambda s: s[:, 1] - s[:, 0] if s.shape[1] == 2 else s)
        return _for_caller(scores, "decision_function")

    def predict_proba(self, X: Any) -> Array:
        """Class probabilities (n, K), in the library and on the device of `X`."""
        return _for_caller(self._from_scores(X, softmax), "predict_proba")

    def predict(self, X: Any) -> Host:
        """The most probable class of each sample, as a NumPy array."""
        best = self._from_scores(X, lambda scores: namespace(scores).argmax(scores, axis=1))
        return self.classes_[to_numpy(best)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of samples that are classified correctly."""
        source = as_source(X)
        right = self.predict(source) == per_sample(y, source, "y")
        weights = None if sample_weight is None else to_numpy(sample_weight)
        return float(np.average(right, weights=weights))

    def transform(self, X: Any) -> Any:
        """The selected genes' columns, unchanged."""
        columns = self._new_samples(X).read(genes=self._rule.genes)
        return to_numpy(columns) if is_foreign(columns) and wants_a_table(self) else columns

    def inverse_transform(self, X: Any) -> Any:
        """The selected genes' columns in their old places, with zeros for the other genes."""
        genes = self._fitted.genes
        if hasattr(X, "tocsr"):
            return super().inverse_transform(X)
        X = detached(X) if is_foreign(X) else np.asarray(X)
        if X.ndim != 2 or X.shape[1] != len(genes):
            raise ValueError(
                f"X has a different shape than during fitting: {tuple(X.shape)}, where "
                f"{len(genes)} genes were selected."
            )
        with place_of(X).current():
            return namespace(X).astype(scatter_genes(X, genes, self.n_features_in_), X.dtype)

    def gene_table(self) -> pd.DataFrame:
        """The selected genes, strongest first, with a score for each class and their rank."""
        genes, scores = self._fitted.genes, to_numpy(self._statistics)
        return self._table(genes, scores, np.abs(scores).max(axis=0), self._columns())

    def signature(self, *, transform: str | None = None) -> "Signature":
        """The fitted rule as a `Signature`, to save and to apply to new cohorts by gene name.

        `transform` names what was already done to the training data, "log2" or "log-cpm" as
        `shrinkda.signature.transform` does it, so that the signature does it to new data.
        """
        from shrinkda.signature import Signature

        return Signature.from_estimator(self, transform=transform)

    def _columns(self) -> dict[str, Host]:
        """Further columns of the gene table, with a value for each selected gene."""
        return {}

    def _table(
        self, genes: Host, scores: Host, strength: Host, columns: dict[str, Host]
    ) -> pd.DataFrame:
        order = np.argsort(-strength, kind="stable")
        by_class = {f"score_{label}": row for label, row in zip(self.classes_, scores, strict=True)}
        names = self.gene_names_[genes].to_flat_index().rename("gene")
        table = pd.DataFrame(by_class | columns, index=names).iloc[order]
        table.insert(0, "rank", np.arange(1, len(genes) + 1))
        return table


def _for_caller(result: Array, method: str) -> Array:
    return to_numpy(result) if is_on_gpu(result) and scikit_learn_reads(method) else result


def _name_mismatch(fitted: pd.Index, given: pd.Index) -> str:
    lines = ["The feature names should match those that were passed during fit."]
    if (unseen := given[~given.isin(fitted)]).size:
        lines.append(f"Feature names unseen at fit time: {some(unseen)}.")
    if (absent := fitted[~fitted.isin(given)]).size:
        lines.append(f"Feature names seen at fit time, yet now missing: {some(absent)}.")
    if len(lines) == 1:
        lines.append("Feature names must be in the same order as they were in fit.")
    return "\n".join([*lines, "To match genes by name, use signature().predict(X)."])
