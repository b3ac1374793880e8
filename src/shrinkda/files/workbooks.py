"""Worksheets of xlsx, xls and ods files as cells. Memory follows the cells that hold something."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

from shrinkda._names.text import listing
from shrinkda.files.cells import TextCells
from shrinkda.files.errors import extra, library

MAX_EMPTY = 2**22  # cells between a worksheet's values, besides twenty for each value
MAX_PACKING = 200  # how many times its size a workbook of over 32 MB may unpack to

Worksheets = Iterator[tuple[str, Iterable[Sequence[Any]]]]


def is_workbook(path: Path) -> bool:
    """Whether it is one in fact. Many programs give tab-separated text the name .xls."""
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def worksheets(path: Path, wanted: str | None) -> dict[str, TextCells]:
    """A workbook's worksheets that hold something, or the wanted one."""
    texts, names = {}, []
    with library():
        for name, rows in _open(path):
            names.append(name)
            if wanted in (None, name):
                texts[name] = _as_csv(rows)
    if wanted not in (None, *names):
        raise ValueError(f"it has no worksheet {wanted!r}, only {listing(names)}.")
    return {
        k: TextCells(io.StringIO(text, None), len(text), ",") for k, text in texts.items() if text
    }


def _open(path: Path) -> Worksheets:
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            return _xls(path)
    with ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > max(2**25, MAX_PACKING * path.stat().st_size):
            raise ValueError(f"it unpacks to over {MAX_PACKING} times its size.")
        if "content.xml" not in archive.namelist():
            return _xlsx(path)
        with archive.open("content.xml") as content:
            _check_ods(content)
    return _ods(path)


def _xlsx(path: Path) -> Worksheets:
    load = extra("openpyxl").load_workbook
    with path.open("rb") as file, closing(load(file, read_only=True, data_only=True)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs record a wrong size.
            yield sheet.title, sheet.values


def _xls(path: Path) -> Worksheets:
    xlrd = extra("xlrd")

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value

    with xlrd.open_workbook(path, io.StringIO(), ragged_rows=True) as book:
        for sheet in book.sheets():
            yield sheet.name, ([value(cell) for cell in row] for row in sheet.get_rows())


def _ods(path: Path) -> Worksheets:
    with path.open("rb") as file:
        book = extra("python_calamine").CalamineWorkbook.from_filelike(file)
    for name in book.sheet_names:
        yield name, book.get_sheet_by_name(name, load_merged_cells=False).to_python()


def _check_ods(content: IO[bytes]) -> None:
    """Refuse distant values, since the library fills the whole rectangle between them."""
    space = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
    row = column = height = width = n_values = 0
    for _, element in iterparse(content):
        tag = element.tag.removeprefix(space)
        if tag in ("table-cell", "covered-table-cell"):
            column += int(element.get(f"{space}number-columns-repeated", 1))
            if len(element) or any("value" in key for key in element.attrib):
                width, height, n_values = max(width, column), -1, n_values + 1
        elif tag == "table-row":
            row, column = row + int(element.get(f"{space}number-rows-repeated", 1)), 0
            height = row if height < 0 else height
            element.clear()
        elif tag == "table":
            _check_spread(height * width, n_values)
            row = height = width = n_values = 0


def _as_csv(rows: Iterable[Sequence[Any]]) -> str:
    """The rows as comma-separated text, less the columns that hold nothing."""
    filled, n_cells, n_values = {}, 0, 0
    for i, row in enumerate(rows):
        n_cells += len(row)
        if row.count(None) < len(row):
            values = {j: _text(v) for j, v in enumerate(row) if v is not None and v != ""}
            filled[i], n_values = values, n_values + len(values)
        _check_spread(n_cells // 16 + i, n_values)  # Cells that are only passed over cost little.
    columns = sorted(set().union(*filled.values()))
    _check_spread(len(filled) * len(columns), n_values)

    text, last = io.StringIO(), -1
    writer = csv.writer(text, lineterminator="\n")
    for i, values in filled.items():
        text.write("\n" * (i - last - 1))  # Messages give the row's number.
        writer.writerow([values.get(j, "") for j in columns])
        last = i
    return (
        text.getvalue() if any(v.strip() for row in filled.values() for v in row.values()) else ""
    )


def _text(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _check_spread(n_cells: int, n_values: int) -> None:
    if n_cells > MAX_EMPTY + 20 * n_values:
        raise ValueError(
            f"a worksheet has over {MAX_EMPTY:,} empty cells between its few values. Delete the "
            "cells far from the table, or save it as CSV."
        )
