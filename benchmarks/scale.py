"""Time and peak extra memory on large data, beside scikit-learn's NearestCentroid.

python benchmarks/scale.py [wide|classes|tall|sparse|mapped ...]

Memory is the peak of what the call allocates, as tracemalloc sees it. "mapped" writes a 6 GB file.
"""

import resource
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from common import synthetic
from sklearn.neighbors import NearestCentroid

from shrinkda import LDA, PAM, PAMCV, SCRDA, SCRDACV, SDA, SDACV

OURS = [PAM(2.0), PAMCV(), SCRDA(0.5, 0.1), SCRDACV(), SDA(), SDACV(), LDA()]
PEER = NearestCentroid(shrink_threshold=2.0)


def report(title: str, X, y, models) -> None:
    size = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if sp.issparse(X) else X.nbytes
    print(f"\n{title}: {X.shape[0]:,} × {X.shape[1]:,} {X.dtype}, {size / 1e6:,.0f} MB")
    for model in models:
        tracemalloc.start()
        start = time.perf_counter()
        try:
            model.fit(X, y)
            seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
            outcome = f"{seconds:7.2f} s {peak / 1e6:7,.0f} MB {peak / size:6.2f} × the input"
        except MemoryError as error:
            outcome = f"MemoryError: {error}"
        tracemalloc.stop()
        print(f"  {type(model).__name__:<16}{outcome}")


def wide() -> None:
    for p in (45_000, 450_000):
        report("wide", *synthetic(500, p, 5, np.float32), [*OURS, PEER])


def classes() -> None:
    report("50 classes", *synthetic(1000, 450_000, 50, np.float32), [*OURS, PEER])


def tall() -> None:
    report("tall", *synthetic(50_000, 2000, 5), [*OURS, PEER])


def sparse() -> None:
    rng, y = np.random.default_rng(0), np.arange(100_000) % 10
    X = sp.vstack(
        [sp.csr_array(sp.random(5000, 20_000, 0.02, "csr", random_state=rng)) for _ in range(20)]
    )
    X.data += X.indices % 400 == np.repeat(y, np.diff(X.indptr))
    with allowance(12e9):
        report("sparse", X, y, [PAM(2.0), PAMCV(), SDACV(), PEER])


def mapped() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path, y = Path(folder, "X.npy"), np.arange(1800) % 5
        X = np.lib.format.open_memmap(path, "w+", np.float32, (1800, 850_000))
        rng = np.random.default_rng(0)
        for row, label in zip(X, y, strict=True):
            row[:] = rng.random(len(row), dtype=np.float32)
            row[label:200:5] += 0.3
        del X, row
        with allowance(2e9):
            X = np.load(path, mmap_mode="r")
            report("mapped, 2 GB allowed", X, y, [PAMCV(), SDA(), SDACV(), PEER])


class allowance:
    """Cap what the process may allocate. A read-only mapping does not count."""

    def __init__(self, n_bytes: float) -> None:
        self.limit, self.before = int(n_bytes), resource.getrlimit(resource.RLIMIT_DATA)

    def __enter__(self) -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (self.limit, self.before[1]))

    def __exit__(self, *error: object) -> None:
        resource.setrlimit(resource.RLIMIT_DATA, self.before)


if __name__ == "__main__":
    CASES = {case.__name__: case for case in (mapped, wide, classes, tall, sparse)}
    PAMCV().fit(*synthetic(50, 500, 2))  # imports and thread pools
    for name in sys.argv[1:] or CASES:
        CASES[name]()
