"""How often the 95% intervals of `metrics` and `versus` hold the truth, in simulated studies.

    python benchmarks/metric_intervals.py [STUDIES]

Each study has two classes, a third of the patients in the second, and 200 genes of which 10 differ.
A patient's samples share 64% of their noise. The truth is what the rule that was fitted on the
whole training set does on 4,000 new patients. `validate` scores that rule on a new cohort of the
same design, and `evaluate` estimates it by 2 × 10-fold cross-validation.
"""

import sys
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from shrinkda import PAM, evaluate

METRICS = ["sensitivity", "specificity", "ppv", "npv", "auc"]
DESIGNS = [(30, 1), (120, 1), (30, 4)]  # patients, and samples of each
SHIFTS = [0, 0.7, 1.3]


def cohort(rng: np.random.Generator, patients: int, each: int, shift: float) -> tuple:
    groups = np.repeat(np.arange(patients), each)
    y = (groups % 3 == 0).astype(int)
    X = 0.8 * rng.normal(size=(patients, 200))[groups] + 0.6 * rng.normal(size=(len(y), 200))
    X[:, :10] += shift * y[:, None]
    return X, y, groups if each > 1 else None


def trials(patients: int, each: int, shift: float, studies: int) -> Iterator[dict]:
    rng = np.random.default_rng(0)
    *population, _ = cohort(rng, 4000, 1, shift)
    for seed in range(studies):
        X, y, groups = cohort(rng, patients, each, shift)
        *new, new_groups = cohort(rng, patients, each, shift)
        models = PAM(1.5), PAM(0)
        signatures = [model.fit(X, y).signature() for model in models]
        truths = [signature.validate(*population, check_scale=False) for signature in signatures]
        folds = {
            "cv": 10,
            "n_repeats": 2,
            "groups": groups,
            "random_state": seed,
            "progress": False,
        }
        results = {
            "validate": [
                s.validate(*new, groups=new_groups, check_scale=False) for s in signatures
            ],
            "evaluate": [evaluate(model, X, y, **folds) for model in models],
        }
        for how, (first, second) in results.items():
            found, true = first.metrics.loc[1], truths[0].metrics.loc[1]
            held = {
                name: float(found[f"{name}_low"] <= true[name] <= found[f"{name}_high"])
                for name in METRICS
                if pd.notna(found[name]) and pd.notna(true[name])
            }
            low, high = first.versus(second).interval
            held["versus"] = float(low <= truths[0].error - truths[1].error <= high)
            yield {"how": how, "design": f"{patients} × {each}", "shift": shift} | held


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    studies = int(sys.argv[1]) if sys.argv[1:] else 200
    rows = [row for d in DESIGNS for shift in SHIFTS for row in trials(*d, shift, studies)]
    table = 100 * pd.DataFrame(rows).groupby(["how", "design", "shift"]).mean()
    print(table.round(1).to_string(), table.groupby("how").min().round(1).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
