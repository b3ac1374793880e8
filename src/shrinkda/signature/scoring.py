"""Applying a signature to a cohort: its scores, and the refusals and warnings on the way."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from shrinkda._backend import Host
from shrinkda._inputs import some
from shrinkda.signature.checks import Reference, inspect_scale
from shrinkda.signature.cohort import Cohort, Genes
from shrinkda.signature.rules import Centroids

if TYPE_CHECKING:
    from shrinkda.signature.signature import Signature

ENOUGH = 0.5  # of the coverage that the training samples had
FEWEST_TO_RECENTRE = 5

Checks = dict[str, tuple[Reference, Genes]]


class SignatureWarning(UserWarning):
    """Some genes or samples of a cohort are missing or suspect."""


@dataclass(frozen=True)
class Scored:
    """A cohort's scores. The distances of the checks are left until `table` is asked for."""

    signature: "Signature"
    samples: pd.Index
    scores: Host  # (n, K)
    coverage: Host  # (n,)
    checks: Checks

    @property
    def calls(self) -> Host:
        """(n,) the position of each sample's class."""
        return self.scores.argmax(axis=1)

    @property
    def thin(self) -> Host:
        """(n,) whether too many of a sample's genes are missing to trust its call."""
        return self.coverage < ENOUGH * self.signature.training.coverage

    def table(self) -> pd.DataFrame:
        """What `Signature.report` returns."""
        rule, classes = self.signature.rule, self.signature.classes
        distance = rule.remoteness(self.scores)
        for reference, genes in self.checks.values():
            found = np.concatenate([reference.distances(block) for block in genes.blocks()])
            distance = np.maximum(distance, found)
        by_class = zip(classes, rule.measures(self.scores).T, strict=True)
        columns = {
            "label": classes[self.calls],
            **{f"{rule.measure}_{label}": column for label, column in by_class},
            "coverage": self.coverage,
            "ambiguous": rule.doubtful(self.scores, self.coverage) | self.thin,
            "unknown": distance > 1,
            "distance": distance,
        }
        return pd.DataFrame(columns, index=self.samples)


def score(
    signature: "Signature", X: Any, gene_map: Any, recentre: bool, check_scale: bool
) -> Scored:
    cohort = Cohort(X, signature, gene_map)
    columns, samples = cohort.find(signature.genes), cohort.samples
    _refuse_few(signature, cohort, columns >= 0)
    genes = cohort.own(columns)
    checks = {
        key: (reference, cohort.others(reference.genes))
        for key, reference in (("own", signature.own), ("background", signature.background))
        if reference is not None
    }
    if recentre:
        if len(samples) < FEWEST_TO_RECENTRE:
            raise ValueError(
                f"recentre needs a cohort of at least {FEWEST_TO_RECENTRE} samples, "
                f"not {len(samples)}."
            )
        genes = genes.recentred(signature.rule.centre)
        checks = {key: (r, found.recentred(r.centre)) for key, (r, found) in checks.items()}
    scores, coverage, missing = _scores(signature, genes, checks)
    # The more values the training samples lacked, the less reason there is to refuse.
    if coverage.max() < signature.training.coverage - ENOUGH:
        raise ValueError(
            f"No sample has {_enough(signature)} (at most {coverage.max():.0%}): these genes are "
            f"missing (NaN) or absent: {some(signature.genes[missing], 10)}."
        )
    scored = Scored(signature, samples, scores, coverage, checks)
    doubts = _scale_doubts(scored, genes) if check_scale else ""
    for message in filter(
        None, (" ".join(cohort.notes), doubts, _gap_doubts(scored, genes.present, missing))
    ):
        warnings.warn(message, SignatureWarning, stacklevel=3)
    return scored


def coverage_of(gaps: Host, weights: Host) -> Host:
    """The share of the weight that is left, given which genes (last axis) are lacking."""
    return np.abs(1 - gaps @ weights / (weights.sum() or 1)).round(12)


def _scores(signature: "Signature", genes: Genes, checks: Checks) -> tuple[Host, Host, Host]:
    """Scores (n, K), coverage (n,), and whether each gene is unknown in any sample."""
    rule, weights = signature.rule, signature.weights
    scores, coverage, missing = [], [], np.zeros(len(weights), dtype=bool)
    # Under a detection limit, a gene that gave no value was too low. An absent one is unknown.
    censored = (rule.fill != rule.centre) & genes.present
    for rows in genes.slices():
        block = genes.read(rows)
        if censored.any():
            low = np.isnan(block) & censored
            low[_failed(block, rows, checks)] = False
            np.copyto(block, rule.fill, where=low)
        gaps = np.isnan(block)
        coverage.append(coverage_of(gaps, weights) if gaps.any() else np.ones(len(block)))
        missing |= gaps.any(axis=0)
        scores.append(rule.scores(block))
    return np.concatenate(scores), np.concatenate(coverage), missing


def _failed(block: Host, rows: slice, checks: Checks) -> Host:
    """The samples of a block with no value, in the background either. They are not all low."""
    empty = np.flatnonzero(np.isnan(block).all(axis=1))
    if "background" not in checks or (background := checks["background"][1]).present.mean() < 0.5:
        return empty[:0]
    return empty[np.isnan(background.read(rows.start + empty)).all(axis=1)]


def _refuse_few(signature: "Signature", cohort: Cohort, present: Host) -> None:
    if (share := float(coverage_of(~present, signature.weights))) >= ENOUGH:
        return
    hint = " ".join([*cohort.notes, "If the identifiers are of another kind, pass gene_map=."])
    if cohort.rows_among(signature.genes) > present.sum():
        hint = "Its rows are named like the signature's genes: transpose X."
    raise ValueError(
        f"X has {present.sum():,} of the signature's {len(present):,} genes, with {share:.0%} "
        f"of its weight, and half is needed. It lacks {some(signature.genes[~present])}; its own "
        f"columns are {some(cohort.names)}. {hint}"
    )


def _scale_doubts(scored: Scored, genes: Genes) -> str:
    """Refuse a cohort on another scale, or say which samples seem to be."""
    signature, samples = scored.signature, scored.samples
    if isinstance(rule := signature.rule, Centroids):
        centred = len(signature.genes) >= 16 and (rule.centroids < 0).mean() > 0.25
        if centred and not any((block < 0).any() for block in genes.blocks()):
            return (
                "The centroids are centred gene by gene, but X has no negative value. Centre each "
                "gene of X as the centroids' authors say, or use recentre=True."
            )
    done = f"The signature applies {signature.transform} itself. " if signature.transform else ""
    advice = (
        f"{done}Prepare X as the training data was. If only a batch effect remains, "
        "recentre=True removes it; check_scale=False skips this check."
    )
    if not (odd := inspect_scale(scored.checks, len(samples), advice)):
        return ""
    which, reason = some(samples[list(odd)]), next(iter(odd.values()))
    return f"Sample {which} seems to be on another scale: {reason}."


def _gap_doubts(scored: Scored, present: Host, missing: Host) -> str:
    signature = scored.signature
    lines = [
        f"{which.sum():,} of the signature's {len(which):,} genes {state}, and "
        f"{signature.rule.gaps}: {some(signature.genes[which], 50)}."
        for which, state in ((~present, "are absent"), (missing & present, "have missing values"))
        if which.any()
    ]
    if scored.thin.any():
        lines.append(
            f"Do not trust the call for sample {some(scored.samples[scored.thin], 20)}: under "
            f"{_enough(signature)} is present."
        )
    return " ".join(lines)


def _enough(signature: "Signature") -> str:
    usual = signature.training.coverage
    return f"{'half' if usual == 1 else format(ENOUGH * usual, '.0%')} of the signature's weight"
