"""The `Signature` class."""

import math
import os
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from shrinkda._backend import Host, place_of, to_numpy
from shrinkda._inputs import some
from shrinkda._maths.rule import LinearRule, softmax
from shrinkda._maths.source import Source
from shrinkda.signature import file
from shrinkda.signature.checks import Reference, inspect_scale, rounded
from shrinkda.signature.cohort import Cohort, Genes, Layout, as_text, digest
from shrinkda.signature.transforms import check_name

ENOUGH = 0.5  # of the signature's weight
CLOSE = 2  # a call is ambiguous unless it is this many times as probable as the next class
FEWEST_TO_RECENTRE = 5
MARGIN = 2.25  # standard deviations of the distance on the rule's genes, beyond which is unknown


class SignatureWarning(UserWarning):
    """Some genes or samples of a cohort are missing or suspect."""


class _Scored(NamedTuple):
    samples: pd.Index
    scores: Host  # (n, K)
    coverage: Host  # (n,)
    checks: dict[str, tuple[Reference, Genes]]


@dataclass(frozen=True, eq=False, repr=False)
class Signature:
    """A fitted rule that finds its genes by name and checks the samples that it is given.

    Get one from an estimator's ``signature()`` or from `Signature.load`.

    Attributes
    ----------
    genes : pandas.Index
        The genes that the rule uses; their positions, if the training data had no names.
    classes : ndarray
        The labels, in the order of the columns of `predict_proba`.
    transform : {None, "log2", "log-cpm"}
        What is done to new data first.

    Examples
    --------
    >>> from shrinkda import PAM, datasets
    >>> data = datasets.load_srbct()
    >>> signature = PAM(threshold=4.34).fit(data.X_train, data.y_train).signature()
    >>> signature
    Signature(43 genes, classes 'BL', 'EWS', 'NB', 'RMS')
    >>> signature.predict(data.X_test.iloc[0]).tolist()
    ['NB']
    """

    genes: pd.Index
    classes: Host
    transform: str | None
    _rule: LinearRule
    _weights: Host
    _layout: Layout
    _own: Reference | None
    _background: Reference | None

    @classmethod
    def from_estimator(cls, estimator: Any, *, transform: str | None = None) -> Self:
        """The signature of a fitted estimator, whose training data had been through `transform`."""
        check_name(transform)
        names = estimator.gene_names_
        names = names if names.dtype.kind == "i" else as_text(names)
        fitted, profile, p = estimator._rule, estimator._profile, len(names)
        g, twice = len(fitted.genes), names.duplicated(keep=False)
        columns = fitted.genes[twice[fitted.genes]].tolist()
        order = digest(as_text(names)) if columns else None
        named = not names.equals(pd.RangeIndex(p))
        # Genes chosen to separate these samples fit new ones less well: the best g of p chance
        # differences have squares of about 2 log(p / g), spread here over the samples.
        optimism = 2 * math.log(p / max(g, 1)) / max(profile.degrees, 1)
        # The more genes the rule has to tell by, the more the background can let a new batch pass.
        wider = 2 + min(g, 32) / 16
        classes = estimator.classes_  # dates, intervals and the like become text, as in the file
        plain = classes.dtype.kind != "M" and all(
            isinstance(c, str | int | float) for c in classes.tolist()
        )
        parts = (to_numpy(v).astype(float) for v in (fitted.centre, fitted.coef, fitted.intercept))
        return cls(
            pd.Index(names[fitted.genes].tolist()),
            classes.copy() if plain else classes.astype(str),
            transform,
            LinearRule(np.arange(g), *parts),
            rounded(profile.weights),
            Layout(p, named, as_text(names[columns]).tolist(), columns, order),
            Reference.of(profile.own, names, ~twice, MARGIN, optimism),
            Reference.of(profile.background, names, ~twice, wider, 0),
        )

    def __repr__(self) -> str:
        transform = f", transform {self.transform!r}" if self.transform else ""
        return f"Signature({len(self.genes):,} genes, classes {some(self.classes)}{transform})"

    def predict(self, X: Any, *, recentre: bool = False, check_scale: bool = True) -> Host:
        """The most probable class of each sample. The parameters are those of `report`."""
        return self.classes[self._apply(X, recentre, check_scale).scores.argmax(axis=1)]

    def predict_proba(self, X: Any, *, recentre: bool = False, check_scale: bool = True) -> Host:
        """Class probabilities (n, K). The parameters are those of `report`."""
        return softmax(self._apply(X, recentre, check_scale).scores)

    def report(self, X: Any, *, recentre: bool = False, check_scale: bool = True) -> pd.DataFrame:
        """Each sample's class and probabilities, and whether to trust them.

        Parameters
        ----------
        X : DataFrame of shape (n_samples, n_genes), or one sample's Series
            Genes may come in any order. Absent and missing ones count as the training mean.
        recentre : bool, default=False
            Move each gene's mean over the cohort to its training mean. That is right only if the
            cohort has the training set's mix of classes.
        check_scale : bool, default=True
            Refuse a cohort that is plainly on another scale than the training data.

        Returns
        -------
        DataFrame
            ``label``; ``probability_<class>`` for each class; ``coverage``, the share of the
            signature's weight that the sample has; ``ambiguous``, true if the label is not twice
            as probable as the next class or the coverage is under half; ``unknown``, true if the
            sample is far from every class; and that ``distance``, for which 1 is the limit.

        Raises
        ------
        ValueError
            If under half of the weight is present, a name is ambiguous, or the scale is wrong.
        """
        samples, scores, coverage, checks = self._apply(X, recentre, check_scale)
        probabilities = softmax(scores)
        second, first = np.sort(probabilities, axis=1)[:, -2:].T
        distance = np.zeros(len(scores))
        for reference, genes in checks.values():
            found = np.concatenate([reference.distances(block) for block in genes.blocks()])
            distance = np.maximum(distance, found)
        by_class = zip(self.classes, probabilities.T, strict=True)
        columns = {
            "label": self.classes[scores.argmax(axis=1)],
            **{f"probability_{label}": column for label, column in by_class},
            "coverage": coverage,
            "ambiguous": (first < CLOSE * second) | (coverage < ENOUGH),
            "unknown": distance > 1,
            "distance": distance,
        }
        return pd.DataFrame(columns, index=samples)

    def _apply(self, X: Any, recentre: bool, check_scale: bool) -> _Scored:
        cohort = Cohort(X, self.genes, self._layout, self.transform)
        columns, samples = cohort.find(self.genes), cohort.samples
        self._refuse_few(cohort, columns >= 0)
        genes = cohort.own(columns)
        checks = {
            key: (reference, cohort.others(reference.genes))
            for key, reference in (("own", self._own), ("background", self._background))
            if reference is not None
        }
        if recentre:
            if len(samples) < FEWEST_TO_RECENTRE:
                raise ValueError(
                    f"recentre needs a cohort of at least {FEWEST_TO_RECENTRE} samples, "
                    f"not {len(samples)}."
                )
            genes = genes.recentred(self._rule.centre)
            checks = {key: (r, found.recentred(r.centre)) for key, (r, found) in checks.items()}
        scores, coverage, missing = self._score(genes)
        if coverage.max() < ENOUGH:
            raise ValueError(
                f"No sample has half of the signature's weight (at most {coverage.max():.0%}): "
                f"these genes are missing (NaN) or absent: {some(self.genes[missing], 10)}."
            )
        done = f"The signature applies {self.transform} itself. " if self.transform else ""
        advice = (
            f"{done}Prepare X as the training data was. If only a batch effect remains, "
            "recentre=True removes it; check_scale=False skips this check."
        )
        if check_scale and (odd := inspect_scale(checks, len(samples), advice)):
            which, reason = some(samples[list(odd)]), next(iter(odd.values()))
            message = f"Sample {which} seems to be on another scale: {reason}."
            warnings.warn(message, SignatureWarning, stacklevel=3)
        self._warn_of_gaps(~genes.present, missing & genes.present, samples[coverage < ENOUGH])
        return _Scored(samples, scores, coverage, checks)

    def _score(self, genes: Genes) -> tuple[Host, Host, Host]:
        """Scores (n, K), coverage (n,), and whether each gene is missing from any sample."""
        scores, coverage, missing = [], [], np.zeros(len(self.genes), dtype=bool)
        for block in genes.blocks():
            gaps = np.isnan(block)
            coverage.append(self._coverage(gaps) if gaps.any() else np.ones(len(block)))
            missing |= gaps.any(axis=0)
            np.copyto(block, self._rule.centre, where=gaps)
            source = Source(block)
            with source.workspace(place_of(block)) as work:
                scores.append(self._rule.scores(source, work))
        return np.concatenate(scores), np.concatenate(coverage), missing

    def _coverage(self, gaps: Host) -> Host:
        """The share of the weight that is left, given which genes (last axis) are lacking."""
        return np.abs(1 - gaps @ self._weights / (self._weights.sum() or 1)).round(12)

    def _refuse_few(self, cohort: Cohort, present: Host) -> None:
        if (share := float(self._coverage(~present))) >= ENOUGH:
            return
        hint = "Are the identifiers of another kind?"
        if cohort.rows_among(self.genes) > present.sum():
            hint = "Its rows are named like the signature's genes: transpose X."
        raise ValueError(
            f"X has {present.sum():,} of the signature's {len(present):,} genes, with {share:.0%} "
            f"of its weight, and half is needed. It lacks {some(self.genes[~present])}; its own "
            f"columns are {some(cohort.names)}. {hint}"
        )

    def _warn_of_gaps(self, absent: Host, missing: Host, thin: pd.Index) -> None:
        lines = [
            f"{which.sum():,} of the signature's {len(which):,} genes {state}, and count as the "
            f"training mean: {some(self.genes[which], 50)}."
            for which, state in ((absent, "are absent"), (missing, "have missing values"))
            if which.any()
        ]
        if thin.size:
            lines.append(
                f"Do not trust the call for sample {some(thin, 20)}: under half of the "
                "signature's weight is present."
            )
        if lines:
            warnings.warn(" ".join(lines), SignatureWarning, stacklevel=4)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file, replacing any at `path` in one step."""
        rule = self._rule
        fields = {
            "genes": self.genes,
            "classes": self.classes,
            "transform": self.transform,
            "centre": rule.centre,
            "coef": rule.coef,
            "intercept": rule.intercept,
            "weights": self._weights,
            "training": asdict(self._layout),
            "own": self._own and vars(self._own),
            "background": self._background and vars(self._background),
        }
        file.write(Path(path), fields)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote. A damaged or newer one raises `ValueError`."""
        fields = file.read(Path(path))
        try:
            genes, classes = pd.Index(fields["genes"]), np.array(fields["classes"])
            g, K = len(genes), len(classes)
            shapes = {"centre": g, "coef": (K, g), "intercept": K, "weights": g}
            *parts, weights = (np.array(fields[k], float).reshape(s) for k, s in shapes.items())
            check_name(fields["transform"])
            own, background = Reference.load(fields["own"]), Reference.load(fields["background"])
            layout = Layout(**fields["training"])
        except (KeyError, TypeError, ValueError) as error:
            raise file.damaged(Path(path), f"a field is missing or wrong ({error})") from None
        rule = LinearRule(np.arange(g), *parts)
        return cls(genes, classes, fields["transform"], rule, weights, layout, own, background)
