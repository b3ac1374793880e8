"""How often a signature flags `unknown` and refuses a scale, on the panel's real data.

    SHRINKDA_DATA=... python benchmarks/novelty.py [ESTIMATOR ...]

Each set is split by its first five stored folds. On sets of three or more classes, each class is
also left out of training in turn. Cohorts come with all their genes, and then with only the
signature's own.
"""

import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import shrinkda
from shrinkda import Signature

ESTIMATORS = ("PAMCV", "SCRDACV", "SDA", "SDACV")
RAW = ("colon_raw", "leukemia_golub", "lung_gordon")  # intensities; the others are logs or shares


def refused(signature: Signature, X: pd.DataFrame | pd.Series) -> bool:
    try:
        signature.predict(X)
    except ValueError as error:
        if "another scale" not in str(error):
            raise
        return True
    return False


def wrong_scales(X: pd.DataFrame, name: str) -> dict[str, pd.DataFrame]:
    if name in RAW:
        return {"logged": np.log2(X.clip(lower=1)), "times 10": X * 10}
    return {"unlogged": 2**X, "plus 2": X + 2, "plus 5": X + 5, "times 10": X * 10}


def trials(path: Path, estimator: str) -> Iterator[tuple[Any, ...]]:
    """(set, left-out class, genes given, what was tried, how many were flagged, out of)."""
    with np.load(path) as stored:
        X, y, folds = pd.DataFrame(stored["X"].astype(float)), stored["y"], stored["folds"][0]
    X = X.add_prefix("g")
    for left in [-1, *(np.unique(y) if y.max() > 1 else [])]:
        for fold in range(5):
            train, test = (folds != fold) & (y != left), (folds == fold) & (y != left)
            signature = getattr(shrinkda, estimator)().fit(X[train], y[train]).signature()
            for given, table in (("all", X), ("own", X[signature.genes])):
                if not table.shape[1]:
                    continue
                key = path.stem, left, given
                for what, rows in (("known", test), ("left out", y == left)):
                    if rows.any():
                        flags = signature.report(table[rows], check_scale=False)["unknown"]
                        yield *key, what, flags.sum(), len(flags)
                        yield *key, f"{what}, cohort", refused(signature, table[rows]), 1
                alone = "known, alone" if left < 0 else "left out, alone"
                for _, sample in table[
                    test if left < 0 else (y == left) & (folds == fold)
                ].iterrows():
                    yield *key, alone, refused(signature, sample), 1
                if left < 0:
                    for k in np.unique(y[test]):
                        yield (
                            *key,
                            "one class, cohort",
                            refused(signature, table[test & (y == k)]),
                            1,
                        )
                    for what, wrong in wrong_scales(table[test], path.stem).items():
                        yield *key, f"{what}, cohort", refused(signature, wrong), 1
                        yield *key, f"{what}, alone", refused(signature, wrong.iloc[0]), 1


def rates(table: pd.DataFrame, rows: list[str], columns: list[str]) -> pd.DataFrame:
    totals = table.groupby(rows + columns)[["flagged", "of"]].sum()
    return (100 * totals["flagged"] / totals["of"]).unstack(columns).round(1)


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    paths = sorted(Path(os.environ["SHRINKDA_DATA"], "panel").glob("*.npz"))
    table = pd.DataFrame(
        [
            (e, *row)
            for e in sys.argv[1:] or ESTIMATORS
            for path in paths
            for row in trials(path, e)
        ],
        columns=["estimator", "set", "left out", "genes", "what", "flagged", "of"],
    ).astype({"flagged": int})
    known, left = table[table["what"] == "known"], table[table["what"] == "left out"]
    scale, by = table[table["what"].str.contains(",")], ["genes", "estimator"]
    refusals = scale.groupby(["what", "genes"])[["flagged", "of"]].sum().unstack()
    by_set = rates(known, ["set"], by)
    by_class = rates(left, ["set", "left out"], by)
    for title, result in {
        "New samples of known classes flagged, %": by_set,
        "The same, over the sets": by_set.agg(["mean", "max"]).round(1),
        "Samples of a left-out class flagged, %": by_class,
        "The same, over the classes": by_class.agg(["median", "count"]).round(1),
        "Refused for their scale": refusals,
    }.items():
        print(f"\n{title}\n{result.to_string()}")


if __name__ == "__main__":
    main()
