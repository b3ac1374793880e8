"""A table: a header and a rectangle of cells, before anything is known of genes and samples."""

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view

from shrinkda._names.headings import ID_HEADING
from shrinkda._names.text import locate, matches
from shrinkda.files._cells import EMPTY, MISSING, NUMBER, TEXT, Cells, tidy
from shrinkda.files._numbers import to_floats


class Table(ABC):
    """What the layout needs from a table.

    Attributes
    ----------
    header : ndarray of str, shape (n_columns,)
    kind : ndarray, shape (n_rows, n_columns)
        Each cell's kind, as in `Cells`.
    above : dict
        Rows above the header by name, each with an entry per column.
    """

    header: np.ndarray
    kind: np.ndarray
    above: dict[str, np.ndarray]

    @abstractmethod
    def row(self, i: int) -> np.ndarray:
        """Row ``i`` as text."""

    @abstractmethod
    def column(self, j: int) -> np.ndarray:
        """Column ``j`` as text."""

    @abstractmethod
    def numbers(self, rows: np.ndarray, columns: np.ndarray, decimal: str | None) -> np.ndarray:
        """The cells under two masks as floats, with NaN for all that are not numbers."""


class TextTable(Table):
    """The rows of ``cells`` from the header row ``top`` to just before ``stop``."""

    def __init__(self, cells: Cells, top: int, stop: int | None = None) -> None:
        rows = np.flatnonzero(cells.filled[:stop])
        before, rows = rows[rows < top], rows[rows > top]
        if len(rows):
            odd = (cells.length[rows] != _usual_length(cells, rows)) | (cells.filled[rows] == 1)
            rows = np.setdiff1d(rows, [i for i in rows[odd] if cells.first(i).startswith("#")])
        if not len(rows):
            raise ValueError("it has no rows below the header.")

        header, length = cells.row(top), _usual_length(cells, rows)
        width = int(np.flatnonzero(header != "")[-1]) + 1
        # R's write.table gives the row names no heading. A spreadsheet then pads the header.
        beyond = cells.kind[cells.start[rows[cells.length[rows] > width]] + width]
        if len(header) < length:
            short = (beyond != EMPTY).any()
        else:
            short = (
                2 * (beyond == NUMBER).sum() > len(rows) and not matches(header[:1], ID_HEADING)[0]
            )
        self.header = np.r_[np.array([""], object), header] if short and header[0] else header
        width = min(len(self.header), max(length, width))
        self.header = self.header[:width]

        self._cells, self._start = cells, cells.start[rows]
        ragged = cells.length[rows] < width
        if not ragged.any():
            self.kind = sliding_window_view(cells.kind, width)[self._start]
            ragged = np.count_nonzero(self.kind, axis=1) < cells.filled[rows]
            ragged |= (cells.length[rows] != length) & (cells.length[rows] > width + 1)
        if ragged.any():
            i = rows[ragged.argmax()]
            raise ValueError(
                f"row {i + 1} ({cells.first(i)[:40]!r}) has {cells.length[i]} fields where the "
                f"header (row {top + 1}) calls for {width}. The file may be cut short, or a "
                f"field may hold an unquoted {cells.sep!r}."
            )
        self.above = {
            cells.first(i): cells.row(i)[:width] for i in before if cells.length[i] >= width
        }

    def row(self, i: int) -> np.ndarray:
        return tidy(self._cells.flat.slice(self._start[i], len(self.header)))

    def column(self, j: int) -> np.ndarray:
        chosen = np.zeros(len(self._cells.kind), bool)
        chosen[self._start + j] = True
        return tidy(self._cells.flat.filter(chosen))

    def numbers(self, rows: np.ndarray, columns: np.ndarray, decimal: str | None) -> np.ndarray:
        is_number = self.kind[rows] == NUMBER
        chosen = np.zeros(len(self._cells.kind), bool)
        windows = sliding_window_view(chosen, len(columns), writeable=True)
        windows[self._start[rows]] = is_number & columns
        parsed = to_floats(self._cells.flat, chosen, self._cells.sep, decimal)
        is_number = is_number.compress(columns, axis=1)
        if is_number.all():
            return parsed.reshape(is_number.shape)
        values = np.full(is_number.shape, np.nan)
        values[is_number] = parsed
        return values


class FrameTable(Table):
    """A DataFrame, whose dtypes say what is a number. Its index, if it has one, comes first."""

    def __init__(self, frame: pd.DataFrame) -> None:
        if not isinstance(frame.index, pd.RangeIndex) or frame.index.name:
            names = [name or "" for name in frame.index.names]
            index = frame.index.to_frame(index=False).set_axis(names, axis=1)
            frame = pd.concat([index, frame.reset_index(drop=True)], axis=1)
        self._frame, self.above = frame, {}
        self.header = as_text(pd.Series(frame.columns.to_flat_index()))
        self._numeric = np.array([dtype.kind in "iuf" for dtype in frame.dtypes], bool)
        kinds = np.where(self._numeric, NUMBER, TEXT).astype(np.int8)
        self.kind = np.where(frame.isna().to_numpy(bool), np.int8(MISSING), kinds)

    def row(self, i: int) -> np.ndarray:
        return as_text(self._frame.iloc[i])

    def column(self, j: int) -> np.ndarray:
        return as_text(self._frame.iloc[:, j])

    def numbers(self, rows: np.ndarray, columns: np.ndarray, decimal: str | None) -> np.ndarray:
        frame = self._frame.loc[rows, columns & self._numeric]
        single = all(dtype == np.float32 for dtype in set(frame.dtypes))
        values = np.full((len(frame), columns.sum()), np.nan, np.float32 if single else np.float64)
        values[:, self._numeric[columns]] = frame.to_numpy(values.dtype, na_value=np.nan)
        return values


def as_text(values: pd.Series) -> np.ndarray:
    """Typed values as a text file would hold them: nothing where missing, and 1 for 1.0."""
    text = values.astype(str)
    if values.dtype.kind == "f":
        text = text.str.removesuffix(".0")
    return tidy(pa.array(text.to_numpy(object), pa.string(), mask=values.isna().to_numpy()))


def find_header(cells: Cells, heading: str | None = None) -> int:
    """The header's row, past any title, comments or export details.

    ``heading`` is a name that the header is expected to hold.
    """
    rows = np.flatnonzero(cells.filled)
    if not len(rows):
        raise ValueError("it is empty.")
    length = _usual_length(cells, rows)
    if length < 2:
        raise ValueError("it has one column; expected fields between tabs, commas or semicolons.")
    most = cells.filled[rows[cells.length[rows] == length]].max()
    full = (2 * cells.filled[rows] > most) | (cells.filled[rows] == most - 1)
    rows = rows[full][:20]
    if heading is not None:
        for i in rows:
            if len(locate(cells.row(i), heading)):
                return i

    # The header is the best of the full rows down to the first one with numbers.
    numeric = [(cells.row_kinds(i)[1:] == NUMBER).sum() * 2 >= max(most - 1, 1) for i in rows]
    rows = rows[: numeric.index(True) + 1] if any(numeric) else rows[:3]

    def merit(k: int) -> tuple[bool, ...]:
        names = cells.row(rows[k])
        corner, filled = names[0], cells.filled[rows[k]]
        headed = bool(matches([corner], ID_HEADING)[0])
        title = filled == 1 and corner != "" and not any(numeric[k + 1 : k + 2])
        comment = corner.startswith("#") and not headed
        return (
            not (title or comment) and abs(len(names) - length) <= 1,
            headed or not numeric[k],
            2 * len(set(names) - {""}) > filled,  # a row of classes repeats itself
            headed or corner == "",
        )

    return rows[max(range(len(rows)), key=merit)]


def _usual_length(cells: Cells, rows: np.ndarray) -> int:
    """The length of the rows that hold most of the content; the longest of equals."""
    content = np.bincount(cells.length[rows], cells.filled[rows])
    return len(content) - 1 - int(content[::-1].argmax())
