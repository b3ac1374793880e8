"""The HTML reports: one file each, with the plots inside and no script."""

import base64
import io
import warnings
from argparse import Namespace
from collections.abc import Callable
from html import escape
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.axes import Axes

from shrinkda import __version__, plot

MAX_ROWS = 200
PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 56rem;
        margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }}
h2 {{ margin-top: 2.5rem; border-bottom: 1px solid #ccc }}
.lead {{ font-size: 1.2rem }}
.table {{ overflow: auto; max-height: 32rem; margin: 1rem 0 }}
table {{ border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }}
th, td {{ padding: .15rem .7rem; text-align: right; border-bottom: 1px solid #e4e4e4 }}
th:first-child {{ text-align: left; white-space: nowrap }}
thead {{ position: sticky; top: 0; background: #f3f3f3 }}
figure {{ margin: 1.5rem 0; break-inside: avoid }}
img {{ max-width: 100% }}
figcaption {{ color: #555; font-size: .9rem }}
@media print {{ .table {{ max-height: none }} }}
</style>
</head>
<body>
<h1>{title}</h1>
{body}
</body>
</html>
"""


def fit_report(
    options: Namespace, model: Any, X: pd.DataFrame, y: Any, genes: pd.DataFrame, result: Any
) -> str:
    """The report on `model`, its selected `genes`, and the `result` of evaluating it."""
    (low, high), sizes = result.interval, y.value_counts()
    confusion = result.confusion.rename_axis(index=None, columns=None).map("{:,.1f}".format)
    errors = result.class_errors.map("{:.1%}".format).rename("error")
    columns = genes.columns.drop("selected", errors="ignore")
    body = [
        f'<p class="lead">A signature of <b>{len(genes):,} genes</b> for {len(sizes)} classes, '
        f"with an estimated error of <b>{result.error:.1%}</b> on new samples (95% interval "
        f"{low:.1%} to {high:.1%}).</p>",
        *_warnings(options),
        "<h2>Error on new samples</h2>",
        _text(
            f"Tuning and gene selection were redone in each of {result.n_folds} outer folds, "
            "without the samples that the fold tested. The estimate holds for samples from the "
            "same population and platform. The balanced error, which weighs classes equally, is "
            f"{result.balanced_error:.1%}. Always calling the largest class would give an error of "
            f"{1 - sizes.max() / len(y):.1%}."
        ),
    ]
    if result.p_value is not None:
        shuffles = f"{options.permutations:,} shuffles of the labels"
        body.append(_text(f"The p-value from {shuffles} is {result.p_value:.3g}."))
    body += [
        _text("Each true class's error, and how its samples were called, averaged over repeats:"),
        _table(pd.concat([errors, confusion], axis=1)),
        _figure("Each sample's probabilities when it was held out.", plot.probabilities, result),
        *_mistakes(result),
        "<h2>Genes</h2>",
        _text(
            "All are in genes.csv. A positive score means that a high value speaks for the class."
        ),
        _table(genes[sorted(columns, key=lambda name: name.startswith("score_"))]),
        _figure("The scores of each class's strongest genes.", plot.centroids, model),
        _figure(
            "The training samples. The genes were chosen on them, so the classes look more "
            "distinct here than they will in new samples.",
            plot.heatmap,
            *(model, X, y),
        ),
        *_tuning(model),
        *_settings(options, X, {"Estimator": model}),
    ]
    return _page(f"Signature for {y.name}", body)


def comparison_report(options: Namespace, X: pd.DataFrame, result: Any) -> str:
    body = [
        *_warnings(options),
        _text(
            f"Every classifier was tuned and fitted on the genes of every selector, in the same "
            f"{result.n_folds} outer folds. One sample is {1 / len(X):.1%} of the data, and the "
            "least of many errors is optimistic: small differences mean little."
        ),
        _figure("Held-out error, and the mean number of genes kept.", plot.comparison, result),
        _table(result.error.map("{:.1%}".format).rename_axis(index=None, columns=None)),
        *_settings(options, X, {"Preset": options.preset}),
    ]
    return _page("Gene selectors and classifiers", body)


def _mistakes(result: Any) -> list[str]:
    called, sure = result.probabilities.idxmax(axis=1), result.probabilities.max(axis=1)
    table = pd.DataFrame({"true class": result.labels, "called": called, "probability": sure})
    wrong = table[called != result.labels].sort_values("probability", ascending=False)
    advice = "Samples that are called wrongly on average. Check the labels of the first ones:"
    return [_text(advice), _table(wrong)] if len(wrong) else []


def _tuning(model: Any) -> list[str]:
    parts = []
    if hasattr(model, "cv_results_"):
        caption = "The best point was picked from this curve, so its error is optimistic."
        parts.append(_figure(caption, plot.cv_curve, model))
    if hasattr(model, "alphas_"):
        caption = "The whole grid. The heavy outline is the model that was fitted."
        parts.append(_figure(caption, plot.cv_map, model))
    if hasattr(model, "hc_") and not pd.isna(model.hc_).any():
        caption = "Genes are kept up to the peak of higher criticism in the top tenth."
        parts.append(_figure(caption, plot.hc_curve, model))
    return ["<h2>How the genes were chosen</h2>", *parts] if parts else []


def _warnings(options: Namespace) -> list[str]:
    return [f"<p><b>Warning:</b> {escape(line)}</p>" for line in options.warnings]


def _settings(options: Namespace, X: pd.DataFrame, more: dict[str, Any]) -> list[str]:
    settings = {
        "Matrix": f"{options.matrix.name}: {len(X):,} labelled samples × {X.shape[1]:,} genes",
        "Sample sheet": options.samples and options.samples.name,
        "Left out": ", ".join(options.ignore),
        "Groups": options.groups,
        "Transform": options.transform or "none",
        **more,
        "Folds": f"{options.repeats} × {options.folds}, seed {options.seed}",
        "Software": f"shrinkda {__version__}",
    }
    items = (f"<li>{name}: {escape(str(value))}</li>" for name, value in settings.items() if value)
    return ["<h2>Settings</h2>", "<ul>", *items, "</ul>"]


def _page(title: str, body: list[str]) -> str:
    return PAGE.format(title=escape(title), body="\n".join(body))


def _text(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _table(table: pd.DataFrame) -> str:
    shown = table.iloc[:MAX_ROWS].rename_axis(index=None)
    cells = shown.to_html(escape=True, border=0, float_format="{:.2f}".format, na_rep="")
    rest = _text(f"The first {MAX_ROWS} of {len(table):,} rows.") if len(table) > MAX_ROWS else ""
    return f'<div class="table">{cells}</div>{rest}'


def _figure(caption: str, draw: Callable[..., Axes], *arguments: Any) -> str:
    """A plot as SVG whose text the browser sets, so that names in any script can be read."""
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "shrinkda", "text.usetex": False}
    mpl.use("agg")  # no window, and no need for a display
    image = io.BytesIO()
    with mpl.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|.* not support .* natively")
        figure: Any = draw(*arguments).figure
        figure.savefig(image, format="svg", dpi=150, metadata={"Date": None})
        plt.close(figure)
    source, caption = base64.b64encode(image.getvalue()).decode(), escape(caption)
    return (
        f'<figure><img alt="{caption}" src="data:image/svg+xml;base64,{source}">'
        f"<figcaption>{caption}</figcaption></figure>"
    )
