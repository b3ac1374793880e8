"""The parts of an HTML report: one file, with the plots inside and no script."""

import base64
import io
import warnings
from collections.abc import Callable
from html import escape
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.axes import Axes

MAX_ROWS, MAX_COLUMNS = 200, 40
MAX_BYTES = 400_000  # of a plot as SVG; a larger one is stored as a JPEG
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
.verdict {{ padding: .5rem 1rem; border-left: .3rem solid #d55e00; background: #fdf1e7 }}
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


def page(title: str, body: list[str]) -> str:
    return PAGE.format(title=escape(title), body="\n".join(body))


def heading(words: str) -> str:
    return f"<h2>{escape(words)}</h2>"


def text(words: str, style: str = "") -> str:
    return f'<p class="{style}">{escape(words)}</p>' if style else f"<p>{escape(words)}</p>"


def table(values: pd.DataFrame) -> str:
    shown = values.iloc[:MAX_ROWS, :MAX_COLUMNS].rename_axis(index=None)
    cells = shown.to_html(escape=True, border=0, float_format="{:.2f}".format, na_rep="")
    parts = zip(shown.shape, values.shape, ("rows", "columns"), strict=True)
    cuts = [
        text(f"The first {part} of {whole:,} {what}.")
        for part, whole, what in parts
        if part < whole
    ]
    return "".join([f'<div class="table">{cells}</div>', *cuts])


def figure(caption: str, draw: Callable[..., Axes], *arguments: Any) -> str:
    """A plot as SVG whose text the browser sets, so that names in any script can be read."""
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "shrinkda", "text.usetex": False}
    mpl.use("agg")  # no window, and no need for a display
    image, kind = io.BytesIO(), "svg+xml"
    with mpl.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|.* not support .* natively")
        drawn: Any = draw(*arguments).figure
        drawn.savefig(image, format="svg", dpi=100, metadata={"Date": None})
        if image.tell() > MAX_BYTES:
            image, kind = io.BytesIO(), "jpeg"
            drawn.savefig(image, format=kind, dpi=80)
        plt.close(drawn)
    source, caption = base64.b64encode(image.getvalue()).decode(), escape(caption)
    return (
        f'<figure><img alt="{caption}" src="data:image/{kind};base64,{source}">'
        f"<figcaption>{caption}</figcaption></figure>"
    )
