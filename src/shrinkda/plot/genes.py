"""The selected genes."""

import copy
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from shrinkda._backend import Host, to_numpy
from shrinkda._inputs import as_source
from shrinkda.estimators import parameters
from shrinkda.estimators.labels import encode_labels
from shrinkda.plot.drawing import (
    ACCENT,
    MAX_NAMES,
    axes,
    class_blocks,
    class_colours,
    name_ticks,
    require,
)


def centroids(model: Any, *, top: int | None = 40, ax: Axes | None = None) -> Axes:
    """Each class's scores from the gene table, as bars: for PAM, the shrunken centroids.

    Parameters
    ----------
    model : fitted estimator
    top : int or None, default=40
        So many selected genes, taken in turns from each class's strongest, or all.
    ax : Axes, optional
    """
    genes, scores, title = _strongest(model, top)
    K, g = scores.shape
    ax = axes(ax, 4 + 0.8 * max(K, 4), _height(g))
    largest = np.abs(scores).max() or 1.0
    rows = np.arange(g)
    for k, colour in enumerate(class_colours(K)):
        # One polygon for each class is far quicker than a bar for each gene.
        edges = np.add.outer(rows, [-0.4, -0.4, 0.4, 0.4]).ravel()
        lengths = np.outer(0.47 * scores[k] / largest, [0, 1, 1, 0]).ravel()
        ax.fill(k + lengths, edges, color=colour, linewidth=0, antialiased=g <= MAX_NAMES)
    ax.vlines(range(K), -1, g, "0.3", linewidth=0.6)
    ax.set(xlim=(-0.5, K - 0.5), ylim=(g - 0.3, -0.7), title=title)
    ax.set_xlabel(f"Score: lower in the class ← → higher (longest bar: {largest:.3g})")
    name_ticks(ax.xaxis, model.classes_)
    _gene_ticks(ax, model.gene_names_[genes])
    ax.grid(axis="y", color="0.93")
    ax.set_axisbelow(True)
    return ax


def heatmap(
    model: Any, X: Any, y: Any = None, *, top: int | None = 40, ax: Axes | None = None
) -> Axes:
    """The selected genes' standardised values, with the samples side by side in their classes.

    Parameters
    ----------
    model : fitted estimator
    X : samples × genes
        With the genes that `model` was fitted on. Missing values are grey.
    y : labels, optional
        By default the predicted classes.
    top : int or None, default=40
        So many selected genes, taken in turns from each class's strongest, or all.
    ax : Axes, optional
    """
    genes, _, title = _strongest(model, top)
    values = model._new_samples(X).read(genes=np.sort(genes))
    values = values.toarray() if hasattr(values, "toarray") else to_numpy(values)
    table = pd.DataFrame(values, columns=np.sort(genes), dtype=float)[genes]
    table = (table - table.mean()) / table.std(ddof=0).replace(0, 1)
    if y is None:
        classes, codes = np.unique(model.predict(X), return_inverse=True)
    else:
        labels = encode_labels(y, as_source(X))
        classes, codes = labels.classes, labels.codes

    ax = axes(ax, 6 + 0.6 * max(len(classes), 4), _height(len(genes)))
    colours, norm = mpl.colormaps["RdBu_r"].with_extremes(bad="0.6"), Normalize(-3, 3)
    for k, block in table.groupby(codes):
        extent = (k - 0.5, k + 0.5, len(genes) - 0.5, -0.5)
        # More values than pixels are averaged, not dropped.
        smooth = "hanning" if max(len(genes), len(table)) > 500 else "nearest"
        style: dict[str, Any] = {"interpolation": smooth, "interpolation_stage": "data"}
        image = ax.imshow(block.T, colours, norm, aspect="auto", extent=extent, **style)
    class_blocks(ax, classes.tolist(), np.bincount(codes))
    _gene_ticks(ax, model.gene_names_[genes])
    ax.set(title=title, xlabel=f"{'Predicted class' if y is None else 'Class'} (samples)")
    legend = "Standard deviations from the gene's mean"
    ax.figure.colorbar(image, label=legend, extend="both", aspect=35)
    return ax


def hc_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """Higher criticism along the ranking of the genes, and where the selection ends.

    Parameters
    ----------
    model : fitted SDA
    ax : Axes, optional
    """
    require(model, "hc_", "an SDA")
    table = model.gene_table()
    if table["hc"].isna().any():
        raise ValueError("There is no higher criticism: too few genes vary to estimate a null.")
    ax, kept = axes(ax, 7, 4.2), table["selected"].sum()
    shown = table.iloc[: max(len(table) // 5, 2 * kept)]
    ax.plot(shown["rank"], shown["hc"], color="C0")
    ax.axvline(kept, color=ACCENT, linestyle="--", label=f"{kept:,} genes selected")
    ax.set(xlabel=f"Rank among {len(table):,} genes", ylabel="Higher criticism", xlim=(0, None))
    ax.legend(loc="best" if len(shown) < 10_000 else "lower right", fontsize="small")
    return ax


def _strongest(model: Any, top: int | None) -> tuple[Host, Host, str]:
    """The top selected genes' positions, by the class that they mark; (K, g) scores; a title."""
    require(model, "gene_table", "a shrinkda estimator")
    unnamed = copy.copy(model)
    unnamed._gene_names = None  # names may repeat, so have the table indexed by position
    table = unnamed.gene_table()
    table = table[model.get_support()[table.index]]
    if table.empty:
        raise ValueError("The model selected no genes, so there are none to plot.")
    scores = table[[f"score_{label}" for label in model.classes_]].to_numpy(float).T
    marked = (scores if len(scores) == 2 else np.abs(scores)).argmax(axis=0)
    # The classes take turns, or one that stands out would fill the plot with its markers.
    turn = pd.Series(marked).groupby(marked).cumcount().to_numpy()
    shown = np.argsort(turn, kind="stable")[: None if top is None else parameters.count("top", top)]
    shown = shown[np.lexsort((scores[marked[shown], shown] < 0, marked[shown]))]
    part = f"{len(shown):,} of " if len(shown) < len(table) else ""
    title = f"{part}{len(table):,} selected gene{'s' * (len(table) > 1)}"
    return table.index.to_numpy()[shown], scores[:, shown], title


def _height(n_genes: int) -> float:
    return 2.6 + 0.15 * max(n_genes, 8) if n_genes <= MAX_NAMES else 9


def _gene_ticks(ax: Axes, names: pd.Index) -> None:
    if len(names) <= MAX_NAMES:
        name_ticks(ax.yaxis, names)
    else:
        ax.set(yticks=[], ylabel="Genes")
