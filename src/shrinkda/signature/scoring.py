"""Applying a signature to a cohort: its scores, and the refusals and warnings on the way."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from shrinkda._array import Host
from shrinkda._data.inputs import some
from shrinkda._model.rule import risk_weights
from shrinkda.signature.adaptation import adapt
from shrinkda.signature.checks import Reference, inspect_scale
from shrinkda.signature.cohort import Cohort
from shrinkda.signature.covariates import Adjusted
from shrinkda.signature.genes import Genes
from shrinkda.signature.parts import Parts
from shrinkda.signature.rules import Centroids, Heterogeneous, Linear
from shrinkda.signature.scales import for_values
from shrinkda.signature.shift import cohort_shift

ENOUGH = 0.5  # of the coverage that the training samples had
SHIFTED = (
    "The cohort as a whole is shifted from the training data, as if its genes were centred or it "
    "came from another site, platform or tissue, so all its calls count as unknown. If it is "
    "another site, signature.adapt(X) or recentre=True learns its offset."
)

Checks = dict[str, tuple[Reference, Genes]]


class SignatureWarning(UserWarning):
    """Some genes or samples of a cohort are missing or suspect."""


@dataclass(frozen=True)
class Scored:
    """A cohort's scores. The distances of the checks are left until `table` is asked for."""

    signature: Parts
    samples: pd.Index
    scores: Host  # (n, K)
    coverage: Host  # (n,)
    checks: Checks
    shift: float = 0.0  # of the whole cohort, if it is past the limit of 1

    @property
    def calls(self) -> Host:
        """(n,) the position of each sample's class."""
        return self.scores.argmax(axis=1)

    @property
    def risks(self) -> Host:
        """(n,) if the classes are in order of risk."""
        return self.scores @ risk_weights(self.scores.shape[1])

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
        distance = np.maximum(distance, self.shift)
        by_class = zip(classes, rule.measures(self.scores).T, strict=True)
        columns = {
            "label": classes[self.calls],
            **({"risk": self.risks} if self.signature.training.survival else {}),
            **{f"{rule.measure}_{label}": column for label, column in by_class},
            "coverage": self.coverage,
            "ambiguous": rule.doubtful(self.scores, self.coverage) | self.thin,
            "unknown": distance > 1,
            "distance": distance,
        }
        return pd.DataFrame(columns, index=self.samples)


def read(
    signature: Parts, X: Any, covariates: Any, gene_map: Any
) -> tuple[Cohort, Genes, dict[str, Genes]]:
    """The cohort, the rule's genes in it, and those of each of the signature's checks."""
    cohort = Cohort(X, signature, gene_map)
    columns = cohort.find(signature.genes)[: len(signature.markers)]
    _refuse_few(signature, cohort, columns >= 0)
    genes = cohort.own(columns)
    if signature.covariates is not None:
        genes = signature.covariates.removed_from(genes, covariates, X, cohort.samples)
    elif covariates is not None:
        raise ValueError("This signature was fitted without covariates, so it takes none.")
    references = {key: getattr(signature, key) for key in ("own", "background")}
    return cohort, genes, {key: cohort.others(r.genes) for key, r in references.items() if r}


def score(
    signature: Parts,
    X: Any,
    covariates: Any,
    gene_map: Any,
    recentre: bool,
    check_scale: bool,
) -> Scored:
    signature, notes = (
        for_values(signature, X, gene_map) if recentre and check_scale else (signature, [])
    )
    cohort, genes, others = read(signature, X, covariates, gene_map)
    if recentre:
        signature = adapt(signature, genes, others, check_scale=check_scale)
    checks = {key: (getattr(signature, key), found) for key, found in others.items()}
    scores, coverage, missing = _scores(signature, genes, checks)
    # The more values the training samples lacked, the less reason there is to refuse.
    too_few = coverage.max() < signature.training.coverage - ENOUGH
    if too_few and not (coverage.any() and cohort.is_another_platform):
        raise ValueError(
            f"No sample has {_enough(signature)} (at most {coverage.max():.0%}): these genes are "
            f"missing (NaN) or absent: {some(signature.markers[missing], 10)}."
        )
    scored = Scored(signature, cohort.samples, scores, coverage, checks)
    doubts = ""
    if check_scale and signature.ranked is None:  # Ranks have no scale.
        doubts = _scale_doubts(scored, genes)
        if not recentre and (shift := cohort_shift(checks)) > 1:
            scored, doubts = replace(scored, shift=shift), f"{doubts} {SHIFTED}".strip()
    for message in filter(
        None, (" ".join(notes + cohort.notes), doubts, _gap_doubts(scored, genes.present, missing))
    ):
        warnings.warn(message, SignatureWarning, stacklevel=3)
    return scored


def coverage_of(gaps: Host, weights: Host) -> Host:
    """The share of the weight that is left, given which genes (last axis) are lacking."""
    return np.abs(1 - gaps @ weights / (weights.sum() or 1)).round(12)


def _scores(signature: Parts, genes: Genes, checks: Checks) -> tuple[Host, Host, Host]:
    """Scores (n, K), coverage (n,), and whether each gene is unknown in any sample."""
    rule, weights = signature.rule, signature.weights
    if isinstance(rule, Heterogeneous):
        rule = rule.without(~genes.present)
    scores, coverage, missing = [], [], np.zeros(len(weights), dtype=bool)
    # Under a detection limit, a gene that gave no value was too low. An absent one is unknown.
    censored = (rule.fill != rule.centre) & genes.present
    for rows in genes.slices():
        block, effects = genes.read(rows), 0.0
        if isinstance(genes, Adjusted) and isinstance(rule, Linear):
            # As in training, a missing value is filled before the covariates' effects go.
            shift = genes.shift(rows) * genes.present
            block, effects = block + shift, shift @ rule.coef.T
        if censored.any():
            low = np.isnan(block) & censored
            low[_failed(block, rows, checks)] = False
            np.copyto(block, rule.fill, where=low)
        gaps = np.isnan(block)
        coverage.append(coverage_of(gaps, weights) if gaps.any() else np.ones(len(block)))
        missing |= gaps.any(axis=0)
        scores.append(rule.scores(block) - effects)
    return np.concatenate(scores), np.concatenate(coverage), missing


def _failed(block: Host, rows: slice, checks: Checks) -> Host:
    """The samples of a block with no value, in the background either. They are not all low."""
    empty = np.flatnonzero(np.isnan(block).all(axis=1))
    if "background" not in checks or (background := checks["background"][1]).present.mean() < 0.5:
        return empty[:0]
    return empty[np.isnan(background.read(rows.start + empty)).all(axis=1)]


def _refuse_few(signature: Parts, cohort: Cohort, present: Host) -> None:
    share = float(coverage_of(~present, signature.weights))
    if share >= ENOUGH or (share and cohort.is_another_platform):
        return
    hint = " ".join([*cohort.notes, "If the identifiers are of another kind, pass gene_map=."])
    if cohort.rows_among(signature.markers) > present.sum():
        hint = "Its rows are named like the signature's genes: transpose X."
    raise ValueError(
        f"X has {present.sum():,} of the signature's {len(present):,} genes, with {share:.0%} "
        f"of its weight, and half is needed. It lacks {some(signature.markers[~present])}; its own "
        f"columns are {some(cohort.names)}. {hint}"
    )


def _scale_doubts(scored: Scored, genes: Genes) -> str:
    """Refuse a cohort on another scale, or say which samples seem to be."""
    signature, samples = scored.signature, scored.samples
    if isinstance(rule := signature.rule, Centroids) and rule.offset is None:
        centred = len(signature.markers) >= 16 and (rule.centroids < 0).mean() > 0.25
        if centred and not any((block < 0).any() for block in genes.blocks()):
            return (
                "The centroids are centred gene by gene, but X has no negative value. Centre each "
                "gene of X as the centroids' authors say, or use signature.adapt(X) or "
                "recentre=True."
            )
    done = f"The signature applies {signature.transform} itself. " if signature.transform else ""
    advice = (
        f"{done}Prepare X as the training data was. If it is from another site or platform, "
        "signature.adapt(X) or recentre=True learns its scale and offset; check_scale=False skips "
        "this check."
    )
    if not (odd := inspect_scale(scored.checks, len(samples), advice)):
        return ""
    which, reason = some(samples[list(odd)]), next(iter(odd.values()))
    return f"Sample {which} seems to be on another scale: {reason}."


def _gap_doubts(scored: Scored, present: Host, missing: Host) -> str:
    signature = scored.signature
    gaps = signature.rule.gaps
    if signature.site is not None and signature.rule.kind in ("linear", "coefficients"):
        gaps = "count as the site's typical level"
    lines = [
        f"{which.sum():,} of the signature's {len(which):,} genes {state}, and "
        f"{gaps}: {some(signature.markers[which], 20)}."
        for which, state in ((~present, "are absent"), (missing & present, "have missing values"))
        if which.any()
    ]
    if scored.thin.any():
        lines.append(
            f"Do not trust the call for sample {some(scored.samples[scored.thin], 20)}: under "
            f"{_enough(signature)} is present."
        )
    return " ".join(lines)


def _enough(signature: Parts) -> str:
    usual = signature.training.coverage
    return f"{'half' if usual == 1 else format(ENOUGH * usual, '.0%')} of the signature's weight"
