"""A long table, with one value to a row, as a matrix."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from shrinkda._names import headings
from shrinkda._names.text import among, counted, listing, locate, matches
from shrinkda.files.matrix import Field, Matrix
from shrinkda.files.request import Request
from shrinkda.files.table import Table, floats, wordy

MAX_COLUMNS = 40
_GENE_HEADING = rf"{headings.GENE_HEADING}|target([ ._]?(name|id))?|assay|analyte|marker"


def read_long(table: Table, request: Request) -> Matrix | None:
    """The matrix in a table whose rows are pairs of a gene and a sample, or None for any other."""
    if len(table.header) > MAX_COLUMNS or (keys := _find_keys(table, request)) is None:
        return None
    (gene_of, genes), (sample_of, samples) = (pd.factorize(table.column(j)) for j in keys)
    if len(samples) * len(genes) > max(10**6, 20 * len(gene_of)):
        raise ValueError("it is a long table that lacks over 95% of its pairs of gene and sample.")
    if (twice := pd.Index(sample_of * len(genes) + gene_of).duplicated()).any():
        i = twice.argmax()
        raise ValueError(
            f"it is a long table, one value to a row, with more than one row for the gene "
            f"{genes[gene_of[i]]!r} in the sample {samples[sample_of[i]]!r}. Keep one, or average."
        )

    first = np.unique(sample_of, return_index=True)[1]
    others = {j: table.column(j) for j in range(len(table.header)) if j not in keys}
    constant = [j for j, text in others.items() if (text == text[first][sample_of]).all()]
    fields = [Field(table.header[j], partial(np.take, others[j], first)) for j in constant]

    by_measure = request.columns_among(table.header)
    measure = request.named_columns(table.header) if by_measure else _measures(table, request)
    measure[[*keys, *([] if by_measure or len(genes) == 1 else constant)]] = False
    if measure.sum() != 1:
        raise ValueError(
            "it is a long table, one value to a row. Choose the column of values with columns, "
            f"among {listing(table.header[measure] if measure.any() else table.header, 10)}."
        )

    wanted = ~among(samples, ["", *request.ignore]) & ~matches(samples, headings.SUMMARY)
    notes: list[str] = []
    if request.columns and not by_measure:
        wanted &= request.named_columns(samples)
    if request.sheet is not None:
        wanted[wanted], notes = request.sheet.picks(samples[wanted])
    rows = wanted[sample_of]
    values = np.full((len(samples), len(genes)), np.nan)
    found = floats(table, rows, measure, genes[gene_of], request.decimal)
    values[sample_of[rows], gene_of[rows]] = found[:, 0]

    if absent := wanted.sum() * len(genes) - rows.sum():
        notes.append(f"Missing, for want of a row: {counted(absent, 'value')}.")
    layout = f"a long table of {table.header[measure][0]!r}"
    matrix = Matrix(values, samples, genes, layout, fields, notes).take_samples(wanted)
    return matrix.without_genes(request.not_genes(genes) | (genes == ""), "as not measurements")


def _measures(table: Table, request: Request) -> np.ndarray:
    """The columns of numbers whose headings do not say that they are something else."""
    about = f"{headings.ABOUT_GENES}|{headings.ABOUT_SAMPLES}|{headings.ROW_NUMBER_HEADING}"
    asked = among(table.header, [*request.fields, *request.ignore])
    return ~wordy(table.kind, 0) & ~matches(table.header, about) & ~asked


def _find_keys(table: Table, request: Request) -> tuple[int, int] | None:
    """The columns of genes and of samples, if both repeat and their pairs do not."""
    header, n = table.header, len(table.kind)
    keys = wordy(table.kind, 0) | matches(header, headings.ID_HEADING)
    keys &= ~matches(header, headings.ROW_NUMBER_HEADING)
    if request.label is not None:
        keys[locate(header, request.label)] = False
    if keys.sum() < 2 or not (n_measures := (_measures(table, request) & ~keys).sum()):
        return None
    columns = np.flatnonzero(keys).tolist()
    codes, names = zip(*(pd.factorize(table.column(j)) for j in columns), strict=True)
    sizes = np.array([len(own) for own in names])
    names_each_row = (sizes == n) & matches(header[keys], headings.ID_HEADING)
    if sizes.min() > n / 2 or (names_each_row.any() and sizes.min() > 1):
        return None

    # Headings or names must point to one of the two, or both beside many numbers.
    is_gene = matches(header[keys], _GENE_HEADING) | (request.gene_hits([*names, header])[:-1] > 0)
    is_sample = matches(header[keys], headings.SAMPLE_HEADING)
    is_sample |= request.sample_hits([*names, header])[:-1] > 0
    is_gene |= [matches(own[:100], headings.GENE).mean() > 0.5 for own in names]
    is_sample |= [matches(own[:100], headings.SAMPLE).mean() > 0.5 for own in names]
    found = []
    for g, s in product(range(len(names)), repeat=2):
        signs = int(is_gene[g]) + int(is_sample[s])
        repeating = sizes[s] <= n / 2 and (sizes[g] <= 0.75 * n or (signs == 2 and sizes[s] == 1))
        if g == s or not repeating or signs < (1 if n_measures == 1 else 2):
            continue
        pairs = len(pd.unique(codes[s] * sizes[g] + codes[g]))
        # Under both headings, pairs that repeat are a fault of a long table, which is named later.
        if pairs >= (n / 4 if signs == 2 else n) and pairs > sizes[s]:
            found.append(((pairs, signs, -g, -s), (columns[g], columns[s])))
    return max(found)[1] if found else None
