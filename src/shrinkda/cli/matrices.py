"""MATRIX: one file, a file for each sample, or several studies to pool on their shared genes."""

from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shrinkda._data.inputs import some
from shrinkda._names import match_genes
from shrinkda.cli.options import READING
from shrinkda.files import read_annotated


class SampleTable(NamedTuple):
    X: pd.DataFrame
    y: pd.Series | None
    about: pd.DataFrame  # all else that is said of the samples, as text
    study: pd.Series | None = None  # each sample's file, if several were pooled


def read_one(options: Namespace, **hints: Any) -> SampleTable:
    """All of MATRIX as one table, whose files must have the same genes."""
    if len(options.samples) > 1:
        raise ValueError("Give one --samples, or one for each of several studies to pool.")
    return _read(options, options.matrix, next(iter(options.samples), None), **hints)


def read_pooled(options: Namespace, **hints: Any) -> SampleTable:
    """Like `read_one`, but files of several samples each are studies with genes of their own."""
    paths, sheets = options.matrix, options.samples or [None]
    if len(paths) == 1 or (len(sheets) == 1 and not _is_study(options, paths[0], sheets[0])):
        return read_one(options, **hints)
    if len(sheets) not in (1, len(paths)):
        raise ValueError(f"Give one --samples, or one for each of the {len(paths)} files.")
    sheets = sheets * (len(paths) // len(sheets))
    tables = [_read(options, [p], sheet, **hints) for p, sheet in zip(paths, sheets, strict=True)]
    names = [path.name for path in paths]
    names = names if len(set(names)) == len(names) else [str(path) for path in paths]
    if len(set(names)) < len(names):
        raise ValueError("MATRIX has the same file twice.")

    X = pd.concat(_on_shared_genes(options, [table.X for table in tables]))
    study = np.repeat(names, [len(table.X) for table in tables])
    ids = X.index if X.index.is_unique else study.astype(object) + ":" + X.index
    options.messages.note(f"Pooling {len(paths)} studies on the {X.shape[1]:,} genes they share.")
    about = pd.concat([table.about for table in tables]).set_axis(ids)
    y = None if tables[0].y is None else pd.concat([table.y for table in tables]).set_axis(ids)
    return SampleTable(X.set_axis(ids), y, about, pd.Series(study, ids, name="file"))


def _read(options: Namespace, paths: list[Path], sheet: Path | None, **hints: Any) -> SampleTable:
    reading = {name: getattr(options, name) for name in READING}
    return SampleTable(*read_annotated(paths, sheet, **reading, **hints))


def _is_study(options: Namespace, path: Path, sheet: Path | None) -> bool:
    try:
        return len(_read(options, [path], sheet, label=False, verbose=False).X) > 1
    except ValueError:  # It may need the other files. If not, reading them all gives this error.
        return False


def _on_shared_genes(options: Namespace, tables: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """Under the first study's names. A name that a study repeats cannot be matched, and goes."""
    tables = [X.loc[:, ~X.columns.duplicated(keep=False)] for X in tables]
    genes = tables[0].columns
    matches = [match_genes(genes, X.columns) for X in tables]
    for note in (note for match in matches for note in match.notes):
        options.messages.note(note)
    if not (shared := np.all([match.positions >= 0 for match in matches], axis=0)).any():
        examples = "; ".join(some(X.columns, 2) for X in tables)
        raise ValueError(f"The files share no gene. Theirs are {examples}.")
    return [
        X.iloc[:, match.positions[shared]].set_axis(genes[shared], axis=1)
        for X, match in zip(tables, matches, strict=True)
    ]
