"""Which human gene a name stands for. NOTICE credits the table, which is read when first needed."""

from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd

from shrinkda._names.text import matches, replaced, upper

_ROW_NUMBER = r"\d{1,5}"


def spelling(names: np.ndarray) -> np.ndarray:
    """Names without what programs change: letter case, R's dots and X, and an ID's version."""
    names = replaced(upper(names), r"[^\pL\pN_]", ".")
    names = replaced(names, r"^(ENS[A-Z]*\d{6,}|[NX][MRP]_\d+)\.\d+$", r"\1")
    return replaced(names, r"^X([\d._])", r"\1")


def current_ids(names: np.ndarray) -> np.ndarray:
    """The Entrez ID, or None, of each current symbol, Ensembl gene ID and Entrez ID."""
    # TCGA writes ESR1|2099, and DepMap ESR1 (2099).
    keys = spelling(replaced(names, r"^.*(?:\|(\d+)| \((\d+)\))$", r"\1\2"))
    ids = _look_up(_tables()[0], keys)
    if not are_entrez(keys):
        ids[matches(keys, r"\d+")] = None
    return ids


def any_ids(names: np.ndarray) -> np.ndarray:
    """As `current_ids`, and also of each alias that only one gene has had."""
    ids = current_ids(names)
    return np.where(pd.isna(ids), _look_up(_tables()[1], spelling(names)), ids)


def are_entrez(names: np.ndarray) -> bool:
    """Whether the numbers among the names can be Entrez IDs, and not the numbers of rows.

    Over a sixth of the numbers up to 1,000 are no human gene's ID, and more of the later ones.
    """
    numbers = names[matches(names, _ROW_NUMBER)]
    unknown = pd.isna(_look_up(_tables()[0], numbers)).sum()
    return bool(unknown <= max(1, len(numbers) / 10)) and not is_counter(names)


def is_counter(names: np.ndarray) -> bool:
    """Whether the names are the numbers from 0 or 1 up, in any order."""
    if len(names) < 2 or not names[0].isdigit() or not matches(names, r"0|[1-9]\d{0,8}").all():
        return False
    numbers = np.sort(np.asarray(names).astype(int))
    return bool(numbers[0] <= 1 and (np.diff(numbers) == 1).all())


def _look_up(table: pd.Series, keys: np.ndarray) -> np.ndarray:
    return np.append(table.to_numpy(object), np.array([None]))[table.index.get_indexer(keys)]


@cache
def _tables() -> tuple[pd.Series, pd.Series]:
    """Entrez IDs by the spelling of current names, and by that of aliases."""
    with (files(__package__) / "human_genes.tsv.xz").open("rb") as file:
        genes = pd.read_csv(file, sep="\t", compression="xz", dtype=object, na_filter=False)
    genes.index = pd.Index(genes["entrez"])

    def listed(column: str) -> pd.Series:
        return genes[column][genes[column] != ""].str.split().explode()

    def by_spelling(names: pd.Series) -> pd.Series:
        pairs = pd.DataFrame({"key": spelling(names.to_numpy(object)), "id": names.index})
        return pairs.drop_duplicates().drop_duplicates("key", keep=False).set_index("key")["id"]

    ensembl = "ENSG" + listed("ensembl").str.zfill(11)
    # NCBI calls a gene LOC and its ID until it has a symbol.
    current = pd.concat([genes["entrez"], "LOC" + genes["entrez"], listed("symbol"), ensembl])
    return by_spelling(current), by_spelling(listed("aliases"))
