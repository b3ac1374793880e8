"""`evaluate(PAMCV())` beside the same nested loop over pamr in R, on the same outer folds."""

import numpy as np
import pandas as pd
from common import best_time, load, synthetic
from peers import nested_pamr
from sklearn.model_selection import RepeatedStratifiedKFold

from shrinkda import PAMCV, evaluate

# Each has its data and its repeats of 10 outer folds, of which R can afford fewer on large data.
SETS = {
    "70 × 3,000": (lambda: synthetic(70, 3000, 3), 5),
    "prostate": (lambda: load("prostate_efron")[:2], 5),
    "lung": (lambda: load("lung_gordon")[:2], 2),
    "300 × 50,000": (lambda: synthetic(300, 50_000, 4), 1),
}


def measure(name: str) -> dict:
    make, repeats = SETS[name]
    X, y = make()
    pairs = list(
        RepeatedStratifiedKFold(n_splits=10, n_repeats=repeats, random_state=0).split(X, y)
    )
    results = []
    ours = best_time(lambda: results.append(evaluate(PAMCV(), X, y, cv=pairs, progress=False)))
    theirs = nested_pamr(X, y, [test for _, test in pairs])
    times = {"ours s": ours, "pamr s": theirs["seconds"], "ratio": theirs["seconds"] / ours}
    errors = {"our error": results[0].error, "pamr's error": theirs["error"]}
    return {"set": name, "outer folds": len(pairs)} | times | errors


if __name__ == "__main__":
    table = pd.DataFrame(map(measure, SETS))
    print(table.round(3).to_string(index=False))
    print(f"Geometric mean ratio: {np.exp(np.log(table['ratio']).mean()):.0f}")
