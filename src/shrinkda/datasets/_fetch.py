"""The downloadable data sets of Huang et al. 2009."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from shrinkda.datasets._srbct import load_srbct

BASE_URL = "https://raw.githubusercontent.com"


class Origin(NamedTuple):
    """An R data file holding ``NAME.x`` and ``NAME.y``, or a list ``NAME`` with ``x`` and ``y``."""

    repository: str  # with its commit
    file: str
    sha256: str
    descr: str
    classes: dict[int, str] | None = None  # names for numbered classes; others are left out


SOURCES = {
    "colon": Origin(
        "cran/rda/4745f9fb3b150c18a94a5f5929c4e190cabe6139",
        "colon.rda",
        "fbfe8c7c38961443b202e19494d6614bc1f0e18e75a40093f4c1a30e6a3aa759",
        "Colon tissue: 62 samples x 2000 genes, 22 normal and 40 tumour. "
        "Alon et al. (1999); copy from the R package rda.",
        {1: "normal", 2: "tumour"},
    ),
    "prostate": Origin(
        "cran/sda/e63199d889983ff06c3474cf1c09189a2f7d80d7",
        "singh2002.rda",
        "b9d09321644e79973bb0e0fbac519c55f5eca1356d1fa2c68d9e2116a48912e2",
        "Prostate tissue: 102 samples x 6033 genes, 52 cancer and 50 healthy. "
        "Singh et al. (2002); copy from the R package sda.",
    ),
    "lung": Origin(
        "ramhiser/datamicroarray/a95f6f68ed3debf48ee54f198435fa12aa655b16",
        "gordon.RData",
        "09173f9c7b7d30bbbeca08b945755a03ad7601f4560bb185d47e3e441fc096f3",
        "Lung tumours: 181 samples x 12533 genes, raw intensities, 150 adenocarcinoma and "
        "31 mesothelioma. Gordon et al. (2002); copy from the R package datamicroarray.",
    ),
    "brain": Origin(
        "cran/rda/4745f9fb3b150c18a94a5f5929c4e190cabe6139",
        "brain.rda",
        "08b9b6fffdddd3dac0c9a37512584b31b8659fbbcc10161f0b93d6d1ac0de32a",
        "Brain tumours: 38 samples x 5597 genes. The source numbers its classes; class 4, with "
        "four samples, is left out. Pomeroy et al. (2002); copy from the R package rda.",
        {number: f"class{number}" for number in (1, 2, 3, 5)},
    ),
}


def fetch(
    name: str, *, data_home: str | os.PathLike[str] | None = None, return_X_y: bool = False
) -> Bunch | tuple[pd.DataFrame, pd.Series]:
    """Load a data set of Huang et al. (2009), downloading it on first use.

    All but ``"srbct"`` need the ``datasets`` extra. Files are checked against their SHA-256.

    Parameters
    ----------
    name : {"colon", "prostate", "lung", "brain", "srbct"}
    data_home : path, optional
        The cache, which may be read-only once filled. The default is ``$SHRINKDA_DATA/paper``
        where that variable is set, else the user's cache folder.
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of a Bunch.

    Returns
    -------
    Bunch
        ``data`` (samples × genes DataFrame), ``target`` (Series) and ``DESCR``. Genes that the
        source does not name are ``gene1``, ``gene2``...

    Examples
    --------
    >>> fetch("srbct").data.shape
    (83, 2308)
    """
    if name == "srbct":
        return load_srbct(return_X_y=return_X_y)
    if name not in SOURCES:
        raise ValueError(f"Unknown data set {name!r}; choose from {', '.join(SOURCES)}, srbct.")
    try:
        import pooch
        import rdata
    except ImportError as error:
        raise ImportError(
            f"fetch({name!r}) needs pooch and rdata: pip install 'shrinkda[datasets]'"
        ) from error

    source = SOURCES[name]
    if data_home is None:
        root = os.environ.get("SHRINKDA_DATA")
        data_home = Path(root, "paper") if root else pooch.os_cache("shrinkda")
    path = pooch.retrieve(
        f"{BASE_URL}/{source.repository}/data/{source.file}",
        known_hash=f"sha256:{source.sha256}",
        fname=source.file,
        path=data_home,
    )

    objects, stem = rdata.read_rda(path, default_encoding="utf-8"), Path(source.file).stem
    parts = objects.get(stem) or {part: objects[f"{stem}.{part}"] for part in "xy"}
    x, y = parts["x"], pd.Series(np.asarray(parts["y"]), name="class")
    genes = getattr(x, "coords", {}).get("dim_1", [f"gene{j + 1}" for j in range(x.shape[1])])
    X = pd.DataFrame(np.asarray(x, dtype=np.float64), columns=np.asarray(genes))
    X.index = y.index = pd.Index([f"sample{i + 1}" for i in range(len(y))])
    if source.classes:
        y = y.map(source.classes).dropna()
        X = X.loc[y.index]
    return (X, y) if return_X_y else Bunch(data=X, target=y, DESCR=source.descr)
