"""Which column names a table's rows, and whether those are the genes or the samples."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from shrinkda._names import headings, is_counter
from shrinkda._names.human import current_ids
from shrinkda._names.text import among, listing, locate, matches
from shrinkda.files.cells import EMPTY, NUMBER, TEXT
from shrinkda.files.outputs import XENA_CORNER
from shrinkda.files.request import Request
from shrinkda.files.table import Table, wordy


class Column:
    """A column that might name the rows."""

    def __init__(self, table: Table, j: int, is_text: bool, marked: bool) -> None:
        self.j, self.heading, self.names = j, table.header[j], table.column(j)
        self.is_text, self.marked = is_text, marked  # A format marks its own column of IDs.
        self.is_number = table.kind[:, j] == NUMBER
        n_distinct = len(pd.unique(self.names[self.names != ""]))
        self.varied, self.unique = 2 * n_distinct > len(self.names), n_distinct == len(self.names)
        self.headed = marked or self.headed_as(headings.ID_HEADING)

    def headed_as(self, pattern: str) -> bool:
        return bool(matches([self.heading], pattern)[0])

    def could_be_ids(self) -> bool:
        if self.headed or self.heading == "":
            return any(self.names)
        if self.is_text:
            return self.varied and not self.headed_as(headings.ABOUT_SAMPLES)
        whole = matches(self.names[self.is_number], r"\d+").all()
        return bool(self.is_number.mean() < 0.5 or (self.varied and whole))

    def numbers_rows(self) -> bool:
        """Whether it holds numbers under no real heading, or counts the rows under any."""
        if self.is_text or self.marked:
            return False
        counts_up = len(self.names) > 2 and is_counter(self.names)
        return self.headed_as(headings.ROW_NUMBER_HEADING) or (
            counts_up and not self.headed_as(headings.SAMPLE_HEADING)
        )

    def holds_names(self) -> bool:
        telling = self.headed or len(self.names) > 1
        return (
            self.varied and telling and not (self.numbers_rows() or self.headed_as(headings.PROSE))
        )

    def second_best(self) -> bool:
        """Whether it holds descriptions, or patients who gave several samples."""
        if self.headed_as(headings.SAMPLE_HEADING):
            return not self.unique
        spaced = (
            not self.headed and self.heading and matches(self.names[:100], ".* .*").mean() > 0.5
        )
        return bool(spaced) or self.headed_as(headings.PROSE)


def find_row_names(
    table: Table, marked: np.ndarray, request: Request
) -> tuple[int | None, np.ndarray]:
    """The column that names the rows, if any, and those names."""
    columns = _candidates(table, marked, request)
    if not columns:
        return None, np.arange(1, len(table.kind) + 1).astype(str).astype(object)
    # Names that the header holds more of say nothing about the rows.
    sides = [*(column.names for column in columns), table.header]
    gene_hits, sample_hits = (
        hits * (hits >= hits[-1]) for hits in (request.gene_hits(sides), request.sample_hits(sides))
    )
    has_names = any(column.holds_names() for column in columns)

    def merit(k: int) -> tuple[Any, ...]:
        """Earlier tests outweigh later ones."""
        column = columns[k]
        # Row numbers never beat a column of names, though a sheet may know samples by number.
        vouched = sample_hits[k] > len(column.names) / 2
        vouched &= column.headed or not is_counter(column.names)
        return (
            vouched or not (has_names and column.numbers_rows()),
            gene_hits[k] + sample_hits[k],
            column.marked,
            column.headed or column.heading == "" or TEXT in table.kind[:, column.j],
            column.varied,
            not column.second_best(),
        )

    best = max(range(len(columns)), key=merit)
    if not any(merit(best)[1:4]):
        _refuse_if_counts(table, columns[best].j)
    return columns[best].j, columns[best].names


def _candidates(table: Table, marked: np.ndarray, request: Request) -> list[Column]:
    """The first column, and a few with text or a heading for IDs, that the caller left free."""
    header, is_text = table.header, wordy(table.kind, 0)
    headed = matches(header, headings.ID_HEADING) | marked
    chosen = is_text | headed
    chosen[np.argmax((table.kind != EMPTY).any(axis=0))] = True
    chosen &= ~among(header, np.r_[request.known_genes, request.ignore]) | marked
    if request.label is not None:
        chosen[locate(header, request.label)] = False
    few = np.flatnonzero(chosen)[np.argsort(~headed[chosen], kind="stable")][:12]
    columns = [Column(table, j, is_text[j], marked[j]) for j in sorted(few.tolist())]
    return [column for column in columns if column.could_be_ids()]


def _refuse_if_counts(table: Table, j: int) -> None:
    """Whole numbers under an unknown heading are IDs beside decimals, but beside counts?"""
    ids, others = table.column(j), table.row(0)[table.kind[0] == NUMBER]
    rising = len(ids) > 5 and (np.diff(pd.to_numeric(ids, errors="coerce")) > 0).all()
    if matches(others, r"\d+").all() and not (rising or matches(ids, r"0\d+").any()):
        raise ValueError(
            f"its first column, {table.header[j]!r}, could hold IDs or measurements. "
            "Name it 'id', or put a column of IDs before it."
        )


def find_orientation(
    table: Table, id_column: int | None, rows: np.ndarray, request: Request
) -> tuple[str, str]:
    """Where the genes are and how we know, from the strongest evidence that is one-sided."""
    columns = np.delete(table.header, [] if id_column is None else id_column)
    columns = columns[columns != ""]
    corner = "" if id_column is None else table.header[id_column]
    sides = [rows, columns]
    if not len(columns):
        raise ValueError("it has no rows and columns of numbers.")

    def count(pattern: str) -> np.ndarray:
        return np.array([matches(side, pattern).sum() for side in sides])

    def share(pattern: str) -> np.ndarray:
        return np.array([matches(side[:2000], pattern).mean() for side in sides])

    def evidence() -> Iterator[tuple[str, Any]]:
        """Pairs of a reason and weights for genes being in (rows, columns)."""
        yield "by the known genes", request.gene_hits(sides) * [id_column is not None, 1]
        yield "by the sample sheet", request.sample_hits(sides)[::-1]
        if request.label is not None:
            above = np.array([field.name for field in table.above], object)
            yield (
                "by the label",
                [len(locate(s, request.label)) for s in (np.r_[rows, above], columns)],
            )
        yield "by the names", share(headings.GENE) + share(headings.SAMPLE)[::-1]
        yield "by the columns asked for", [request.columns_among(columns), 0]
        if xena := matches([corner], XENA_CORNER)[0]:
            yield "by the human genes", _human_share(sides)
        if not (xena and table.sep == "\t"):
            patterns = (headings.GENE_HEADING, headings.SAMPLE_HEADING)
            yield "by the first heading", [matches([corner], pattern)[0] for pattern in patterns]
        yield "by the annotation", count(headings.ABOUT_GENES)[::-1] + count(headings.ABOUT_SAMPLES)
        n, p = len(rows), len(columns)
        yield "by the shape", [n >= max(1000, 10 * p), p >= max(1000, 10 * n)]
        yield "by the human genes", _human_share(sides)

    for reason, (in_rows, in_columns) in evidence():
        if max(in_rows, in_columns) > 2 * min(in_rows, in_columns):
            return ("rows" if in_rows > in_columns else "columns"), reason
    raise ValueError(
        f"cannot tell whether the genes are its rows ({listing(rows, 3)}) or its columns "
        f"({listing(columns, 3)}). Set genes to 'rows' or 'columns'."
    )


def _human_share(sides: list[np.ndarray]) -> list[float]:
    """The share of each side's names that are human genes, if that is most of them."""
    firsts = [side[:2000] for side in sides]
    shares = [
        (pd.notna(current_ids(names)) & matches(names, r"\D.{2,}")).mean() for names in firsts
    ]
    return [share if share >= 0.5 else 0 for share in shares]
