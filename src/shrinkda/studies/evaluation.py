"""An honest estimate of a classifier's error on new samples."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from shrinkda import _parameters as parameters
from shrinkda._stats.results import Result
from shrinkda.studies import notes
from shrinkda.studies.fitted import refuse_other_data
from shrinkda.studies.nesting import n_risk_groups
from shrinkda.studies.outcomes import Tally
from shrinkda.studies.study import Study
from shrinkda.studies.survival import SurvivalDesign, SurvivalTally


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Result):
    """What `evaluate` found.

    Attributes
    ----------
    error : float
        The share of held-out predictions that were wrong.
    interval : (float, float)
        A 95% interval for the error that the estimator, fitted on all these samples, makes on new
        samples from the same population. With `batch`, it is for the mean error on new batches.
    balanced_error : float
        The mean of `class_errors`.
    class_errors : Series
    confusion : DataFrame
        Samples by true class (rows) and predicted class, averaged over repeats.
    metrics : DataFrame
        For each class, its size ``n``, and its ``sensitivity``, ``specificity``, ``ppv``, ``npv``
        and ``auc``, each with the ``_low`` and ``_high`` end of a 95% interval.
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
    n_folds, n_repeats : int
        Outer folds over all repeats, and the most that any sample was held out.
    groups : Series or None
        A number for each set of samples that was kept in one fold: groups, joined by replicates.
    batch_errors : Series or None
        The error on each batch, when it was left out.
    batch_table : DataFrame or None
        Samples by class (rows) and batch.
    unadapted_error : float or None
        With `batch`, the error of the estimator's own `predict`, which does not adapt.
    notes : tuple of str
        What to know before quoting the error: that it is no better than guessing, that a class is
        nearly never called, or that X holds replicates. They are printed with the result.
    """

    probabilities: pd.DataFrame | None
    selection_frequency: pd.Series
    n_genes: float
    p_value: float | None
    n_folds: int
    n_repeats: int
    groups: pd.Series | None
    batch_errors: pd.Series | None
    batch_table: pd.DataFrame | None
    unadapted_error: float | None
    notes: tuple[str, ...]

    def _lines(self) -> list[str]:
        return [
            self._headline(),
            *self.notes,
            f"{len(self.labels):,} samples, {self.n_folds:,} outer folds, "
            f"{self.n_genes:,.0f} of {len(self.selection_frequency):,} genes on average",
            *([] if self.p_value is None else [f"Permutation p-value {self.p_value:.3g}"]),
            *self._worst_batches(),
        ]

    def _worst_batches(self) -> Iterator[str]:
        if self.batch_errors is not None:
            errors = self.batch_errors.dropna().sort_values(ascending=False, kind="stable")
            shown = ", ".join(f"{name}: {error:.1%}" for name, error in errors.iloc[:10].items())
            yield f"Error by batch, worst first: {shown}{', ...' * (len(errors) > 10)}"


def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 10,
    n_repeats: int = 5,
    groups: Any = None,
    batch: Any = None,
    covariates: Any = None,
    n_permutations: int = 0,
    n_jobs: int | None = None,
    random_state: Any = 0,
    progress: bool = True,
) -> Any:
    """Estimate the error on new samples, with all tuning and gene selection inside the folds.

    Parameters
    ----------
    estimator : classifier
        One of ours, or any scikit-learn classifier, pipeline or search. It is not changed.
        It is fitted afresh in each fold, so a model that was fitted on other data is refused.
    X : array, DataFrame, sparse matrix or memory map of shape (n, p)
    y : array of shape (n,)
        Class labels; for a `SurvivalPAMCV`, each sample's event and time.
    cv : int, splitter or iterable of (train, test), default=10
        The outer folds. A count gives stratified, shuffled folds.
    n_repeats : int, default=5
        How often to draw the folds, when `cv` is a count.
    groups : array of shape (n,), optional
        Samples with the same value, such as a patient's, stay together in outer and inner folds.
        So do copies and near-copies of a sample, which are found without being named.
    batch : array of shape (n,), optional
        Each sample's batch, site or study. Whole batches are left out: one at a time, unless
        there are more than `cv`. Estimators whose `fit` takes `batch` are given it, and ours call
        a left-out batch after ``signature().adapt`` on its unlabelled samples.
    covariates : DataFrame, mapping or array, optional
        Numbers or categories, such as age and sex, for the `fit` and `predict` of each fold.
    n_permutations : int, default=0
        Repeat everything on so many shuffles of the labels, for a p-value. The shuffles keep
        the design: groups of one class stay so, pairs stay pairs, folds stay stratified, and
        batches keep their mixes of classes.
    n_jobs : int, optional
        Folds to run at once, as in joblib. The result does not depend on it.
    random_state : int, Generator or None, default=0
        Seeds the folds, the shuffles and any part of the estimator that has no seed.
    progress : bool, default=True
        Show a bar once the run has taken two seconds.

    Returns
    -------
    Evaluation, or SurvivalEvaluation for a `SurvivalPAMCV`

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
        X,
        y,
        groups,
        [None],
        [estimator],
        cv=cv,
        n_repeats=n_repeats,
        random_state=random_state,
        batch=batch,
        covariates=covariates,
        n_risk_groups=n_risk_groups(estimator),
    )
    refuse_other_data(estimator, study)
    design, p = study.design, study.source.shape[1]
    tally = (
        SurvivalTally(design, p, n_permutations)
        if isinstance(design, SurvivalDesign)
        else Tally(design, p, n_permutations)
    )
    study.run(
        tally.add, n_jobs=n_jobs, progress=progress, detailed=True, n_permutations=n_permutations
    )
    if isinstance(tally, SurvivalTally):
        return tally.result(study.source.sample_names, study.source.names)

    p_value = tally.p_value() if n_permutations else None
    card = tally.verdicts.scorecard(study.source.sample_names, tally.probabilities())
    table, unadapted = study.batch_table(), tally.unadapted_error()
    return Evaluation(
        card=card,
        label_name=getattr(y, "name", None),
        probabilities=(
            None if card.scores is None else pd.DataFrame(card.scores, card.samples, card.classes)
        ),
        selection_frequency=pd.Series(
            tally.uses / design.n_folds, study.source.names, name="frequency"
        ),
        n_genes=float(tally.uses.sum() / design.n_folds),
        p_value=p_value,
        n_folds=design.n_folds,
        n_repeats=design.n_repeats,
        groups=study.groups(),
        batch_errors=(
            None if table is None else pd.Series(card.batch_errors(), table.columns, name="error")
        ),
        batch_table=table,
        unadapted_error=unadapted,
        notes=(
            *notes.on_calls(card, "The classifier", p_value),
            *notes.on_batches(design, study.nuisances, study.adjusts_for, unadapted),
            *notes.on_replicates(design, card.samples),
        ),
    )
