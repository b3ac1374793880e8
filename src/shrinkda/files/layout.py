"""Which column names a table's rows, and whether those are the genes or the samples."""

from collections.abc import Iterator
from functools import partial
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


def find_row_names(
    table: Table, ids: np.ndarray, request: Request
) -> tuple[int | None, np.ndarray]:
    """The column that names the rows, if any, and those names. A format marks its own in `ids`."""
    header, n = table.header, len(table.kind)
    is_text, is_headed = wordy(table.kind, 0), matches(header, headings.ID_HEADING) | ids
    candidates = is_text | is_headed
    candidates[np.argmax((table.kind != EMPTY).any(axis=0))] = True
    candidates &= ~among(header, np.r_[request.known_genes, request.ignore]) | ids
    if request.label is not None:
        candidates[locate(header, request.label)] = False
    order = np.argsort(~is_headed[candidates], kind="stable")
    columns = {int(j): table.column(j) for j in np.sort(np.flatnonzero(candidates)[order][:12])}

    unnamed = matches(header, headings.ROW_NUMBER_HEADING) & ~is_text
    n_distinct = {j: len(pd.unique(names[names != ""])) for j, names in columns.items()}

    def could_be_ids(j: int) -> bool | np.bool_:
        if is_headed[j] or header[j] == "":
            return n_distinct[j] > 0
        if is_text[j]:
            return 2 * n_distinct[j] > n and not matches([header[j]], headings.ABOUT_SAMPLES)[0]
        numbers = columns[j][table.kind[:, j] == NUMBER]
        return 2 * len(numbers) < n or (2 * n_distinct[j] > n and matches(numbers, r"\d+").all())

    columns = {j: names for j, names in columns.items() if could_be_ids(j)}
    if not columns:
        return None, np.arange(1, n + 1).astype(str).astype(object)
    prose = {j: matches([header[j]], headings.PROSE)[0] for j in columns}
    # Names that the header holds more of say nothing about the rows.
    sides = [*columns.values(), header]
    gene_hits, sample_hits = (
        dict(zip(columns, hits * (hits >= hits[-1]), strict=False))
        for hits in (request.gene_hits(sides), request.sample_hits(sides))
    )
    has_names = any(
        2 * n_distinct[j] > n and (is_headed[j] or n > 3) and not (unnamed[j] or prose[j])
        for j in columns
    )

    def merit(j: int) -> tuple[Any, ...]:
        # Row numbers never beat a column of names, though a sheet may know samples by number.
        vouched = sample_hits[j] > n / 2 and not is_counter(columns[j])
        row_numbers = unnamed[j] and has_names and not vouched
        repeats_samples = n_distinct[j] < n and matches([header[j]], headings.SAMPLE_HEADING)[0]
        return (
            not row_numbers,
            gene_hits[j] + sample_hits[j],
            ids[j],
            is_headed[j] or header[j] == "" or TEXT in table.kind[:, j],
            2 * n_distinct[j] > n,
            not (prose[j] or repeats_samples),
        )

    best = max(columns, key=merit)
    if not any(merit(best)[1:4]):
        _refuse_if_counts(table, best)
    return best, columns[best]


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

    def share(test: Any) -> np.ndarray:
        return np.array([test(side[:2000]).mean() for side in sides])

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
        genes, samples = (partial(matches, pattern=p) for p in (headings.GENE, headings.SAMPLE))
        yield "by the names", share(genes) + share(samples)[::-1]
        yield "by the columns asked for", [request.columns_among(columns), 0]
        if not (table.sep == "\t" and matches([corner], XENA_CORNER)[0]):
            patterns = (headings.GENE_HEADING, headings.SAMPLE_HEADING)
            yield "by the first heading", [matches([corner], pattern)[0] for pattern in patterns]
        yield "by the annotation", count(headings.ABOUT_GENES)[::-1] + count(headings.ABOUT_SAMPLES)
        n, p = len(rows), len(columns)
        yield "by the shape", [n >= max(1000, 10 * p), p >= max(1000, 10 * n)]
        human = share(lambda side: pd.notna(current_ids(side)) & matches(side, r"\D.{2,}"))
        yield "by the human genes", human * (human >= 0.5)

    for reason, (in_rows, in_columns) in evidence():
        if max(in_rows, in_columns) > 2 * min(in_rows, in_columns):
            return ("rows" if in_rows > in_columns else "columns"), reason
    raise ValueError(
        f"cannot tell whether the genes are its rows ({listing(rows, 3)}) or its columns "
        f"({listing(columns, 3)}). Set genes to 'rows' or 'columns'."
    )
