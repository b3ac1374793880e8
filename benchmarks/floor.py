"""How far each fit on 400 × 20,000 is from what this machine's measured rates allow.

The floor is the longer of two times: reading X as often as the method must, and doing its matrix
products and decompositions at the best measured rates. Element-wise work counts as free.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from common import as_pairs, best_time, synthetic
from speed import JOBS, ten_folds
from threadpoolctl import threadpool_limits

n, p, K, F = 400, 20_000, 5, 10
X, y = synthetic(n, p, K)


def rates() -> tuple[float, float, float]:
    """Flop/s of a large product, bytes/s of a read, and seconds per eigendecomposition."""
    square, gram, cores = np.ones((2000, 2000)), X[:360] @ X[:360].T, os.cpu_count() or 1
    flops = 2 * 2000**3 / best_time(lambda: square @ square)
    read = X.nbytes / best_time(lambda: X @ X[0])
    with threadpool_limits(1), ThreadPoolExecutor(cores) as pool:
        eigh = best_time(lambda: list(pool.map(np.linalg.eigh, [gram] * cores))) / cores
    return flops, read, eigh


def work(job: str, model) -> tuple[float, int, int]:
    """Flops in products, reads of X, and eigendecompositions."""
    moments = 2 * n * p * (K + 2) * (F + 1)
    if job == "PAMCV":
        return moments + 2 * n * K * model.n_genes_path_.sum(), 2, 0
    if job == "SDA":
        return n * n * p + 2 * n * p * (3 * K + 2), 3, 1
    if job == "SDACV":
        small, large = (f(model.n_genes_path_, 360.0) for f in (np.minimum, np.maximum))
        return moments + F * np.sum(small**2 * large + 2 * small**3 / 3), 1, 0
    grams = 1 if model.regularization == "covariance" else F + 1
    coefficients = 2 * n * p * K * len(model.alphas_) * (F + 1)
    scores = 2 * n * K * F * model.n_genes_path_[model.thresholds_ > 0].sum()
    return moments + grams * n * n * p + coefficients + scores, 3, F + 1


if __name__ == "__main__":
    flop_rate, read_rate, eigh = rates()
    print(f"{flop_rate / 1e9:.0f} Gflop/s, {read_rate / 1e9:.0f} GB/s, eigh {1000 * eigh:.1f} ms")
    rows = {}
    for job, (_, make) in JOBS.items():
        model = make(as_pairs(ten_folds(y)))
        seconds = best_time(lambda model=model: model.fit(X, y))
        flops, reads, decompositions = work(job, model)
        floor = max(flops / flop_rate + decompositions * eigh, reads * X.nbytes / read_rate)
        rows[job] = (flops / 1e9, reads, 1000 * floor, 1000 * seconds, seconds / floor)
    print(pd.DataFrame(rows, ["Gflop", "reads", "floor ms", "ms", "ratio"]).T.round(1))
