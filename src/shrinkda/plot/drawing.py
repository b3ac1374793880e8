"""What the plots share: new axes, users' names as plain text, and tables of coloured cells."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from sklearn.utils.validation import check_is_fitted

from shrinkda._array import Host

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
# Okabe and Ito's eight colours, which colour-blind readers can tell apart, and two more.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000"]
PALETTE += ["#661100", "#332288"]
MAIN, ACCENT = PALETTE[0], PALETTE[5]
MAX_COLOURS = 2 * len(PALETTE)
MAX_NAMES = 100  # along one axis; of more, every few is written
MAX_LENGTH = 32


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot as plt

    return plt.subplots(figsize=(min(width, 16), min(height, 20)), layout="constrained")[1]


def require(model: Any, attribute: str, kinds: str) -> None:
    if hasattr(model, "fit"):
        check_is_fitted(model)
    if not hasattr(model, attribute):
        raise TypeError(f"This plot needs {kinds}, not {type(model).__name__}.")


def short(name: object) -> str:
    """A name on one line. A long one loses its middle, since names often differ at the end."""
    text, half = str(name), MAX_LENGTH // 2
    text = text if len(text) <= MAX_LENGTH else f"{text[: half - 1]}…{text[-half:]}"
    return "".join(character if character.isprintable() else " " for character in text)


def name_ticks(axis: Axis, names: Iterable[object], suffixes: Sequence[str] = ()) -> None:
    """Write names at 0, 1, 2... On the x axis they wrap or slant if they would collide."""
    names = list(names)
    at = range(0, len(names), math.ceil(len(names) / MAX_NAMES))
    texts = [short(names[i]) + (suffixes[i] if suffixes else "") for i in at]
    style = {"fontsize": "small", **LITERAL}
    if axis is axis.axes.xaxis:
        room = 9 * axis.axes.bbox.width / axis.axes.figure.dpi / len(texts)  # in characters
        if room >= 16:
            texts = [textwrap.fill(text, int(room)) for text in texts]
        elif max(map(len, texts)) > room:
            style |= {"rotation": 35 if room > 3 else 90, "rotation_mode": "anchor", "ha": "right"}
    axis.set_ticks(at, texts, **style)
    axis.set_tick_params(length=0)


def class_blocks(ax: Axes, classes: Sequence[object], sizes: Iterable[int]) -> None:
    """Give each class an equal part of the x axis, so that a rare one can be seen."""
    name_ticks(ax.xaxis, classes, [f" ({size:,})" for size in sizes])
    ax.vlines(np.arange(1, len(classes)) - 0.5, 0, 1, "black", transform=ax.get_xaxis_transform())
    ax.set_xlim(-0.5, len(classes) - 0.5)


def class_colours(count: int) -> Host:
    """(K, 3): the palette, then its pale version, then the same again."""
    k, strong = np.arange(count), to_rgba_array(PALETTE)[:, :3]
    return np.concatenate([strong, 0.55 + 0.45 * strong])[k % (2 * len(PALETTE))]


def plain_log_axis(axis: Axis) -> None:
    """Mark a log axis of counts at 1, 2, 5, 10..., or at whole numbers if it is short."""
    low, high = axis.get_view_interval()
    if high < 4 * low:
        axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    else:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 2000 * low else (1,)))
    axis.set_major_formatter("{x:,.0f}")
    axis.set_minor_formatter(NullFormatter())


def legend(ax: Axes, handles: Sequence[Artist], names: Iterable[str], title: str) -> None:
    """A legend to the right of the axes."""
    style: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "fontsize": "small"}
    # The names go in afterwards, because a legend may drop those that start with "_".
    box = ax.legend(handles, ["x"] * len(handles), title=title, frameon=False, **style)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, **LITERAL)


def class_legend(ax: Axes, classes: Sequence[object], title: str) -> None:
    """Left out for so many classes that the colours repeat."""
    if len(classes) <= MAX_COLOURS:
        handles = [Patch(color=colour) for colour in class_colours(len(classes))]
        legend(ax, handles, map(short, classes), title)


def cell_table(ax: Axes, values: Host, texts: Sequence[str] | None, meaning: str) -> None:
    """Colour the cells of a table, darker for more, and write `texts` in them, row by row."""
    least, top, most = np.quantile(values, [0, 0.8, 1])  # hopeless cells must not flatten the rest
    top = top if top > least else max(most, least + 1)
    image = ax.imshow(values, cmap="Blues", vmax=top, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, label=meaning, extend="max" if most > top else "neither")
    for (row, column), text in zip(np.ndindex(values.shape), texts or (), strict=False):
        colour = "white" if values[row, column] > 0.4 * least + 0.6 * top else "black"
        ax.text(column, row, text, color=colour, ha="center", va="center", fontsize="small")
