"""Checks of the estimators' parameters, made at `fit` as scikit-learn expects."""

import math
import re
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from shrinkda._array import Host, to_numpy

MAX_GRID = 100_000  # cells
_POWERS = {"": 0, "K": 1, "M": 2, "G": 3, "T": 4}


def one_of(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")
    return value


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def count(name: str, value: Any, least: int = 1) -> int:
    if not is_count(value) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def number(name: str, value: Any, high: float = math.inf, *, closed: bool = False) -> float:
    """A number from 0 up to `high`, which is allowed if `closed`."""
    if not isinstance(value, Real) or not (0 <= float(value) < high or (closed and value == high)):
        raise ValueError(
            f"{name} must be a number in [0, {high}{']' if closed else ')'}, not {value!r}."
        )
    return float(value)


def grid(name: str, value: Any, high: float = math.inf, *, ndim: int = 1) -> int | Host:
    """A count of grid points, or their values."""
    if is_count(value):
        return grid_size(count(name, value))
    values = np.atleast_1d(to_numpy(value))
    if values.dtype.kind not in "fiu" or values.ndim > ndim or not values.size:
        raise ValueError(f"{name} must be a count or a list of numbers, not {value!r}.")
    number(f"Each of {name}", float(values.min()), high)
    number(f"Each of {name}", float(values.max()), high)
    return values.astype(float)


def grid_size(cells: int) -> int:
    if cells > MAX_GRID:
        raise ValueError(f"The grid has {cells:,} cells, and the limit is {MAX_GRID:,}.")
    return cells


def memory(value: Any) -> float | None:
    """Bytes, from a number or a text such as "4GB"."""
    if value is None:
        return None
    parts = re.fullmatch(r"(\d+\.?\d*(?:E\+?\d+)?) *([KMGT]?)(I?)B?", str(value).upper())
    if parts and (size := float(parts[1]) * (1024 if parts[3] else 1000) ** _POWERS[parts[2]]) >= 1:
        return size
    raise ValueError(f"max_memory must be a number of bytes or a text like '4GB', not {value!r}.")
