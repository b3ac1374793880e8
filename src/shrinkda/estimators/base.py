"""What every estimator does with its linear rule."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags

from shrinkda import _parameters as parameters
from shrinkda._array import (
    Array,
    Host,
    Place,
    detached,
    is_foreign,
    is_on_gpu,
    namespace,
    place_of,
    to_numpy,
)
from shrinkda._array.backend import off_gpu
from shrinkda._array.rows import ALL, Index, as_slice
from shrinkda._data.inputs import as_source
from shrinkda._data.source import Source
from shrinkda._data.storage import open_data, where_to_fit
from shrinkda._folds.labels import Labels, encode_groups, encode_labels, per_sample
from shrinkda._folds.nuisance import Nuisances
from shrinkda._folds.plan import SampleInfo
from shrinkda._folds.sketch import fingerprint
from shrinkda._model.model import Model
from shrinkda._model.profile import describe
from shrinkda._model.rule import scatter_genes, softmax
from shrinkda._model.scales import on_one_scale
from shrinkda._tuning.outcome import class_means, only_adjustment, only_rule
from shrinkda._tuning.search import Found, Recipe, search
from shrinkda.estimators.folds import checked_weights, plan_of_fit
from shrinkda.estimators.handover import scikit_learn_reads, wants_a_table
from shrinkda.estimators.inputs import View
from shrinkda.signature import Signature


class LinearClassifier(ClassifierMixin, SelectorMixin, BaseEstimator):
    """A classifier and gene selector. A subclass turns its parameters into a `Recipe`."""

    device: str | None
    max_memory: float | str | None
    model_: Model

    def _labels(self, y: Any, source: Source, sample_weight: Any) -> Labels:
        return encode_labels(y, source)

    def _recipe(self, labels: Labels) -> Recipe:
        raise NotImplementedError

    def _attributes(self, found: Found, home: Place) -> dict[str, Any]:
        """What to set on the estimator beside its model, with large arrays brought `home`."""
        return {"priors_": found.inherited.priors[0].copy()}

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        *,
        sample_weight: Any = None,
        batch: Any = None,
        covariates: Any = None,
    ) -> Self:
        """Choose the genes and fit the rule.

        Parameters
        ----------
        X : samples × genes
            A NumPy, CuPy or PyTorch array, a DataFrame, an AnnData, a SciPy sparse matrix or a
            memory map. It decides the library, the device and the precision. NaN is missing.
        y : a label for each sample
        groups : a value for each sample, optional
            Samples with the same value, such as a patient's, stay in one inner fold.
        sample_weight : a number for each sample, optional
            A sample counts as if it had been measured so many times.
        batch : a value for each sample, optional
            Each batch's offsets are estimated beside the classes, and removed. A batch on plainly
            another scale is rescaled. For a new batch, use ``signature().adapt``.
        covariates : DataFrame, mapping or array, optional
            Numbers or categories, such as age and sex, whose effects are removed likewise.
            `predict` then asks for them.
        """
        source = as_source(X)
        labels, groups = self._labels(y, source, sample_weight), encode_groups(groups, source)
        labels.warn_if_small()
        recipe, view = recipe_of(self, labels), View.of(self, source)
        samples = SampleInfo(len(labels.classes), checked_weights(sample_weight, source, labels))
        source, place, home = where_to_fit(source, self.device)

        # A product outside this block would wake BLAS's threads, which then spin on our cores.
        with source.working(place, parameters.memory(self.max_memory)) as tiling:
            if nuisances := Nuisances.of(batch, covariates, source, labels):
                samples = nuisances.added_to(samples)
            plan, groups = plan_of_fit(source, labels, samples, groups, recipe.tuning)
            normaliser, seen, candidates = view.seen(source, samples.weights, tiling)
            if nuisances and nuisances.batch is not None:
                seen = on_one_scale(seen, nuisances.batch, labels.codes, tiling)
            found = search(recipe, open_data(seen, tiling), plan, candidates)
            warn_if_no_genes(found)
            rule, statistics = only_rule(found)
            model = Model(
                type(self).__name__,
                rule.moved(home),
                home.array(statistics),
                labels.classes,
                source.names,
                source.shape[1],
                describe(
                    seen, found.parents, labels.codes, rule, groups, complete=found.fill is None
                ),
                normaliser,
                only_adjustment(found, rule, nuisances.coding) if nuisances else None,
                survival=labels.shares is not None,
            )
            attributes = self._attributes(found, home)
            levels = class_means(found, self._tabled(rule.genes))
        # Nothing is stored before here, so a failed fit leaves the last one whole.
        self.model_, self.fingerprint_, self._levels = model, fingerprint(source), levels
        self.classes_, self.n_features_in_ = labels.classes, source.shape[1]
        self.__dict__.update(attributes)
        return self

    def _tabled(self, selected: Host) -> Index:
        """The genes that `gene_table` lists."""
        return as_slice(selected)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no GPU array, so it loads on a machine without a card."""
        return off_gpu(super().__getstate__())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _model(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        return self.model_

    @property
    def feature_names_in_(self) -> Host:
        """The names of the genes, if `fit` was given a table whose columns are named by text."""
        names = self._model.names
        if names is None or names.inferred_type != "string":
            raise AttributeError("feature_names_in_ is set by fitting on named columns.")
        return np.asarray(names, dtype=object)

    @property
    def gene_names_(self) -> pd.Index:
        """Every gene's name, or its position if it had none."""
        return self._model.gene_names

    @property
    def coef_(self) -> Array:
        """(K, p) weights of the genes; (1, p), second class against first, for two classes."""
        rule = self._model.rule
        with place_of(rule.coef).current():
            return scatter_genes(self._versus(rule.coef), rule.genes, self.n_features_in_)

    @property
    def intercept_(self) -> Array:
        """(K,) or (1,), so that ``X @ coef_.T + intercept_`` is the decision function."""
        rule = self._model.rule
        with place_of(rule.coef).current():
            at_centre = namespace(rule.coef).sum(rule.coef * rule.mean_term, axis=1)
            return self._versus(rule.intercept - at_centre)

    def _versus(self, by_class: Array) -> Array:
        return by_class[1:, ...] - by_class[:1, ...] if len(self.classes_) == 2 else by_class

    def _get_support_mask(self) -> Host:
        genes, mask = self._model.rule.genes, np.zeros(self.n_features_in_, dtype=bool)
        mask[genes] = True
        return mask

    def _from_scores(self, X: Any, covariates: Any, function: Callable[[Array], Array]) -> Array:
        """A function of the (n, K) scores, on X's device; in float32 if X and the fit both are."""
        source, rule = self._model.new_samples(X), self.model_.rule
        single = rule.coef.dtype == namespace(rule.coef).float32
        place = place_of(source.values, single=None if single else False)
        with source.working(place, parameters.memory(self.max_memory)) as tiling:
            return function(place.array(self.model_.scores(source, covariates, tiling)))

    def decision_function(self, X: Any, *, covariates: Any = None) -> Array:
        """Discriminant scores (n, K); for two classes (n,), the second's less the first's."""
        scores = self._from_scores(
            X, covariates, lambda s: s[:, 1] - s[:, 0] if s.shape[1] == 2 else s
        )
        return for_caller(scores, "decision_function")

    def predict_proba(self, X: Any, *, covariates: Any = None) -> Array:
        """Class probabilities (n, K), in the library and on the device of `X`."""
        return for_caller(self._from_scores(X, covariates, softmax), "predict_proba")

    def predict(self, X: Any, *, covariates: Any = None) -> Host:
        """The most probable class of each sample, as a NumPy array."""
        best = self._from_scores(
            X, covariates, lambda scores: namespace(scores).argmax(scores, axis=1)
        )
        return self.classes_[to_numpy(best)]

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, covariates: Any = None) -> float:
        """The share of samples that are classified correctly."""
        given = {} if covariates is None else {"covariates": covariates}  # for subclasses' sake
        right = self.predict(X, **given) == per_sample(y, as_source(X), "y")
        weights = None if sample_weight is None else to_numpy(sample_weight)
        return float(np.average(right, weights=weights))

    def transform(self, X: Any) -> Any:
        """The selected genes' columns, unchanged."""
        columns = self._model.new_samples(X).read(genes=self.model_.rule.genes)
        return to_numpy(columns) if is_foreign(columns) and wants_a_table(self) else columns

    def inverse_transform(self, X: Any) -> Any:
        """The selected genes' columns in their old places, with zeros for the other genes."""
        genes = self._model.rule.genes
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
        genes, scores = self._model.rule.genes, to_numpy(self.model_.statistics)
        return self._table(genes, scores, np.abs(scores).max(axis=0), self._columns())

    def signature(self, *, transform: str | None = None) -> Signature:
        """The fitted rule as a `Signature`, to save and to apply to new cohorts by gene name.

        `transform` names what was already done to the training data, "log2" or "log-cpm" as
        `shrinkda.signature.transform` does it, so that the signature does it to new data.
        """
        return Signature.from_model(self._model, transform=transform)

    def _columns(self) -> dict[str, Host]:
        """Further columns of the gene table, with a value for each selected gene."""
        return {}

    def _table(
        self, genes: Host, scores: Host, strength: Host, columns: dict[str, Host]
    ) -> pd.DataFrame:
        order = np.argsort(-strength, kind="stable")
        by_class = {f"score_{label}": row for label, row in zip(self.classes_, scores, strict=True)}
        means = self._levels
        levels = {f"mean_{label}": row for label, row in zip(self.classes_, means, strict=True)}
        change = means[1] - means[0] if len(means) == 2 else np.ptp(means, axis=0)
        columns = columns | levels | {"log_fold_change": change}
        names = self.gene_names_[genes].to_flat_index().rename("gene")
        table = pd.DataFrame(by_class | columns, index=names).iloc[order]
        table.insert(0, "rank", np.arange(1, len(genes) + 1))
        return table


def for_caller(result: Array, method: str) -> Array:
    return to_numpy(result) if is_on_gpu(result) and scikit_learn_reads(method) else result


def recipe_of(estimator: LinearClassifier, labels: Labels, selecting: bool = False) -> Recipe:
    """What an estimator asks of the engine. If only `selecting` genes, it need not calibrate."""
    recipe = replace(estimator._recipe(labels), portable=getattr(estimator, "portable", False))
    if not selecting or recipe.tuning is None:
        return recipe
    tunes = recipe.method.needs(1).cells > 1
    return replace(recipe, tuning=replace(recipe.tuning, calibrate=False) if tunes else None)


def warn_if_no_genes(found: Found, parents: Index = ALL) -> None:
    """Only a threshold that the user has fixed can leave no gene."""
    if (empty := (found.rules.genes[parents] < 0).all(axis=1)).any():
        last = to_numpy(found.path.strength)[parents][empty].max()  # type: ignore[attr-defined]
        warnings.warn(
            f"threshold={found.grid.thresholds.flat[0]:g} removes every gene, so only the priors "
            f"decide. The last gene goes at {last:.4g}.",
            stacklevel=3,
        )
