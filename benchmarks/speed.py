"""The public `fit` beside R, on the same folds and grid, checking that the results agree.

python benchmarks/speed.py [--chart FILE.svg]
"""

import argparse

import numpy as np
import pandas as pd
from common import as_pairs, best_time, load, synthetic
from peers import run_r

from shrinkda import PAMCV, SCRDACV, SDA, SDACV

R_GRID = {"regularization": "covariance", "thresholds": np.linspace(0, 3, 10)}
SETS = {
    "SRBCT": lambda: load("srbct")[:2],
    "prostate": lambda: load("prostate_efron")[:2],
    "lung": lambda: load("lung_gordon")[:2],
    "400 × 20,000": lambda: synthetic(400, 20_000, 5),
}
JOBS = {
    "PAMCV": ("pamr", lambda cv: PAMCV(cv=cv)),
    "SCRDACV, R's grid": ("rda", lambda cv: SCRDACV(cv=cv, **R_GRID)),
    "SCRDACV, defaults": (None, lambda cv: SCRDACV(cv=cv)),
    "SDA": ("sda", lambda cv: SDA(calibrate=False)),
    "SDACV": ("glmnet", lambda cv: SDACV(cv=cv)),
}


def ten_folds(y: np.ndarray) -> np.ndarray:
    folds = np.empty_like(y)
    folds[np.lexsort((np.random.default_rng(0).random(len(y)), y))] = np.arange(len(y)) % 10
    return folds


def agrees(model, peer: str | None, result: dict) -> bool | None:
    if peer == "sda":
        return bool(model.get_support().sum() == result["n_genes"])
    if peer not in ("pamr", "rda"):
        return None
    cells = slice(-1 if peer == "pamr" else None)  # rounding decides PAM's last threshold
    tables = ((model.cv_errors_, result["errors"]), (model.n_genes_path_, result["n_genes"]))
    return all(np.array_equal(ours[cells], theirs[cells]) for ours, theirs in tables)


def measure(name: str, job: str) -> dict:
    X, y = SETS[name]()
    folds, (peer, make) = ten_folds(y), JOBS[job]
    model = make(as_pairs(folds))
    ours = best_time(lambda: model.fit(X, y), runs=100)
    repeats = 1 if peer == "rda" or X.size > 5e6 else 3
    result = run_r(peer, X, y, folds, repeats=repeats) if peer else {"seconds": np.nan}
    row = {"job": job, "set": name, "ours ms": 1000 * ours, "R ms": 1000 * result["seconds"]}
    return row | {"ratio": result["seconds"] / ours, "same": agrees(model, peer, result)}


def chart(table: pd.DataFrame, path: str) -> None:
    import matplotlib.pyplot as plt

    ratios = table.dropna(subset="ratio").pivot_table("ratio", "job", "set", sort=False)
    ratios.index = [f"{job}\nvs {JOBS[job][0]}" for job in ratios.index]
    ax = ratios.plot.bar(log=True, rot=0, width=0.8, figsize=(8, 3.6), ylim=(1, 2000), bottom=0)
    for bars in ax.containers:
        ax.bar_label(bars, fmt="%.0f", fontsize=8)
    ax.set(ylabel="times as fast as R")
    ax.legend(frameon=False)
    ax.spines[["top", "right"]].set_visible(False)
    plt.savefig(path, bbox_inches="tight", facecolor="white")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chart")
    arguments = parser.parse_args()
    table = pd.DataFrame(measure(name, job) for job in JOBS for name in SETS)
    print(table.round(1).to_string(index=False), "\n\nGeometric mean ratios:")
    print(np.exp(np.log(table["ratio"]).groupby(table["job"]).mean()).dropna().round(1).to_string())
    if arguments.chart:
        chart(table, arguments.chart)
