"""Results as tables of text, for the terminal and the reports."""

from typing import Any

import numpy as np
import pandas as pd

HEADINGS = {
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "auc": "AUC",
}


def metrics_table(result: Any) -> pd.DataFrame:
    """Each class's metrics, with their 95% intervals in brackets."""
    metrics = result.metrics.rename_axis(None)
    table = metrics[["n"]].copy()
    for name, heading in HEADINGS.items():
        ends = metrics[[name, f"{name}_low", f"{name}_high"]].to_numpy()
        table[heading] = ["" if np.isnan(a) else f"{a:.2f} ({b:.2f}–{c:.2f})" for a, b, c in ends]
    return table


def confusion_table(result: Any) -> pd.DataFrame:
    """Each true class's error, and how its samples were called."""
    errors = result.class_errors.map("{:.1%}".format, na_action="ignore")
    counts = result.confusion.round(1).map("{:,.10g}".format)
    return pd.concat([errors, counts], axis=1).rename_axis(columns=None)


def confused_pairs(result: Any) -> pd.DataFrame:
    """The cells of the confusion table that hold mistakes, the fullest first."""
    counts, classes = result.confusion.to_numpy(), result.confusion.index
    true, called = np.nonzero(counts * ~np.eye(len(classes), dtype=bool))
    table = pd.DataFrame(
        {"called": classes[called], "samples": counts[true, called]}, classes[true]
    )
    return table.sort_values("samples", ascending=False, kind="stable")


def mistakes(result: Any) -> pd.DataFrame:
    """The samples that were called wrongly, the surest first."""
    if result.probabilities is None:
        table = pd.DataFrame({"true class": result.labels, "called": result.report["label"]})
        return table[table["called"] != table["true class"]]
    called, sure = result.probabilities.idxmax(axis=1), result.probabilities.max(axis=1)
    table = pd.DataFrame({"true class": result.labels, "called": called, "probability": sure})
    return table[called != result.labels].sort_values("probability", ascending=False)
