"""Where in a file's cells the table is: between a format's marks, or below the header."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np

from shrinkda._names.headings import ABOUT_GENES, ABOUT_SAMPLES, GENE, ID_HEADING, SUMMARY
from shrinkda._names.text import among, listing, matches, replaced
from shrinkda.files.cells import EMPTY, MISSING, NUMBER, PADDING, TEXT, TextCells
from shrinkda.files.header import find_header, table_below
from shrinkda.files.matrix import Field
from shrinkda.files.request import Request
from shrinkda.files.table import Table, TextTable, usual_length


@dataclass
class Section:
    """A table, and what its format says about it."""

    table: Table
    format: str | None = None  # Every format with a name has its genes in rows.
    about_genes: int = 0  # columns at the left that name or describe the genes
    about_samples: int = 0  # rows below the header that describe the samples
    label: str | None = None  # the field of classes


def find_section(cells: TextCells, request: Request) -> Section:
    """The table of measurements among the cells of a text file or a worksheet."""
    if cells.first[0] in ("#1.2", "#1.3"):
        return _gct(cells)
    if matches(cells.first[:10], "!(series|sample)_.*").any():
        return _series_matrix(cells)
    if matches(cells.first[:1], r"\^(database|dataset|series|platform|sample) =.*")[0]:
        raise ValueError("GEO's SOFT format is not supported. Use the series matrix instead.")
    if usual_length(cells, np.arange(len(cells))) < 2:
        raise ValueError("it has one column; expected fields between tabs, commas or semicolons.")
    if (section := _report(cells) or _pam(cells)) is not None:
        return section
    top = find_header(cells, request.fields)
    return _without_header(cells, top, request) or Section(table_below(cells, top, titles=True))


def _gct(cells: TextCells) -> Section:
    sizes = " ".join(cells.row(1)).split() if len(cells) > 2 else []
    if len(sizes) not in (2, 4) or not all(size.isdecimal() for size in sizes):
        raise ValueError("a GCT file needs its sizes on the second line, and then a table.")
    n_genes, n_samples, about_genes, about_samples = map(int, [*sizes, "1", "0"][:4])
    table = TextTable(cells, cells.row(2), np.arange(3, len(cells)))
    found = (len(table.kind) - about_samples, np.sum(table.header[1 + about_genes :] != ""))
    if found != (n_genes, n_samples):
        raise ValueError(
            f"it announces {n_genes} genes and {n_samples} samples but holds {found[0]} and "
            f"{found[1]}."
        )
    return Section(table, "GCT", 1 + about_genes, about_samples)


def _series_matrix(cells: TextCells) -> Section:
    begin, end = (_row(cells, f"!series_matrix_table_{mark}") for mark in ("begin", "end"))
    if begin is None or end is None:
        raise ValueError("the series matrix is cut short: its table does not begin and end.")
    if end <= begin + 2:
        raise ValueError("the series matrix has no values; see the series' supplementary files.")
    table = TextTable(cells, cells.row(begin + 1), np.arange(begin + 2, end))

    width = len(table.header)
    rows = np.flatnonzero(matches(cells.first, "!sample_.*") & (cells.length >= width))
    lines = [cells.row(i)[:width] for i in rows.tolist()]
    keys = _characteristics(lines)
    taken = {key.name for key in keys}
    for line in lines:
        name = line[0][len("!Sample_") :]
        table.above.append(Field(line[0] if name in taken else name, line.copy))
    table.above[:0] = keys
    return Section(table, "GEO series matrix", 1)


def _characteristics(lines: list[np.ndarray]) -> list[Field]:
    """A field for each key of the cells that read `key: value`, or `key: value; key: value`.

    A sample that lacks a key has its later ones moved up a line, so the lines mean nothing.
    """
    found: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)
    for line in lines:
        if not line[0].lower().startswith("!sample_characteristics"):
            continue
        for j, cell in enumerate(line[1:], 1):
            for pair in re.split(r";(?=[^:;]{1,60}:)|,(?=[^:;,]{1,60}: )", cell):
                key, colon, value = (part.strip(PADDING) for part in pair.partition(":"))
                if key and colon:
                    # A sample that has the key twice fills a second field of that name.
                    fields = found[key, line[0].rpartition("_")[2]]
                    if not fields or fields[-1][j]:
                        fields.append(np.full(len(line), "", object))
                    next(field for field in fields if not field[j])[j] = value
    return [Field(key, row.copy, tag) for (key, tag), rows in found.items() for row in rows]


def _report(cells: TextCells) -> Section | None:
    """The table in an instrument's report, which has other sections around it."""
    if (begin := _row(cells, r"\[sample .*profile\]|<code_summary>", 100)) is not None:
        marks = np.flatnonzero(matches(cells.first, r"\[.*\]|</.*>") & (cells.filled == 1))
        end = marks[marks > begin].min(initial=len(cells))
        header = cells.row(min(begin + 1, len(cells) - 1))
        return Section(TextTable(cells, header, np.arange(begin + 2, end)))
    if (top := _row(cells, "code ?class", 100)) is not None:
        # nSolver names the samples in the first of its rows about lanes, and not in the header.
        header, full = (
            cells.row(top),
            np.flatnonzero(2 * cells.filled[:top] > cells.filled.max() - 3),
        )
        named = np.flatnonzero(header != "")[-1] + 1
        if len(full) and named <= 3:
            header = np.r_[header[:named], cells.row(full[0])[named:]]
        return Section(TextTable(cells, header, np.arange(top + 1, len(cells))))
    return None


def _pam(cells: TextCells) -> Section | None:
    """PAM's and SAM's layout: two columns about the genes, under up to three nameless rows.

    The last of those holds the classes. Before it may come the samples' IDs, and then batches.
    """
    titles = (cells.first[:10] != "") & (2 * cells.filled[:10] <= cells.filled.max())
    top = int(np.argmin(titles))
    nameless = takewhile(lambda i: (cells.row_kinds(i)[:2] == EMPTY).all(), range(top, len(cells)))
    rows = [cells.row(i) for i in islice(nameless, 4)]
    body = np.arange(top + len(rows), len(cells))
    if not (0 < len(rows) < 4 and len(body)) or matches(cells.first[body[:1]], ID_HEADING)[0]:
        return None
    ids = rows[0][rows[0] != ""]
    has_ids = len(set(ids)) > 0.75 * len(ids)
    if (has_ids and len(rows) == 1) or len({len(row) for row in rows}) > 1:
        return None
    numbers = np.where(rows[0] != "", np.cumsum(rows[0] != "").astype(str), "").astype(object)
    header = rows.pop(0) if has_ids or len(rows) == 3 else numbers
    table = TextTable(cells, header, body)
    names, width = ["batch", "class"][-len(rows) :], len(table.header)
    table.above = [Field(name, row[:width].copy) for name, row in zip(names, rows, strict=True)]
    return Section(table, "PAM's layout", 2, label="class")


def _without_header(cells: TextCells, top: int, request: Request) -> Section | None:
    """STAR's and HTSeq's counts, and other lists of one sample's values, have no header."""
    if top == len(cells) - 1:
        return None
    row, next_rows = cells.row(top), range(top + 1, len(cells))[:5]
    below = max(next_rows, key=lambda i: (cells.row_kinds(i) == NUMBER).sum())
    kinds, next_kinds = cells.row_kinds(top), cells.row_kinds(below)
    named_as_genes = among(row[:2], request.known_genes) | matches(row[:2], GENE)
    is_gene = named_as_genes[0]
    if is_gene and len(row) == 2 and next_kinds[0] == TEXT and not named_as_genes[1]:
        # Whatever stands beside a gene's name is meant as its value.
        kinds = np.array([TEXT, NUMBER])
    numeric = np.flatnonzero(np.isin(kinds[1:], [NUMBER, MISSING])) + 1
    over_numbers = np.flatnonzero(next_kinds[1 : len(kinds)] == NUMBER) + 1
    if not len(numeric) or TEXT in kinds[over_numbers] or len(kinds) != len(next_kinds):
        return None

    # Numbers in the first row are IDs if a heading or the caller's names say so.
    expected = np.r_[request.known_genes, [] if request.sheet is None else request.sheet.ids()]
    expected_numbers = 2 * among(row[numeric], expected).sum() > len(numeric)
    words = row[kinds == TEXT]
    headed = matches(words, f"{ID_HEADING}|{ABOUT_GENES}|{ABOUT_SAMPLES}").any() or row[0] == ""
    headed |= among(words, request.fields).any()
    htseq = matches(cells.first[-5:], "__.+").any() and matches(cells.first[-5:], SUMMARY).any()
    # So are whole numbers beside several words, unless the first word is like the name below it.
    alike = len(set(replaced([row[0], cells.first[below]], r"\d+", "0"))) == 1
    worded = len(words) > 1 and matches(row[numeric], r"\d+|NA").all() and not (alike or htseq)
    if (headed or expected_numbers or worded) and not is_gene:
        return None

    header = np.array(["gene_id"] + [""] * (len(row) - 1), object)
    if row[0] == "N_unmapped" and len(numeric) == 3:
        header[numeric] = "unstranded", "stranded_first", "stranded_second"
    elif len(numeric) == 1 and (htseq or is_gene or request.one_of_many):
        header[numeric] = "count"
    elif htseq and is_gene:
        header[numeric] = [str(k + 1) for k in range(len(numeric))]
    else:
        raise ValueError(
            f"its first row ({listing(row, 3)}) looks like data. Add a header, or if these "
            "numbers are IDs, name the first column 'id'."
        )
    table = TextTable(cells, header, np.arange(top, len(cells)))
    return Section(table, "HTSeq" if htseq else "no header", int(numeric[0]))


def _row(cells: TextCells, pattern: str, limit: int | None = None) -> int | None:
    """The first row whose first cell matches."""
    found = matches(cells.first[:limit], pattern)
    return int(found.argmax()) if found.any() else None
