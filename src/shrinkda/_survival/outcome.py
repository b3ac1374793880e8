"""Follow-up times, as users give them and as the statistics need them."""

from dataclasses import dataclass
from typing import Any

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
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    table = pd.DataFrame(y).infer_objects()
    if table.shape[1] != 2:
        raise ValueError(f"{EXPECTED}. This y has {table.shape[1]} column(s).")
    missing = table.isna().any(axis=1)
    if missing.any():
        raise ValueError(
            f"The event or the time is missing (NaN) for sample {missing.idxmax()!r}. "
            f"Remove the {missing.sum()} sample(s) without a value."
        )
    event, time = _event_and_time(table)
    if not _is_indicator(event):
        raise ValueError(
            "The event must be True or 1 where it happened, and False or 0 where the time is "
            f"censored, but column {event.name!r} holds {event.unique()[:5].tolist()}."
        )
    if time.dtype.kind not in "iuf":
        raise ValueError(f"Times must be numbers, but column {time.name!r} holds {time.dtype}.")
    impossible = ~time.between(0, np.inf, inclusive="left")
    if impossible.any():
        raise ValueError(
            f"Times must be finite and not negative, but sample {impossible.idxmax()!r} has "
            f"{time[impossible].iloc[0]}."
        )
    return Outcome(event.to_numpy(bool), time.to_numpy(float))


def _event_and_time(table: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The event is the column that looks most like one. In a tie it is the first."""

    def likeness(column: pd.Series) -> tuple[bool, bool, bool, int]:
        named_time = str(column.name).lower() == "time"
        return not named_time, column.dtype.kind == "b", _is_indicator(column), -column.nunique()

    event, time = sorted((column for _, column in table.items()), key=likeness, reverse=True)
    return event, time


def _is_indicator(column: pd.Series) -> bool:
    return bool(((column == 0) | (column == 1)).all())
