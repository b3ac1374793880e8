"""Numbers among the genes that describe the samples: codes of the label, and record numbers.

Either separates the classes perfectly, and no heading need give it away. Each test first looks at
a few samples, which rules out nearly every gene, and then at all samples of those that are left.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import gammaln

CHANCE = 0.01  # A pattern that real genes would show this often proves nothing.
_FEW = 24  # samples in the first look


def label_codes(values: Any, genes: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The positions of genes that have one value in each class, and not the same in all."""
    classes = pd.factorize(y)[0]
    rank = pd.Series(classes).groupby(classes).cumcount().to_numpy()
    few = np.flatnonzero(rank < max(2, _FEW // (classes.max() + 1)))
    if len(few) == classes.max() + 1:
        return np.array([], int)
    block = _dense(values[few])
    suspects = np.flatnonzero(_follows(block, classes[few]))
    suspects = suspects[_follows(_dense(values[:, suspects]), classes)]

    if not len(suspects):
        return suspects

    # In genotypes and low counts, a gene can follow the classes by chance or as a true marker.
    discrete = _n_distinct(block) <= 3
    discrete[suspects] = False
    if discrete.sum() > (len(genes) - len(suspects)) / 2:
        suspects = suspects[_oddly_named(genes, suspects)]
    rivals = 1 + discrete.sum()
    return suspects[[rivals * _chance(column) < CHANCE for column in _dense(values[:, suspects]).T]]


def record_numbers(values: Any, genes: np.ndarray) -> np.ndarray:
    """The positions of genes whose whole numbers tell the samples apart, as no count would."""
    if values.shape[0] < 8:
        return np.array([], int)
    block = _dense(values[:_FEW])
    varied = np.fmin.reduce(block) < np.fmax.reduce(block)
    whole = np.flatnonzero(varied & ~((np.floor(block) < block) | (block < 0)).any(axis=0))
    suspects = whole[3 * _n_distinct(block[:, whole]) >= len(block)]
    if not len(suspects):
        return suspects

    among_decimals = len(whole) <= varied.sum() / 10
    odd = _oddly_named(genes, suspects)
    if not among_decimals:  # Among counts, few genes are worth a second look.
        worth = odd | _in_order(block[:, suspects])
        suspects, odd = suspects[worth], odd[worth]
    columns = _dense(values[:, suspects]).T
    found = [_numbers_records(c, among_decimals, o) for c, o in zip(columns, odd, strict=True)]
    return suspects[np.array(found, bool)]


def _numbers_records(column: np.ndarray, among_decimals: bool, oddly_named: bool) -> bool:
    column = column[~np.isnan(column)]
    distinct = np.unique(column)
    if (column % 1 != 0).any() or len(distinct) < max(8 if oddly_named else 12, len(column) / 3):
        return False
    once_each = len(distinct) == len(column)
    consecutive = (np.diff(distinct) == 1).all() and (once_each or _in_order(column))
    digits = [len(f"{number:.0f}") for number in distinct[[0, -1]]]
    one_width = digits[0] == digits[1] >= 4
    if not oddly_named:  # It may be a gene, and a table may be sorted by one.
        long_numbers = among_decimals and once_each and digits[0] >= 6
        sorted_numbers = _in_order(column) and (one_width or among_decimals)
        return bool(consecutive or sorted_numbers or (one_width and long_numbers))
    # A patient may have given several samples, which then stand together.
    in_runs = 1 + np.count_nonzero(np.diff(column)) == len(distinct) < 0.7 * len(column)
    serial = once_each and (one_width or np.median(np.diff(distinct)) == 1)
    return bool(_in_order(column) or in_runs or serial or (one_width and digits[0] >= 6))


def _in_order(block: np.ndarray) -> np.ndarray:
    steps = np.diff(block, axis=0)
    return np.asarray(~(steps < 0).any(axis=0) | ~(steps > 0).any(axis=0))


def _follows(block: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Which columns are the same within each class, but differ between some."""
    parts = [block[classes == k] for k in range(classes.max() + 1)]
    low = np.array([np.fmin.reduce(part) for part in parts])
    high = np.array([np.fmax.reduce(part) for part in parts])
    mostly_there = np.isnan(block).mean(axis=0) < 0.5
    return ~(low < high).any(axis=0) & (np.fmin.reduce(low) < np.fmax.reduce(high)) & mostly_there


def _chance(column: np.ndarray) -> float:
    """The chance that shuffling the column leaves it as it is."""
    counts = np.unique(column[~np.isnan(column)], return_counts=True)[1]
    return float(np.exp(gammaln(counts + 1).sum() - gammaln(counts.sum() + 1)))


def _oddly_named(genes: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Which of the chosen genes are named in words, and in a form that few others share."""

    def form(names: np.ndarray) -> pd.Series:
        # A symbol such as TP53, Actb or C1orf12 is one form; rs12 and rs345 are another.
        text = pd.Series(names, dtype="string[pyarrow]")
        symbol = r"^([A-Z][A-Z\d.-]*(orf\d+.*)?|[A-Z][a-z]{0,4}(\d[a-z\d]*)?)$"
        return text.str.replace(symbol, "", regex=True).str.replace(r"\d+", "0", regex=True)

    others, own = form(genes[:: 1 + len(genes) // 5000]), form(genes[chosen])
    share = others.value_counts(normalize=True)
    if share[share > 0.05].sum() < 0.5:  # The names have no usual form.
        return np.zeros(len(chosen), bool)
    return ((own != "") & ~own.isin(share.index[share > 0.05])).to_numpy(bool)


def _n_distinct(block: np.ndarray) -> np.ndarray:
    return 1 + (np.diff(np.sort(block, axis=0), axis=0) > 0).sum(axis=0)


def _dense(block: Any) -> np.ndarray:
    return block.toarray() if sparse.issparse(block) else block
