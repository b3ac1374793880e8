"""The SIGNATURE of a command: a file that was saved, or a table that someone published."""

import re
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from shrinkda._data.inputs import some
from shrinkda.cli import matrices
from shrinkda.cli.samples import NONE
from shrinkda.files import read
from shrinkda.signature import Signature
from shrinkda.signature.published import is_intercept

COEFFICIENT = re.compile(r"coef.*|beta|weight|estimate|s\d+", re.IGNORECASE)


def locate(options: Namespace) -> None:
    if options.signature.is_dir():
        options.signature /= "signature.json"


def load(options: Namespace) -> Signature:
    path, transform = options.signature, None if options.transform == NONE else options.transform
    if _is_table(path):
        return _from_table(options, transform)
    if options.table is not None or options.classes is not None:
        raise ValueError(f"--table and --classes describe a table, but {path} is a signature file.")
    signature = Signature.load(path)
    if options.transform is None or transform == signature.transform or signature.ranked:
        return signature
    adapting = options.command == "adapt" or options.recentre
    if adapting and "reference" not in (transform, signature.transform):
        return replace(signature, transform=transform, total=None)
    raise ValueError(
        f"The signature was fitted with --transform {signature.transform or NONE}, and treats new "
        "samples alike. For a site with values of another kind, use shrinkda adapt or --recentre."
    )


def _is_table(path: Path) -> bool:
    if path.suffix.lower() == ".json" or not path.is_file():
        return False
    with path.open("rb") as file:
        return b"{" not in file.read(4)


def unlabelled(options: Namespace, signature: Signature) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The MATRIX to which the signature is applied, and the arguments that go with it."""
    names = covariates(options, signature)
    table = matrices.read_one(options, label=False, annotations=names, **known(options, signature))
    return table.X, arguments(options, table.about[names] if names else None)


def known(options: Namespace, signature: Signature) -> dict[str, Any]:
    """What helps `read` to find the genes."""
    return {"known_genes": signature.genes, "gene_map": options.gene_map}


def arguments(options: Namespace, values: pd.DataFrame | None) -> dict[str, Any]:
    """What all of a signature's methods take."""
    return {"covariates": values, "gene_map": options.gene_map, "check_scale": options.check_scale}


def covariates(options: Namespace, signature: Signature) -> list[str]:
    if signature.covariates is None:
        return []
    names = signature.covariates.names
    options.messages.note(
        f"The signature adjusts for {some(names, 20)}, which must be in --samples or in MATRIX."
    )
    return names


def _from_table(options: Namespace, transform: str | None) -> Signature:
    try:
        table = read(options.signature, genes="rows", verbose=False)[0].T
    except ValueError as error:
        what = "neither a signature file nor a table with genes as rows"
        raise ValueError(f"SIGNATURE is {what}: {error}") from None
    kind = options.table
    if kind is None:
        single = table.shape[1] == 1
        linear = is_intercept(table.index).any() or (
            single and COEFFICIENT.fullmatch(table.columns[0])
        )
        if single and not linear:
            raise ValueError(
                f"{options.signature} is not a signature file. If its column {table.columns[0]!r} "
                "holds genes' coefficients, use --table coefficients."
            )
        kind = "coefficients" if linear else "spearman"
        meaning = "coefficients" if linear else "centroids, compared by Spearman's correlation"
        options.messages.note(
            f"{options.signature.name} is taken for a table of {meaning}. --table says otherwise."
        )
    if kind == "coefficients":
        return Signature.from_coefficients(table, classes=options.classes, transform=transform)
    if options.classes is not None:
        raise ValueError("--classes is for coefficients. Centroids are named by their columns.")
    return Signature.from_centroids(table, kind, transform=transform)
