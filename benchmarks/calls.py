"""Everything else that users call, on a small and a large input.

python benchmarks/calls.py [fits|studies|designs|commands|predictions|tables|files|plots|starts ...]
"""

import io
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from common import best_time, synthetic
from sklearn.model_selection import LeaveOneOut
from sklearn.neighbors import NearestCentroid

from shrinkda import (
    PAM,
    PAMCV,
    SCRDACV,
    SDA,
    SDACV,
    Signature,
    evaluate,
    permutation_fdr,
    plot,
    read,
)

Jobs = Iterator[tuple[str, str, Callable[[], object]]]
SHAPES = [(70, 3000, 3), (300, 50_000, 4)]


def named(X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X, copy=False).add_prefix("g").rename(index="s{}".format)


def fits() -> Jobs:
    for n, p, K in SHAPES:
        X, y = synthetic(n, p, K)
        rng = np.random.default_rng(1)
        inputs = {
            "float64": (X, y),
            "float32": (X.astype(np.float32), y),
            "PyTorch CPU": (torch.from_numpy(X), y),
            "Fortran order": (np.asfortranarray(X), y),
            "1% NaN": (np.where(rng.random(X.shape) < 0.01, np.nan, X), y),
            "CSR, 10% dense": (sp.csr_array(np.where(X > 1.28, X, 0)), y),
        } | ({"50 classes": synthetic(n, p, 50)} if n > 150 else {})
        for Model in (PAMCV, SCRDACV, SDA, SDACV):
            column = f"{Model.__name__} {n} × {p:,}"
            for name, data in inputs.items():
                yield f"fit, {name}", column, partial(Model().fit, *data)
            if Model is not SDA:
                yield "fit, leave-one-out", column, partial(Model(cv=LeaveOneOut()).fit, X, y)


def studies() -> Jobs:
    for n, p, K in SHAPES:
        X, y = synthetic(n, p, K)
        study = partial(evaluate, PAMCV(), X, y, progress=False)
        yield "evaluate(PAMCV()), 10 × 10 folds", f"{n} × {p:,}", partial(study, n_repeats=10)
        permuted = partial(study, n_repeats=1, n_permutations=20)
        yield "the same, 10 folds, 20 permutations", f"{n} × {p:,}", permuted
        yield "permutation_fdr, 100", f"{n} × {p:,}", partial(permutation_fdr, PAM(), X, y)


def designs() -> Jobs:
    """Options of `fit`, and what is done with a signature, up to ten times the usual samples."""
    for n, p, K in [*SHAPES, (3000, 20_000, 4)]:
        (X, y), rng, column = synthetic(n, p, K), np.random.default_rng(1), f"{n:,} × {p:,}"
        table, counts = named(X), named(rng.poisson(20 * np.exp(X / 2)))
        batch, age = np.arange(n) % 5, {"age": rng.normal(size=n)}
        yield "SDACV.fit", column, partial(SDACV().fit, table, y)
        yield "with batch", column, partial(SDACV().fit, table, y, batch=batch)
        yield "with a covariate", column, partial(SDACV().fit, table, y, covariates=age)
        yield "with weights", column, partial(SDACV().fit, table, y, sample_weight=1 + batch)
        yield "with include", column, partial(SDACV(include=[p - 1], exclude=[0]).fit, table, y)
        for kind in ("log-cpm", "reference"):
            yield f"with {kind}", column, partial(SDACV(normalise=kind).fit, counts, y)
        yield "portable", column, partial(SDACV(portable=True).fit, table, y)
        yield "PAMCV.fit", column, partial(PAMCV().fit, table, y)
        yield "with adaptive", column, partial(PAMCV(threshold_scale="adaptive").fit, table, y)
        yield "with hetero", column, partial(PAMCV(hetero=0).fit, table, y)
        for name, model in (("plain", SDACV()), ("portable", SDACV(portable=True))):
            signature = model.fit(table, y).signature()
            yield f"{name}: predict", column, partial(signature.predict, table)
            yield f"{name}: adapt", column, partial(signature.adapt, table)
            yield f"{name}: validate", column, partial(_metrics, signature, table, y)


def _metrics(signature: Signature, table: pd.DataFrame, y: np.ndarray) -> pd.DataFrame:
    return signature.validate(table, y).metrics


def commands() -> Jobs:
    for n, p, K in [(70, 3000, 3), (300, 20_000, 4)]:
        with tempfile.TemporaryDirectory() as folder:
            X, y = synthetic(n, p, K)
            named(X.round(3)).assign(label=[f"c{k}" for k in y]).to_csv(Path(folder, "x.csv"))
            for line in (
                "fit x.csv --label label -o fit",
                "predict fit x.csv -o calls.csv",
                "adapt fit x.csv -o site.json",
                "validate fit x.csv --label label -o check",
            ):
                command = [sys.executable, "-m", "shrinkda", *line.split(), "--force"]
                job = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
                yield f"shrinkda {line.split()[0]}", f"{n} × {p:,}", job


def predictions() -> Jobs:
    X, y = synthetic(100_000, 2000, 4)
    frame = named(X)
    model, table_model = PAMCV().fit(X[:100], y[:100]), PAMCV().fit(frame[:100], y[:100])
    peer = NearestCentroid(shrink_threshold=1).fit(X[:100], y[:100])
    for n in (1, 100_000):
        column = f"{n:,} × 2,000"
        yield "predict, array", column, partial(model.predict, X[:n])
        yield "predict, DataFrame", column, partial(table_model.predict, frame[:n])
        yield "Signature.predict", column, partial(table_model.signature().predict, frame[:n])
        yield "Signature.report", column, partial(table_model.signature().report, frame[:n])
        yield "NearestCentroid.predict", column, partial(peer.predict, X[:n])


def tables() -> Jobs:
    X, y = synthetic(100, 450_000, 3, np.float32)
    for column, data in (("array", X), ("DataFrame", named(X))):
        model = PAMCV().fit(data, y)
        yield "PAMCV.fit, 100 × 450,000", column, partial(PAMCV().fit, data, y)
        yield "predict, 100 × 450,000", column, partial(model.predict, data)
        yield "gene_table", column, model.gene_table
        yield "signature", column, model.signature


def files() -> Jobs:
    with tempfile.TemporaryDirectory() as folder:
        for n, p in ((60, 2000), (500, 56_000)):
            path = Path(folder, "table.csv")
            named(synthetic(n, p, 2)[0].round(4)).T.to_csv(path, index_label="gene")
            column = f"{path.stat().st_size / 1e6:.0f} MB"
            yield "read", column, partial(read, path, verbose=False)
            yield "pandas.read_csv", column, partial(pd.read_csv, path, index_col=0)


def plots() -> Jobs:
    def draw(function: Callable, *arguments: object) -> None:
        function(*arguments).figure.savefig(io.BytesIO(), format="png")
        plt.close("all")

    for n, p, K in SHAPES:
        X, y = synthetic(n, p, K)
        pam, scrda, sda = (Model().fit(X, y) for Model in (PAMCV, SCRDACV, SDA))
        for function, *arguments in [
            (plot.cv_curve, pam),
            (plot.cv_map, scrda),
            (plot.centroids, pam),
            (plot.probabilities, pam),
            (plot.heatmap, pam, X, y),
            (plot.hc_curve, sda),
        ]:
            yield f"plot.{function.__name__}", f"{n} × {p:,}", partial(draw, function, *arguments)


def starts() -> Jobs:
    for name, arguments in {
        "python": ["-c", "pass"],
        "import shrinkda": ["-c", "import shrinkda"],
        "from shrinkda import Signature": ["-c", "from shrinkda import Signature"],
        "from shrinkda import PAMCV": ["-c", "from shrinkda import PAMCV"],
        "import sklearn.base": ["-c", "import sklearn.base"],
        "shrinkda --help": ["-m", "shrinkda", "--help"],
        "shrinkda demo": ["-m", "shrinkda", "demo"],
    }.items():
        command = [sys.executable, *arguments]
        yield name, "start", partial(subprocess.run, command, check=True, capture_output=True)


if __name__ == "__main__":
    plt.switch_backend("agg")
    for group in (fits, studies, designs, commands, predictions, tables, files, plots, starts):
        times: dict[str, dict[str, float]] = {}
        if not sys.argv[1:] or group.__name__ in sys.argv[1:]:
            for row, column, job in group():
                times.setdefault(column, {})[row] = 1000 * best_time(job, runs=10, patience=1)
            print(f"\n{group.__name__}, ms\n{pd.DataFrame(times).round(2).to_string()}")
