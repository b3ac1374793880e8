"""An honest estimate of a classifier's error on new samples."""

import contextlib
import html
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from shrinkda._backend import Host
from shrinkda.estimators import parameters
from shrinkda.studies.resampling import Study

INFLATION = 2  # of the binomial variance, because the folds share their training samples


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """What `evaluate` found.

    Attributes
    ----------
    error : float
        The share of held-out predictions that were wrong.
    interval : (float, float)
        A 95% interval for the error that the estimator, fitted on all these samples, makes on new
        samples from the same population.
    balanced_error : float
        The mean of `class_errors`.
    class_errors : Series
    confusion : DataFrame
        Samples by true class (rows) and predicted class, averaged over repeats.
    probabilities : DataFrame or None
        Samples × classes, held out and averaged over repeats. None if the classifier has none.
    labels : Series
        The true classes, indexed as `probabilities` is.
    selection_frequency : Series
        For every gene, in the order of X, the share of folds whose model used it.
    n_genes : float
        The mean number of genes in a fold's model.
    p_value : float or None
        From label permutations, if they were asked for.
    n_folds : int
        Outer folds, over all repeats.
    """

    error: float
    interval: tuple[float, float]
    balanced_error: float
    class_errors: pd.Series
    confusion: pd.DataFrame
    probabilities: pd.DataFrame | None
    labels: pd.Series
    selection_frequency: pd.Series
    n_genes: float
    p_value: float | None
    n_folds: int

    def _lines(self) -> list[str]:
        low, high = self.interval
        return [
            f"Error {self.error:.1%} (95% interval {low:.1%} to {high:.1%}), "
            f"balanced error {self.balanced_error:.1%}",
            f"{len(self.labels):,} samples, {self.n_folds:,} outer folds, "
            f"{self.n_genes:,.0f} of {len(self.selection_frequency):,} genes on average",
            *([] if self.p_value is None else [f"Permutation p-value {self.p_value:.3g}"]),
        ]

    def _table(self) -> pd.DataFrame:
        errors = self.class_errors.map("{:.1%}".format).rename("error")
        table = pd.concat([self.confusion.map("{:,.1f}".format), errors], axis=1)
        return table.rename_axis(index="true", columns="predicted")

    def __repr__(self) -> str:
        return "\n".join([*self._lines(), "", self._table().to_string(max_rows=40, max_cols=20)])

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(html.escape, self._lines()))
        return f"<p>{lines}</p>{self._table().to_html(max_rows=40, max_cols=20, border=0)}"


def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 10,
    n_repeats: int = 5,
    groups: Any = None,
    n_permutations: int = 0,
    n_jobs: int | None = None,
    random_state: Any = 0,
    progress: bool = True,
) -> Evaluation:
    """Estimate the error on new samples, with all tuning and gene selection inside the folds.

    Parameters
    ----------
    estimator : classifier
        One of ours, or any scikit-learn classifier, pipeline or search. It is not changed.
    X : array, DataFrame, sparse matrix or memory map of shape (n, p)
    y : array of shape (n,)
    cv : int, splitter or iterable of (train, test), default=10
        The outer folds. A count gives stratified, shuffled folds.
    n_repeats : int, default=5
        How often to draw the folds, when `cv` is a count.
    groups : array of shape (n,), optional
        Samples with the same value, such as a patient's, stay together in outer and inner folds.
    n_permutations : int, default=0
        Repeat everything on so many shuffles of the labels, for a p-value. Labels are shuffled
        between whole groups if each group has one class, and otherwise within groups.
    n_jobs : int, optional
        Folds to run at once, as in joblib. The result does not depend on it.
    random_state : int, Generator or None, default=0
        Seeds the folds, the shuffles and any part of the estimator that has no seed.
    progress : bool, default=True
        Show a bar once the run has taken two seconds.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from shrinkda import PAMCV, datasets, evaluate
    >>> X, y = datasets.load_srbct(return_X_y=True)
    >>> result = evaluate(PAMCV(), X, y, n_repeats=1)
    >>> result.error < 0.05, result.confusion.shape
    (True, (4, 4))
    """
    n_permutations = parameters.count("n_permutations", n_permutations, 0)
    study = Study(
        X, y, groups, [None], [estimator], cv=cv, n_repeats=n_repeats, random_state=random_state
    )
    (n, p), truth, K = study.source.shape, study.labels.codes, len(study.labels.classes)
    errors, tested = np.zeros((2, n_permutations + 1))
    counts, sums, times, used = np.zeros((K, K)), np.zeros((n, K)), np.zeros(n), np.zeros(p)
    has_probabilities = True
    run = study.run(n_jobs=n_jobs, progress=progress, detailed=True, n_permutations=n_permutations)
    with contextlib.closing(run):
        for permutation, test, _, [[calls]] in run:
            errors[permutation] += calls.errors
            tested[permutation] += len(test)
            if not permutation:
                np.add.at(counts, (truth[test], calls.codes), 1)
                np.add.at(times, test, 1)
                used[calls.genes] += 1
                if calls.probabilities is None:
                    has_probabilities = False
                else:
                    np.add.at(sums, test, calls.probabilities)

    rates, seen = errors / tested, times > 0
    classes, samples = pd.Index(study.labels.classes), study.source.sample_names
    samples = pd.RangeIndex(n) if samples is None else samples
    confusion = pd.DataFrame(
        counts * seen.sum() / times.sum(), classes.rename("true"), classes.rename("predicted")
    )
    class_errors = (1 - np.diag(counts) / pd.Series(counts.sum(axis=1), classes)).rename("error")
    probabilities = pd.DataFrame(sums / np.where(seen, times, np.nan)[:, None], samples, classes)
    return Evaluation(
        error=float(rates[0]),
        interval=error_interval(rates[0], independent_units(times, study.groups) / INFLATION),
        balanced_error=float(class_errors.mean()),
        class_errors=class_errors,
        confusion=confusion,
        probabilities=probabilities if has_probabilities else None,
        labels=pd.Series(classes[truth], samples, name=getattr(y, "name", None)),
        selection_frequency=pd.Series(used / study.n_folds, study.source.names, name="frequency"),
        n_genes=float(used.sum() / study.n_folds),
        p_value=float(np.mean(rates <= rates[0])) if n_permutations else None,
        n_folds=study.n_folds,
    )


def independent_units(times: Host, groups: Host | None) -> float:
    """Kish's effective number of samples or groups, given how often each sample was held out."""
    weights = times if groups is None else np.bincount(groups, times)
    return float(weights.sum() ** 2 / (weights @ weights))


def error_interval(error: float, n: float) -> tuple[float, float]:
    """The 95% Clopper–Pearson interval for a rate measured on `n` independent trials."""
    wrong, right = error * n, (1 - error) * n
    low = betaincinv(wrong, right + 1, 0.025) if wrong else 0.0
    high = betaincinv(wrong + 1, right, 0.975) if right else 1.0
    return float(low), float(high)
