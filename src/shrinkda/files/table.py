"""A table: a header and a rectangle of cells, before anything is known of genes and samples."""

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view

from shrinkda._names.headings import ID_HEADING, SUMMARY
from shrinkda._names.text import matches
from shrinkda.files.cells import EMPTY, MISSING, NUMBER, TEXT, TextCells, tidy
from shrinkda.files.matrix import Field
from shrinkda.files.numbers import to_floats


class Table(ABC):
    """What the layout needs from a table.

    Attributes
    ----------
    header : ndarray of str, shape (n_columns,)
    kind : ndarray, shape (n_rows, n_columns)
        Each cell's kind, as in `TextCells`.
    above : list of Field
        What the file says of each column, outside the table.
    """

    header: np.ndarray
    kind: np.ndarray
    above: list[Field]
    sep = ""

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
    """Some rows of ``cells``, under a header."""

    def __init__(self, cells: TextCells, header: np.ndarray, rows: np.ndarray) -> None:
        if not len(rows):
            raise ValueError("it has no rows below the header.")
        length = usual_length(cells, rows)
        self.header = _fitted(header, cells, rows, length)
        self.sep, self.above = cells.sep, []
        self._cells, self._rows, self._start = cells, rows, cells.start[rows]
        width, lengths = len(self.header), cells.length[rows]

        # A row may lack only text at its end. Counting cells first keeps a bad file's table small.
        ragged = (4 * lengths < width) & (len(rows) * width > 4 * len(cells.kind))
        if not ragged.any():
            self.kind = sliding_window_view(np.pad(cells.kind, (0, width)), width)[self._start]
            if len(short := np.flatnonzero(lengths < width)):
                self.kind[short] *= np.arange(width) < lengths[short, None]
                has_text = wordy(self.kind, 0)
                ragged = lengths <= np.flatnonzero(~has_text).max(initial=-1)
                ragged &= ~matches(cells.first[rows], SUMMARY)
            ragged |= np.count_nonzero(self.kind, axis=1) < cells.filled[rows]
            ragged |= (lengths != length) & (lengths > width + 1)
        if ragged.any():
            i = rows[ragged.argmax()]
            raise ValueError(
                f"row {cells.line[i]} ({cells.first[i][:40]!r}) has {cells.length[i]} fields where "
                f"the header calls for {width}. The file may be cut short, or a field may hold an "
                f"unquoted {cells.sep!r}."
            )

    def row(self, i: int) -> np.ndarray:
        text = self._cells.row(self._rows[i])[: len(self.header)]
        return np.pad(text, (0, len(self.header) - len(text)), constant_values="")

    def column(self, j: int) -> np.ndarray:
        if j == 0:
            return self._cells.first[self._rows]
        text, there = np.full(len(self.kind), "", object), self.kind[:, j] != EMPTY
        text[there] = self._cells.text(self._start[there] + j)
        return text

    def numbers(self, rows: np.ndarray, columns: np.ndarray, decimal: str | None) -> np.ndarray:
        is_number = self.kind[rows] == NUMBER
        chosen = np.zeros(len(self._cells.kind) + len(columns), bool)
        windows = sliding_window_view(chosen, len(columns), writeable=True)
        # The window of a short row overlaps the next row's, so it may only add to it.
        start, wanted = self._start[rows], is_number & columns
        whole = self._cells.length[self._rows[rows]] >= len(columns)
        windows[start[whole]] = wanted[whole]
        i, j = np.nonzero(wanted[~whole])
        chosen[start[~whole][i] + j] = True

        parsed = to_floats(self._cells.flat, chosen[: -len(columns)], self.sep, decimal)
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
        self._frame, self.above = frame, []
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


def floats(
    table: Table, rows: np.ndarray, columns: np.ndarray, row_names: np.ndarray, decimal: str | None
) -> np.ndarray:
    """The cells under two masks, each of which must be a finite number or missing."""
    values = table.numbers(rows, columns, decimal)
    faulty = ~np.isfinite(values)
    if faulty.any():
        faulty &= table.kind[rows].compress(columns, axis=1) >= NUMBER
    if faulty.any():
        i, j = divmod(int(faulty.argmax()), faulty.shape[1])
        i, j = int(np.flatnonzero(rows)[i]), int(np.flatnonzero(columns)[j])
        text, advice = table.row(i)[j], "Correct it, or write NA for a missing value."
        if matches([text], r"\d{4}-\d\d-\d\d.*")[0]:
            advice = "It is a date, or a number formatted as a date: format the cell as a number."
        raise ValueError(
            f"row {row_names[i]!r}, column {table.header[j]!r} holds {text[:40]!r}, which is not "
            f"a finite number written like the others ({faulty.sum():,} in all). {advice}"
        )
    return values


def wordy(kind: np.ndarray, axis: int) -> np.ndarray:
    """The lines that hold text, with at most a few numbers among it."""
    texts, numbers = (np.count_nonzero(kind == which, axis=axis) for which in (TEXT, NUMBER))
    return texts > 4 * numbers


def usual_length(cells: TextCells, rows: np.ndarray) -> int:
    """The length of the rows that hold most of the content; the longest of equals."""
    content = np.bincount(cells.length[rows], cells.filled[rows], minlength=1)
    return len(content) - 1 - int(content[::-1].argmax())


def _fitted(header: np.ndarray, cells: TextCells, rows: np.ndarray, length: int) -> np.ndarray:
    """The header with a heading for each column: R's write.table gives the row names none."""
    width = int(np.flatnonzero(header != "").max(initial=0)) + 1
    beyond = cells.kind[cells.start[rows[cells.length[rows] > width]] + width]
    if len(header) < length:
        short = (beyond != EMPTY).any()
    else:  # A spreadsheet pads such a header at its end.
        short = 2 * (beyond == NUMBER).sum() > len(rows) and not matches(header[:1], ID_HEADING)[0]
    if short and header[0]:
        header, width = np.insert(header, 0, ""), width + 1
    return header[: max(length, width)]
