"""The rule "steady": a number of genes that does not jump when the folds are drawn again.

The cost is nearly flat over a wide range of sizes, so the position of its minimum is mostly noise.
A weighted mean of the sizes is not. With x = log2(genes), and c the priced score of that size,
averaged over the alphas,

    x* = Σ w x / Σ w,   w = exp(−c / τ − THRIFT x / (L + 4 / n)),   τ = SOFTNESS × range(x) / n

for n samples. With many samples τ vanishes, and x* is the minimum itself. A narrow grid gets a
small τ too, since it leaves little room to jump, and a mean could never reach its ends. The second
term matters only if the least score L is near 0. All sizes beyond some few genes then do equally
well, and their plain mean would be far more than is needed.
"""

import numpy as np

from shrinkda._array import Host
from shrinkda._model.rule import softmax

SOFTNESS, THRIFT = 1.1, 0.015


def steady_cells(score: Host, n_genes: Host, eligible: Host, *, n: Host, price: float) -> Host:
    """Of (P, A, T) cells, the eligible ones at the step nearest to x*, for (P,) sample counts.

    Cells above `max_genes` count in the mean, so that a limit is reached if more genes would help.
    """
    real = n_genes > 0
    count = real.sum(axis=1)
    size, mean = (
        np.where(real, values, 0).sum(axis=1) / np.maximum(count, 1)
        for values in (np.log2(np.maximum(n_genes, 1)), score)
    )
    mean[count == 0] = np.inf
    doublings = size.max(axis=1) - np.where(count > 0, size, np.inf).min(axis=1)
    tau = np.maximum(SOFTNESS * doublings / n, 1e-12)[:, None]
    thrift = THRIFT / (mean.min(axis=1) + 4 / n)[:, None]
    weights = softmax(-(mean + price * size) / tau - thrift * size)
    aim = np.average(size, axis=1, weights=weights, keepdims=True)
    step = np.where(eligible.any(axis=1), np.abs(size - aim), np.inf).argmin(axis=1)
    return eligible & (np.arange(size.shape[1]) == step[:, None, None])
