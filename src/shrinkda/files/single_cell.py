"""AnnData's and 10x Genomics' files, whose matrices stay sparse."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import io, sparse

from shrinkda._names import is_counter
from shrinkda._names.headings import ID_HEADING
from shrinkda._names.text import among, listing, matches
from shrinkda.files.errors import extra, library
from shrinkda.files.matrix import Field, Matrix
from shrinkda.files.request import Request
from shrinkda.files.table import as_text


def read_h5ad(path: Path, request: Request) -> Matrix:
    """X, a layer or raw, with the fields of obs."""
    if request.genes == "rows":
        raise ValueError("an h5ad file has its genes in columns.")
    with library():
        data = extra("anndata").read_h5ad(path)
    parts = {"X": data.X, **data.layers, "raw": data.layers.get("raw", data.raw and data.raw.X)}
    parts = {name: values for name, values in parts.items() if name and values is not None}
    if (name := request.layer or "X") not in parts:
        raise ValueError(f"it has no {name!r}. Set layer to one of {listing(parts, 10)}.")
    var = data.raw.var if name == "raw" and "raw" not in data.layers else data.var

    texts = [var[k] for k in var if var[k].dtype.kind == "O" or matches([str(k)], ID_HEADING)[0]]
    names = [as_text(column) for column in (var.index.to_series(), *texts)]
    if is_counter(names[0]):  # Row numbers never beat a column of names.
        names = [own for own in names[1:] if 2 * len(set(own)) > len(own)] or names
    matrix = _matrix(
        parts[name], as_text(data.obs_names.to_series()), names, f"from {name}", request
    )
    matrix.fields = [Field(str(key), partial(as_text, data.obs[key])) for key in data.obs]
    if others := [f"{k!r} ({v.shape[1]:,} genes)" for k, v in parts.items() if k != name]:
        matrix.notes.append(f"Set layer to read {' or '.join(others)} instead.")
    return _chosen(matrix, request)


def read_mtx(path: Path, request: Request) -> Matrix:
    """A 10x matrix, with the features and barcodes that lie beside it."""
    features, barcodes = _beside(path, "features", "genes"), _beside(path, "barcodes")
    with library():
        *shape, n_values = io.mminfo(path)[:3]
        sizes = [len(features), len(barcodes)]
        if shape not in (sizes, sizes[::-1]) or n_values > 1000 * path.stat().st_size:
            raise ValueError(
                f"it announces {shape[0]:,} × {shape[1]:,} with {n_values:,} values, for "
                f"{sizes[0]:,} features and {sizes[1]:,} barcodes."
            )
        values = sparse.coo_matrix(io.mmread(path))
    values = (values.T if shape == sizes else values).tocsr()
    return _tenx(values, as_text(barcodes[0]), [as_text(features[j]) for j in features], request)


def read_h5(path: Path, request: Request) -> Matrix:
    """Cell Ranger's HDF5 file, of version 3 and later or of version 2."""
    with library(), extra("h5py").File(path, "r") as file:
        groups = [group for group in file.values() if "barcodes" in getattr(group, "keys", list)()]
        if len(groups) != 1:
            raise ValueError("of HDF5 files, only h5ad and a 10x matrix of one genome are read.")
        group = groups[0]
        keys = ["genes", "gene_names"]
        if "features" in group:
            keys = ["features/id", "features/name", "features/feature_type"]
        barcodes, *features = (group[key].asstr("utf-8")[:] for key in ["barcodes", *keys])
        arrays = tuple(group[key][:] for key in ("data", "indices", "indptr"))
        values = sparse.csr_matrix(arrays, (len(barcodes), len(features[0])))
    return _tenx(values, barcodes, features, request)


def _beside(path: Path, *kinds: str) -> pd.DataFrame:
    # GEO puts a sample's accession before each of the three names.
    prefix = path.name.rpartition("matrix")[0]
    names = [f"{prefix}{kind}.tsv{end}" for kind in kinds for end in ("", ".gz")]
    for name in names:
        if (file := path.with_name(name)).exists():
            return pd.read_csv(file, sep="\t", header=None, dtype=str, na_filter=False)
    raise ValueError(f"it needs {names[0]} beside it, as 10x Genomics writes it.")


def _tenx(
    values: Any, barcodes: np.ndarray, features: list[np.ndarray], request: Request
) -> Matrix:
    """``features`` are the IDs, then any symbols, then any kinds of feature."""
    names = features[:2][::-1]
    # A symbol that two genes share names neither.
    names[0] = np.where(pd.Index(names[0]).duplicated(keep=False), features[0], names[0])
    matrix = _matrix(values, barcodes, names, "10x Genomics", request)
    if len(features) > 2 and (is_gene := features[2] == "Gene Expression").any():
        others = ~is_gene & ~among(matrix.genes, request.known_genes)
        matrix = matrix.without_genes(others, "as not gene expression")
    return _chosen(matrix, request)


def _matrix(
    values: Any, samples: np.ndarray, names: list[np.ndarray], layout: str, request: Request
) -> Matrix:
    """The genes take the list of names with most of the known genes, or else the first."""
    if sparse.issparse(values):
        values.check_format()
    values = values if values.dtype.kind == "f" else values.astype(np.float64)
    return Matrix(values, samples, names[request.gene_hits(names).argmax()], layout)


def _chosen(matrix: Matrix, request: Request) -> Matrix:
    wanted = ~among(matrix.samples, request.ignore)
    if request.columns:
        wanted &= request.named_columns(matrix.samples)
    unwanted = request.not_genes(matrix.genes)
    return matrix.take_samples(wanted).without_genes(unwanted, "as not measurements")
