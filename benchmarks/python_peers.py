"""`SDACV` beside adelie's elastic net and CellTypist: time, held-out error and genes.

Both need an environment of their own, whose interpreter PEER_PYTHON names:

    python -m venv peers && peers/bin/pip install 'numpy<2' 'scikit-learn==1.6.*' adelie celltypist

This file runs there too, to time one peer on the arrays in a file.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd


def adelie(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> tuple[float, np.ndarray, int]:
    """Five folds choose among 100 penalties, with alpha = 0.5, on standardised genes."""
    import adelie as ad

    K, mean, scale = y.max() + 1, X.mean(axis=0), X.std(axis=0) + 1e-12
    X, new = (np.asfortranarray((values - mean) / scale) for values in (X, new))
    glm = ad.glm.binomial(y.astype(float)) if K == 2 else ad.glm.multinomial(np.eye(K)[y])
    options = {"alpha": 0.5, "progress_bar": False, "n_threads": 2}
    start = time.perf_counter()
    tuned = ad.cv_grpnet(X, glm, n_folds=5, seed=0, min_ratio=0.01, **options)
    path = tuned.lmdas[: tuned.best_idx + 1]
    state = ad.grpnet(X, glm, lmda_path=path, early_exit=False, **options)
    seconds = time.perf_counter() - start
    coef = state.betas[-1].toarray().reshape(X.shape[1], -1)
    scores = new @ coef + state.intercepts[-1]
    calls = (scores[:, 0] > 0).astype(int) if K == 2 else scores.argmax(axis=1)
    return seconds, calls, int(coef.any(axis=1).sum())


def celltypist(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> tuple[float, np.ndarray, int]:
    """Its default training: one logistic regression on all genes, with no tuning."""
    import celltypist as ct

    genes = np.array([f"g{j}" for j in range(X.shape[1])])
    start = time.perf_counter()
    model = ct.train(X, y.astype(str), genes, check_expression=False, n_jobs=2)
    seconds = time.perf_counter() - start
    used = pd.Index(genes).get_indexer(model.features)
    scaled = np.minimum((new[:, used] - model.scaler.mean_) / model.scaler.scale_, 10)
    return seconds, model.classifier.predict(scaled).astype(int), len(used)


def cells(n: int = 7500) -> tuple[np.ndarray, np.ndarray]:
    """Simulated cells: fresh UMI counts around the mean of 20 real cells of one type each."""
    stored = np.load(Path(os.environ["SHRINKDA_DATA"], "cohorts", "pbmc_celltype", "kang.npz"))
    rng, types = np.random.default_rng(0), np.unique(stored["y"], return_inverse=True)[1]
    y = rng.choice(types, n)
    members, real = [np.flatnonzero(types == k) for k in range(types.max() + 1)], stored["X"]
    counts = rng.poisson([real[rng.choice(members[k], 20)].mean(axis=0) / 4 for k in y])
    return np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True)), y


def measure(name: str, X: np.ndarray, y: np.ndarray, peer: str) -> dict:
    from common import best_time

    from shrinkda import SDACV

    held, model = np.arange(len(y)) % 5 == 0, SDACV()
    ours = best_time(lambda: model.fit(X[~held], y[~held]))
    with tempfile.TemporaryDirectory() as folder:
        np.savez(file := Path(folder, "data.npz"), X=X[~held], y=y[~held], new=X[held])
        command = [os.environ["PEER_PYTHON"], __file__, peer, file]
        run = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
    seconds, calls, genes = json.loads(run.stdout.splitlines()[-1])
    return {
        "set": name,
        "peer": peer,
        "ours s": ours,
        "peer s": seconds,
        "ratio": seconds / ours,
        "our error": 1 - model.score(X[held], y[held]),
        "peer error": np.mean(np.array(calls) != y[held]),
        "our genes": model.get_support().sum(),
        "peer genes": genes,
    }


if __name__ == "__main__":
    if sys.argv[1:]:
        run = {"adelie": adelie, "celltypist": celltypist}[sys.argv[1]]
        seconds, calls, genes = run(**np.load(sys.argv[2]))
        print(json.dumps([seconds, calls.tolist(), genes]))
    else:
        from common import load, synthetic

        names = ("srbct", "prostate_efron", "lung_gordon")
        rows = [measure(name, *load(name)[:2], "adelie") for name in names]
        rows.append(measure("400 × 20,000", *synthetic(400, 20_000, 5), "adelie"))
        rows.append(measure("pbmc", *load("pbmc")[:2], "celltypist"))
        rows.append(measure("simulated cells", *cells(), "celltypist"))
        print(pd.DataFrame(rows).round(3).to_string(index=False))
