"""Sentences that a reader needs before quoting a study's error."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtri

from shrinkda._inputs import some
from shrinkda.studies.design import Design
from shrinkda.studies.outcomes import Verdicts

RARELY = 0.25  # calls of a class, for each sample that belongs to it
BALANCE = 'priors="uniform" and scoring="balanced_error"'


def on_calls(
    verdicts: Verdicts, subject: str, p_value: float | None = None, n_tried: int = 1
) -> Iterator[str]:
    """Whether a classifier, the best of `n_tried`, only guesses or neglects some class."""
    classes, shares, error = verdicts.labels.classes, verdicts.shares(), verdicts.error()
    guessing, largest = 1 - shares.max(), some(classes[[shares.argmax()]])
    informed = (p_value is not None and p_value <= 0.05) or _beats_chance(verdicts, n_tried)
    if error >= guessing - 1e-9 or not informed:
        doubt = "" if error >= guessing - 1e-9 else ", within chance,"
        advice = (
            "It does tell the classes apart, so judge it by the balanced error."
            if informed
            else "Check the labels and the values' scale, or try more samples or another method."
        )
        yield (
            f"{subject} is{doubt} no better than always guessing the largest class, {largest}, "
            f"which has an error of {guessing:.1%}. {advice}"
        )
    confusion = verdicts.confusion()
    neglected = (shares > 0) & (confusion.sum(axis=0) <= RARELY * confusion.sum(axis=1))
    if neglected.any():
        missed = np.average(verdicts.class_errors()[neglected], weights=shares[neglected])
        yield (
            f"{subject} nearly never calls class {some(classes[neglected])}, and misses "
            f"{missed:.0%} of those samples. To give each class the same weight, try {BALANCE}."
        )


def _beats_chance(verdicts: Verdicts, n_tried: int) -> bool:
    """Whether the error, or else the balanced error, is below chance at the 5% level."""
    present, trials = verdicts.shares() > 0, verdicts.trials()
    shares, margin = verdicts.shares()[present], -ndtri(0.05 / np.sqrt(n_tried))
    guessing, blind = 1 - shares.max(), 1 - 1 / len(shares)
    spread = np.sqrt(guessing * (1 - guessing) / trials)
    balanced_spread = np.sqrt(blind * (1 - blind) * np.sum(1 / shares) / trials) / len(shares)
    return bool(
        verdicts.error() < guessing - margin * spread
        or verdicts.class_errors()[present].mean() < blind - margin * balanced_spread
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
