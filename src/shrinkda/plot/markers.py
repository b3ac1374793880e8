"""The selected genes."""

from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from shrinkda import _parameters as parameters
from shrinkda._array import Host
from shrinkda._data.inputs import as_source, some
from shrinkda._folds.labels import encode_labels
from shrinkda.plot.drawing import (
    ACCENT,
    MAIN,
    MAX_NAMES,
    axes,
    class_blocks,
    class_colours,
    class_legend,
    name_ticks,
    require,
)
from shrinkda.plot.fitted import gene_scores, gene_values

MAX_DOTS = 300  # for one gene in one class


def centroids(model: Any, *, top: int | None = 40, ax: Axes | None = None) -> Axes:
    """Each class's scores from the gene table, as bars: for PAM, the shrunken centroids.

    Parameters
    ----------
    model : fitted estimator
    top : int or None, default=40
        So many selected genes, taken in turns from each class's strongest, or all.
    ax : Axes, optional

    Examples
    --------
    >>> from shrinkda import PAM, datasets, plot
    >>> X, y = datasets.load_srbct(return_X_y=True)
    >>> ax = plot.centroids(PAM(5).fit(X, y))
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

    Examples
    --------
    >>> from shrinkda import PAM, datasets, plot
    >>> X, y = datasets.load_srbct(return_X_y=True)
    >>> ax = plot.heatmap(PAM(5).fit(X, y), X, y)
    """
    genes, _, title = _strongest(model, top)
    table = pd.DataFrame(gene_values(model, X, genes))
    table = (table - table.mean()) / table.std(ddof=0).replace(0, 1)
    classes, codes = _classes(model, X, y)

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


def genes(
    model: Any, X: Any, y: Any = None, *, genes: Any = None, top: int = 8, ax: Axes | None = None
) -> Axes:
    """Single genes' values in each class: a dot for each sample, and a bar at the median.

    Parameters
    ----------
    model : fitted estimator
    X : samples × genes
        With the genes that `model` was fitted on.
    y : labels, optional
        By default the predicted classes.
    genes : name or list of names, optional
        Any genes of `X`; their positions, if it has no names.
    top : int, default=8
        Without `genes`, so many selected ones, taken in turns from each class's strongest.
    ax : Axes, optional

    Examples
    --------
    >>> from shrinkda import PAM, datasets, plot
    >>> X, y = datasets.load_srbct(return_X_y=True)
    >>> ax = plot.genes(PAM(5).fit(X, y), X, y, top=4)
    """
    shown = _strongest(model, top)[0] if genes is None else _positions(model, genes)
    values, (classes, codes) = gene_values(model, X, shown), _classes(model, X, y)
    K, at = len(classes), np.arange(len(shown))
    ax, width = axes(ax, 3.5 + len(shown) * max(0.9, 0.25 * K), 4.4), 0.8 / K
    for k, colour in enumerate(class_colours(K)):
        own, middles = pd.DataFrame(values[codes == k]), at - 0.4 + (k + 0.5) * width
        dots = own.iloc[:: -(-len(own) // MAX_DOTS)]
        # Multiples of the golden ratio spread the dots evenly, with no random numbers.
        offsets = 0.7 * width * (np.arange(len(dots))[:, None] * 0.618 % 1 - 0.5)
        ax.scatter(middles + offsets, dots, 12, color=colour, alpha=0.7, linewidths=0)
        ax.hlines(own.median(), middles - 0.45 * width, middles + 0.45 * width, "0.2")
    ax.vlines(at[1:] - 0.5, 0, 1, "0.85", linewidth=0.8, transform=ax.get_xaxis_transform())
    ax.set(xlim=(-0.5, len(shown) - 0.5), xlabel="Gene", ylabel="Value")
    name_ticks(ax.xaxis, model.gene_names_[shown])
    class_legend(ax, classes.tolist(), "Predicted class" if y is None else "Class")
    return ax


def hc_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """Higher criticism along the ranking of the genes, and where the selection ends.

    Parameters
    ----------
    model : fitted SDA
    ax : Axes, optional

    Examples
    --------
    >>> from shrinkda import SDA, datasets, plot
    >>> X, y = datasets.load_srbct(return_X_y=True)
    >>> ax = plot.hc_curve(SDA().fit(X, y))
    """
    require(model, "hc_", "an SDA")
    table = model.gene_table()
    if table["hc"].isna().any():
        raise ValueError("There is no higher criticism: too few genes vary to estimate a null.")
    ax, kept = axes(ax, 7, 4.2), table["selected"].sum()
    shown = table.iloc[: max(len(table) // 5, 2 * kept)]
    ax.plot(shown["rank"], shown["hc"], color=MAIN)
    ax.axvline(kept, color=ACCENT, linestyle="--", label=f"{kept:,} genes selected")
    ax.set(xlabel=f"Rank among {len(table):,} genes", ylabel="Higher criticism", xlim=(0, None))
    ax.legend(loc="best" if len(shown) < 10_000 else "lower right", fontsize="small")
    return ax


def _strongest(model: Any, top: int | None) -> tuple[Host, Host, str]:
    """The top selected genes' positions, by the class that they mark; (K, g) scores; a title."""
    require(model, "gene_table", "a shrinkda estimator")
    genes, scores = gene_scores(model)
    if not len(genes):
        raise ValueError("The model selected no genes, so there are none to plot.")
    marked = (scores if len(scores) == 2 else np.abs(scores)).argmax(axis=0)
    # The classes take turns, or one that stands out would fill the plot with its markers.
    turn = pd.Series(marked).groupby(marked).cumcount().to_numpy()
    shown = np.argsort(turn, kind="stable")[: None if top is None else parameters.count("top", top)]
    shown = shown[np.lexsort((scores[marked[shown], shown] < 0, marked[shown]))]
    part = f"{len(shown):,} of " if len(shown) < len(genes) else ""
    title = f"{part}{len(genes):,} selected gene{'s' * (len(genes) > 1)}"
    return genes[shown], scores[:, shown], title


def _positions(model: Any, genes: Any) -> Host:
    require(model, "gene_table", "a shrinkda estimator")
    wanted = pd.Index(genes if pd.api.types.is_list_like(genes) else [genes])
    positions, absent = model.gene_names_.astype(str).get_indexer_non_unique(wanted.astype(str))
    if len(absent) or not len(wanted):
        raise ValueError(f"genes must be among the model's, unlike [{some(wanted[absent])}].")
    return positions


def _classes(model: Any, X: Any, y: Any) -> tuple[Host, Host]:
    """The classes and each sample's position in them, as given or else as predicted."""
    if y is None:
        return np.unique(model.predict(X), return_inverse=True)
    labels = encode_labels(y, as_source(X))
    return labels.classes, labels.codes


def _height(n_genes: int) -> float:
    return 2.6 + 0.15 * max(n_genes, 8) if n_genes <= MAX_NAMES else 9


def _gene_ticks(ax: Axes, names: pd.Index) -> None:
    if len(names) <= MAX_NAMES:
        name_ticks(ax.yaxis, names)
    else:
        ax.set(yticks=[], ylabel="Genes")
