"""PAM's false discovery rate at each threshold, from label permutations."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from shrinkda import _parameters as parameters
from shrinkda._array import Host, to_numpy
from shrinkda._array.rows import pick
from shrinkda._array.tiling import span
from shrinkda._data.inputs import as_source
from shrinkda._data.storage import open_data, where_to_fit
from shrinkda._folds.design import Design
from shrinkda._folds.labels import encode_labels
from shrinkda._folds.plan import Plan, SampleInfo
from shrinkda._folds.splitters import check_size, random_generator
from shrinkda._methods.grids import Thresholds
from shrinkda._methods.pam import Pam
from shrinkda._stats.thresholding import count_above
from shrinkda._stats.training import Training
from shrinkda._tuning.prepare import prepare
from shrinkda._tuning.sizing import Sizing
from shrinkda.estimators.base import recipe_of
from shrinkda.estimators.inputs import View
from shrinkda.estimators.pam import PAM, PAMCV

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

    Examples
    --------
    >>> from shrinkda import PAMCV, datasets, permutation_fdr
    >>> X, y = datasets.load_srbct(return_X_y=True)
    >>> permutation_fdr(PAMCV([4.0, 6.0]), X, y)["fdr"].tolist()
    [0.0, 0.0]
    """
    if not isinstance(pam, PAM | PAMCV):
        raise TypeError(f"permutation_fdr needs a PAM or PAMCV, not {type(pam).__name__}.")
    source = as_source(X)
    labels = encode_labels(y, source)
    n, K = len(labels.codes), len(labels.classes)
    check_size(parameters.count("n_permutations", n_permutations), n)
    method = cast(Pam, recipe_of(pam, labels).method)
    if isinstance(pam, PAM):
        method = replace(method, thresholds=Thresholds(30))
    shuffled = random_generator(random_state).permuted(
        np.tile(labels.codes, (n_permutations, 1)), axis=1
    )

    source, place, _ = where_to_fit(source, pam.device)
    with source.working(place, parameters.memory(pam.max_memory)) as tiling:
        seen = View.of(pam, source).seen(source, None, tiling)
        plan = Plan.whole(SampleInfo(K), labels.codes[None, :])
        true = prepare(open_data(seen.source, tiling), plan).parents
        true = seen.candidates.applied(true, np.arange(1))
        data, inherited, genes = true.data, method.inherited(true), true.moments.varying()[0]
        observed, genes = method.fit(true, inherited), genes[genes >= 0]
        grid, d = observed.grid(), to_numpy(observed.d(genes))
        wanted = -(-QUARTILE_VALUES // d.size)

        def permuted(batch: slice) -> tuple[Host, Host]:
            """Some shuffles' gene counts, and the d of those among the first `wanted`."""
            design = Design.of(Plan.whole(SampleInfo(K), shuffled[batch]), data.place)
            rows = Training.of(data, design).restricted(true.included, true.excluded)
            path = method.fit(rows, inherited, observed.s0)
            counts = count_above(data.tiling, path.strength, grid.thresholds)[:, 0]
            some = slice(0, min(wanted - batch.start, span(batch)))
            return counts, to_numpy(pick(path.d(genes), some, 0)) if some.stop > 0 else d[:0]

        batches = Sizing.of(method, tiling, n, data.p, plan.samples, 0).passes(1, n_permutations)
        counts, null = zip(*map(permuted, batches), strict=True)
    thresholds, n_genes = grid.thresholds.ravel(), grid.n_genes.ravel()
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
