"""Opening each format."""

import csv
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, TextIO
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from pandas.io.common import get_handle

from shrinkda._names.text import listing, locate
from shrinkda.files._cells import NUMBER, TEXT, Cells, tidy
from shrinkda.files._table import FrameTable, Table, TextTable, find_header


@dataclass
class Source:
    """A table, and what its format says about it."""

    table: Table
    genes: str | None = None  # "rows" or "columns"
    about_genes: int = 0  # columns after the first that describe genes
    about_samples: int = 0  # rows below the header that describe samples


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before what went wrong with it."""
    try:
        yield
    except UnicodeError as error:
        raise ValueError(
            f"{path.name}: it is not {getattr(error, 'encoding', 'such')} text. Save it as UTF-8, "
            "or set encoding, such as to 'cp1252' or 'utf-16'."
        ) from None
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from None
    except (EOFError, BadZipFile, zlib.error, lzma.LZMAError, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise ValueError(f"{path.name}: it is damaged or cut short ({error}).") from None


def suffix(path: Path) -> str:
    """The extension that gives the format, under any for compression."""
    return Path(re.sub(r"\.(gz|bz2|xz|zip|zst)$", "", path.name.lower())).suffix


def open_matrix(path: Path, *, sep: str | None, encoding: str, sheet: str | None) -> Source:
    """Open any format but h5ad as a table of measurements."""
    if suffix(path) in (".parquet", ".pq"):
        return Source(FrameTable(pd.read_parquet(path)))
    if suffix(path) in (".xlsx", ".xlsm"):
        sheets = _worksheets(path, sheet)
        numeric = [
            k for k, c in sheets.items() if (c.kind == NUMBER).sum() > (c.kind == TEXT).sum()
        ]
        cells = _only(sheets, numeric, "Set sheet to the one with the measurements.")
    else:
        with _text(path, encoding) as file:
            cells = Cells(file, sep)
    if cells.first(0) in ("#1.2", "#1.3"):
        return _gct(cells)
    top = np.flatnonzero(cells.filled)[:10]
    if any(cells.first(i).lower().startswith(("!series_", "!sample_")) for i in top):
        return _geo(cells)
    return Source(TextTable(cells, find_header(cells)))


def open_sheet(path: Path, label: str | None, encoding: str) -> Table:
    """Open a sample sheet."""
    if suffix(path) in (".parquet", ".pq"):
        return FrameTable(pd.read_parquet(path))
    if suffix(path) in (".xlsx", ".xlsm"):
        sheets = _worksheets(path, None)
        labelled = [k for k, c in sheets.items() if len(locate(tidy(c.flat), label or "\n"))]
        cells = _only(sheets, labelled, "Exactly one must have the label's column.")
    else:
        with _text(path, encoding) as file:
            cells = Cells(file)
    return TextTable(cells, find_header(cells, label))


def open_cls(path: Path, encoding: str) -> np.ndarray:
    """The labels of a categorical CLS file, which follow the matrix's order."""
    with _text(path, encoding) as file:
        lines = [line.split() for line in file if line.strip()]
    if len(lines) < 3 or not lines[0][0].isdigit() or not lines[1][0].startswith("#"):
        raise ValueError("expected a CLS file's three lines: counts, '#' and names, and labels.")
    names = " ".join(lines[1])[1:].split()
    labels = [label for line in lines[2:] for label in line]
    if len(labels) != int(lines[0][0]):
        raise ValueError(f"it announces {lines[0][0]} samples but has {len(labels)} labels.")
    codes = list(dict.fromkeys(labels))
    if set(codes) <= set(names):
        return np.array(labels, object)
    if len(codes) != len(names):
        raise ValueError(f"it names {len(names)} classes but uses {len(codes)} labels.")
    if all(code.isdigit() for code in codes) and codes != sorted(codes, key=int):
        raise ValueError(
            f"its labels first appear in the order {listing(codes)}, and programs disagree on "
            f"whether that order or the number says which is {names[0]!r}. Write the class "
            "names in place of the numbers."
        )
    return np.array(names, object)[[codes.index(label) for label in labels]]


def open_h5ad(path: Path) -> Any:
    """An AnnData object that has an ``X``."""
    data = _extra("anndata").read_h5ad(path)
    if data.X is None:
        raise ValueError("it has no X matrix.")
    return data


@contextmanager
def _text(path: Path, encoding: str) -> Iterator[TextIO]:
    if suffix(path) in (".xls", ".ods", ".rds", ".rda", ".rdata", ".h5", ".mtx"):
        raise ValueError(f"{suffix(path)} files are not supported; save it as CSV or xlsx.")
    with (
        get_handle(path.absolute(), "rb", compression="infer", is_text=False) as binary,
        io.TextIOWrapper(binary.handle, encoding) as file,
    ):
        yield file


def _extra(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise ImportError(f"This file needs {name}: pip install 'shrinkda[files]'") from error


def _worksheets(path: Path, wanted: str | None) -> dict[str, Cells]:
    """A workbook's worksheets that hold something, or the wanted one."""
    sheets = {}
    with closing(_extra("openpyxl").load_workbook(path, read_only=True, data_only=True)) as book:
        if wanted not in (None, *book.sheetnames):
            raise ValueError(f"it has no worksheet {wanted!r}, only {listing(book.sheetnames)}.")
        for sheet in book.worksheets if wanted is None else [book[wanted]]:
            sheet.reset_dimensions()  # some programs record too small a size
            rows = list(sheet.values)
            width, text = max(map(len, rows), default=0), io.StringIO(newline=None)
            padded = ((*row, *[None] * (width - len(row))) for row in rows)
            csv.writer(text, lineterminator="\n").writerows(padded)
            if rows:
                text.seek(0)
                sheets[sheet.title] = Cells(text, ",")
    return {name: cells for name, cells in sheets.items() if cells.filled.any()}


def _only(sheets: dict[str, Cells], suitable: list[str], advice: str) -> Cells:
    if not sheets:
        raise ValueError("it is empty.")
    names = suitable or list(sheets)
    if len(names) > 1:
        raise ValueError(f"it has several worksheets: {listing(names)}. {advice}")
    return sheets[names[0]]


def _gct(cells: Cells) -> Source:
    rows = np.flatnonzero(cells.filled)
    sizes = " ".join(cells.row(rows[1])).split() if len(rows) > 2 else []
    if len(sizes) not in (2, 4) or not all(size.isdigit() for size in sizes):
        raise ValueError("a GCT file needs its sizes on the second line, and then a table.")
    n_genes, n_samples, about_genes, about_samples = map(int, [*sizes, "1", "0"][:4])
    table = TextTable(cells, rows[2])
    found = (len(table.kind) - about_samples, np.sum(table.header[1 + about_genes :] != ""))
    if found != (n_genes, n_samples):
        raise ValueError(
            f"it announces {n_genes} genes and {n_samples} samples but holds {found[0]} and "
            f"{found[1]}."
        )
    table.above = {}
    return Source(table, "rows", about_genes, about_samples)


def _geo(cells: Cells) -> Source:
    rows = np.flatnonzero(cells.filled)
    lone = {cells.first(i): i for i in rows[cells.filled[rows] == 1]}
    if not {"!series_matrix_table_begin", "!series_matrix_table_end"} <= lone.keys():
        raise ValueError("the series matrix is cut short: its table does not begin and end.")
    top, stop = rows[rows > lone["!series_matrix_table_begin"]][0], lone["!series_matrix_table_end"]
    if np.sum((rows > top) & (rows < stop)) == 0:
        raise ValueError("the series matrix has no values; see the series' supplementary files.")
    table = TextTable(cells, top, stop)

    width, above = len(table.header), table.above
    above.clear()
    for i in rows[(rows < top) & (cells.length[rows] >= width)]:
        line = cells.row(i)[:width]
        if line[0].startswith("!Sample_"):
            above.setdefault(line[0].removeprefix("!Sample_"), line)
        if line[0].startswith("!Sample_characteristics"):
            # Cells read "key: value". A sample that lacks a key has its later ones moved up a row.
            pairs = pd.Series(line).str.extract(r"^([^:]+?)\s*:\s*(.*)$")
            for key, values in pairs.groupby(0, sort=False)[1]:
                above.setdefault(key, np.full(width, "", object))[values.index] = values
    return Source(table, "rows")
