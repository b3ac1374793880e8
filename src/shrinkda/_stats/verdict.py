"""Sentences that a reader needs before quoting an error."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from shrinkda._data.inputs import some
from shrinkda._stats.metrics import Scorecard

RARELY = 0.25  # calls of a class, for each sample that belongs to it


def on_calls(
    card: Scorecard,
    subject: str,
    *,
    if_guessing: str,
    if_neglecting: str,
    p_value: float | None = None,
    n_tried: int = 1,
) -> Iterator[str]:
    """Whether a classifier, the best of `n_tried`, only guesses or neglects some class."""
    tested, error = card.tested(), card.error().value
    shares = tested / tested.sum()
    guessing, largest = 1 - shares.max(), some(card.classes[[shares.argmax()]])
    if guessing:  # On samples of one class, guessing is always right.
        informed = (p_value is not None and p_value <= 0.05) or _beats_chance(card, n_tried)
        if error >= guessing - 1e-9 or not informed:
            doubt = "" if error >= guessing - 1e-9 else ", within chance,"
            advice = "It does tell the classes apart, so judge it by the balanced error."
            yield (
                f"{subject} is{doubt} no better than always guessing the largest class, {largest}, "
                f"which has an error of {guessing:.1%}. {advice if informed else if_guessing}"
            )
    scored = (
        np.ones(len(shares), bool) if card.scores is None else ~np.isnan(card.scores).all(axis=0)
    )
    neglected = scored & (tested > 0) & (card.called.sum(axis=0) <= RARELY * tested)
    if neglected.any():
        missed = np.average(card.class_errors()[neglected], weights=shares[neglected])
        yield (
            f"{subject} nearly never calls class {some(card.classes[neglected])}, and misses "
            f"{missed:.0%} of those samples. {if_neglecting}"
        )


def _beats_chance(card: Scorecard, n_tried: int) -> bool:
    """Whether the error, or else the balanced error, is below chance at the 5% level."""
    tested, trials = card.tested(), card.units(card.times)
    shares, margin = tested[tested > 0] / tested.sum(), -ndtri(0.05 / np.sqrt(n_tried))
    guessing, blind = 1 - shares.max(), 1 - 1 / len(shares)
    spread = np.sqrt(guessing * (1 - guessing) / trials)
    balanced_spread = np.sqrt(blind * (1 - blind) * np.sum(1 / shares) / trials) / len(shares)
    return bool(
        card.error().value < guessing - margin * spread
        or np.nanmean(card.class_errors()) < blind - margin * balanced_spread
    )
