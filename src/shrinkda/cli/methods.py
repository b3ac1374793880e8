"""The paragraph that ends a report: what was done, in words for a paper's methods."""

from argparse import Namespace
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from shrinkda import __version__
from shrinkda._data.inputs import as_source
from shrinkda.cli.study import StudyData
from shrinkda.signature import Signature
from shrinkda.signature.rules import Centroids

PAM = "Tibshirani, Hastie, Narasimhan and Chu 2002, PNAS 99:6567"
SCRDA = "Guo, Hastie and Tibshirani 2007, Biostatistics 8:86"
SDA = "Ahdesmäki and Strimmer 2010, Annals of Applied Statistics 4:503"
METHODS = {
    "PAM": f"nearest shrunken centroids (PAM; {PAM})",
    "SCRDA": f"shrunken centroids regularised discriminant analysis (SCRDA; {SCRDA})",
    "SDA": f"shrinkage discriminant analysis (SDA; {SDA})",
    "SurvivalPAM": "nearest shrunken centroids on risk groups, with Kaplan–Meier probabilities of "
    "membership for censored times (Bair and Tibshirani 2004, PLoS Biology 2:e108)",
    "LDA": "linear discriminant analysis (LDA; Fisher 1936, Annals of Eugenics 7:179)",
}
SELECTIONS = {
    "PAMCV": "Its threshold was chosen by {}.",
    "SurvivalPAMCV": "Its threshold was chosen by {}.",
    "SCRDACV": "Its regularisation and threshold were chosen by {}.",
    "SDACV": "Genes were removed by recursive elimination, which was tuned by {}.",
    "SDA": "Genes were ranked by their correlation-adjusted t scores.",
}
TRANSFORMS = {
    None: "The values were used as given.",
    "log2": "Each value x was replaced by log2(x + 1).",
    "log-cpm": "Counts were scaled to counts per million (CPM), and replaced by log2(CPM + 1).",
    "reference": "Each sample was normalised, on a log scale, by the mean of its reference genes.",
}
SURVIVAL = "Risks were scored by Harrell's concordance index, and groups by the log-rank test."
PORTABLE = "Each sample's values were replaced by the normal scores of their ranks."
METRICS = {
    "spearman": "the highest Spearman correlation",
    "pearson": "the highest Pearson correlation",
    "euclidean": "the least Euclidean distance",
}
MAX_CLASSES = 12  # of more, only the count is given


def of_fit(options: Namespace, data: StudyData, model: Any, result: Any) -> str:
    name, settings = type(model).__name__, model.get_params()
    units = len(data.y) if data.groups is None else data.groups.nunique()
    repeats = getattr(model, "n_repeats_", settings.get("n_repeats", 1))
    inner = _folds(min(settings.get("cv", 0), units), repeats)
    references = model.gene_names_[model.model_.normaliser.reference]
    stable = "" if isinstance(options.reference_genes, list) else ", chosen for their stability"
    sentences = [
        _data(data),
        PORTABLE if options.portable else _transform(data),
        len(references) and f"The reference genes were {', '.join(references)}{stable}.",
        _gaps(data),
        _adjustment(data),
        f"A {'model' if options.time else 'classifier'} was fitted by "
        f"{METHODS[name.removesuffix('CV')]}"
        f"{', with equal prior probabilities' if options.balanced else ''}.",
        SELECTIONS.get(name, "").format(f"inner {inner}"),
        options.n_genes and f"The number of genes was fixed at {options.n_genes:,} beforehand.",
        options.max_genes and f"At most {options.max_genes:,} genes were allowed.",
        options.include and f"These genes were always kept: {', '.join(options.include)}.",
        options.exclude and f"A list of {len(options.exclude):,} genes was barred.",
        not options.time and "Probabilities were calibrated on held-out samples.",
        f"The final signature, fitted on all samples, has {model.get_support().sum():,} genes.",
        f"Its {'concordance' if options.time else 'error'} was estimated by "
        f"{_outer(data, result)}, with all gene selection and tuning repeated inside each "
        "training fold.",
        SURVIVAL if options.time else _intervals(_units(data, result), cross_validated=True),
        options.permutations
        and f"The p-value is from {options.permutations:,} permutations of the labels.",
        f"The analysis used shrinkda {__version__}, with random seed {options.seed}.",
    ]
    return _paragraph(sentences)


def of_comparison(options: Namespace, data: StudyData, result: Any) -> str:
    sentences = [
        _data(data),
        _transform(data),
        _adjustment(data),
        f"Genes were selected, and samples classified, by {METHODS['PAM']}, {METHODS['SCRDA']} and "
        f"{METHODS['SDA']}, the last with (SLDA) and without (SDDA) correlations between genes. "
        "Linear discriminant analysis (LDA) was a further classifier.",
        options.preset
        and "The settings were those of Huang, Quan, He and Zhou 2009, Journal of Experimental & "
        "Clinical Cancer Research 28:149.",
        f"Errors were estimated by {_outer(data, result)}, with the same folds for all methods, "
        "and with all gene selection and tuning repeated inside each training fold.",
        f"The analysis used shrinkda {__version__}, with random seed {options.seed}.",
    ]
    return _paragraph(sentences)


def of_validation(options: Namespace, data: StudyData, signature: Signature, result: Any) -> str:
    units = "samples" if data.groups is None else "groups"
    sentences = [
        _data(data),
        PORTABLE if signature.ranked else TRANSFORMS[signature.transform],
        f"They were classified with a fixed signature of {len(signature.genes):,} genes"
        f"{_origin(signature)}.",
        "It was not refitted, so there were no folds and no random seed, and the labels were used "
        "only to score its calls.",
        _adaptation(options, signature),
        data.covariates is not None and f"It adjusts for {', '.join(data.covariates)}.",
        not options.time
        and f"The samples had {result.report['coverage'].mean():.0%} of its weight on average.",
        SURVIVAL if options.time else _intervals(units, cross_validated=False),
        f"The analysis used shrinkda {__version__}.",
    ]
    return _paragraph(sentences)


def _paragraph(sentences: Iterable[Any]) -> str:
    """Sentences that do not apply are empty or false."""
    return " ".join(filter(None, sentences))


def _data(data: StudyData) -> str:
    (n, p), groups = data.X.shape, data.groups
    patients = "" if groups is None else f" in {groups.nunique():,} groups ({groups.name})"
    if isinstance(data.y, pd.DataFrame):
        outcome = f"with {data.y['event'].sum():,} events"
    else:
        outcome = _classes(data.y.value_counts())
    return f"The data were {p:,} genes of {n:,} samples{patients}, {outcome}."


def _transform(data: StudyData) -> str:
    if data.logged_first:
        return f"Studies that were not on a log scale were put on one ({data.logged_first})."
    return TRANSFORMS[data.transform]


def _adjustment(data: StudyData) -> str:
    terms = [] if data.batch is None else [f"{data.batch.nunique():,} batches"]
    terms += [] if data.covariates is None else list(data.covariates)
    if not terms:
        return ""
    return (
        f"The effects of {', '.join(terms)} on each gene were estimated beside those of the "
        "classes, within each training set, and removed."
    )


def _gaps(data: StudyData) -> str:
    source = as_source(data.X)
    missing = np.isnan(source.values.data if source.sparse else source.values).sum()
    if not missing:
        return ""
    return (
        f"Missing values ({100 * missing / data.X.size:.2g}%) were filled from each training set, "
        "with the gene's mean or, where they lay below a detection limit, with a lower value."
    )


def _classes(sizes: pd.Series) -> str:
    if len(sizes) > MAX_CLASSES:
        return f"in {len(sizes):,} classes of {sizes.min():,} to {sizes.max():,} samples"
    return "of the classes " + ", ".join(f"{name} (n = {n:,})" for name, n in sizes.items())


def _adaptation(options: Namespace, signature: Signature) -> str:
    if not options.recentre and signature.site is None:
        return ""
    which = "these samples" if options.recentre else "samples of the site"
    return f"Its offset and the mix of classes had been learned from {which}, without their labels."


def _origin(signature: Signature) -> str:
    training = signature.training
    if isinstance(signature.rule, Centroids):
        return f", by the centroid with {METRICS[signature.rule.metric]}"
    if training.method is None or training.samples is None:
        return ", by its linear rule"
    method = METHODS.get(training.method.removesuffix("CV"), training.method)
    return f", which had been fitted on {sum(training.samples):,} samples by {method}"


def _folds(count: int, repeats: int) -> str:
    return f"{count}-fold cross-validation" + (f", repeated {repeats} times" if repeats > 1 else "")


def _outer(data: StudyData, result: Any) -> str:
    if (units := _units(data, result)) == "batches":
        words = f"leaving out whole batches, in {result.n_folds} folds"
        if getattr(result, "unadapted_error", None) is None:
            return words
        return f"{words}, and adapting the signature to each left-out batch without its labels"
    kept = "replicates" if data.groups is None else "the samples of each group"
    together = f", which kept {kept} in one fold" if units == "groups" else ""
    return _folds(result.n_folds // result.n_repeats, result.n_repeats) + together


def _units(data: StudyData, result: Any) -> str:
    """What a study took to be independent."""
    if data.batch is not None and data.batch.nunique() > 1:
        return "batches"
    # A study of classes also knows of the replicates that it found.
    groups = data.groups if isinstance(data.y, pd.DataFrame) else result.groups
    return "samples" if groups is None else "groups"


def _intervals(units: str, *, cross_validated: bool) -> str:
    size = f"the number of {'independent samples' if units == 'batches' else units}"
    between = ", or less where the results varied between batches" if units == "batches" else ""
    if cross_validated:
        size = f"half {size} (a quarter, for the area's upper limit)"
    return (
        "Each class was scored against all others. The 95% intervals are Clopper–Pearson intervals "
        "for rates (Clopper and Pearson 1934, Biometrika 26:404) and score intervals for the area "
        "under the ROC curve (with the variance of Hanley and McNeil 1982, Radiology 143:29), "
        f"taking {size} as the sample size{between}."
    )
