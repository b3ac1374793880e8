"""Reference genes beside log-CPM on real counts, with the test samples whole and thinned.

python benchmarks/assay.py [SDACV|PAMCV|SCRDACV]
"""

import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedStratifiedKFold

import shrinkda


def cohorts() -> Iterator[tuple[str, pd.DataFrame, np.ndarray, bool]]:
    """The name, counts and classes of each, and whether it is of single cells."""
    if not os.environ.get("SHRINKDA_DATA"):
        sys.exit("Set SHRINKDA_DATA to the folder that holds cohorts/ and files/.")
    root = Path(os.environ["SHRINKDA_DATA"])
    X = pd.read_csv(root / "files" / "cervical_counts.txt", sep="\t", index_col=0).T
    yield "cervical", X, X.index.str[0].to_numpy(), False
    for file in sorted(root.glob("cohorts/*/*.npz")):
        data = np.load(file)
        if data["scale"] in ("counts", "umi"):
            X = pd.DataFrame(data["X"].astype(int), columns=data["genes"])
            yield file.stem, X, data["y"], data["scale"] == "umi"


def measure(Estimator: type, X: pd.DataFrame, y: np.ndarray, cells: bool) -> pd.Series:
    """Means over the folds. Thinning keeps a tenth of the reads, or half of a cell's."""
    rng, rows = np.random.default_rng(0), []
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=1 if cells else 5, random_state=0)
    for train, test in folds.split(X, y):
        whole, panel = (
            Estimator(normalise=kind).fit(X.iloc[train], y[train])
            for kind in ("log-cpm", "reference")
        )
        new = X.iloc[test]
        thinned = new.copy()
        thinned[:] = rng.binomial(new, 0.5 if cells else 0.1)
        calls = {
            "log-CPM": whole.predict(new),
            "reference": panel.predict(new),
            "log-CPM, thinned": whole.predict(thinned),
            "reference, thinned": panel.predict(thinned),
        }
        row = {name: 100 * np.mean(called != y[test]) for name, called in calls.items()}
        medians = X.loc[:, whole.get_support()].median()
        rows.append(row | {"median 0, %": 100 * np.mean(medians == 0)})
    return pd.DataFrame(rows).mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    Estimator = getattr(shrinkda, sys.argv[1] if sys.argv[1:] else "SDACV")
    table = pd.DataFrame({name: measure(Estimator, *data) for name, *data in cohorts()}).T
    table.loc["mean"] = table.mean()
    print(table.round(1).to_string())
