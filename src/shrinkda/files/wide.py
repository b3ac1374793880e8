"""A table with genes along one side and samples along the other, as a matrix."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from shrinkda._names import headings, is_counter
from shrinkda._names.text import among, counted, listing, locate, matches, upper
from shrinkda.files.cells import EMPTY, TEXT
from shrinkda.files.layout import find_orientation, find_row_names
from shrinkda.files.matrix import Field, Matrix
from shrinkda.files.outputs import MEASURE, Output, headed, recognise, sample_ids
from shrinkda.files.request import Request
from shrinkda.files.sections import Section
from shrinkda.files.table import Table, floats, wordy


@dataclass
class Side:
    """A table's rows or its columns."""

    axis: int
    names: np.ndarray
    keep: np.ndarray  # the lines that are still taken for measurements
    certain: np.ndarray  # the lines that the caller named, in which text is a fault
    quiet: np.ndarray  # the lines that are left out without a note

    @classmethod
    def of(cls, axis: int, names: np.ndarray, keep: np.ndarray) -> "Side":
        return cls(axis, names, keep, np.zeros(len(names), bool), ~keep)

    def only(self, chosen: np.ndarray) -> None:
        """Keep the lines that the caller chose, and never look at the others."""
        self.quiet |= self.keep & ~chosen
        self.keep &= chosen
        self.certain |= self.keep


def read_wide(section: Section, request: Request, file_sample: str) -> Matrix:
    """The matrix in a table. If it holds one sample and no ID, `file_sample` names that."""
    table, header = section.table, section.table.header
    output = None if request.genes == "columns" else recognise(header)
    known_as = section.format if output is None else output.name
    output = output or Output("", ())

    ids = headed(header, output.ids)
    ids[0] |= section.format is not None
    id_column, row_names = find_row_names(table, ids, request)
    _name_fields(section, row_names, request)
    rows = Side.of(0, row_names, np.ones(len(row_names), bool))
    columns = Side.of(1, header, _may_hold_values(table, id_column))
    rows.keep[: section.about_samples] = columns.keep[: section.about_genes] = False

    if request.genes or known_as:
        where, reason = request.genes or "rows", "as asked" if request.genes else known_as
    else:
        where, reason = find_orientation(table, id_column, row_names, request)
    if where == "rows" and id_column is None:
        raise ValueError("found no column of gene names. Head that column 'gene'.")
    genes, samples = (rows, columns) if where == "rows" else (columns, rows)

    # `columns` names columns of the file if it can, and otherwise samples.
    by_columns = request.columns_among(header) or samples is columns
    picked = (columns if by_columns else samples) if request.columns else None
    if picked is not None:
        picked.only(request.named_columns(picked.names))
    _choose_genes(genes, table, output, request)
    names = _choose_samples(samples, output, request, picked is samples)
    _leave_out_text(table, columns, rows)
    notes: list[str] = []
    if samples is columns and _are_measures(samples, output):
        _require_one_measure(samples, known_as)
        names = np.full(len(names), file_sample, object)
    elif request.sheet is not None:
        forms = (names, request.aliases(samples.names))
        in_sheet = samples.keep.copy()
        in_sheet[samples.keep], notes = request.sheet.picks(*(form[samples.keep] for form in forms))
        samples.only(in_sheet)
    if (
        genes is rows and samples.keep.sum() == 1
    ):  # One word beside a gene's name is a faulty value.
        genes.certain |= matches(genes.names, headings.GENE)
    _leave_out_text(table, rows, columns)
    if (nameless := genes.keep & (genes.names == "")).any():
        notes.append(f"Left out {counted(nameless.sum(), 'gene')} without a name.")
        genes.only(~nameless)
        if not genes.keep.any():
            raise ValueError("its genes have no names.")

    values = floats(table, rows.keep, columns.keep, row_names, request.decimal)
    for side, word in ((rows, "rows"), (columns, "columns")):
        if len(left_out := side.names[~side.keep & ~side.quiet & (side.names != "")]):
            notes.append(f"Left out as not measurements, {word}: {listing(left_out, 10)}.")
    if table.above and known_as is None:
        notes.append(f"Left out above the header: {listing(field.name for field in table.above)}.")
    if id_column is None:
        notes.append("No column names the rows, so they are numbered from 1.")
    return Matrix(
        values.T if genes is rows else values,
        names[samples.keep],
        genes.names[genes.keep],
        f"genes in {where}, {reason}",
        [field.take(samples.keep) for field in _fields(table, genes, request)],
        notes,
        request.aliases(samples.names[samples.keep]),
        section.label,
    )


def _name_fields(section: Section, row_names: np.ndarray, request: Request) -> None:
    """A row about the samples is named in the first column, whichever column names the genes."""
    if request.fields or section.about_samples:
        first = section.table.column(0)
        own = among(upper(first), upper(request.fields))
        own[: section.about_samples] = True
        row_names[own] = first[own]
    if row_names[0] == "" and request.label == "class" and not len(locate(row_names, "class")):
        row_names[0] = "class"  # as in PAM's layout, where the row of classes has no name


def _may_hold_values(table: Table, id_column: int | None) -> np.ndarray:
    """The columns other than the IDs, row numbers before them, and empty ones."""
    keep = (table.header != "") | (table.kind != EMPTY).any(axis=0)
    if id_column is not None:
        keep[:id_column] &= ~matches(table.header[:id_column], headings.ROW_NUMBER_HEADING)
        keep[0] &= not (id_column and len(table.kind) > 2 and is_counter(table.column(0)))
        keep[id_column] = False
    return keep


def _choose_genes(genes: Side, table: Table, output: Output, request: Request) -> None:
    """Leave out summaries, controls, and the lines whose names say that they describe samples."""
    genes.certain |= among(genes.names, request.known_genes)
    unwanted = matches(genes.names, f"{headings.ABOUT_SAMPLES}|{headings.RECORD}|{headings.PROSE}")
    for j in np.flatnonzero(headed(table.header, output.controls[0])).tolist():
        unwanted |= matches(table.column(j), output.controls[1])
    genes.keep &= (genes.certain | ~unwanted) & ~request.not_genes(genes.names)
    for name in request.fields:
        genes.keep[locate(genes.names, name)] = False


def _choose_samples(samples: Side, output: Output, request: Request, picked: bool) -> np.ndarray:
    """Leave out the lines that describe genes, unless the caller named them. Returns the IDs."""
    names, ids = samples.names, sample_ids(samples.names, output)
    in_sheet = among(names, [] if request.sheet is None else request.sheet.ids()) & samples.keep
    samples.keep &= ~among(names, request.ignore) & ~among(ids, request.ignore)
    samples.certain |= in_sheet
    if not picked:
        about = matches(names, f"{headings.ABOUT_GENES}|{headings.SUMMARY}|{headings.PROSE}")
        samples.keep &= in_sheet | ~(about | headed(names, output.about))
        patterns = [output.measures] if output.measures else output.values
        if patterns and in_sheet.any():
            samples.only(in_sheet)
        elif usual := [own for pattern in patterns if (own := headed(names, pattern)).any()]:
            samples.keep &= usual[0]
    if not samples.keep.any() and output.name:
        raise ValueError(f"it describes each gene ({output.name}), but has no sample's values.")
    whole = in_sheet.any() or among(names, request.columns).any()
    return names if whole or len(set(ids[samples.keep])) < samples.keep.sum() else ids


def _are_measures(samples: Side, output: Output) -> bool:
    """Whether the columns are measures of one sample, such as TPM and counts."""
    names = samples.names[samples.keep]
    return bool(output.measures) or bool(headed(names, MEASURE).all())


def _require_one_measure(samples: Side, known_as: str | None) -> None:
    if len(names := samples.names[samples.keep]) > 1:
        raise ValueError(
            f"it holds one sample with several measures{f' ({known_as})' if known_as else ''}: "
            f"{listing(names, 10)}. Choose one with columns, as in columns={names[0]!r}."
        )


def _leave_out_text(table: Table, side: Side, other: Side) -> None:
    """Leave out lines of text. Among one or two values, a word in mid-table is a fault instead."""
    kind = table.kind if other.keep.all() else table.kind.compress(other.keep, axis=other.axis)
    text = wordy(kind, other.axis) & ~side.certain
    numeric = np.flatnonzero(side.keep & ~text)
    if not len(numeric) or not other.keep.any():
        raise ValueError("it has no rows and columns of numbers.")
    inside = numeric[0] + np.flatnonzero(text[numeric[0] : numeric[-1]])
    text[inside] = (kind.take(inside, axis=side.axis) == TEXT).sum(axis=other.axis) > 2
    side.keep &= ~text


def _fields(table: Table, genes: Side, request: Request) -> list[Field]:
    """The lines among the genes that are not genes, and so may describe the samples."""
    read = table.row if genes.axis == 0 else table.column
    lines = np.flatnonzero(~genes.keep & (genes.names != ""))
    names = genes.names[lines]
    idle = genes.quiet[lines] | matches(names, f"{headings.SUMMARY}|{headings.CONTROL}")
    lines = lines[~idle | among(upper(names), upper(request.fields))]
    fields = [Field(genes.names[k], partial(read, k)) for k in lines.tolist()]
    return table.above + fields if genes.axis == 0 else fields
