"""``shrinkda predict``."""

import importlib.util
import re
import sys
import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from shrinkda._data.inputs import as_source, some
from shrinkda.cli import output, signatures

# Names that a spreadsheet turns into other numbers or into dates when it opens a text file.
FRAGILE = re.compile(
    r"0\d+|\d{16,}|\d+e\d+|\d+([-/]\d+){1,2}|(mar|march|sep|sept|oct|dec)\d+", re.I
)
LIBRARIES = {".xlsx": "openpyxl", ".h5ad": "anndata"}


def run(options: Namespace) -> None:
    signatures.locate(options)
    if (target := options.output) is not None:
        _check_target(target, options)
    signature = signatures.load(options)
    X, arguments = signatures.unlabelled(options, signature)
    calls = signature.report(X, recentre=options.recentre, **arguments)
    calls.index.name = "sample"

    if target is None:
        output.write_table(calls, sys.stdout)
    else:
        with output.staged(target.parent, [target.name], options) as folder:
            if target.suffix.lower() == ".h5ad":
                _annotated(options, X, calls).write_h5ad(folder / target.name)
            else:
                output.write_table(calls, folder / target.name)
        fragile = [name for name in calls.index if FRAGILE.fullmatch(name)]
        if fragile and target.suffix.lower() not in LIBRARIES:
            advice = f"A spreadsheet would alter IDs such as {some(fragile[:3])}: give it an .xlsx."
            warnings.warn(advice, stacklevel=1)
    flags = f"{calls['ambiguous'].sum():,} ambiguous, {calls['unknown'].sum():,} unknown"
    print(f"Called {len(calls):,} samples: {flags}.", file=sys.stderr)


def _check_target(target: Path, options: Namespace) -> None:
    output.check(target.parent, [target.name], options)
    if (suffix := target.suffix.lower()) not in (".csv", ".tsv", ".txt", *LIBRARIES):
        raise ValueError(f"--output must end in .csv, .tsv, .txt, .xlsx or .h5ad, unlike {target}.")
    if suffix in LIBRARIES and not importlib.util.find_spec(library := LIBRARIES[suffix]):
        raise ImportError(f"Writing {suffix} needs {library}: pip install {library}")


def _annotated(options: Namespace, X: pd.DataFrame, calls: pd.DataFrame) -> Any:
    """The input's AnnData, or else one of the values that were read, with the calls in `obs`."""
    import anndata

    if [path.suffix.lower() for path in options.matrix] == [".h5ad"]:
        data = anndata.read_h5ad(options.matrix[0])
    else:
        obs, var = (pd.DataFrame(index=names.astype(object)) for names in X.axes)
        data = anndata.AnnData(as_source(X).values, obs, var)
    calls = calls.rename(columns=lambda name: name.replace("/", "_"))  # HDF5 takes it for a folder.
    calls = calls.astype({"label": "category"})
    if len(calls) < data.n_obs:  # The sample sheet picked some of them.
        calls = calls.astype({"ambiguous": "boolean", "unknown": "boolean"})
        calls = calls.reindex(data.obs_names.str.strip())
    prefix = ""
    while calls.add_prefix(prefix).columns.isin(data.obs.columns).any():
        prefix += "shrinkda_"
    if prefix:
        options.messages.note(f"obs keeps its own columns, and the new ones start with {prefix}.")
    data.obs = pd.concat([data.obs, calls.add_prefix(prefix).set_axis(data.obs_names)], axis=1)
    return data
