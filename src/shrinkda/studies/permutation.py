"""PAM's false discovery rate at each threshold, from label permutations."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkda._backend import Host, place_of, to_numpy
from shrinkda._inputs import as_source
from shrinkda._maths.folds import Folds, Splits
from shrinkda._maths.matrix import Matrix, compute
from shrinkda._maths.moments import varying_genes
from shrinkda._maths.path import PathSearch, count_above
from shrinkda._maths.source import pick
from shrinkda.estimators import parameters
from shrinkda.estimators.labels import encode_labels
from shrinkda.estimators.pam import PAM, PAMCV
from shrinkda.estimators.splits import check_size, random_generator
from shrinkda.estimators.thresholded import threshold_grid

QUARTILE_VALUES = 10**6  # the null's quartiles come from the first permutations that give so many


def permutation_fdr(
    pam: PAM | PAMCV, X: Any, y: Any, *, n_permutations: int = 100, random_state: Any = 0
) -> pd.DataFrame:
    """Estimate the share of false discoveries among the genes that each threshold keeps.

    d is recomputed under permuted labels, keeping s0 and m_k. The FDR is π0 times the median count
    of selected genes under permutation, over the observed count (or over 1, if that is 0). π0 is
    twice the share of the observed d between the quartiles of the permuted d. Both are capped at 1.

    Parameters
    ----------
    pam : PAM or PAMCV
        Gives the settings, fitted or not. The thresholds are a `PAMCV`'s grid, or else the default.
    X, y
        As in `fit`.
    n_permutations : int, default=100
    random_state : int, Generator or None, default=0

    Returns
    -------
    DataFrame
        A row per threshold: ``threshold``, ``n_genes``, the median and 90th percentile of the
        permuted counts (``null_median``, ``null_90``), the rates from them (``fdr``, ``fdr_90``),
        and ``pi0``.
    """
    if not isinstance(pam, PAM | PAMCV):
        raise TypeError(f"permutation_fdr needs a PAM or PAMCV, not {type(pam).__name__}.")
    source = as_source(X)
    labels = encode_labels(y, source)
    n, K = len(labels.codes), len(labels.classes)
    check_size(parameters.count("n_permutations", n_permutations), n)
    method = pam._method(labels)
    given = parameters.grid("thresholds", pam.thresholds if isinstance(pam, PAMCV) else 30)
    shuffled = random_generator(random_state).permuted(
        np.tile(labels.codes, (n_permutations, 1)), axis=1
    )

    def job(data: Matrix) -> tuple[Host, Host, Host, list[Host], list[Host]]:
        observed = PathSearch(method, data, labels.codes, Splits.whole(n))
        thresholds = threshold_grid(observed, given, getattr(pam, "max_genes", None))
        genes = varying_genes(observed.path.moments)
        wanted = -(-QUARTILE_VALUES // (K * len(genes)))
        counts, null = [], []
        for batch in data.work.batches(n_permutations, method.fold_bytes(data)):
            codes = shuffled[batch]
            folds = Folds(data.place, codes, K, Splits.whole(n, len(codes)))
            path = method.fit(data, folds, observed.path.offset)
            counts.append(count_above(data, path.strength(slice(None)), thresholds))
            if batch.start < wanted:
                first = slice(0, min(wanted - batch.start, len(codes)))
                null.append(to_numpy(path.deviations(first, genes, signed=False)))
            del path  # before the next batch is fitted
        d = to_numpy(pick(observed.path.deviations(signed=False), genes))
        return thresholds[0], observed.gene_counts(thresholds)[0], d, counts, null

    place, memory = place_of(source.values, pam.device), parameters.memory(pam.max_memory)
    thresholds, n_genes, d, counts, null = compute(source, place, memory, job)
    low, high = np.quantile(np.concatenate(null), [0.25, 0.75], overwrite_input=True)
    pi0 = min(1.0, 2 * float(np.mean((d > low) & (d < high))))
    median, upper = np.quantile(np.concatenate(counts), [0.5, 0.9], axis=0)
    return pd.DataFrame(
        {
            "threshold": thresholds,
            "n_genes": n_genes,
            "null_median": median,
            "null_90": upper,
            "fdr": np.minimum(1, pi0 * median / np.maximum(n_genes, 1)),
            "fdr_90": np.minimum(1, pi0 * upper / np.maximum(n_genes, 1)),
            "pi0": pi0,
        }
    )
