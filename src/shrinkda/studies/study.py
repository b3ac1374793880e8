"""A study's checked inputs, and the run that joins its design, its job and its workers."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd
from sklearn.base import is_classifier

from shrinkda._array.threads import borrowed_cores
from shrinkda._folds.labels import encode_groups, encode_labels
from shrinkda._folds.nuisance import Nuisances
from shrinkda._folds.replicates import find_replicates
from shrinkda._folds.risk_groups import encode_outcome, risk_groups
from shrinkda._folds.splitters import random_generator, warn_if_absent
from shrinkda.signature import SignatureWarning
from shrinkda.studies import workers
from shrinkda.studies.data import numbers_of, prepare_data, uses_a_device
from shrinkda.studies.design import Fold, OuterFolds
from shrinkda.studies.job import Job
from shrinkda.studies.listener import overheard, warn_once_each
from shrinkda.studies.nesting import Grouping, Nested, is_ours, seeded
from shrinkda.studies.outcomes import FoldResult
from shrinkda.studies.survival import SurvivalDesign

TASK_VALUES = 1 << 28  # outer folds × values of X in a task: a second or so of a CPU's work
MOST_FOLDS = 1000  # in a task


class Study:
    """Every selector with every classifier, on one design. `source` is X with its names."""

    def __init__(
        self,
        X: Any,
        y: Any,
        groups: Any,
        selectors: Sequence[Any],
        classifiers: Sequence[Any],
        *,
        cv: Any,
        n_repeats: int,
        random_state: Any,
        batch: Any = None,
        covariates: Any = None,
        device: str | None = None,
        n_risk_groups: int | None = None,
    ) -> None:
        models = [*(model for model in selectors if model is not None), *classifiers]
        for model in models:
            if isinstance(model, type) or not hasattr(model, "get_params"):
                raise TypeError(f"Expected an estimator, such as PAMCV(), not {model!r}.")
        for model in classifiers:
            if n_risk_groups is None and not is_classifier(model):
                raise TypeError(f"{type(model).__name__} is not a classifier.")
        rng = random_generator(random_state)
        seed = int(rng.integers(2**31))
        self.data, self.source = prepare_data(X, models)
        design: Callable[..., OuterFolds] = OuterFolds
        if n_risk_groups is None:
            labels = encode_labels(y, self.source)
        else:
            follow_up = encode_outcome(y, self.source)
            labels, design = (
                risk_groups(follow_up, n_risk_groups),
                partial(SurvivalDesign, follow_up),
            )
        groups = encode_groups(groups, self.source)
        self.numbers = numbers = numbers_of(self.source)
        with borrowed_cores():  # Once woken, BLAS's threads would spin through the first folds.
            self.nuisances = nuisances = Nuisances.of(batch, covariates, self.source, labels)
            replicates = None if numbers is None else find_replicates(numbers, labels.codes)
        cv = list(cv) if isinstance(cv, Iterator) else seeded(cv, seed)
        self.design = design(
            cv, n_repeats, labels, groups, replicates, rng, nuisances and nuisances.batch
        )
        self.grouping = Grouping(self.design.groups, replicates, given=groups is not None)
        context = seed, self.grouping, device, self.source, nuisances
        self.selectors = [None if model is None else Nested(model, *context) for model in selectors]
        self.classifiers = [Nested(model, *context) for model in classifiers]
        self.adjusts_for = {
            name
            for each in [*self.selectors, *self.classifiers]
            if each
            for name in each.adjusts_for
        }
        if nuisances and "covariates" in set(nuisances.names) - self.adjusts_for:
            raise TypeError(
                f"{type(classifiers[0]).__name__} has no step whose fit takes covariates, so they "
                "would be ignored. Leave them out, or use one of shrinkda's estimators."
            )

    def batch_table(self) -> pd.DataFrame | None:
        """Samples by class and batch."""
        if self.nuisances is None or self.nuisances.batch is None:
            return None
        return self.nuisances.by_batch(self.design.labels)

    def groups(self) -> pd.Series | None:
        """The groups that the folds keep whole, by sample."""
        groups = self.design.groups
        return None if groups is None else pd.Series(groups, self.source.sample_names, name="group")

    def run(
        self,
        take: Callable[[FoldResult], None],
        *,
        n_jobs: int | None,
        progress: bool,
        detailed: bool = False,
        average_ties: bool = False,
        n_permutations: int = 0,
    ) -> None:
        """Call `take` on each fold's outcome, for the true labels and then for each shuffle."""
        design, nested = self.design, (self.selectors, self.classifiers)
        models = [each.estimator for each in [*self.selectors, *self.classifiers] if each]
        _, heard = overheard(lambda splits: warn_if_absent(splits, design.labels), design.splits)
        total = design.n_folds * (n_permutations + 1)
        heard += workers.run(
            Job(
                self.data,
                design.labels,
                self.grouping,
                self.nuisances,
                *nested,
                detailed,
                average_ties,
            ),
            _tasks(design.folds(n_permutations), self._task_size(models, total, n_jobs)),
            take,
            n_folds=total,
            n_reported=design.n_folds,
            n_jobs=n_jobs,
            on_device=uses_a_device(self.data, models),
            progress=progress,
        )
        # What a signature says of missing genes is for those who apply it, not for each fold.
        heard = [each for each in heard if each[0] is not SignatureWarning]
        warn_once_each(heard, stacklevel=3)

    def _task_size(self, models: list[Any], total: int, n_jobs: int | None) -> int:
        """Outer folds in a task, which is the unit of progress and of work for other processes."""
        if not all(map(is_ours, models)) or self.design.batch is not None:
            return 1
        (n, p), n_workers = self.source.shape, workers.count(n_jobs)
        most = MOST_FOLDS if uses_a_device(self.data, models) else max(4, TASK_VALUES // (n * p))
        # Several tasks for each worker let them finish together.
        count = max(-(-total // min(most, MOST_FOLDS)), 4 * n_workers if n_workers > 1 else 1)
        return -(-total // count)


def _tasks(folds: Iterator[Fold], size: int) -> Iterator[list[Fold]]:
    while task := list(itertools.islice(folds, size)):
        yield task
