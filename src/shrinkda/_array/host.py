"""NumPy's namespace, with its commonest functions called directly.

A small fit makes hundreds of these calls on tiny arrays, and would spend a tenth of its time in the
Python wrappers that let other libraries override them.
"""

from types import ModuleType
from typing import Any

import numpy as np


def _reduction(operation: Any) -> Any:
    return lambda x, axis=None, dtype=None, keepdims=False: operation.reduce(
        x, axis, dtype, None, keepdims
    )


class _Namespace(ModuleType):
    def __getattr__(self, name: str) -> Any:
        vars(self)[name] = getattr(np, name)
        return vars(self)[name]


HOST: Any = _Namespace("numpy")
vars(HOST).update(
    sum=_reduction(np.add),
    max=_reduction(np.maximum),
    min=_reduction(np.minimum),
    any=_reduction(np.logical_or),
    reshape=lambda x, shape: x.reshape(shape),
    take=lambda x, index, axis: x.take(index, axis),
    astype=lambda x, dtype, copy=True: x.astype(dtype, copy=copy),
)
