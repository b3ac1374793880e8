"""The `Signature` class."""

import math
import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from shrinkda._backend import Host, to_numpy
from shrinkda._inputs import some
from shrinkda._maths.profile import SMALLEST_CLASS
from shrinkda.signature import file
from shrinkda.signature.checks import Reference, inspect_scale
from shrinkda.signature.cohort import Cohort, Genes, Total
from shrinkda.signature.rules import KINDS, Linear, Rule
from shrinkda.signature.training import Training, as_text, digest, load_genes, rounded
from shrinkda.signature.transforms import check_name

ENOUGH = 0.5  # of the coverage that the training samples had
FEWEST_TO_RECENTRE = 5
MARGIN = 2.25  # standard deviations of the distance on the rule's genes, beyond which is unknown
CLASS_TYPES = {"str": str, "int": int, "float": float, "bool": bool}
# The optional parts of a signature, by their attribute, which is also their field in the file.
SECTIONS: dict[str, Any] = {"own": Reference, "background": Reference, "total": Total}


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
    rule: Rule
    weights: Host
    training: Training
    own: Reference | None = None
    background: Reference | None = None
    total: Total | None = None

    @classmethod
    def from_estimator(cls, estimator: Any, *, transform: str | None = None) -> Self:
        """The signature of a fitted estimator, whose training data had been through `transform`."""
        check_name(transform)
        names = estimator.gene_names_
        names = names if names.dtype.kind == "i" else as_text(names)
        fitted, profile, p = estimator._rule, estimator._profile, len(names)
        parts = fitted.centre, fitted.fill, fitted.coef, fitted.intercept
        rule, weights = (
            Linear(*(to_numpy(v).astype(float) for v in parts)),
            rounded(profile.weights),
        )
        g, twice = len(fitted.genes), names.duplicated(keep=False)
        columns = fitted.genes[twice[fitted.genes]].tolist()
        training = Training(
            n_genes=p,
            named=not names.equals(pd.RangeIndex(p)),
            repeated=as_text(names[columns]).tolist(),
            columns=columns,
            order=digest(as_text(names)) if columns else None,
            method=type(estimator).__name__,
            samples=profile.sizes.tolist(),
            patients=profile.patients.tolist(),
            private=bool(profile.patients.min() < SMALLEST_CLASS),
            coverage=float(_coverage((1 - profile.observed) * ~rule.censored, weights).round(3)),
        )
        # Genes chosen to separate these samples fit new ones less well: the best g of p chance
        # differences have squares of about 2 log(p / g), spread here over the samples.
        optimism = 2 * math.log(p / max(g, 1)) / max(profile.degrees, 1)
        # The more genes the rule has to tell by, the more the background can let a new batch pass.
        wider = 2 + min(g, 32) / 16
        counted = transform == "log-cpm" and profile.per_million is not None
        return cls(
            pd.Index(names[fitted.genes].tolist()),
            _plain_classes(estimator.classes_),
            transform,
            rule,
            weights,
            training,
            Reference.of(profile.own, names, ~twice, MARGIN, optimism),
            Reference.of(profile.background, names, ~twice, wider, 0),
            Total(names, rounded(profile.per_million)) if counted else None,
        )

    def __repr__(self) -> str:
        transform = f", transform {self.transform!r}" if self.transform else ""
        return f"Signature({len(self.genes):,} genes, classes {some(self.classes)}{transform})"

    def predict(self, X: Any, *, recentre: bool = False, check_scale: bool = True) -> Host:
        """The most probable class of each sample. The parameters are those of `report`."""
        return self.classes[self._apply(X, recentre, check_scale).scores.argmax(axis=1)]

    def predict_proba(self, X: Any, *, recentre: bool = False, check_scale: bool = True) -> Host:
        """Class probabilities (n, K). The parameters are those of `report`."""
        return self.rule.measures(self._apply(X, recentre, check_scale).scores)

    def report(self, X: Any, *, recentre: bool = False, check_scale: bool = True) -> pd.DataFrame:
        """Each sample's class and probabilities, and whether to trust them.

        Parameters
        ----------
        X : DataFrame of shape (n_samples, n_genes), or one sample's Series
            Genes may come in any order. Absent and missing ones count as the training mean,
            except that a missing value is low if the training data had a detection limit.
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
            as probable as the next class or the coverage is under half that of the training
            samples; ``unknown``, true if the sample is far from every class; and that
            ``distance``, for which 1 is the limit.

        Raises
        ------
        ValueError
            If under half of the weight is present, a name is ambiguous, or the scale is wrong.
        """
        samples, scores, coverage, checks = self._apply(X, recentre, check_scale)
        distance = np.zeros(len(scores))
        for reference, genes in checks.values():
            found = np.concatenate([reference.distances(block) for block in genes.blocks()])
            distance = np.maximum(distance, found)
        by_class = zip(self.classes, self.rule.measures(scores).T, strict=True)
        columns = {
            "label": self.classes[scores.argmax(axis=1)],
            **{f"{self.rule.measure}_{label}": column for label, column in by_class},
            "coverage": coverage,
            "ambiguous": self.rule.close(scores) | (coverage < self._least_coverage),
            "unknown": distance > 1,
            "distance": distance,
        }
        return pd.DataFrame(columns, index=samples)

    def _apply(self, X: Any, recentre: bool, check_scale: bool) -> _Scored:
        cohort = Cohort(X, self.genes, self.training, self.transform, self.total)
        columns, samples = cohort.find(self.genes), cohort.samples
        self._refuse_few(cohort, columns >= 0)
        genes = cohort.own(columns)
        checks = {
            key: (reference, cohort.others(reference.genes))
            for key, reference in (("own", self.own), ("background", self.background))
            if reference is not None
        }
        if recentre:
            if len(samples) < FEWEST_TO_RECENTRE:
                raise ValueError(
                    f"recentre needs a cohort of at least {FEWEST_TO_RECENTRE} samples, "
                    f"not {len(samples)}."
                )
            genes = genes.recentred(self.rule.centre)
            checks = {key: (r, found.recentred(r.centre)) for key, (r, found) in checks.items()}
        scores, coverage, missing = self._score(genes, self._blank(checks, len(samples)))
        # The more values the training samples lacked, the less reason there is to refuse.
        if coverage.max() < self.training.coverage - ENOUGH:
            raise ValueError(
                f"No sample has {self._enough} (at most {coverage.max():.0%}): "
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
        thin = samples[coverage < self._least_coverage]
        self._warn_of_gaps(~genes.present, missing & genes.present, thin)
        return _Scored(samples, scores, coverage, checks)

    def _score(self, genes: Genes, blank: Host) -> tuple[Host, Host, Host]:
        """Scores (n, K), coverage (n,), and whether each gene is unknown in any sample."""
        scores, coverage, missing = [], [], np.zeros(len(self.genes), dtype=bool)
        # A gene that was measured and gave no value was too low; one that is absent is unknown.
        censored = self.rule.censored & genes.present
        for rows in genes.slices():
            block = genes.read(rows)
            if censored.any():
                low = np.isnan(block) & censored
                low[blank[rows] & np.isnan(block).all(axis=1)] = False
                np.copyto(block, self.rule.fill, where=low)
            gaps = np.isnan(block)
            coverage.append(_coverage(gaps, self.weights) if gaps.any() else np.ones(len(block)))
            missing |= gaps.any(axis=0)
            scores.append(self.rule.scores(block))
        return np.concatenate(scores), np.concatenate(coverage), missing

    def _blank(self, checks: dict[str, tuple[Reference, Genes]], n: int) -> Host:
        """(n,) whether a sample has no value in the background. It failed, and is not all low."""
        if "background" not in checks or not self.rule.censored.any():
            return np.zeros(n, dtype=bool)
        genes = checks["background"][1]
        empty = np.concatenate([np.isnan(block).all(axis=1) for block in genes.blocks()])
        return empty & (genes.present.mean() > 0.5)

    @property
    def _least_coverage(self) -> float:
        return ENOUGH * self.training.coverage

    @property
    def _enough(self) -> str:
        share = "half" if self.training.coverage == 1 else f"{self._least_coverage:.0%}"
        return f"{share} of the signature's weight"

    def _refuse_few(self, cohort: Cohort, present: Host) -> None:
        if (share := float(_coverage(~present, self.weights))) >= ENOUGH:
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
            f"{which.sum():,} of the signature's {len(which):,} genes {state}, and "
            f"{self.rule.gaps}: {some(self.genes[which], 50)}."
            for which, state in ((absent, "are absent"), (missing, "have missing values"))
            if which.any()
        ]
        if thin.size:
            lines.append(
                f"Do not trust the call for sample {some(thin, 20)}: under "
                f"{self._enough} is present."
            )
        if lines:
            warnings.warn(" ".join(lines), SignatureWarning, stacklevel=4)

    def save(self, path: str | os.PathLike[str], *, private: bool = False) -> None:
        """Write a JSON file. One that is there is replaced in one step, and keeps its permissions.

        Parameters
        ----------
        path : path
        private : bool, default=False
            Say that the file will not be shared. A new one is then readable by its owner alone.

        Raises
        ------
        ValueError
            If a class had only one or two patients and the file is not `private`. The rule for
            such a class is close to those patients' own values.
        """
        if self.training.private and not private:
            which = "A class"
            if self.training.patients is not None:
                small = np.array(self.training.patients) < SMALLEST_CLASS
                which = f"Class {some(self.classes[small])}"
            raise ValueError(
                f"{which} has only one or two patients, who could be recognised from the "
                "signature. Fit without it, or pass private=True if the file will not be shared."
            )
        fields = {
            "genes": self.genes,
            "classes": self.classes,
            "class_type": type(np.array(self.classes.tolist())[0].item()).__name__,
            "transform": self.transform,
            "kind": self.rule.kind,
            **vars(self.rule),
            "weights": self.weights,
            "training": self.training,
            **{name: getattr(self, name) for name in SECTIONS},
        }
        file.write(Path(path), fields, private=private)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote, in any release. A damaged or newer one is refused."""
        fields = file.read(Path(path))
        try:
            genes, transform = load_genes(fields.pop("genes")), fields.pop("transform")
            label = CLASS_TYPES[fields.pop("class_type")]
            classes = np.array([label(name) for name in fields.pop("classes")])
            check_name(transform)
            signature = cls(
                genes,
                classes,
                transform,
                KINDS[fields.pop("kind")].load(fields, len(classes), len(genes)),
                np.array(fields.pop("weights"), float).reshape(len(genes)),
                Training.load(fields.pop("training")),
                **{name: part.load(fields.pop(name, None)) for name, part in SECTIONS.items()},
            )
        except (KeyError, TypeError, ValueError) as error:
            raise file.damaged(Path(path), f"a field is missing or wrong ({error})") from None
        if fields:  # To ignore a field could change the calls.
            raise ValueError(
                f"{path} has {some(list(fields))}, which this shrinkda does not know. Upgrade it."
            )
        return signature


def _coverage(gaps: Host, weights: Host) -> Host:
    """The share of the weight that is left, given which genes (last axis) are lacking."""
    return np.abs(1 - gaps @ weights / (weights.sum() or 1)).round(12)


def _plain_classes(classes: Host) -> Host:
    """Dates, intervals and the like become text, as in the file."""
    plain = classes.dtype.kind != "M" and all(
        isinstance(c, str | int | float) for c in classes.tolist()
    )
    return classes.copy() if plain else classes.astype(str)
