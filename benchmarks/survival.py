"""SurvivalPAMCV beside pamr and glmnet's Cox model, on the cohorts in SHRINKDA_DATA/survival.

Every method is tuned inside the same outer folds, and only pairs within a fold are compared. Times
are CPU seconds of one fit with its cross-validation: run with one BLAS thread. Rscript is found as
in peers.py.
"""

import json
import os
import subprocess
import time
import timeit
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from common import Pairs, synthetic
from sklearn.model_selection import RepeatedStratifiedKFold

import shrinkda
from shrinkda._survival.concordance import compare_pairs
from shrinkda._survival.outcome import read_outcome

N_SHUFFLES = 200


def run_r(X: np.ndarray, y: np.recarray, pairs: Pairs) -> dict[str, Any]:
    job = {
        "p": X.shape[1],
        "time": y.time.tolist(),
        "event": y.event.astype(int).tolist(),
        "tests": [(test + 1).tolist() for _, test in pairs],
    }
    with TemporaryDirectory() as folder:
        X.tofile(Path(folder, "x.bin"))
        Path(folder, "job.json").write_text(json.dumps(job))
        script = Path(__file__).with_suffix(".R")
        subprocess.run([os.environ.get("RSCRIPT", "Rscript"), script, folder], check=True)
        return json.loads(Path(folder, "result.json").read_text())


def summarise(y: np.recarray, pairs: Pairs, folds: list[dict[str, Any]]) -> str:
    counted = [
        compare_pairs(read_outcome(y[test]), np.array(fold["risk"], dtype=float))
        for (_, test), fold in zip(pairs, folds, strict=True)
    ]
    index = np.average([c.concordance for c in counted], weights=[c.count.sum() for c in counted])
    return f"{index:.3f} ({np.mean([fold['n_genes'] for fold in folds]):.0f} genes)"


def load(path: Path) -> tuple[np.ndarray, np.recarray, Pairs]:
    data = np.load(path)
    X = data["X"].astype(float)
    y = np.rec.fromarrays([data["event"] > 0, data["time"]], names="event,time")
    splitter = RepeatedStratifiedKFold(n_splits=5, n_repeats=4, random_state=0)
    return X, y, list(splitter.split(X, y.event))


def measure(path: Path) -> dict[str, str]:
    X, y, pairs = load(path)
    model, peers = shrinkda.SurvivalPAMCV(), run_r(X, y, pairs)
    ours = shrinkda.evaluate(model, X, y, cv=pairs)
    few = shrinkda.evaluate(shrinkda.SurvivalPAMCV(max_genes=100), X, y, cv=pairs)
    rng = np.random.default_rng(0)
    shuffled = [
        shrinkda.evaluate(model, X, y[rng.permutation(len(y))], cv=5, n_repeats=1, random_state=rng)
        for _ in range(N_SHUFFLES)
    ]
    chance = pd.Series([result.concordance for result in shuffled])
    return {
        "shrinkda": f"{ours.concordance:.3f} ({ours.n_genes:.0f} genes)",
        "shrinkda, at most 100 genes": f"{few.concordance:.3f} ({few.n_genes:.0f} genes)",
        **{name: summarise(y, pairs, folds) for name, folds in peers["held_out"].items()},
        "shuffled": f"{chance.mean():.3f} ± {chance.sem():.3f}",
        "shuffled, p < 0.05": f"{np.mean([r.logrank_p_value < 0.05 for r in shuffled]):.0%}",
        "speed": speed(X, y, peers["seconds"]),
    }


def speed(X: np.ndarray, y: np.recarray, theirs: float) -> str:
    """On the data that pamr was timed on, which have their gaps filled."""
    X, model = np.where(np.isnan(X), np.nanmean(X, axis=0), X), shrinkda.SurvivalPAMCV()
    ours = min(timeit.repeat(lambda: model.fit(X, y), timer=time.process_time, number=1, repeat=30))
    return f"{1000 * ours:.1f} ms, pamr {theirs:.2f} s: {theirs / ours:.0f}×"


def large_speed(n: int = 400, p: int = 20_000) -> str:
    X, kind = synthetic(n, p, 2)
    death, end = np.random.default_rng(0).exponential([1 + kind, np.full(n, 3)])
    y = np.rec.fromarrays([death < end, np.minimum(death, end)], names="event,time")
    return f"{n} × {p:,}: {speed(X, y, run_r(X, y, [])['seconds'])}"


if __name__ == "__main__":
    paths = sorted(Path(os.environ["SHRINKDA_DATA"], "survival").glob("*.npz"))
    print(pd.DataFrame({path.stem: measure(path) for path in paths}).to_string())
    print(large_speed())
