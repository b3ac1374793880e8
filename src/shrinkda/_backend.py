"""The names of `shrinkda._array` that the rest of the package uses."""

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
from shrinkda._array.operations import clip, largest_first, neighbours, soft_threshold, sum_squares
from shrinkda._array.place import Place, place_of

__all__ = [
    "Array",
    "Host",
    "Place",
    "clip",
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
