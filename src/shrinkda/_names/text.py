"""Searching many names at once, and listing a few."""

from collections.abc import Collection, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def matches(names: Iterable[str], pattern: str) -> np.ndarray:
    """Which of the names match the whole pattern, in any letter case."""
    array = pa.array(names, pa.string())
    return np.array(pc.match_substring_regex(array, f"^({pattern})$", ignore_case=True))


def replaced(names: Iterable[str], pattern: str, replacement: str = "") -> np.ndarray:
    """The names with every match of the pattern replaced."""
    array = pc.replace_substring_regex(pa.array(names, pa.string()), pattern, replacement)
    return array.to_numpy(zero_copy_only=False)


def upper(names: Iterable[str]) -> np.ndarray:
    return pc.utf8_upper(pa.array(names, pa.string())).to_numpy(zero_copy_only=False)


def among(names: Collection[str], others: Collection[str]) -> np.ndarray:
    """Which of the names are among the others."""
    if not len(names) or not len(others):
        return np.zeros(len(names), bool)
    array, values = pa.array(names, pa.string()), pa.array(others, pa.string())
    if len(values) > len(array):  # Only the shorter list is worth hashing.
        values = values.filter(pc.is_in(values, array))
    return np.array(pc.is_in(array, values))


def locate(names: np.ndarray, wanted: str) -> np.ndarray:
    """Where a name stands: exactly, or else in another letter case."""
    exact = np.flatnonzero(names == wanted)
    return exact if len(exact) else np.flatnonzero(upper(names) == upper([wanted])[0])


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}" if n == 1 else f"{n:,} {noun}s"


def listing(names: Iterable[object], limit: int = 5) -> str:
    """The first few names and a count, for a message. A long name keeps both its ends."""
    names = list(names)
    shown = (str(name) for name in names[:limit])
    shown = (name if len(name) <= 70 else f"{name[:20]}...{name[-47:]}" for name in shown)
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(repr, shown)) + more
