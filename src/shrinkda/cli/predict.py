"""``shrinkda predict``."""

import importlib.util
import re
import sys
import warnings
from argparse import Namespace
from pathlib import Path

from shrinkda._inputs import some
from shrinkda.cli import output, signatures
from shrinkda.cli.options import READING
from shrinkda.files import read_annotated

# Names that a spreadsheet turns into other numbers or into dates when it opens a text file.
FRAGILE = re.compile(
    r"0\d+|\d{16,}|\d+e\d+|\d+([-/]\d+){1,2}|(mar|march|sep|sept|oct|dec)\d+", re.I
)


def run(options: Namespace) -> None:
    signatures.locate(options)
    if (target := options.output) is not None:
        _check_target(target, options)
    signature = signatures.load(options)
    reading = {name: getattr(options, name) for name in READING}
    X, _, _ = read_annotated(
        options.matrix, options.samples, label=False, known_genes=signature.genes, **reading
    )
    calls = signature.report(
        X, gene_map=options.gene_map, recentre=options.recentre, check_scale=options.check_scale
    )
    calls.index.name = "sample"

    if target is None:
        output.write_table(calls, sys.stdout)
    else:
        with output.staged(target.parent, [target.name], options) as folder:
            output.write_table(calls, folder / target.name)
        fragile = [name for name in calls.index if FRAGILE.fullmatch(name)]
        if fragile and target.suffix.lower() != ".xlsx":
            advice = f"A spreadsheet would alter IDs such as {some(fragile[:3])}: give it an .xlsx."
            warnings.warn(advice, stacklevel=1)
    flags = f"{calls['ambiguous'].sum():,} ambiguous, {calls['unknown'].sum():,} unknown"
    print(f"Called {len(calls):,} samples: {flags}.", file=sys.stderr)


def _check_target(target: Path, options: Namespace) -> None:
    output.check(target.parent, [target.name], options)
    if target.suffix.lower() not in (".csv", ".tsv", ".txt", ".xlsx"):
        raise ValueError(f"--output must end in .csv, .tsv, .txt or .xlsx, unlike {target}.")
    if target.suffix.lower() == ".xlsx" and not importlib.util.find_spec("openpyxl"):
        raise ImportError("Writing .xlsx needs openpyxl: pip install openpyxl")
