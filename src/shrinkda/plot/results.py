"""What cross-validation found."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from shrinkda.plot.drawing import (
    axes,
    cell_table,
    class_blocks,
    class_colours,
    class_legend,
    name_ticks,
    require,
)

MAX_BARS = 2000  # finer than any screen


def probabilities(result: Any, *, ax: Axes | None = None) -> Axes:
    """Held-out probabilities: a stacked bar for each sample, with its true class at the bottom.

    Parameters
    ----------
    result : the result of `evaluate`, or a fitted PAMCV, SCRDACV or SDACV
        An estimator was tuned on its own held-out samples, so its plot flatters it.
    ax : Axes, optional
    """
    kinds = "the result of evaluate, or a PAMCV, SCRDACV or SDACV"
    if hasattr(result, "fit"):
        require(result, "cv_probabilities", kinds)
        table = result.cv_probabilities()
        truth = table.index.get_level_values("class")
    else:
        require(result, "probabilities", kinds)
        table, truth = result.probabilities, result.labels
        if table is None:
            raise ValueError("The classifier that was evaluated gives no probabilities.")
    classes, codes = table.columns.tolist(), table.columns.get_indexer(truth)
    K, values = len(classes), table.to_numpy(float)

    # Sort each class by its own probability, and thin a large one evenly.
    rows, edges = [], [np.array([-0.5])]
    for k in range(K):
        members = np.flatnonzero((codes == k) & ~np.isnan(values[:, k]))
        members = members[np.argsort(-values[members, k], kind="stable")]
        count = min(len(members), max(MAX_BARS // K, 20))
        rows.append(members[np.linspace(0, len(members) - 1, count).round().astype(int)])
        edges.append(np.linspace(k - 0.5, k + 0.5, count + 1)[1:])
    shown = np.concatenate(rows)
    values, own = values[shown], codes[shown, None] == np.arange(K)
    tops = (values * own).sum(axis=1, keepdims=True) + np.cumsum(values * ~own, axis=1) * ~own

    ax = axes(ax, 7 + 0.5 * max(K, 4), 4.6)
    for k, colour in enumerate(class_colours(K)):
        bottom = tops[:, k] - values[:, k]
        ax.stairs(tops[:, k], np.concatenate(edges), baseline=bottom, fill=True, color=colour, lw=0)
    class_blocks(ax, classes, np.bincount(codes, minlength=K))
    class_legend(ax, classes, "Probability of")
    ax.set(ylim=(0, 1), xlabel="True class (samples)", ylabel="Held-out probability")
    return ax


def comparison(result: Any, *, ax: Axes | None = None) -> Axes:
    """The error of each gene selector with each classifier, and the genes used.

    Parameters
    ----------
    result : the result of `compare`
    ax : Axes, optional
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
