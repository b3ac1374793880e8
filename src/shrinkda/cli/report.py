"""What the reports say. Each starts with the verdict, and ends with a paragraph of methods."""

from argparse import Namespace
from html import escape
from typing import Any

import pandas as pd

from shrinkda import __version__, plot
from shrinkda._data.inputs import some
from shrinkda.cli import methods, tables
from shrinkda.cli.messages import spelled
from shrinkda.cli.page import MAX_COLUMNS, figure, heading, page, table, text
from shrinkda.cli.study import StudyData
from shrinkda.plot.drawing import MAX_COLOURS
from shrinkda.signature import Signature


def fit_report(
    options: Namespace, data: StudyData, model: Any, genes: pd.DataFrame, result: Any
) -> str:
    """The report on `model`, its selected `genes`, and the `result` of evaluating it."""
    kind = "risk groups" if options.time else "classes"
    lead = (
        f'<p class="lead">A signature of <b>{len(genes):,} genes</b> for {len(model.classes_)} '
        f"{kind}, with an estimated {_figure_of_merit(options, result)} on new samples "
        f"{_interval(options, result)}.</p>"
    )
    population = (
        "another batch like these" if _batched(result) else "the same population and platform"
    )
    body = [
        *_opening(options, result, lead),
        heading("Survival of new samples" if options.time else "Error on new samples"),
        text(
            f"Tuning and gene selection were redone in each of {result.n_folds} outer folds, "
            "without the samples that the fold tested. The folds' own signatures had "
            f"{result.n_genes:,.0f} genes on average. The estimate holds for samples from "
            f"{population}."
        ),
    ]
    if result.p_value is not None:
        shuffles = f"{options.permutations:,} shuffles of the labels"
        body.append(text(f"The p-value from {shuffles} is {result.p_value:.3g}."))
    settings = {"Transform": data.transform or "none", "Estimator": model}
    body += [
        *(_survival(result) if options.time else _performance(result)),
        *_batches(result),
        *_genes(data, model, genes),
        *_tuning(model),
        *_settings(options, data, settings | _folds(options, result)),
        heading("Methods"),
        text(methods.of_fit(options, data, model, result)),
    ]
    return page(f"Signature for {options.time or data.y.name}", body)


def validation_report(
    options: Namespace, data: StudyData, signature: Signature, result: Any
) -> str:
    lead = (
        f'<p class="lead">On {len(data.X):,} samples, the signature of {len(signature.genes):,} '
        f"genes had {'a' if options.time else 'an'} {_figure_of_merit(options, result)} "
        f"{_interval(options, result)}.</p>"
    )
    caveat = "The figures hold only if none of these patients helped to make the signature."
    if not options.time:
        flags = result.report[["ambiguous", "unknown"]].sum()
        caveat += (
            f" Every sample counts, also the {flags['ambiguous']:,} whose call is ambiguous and "
            f"the {flags['unknown']:,} that are far from every class."
        )
    settings = {"Signature": options.signature.name, "Transform": signature.transform or "none"}
    body = [
        *_opening(options, result, lead),
        heading("Survival" if options.time else "Error"),
        text(caveat),
        *(_survival(result) if options.time else _performance(result)),
        *_settings(options, data, settings),
        heading("Methods"),
        text(methods.of_validation(options, data, signature, result)),
    ]
    return page(f"Validation of a signature for {options.time or data.y.name}", body)


def comparison_report(options: Namespace, data: StudyData, result: Any) -> str:
    lead = text(
        f"Every classifier was tuned and fitted on the genes of every selector, in the same "
        f"{result.n_folds} outer folds. One sample is {1 / len(data.X):.1%} of the data, and the "
        "least of many errors is optimistic: small differences mean little."
    )
    settings = {"Transform": data.transform or "none", "Preset": options.preset}
    body = [
        *_opening(options, result, lead),
        figure("Held-out error, and the mean number of genes kept.", plot.comparison, result),
        table(result.error.map("{:.1%}".format).rename_axis(columns=None)),
        *_batches(result),
        *_settings(options, data, settings | _folds(options, result)),
        heading("Methods"),
        text(methods.of_comparison(options, data, result)),
    ]
    return page("Gene selectors and classifiers", body)


def _opening(options: Namespace, result: Any, lead: str) -> list[str]:
    return [
        *(text(spelled(note), "verdict") for note in getattr(result, "notes", ())),
        lead,
        *(f"<p><b>Warning:</b> {escape(line)}</p>" for line in options.messages.warnings),
        *map(text, options.messages.notes),
    ]


def _figure_of_merit(options: Namespace, result: Any) -> str:
    if options.time:
        return f"concordance of <b>{result.concordance:.2f}</b>"
    return f"error of <b>{result.error:.1%}</b>"


def _interval(options: Namespace, result: Any) -> str:
    low, high = (format(end, ".2f" if options.time else ".1%") for end in result.interval)
    return f"(95% interval {low} to {high})"


def _survival(result: Any) -> list[str]:
    return [
        text(
            "The concordance is the share of pairs of patients in which the one with the higher "
            "risk had the earlier event; chance gives 0.5. The log-rank test that the risk groups "
            f"have the same survival gives a p-value of {result.logrank_p_value:.2g}."
        ),
        table(result.groups),
        figure("Kaplan–Meier curves. Group 0 has the lowest risk.", plot.kaplan_meier, result),
    ]


def _batched(result: Any) -> bool:
    return getattr(result, "batch_table", None) is not None


def _batches(result: Any) -> list[str]:
    if not _batched(result):
        return []
    rows, caption = result.batch_table.T.rename_axis(columns=None), "Each batch's samples by class"
    if hasattr(result, "batch_errors"):
        rows = pd.concat([result.batch_errors.map("{:.1%}".format).rename("error"), rows], axis=1)
        caption += ", and its error when it was left out"
    return [heading("Batches"), text(f"{caption}:"), table(rows)]


def _baselines(result: Any) -> str:
    guessing = 1 - result.labels.value_counts(normalize=True).max()
    return (
        f"The balanced error, which weighs classes equally, is {result.balanced_error:.1%}. Always "
        f"calling the largest class would give an error of {guessing:.1%}."
    )


def _performance(result: Any) -> list[str]:
    """The tables and plots of an evaluation or a validation."""
    if len(result.confusion) < MAX_COLUMNS:
        caption, confusion = (
            "Each true class's error, and how its samples were called:",
            tables.confusion_table,
        )
    else:
        caption, confusion = (
            "The true classes that were most often mistaken:",
            tables.confused_pairs,
        )
    parts = [
        text(_baselines(result)),
        text(caption),
        table(confusion(result)),
        text(
            "Each class against all others, with 95% intervals. Sensitivity is the share of its "
            "samples that were called as it, and specificity the share of the others that were "
            "not. PPV and NPV are the shares of those two calls that were right, and hold only for "
            "this mix of classes. AUC is the area under the ROC curve."
        ),
        table(tables.metrics_table(result)),
    ]
    if result.metrics["auc"].notna().any():
        parts.append(figure("ROC curves: what each cut-off would give.", plot.roc, result))
    if result.probabilities is not None:
        caption = "Calibration. On the diagonal, the probabilities can be taken at their word."
        parts.append(figure(caption, plot.calibration, result))
        if len(result.confusion) <= MAX_COLOURS:
            parts.append(figure("Each sample's probabilities.", plot.probabilities, result))
    if len(wrong := tables.mistakes(result)):
        parts += [text("Samples that were called wrongly. Check their labels:"), table(wrong)]
    return parts


def _genes(data: StudyData, model: Any, genes: pd.DataFrame) -> list[str]:
    if genes.empty:
        return []
    columns = genes.columns.drop("selected", errors="ignore")
    y = data.y
    if isinstance(y, pd.DataFrame):  # Risk groups are known only by their calls.
        y = model.predict(data.X, covariates=data.covariates)
    references = model.gene_names_[model.model_.normaliser.reference]
    parts = [
        heading("Genes"),
        *(
            [text(f"Measure also the reference genes: {', '.join(references)}.")]
            if len(references)
            else []
        ),
        text(
            "All are in genes.csv. A positive score means that a high value speaks for the class."
        ),
        table(genes[sorted(columns, key=lambda name: name.startswith(("score_", "mean_")))]),
        figure("The scores of each class's strongest genes.", plot.centroids, model),
        figure(
            "The training samples. The genes were chosen on them, so the classes look more "
            "distinct here than they will in new samples.",
            plot.heatmap,
            *(model, data.X, y),
        ),
    ]
    if len(model.classes_) <= MAX_COLOURS:
        caption = "The strongest genes in the same samples, with each class's median."
        parts.append(figure(caption, plot.genes, model, data.X, y))
    return parts


def _tuning(model: Any) -> list[str]:
    parts = []
    if hasattr(model, "cv_results_"):
        caption = "The best point was picked from this curve, so its error is optimistic."
        parts.append(figure(caption, plot.cv_curve, model))
    if hasattr(model, "alphas_"):
        caption = "The whole grid. The heavy outline is the model that was fitted."
        parts.append(figure(caption, plot.cv_map, model))
    if hasattr(model, "hc_") and not pd.isna(model.hc_).any():
        caption = "Genes are kept up to the peak of higher criticism in the top tenth."
        parts.append(figure(caption, plot.hc_curve, model))
    return [heading("How the genes were chosen"), *parts] if parts else []


def _folds(options: Namespace, result: Any) -> dict[str, str]:
    """Few samples or groups allow fewer folds than were asked for, so the result is asked."""
    folds = f"{result.n_repeats} × {result.n_folds // result.n_repeats}"
    return {"Folds": f"{folds}, seed {options.seed}"}


def _settings(options: Namespace, data: StudyData, more: dict[str, Any]) -> list[str]:
    (n, p), files = data.X.shape, some([path.name for path in options.matrix])
    settings = {
        "Matrix": f"{files}: {n:,} labelled samples × {p:,} genes",
        "Sample sheet": ", ".join(path.name for path in options.samples),
        "Left out": ", ".join(options.ignore),
        "Groups": None if data.groups is None else data.groups.name,
        "Batches": None if data.batch is None else data.batch.name,
        "Covariates": None if data.covariates is None else ", ".join(data.covariates),
        **more,
        "Software": f"shrinkda {__version__}",
    }
    items = (f"<li>{name}: {escape(str(value))}</li>" for name, value in settings.items() if value)
    return [heading("Settings"), "<ul>", *items, "</ul>"]
