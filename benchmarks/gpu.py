"""float32 jobs on each GPU library that is present, beside NumPy on the same machine.

python benchmarks/gpu.py           time them
python benchmarks/gpu.py --list    name the usable GPU backends, and fail if there is none
python benchmarks/gpu.py --count   needs no GPU: run them on PyTorch's CPU with a GPU's blocks,
                                   and count operations, syncs, transfers and bytes
"""

import importlib.util
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import best_time, synthetic

from shrinkda import PAMCV, SCRDACV, SDA, SDACV, evaluate

JOBS = {
    "PAMCV": lambda X, y: PAMCV().fit(X, y),
    "SCRDACV": lambda X, y: SCRDACV().fit(X, y),
    "SDA": lambda X, y: SDA().fit(X, y),
    "SDACV": lambda X, y: SDACV().fit(X, y),
    "evaluate": lambda X, y: evaluate(PAMCV(), X, y, cv=10, n_repeats=10, progress=False),
}
FITS = ["PAMCV", "SCRDACV", "SDA", "SDACV"]
LARGE = {(1000, 450_000): FITS, (1000, 20_000): ["evaluate"]}
SMALL = dict.fromkeys([(100, 2000), (200, 20_000), (500, 100_000)], FITS)  # where the GPU wins


def gpu_backends() -> dict[str, tuple[Callable, Callable]]:
    """For each usable library, how to upload an array and how to wait for the device."""
    found = {}
    if importlib.util.find_spec("cupy"):
        import cupy

        def finish() -> None:
            cupy.cuda.Device().synchronize()

        if cupy.cuda.is_available():
            found["cupy"] = (cupy.asarray, finish)
    if importlib.util.find_spec("torch"):
        import torch

        if torch.cuda.is_available():
            found["torch-cuda"] = (partial(torch.asarray, device="cuda"), torch.cuda.synchronize)
    return found or sys.exit("No CUDA GPU is usable through CuPy or PyTorch.")


def release(backend: str) -> None:
    """Return a library's pool to the card, so that the next one has it all."""
    if backend == "cupy":
        sys.modules["cupy"].get_default_memory_pool().free_all_blocks()
    elif backend == "torch-cuda":
        sys.modules["torch"].cuda.empty_cache()


def time_jobs() -> None:
    backends = gpu_backends() | {"numpy": (np.asarray, lambda: None)}
    for (n, p), jobs in (SMALL | LARGE).items():
        host, y = synthetic(n, p, 10, np.float32)
        for name, (upload, wait) in backends.items():
            X = upload(host)
            for job in jobs:

                def run(job=job, X=X, y=y, wait=wait) -> None:
                    JOBS[job](X, y)
                    wait()

                if name != "numpy":
                    run()  # compiles kernels and fills the memory pool
                print(f"{n:>5} × {p:<7} {job:<9} {name:<11} {best_time(run, patience=1):8.3f} s")
            del X, run
            release(name)


def count_jobs() -> None:
    import torch

    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from audit import audited

    rows = {}
    for (n, p), jobs in LARGE.items():
        X, y = synthetic(n, p, 10, np.float32)
        for job in jobs:
            rows[job] = audited(partial(JOBS[job], torch.from_numpy(X), y)).counts
    print(pd.DataFrame(rows).to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    if "--list" in sys.argv:
        print(",".join(gpu_backends()))
    else:
        count_jobs() if "--count" in sys.argv else time_jobs()
