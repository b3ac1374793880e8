"""Count what PyTorch code would cost on a GPU, while it runs on the CPU with GPU-sized blocks."""

import contextlib
import math
from collections import Counter
from dataclasses import replace
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from shrinkda._array import Place
from shrinkda._array.tiling import working

PRODUCTS = {"mm", "bmm", "mv", "dot"}
WAITS = {"_local_scalar_dense", "nonzero", "_linalg_eigh", "_linalg_check_errors"}


class Audit(TorchDispatchMode):
    """`counts` has operations, syncs, uploads, downloads, flops and bytes of each kind."""

    def __init__(self):
        super().__init__()
        self.counts, self.shapes = Counter(), set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name, result = func.overloadpacket.__name__, func(*args, **(kwargs or {}))
        if func.is_view or name in ("_unsafe_view", "empty"):
            return result
        flat = [
            x for arg in (*args, result) for x in (arg if isinstance(arg, list | tuple) else [arg])
        ]
        tensors = [x for x in flat if isinstance(x, torch.Tensor)]
        if name in ("index_select", "gather", "index"):
            tensors = tensors[-1:] * 2  # only what is picked is read
        self.shapes.update(tuple(x.shape) for x in tensors)
        self.counts["operations"] += 1
        self.counts["syncs"] += name in WAITS
        self.counts["bytes"] += sum(min(x.nbytes, x.untyped_storage().nbytes()) for x in tensors)
        if name in PRODUCTS:
            assert args[0].is_floating_point(), "CUDA has no integer product"
            self.counts["flops"] += 2 * math.prod(result.shape) * args[0].shape[-1]
        return result


@contextlib.contextmanager
def as_if_on_a_gpu(free_bytes=80e9):
    """Size the blocks, and a study's tasks, as for a card with so much free memory."""

    def working_on_a_gpu(place, *args, **options):
        return working(replace(place, gpu=True), *args, **options)

    with (
        mock.patch("shrinkda._data.source.working", working_on_a_gpu),
        mock.patch("shrinkda.studies.study.uses_a_device", lambda *_: True),
        mock.patch.object(Place, "free_bytes", lambda self: int(free_bytes)),
        mock.patch("shrinkda._array.backend.LARGE_TENSOR", math.inf),
    ):
        yield


def audited(job, free_bytes=80e9):
    """Run `job` and return its `Audit`. A transfer in either direction counts as a sync too."""
    audit, upload, download = Audit(), torch.asarray, torch.Tensor.numpy

    def count(kind, array):
        audit.counts.update({kind: 1, f"{kind} bytes": array.nbytes, "syncs": 1})

    def counted_upload(values, **options):
        if hasattr(values, "nbytes") and not isinstance(values, torch.Tensor):
            count("uploads", values)
        return upload(values, **options)

    def counted_download(tensor):
        count("downloads", tensor)
        return download(tensor)

    with (
        as_if_on_a_gpu(free_bytes),
        mock.patch.object(torch, "asarray", counted_upload),
        mock.patch.object(torch.Tensor, "numpy", counted_download),
        audit,
    ):
        job()
    return audit
