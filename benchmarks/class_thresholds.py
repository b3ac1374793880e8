"""Does threshold_scale="adaptive" help small classes? On the panel's stored outer folds."""

import warnings

import numpy as np
import pandas as pd
from common import load, panel_files

from shrinkda import PAMCV, evaluate

MODELS = {
    "default": PAMCV(),
    "adaptive": PAMCV(threshold_scale="adaptive"),
    "balanced": PAMCV(priors="uniform", scoring="balanced_error"),
}


def measure(name: str) -> dict[tuple[str, str], float]:
    X, y, pairs = load(name)
    figures = {}
    for label, model in MODELS.items():
        result = evaluate(model, X, y, cv=pairs, progress=False)
        figures["error", label] = 100 * result.error
        figures["smallest class", label] = 100 * result.class_errors[np.bincount(y).argmin()]
        figures["genes", label] = result.n_genes
    return figures


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table = pd.DataFrame({name: measure(name) for name in panel_files()}).T.sort_index(axis=1)
    print(pd.concat([table, table.agg(["mean", "median"])]).round(1).to_string())
