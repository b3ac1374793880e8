"""Opening a file as a table, by the kind of its container."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import pandas as pd
from pandas.io.common import get_handle

from shrinkda._names.text import listing, locate
from shrinkda.files.cells import NUMBER, TEXT, TextCells, tidy
from shrinkda.files.errors import extra, library
from shrinkda.files.header import find_sheet_header, table_below
from shrinkda.files.request import Request
from shrinkda.files.sections import Section, find_section
from shrinkda.files.table import FrameTable, Table
from shrinkda.files.workbooks import is_workbook, worksheets

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_FRAMES = (".parquet", ".pq", ".rds")
_UNSUPPORTED = {
    ".gctx": "GCTX (HDF5) is not supported. Convert it to GCT, as with cmapPy's gctx2gct.",
    ".loom": "loom (HDF5) is not supported. Convert it to h5ad.",
    ".rda": "R workspaces are not supported. Save the matrix alone, with saveRDS.",
    ".rdata": "R workspaces are not supported. Save the matrix alone, with saveRDS.",
    ".cel": "it holds raw intensities. Summarise them by gene first, as with RMA.",
    ".idat": "it holds raw intensities. Export a table from GenomeStudio or minfi.",
}


def suffix(path: Path) -> str:
    """The extension that gives the format, under any for compression."""
    return Path(re.sub(r"\.(gz|bz2|xz|zip|zst)$", "", path.name.lower())).suffix


def open_matrix(path: Path, request: Request) -> Section:
    """Open a table of measurements."""
    if suffix(path) in _FRAMES:
        return Section(_open_frame(path))
    if suffix(path) in _WORKBOOKS and is_workbook(path):
        sheets = worksheets(path, request.worksheet)
        numeric = [
            k for k, c in sheets.items() if (c.kind == NUMBER).sum() > (c.kind == TEXT).sum()
        ]
        cells = _only(sheets, numeric, "Set sheet to the one with the measurements.")
    else:
        with open_text(path, request.encoding) as file:
            cells = TextCells(file, path.stat().st_size, request.sep)
    return find_section(cells, request)


def open_sheet(path: Path, label: str | None, encoding: str) -> Table:
    """Open a sample sheet."""
    if suffix(path) in _FRAMES:
        return _open_frame(path)
    if suffix(path) in _WORKBOOKS and is_workbook(path):
        sheets = worksheets(path, None)
        labelled = [k for k, c in sheets.items() if len(locate(tidy(c.flat), label or "\n"))]
        wordy = [k for k, c in sheets.items() if (c.kind == NUMBER).sum() < (c.kind == TEXT).sum()]
        cells = _only(sheets, labelled or wordy, "Exactly one must have the label's column.")
    else:
        with open_text(path, encoding) as file:
            cells = TextCells(file, path.stat().st_size)
    return table_below(cells, find_sheet_header(cells, label), titles=False)


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """A text file, which may be compressed."""
    if suffix(path) in _UNSUPPORTED:
        raise ValueError(_UNSUPPORTED[suffix(path)])
    with (
        get_handle(path.absolute(), "rb", compression="infer", is_text=False) as binary,
        io.TextIOWrapper(binary.handle, encoding) as file,
    ):
        yield file


def _open_frame(path: Path) -> FrameTable:
    with library():
        return FrameTable(_read_rds(path) if suffix(path) == ".rds" else pd.read_parquet(path))


def _read_rds(path: Path) -> pd.DataFrame:
    with warnings.catch_warnings(action="ignore"):  # It warns of each class that it does not know.
        found = extra("rdata").read_rds(path, default_encoding="utf-8")
    if isinstance(found, pd.DataFrame):
        return found
    if getattr(found, "ndim", 0) != 2:
        raise ValueError(
            "it holds no matrix or data frame. Save one with saveRDS, as in "
            "saveRDS(as.matrix(assay(x)), file)."
        )
    if len(getattr(found, "coords", ())) < 2:
        raise ValueError("its matrix lacks row or column names. Give it dimnames.")
    return found.to_pandas().rename_axis(index=None, columns=None)


def _only(sheets: dict[str, TextCells], suitable: list[str], advice: str) -> TextCells:
    if not sheets:
        raise ValueError("it is empty.")
    names = suitable or list(sheets)
    if len(names) > 1:
        raise ValueError(f"it has several worksheets: {listing(names)}. {advice}")
    return sheets[names[0]]
