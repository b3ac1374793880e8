"""How often the interval of `evaluate` holds the true error, in simulated studies.

    python benchmarks/interval.py [--trials 400] [--repeats 1] [--jobs -1]

Two Gaussian classes differ in 10 of 200 genes, so a fitted rule's true error is known exactly. One
repeat is the hardest case: more of them steady the estimate and leave the interval's rule as it is.
"""

import argparse
import warnings

import joblib
import numpy as np
import pandas as pd
from scipy.stats import norm

from shrinkda import PAMCV, SDA, evaluate
from shrinkda._stats.metrics import rate_interval

GENES, INFORMATIVE = 200, 10
WITHIN_PATIENT = 0.8  # the correlation between one patient's samples
ESTIMATORS = {"PAMCV": PAMCV(), "SDA": SDA(selection=10)}
# Patients, the most samples of one patient, the second class's share, the distance between classes.
DESIGNS = [
    *((n, 1, 0.5, distance) for n in (20, 60, 200) for distance in (0, 1.5, 3, 6)),
    *((100, 1, 0.15, distance) for distance in (0, 3)),
    *((30, 6, 0.5, distance) for distance in (0, 3, 6)),
]


def trial(estimator, design, n_repeats, seed):
    patients, most, share, distance = design
    rng = np.random.default_rng(seed)
    shift = np.where(np.arange(GENES) < INFORMATIVE, distance / np.sqrt(INFORMATIVE), 0)
    patient = np.repeat(np.arange(patients), rng.integers(1, most + 1, patients))
    y = (rng.random(patients) < share)[patient]
    X = np.sqrt(WITHIN_PATIENT) * rng.normal(size=(patients, GENES))[patient]
    X += np.sqrt(1 - WITHIN_PATIENT) * rng.normal(size=X.shape) + np.outer(y, shift)

    groups = patient if most > 1 else None
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # small classes
        result = evaluate(
            estimator, X, y, groups=groups, n_repeats=n_repeats, random_state=rng, progress=False
        )
        model = estimator.fit(X, y, groups) if hasattr(estimator, "cv") else estimator.fit(X, y)
    w, b = model.coef_[0], model.intercept_[0]
    wrong = norm.cdf(np.array([b, -b - w @ shift]) / np.linalg.norm(w))
    true = wrong @ [1 - share, share]
    (low, high), plain = result.interval, rate_interval(result.error, len(y))
    return {
        "true": true,
        "estimate": result.error,
        "width": high - low,
        "covered": low <= true <= high,
        "binomial": plain[0] <= true <= plain[1],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()

    rows = {}
    for name, estimator in ESTIMATORS.items():
        for number, design in enumerate(DESIGNS):
            trials = joblib.Parallel(options.jobs)(
                joblib.delayed(trial)(estimator, design, options.repeats, [number, seed])
                for seed in range(options.trials)
            )
            rows[name, *design] = 100 * pd.DataFrame(trials).mean()
    table = pd.DataFrame(rows).T.rename_axis(["", "patients", "samples", "share", "distance"])
    print("Means in %. 'binomial' is the coverage of a plain exact interval on the samples.")
    print(table.to_string(float_format="%.1f"))
    for name in ("covered", "binomial"):
        print(f"{name}: least {table[name].min():.1f}%, mean {table[name].mean():.1f}%")


if __name__ == "__main__":
    main()
