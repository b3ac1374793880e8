"""Arrays of any library: where they live, in what precision, and with how much memory.

Only this package knows NumPy, CuPy and PyTorch apart. Elsewhere ``xp`` is the Array API namespace
of the data, and ``np`` is used for small tables on the host.
"""

from shrinkda._array.backend import (
    Array,
    Host,
    detached,
    is_foreign,
    is_large_cpu_tensor,
    is_on_gpu,
    namespace,
    to_numpy,
)
from shrinkda._array.linalg import eigh, solve
from shrinkda._array.operations import (
    clip,
    contiguous,
    largest_first,
    neighbours,
    soft_threshold,
    sum_squares,
)
from shrinkda._array.place import Place, place_of
from shrinkda._array.shared import cached_property

__all__ = [
    "Array",
    "Host",
    "Place",
    "cached_property",
    "clip",
    "contiguous",
    "detached",
    "eigh",
    "is_foreign",
    "is_large_cpu_tensor",
    "is_on_gpu",
    "largest_first",
    "namespace",
    "neighbours",
    "place_of",
    "soft_threshold",
    "solve",
    "sum_squares",
    "to_numpy",
]
