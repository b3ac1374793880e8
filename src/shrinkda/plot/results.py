"""What cross-validation or a validation found."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import StepPatch

from shrinkda import _parameters as parameters
from shrinkda._array import Host
from shrinkda.plot.drawing import (
    LITERAL,
    MAIN,
    MAX_COLOURS,
    axes,
    cell_table,
    class_blocks,
    class_colours,
    class_legend,
    legend,
    name_ticks,
    require,
    short,
)

MAX_BARS = 2000  # finer than any screen
RESULTS = "the result of evaluate or validate"


def probabilities(result: Any, *, ax: Axes | None = None) -> Axes:
    """Held-out probabilities: a stacked bar for each sample, with its true class at the bottom.

    Parameters
    ----------
    result : the result of `evaluate` or `Signature.validate`, or a fitted PAMCV, SCRDACV or SDACV
        An estimator was tuned on its own held-out samples, so its plot flatters it.
    ax : Axes, optional

    Examples
    --------
    >>> from shrinkda import PAMCV, datasets, evaluate, plot
    >>> X, y = datasets.load_srbct(return_X_y=True)
    >>> ax = plot.probabilities(evaluate(PAMCV(), X, y, n_repeats=1))
    """
    kinds = "the result of evaluate or validate, or a PAMCV, SCRDACV or SDACV"
    if hasattr(result, "fit"):
        require(result, "cv_probabilities", kinds)
        table = result.cv_probabilities()
        truth = table.index.get_level_values("class")
    else:
        require(result, "probabilities", kinds)
        table, truth = _probabilities(result), result.labels
    classes, codes = table.columns.tolist(), table.columns.get_indexer(truth)
    K, values = len(classes), table.to_numpy(float)

    # Sort each class by its own probability, and thin a large one evenly.
    rows, edges = [], [np.array([-0.5])]
    for k in range(K):
        members = np.flatnonzero((codes == k) & ~np.isnan(values[:, k]))
        members = members[np.argsort(-values[members, k], kind="stable")]
        count = min(len(members), max(MAX_BARS // K, 5))
        rows.append(members[_thinned(len(members), count)] if count else [len(values)])
        edges.append(np.linspace(k - 0.5, k + 0.5, max(count, 1) + 1)[1:])
    shown = np.concatenate(rows)
    values, codes = np.r_[values, np.zeros((1, K))], np.r_[codes, K]  # for a class without samples
    values, own = values[shown], codes[shown, None] == np.arange(K)
    tops = (values * own).sum(axis=1, keepdims=True) + np.cumsum(values * ~own, axis=1) * ~own

    ax = axes(ax, 7 + 0.5 * max(K, 4), 4.6)
    for k, colour in enumerate(class_colours(K)):
        # The limits are known, and working them out from each outline takes long.
        outline = tops[:, k], np.concatenate(edges)
        bottom = tops[:, k] - values[:, k]
        ax.add_artist(StepPatch(*outline, baseline=bottom, color=colour, linewidth=0))
    class_blocks(ax, classes, np.bincount(codes)[:K])
    class_legend(ax, classes, "Probability of")
    ax.set(ylim=(0, 1), xlabel="True class (samples)", ylabel="Held-out probability")
    return ax


def roc(result: Any, *, ax: Axes | None = None) -> Axes:
    """Each class's ROC curve against all the others; of two classes, the second's.

    Parameters
    ----------
    result : the result of `evaluate` or `Signature.validate`
    ax : Axes, optional

    Examples
    --------
    >>> from shrinkda import PAMCV, datasets, evaluate, plot
    >>> X, y = datasets.load_srbct(return_X_y=True)
    >>> ax = plot.roc(evaluate(PAMCV(), X, y, n_repeats=1))
    """
    require(result, "metrics", RESULTS)
    card, metrics = result.card, result.metrics
    shown = np.flatnonzero(metrics["auc"].notna())
    if not len(shown):
        raise ValueError("A ROC curve needs probabilities, and samples of two classes.")
    shown = shown[-1:] if len(metrics) == 2 else shown
    ax, colours, lines, names = axes(ax, 7.6, 4.8), class_colours(len(metrics)), [], []
    ax.plot([0, 1], [0, 1], ":", color="0.6", linewidth=1)
    for k in shown:
        own, others = (np.sort(card.scores[rows, k]) for rows in card.rated(k))
        cuts = np.r_[np.inf, np.unique(np.r_[own, others])[::-1]]
        x, y = 1 - np.array([part.searchsorted(cuts) / len(part) for part in (others, own)])
        kept = _thinned(len(cuts), MAX_BARS)
        lines += ax.plot(x[kept], y[kept], color=colours[k] if len(shown) > 1 else MAIN)
        auc, low, high = metrics[["auc", "auc_low", "auc_high"]].iloc[k]
        names.append(f"{short(metrics.index[k])}: {auc:.2f} ({low:.2f} to {high:.2f})")
    if len(shown) <= MAX_COLOURS:
        legend(ax, lines, names, "AUC (95% interval)")
    _unit_square(ax, "1 − specificity", "Sensitivity")
    return ax


def calibration(result: Any, *, bins: int = 5, ax: Axes | None = None) -> Axes:
    """How often a class was the true one, against the probability that it was given.

    Points on the diagonal mean that the probabilities can be taken at their word. Of two classes
    the second is shown, and of more all are pooled. The bars are 95% intervals.

    Parameters
    ----------
    result : the result of `evaluate` or `Signature.validate`
    bins : int, default=5
        Equal parts of the range from 0 to 1.
    ax : Axes, optional

    Examples
    --------
    >>> from shrinkda import PAMCV, datasets, evaluate, plot
    >>> X, y = datasets.load_srbct(return_X_y=True)
    >>> ax = plot.calibration(evaluate(PAMCV(), X, y, n_repeats=1))
    """
    require(result, "metrics", RESULTS)
    card, bins, table = result.card, parameters.count("bins", bins), _probabilities(result)
    shown = np.arange(table.shape[1])[1 if table.shape[1] == 2 else 0 :]
    given, true = table.to_numpy(float)[:, shown], card.truth[:, None] == shown
    points, bin_of = [], np.minimum(np.floor(given * bins), bins - 1)
    for inside in (bin_of == b for b in range(bins)):
        if inside.any():
            seen = card.rate((true & inside).sum(axis=1), inside.sum(axis=1))
            points.append((given[inside].mean(), *seen))
    x, y, low, high = np.transpose(points)
    ax = axes(ax, 5.2, 4.8)
    ax.plot([0, 1], [0, 1], ":", color="0.6", linewidth=1)
    ax.errorbar(x, y, (y - low, high - y), fmt="o-", color=MAIN, elinewidth=1, capsize=3)
    name = short(table.columns[1]) if len(shown) == 1 else "a class"
    _unit_square(ax, f"Probability given to {name}", "Share that were of that class")
    return ax


def comparison(result: Any, *, ax: Axes | None = None) -> Axes:
    """The error of each gene selector with each classifier, and the genes used.

    Parameters
    ----------
    result : the result of `compare`
    ax : Axes, optional

    Examples
    --------
    >>> from shrinkda import compare, datasets, plot
    >>> X, y = datasets.load_srbct(return_X_y=True)
    >>> ax = plot.comparison(compare(X, y, selectors=["PAM"], cv=3, n_repeats=1))
    """
    require(result, "n_genes", "the result of compare")
    error = result.error
    ax = axes(ax, 3 + 1.1 * error.shape[1], 1.6 + 0.65 * error.shape[0])
    rates = error.to_numpy(float)
    cell_table(ax, 100 * rates, [f"{rate:.1%}" for rate in rates.flat], "Error (%)")
    name_ticks(ax.xaxis, error.columns)
    name_ticks(ax.yaxis, error.index, [f"\n({count:,.0f} genes)" for count in result.n_genes])
    ax.set(xlabel="Classifier", ylabel="Gene selector")
    return ax


def _probabilities(result: Any) -> pd.DataFrame:
    if result.probabilities is None:
        raise ValueError("The classifier that was evaluated gives no probabilities.")
    return result.probabilities


def _thinned(length: int, most: int) -> Host:
    """At most `most` evenly spaced positions, the first and the last among them."""
    return np.linspace(0, length - 1, min(length, most)).round().astype(int)


def _unit_square(ax: Axes, x: str, y: str) -> None:
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal", ylabel=y)
    ax.set_xlabel(x, **LITERAL)
