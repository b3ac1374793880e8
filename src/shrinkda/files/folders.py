"""A list or folder of files, usually of one sample each, as one matrix."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from shrinkda._names.text import listing
from shrinkda.files.matrix import Field, Matrix, distinct_names

# Among a pipeline's logs and other tables, its counts are the files of the first of these names.
_COUNTS = (
    r".*\.mtx",
    r"quant\.sf",
    r"abundance\.tsv",
    r".*\.genes\.results",
    r".*ReadsPerGene\.out\.tab",
    r".*star_gene_counts\.tsv",
    r"(?!readme|manifest|annotations\.).*\.(tsv|txt|csv|tab|sf|counts?|htseq|results|rcc|out|xlsx?)",
)
# What pipelines put after a sample's name, or in its place.
_ENDING = (
    r"[._-]?(quant\.(genes\.)?sf|abundance\.tsv|ReadsPerGene\.out\.tab|(genes|isoforms)\.results"
    r"|rna_seq\.augmented_star_gene_counts\.tsv)$|(\.htseq)?([._-]counts?)?\.\w+$"
)


def find_files(folder: Path, sheet: Path | None) -> list[Path]:
    """The tables in a folder and in those just inside it, less the sheet. A file is its own."""
    if not folder.is_dir():
        return [folder]
    paths = sorted(path for path in [*folder.glob("*"), *folder.glob("*/*")] if path.is_file())
    paths = [p for p in paths if p.name[0] not in ".~" and not (sheet and p.samefile(sheet))]
    for pattern in _COUNTS:
        if found := [p for p in paths if re.fullmatch(pattern, _unpacked(p), re.IGNORECASE)]:
            return found
    raise ValueError(f"{folder.name}: the folder holds no tables.")


def sample_names(paths: list[Path]) -> list[str]:
    """A sample's name for each file: the file's own, or else that of its folder."""
    stems = [re.sub(_ENDING, "", _unpacked(path)) for path in paths]
    folders = [path.absolute().parent.name for path in paths]
    if len(set(stems)) < len(stems) and len(set(folders)) == len(folders):
        return folders
    return [stem or folder for stem, folder in zip(stems, folders, strict=True)]


def merge(paths: list[Path], names: list[str], read: Callable[[Path, str], Matrix]) -> Matrix:
    """The samples of all the files, which must have the same genes."""
    parts: list[Matrix] = []
    for path, name in zip(paths, names, strict=True):
        part = read(path, name)
        if parts:
            part.values = part.values[:, _order(part.genes, parts[0].genes, path, paths[0])]
            part.genes = parts[0].genes
        # Reading the fields now lets go of the file's text.
        part.fields = [replace(field, read=field.read().copy) for field in part.fields]
        parts.append(part)

    samples = np.concatenate([part.samples for part in parts])
    if len(set(samples)) < len(samples) == len(paths):
        samples = np.array(names, object)  # The heading says what was measured, not in whom.
    aliases = np.concatenate([p.samples if p.aliases is None else p.aliases for p in parts])
    blocks = [part.values for part in parts]
    values = (
        sparse.vstack(blocks, "csr") if any(map(sparse.issparse, blocks)) else np.vstack(blocks)
    )
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))[:5]
    layout = f"{len(paths):,} files; {parts[0].layout}"
    return Matrix(values, samples, parts[0].genes, layout, _fields(parts), notes, aliases)


def _order(genes: np.ndarray, wanted: np.ndarray, path: Path, first: Path) -> np.ndarray | slice:
    if np.array_equal(genes, wanted):
        return slice(None)
    own, theirs = pd.Index(genes), pd.Index(wanted)
    if len(differing := own.symmetric_difference(theirs)):
        raise ValueError(
            f"the files must have the same genes, but only one of {path} and {first} has "
            f"{listing(differing)}. Give a list of the files that belong together, or set ignore."
        )
    if not (own.is_unique and theirs.is_unique):
        raise ValueError(f"gene names repeat, and {path} has them in another order than {first}.")
    return own.get_indexer(theirs)


def _fields(parts: list[Matrix]) -> list[Field]:
    """The fields that every file has."""
    named = [dict(zip(distinct_names(part.fields), part.fields, strict=True)) for part in parts]

    def joined(name: str) -> Field:
        return Field(name, lambda: np.concatenate([fields[name].read() for fields in named]))

    return [joined(name) for name in named[0] if all(name in fields for fields in named)]


def _unpacked(path: Path) -> str:
    return re.sub(r"\.(gz|bz2|xz|zip|zst)$", "", path.name)
