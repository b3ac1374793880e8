"""Follow-up times, as users give them and as the statistics need them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

EXPECTED = (
    "y must hold an event indicator and a time for each sample: a record array as in "
    "scikit-survival, or a table with those two columns"
)


@dataclass(frozen=True)
class Outcome:
    """When each sample's follow-up ended, and whether the event ended it."""

    event: NDArray[np.bool_]  # (n,) false where the time is censored
    time: NDArray[np.float64]  # (n,)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, samples: Any) -> "Outcome":
        return Outcome(self.event[samples], self.time[samples])

    def records(self) -> np.recarray:
        """The outcome in scikit-survival's form."""
        return np.rec.fromarrays([self.event, self.time], [("event", bool), ("time", float)])


def is_outcome(y: Any) -> bool:
    """Whether `y` has two values for each sample, which class labels never do."""
    fields = getattr(getattr(y, "dtype", None), "names", None)
    return fields is not None or getattr(y, "shape", ())[1:] == (2,)


def read_outcome(y: Any) -> Outcome:
    """Check a record array or a table of two columns, which may come in either order."""
    columns = _columns(y)
    if len(columns) != 2:
        raise ValueError(f"{EXPECTED}. This y has {len(columns)} column(s).")
    missing = pd.isna(columns[0].values) | pd.isna(columns[1].values)
    if missing.any():
        raise ValueError(
            f"The event or the time is missing (NaN) in row {missing.argmax()} of y. "
            f"Remove the {missing.sum()} sample(s) without a value."
        )
    event, time = sorted(columns, key=_likeness_to_an_event, reverse=True)
    if not event.is_indicator:
        raise ValueError(
            "The event must be True or 1 where it happened, and False or 0 where the time is "
            f"censored, but column {event.name!r} holds {pd.unique(event.values)[:5].tolist()}."
        )
    if time.values.dtype.kind not in "iuf":
        raise ValueError(
            f"Times must be numbers, but column {time.name!r} holds {time.values[:3].tolist()}."
        )
    impossible = (time.values < 0) | np.isinf(time.values)
    if impossible.any():
        raise ValueError(
            f"Times must be finite and not negative, but row {impossible.argmax()} of y has "
            f"{time.values[impossible][0]}."
        )
    return Outcome(event.values.astype(bool), time.values.astype(float))


class _Column(NamedTuple):
    name: Any
    values: NDArray[Any]

    @property
    def is_indicator(self) -> bool:
        return set(self.values.tolist()) <= {0, 1}


def _columns(y: Any) -> list[_Column]:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    if isinstance(y, np.ndarray) and y.dtype.names:
        return [_Column(name, y[name]) for name in y.dtype.names]
    table = pd.DataFrame(y).infer_objects()
    return [_Column(name, column.to_numpy()) for name, column in table.items()]


def _likeness_to_an_event(column: _Column) -> tuple[bool, bool, bool, int]:
    """Signs in order of weight. If they all tie, the event is first, as in scikit-survival."""
    return (
        column.values.dtype.kind == "b",
        str(column.name).lower() != "time",
        column.is_indicator,
        -len(set(column.values.tolist())),
    )
