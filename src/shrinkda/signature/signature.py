"""The `Signature` class."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from shrinkda._array import Host
from shrinkda._data.inputs import some
from shrinkda._model.model import Model
from shrinkda._model.portrait import SMALLEST_CLASS
from shrinkda._names import GeneMap
from shrinkda.signature import file, fitted, published
from shrinkda.signature.adaptation import adapt
from shrinkda.signature.parts import Parts, take_parts, to_fields
from shrinkda.signature.rules import Rule
from shrinkda.signature.scales import for_values
from shrinkda.signature.scoring import SignatureWarning, read, score
from shrinkda.signature.training import TrainedOn, plain_classes
from shrinkda.signature.transforms import check_name


@dataclass(frozen=True, eq=False, repr=False)
class Signature(Parts):
    """A fitted rule that finds its genes by name and checks the samples that it is given.

    Get one from an estimator's ``signature()``, from `load`, or from a published table with
    `from_centroids` or `from_coefficients`.

    Attributes
    ----------
    genes : pandas.Index
        All the genes to measure; their positions, if the training data had no names.
    markers, reference_genes : pandas.Index
        Those that the rule weighs, and those that only normalise them.
    classes : ndarray
        The labels, in the order of the columns of `predict_proba`.
    transform : {None, "log2", "log-cpm", "reference"}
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

    @classmethod
    def from_model(cls, model: Model, *, transform: str | None = None) -> Self:
        """The signature of a fitted model, whose training data had been through `transform`."""
        return cls(**fitted.parts_of(model, transform))

    @classmethod
    def from_centroids(
        cls, table: pd.DataFrame, metric: str = "spearman", *, transform: str | None = None
    ) -> Self:
        """A signature that calls the class with the nearest centroid, as PAM50 does.

        Parameters
        ----------
        table : DataFrame of shape (n_genes, n_classes)
            The centroids. New samples must be prepared as their authors say, which for PAM50
            means logs that are centred gene by gene.
        metric : {"spearman", "pearson", "euclidean"}, default="spearman"
        transform : {None, "log2", "log-cpm"}
            What to do to new data first.

        Examples
        --------
        >>> table = pd.DataFrame({"A": [1, 2, 3], "B": [3, 2, 1]}, index=["x", "y", "z"])
        >>> sample = pd.Series({"z": 9.0, "y": 0.5, "x": 0.1})
        >>> Signature.from_centroids(table).report(sample)["correlation_A"].round(2).tolist()
        [1.0]
        """
        return cls._published(*published.centroids(table, metric), transform)

    @classmethod
    def from_coefficients(
        cls,
        table: pd.DataFrame | pd.Series,
        intercept: Any = None,
        *,
        classes: Any = None,
        transform: str | None = None,
    ) -> Self:
        """A signature from the coefficients of a logistic or multinomial model, such as glmnet's.

        Parameters
        ----------
        table : DataFrame of shape (n_genes, n_classes), or one column
            The probabilities are the softmax of the classes' scores. One column gives the log odds
            of a class against another. Empty cells are zeros; genes with only zeros are dropped.
        intercept : float or array of shape (n_classes,), optional
            By default the row named "(Intercept)" or "intercept", or else zero.
        classes : sequence, optional
            By default the columns' names. One column named "tumour" gives the classes
            "not tumour" and "tumour", and its coefficients speak for the second.
        transform : {None, "log2", "log-cpm"}
            What to do to new data first.

        Examples
        --------
        >>> table = pd.Series({"(Intercept)": -2.0, "MKI67": 1.0}, name="tumour")
        >>> Signature.from_coefficients(table).predict(pd.Series({"MKI67": 5.0})).tolist()
        ['tumour']
        """
        return cls._published(*published.coefficients(table, intercept, classes), transform)

    @classmethod
    def _published(
        cls, genes: pd.Index, classes: Host, rule: Rule, weights: Host, transform: str | None
    ) -> Self:
        check_name(transform)
        training = TrainedOn(len(genes), named=True)
        return cls(genes, plain_classes(classes), transform, rule, weights, training)

    def __repr__(self) -> str:
        transform = f", transform {self.transform!r}" if self.transform else ""
        notes = transform + ", portable" * (self.ranked is not None)
        if self.covariates is not None:
            notes += f", adjusted for {some(self.covariates.names)}"
        if self.site is not None:
            shares = ", ".join(f"{share:.0%}" for share in self.site.mix[:10])
            notes += f", adapted to {self.site.samples:,} samples with a mix of {shares}"
        return f"Signature({len(self.genes):,} genes, classes {some(self.classes)}{notes})"

    @property
    def mix(self) -> pd.Series | None:
        """Each class's share of the cohort, as `adapt` inferred it; None if it was not adapted."""
        return None if self.site is None else pd.Series(self.site.mix, self.classes, name="mix")

    def adapt(
        self,
        X: Any,
        *,
        covariates: Any = None,
        gene_map: GeneMap | None = None,
        check_scale: bool = True,
    ) -> "Signature":
        """The signature for another site or platform, learned from unlabelled samples.

        The cohort may have any mix of classes, and the fewer samples it has, the less the rule
        moves. The result can be saved, and calls the site's patients one at a time.

        Parameters
        ----------
        X, covariates, gene_map
            As in `report`. The samples should be of one site and of the signature's tissue.
        check_scale : bool, default=True
            Give the site its own transform, if it has logs where the training data had counts or
            the other way round, and refuse a cohort that is plainly on another scale even so.

        Returns
        -------
        Signature
            Its `mix` is the inferred share of each class, and takes the place of the priors.

        Examples
        --------
        >>> from shrinkda import PAM, datasets
        >>> data = datasets.load_srbct()
        >>> signature = PAM(threshold=4.34).fit(data.X_train, data.y_train).signature()
        >>> elsewhere = data.X_test - data.X_test.mean()
        >>> adapted = signature.adapt(elsewhere)
        >>> (20 * adapted.mix).round().to_dict()
        {'BL': 3.0, 'EWS': 6.0, 'NB': 6.0, 'RMS': 5.0}
        >>> adapted.predict(elsewhere.iloc[0]).tolist()
        ['NB']
        """
        parts, notes = for_values(self, X, gene_map) if check_scale else (self, [])
        cohort, genes, others = read(parts, X, covariates, gene_map)
        if notes := notes + cohort.notes:
            warnings.warn(" ".join(notes), SignatureWarning, stacklevel=2)
        return type(self)(**vars(adapt(parts, genes, others, check_scale=check_scale)))

    def predict(
        self,
        X: Any,
        *,
        covariates: Any = None,
        gene_map: GeneMap | None = None,
        recentre: bool = False,
        check_scale: bool = True,
    ) -> Host:
        """The most probable class of each sample. The parameters are those of `report`."""
        return self.classes[score(self, X, covariates, gene_map, recentre, check_scale).calls]

    def predict_proba(
        self,
        X: Any,
        *,
        covariates: Any = None,
        gene_map: GeneMap | None = None,
        recentre: bool = False,
        check_scale: bool = True,
    ) -> Host:
        """Class probabilities (n, K). The parameters are those of `report`."""
        if self.rule.measure != "probability":
            raise ValueError(
                f"Centroids give no probabilities. report(X) has each class's {self.rule.measure}."
            )
        return self.rule.measures(
            score(self, X, covariates, gene_map, recentre, check_scale).scores
        )

    def report(
        self,
        X: Any,
        *,
        covariates: Any = None,
        gene_map: GeneMap | None = None,
        recentre: bool = False,
        check_scale: bool = True,
    ) -> pd.DataFrame:
        """Each sample's class and probabilities, and whether to trust them.

        Parameters
        ----------
        X : DataFrame or AnnData of shape (n_samples, n_genes), or one sample's Series
            Genes may come in any order. Absent and missing ones count as the training mean,
            except that a missing value is low if the training data had a detection limit.
        covariates : DataFrame or mapping, optional
            The values of those that the signature was fitted with. By default they are looked for
            among the columns of `X`, or in its ``obs``.
        gene_map : dict, Series, DataFrame or path, optional
            Pairs of a name in `X` and the signature's name for it, either way round. Human symbols,
            Ensembl IDs and Entrez IDs are matched to each other without one.
        recentre : bool, default=False
            First `adapt` the signature to `X`. A sample's call then depends on the others.
        check_scale : bool, default=True
            Refuse a cohort that is plainly on another scale than the training data, and flag one
            that is shifted as a whole.

        Returns
        -------
        DataFrame
            ``label``; ``risk``, if the classes are risk groups;
            ``probability_<class>`` for each class, or for centroids
            ``correlation_<class>`` or ``distance_<class>``; ``coverage``, the share of the
            signature's weight that the sample has; ``ambiguous``, true if the label is not twice
            as probable as the next class or the coverage is under half that of the training
            samples; ``unknown``, true if the sample is far from every class; and that
            ``distance``, for which 1 is the limit.

        Raises
        ------
        ValueError
            If under half of the weight is present, a name is ambiguous, or the scale is wrong.
        """
        return score(self, X, covariates, gene_map, recentre, check_scale).table()

    def validate(
        self,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        covariates: Any = None,
        gene_map: GeneMap | None = None,
        recentre: bool = False,
        check_scale: bool = True,
    ) -> Any:
        """Score the signature, as it is, on a labelled cohort that it was not trained on.

        Parameters
        ----------
        X, covariates, gene_map, recentre, check_scale
            As in `report`.
        y : array of shape (n_samples,)
            The true classes. They are matched to the signature's as text, in any letter case.
            Samples of a class that the signature lacks count as errors. For a signature of risk
            groups, or of two classes of which the second is the worse, each event and time.
        groups : array of shape (n_samples,), optional
            Samples with the same value, such as a patient's, are not taken to be independent.

        Returns
        -------
        Validation, or SurvivalValidation for events and times

        Examples
        --------
        >>> from shrinkda import PAM, datasets
        >>> data = datasets.load_srbct()
        >>> signature = PAM(threshold=4.34).fit(data.X_train, data.y_train).signature()
        >>> result = signature.validate(data.X_test, data.y_test)
        >>> result.error, result.metrics["sensitivity"].tolist()
        (0.0, [1.0, 1.0, 1.0, 1.0])
        """
        from shrinkda.signature.validation import validate  # Calling samples needs no statistics.

        return validate(score(self, X, covariates, gene_map, recentre, check_scale), y, groups)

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
                which = (
                    f"Class {some(self.classes[small])}" if small.any() else "A covariate's level"
                )
            raise ValueError(
                f"{which} has only one or two patients, who could be recognised from the "
                "signature. Fit without it, or pass private=True if the file will not be shared."
            )
        file.write(Path(path), to_fields(self), private=private)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote, in any release. A damaged or newer one is refused."""
        fields = file.read(Path(path))
        try:
            parts = take_parts(fields)
        except (KeyError, TypeError, ValueError) as error:
            raise file.damaged(Path(path), f"a field is missing or wrong ({error})") from None
        if fields:  # To ignore a field could change the calls.
            raise ValueError(
                f"{path} has {some(list(fields))}, which this shrinkda does not know. Upgrade it."
            )
        return cls(**vars(parts))
