"""How a cross-validated estimator chose its parameters."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from shrinkda.plot.drawing import ACCENT, MAIN, axes, cell_table, plain_log_axis, require

LOSSES = {"error": "CV error", "balanced_error": "CV balanced error", "log_loss": "CV log loss"}


def cv_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """The loss that was tuned, with its standard error, the gene counts and the chosen point.

    PAM's is drawn against the threshold, with gene counts on top. The others' is drawn against the
    number of genes, in grey for the alphas that were not chosen.

    Parameters
    ----------
    model : fitted PAMCV, SCRDACV or SDACV
    ax : Axes, optional

    Examples
    --------
    >>> from shrinkda import PAMCV, datasets, plot
    >>> X, y = datasets.load_srbct(return_X_y=True)
    >>> ax = plot.cv_curve(PAMCV().fit(X, y))
    """
    require(model, "cv_results_", "a PAMCV, SCRDACV or SDACV")
    ax, cells = axes(ax, 7, 4.2), pd.DataFrame(model.cv_results_)
    chosen = cells.iloc[model.best_index_]
    x = "n_genes" if model.cv_errors_.ndim == 2 else "threshold"
    if x == "n_genes":
        cells = cells[cells["n_genes"] > 0]
    cells = cells.sort_values(x, kind="stable")
    path, others = cells[cells["alpha"] == chosen["alpha"]], "Other alphas"
    label = f"alpha = {chosen['alpha']:.3g}, ± 1 SE" if x == "n_genes" else "± 1 SE"
    ax.plot(path[x], path["score"], ".-", color=MAIN, zorder=3)
    low, high = (path["score"] + sign * path["standard_error"] for sign in (-1, 1))
    ax.fill_between(path[x], low.clip(0), high, color=MAIN, alpha=0.2, linewidth=0, label=label)
    for _, other in cells.drop(path.index).groupby("alpha"):
        ax.plot(other[x], other["score"], color="0.75", linewidth=0.8, label=others)
        others = "_"  # one entry in the legend
    label = f"Chosen: {chosen['n_genes']:,} genes, {chosen['error']:.1%} CV error"
    ax.plot(chosen[x], chosen["score"], "o", color=ACCENT, label=label, zorder=4, clip_on=False)
    if x == "n_genes":
        ax.set(xscale="log", xlabel="Genes")
        plain_log_axis(ax.xaxis)
    else:
        ticks = path.iloc[:: -(-len(path) // 10)]
        top = ax.secondary_xaxis("top", xlabel="Genes")
        top.set_ticks(ticks[x], [f"{count:,}" for count in ticks["n_genes"]], fontsize="small")
        ax.set_xlabel("Threshold")
    if model.scoring != "log_loss":
        ax.yaxis.set_major_formatter(lambda rate, _: f"{100 * rate:.3g}%")
    ax.set_ylabel(LOSSES[model.scoring])
    ax.legend(fontsize="small")
    return ax


def cv_map(model: Any, *, ax: Axes | None = None) -> Axes:
    """Misclassified held-out samples and gene counts over the alpha × threshold grid.

    The cells that the rule could not tell apart, Min-Min's by default, are outlined, and the fitted
    one more heavily. A grid of more than 16 rows or columns is coloured only.

    Parameters
    ----------
    model : fitted SCRDACV or SDACV
    ax : Axes, optional

    Examples
    --------
    >>> from shrinkda import SCRDACV, datasets, plot
    >>> X, y = datasets.load_srbct(return_X_y=True)
    >>> ax = plot.cv_map(SCRDACV().fit(X, y))
    """
    require(model, "alphas_", "a SCRDACV or SDACV")
    errors, genes, thresholds = model.cv_errors_, model.n_genes_path_, model.thresholds_
    (A, T), legible = errors.shape, max(errors.shape) <= 16
    ax = axes(ax, 2.4 + 0.52 * min(T, 16), max(4.4, 1.6 + 0.4 * min(A, 16)))
    sizes = hasattr(model, "n_genes")  # SDACV's thresholds are its gene counts
    cell_text = "{:,.0f}" if sizes else "{:,.0f}\n({:,})"
    texts = [cell_text.format(*cell) for cell in zip(errors.flat, genes.flat, strict=True)]
    legend = "Misclassified held-out samples" + ", over all repeats" * (model.n_repeats_ > 1)
    cell_table(ax, errors, texts if legible else None, legend)
    for cell in np.flatnonzero(model.cv_results_["best"]):
        corner, width = (cell % T - 0.5, cell // T - 0.5), 3.5 if cell == model.best_index_ else 1.5
        ax.add_patch(Rectangle(corner, 1, 1, fill=False, color=ACCENT, lw=width, clip_on=False))
    rows, columns = (range(0, count, -(-count // 16)) for count in (A, T))
    ax.set_yticks(rows, [f"{model.alphas_[a]:.2g}" for a in rows])
    if (thresholds == thresholds[0]).all():
        ax.set_xticks(
            columns, [format(thresholds[0, t], ",.0f" if sizes else ".3g") for t in columns]
        )
        ax.set_xlabel("Panel size" if sizes else "Threshold")
    else:
        ax.set_xticks(columns, [str(t + 1) for t in columns])
        ax.set_xlabel("Threshold step (each alpha has its own thresholds)")
    choice = f"chosen by {LOSSES[model.scoring].removeprefix('CV ')}"
    shown = "CV errors (genes)" if legible and not sizes else "CV errors"
    ax.set(ylabel="alpha", title=f"{shown}; outlined: {choice}")
    return ax
