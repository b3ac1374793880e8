"""Data and timing that the benchmarks share. The real sets are found through SHRINKDA_DATA."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

Pairs = list[tuple[np.ndarray, np.ndarray]]


def panel_files() -> dict[str, Path]:
    if not os.environ.get("SHRINKDA_DATA"):
        sys.exit("Set SHRINKDA_DATA to the folder that holds panel/*.npz.")
    return {f.stem: f for f in sorted(Path(os.environ["SHRINKDA_DATA"], "panel").glob("*.npz"))}


def load(name: str) -> tuple[np.ndarray, np.ndarray, Pairs]:
    """A real set in float64, its class numbers, and its stored outer folds."""
    data = np.load(panel_files()[name])
    pairs = [pair for repeat in data["folds"] for pair in as_pairs(repeat)]
    return data["X"].astype(float), np.unique(data["y"], return_inverse=True)[1], pairs


def as_pairs(folds: np.ndarray) -> Pairs:
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]


def synthetic(n: int, p: int, K: int, dtype: type = np.float64) -> tuple[np.ndarray, np.ndarray]:
    """Standard normal genes, 200 of which have class means of deviation 0.5."""
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((n, p), dtype=dtype), rng.permutation(np.arange(n) % K)
    X[:, :200] += 0.5 * rng.standard_normal((K, min(p, 200)))[y]
    return X, y


def best_time(job: Callable[[], object], *, runs: int = 30, patience: float = 2.0) -> float:
    """The least seconds of `runs` calls, or of as many as start within `patience` seconds."""
    times: list[float] = []
    while len(times) < runs and sum(times) < patience:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)
