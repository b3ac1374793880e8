"""Which way a table lies, and which of its rows and columns are measurements."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from shrinkda._names import headings as names
from shrinkda._names.text import among, listing, locate, matches
from shrinkda.files._cells import EMPTY, NUMBER, TEXT
from shrinkda.files._formats import Source
from shrinkda.files._table import Table


@dataclass
class Hints:
    """What the caller knows."""

    label: str | None
    fields: list[str]  # the rows or columns asked for: the label and the groups
    ignore: list[str]
    genes: np.ndarray
    samples: np.ndarray


@dataclass
class Matrix:
    """Measurements, samples × genes, and readers of the text that describes the samples."""

    values: Any  # an array or a sparse matrix
    samples: np.ndarray
    genes: np.ndarray
    fields: dict[str, Callable[[], np.ndarray]]
    layout: str
    notes: list[str] = field(default_factory=list)


def to_matrix(source: Source, hints: Hints, genes: str | None, decimal: str | None) -> Matrix:
    """Find the table's layout and convert its measurements."""
    table = source.table
    is_text, is_number = table.kind == TEXT, table.kind == NUMBER
    _require_header(table, hints)
    id_column, row_names = _row_names(table, _wordy(is_text, is_number, 0), hints)
    line_names = [row_names, table.header]  # all pairs are (rows, columns)
    keep = [np.ones(len(row_names), bool), np.arange(len(table.header)) != id_column]
    keep[1] &= (table.header != "") | (table.kind != EMPTY).any(axis=0)
    keep[1][: id_column or 0] &= ~matches(
        table.header[: id_column or 0], names.NO_HEADING
    )  # row numbers
    lines = [mask.copy() for mask in keep]

    reason = "as asked" if genes else "by its format"
    genes = genes or source.genes
    if genes is None:
        corner = "" if id_column is None else table.header[id_column]
        genes, reason = _orientation(row_names, table.header[keep[1]], corner, table, hints)
    g, s = (0, 1) if genes == "rows" else (1, 0)
    if g == 0 and id_column is None:
        raise ValueError("found no column of gene names. Head that column 'gene'.")

    # Leave out what the format, the caller or a name says is no measurement.
    keep[0][: source.about_samples] = keep[1][1 : 1 + source.about_genes] = False
    known = [among(line_names[0], hints.genes), among(line_names[1], hints.genes)]
    known[s] = among(line_names[s], hints.samples)
    for axis, pattern in ((g, names.ABOUT_SAMPLES), (s, names.ABOUT_GENES)):
        keep[axis] &= known[axis] | ~matches(line_names[axis], f"{pattern}|{names.SUMMARY}")
        keep[axis] &= ~among(line_names[axis], hints.ignore)
    for name in hints.fields:
        keep[g][locate(line_names[g], name)] = False
    # Then leave out text. Among one or two values, a word in mid-table is a fault instead.
    for axis in (1, 0):
        other = np.expand_dims(keep[1 - axis], axis)
        text = is_text & other
        wordy = _wordy(text, is_number & other, 1 - axis) & ~known[axis]
        numeric = np.flatnonzero(keep[axis] & ~wordy)
        if not len(numeric):
            raise ValueError("it has no rows and columns of numbers.")
        inside = slice(numeric[0], numeric[-1])
        wordy[inside] &= text.sum(axis=1 - axis)[inside] > 2
        keep[axis] &= ~wordy
    keep[g] &= line_names[g] != ""
    if not keep[g].any():
        raise ValueError("its genes have no names.")

    values = table.numbers(keep[0], keep[1], decimal)
    faulty = ~np.isfinite(values)
    if faulty.any():
        faulty &= (is_text | is_number)[keep[0]].compress(keep[1], axis=1)
    if faulty.any():
        place = divmod(int(faulty.argmax()), faulty.shape[1])
        i, j = (int(np.flatnonzero(mask)[k]) for mask, k in zip(keep, place, strict=True))
        raise ValueError(
            f"row {row_names[i]!r}, column {table.header[j]!r} holds {table.row(i)[j][:40]!r}, "
            f"which is not a finite number written like the others ({faulty.sum()} in all). "
            "Correct it, or write NA for a missing value."
        )

    def along_samples(read: Callable[..., np.ndarray], *where: object) -> np.ndarray:
        return read(*where)[keep[s]]

    left_out = [np.flatnonzero(lines[axis] & ~keep[axis]) for axis in (0, 1)]
    fields: dict[str, Callable[[], np.ndarray]] = {}
    if g == 0:
        fields = {name: partial(along_samples, table.above.get, name) for name in table.above}
    for k in left_out[g][::-1]:
        fields[line_names[g][k]] = partial(along_samples, (table.row, table.column)[g], k)
    if s == 0 and id_column is not None:
        fields.setdefault(table.header[id_column], partial(along_samples, table.column, id_column))
    notes = [
        f"Left out as not measurements, {word}: {listing(line_names[axis][left_out[axis]], 10)}."
        for axis, word in enumerate(("rows", "columns"))
        if len(left_out[axis])
    ]
    if table.above and source.genes is None:
        notes.append(f"Left out above the header: {listing(table.above)}.")
    if id_column is None:
        notes.append("No column names the rows, so they are numbered from 1.")
    samples, gene_names = line_names[s][keep[s]], line_names[g][keep[g]]
    layout = f"genes in {genes}, {reason}"
    return Matrix(values.T if g == 0 else values, samples, gene_names, fields, layout, notes)


def _wordy(is_text: np.ndarray, is_number: np.ndarray, axis: int) -> np.ndarray:
    """The lines that hold text, with at most a few numbers among it."""
    return np.count_nonzero(is_text, axis=axis) > 4 * np.count_nonzero(is_number, axis=axis)


def _require_header(table: Table, hints: Hints) -> None:
    """Refuse a first row that is more likely data than numeric IDs."""
    corner, rest = table.header[:1], table.header[1:][table.header[1:] != ""][:1000]
    if not len(rest) or not matches(rest, r"[-+\d.,e]*\d|NA").all():
        return
    headed = matches(corner, f"|{names.ID_HEADING}")[0] or corner[0] in hints.fields
    recognised = 2 * among(rest, np.r_[hints.samples, hints.genes]).sum() > len(rest)
    if among(corner, hints.genes)[0] or not (headed or recognised):
        raise ValueError(
            f"its first row ({listing(table.header, 3)}) looks like data. Add a header, or if "
            "these numbers are IDs, name the first column 'id'."
        )


def _row_names(table: Table, wordy: np.ndarray, hints: Hints) -> tuple[int | None, np.ndarray]:
    """The column that names the rows, if any, and those names."""
    headed = matches(table.header, names.ID_HEADING)
    candidates = wordy | headed
    candidates[np.argmax((table.kind != EMPTY).any(axis=0))] = True
    usable = candidates & ~among(table.header, hints.genes)
    if hints.label is not None:
        usable[locate(table.header, hints.label)] = False
    columns = {int(j): table.column(j) for j in np.flatnonzero(usable)[:8]}
    n = len(table.kind)
    numbered = np.arange(1, n + 1).astype(str).astype(object)
    wanted = np.r_[hints.genes, hints.samples]

    def merit(j: int) -> tuple[bool, float, bool, bool]:
        ids, heading = columns[j], table.header[j]
        counts_up = (ids == numbered).all() or (ids[0] == "0" and (ids[1:] == numbered[:-1]).all())
        counter = counts_up and matches([heading], names.NO_HEADING)[0]
        distinct = 2 * len(pd.unique(ids)) > n
        if wordy[j]:
            is_class = matches([heading], names.ABOUT_SAMPLES)[0] and not headed[j]
            possible = headed[j] or heading == "" or (distinct and not is_class)
        else:
            numbers = ids[table.kind[:, j] == NUMBER]
            whole = distinct and matches(numbers, r"\d+").all()
            possible = headed[j] or heading == "" or whole or 2 * len(numbers) < n
        hits = among(pd.unique(ids), wanted).sum()
        vouched = headed[j] or heading == "" or TEXT in table.kind[:, j]
        return possible, hits - counter / 2, vouched, distinct

    merits = {j: merit(j) for j in columns}
    best = max(merits, key=merits.__getitem__, default=None)
    if best is None or not merits[best][0]:
        return None, numbered
    if not merits[best][2] and merits[best][1] < 1:
        # Whole numbers under an unknown heading: IDs beside decimals, but beside counts?
        ids, others = columns[best], table.row(0)[table.kind[0] == NUMBER]
        ordered = (np.diff(ids.astype(float)) > 0).all() and n > 5
        if matches(others, r"\d+").all() and not (ordered or matches(ids, r"0\d+").any()):
            raise ValueError(
                f"its first column, {table.header[best]!r}, could hold IDs or measurements. "
                "Name it 'id', or put a column of IDs before it."
            )
    return best, columns[best]


def _orientation(
    rows: np.ndarray, columns: np.ndarray, corner: str, table: Table, hints: Hints
) -> tuple[str, str]:
    """Where the genes are and how we know, from the strongest evidence that is one-sided."""

    def count(test: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return np.array([test(rows).sum(), test(columns).sum()])

    def share(pattern: str) -> np.ndarray:
        return np.array([matches(side[:2000], pattern).mean() for side in (rows, columns)])

    def evidence() -> Iterator[tuple[str, Any]]:
        """Pairs of a reason and weights for genes being in (rows, columns)."""
        yield "by the known genes", count(lambda side: among(side, hints.genes))
        yield "by the sample sheet", count(lambda side: among(side, hints.samples))[::-1]
        if hints.label is not None:
            sides = (np.r_[rows, np.array(list(table.above), object)], columns)
            yield "by the label", [len(locate(side, hints.label)) for side in sides]
        yield "by the names", share(names.GENE) + share(names.SAMPLE)[::-1]
        headings = (names.GENE_HEADING, names.SAMPLE_HEADING)
        yield "by the first heading", [matches([corner], heading)[0] for heading in headings]
        about_genes = count(lambda side: matches(side, names.ABOUT_GENES))
        about_samples = count(lambda side: matches(side, names.ABOUT_SAMPLES))
        yield "by the annotation", about_genes[::-1] + about_samples
        n, p = len(rows), len(columns)
        yield "by the shape", [n >= max(1000, 10 * p), p >= max(1000, 10 * n)]

    if not len(columns):
        raise ValueError("it has no rows and columns of numbers.")
    for reason, (in_rows, in_columns) in evidence():
        if max(in_rows, in_columns) > 2 * min(in_rows, in_columns):
            return ("rows" if in_rows > in_columns else "columns"), reason
    raise ValueError(
        f"cannot tell whether the genes are its rows ({listing(rows, 3)}) or its columns "
        f"({listing(columns, 3)}). Set genes to 'rows' or 'columns'."
    )
