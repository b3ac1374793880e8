"""Keep float32 products exact, whatever shortcuts the caller has allowed its own code.

TF32 keeps 10 bits of each factor and bfloat16 keeps 7, which is too few for a sum of squares.
"""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

import array_api_compat as compat

from shrinkda._array.shared import SharedSetting


def rounds_float32_products(xp: Any) -> bool:
    """Whether the library uses TF32 and has no public way to switch it off."""
    return compat.is_cupy_namespace(xp) and int(os.environ.get("CUPY_TF32") or 0) > 0


@contextlib.contextmanager
def exact_products(xp: Any, device: Any) -> Iterator[None]:
    """Switch off PyTorch's TF32, which is process-wide, and this thread's autocast."""
    with contextlib.ExitStack() as stack:
        if compat.is_torch_namespace(xp):
            torch = sys.modules["torch"]
            stack.enter_context(_TORCH_PRECISION.held())
            for kind in {"cpu", device.type}:
                if torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind):
                    stack.enter_context(torch.autocast(kind, enabled=False))
        yield


@contextlib.contextmanager
def _highest_precision() -> Iterator[None]:
    torch = sys.modules["torch"]
    # From 2.9 each backend has a setting too, and the overall one can be read only if they agree.
    backends = (torch.backends.cuda, torch.backends.mkldnn)
    products = [b.matmul for b in backends if hasattr(torch.backends, "fp32_precision")]
    own = [product.fp32_precision for product in products]
    for product in products:
        product.fp32_precision = "ieee"
    overall = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(overall)
        for product, precision in zip(products, own, strict=True):
            product.fp32_precision = "none"  # a value that was inherited goes on being inherited
            if product.fp32_precision != precision:
                product.fp32_precision = precision


_TORCH_PRECISION = SharedSetting(_highest_precision)
