"""Batches and covariates. docs/batches.md describes the settings.

python benchmarks/batches.py pooling    # one study left out, against z-scores
python benchmarks/batches.py platform   # what adapting costs within one platform
python benchmarks/batches.py interval   # how often the interval holds the error on new batches
python benchmarks/batches.py noise      # errors and p-values when batches are tied to the class
python benchmarks/batches.py cost       # processor time, over that of a fit without batches
python benchmarks/batches.py bladder bladderdata.rda   # from Bioconductor's bladderbatch
"""

import os
import sys
import time
import timeit
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from cohorts import load
from common import synthetic

from shrinkda import PAM, PAMCV, SCRDACV, SDA, SDACV, evaluate

Pooled = tuple[np.ndarray, np.ndarray, np.ndarray]  # values, classes and batches
study = partial(evaluate, progress=False)


def families() -> Iterator[tuple[str, Pooled]]:
    """Each family's cohorts on their shared genes."""
    folder = Path(os.environ["SHRINKDA_DATA"], "cohorts")
    for family in sorted(path for path in folder.iterdir() if path.is_dir()):
        tables, labels = zip(*map(load, sorted(family.glob("*.npz"))), strict=True)
        X, y = pd.concat(tables, join="inner").to_numpy(), np.concatenate(labels)
        batch = np.repeat(np.arange(len(tables)), list(map(len, tables)))
        yield family.name, (X, np.unique(y, return_inverse=True)[1], batch)


def lopsided(X: np.ndarray, y: np.ndarray, batch: np.ndarray) -> Pooled:
    """About 80% of each study is of one class, and the studies take turns with the classes."""
    rng, rows = np.random.default_rng(0), []
    for number in np.unique(batch):
        main = y == number % (y.max() + 1)
        own, others = (np.flatnonzero((batch == number) & which) for which in (main, ~main))
        rows += [own, rng.choice(others, min(len(others), max(2, len(own) // 4)), replace=False)]
    kept = np.sort(np.concatenate(rows))
    return X[kept], y[kept], batch[kept]


def z_scores(X: np.ndarray, batch: np.ndarray) -> np.ndarray:
    grouped = pd.DataFrame(X).groupby(batch)
    return ((X - grouped.transform("mean")) / grouped.transform("std")).fillna(0).to_numpy()


def pooling() -> pd.DataFrame:
    rows = []
    for name, whole in families():
        for mixes, (X, y, batch) in {"as they are": whole, "lopsided": lopsided(*whole)}.items():
            folds = [(np.flatnonzero(batch != b), np.flatnonzero(batch == b)) for b in set(batch)]
            errors = {"portable": study(SDACV(portable=True), X, y, batch=batch).error}
            for model in (SDACV(), PAMCV()):
                errors[f"{model} batch"] = study(model, X, y, batch=batch).error
                errors[f"{model} z"] = study(model, z_scores(X, batch), y, cv=folds).error
            errors["SDACV() raw"] = study(SDACV(), X, y, cv=folds).error
            rows.append({"mixes": mixes, "family": name} | errors)
    table = 100 * pd.DataFrame(rows).set_index(["mixes", "family"]).sort_index()
    print(table.round(1).to_string())
    return table.groupby("mixes").mean()


def platform() -> pd.DataFrame:
    """Each family's largest cohort, dealt to four batches with offsets of a given deviation."""
    rows, rng = [], np.random.default_rng(0)
    for _, (X, y, cohort) in families():
        largest = np.flatnonzero(cohort == np.bincount(cohort).argmax())[:200]
        X, y = X[largest], y[largest]
        for tied, offset in product((0, 0.7), (0, 0.3, 0.7)):
            batch = rng.integers(4, size=len(y))
            batch = np.where(rng.random(len(y)) < tied, y % 2 * 2 + batch % 2, batch)
            moved = X + offset * X.std(axis=0) * rng.normal(size=(4, X.shape[1]))[batch]
            result, plain = (study(SDACV(), moved, y, **{k: batch}) for k in ("batch", "groups"))
            rows.append((tied, offset, result.error, result.unadapted_error, plain.error))
    table = pd.DataFrame(rows, columns=["tied", "offset", "adapted", "unadapted", "no batch"])
    return 100 * table.groupby(["tied", "offset"]).mean()


def simulated(rng: np.random.Generator, B: int, size: int, signal: float, vary: float) -> Pooled:
    """Batches with their own offsets, mixes and, by `vary`, strengths of the signal."""
    batch = np.repeat(np.arange(B), size)
    y = (rng.random(len(batch)) < rng.beta(3, 3, B)[batch]).astype(int)
    X = rng.normal(size=(len(y), 60)) + rng.normal(size=(B, 60))[batch]
    X[:, :10] += (signal * rng.lognormal(0, vary, B)[batch] * y)[:, None]
    return X, y, batch


def interval(runs: int = 100) -> pd.DataFrame:
    """The truth is the mean error of all the runs' models, each on five new batches."""
    rows, rng = {}, np.random.default_rng(0)
    for (B, size), (signal, vary) in product(
        [(2, 40), (3, 40), (5, 25), (10, 15)], [(0.8, 0), (0.8, 0.5), (1.6, 0.5)]
    ):
        intervals, errors = [], []
        for _ in range(runs):
            X, y, batch = simulated(rng, B, size, signal, vary)
            intervals.append(study(PAM(0.5), X, y, batch=batch).interval)
            signature = PAM(0.5).fit(X, y, batch=batch).signature()
            for new, labels, _ in (simulated(rng, 1, size, signal, vary) for _ in range(5)):
                errors.append(signature.predict(new, recentre=True, check_scale=False) != labels)
        truth, (low, high) = np.mean(errors), np.transpose(intervals)
        rows[B, signal, vary] = (
            truth,
            np.mean((low <= truth) & (truth <= high)),
            np.mean(high - low),
        )
    table = pd.DataFrame(rows, ["error", "coverage", "width"]).T
    return 100 * table.rename_axis(["batches", "signal", "vary"])


def noise(runs: int = 100) -> pd.DataFrame:
    """Four batches of 20, of which one class makes up 80%, with offsets and no signal."""
    rows, rng, batch = [], np.random.default_rng(0), np.repeat(np.arange(4), 20)
    y = (np.arange(80) % 5 == 0) ^ (batch % 2 == 0)
    for _ in range(runs):
        X = rng.normal(size=(80, 200)) + rng.normal(size=(4, 200))[batch]
        ignoring = study(PAM(1), X, y, n_repeats=1).error
        result = study(PAM(1), X, y, batch=batch, n_permutations=9)
        rows.append((ignoring, result.error, result.p_value <= 0.1))
    table = pd.DataFrame(rows, columns=["error without batch", "error", "p <= 0.1"])
    return 100 * table.mean().to_frame()


def cost() -> pd.DataFrame:
    rows, rng = {}, np.random.default_rng(0)
    for n, p, B in [(83, 2308, 4), (200, 20000, 5), (200, 20000, 20), (2000, 500, 10)]:
        X, y = synthetic(n, p, 3)
        batch = rng.integers(B, size=n)
        for model in (PAMCV(), SDA(), SDACV(), SCRDACV()):
            fits = (partial(model.fit, X, y, batch=given) for given in (None, batch))
            plain, adjusted = (min(timeit.repeat(f, "", time.process_time, 5, 1)) for f in fits)
            rows[f"{n} × {p}, {B} batches", repr(model)] = 100 * (adjusted / plain - 1)
    return pd.Series(rows).unstack()


def bladder(path: str) -> pd.DataFrame:
    import rdata

    found = rdata.read_rda(path)["bladderEset"]
    X, sheet = np.asarray(found.assayData["exprs"]).T, found.phenoData.data
    y, batch, rows = np.asarray(sheet["cancer"], str), np.asarray(sheet["batch"], int), {}
    for model in (PAMCV(), SDACV()):
        result = study(model, X, y, batch=batch)
        rows[repr(model)] = study(model, X, y).error, result.error, *result.interval
        rows[repr(model)] += (result.unadapted_error,)
    return 100 * pd.DataFrame(rows, ["without batch", "error", "low", "high", "unadapted"]).T


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    jobs = {job.__name__: job for job in (pooling, platform, interval, noise, cost, bladder)}
    if len(sys.argv) < 2 or sys.argv[1] not in jobs:
        sys.exit(__doc__)
    print(jobs[sys.argv[1]](*sys.argv[2:]).round(1).to_string())
