"""Error, log loss and genes with default settings, beside glmnet and NearestCentroid.

python benchmarks/accuracy.py [panel|simulated] [METHOD ...]
"""

import sys
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from common import Pairs, load, panel_files
from peers import glmnet_holdout
from simulations import noisy_study
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import NearestCentroid

from shrinkda import PAMCV, SCRDACV, SDA, SDACV

SHRINKS = [None, *np.geomspace(0.1, 10, 9)]
METHODS = {
    "SDACV": SDACV(),
    "SCRDACV": SCRDACV(),
    "PAMCV": PAMCV(),
    "SDA": SDA(),
    "NearestCentroid": GridSearchCV(NearestCentroid(), {"shrink_threshold": SHRINKS}, cv=5),
    "glmnet": None,
}


def studies(kind: str) -> Iterator[tuple[str, np.ndarray, np.ndarray, Pairs]]:
    if kind == "panel":
        yield from ((name, *load(name)) for name in panel_files())
        return
    for seed in range(100, 132):  # not the seeds on which the defaults were chosen
        X, y, n = noisy_study(seed)
        yield f"seed {seed}", X, y, [(np.arange(n), np.arange(n, len(y)))]


def held_out(estimator, X, y, pairs) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """Labels, probabilities and the gene count, for each outer fold."""
    if estimator is None:
        for fold in glmnet_holdout(X, y, pairs):
            yield fold["proba"].argmax(axis=1), fold["proba"], fold["n_genes"]
        return
    for train, test in pairs:
        model = clone(estimator).fit(X[train], y[train])
        if isinstance(model, GridSearchCV):
            genes = model.best_estimator_.deviations_.any(axis=0)
        else:
            genes = model.get_support()
        yield model.predict(X[test]), model.predict_proba(X[test]), genes.sum()


def measure(estimator, X, y, pairs) -> dict[str, float]:
    labels, proba, genes = zip(*held_out(estimator, X, y, pairs), strict=True)
    truth = np.concatenate([y[test] for _, test in pairs])
    own = np.concatenate(proba)[np.arange(len(truth)), truth]
    return {
        "error %": 100 * np.mean(np.concatenate(labels) != truth),
        "log loss": -np.log(np.maximum(own, 1e-15)).mean(),
        "genes": max(1, np.median(genes)),
    }


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """Means over the sets; for genes, the geometric mean."""
    means = table.assign(genes=np.log(table["genes"])).groupby("method", sort=False).mean()
    return means.assign(genes=np.exp(means["genes"]))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    kind, *names = sys.argv[1:] or ["panel"]
    rows = {
        (study, name): measure(METHODS[name], *data)
        for study, *data in studies(kind)
        for name in names or METHODS
    }
    table = pd.DataFrame(rows).T.rename_axis(["set", "method"])
    print(table.unstack(sort=False).round(3).to_string(), summary(table).round(3), sep="\n\n")
