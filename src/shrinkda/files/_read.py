"""`read`: from a user's files to a samples × genes DataFrame and its labels."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from shrinkda._inputs import as_frame
from shrinkda._names.headings import DATE
from shrinkda._names.text import among, listing, matches
from shrinkda.files import _formats as formats
from shrinkda.files._labels import Sheet, pick
from shrinkda.files._layout import Hints, Matrix, to_matrix
from shrinkda.files._strays import label_codes, record_numbers
from shrinkda.files._table import FrameTable, as_text

PathLike = str | os.PathLike[str]


def read(
    matrix: PathLike,
    samples: PathLike | pd.DataFrame | None = None,
    *,
    label: str | None = None,
    genes: Literal["rows", "columns"] | None = None,
    known_genes: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    sheet: str | None = None,
    sep: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str = "utf-8-sig",
    verbose: bool = True,
) -> tuple[pd.DataFrame, pd.Series | None]:
    """Read a matrix of measurements and, if asked, its samples' classes.

    Parameters
    ----------
    matrix : path
        Delimited text (also compressed, from R's ``write.table`` or from featureCounts), xlsx,
        parquet, GCT, a GEO series matrix or h5ad.
    samples : path or DataFrame, optional
        A sample sheet, joined by ID, or a CLS file, which follows the matrix's order.
    label : str, optional
        The column of the sheet, or else the row or column of the matrix's file, that holds the
        classes. A CLS file or a sheet of two columns needs none.
    genes : {"rows", "columns"}, optional
        Where the genes are. Needed only where nothing in the files tells.
    known_genes : iterable of str, optional
        Gene names to expect. They settle the orientation and which column names the genes.
    ignore : iterable of str
        Names of rows and columns to leave out, such as numeric covariates.
    sheet : str, optional
        The worksheet with the matrix, where several hold numbers.
    sep, decimal : str, optional
        The matrix's field separator and decimal mark, where they are not found.
    encoding : str, default="utf-8-sig"
        The encoding of text files. The default is UTF-8, with or without a byte-order mark.
    verbose : bool, default=True
        Say on standard error what was read and what was left out.

    Returns
    -------
    X : DataFrame of shape (n_samples, n_genes)
        IDs and gene names are text. Missing values are NaN. A sparse h5ad gives sparse columns.
    y : Series of str, or None
        The classes. Samples whose label is empty or ``NA`` are left out of ``X`` and ``y``.

    Raises
    ------
    ValueError
        If a file is faulty or ambiguous, with the cause.
    """
    X, y, _ = read_grouped(
        matrix,
        samples,
        label=label,
        genes=genes,
        known_genes=known_genes,
        ignore=ignore,
        sheet=sheet,
        sep=sep,
        decimal=decimal,
        encoding=encoding,
        verbose=verbose,
    )
    return X, y


def read_grouped(
    matrix: PathLike,
    samples: PathLike | pd.DataFrame | None = None,
    *,
    label: str | None = None,
    groups: str | None = None,
    genes: Literal["rows", "columns"] | None = None,
    known_genes: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    sheet: str | None = None,
    sep: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str = "utf-8-sig",
    verbose: bool = True,
) -> tuple[pd.DataFrame, pd.Series | None, pd.Series | None]:
    """Like `read`, and also return each sample's group, such as its patient.

    ``groups`` names a row or column, as ``label`` does. Every sample returned must have one.
    """
    X, y, about = read_annotated(
        matrix,
        samples,
        label=label,
        annotations=[] if groups is None else [groups],
        genes=genes,
        known_genes=known_genes,
        ignore=ignore,
        sheet=sheet,
        sep=sep,
        decimal=decimal,
        encoding=encoding,
        verbose=verbose,
    )
    if groups is not None and (absent := about[groups].isna()).any():
        raise ValueError(
            f"{Path(matrix).name}: {groups!r} is missing for {listing(X.index[absent])}."
        )
    return X, y, None if groups is None else about[groups]


def read_annotated(
    matrix: PathLike,
    samples: PathLike | pd.DataFrame | None = None,
    *,
    label: str | Literal[False] | None = None,
    annotations: Iterable[str] = (),
    genes: Literal["rows", "columns"] | None = None,
    known_genes: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    sheet: str | None = None,
    sep: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str = "utf-8-sig",
    verbose: bool = True,
) -> tuple[pd.DataFrame, pd.Series | None, pd.DataFrame]:
    """Like `read`, and also return all that describes the samples, as text, with X's index.

    ``annotations`` names rows or columns that must be there, and are never genes. With
    ``label=False``, no label is looked for.
    """
    if genes not in (None, "rows", "columns"):
        raise ValueError(f"genes must be 'rows' or 'columns', not {genes!r}.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    name, annotations = label or None, list(annotations)
    path, about = Path(matrix).expanduser(), _open_samples(samples, name, encoding)
    hints = Hints(
        label=name,
        fields=[field for field in (name, *annotations) if field is not None],
        ignore=[ignore] if isinstance(ignore, str) else list(ignore),
        genes=as_text(pd.Series([] if known_genes is None else list(known_genes), dtype=object)),
        samples=about.ids() if isinstance(about, Sheet) else np.array([], object),
    )
    with formats.naming(path):
        if formats.suffix(path) == ".h5ad":
            found = _read_h5ad(path, hints, genes)
        else:
            source = formats.open_matrix(path, sep=sep, encoding=encoding, sheet=sheet)
            found = to_matrix(source, hints, genes, decimal)
        _check_names(found)
        name = _attach(found, about, label) or None

        columns = {}
        for field in filter(None, found.fields):
            with suppress(ValueError):
                columns[field] = pick(found.fields, field)
        columns |= {field: pick(found.fields, field) for field in annotations}
        table = pd.DataFrame(columns, pd.Index(found.samples), dtype=object)
        values, y = found.values, None
        strays = record_numbers(values, found.genes)
        if name is not None:
            y = pd.Series(pick(found.fields, name), table.index, name=name)
            labelled = (y != "").to_numpy()
            if not labelled.any():
                raise ValueError(f"no sample has a value for {name!r}.")
            found.notes += _label_notes(y[labelled], y.index[~labelled])
            if not labelled.all():
                table, values, y = table[labelled], values[labelled], y[labelled]
            strays = np.union1d(strays, label_codes(values, found.genes, y.to_numpy()))
        strays = strays[~among(found.genes[strays], hints.genes)]
        if len(strays):
            found.notes.append(
                f"Left out as record numbers or codes of the label: {listing(found.genes[strays])}."
            )
            values = values[:, np.setdiff1d(np.arange(len(found.genes)), strays)]
            found.genes = np.delete(found.genes, strays)

    if verbose:
        size = f"{len(found.samples)} samples x {len(found.genes)} genes"
        lines = [f"Read {path.name}: {size} ({found.layout}).", *found.notes]
        print("\n  ".join(lines), file=sys.stderr)
    return as_frame(values, table.index, pd.Index(found.genes)), y, table.mask(table == "")


def _open_samples(
    samples: PathLike | pd.DataFrame | None, label: str | None, encoding: str
) -> Sheet | np.ndarray | None:
    if samples is None:
        return None
    if isinstance(samples, pd.DataFrame):
        return Sheet(FrameTable(samples), label)
    path = Path(samples).expanduser()
    with formats.naming(path):
        if formats.suffix(path) == ".cls":
            return formats.open_cls(path, encoding)
        return Sheet(formats.open_sheet(path, label, encoding), label)


def _read_h5ad(path: Path, hints: Hints, genes: str | None) -> Matrix:
    if genes == "rows":
        raise ValueError("an h5ad file has its genes in columns.")
    data = formats.open_h5ad(path)
    if hints.ignore:
        data = data[~among(data.obs_names, hints.ignore), ~among(data.var_names, hints.ignore)]
    values = data.X if data.X.dtype.kind == "f" else data.X.astype(np.float64)
    samples, names = (as_text(index.to_series()) for index in (data.obs_names, data.var_names))
    fields: dict[str, Any] = {name: partial(as_text, data.obs[name]) for name in data.obs}
    return Matrix(values, samples, names, fields, "from X")


def _check_names(found: Matrix) -> None:
    """Refuse samples that cannot be told apart, and note gene names that need attention."""
    samples, genes = pd.Index(found.samples, dtype=object), pd.Index(found.genes, dtype=object)
    if "" in samples:
        raise ValueError(f"sample {list(samples).index('') + 1} has values but no ID.")
    if not samples.is_unique:
        raise ValueError(f"sample IDs repeat: {listing(samples[samples.duplicated()].unique())}.")
    if not genes.is_unique:
        found.notes.append(f"Repeated gene names: {listing(genes[genes.duplicated()].unique())}.")
    if (dates := matches(found.genes, DATE)).any():
        found.notes.append(f"A spreadsheet made dates of gene names: {listing(genes[dates])}.")


def _attach(found: Matrix, about: Sheet | np.ndarray | None, label: Any) -> Any:
    """Add the sample sheet's or CLS file's fields to the matrix's, and return the label's name."""
    if isinstance(about, Sheet):
        fields, others, notes = about.join(found.samples)
        found.fields = {**found.fields, **fields}
        found.notes += notes
        if label is None and len(others) != 1:
            raise ValueError(f"set label to one of the sample sheet's {listing(others, 40)}.")
        return others[0] if label is None else label
    if about is not None:
        if len(about) != len(found.samples):
            raise ValueError(f"it has {len(found.samples)} samples, the CLS file {len(about)}.")
        label = label or "class"
        found.fields[label] = about.copy
    return label


def _label_notes(y: pd.Series, unlabelled: pd.Index) -> list[str]:
    counts = y.value_counts()
    shown = ", ".join(f"{name!r} {count}" for name, count in counts.iloc[:20].items())
    notes = [f"Classes in {y.name!r}: {shown}{', ...' if len(counts) > 20 else '.'}"]
    alike = counts.index[counts.index.str.lower().str.rstrip(".").duplicated(keep=False)]
    if len(alike):
        notes.append(f"These classes are spelled almost alike but kept apart: {listing(alike)}.")
    if len(unlabelled):
        notes.append(f"Left out {len(unlabelled)} as unlabelled: {listing(unlabelled, 100)}.")
    return notes
