"""Sentences that a reader needs before quoting a study's error."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shrinkda._data.inputs import some
from shrinkda._stats import verdict
from shrinkda._stats.metrics import Scorecard
from shrinkda.studies.design import Design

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


def on_replicates(design: Design, names: Any) -> Iterator[str]:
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
