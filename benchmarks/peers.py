"""Run the R packages that the benchmarks compare with.

Rscript is the program that the variable RSCRIPT names, or else the one on PATH. It needs jsonlite
and the package being run.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike


def run_r(
    method: Literal["pamr", "rda", "sda", "glmnet"],
    X: ArrayLike,
    y: ArrayLike,
    folds: ArrayLike | None,
    *,
    repeats: int = 3,
    regularization: Literal["S", "R"] = "S",
) -> dict[str, Any]:
    """Time an R package's tuning and fit, measured inside R once everything is loaded.

    Parameters
    ----------
    method : {"pamr", "rda", "sda", "glmnet"}
        ``pamr.train`` and ``pamr.cv``; ``rda`` and ``rda.cv``; ``sda.ranking``, higher criticism
        in the top 10% and ``sda``; or ``cv.glmnet`` with alpha 0.5. All use their default grids.
    X : array-like of shape (n, p)
        The data.
    y : array-like of shape (n,)
        Class labels.
    folds : array-like of shape (n,) or None
        The fold in which each sample is held out. "sda" needs none.
    repeats : int
        How many runs to take the best of.
    regularization : {"S", "R"}
        For "rda": covariance or correlation.

    Returns
    -------
    dict
        ``seconds``, the package's ``version``, and ``n_genes`` of the fit on all samples. "pamr"
        and "rda" add ``thresholds`` and ``errors`` (counts, shaped like the grid, as ``n_genes``
        is), "rda" adds ``alphas``, and "sda" adds the selected columns as ``genes``.
    """
    if method not in ("pamr", "rda", "sda", "glmnet"):
        raise ValueError(f"method must be 'pamr', 'rda', 'sda' or 'glmnet', not {method!r}")
    if method != "sda" and np.asarray(folds).shape != np.asarray(y).shape:
        raise ValueError(f"{method} needs one fold number for each sample")
    numbers = [] if folds is None else _codes(folds)
    return _call(
        X, y, package=method, folds=numbers, repeats=repeats, regularization=regularization
    )


def glmnet_holdout(
    X: ArrayLike, y: ArrayLike, splits: Iterable[tuple[ArrayLike, ArrayLike]], *, seed: int = 0
) -> list[dict[str, Any]]:
    """Tune ``cv.glmnet`` (alpha 0.5, 5 folds, lambda.min) on each training set, in one R process.

    Parameters
    ----------
    X : array-like of shape (n, p)
        The data.
    y : array-like of shape (n,)
        Class labels.
    splits : iterable of (train, test)
        Row indices.
    seed : int
        Seeds the inner folds, afresh for each split.

    Returns
    -------
    list of dict
        For each split, ``n_genes`` and ``proba`` of shape (len(test), K). Its columns follow
        ``np.unique(y)``; a class that the training set lacks has probability 0.
    """
    rows = np.arange(1, len(np.asarray(y)) + 1)
    pairs = [
        {"train": rows[np.asarray(train)].tolist(), "test": rows[np.asarray(test)].tolist()}
        for train, test in splits
    ]
    return _call(X, y, package="glmnet", splits=pairs, seed=seed)


def nested_pamr(X: ArrayLike, y: ArrayLike, tests: Iterable[np.ndarray]) -> dict[str, Any]:
    """The `seconds` and `error` of a loop that tunes pamr without each of these sets of rows."""
    return _call(X, y, package="pamr", outer=[(test + 1).tolist() for test in tests], repeats=1)


def _codes(values: ArrayLike) -> list[int]:
    return (np.unique(np.asarray(values), return_inverse=True)[1] + 1).tolist()


def _with_arrays(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: np.array(v) if isinstance(v, list) else v for key, v in fields.items()}


def _call(X: ArrayLike, y: ArrayLike, **job: Any) -> Any:
    rscript = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
    if rscript is None:
        raise FileNotFoundError("Rscript was not found: put it on PATH, or set RSCRIPT to its path")
    matrix, codes = np.asarray(X, dtype=np.float64), _codes(y)
    if len(matrix) != len(codes):
        raise ValueError(f"X has {len(matrix)} samples but y has {len(codes)}")
    with TemporaryDirectory() as folder:
        matrix.tofile(Path(folder, "x.bin"))
        Path(folder, "job.json").write_text(json.dumps({**job, "y": codes, "p": matrix.shape[1]}))
        script = Path(__file__).with_name("peers.R")
        run = subprocess.run([rscript, script, folder], capture_output=True, text=True)
        if run.returncode:
            raise RuntimeError(f"R failed in {job['package']}:\n{run.stderr}")
        return json.loads(Path(folder, "result.json").read_text(), object_hook=_with_arrays)
