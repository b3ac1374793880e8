"""`read`: from a user's files to a samples × genes DataFrame and its labels."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from shrinkda._data.inputs import as_frame
from shrinkda._names import GeneMap
from shrinkda._names.headings import DATE, DATE_NUMBER
from shrinkda._names.text import among, listing, matches
from shrinkda.files import folders, single_cell
from shrinkda.files.errors import naming
from shrinkda.files.long import read_long
from shrinkda.files.matrix import Field, Matrix, distinct_names, pick
from shrinkda.files.opening import open_matrix, open_sheet, open_text, suffix
from shrinkda.files.request import Request
from shrinkda.files.sheets import Sheet, cls_labels
from shrinkda.files.strays import label_codes, record_numbers
from shrinkda.files.table import FrameTable, as_text
from shrinkda.files.wide import read_wide

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]
Samples: TypeAlias = PathLike | pd.DataFrame | None


def read(
    matrix: Paths,
    samples: Samples = None,
    *,
    label: str | None = None,
    columns: str | Iterable[str] | None = None,
    layer: str | None = None,
    genes: Literal["rows", "columns"] | None = None,
    known_genes: Iterable[str] | None = None,
    gene_map: GeneMap | None = None,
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
    matrix : path or list of paths
        Delimited text (also compressed), a workbook, parquet, rds, GCT, a GEO series matrix, h5ad,
        a 10x folder or .h5 file, or a list or folder of files with one sample each.
    samples : path or DataFrame, optional
        A sample sheet, which is joined by ID and picks the samples, or a CLS file, which follows
        the matrix's order.
    label : str, optional
        The column of the sheet, or else the row or column of the matrix's file, that holds the
        classes. A CLS file or a sheet of two columns needs none.
    columns : str or iterable of str, optional
        The columns that hold the values, by name or by a glob such as ``"*_TPM"``. No others are
        parsed. In a file of one sample or a long table, the one measure to read.
    layer : str, optional
        The layer of an h5ad file to read in place of ``X``, or ``"raw"``.
    genes : {"rows", "columns"}, optional
        Where the genes are. Needed only where nothing in the files tells.
    known_genes : iterable of str, optional
        Gene names to expect. They settle the orientation and which column names the genes.
    gene_map : dict, Series, DataFrame or path, optional
        Pairs of the file's gene names and the known genes', where they are of different kinds.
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
        IDs and gene names are text. Missing values are NaN. A sparse matrix gives sparse columns.
    y : Series of str, or None
        The classes. Samples whose label is empty or ``NA`` are left out of ``X`` and ``y``.

    Raises
    ------
    ValueError
        If a file is faulty or ambiguous, with the cause.

    Examples
    --------
    >>> import tempfile, pathlib
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "counts.csv")
    ...     _ = path.write_text("gene,ana,bix\\nclass,case,ctrl\\nESR1,5,80\\n")
    ...     X, y = read(path, label="class", verbose=False)
    >>> X["ESR1"].tolist(), y.tolist()
    ([5.0, 80.0], ['case', 'ctrl'])
    """
    X, y, _ = _read(**locals())
    return X, y


def read_grouped(
    matrix: Paths, samples: Samples = None, *, groups: str | None = None, **options: Any
) -> tuple[pd.DataFrame, pd.Series | None, pd.Series | None]:
    """Like `read`, and also return each sample's group, such as its patient.

    ``groups`` names a row or column, as ``label`` does. Every sample returned must have one.

    Examples
    --------
    >>> import tempfile, pathlib
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "counts.csv")
    ...     _ = path.write_text("gene,ana,bix\\nclass,case,ctrl\\npatient,p1,p1\\nESR1,5,80\\n")
    ...     X, y, groups = read_grouped(path, label="class", groups="patient", verbose=False)
    >>> groups.tolist()
    ['p1', 'p1']
    """
    X, y, fields = _read(matrix, samples, annotations=groups, **options)
    if groups is None:
        return X, y, None
    group = pd.Series(pick(fields, groups), X.index, name=groups)
    if (group == "").any():
        raise ValueError(f"{groups!r} is missing for {listing(X.index[group == ''])}.")
    return X, y, group


def read_annotated(
    matrix: Paths, samples: Samples = None, *, annotations: Iterable[str] = (), **options: Any
) -> tuple[pd.DataFrame, pd.Series | None, pd.DataFrame]:
    """Like `read`, and also return all that describes the samples, as text, with X's index.

    ``annotations`` names rows or columns that must be there and are never genes. With
    ``label=False``, no label is looked for.

    Examples
    --------
    >>> import tempfile, pathlib
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "counts.csv")
    ...     _ = path.write_text("gene,ana,bix\\nclass,case,ctrl\\nage,61,48\\nESR1,5,80\\n")
    ...     X, y, about = read_annotated(path, label="class", annotations=["age"], verbose=False)
    >>> about["age"].tolist()
    ['61', '48']
    """
    annotations = _as_list(annotations)
    X, y, fields = _read(matrix, samples, annotations=annotations, **options)
    columns = {}
    for name, field in zip(distinct_names(fields), fields, strict=True):
        with suppress(ValueError):  # A sheet may give one sample two values in an unused column.
            columns[name] = field.values()
    columns |= {name: pick(fields, name) for name in annotations}
    table = pd.DataFrame(columns, X.index, dtype=object)
    return X, y, table.mask(table == "")


def _read(
    matrix: Paths,
    samples: Samples,
    *,
    label: str | Literal[False] | None = None,
    annotations: str | Iterable[str] | None = None,
    columns: str | Iterable[str] | None = None,
    layer: str | None = None,
    genes: str | None = None,
    known_genes: Iterable[str] | None = None,
    gene_map: GeneMap | None = None,
    ignore: Iterable[str] = (),
    sheet: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    verbose: bool = True,
) -> tuple[pd.DataFrame, pd.Series | None, list[Field]]:
    if genes not in (None, "rows", "columns"):
        raise ValueError(f"genes must be 'rows' or 'columns', not {genes!r}.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    about = _open_samples(samples, label or None, encoding)
    request = Request(
        label=label or None,
        fields=_as_list(label or None) + _as_list(annotations),
        sheet=about if isinstance(about, Sheet) else None,
        columns=_as_list(columns),
        ignore=_as_list(ignore),
        known_genes=np.array(_as_list(known_genes), object),
        gene_map=gene_map,
        genes=genes,
        layer=layer,
        worksheet=sheet,
        sep=sep,
        decimal=decimal,
        encoding=encoding,
    )
    title, found = _read_matrix(matrix, samples, request)
    with naming(title):
        _check_names(found)
        found, name = _describe(found, about, label)
        for field in request.fields:
            pick(found.fields, field)
        n_samples = len(found.samples)
        found, y = _finish(found, name, request)

    if verbose:
        size = f"{n_samples} samples x {len(found.genes)} genes"
        print(
            "\n  ".join([f"Read {title}: {size} ({found.layout}).", *found.notes]), file=sys.stderr
        )
    return as_frame(found.values, pd.Index(found.samples), pd.Index(found.genes)), y, found.fields


def _as_list(names: str | Iterable[object] | None) -> list[str]:
    names = [] if names is None else [names] if isinstance(names, str) else list(names)
    return list(as_text(pd.Series(names, dtype=object)))


def _open_samples(samples: Samples, label: str | None, encoding: str) -> Sheet | np.ndarray | None:
    """A sample sheet, or a CLS file's labels."""
    if samples is None:
        return None
    if isinstance(samples, pd.DataFrame):
        return Sheet(FrameTable(samples), label)
    path = Path(samples).expanduser()
    with naming(path.name):
        if suffix(path) != ".cls":
            return Sheet(open_sheet(path, label, encoding), label)
        with open_text(path, encoding) as file:
            return cls_labels(file)


def _read_matrix(matrix: Paths, samples: Samples, request: Request) -> tuple[str, Matrix]:
    """A name for the file or files, and their matrix."""
    listed = [matrix] if isinstance(matrix, str | os.PathLike) else matrix
    given = [Path(path).expanduser() for path in listed]
    if not given:
        raise ValueError("The list of files is empty.")
    title = given[0].absolute().name if len(given) == 1 else "the list of files"
    sheet = Path(samples).expanduser() if isinstance(samples, str | os.PathLike) else None
    paths = [file for path in given for file in folders.find_files(path, sheet)]
    names = np.array(folders.sample_names(paths), object)
    if len(paths) == 1:
        return title, _read_file(paths[0], names[0], request)

    notes: list[str] = []
    forms = (names, np.array([str(path) for path in paths], object))
    if request.sheet is not None and request.sheet.holds(*forms).any():
        with naming(title):  # The files that the sheet does not name are never opened.
            chosen, notes = request.sheet.picks(*forms)
        paths, names = list(compress(paths, chosen)), names[chosen]
    each = replace(request, sheet=None, one_of_many=True)
    found = folders.merge(paths, list(names), partial(_read_file, request=each))
    found.notes += notes
    return title, found


def _read_file(path: Path, sample: str, request: Request) -> Matrix:
    """One file's matrix. If it holds one sample and no ID, that is called ``sample``."""
    with naming(f"{path.parent.name}/{path.name}" if request.one_of_many else path.name):
        if suffix(path) == ".h5ad":
            return single_cell.read_h5ad(path, request)
        if request.layer is not None:
            raise ValueError("only an h5ad file has layers.")
        if suffix(path) == ".mtx":
            return single_cell.read_mtx(path, request)
        if suffix(path) == ".h5":
            return single_cell.read_h5(path, request)
        section = open_matrix(path, request)
        long = read_long(section.table, request) if section.format is None else None
        found = long or read_wide(section, request, sample)
    if len(found.samples) == 1 and (request.one_of_many or found.samples[0] == sample):
        found.aliases = np.array([str(path)], object)
    return found


def _check_names(found: Matrix) -> None:
    """Refuse samples that cannot be told apart, and note gene names that need attention."""
    samples, genes = pd.Index(found.samples, dtype=object), pd.Index(found.genes, dtype=object)
    if not len(samples) or not len(genes):
        raise ValueError(f"it has no {'genes' if len(samples) else 'samples'} to read.")
    if "" in samples:
        raise ValueError(f"sample {list(samples).index('') + 1} has values but no ID.")
    if not samples.is_unique:
        raise ValueError(f"sample IDs repeat: {listing(samples[samples.duplicated()].unique())}.")
    if not genes.is_unique:
        found.notes.append(f"Repeated gene names: {listing(genes[genes.duplicated()].unique())}.")
    numbered = matches(found.genes, r"\d+").mean() > 0.5
    if (dates := matches(found.genes, DATE if numbered else f"{DATE}|{DATE_NUMBER}")).any():
        found.notes.append(f"A spreadsheet made dates of gene names: {listing(genes[dates], 10)}.")


def _describe(
    found: Matrix, about: Sheet | np.ndarray | None, label: str | Literal[False] | None
) -> tuple[Matrix, str | None]:
    """Add the sample sheet's or CLS file's fields to the matrix's, and find the label's name."""
    implied = None
    if isinstance(about, Sheet):
        found, others = about.join(found)
        if label is None and len(others) > 1:
            raise ValueError(f"set label to one of the sample sheet's {listing(others, 40)}.")
        implied = others[0] if others else None
    elif about is not None:
        if len(about) != len(found.samples):
            raise ValueError(f"it has {len(found.samples)} samples, the CLS file {len(about)}.")
        implied = label or "class"
        others_ = [field for field in found.fields if field.name != implied]
        found.fields = [Field(implied, about.copy), *others_]
    elif found.label is not None and all(pick(found.fields, found.label)):
        implied = found.label
    return found, implied if label is None else label or None


def _finish(found: Matrix, label: str | None, request: Request) -> tuple[Matrix, pd.Series | None]:
    """Leave out unlabelled samples, and the numbers that only pass for genes."""
    strays, y = record_numbers(found.values, found.genes), None
    if label is not None:
        y = pd.Series(pick(found.fields, label), pd.Index(found.samples), name=label)
        labelled = (y != "").to_numpy()
        if not labelled.any():
            raise ValueError(f"no sample has a value for {label!r}.")
        found.notes += _label_notes(y[labelled], y.index[~labelled])
        found, y = found.take_samples(labelled), y[labelled]
        strays = np.r_[strays, label_codes(found.values, found.genes, y.to_numpy())]
    unwanted = np.isin(np.arange(len(found.genes)), strays)
    unwanted[strays] = ~among(found.genes[strays], [*request.known_genes, *request.columns])
    if unwanted.all():  # With nothing else to read, these are what was meant.
        return found, y
    return found.without_genes(unwanted, "as record numbers or codes of the label"), y


def _label_notes(y: pd.Series, unlabelled: pd.Index) -> list[str]:
    counts = y.value_counts()
    shown = ", ".join(f"{name!r} {count}" for name, count in counts.iloc[:10].items())
    notes = [f"Classes in {y.name!r}: {shown}{', ...' if len(counts) > 10 else '.'}"]
    alike = counts.index[counts.index.str.lower().str.rstrip(".").duplicated(keep=False)]
    if len(alike):
        notes.append(f"These classes are spelled almost alike but kept apart: {listing(alike)}.")
    if len(unlabelled):
        notes.append(f"Left out {len(unlabelled)} as unlabelled: {listing(unlabelled)}.")
    return notes
