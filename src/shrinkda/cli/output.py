"""Writing results: never over an input, over earlier results only if asked, and all or nothing."""

import contextlib
import csv
import os
import re
import shutil
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

# What a spreadsheet would run. A lone sign or a signed number is not a formula.
FORMULA = re.compile(r"(?![+-][0-9.]*\Z)(?=['\s]*[=+\-@])")
SHEET_ROWS = 2**20


def check(folder: Path, names: Sequence[str], options: Namespace) -> None:
    """Refuse now what could not be written after the work."""
    named = (getattr(options, name, None) for name in ("signature", "gene_map"))
    inputs = [
        path for path in (*options.matrix, *options.samples, *named) if path and path.exists()
    ]
    for path in (folder / name for name in names):
        if not os.path.lexists(path):
            continue
        if not path.is_file():
            raise ValueError(f"{path} exists and is not a file.")
        if any(place.samefile(given) for place in (path, path.parent) for given in inputs):
            raise ValueError(f"{path} is an input of this run. Choose another --output.")
        if not options.force:
            raise ValueError(f"{path} exists. Choose another --output, or replace it with --force.")
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise ValueError(f"{nearest} is not a folder that can be written to.")


@contextlib.contextmanager
def staged(folder: Path, names: Sequence[str], options: Namespace) -> Iterator[Path]:
    """A scratch folder whose files replace `names` in `folder` once all of them are written."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".shrinkda-", dir=folder) as scratch:
        yield Path(scratch)
        check(folder, names, options)  # another run may have finished meanwhile
        for name in names:
            new, old = Path(scratch, name), folder / name
            if not new.exists():
                old.unlink(missing_ok=True)  # it would describe the earlier run
                continue
            if old.exists():
                shutil.copymode(old, new)
            new.replace(old)


def write_table(table: pd.DataFrame, target: Path | TextIO) -> None:
    """Write a workbook, or else quoted text, in which no name can act as a formula."""
    table = table.reset_index()
    suffix = target.suffix.lower() if isinstance(target, Path) else ""
    if suffix == ".xlsx":
        return _write_workbook(table, target)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map(_defuse)
    for name in table.select_dtypes("bool"):  # the spelling that R and pandas both read
        table[name] = table[name].map({True: "TRUE", False: "FALSE"})
    table.rename(columns=_defuse).to_csv(
        target,
        sep="\t" if suffix in (".tsv", ".txt") else ",",
        index=False,
        quoting=csv.QUOTE_NONNUMERIC,
        lineterminator="\n",
    )


def _defuse(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def _write_workbook(table: pd.DataFrame, path: Any) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(table) >= SHEET_ROWS:
        raise ValueError(f"{len(table):,} rows do not fit in a worksheet. Write a CSV file.")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("shrinkda")

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
        text.data_type, text.number_format = "s", "@"
        return text

    sheet.append([cell(name) for name in table.columns])
    for row in table.itertuples(index=False, name=None):
        sheet.append([cell(value) for value in row])
    book.save(path)
