"""A frozen signature's calls on a labelled cohort."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shrinkda._array import Host
from shrinkda._data.inputs import some
from shrinkda._data.source import Source
from shrinkda._folds.labels import MAX_CLASSES, encode_groups, per_sample
from shrinkda._folds.risk_groups import encode_outcome
from shrinkda._stats.metrics import Scorecard
from shrinkda._stats.results import Result
from shrinkda._stats.verdict import on_calls
from shrinkda._survival.outcome import is_outcome
from shrinkda._survival.results import SurvivalValidation, validate_risks
from shrinkda.signature.scoring import Scored
from shrinkda.signature.training import as_text

ADVICE: dict[str, Any] = {
    "if_guessing": "Check the labels, and that the values were prepared as the training data were.",
    "if_neglecting": "If these samples are from another site or platform, adapt the signature.",
}


@dataclass(frozen=True, repr=False, eq=False)
class Validation(Result):
    """What `Signature.validate` found.

    Attributes
    ----------
    error : float
        The share of the samples that were called wrongly.
    interval : (float, float)
        A 95% interval for the error on new samples like these.
    balanced_error : float
        The mean of `class_errors`.
    class_errors : Series
    confusion : DataFrame
        Samples by true class (rows) and call. It has the classes of both the signature and y.
    metrics : DataFrame
        For each of those classes, its size ``n``, and its ``sensitivity``, ``specificity``,
        ``ppv``, ``npv`` and ``auc``, each with the ``_low`` and ``_high`` end of a 95% interval.
    probabilities : DataFrame or None
        Samples × classes. None for a signature of centroids.
    labels : Series
        The true classes.
    report : DataFrame
        What `Signature.report` gives for these samples.
    notes : tuple of str
        What a reader must know before trusting the error.
    """

    probabilities: pd.DataFrame | None
    report: pd.DataFrame
    notes: tuple[str, ...]

    def _lines(self) -> list[str]:
        groups, flags = self.card.groups, self.report[["ambiguous", "unknown"]].sum()
        within = "" if groups is None else f" in {groups.max() + 1:,} groups"
        return [
            self._headline(),
            *self.notes,
            f"{len(self.report):,} samples{within}: {flags['ambiguous']:,} ambiguous, "
            f"{flags['unknown']:,} unknown",
        ]


def validate(scored: Scored, y: Any, groups: Any) -> Validation | SurvivalValidation:
    signature, samples, (n, K) = scored.signature, scored.samples, scored.scores.shape
    source = Source(np.empty((n, 0)), samples)
    if signature.training.survival or (K == 2 and is_outcome(y)):
        outcome, patients = encode_outcome(y, source), encode_groups(groups, source)
        return validate_risks(outcome, scored.risks, scored.calls, samples, patients)
    classes, truth = _matched(signature.classes, per_sample(y, source, "y"))
    called, scores = np.zeros((n, len(classes)), int), np.full((n, len(classes)), np.nan)
    called[np.arange(n), scored.calls] = 1
    probabilities = None
    if signature.rule.measure == "probability":
        scores[:, :K] = signature.rule.measures(scored.scores)
        probabilities = pd.DataFrame(np.nan_to_num(scores), samples, classes)
    else:
        # A noisy sample is far from all centroids, so a class's score is its lead over the others.
        second, first = np.sort(scored.scores, axis=1)[:, -2:].T[..., None]
        scores[:, :K] = scored.scores - np.where(scored.scores == first, second, first)
    groups = encode_groups(groups, source)
    card = Scorecard(samples, classes, truth, np.ones(n, int), called, scores, groups)
    sizes, notes = card.tested().astype(int), list(on_calls(card, "The signature", **ADVICE))
    if len(classes) > K:
        notes.append(
            f"The signature has no class {some(classes[K:])}, so {sizes[K:].sum():,} of the "
            "samples count as errors whatever their call."
        )
    if not sizes.all():
        notes.append(f"The cohort has no sample of class {some(classes[sizes == 0])}.")
    return Validation(card, getattr(y, "name", None), probabilities, scored.table(), tuple(notes))


def _matched(known: Host, labels: Host) -> tuple[pd.Index, Host]:
    """The signature's classes followed by the cohort's others, and each label's place in them."""
    codes, found = pd.factorize(labels)
    if len(found) > MAX_CLASSES:
        raise ValueError(f"y has {len(found):,} classes, and the limit is {MAX_CLASSES:,}.")
    ours, theirs = as_text(pd.Index(known)), as_text(pd.Index(found))
    at = ours.get_indexer(theirs)
    if ours.str.lower().is_unique:
        at = np.where(at < 0, ours.str.lower().get_indexer(theirs.str.lower()), at)
    if (at < 0).all():
        raise ValueError(
            f"y has none of the signature's classes: it has {some(found)}, and the signature "
            f"{some(known)}. Rename the labels."
        )
    if ours[0] == f"not {ours[1]}":  # One column of coefficients sets a class against all others.
        at = at.clip(0)
    others = found[at < 0].tolist()
    at[at < 0] = len(known) + np.arange(len(others))
    return pd.Index([*known.tolist(), *others]), at[codes]
