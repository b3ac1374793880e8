"""Plots, on matplotlib (the ``plot`` extra).

Each function draws on `ax`, or on a new figure of a size that suits the data, and returns the axes.
"""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        "Plots need matplotlib: pip install matplotlib, or install shrinkda with its plot extra."
    ) from error

from shrinkda.plot.markers import centroids, genes, hc_curve, heatmap
from shrinkda.plot.results import calibration, comparison, probabilities, roc
from shrinkda.plot.survival import kaplan_meier
from shrinkda.plot.tuning import cv_curve, cv_map

__all__ = [
    "calibration",
    "centroids",
    "comparison",
    "cv_curve",
    "cv_map",
    "genes",
    "hc_curve",
    "heatmap",
    "kaplan_meier",
    "probabilities",
    "roc",
]
