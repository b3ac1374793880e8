"""Sentences that a reader needs before quoting a study's error."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shrinkda._data.inputs import some
from shrinkda._folds.nuisance import Nuisances
from shrinkda._stats import verdict
from shrinkda._stats.metrics import Scorecard
from shrinkda.studies.design import OuterFolds

BALANCE = 'priors="uniform" and scoring="balanced_error"'


def on_calls(
    card: Scorecard, subject: str, p_value: float | None = None, n_tried: int = 1
) -> Iterator[str]:
    advice = "Check the labels and the values' scale, or try more samples or another method."
    return verdict.on_calls(
        card,
        subject,
        if_guessing=advice,
        if_neglecting=f"To give each class the same weight, try {BALANCE}.",
        p_value=p_value,
        n_tried=n_tried,
    )


def on_batches(
    design: OuterFolds,
    nuisances: Nuisances | None,
    adjusts_for: set[str],
    unadapted: float | None = None,
) -> Iterator[str]:
    """What the error is of, and which folds could not be adjusted."""
    if nuisances is None or design.batch is None:
        return
    whole = f"Whole batches were left out ({len(nuisances.batch_names):,} in all)"
    if unadapted is None:
        yield f"{whole}, so the error is that on a new batch."
    else:
        yield (
            f"{whole}, so the error is that on a new batch, after signature().adapt on its "
            f"unlabelled samples. Without adapting, it is {unadapted:.1%}."
        )
    if "batch" not in adjusts_for:
        return
    tests = [
        fold.test
        for fold in design.folds()
        if not nuisances.separable(["batch"], fold.train, fold.codes[fold.train])
    ]
    if tests:
        left_out = nuisances.batch_names[np.unique(design.batch[np.concatenate(tests)])]
        yield (
            f"Without batch {some(left_out)}, a class is confounded with the other batches, so "
            f"{len(tests):,} of {design.n_folds:,} folds were fitted without batch offsets."
        )


def on_replicates(design: OuterFolds, names: Any) -> Iterator[str]:
    if (sets := design.replicates) is None:
        return
    sizes = np.bincount(sets)
    example = np.flatnonzero(sets == np.argmax(sizes > 1))
    shown = f"rows {some(example)}" if names is None else some(names[example])
    yield (
        f"{sizes[sizes > 1].sum():,} samples look like replicates (copies or near-copies) of "
        f"{np.count_nonzero(sizes > 1):,}, such as {shown}. Replicates were kept together: no "
        "fold was trained on a replicate of a sample that it was tested on."
    )
