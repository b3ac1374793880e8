"""One matcher for sample and gene IDs: exactly, and then by ever looser forms, if one to one."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from shrinkda._names import human
from shrinkda._names.human import spelling
from shrinkda._names.text import counted, listing, matches, replaced

GeneMap: TypeAlias = Mapping | pd.Series | pd.DataFrame | str | os.PathLike[str]

# A step takes the distinct names of both sides, and returns the pairs that may be the same, as
# positions in the columns "wanted" and "name".
Step = Callable[[np.ndarray, np.ndarray], pd.DataFrame]

_FILE = (
    r".*[/\\].*|.+\.(bam|sam|cram|cel|rcc|idat|f(ast)?q|txt|tsv|csv|tab|sf|counts?|results)(\.gz)?"
)


@dataclass(frozen=True)
class Match:
    """Where each wanted name is."""

    positions: np.ndarray  # among the names, or −1; the first, if the name is repeated
    exact: np.ndarray  # whether it was found as it is written
    ambiguous: np.ndarray  # whether it was not found because the match is not one to one
    notes: list[str]  # sentences on what was matched in another form, and what is ambiguous


def match_samples(wanted: Iterable[object], names: Iterable[object]) -> Match:
    """Find sample IDs, also in another spelling, in a file's path, or as a shorter TCGA barcode."""
    steps: list[tuple[str, Step]] = [
        ("in another spelling", partial(_by_key, spelling)),
        ("by the names of files", _by_path),
        *(("by the start of the barcode", partial(_by_barcode, n)) for n in (16, 15, 12)),
    ]
    return _match(_as_text(wanted), _as_text(names), steps, "sample")


def match_genes(
    wanted: Iterable[object], names: Iterable[object], gene_map: GeneMap | None = None
) -> Match:
    """Find genes, also in another spelling or by another kind of human identifier.

    ``gene_map`` pairs names of one side with names of the other, either way round: a dict, a
    Series, or the first two columns of a DataFrame or of a text file. It comes before all else.
    """
    wanted, names = _as_text(wanted), _as_text(names)
    steps: list[tuple[str, Step]] = [
        ("despite letter case, punctuation or version", partial(_by_key, spelling)),
        ("by their human identifiers", partial(_by_key, human.current_ids)),
        ("by their aliases", partial(_by_key, human.any_ids)),
    ]
    found = _match(wanted, names, steps, "gene")
    if gene_map is not None:
        return _follow_map(wanted, names, _as_pairs(gene_map), found)
    # Had these come from a table numbered like this one, they would all have been found.
    if (found.positions < 0).any() and human.is_counter(names) and human.are_entrez(wanted):
        note = "The genes are only numbered, and row numbers are not taken for identifiers."
        none = np.zeros(len(wanted), bool)
        return Match(np.full(len(wanted), -1), none, none, [note])
    return found


def _match(
    wanted: np.ndarray, names: np.ndarray, steps: list[tuple[str, Step]], noun: str
) -> Match:
    repeats, wanted = pd.factorize(wanted)
    first = np.flatnonzero(~pd.Index(names, object).duplicated() & (names != ""))
    names = names[first]
    found = pd.Index(names, object).get_indexer(pd.Index(wanted, object))
    exact, doubtful, notes = found >= 0, np.zeros(len(wanted), bool), []
    for how, step in steps:
        taken = np.isin(np.arange(len(names)), found)
        if (found >= 0).all() or taken.all():
            break
        pairs = step(wanted, names)
        single = ~pairs.duplicated("wanted", keep=False) & ~pairs.duplicated("name", keep=False)
        i, j = pairs["wanted"].to_numpy(int), pairs["name"].to_numpy(int)
        free = (found[i] < 0) & ~doubtful[i] & ~taken[j]
        new = free & single.to_numpy()
        found[i[new]], doubtful[i[free & ~new]] = j[new], True
        notes += _matched(wanted[i[new]], names[j[new]], noun, how)
    notes += _ambiguous(wanted[doubtful])
    return Match(np.append(first, -1)[found][repeats], exact[repeats], doubtful[repeats], notes)


def _by_key(
    key: Callable[[np.ndarray], np.ndarray], wanted: np.ndarray, names: np.ndarray
) -> pd.DataFrame:
    return _join(pd.Series(key(wanted), dtype=object), pd.Series(key(names), dtype=object))


def _join(wanted: pd.Series, names: pd.Series) -> pd.DataFrame:
    """The pairs of positions that share a key. Two of a key on one side prove it ambiguous."""
    sides = [
        pd.DataFrame({"key": keys.to_numpy(object), side: keys.index}).dropna().drop_duplicates()
        for side, keys in (("wanted", wanted), ("name", names))
    ]
    sides[1] = sides[1].groupby("key", sort=False).head(2)
    return sides[0].merge(sides[1], on="key")[["wanted", "name"]].drop_duplicates()


def _by_barcode(length: int, wanted: np.ndarray, names: np.ndarray) -> pd.DataFrame:
    """A TCGA barcode names a patient in 12 characters, a sample in 15 and a vial in 16."""
    sides = []
    for side in (wanted, names):
        where = np.flatnonzero(matches(side, "TCGA[-._].*"))
        sides.append(pd.Series(spelling(side[where]), where, object))
    pairs = _join(*(side.str[:length] for side in sides))
    sizes = [side.str.len()[pairs[key]].to_numpy() for side, key in zip(sides, pairs, strict=True)]
    return pairs[np.minimum(*sizes) == length]


def _by_path(wanted: np.ndarray, names: np.ndarray) -> pd.DataFrame:
    """An ID is a run of whole words in a file's path, which either side may hold."""
    one, other = (
        _join(_id_in_path(wanted, names), pd.Series(spelling(names), dtype=object)),
        _join(pd.Series(spelling(wanted), dtype=object), _id_in_path(names, wanted)),
    )
    return pd.concat([one, other]).drop_duplicates()


def _id_in_path(paths: np.ndarray, ids: np.ndarray) -> pd.Series:
    """For each name that is a path, the spelling of the longest IDs that stand in it."""
    where = np.flatnonzero(matches(paths, _FILE))
    known = set(spelling(ids))
    runs = []
    # STAR adds its endings with no mark between.
    for path in spelling(replaced(paths[where], r"(Aligned|ReadsPerGene)\.", r".\1.")):
        words = [word.span() for word in re.finditer(r"[^._]+", path)][-40:]
        spans = ((a, b) for k, (a, _) in enumerate(words) for _, b in words[k:])
        runs.append({path[a:b] for a, b in spans} & known)
    # An ID that stands in every path, such as the 1 of a folder run_1, says nothing.
    shared = {
        run for run, n in Counter(r for own in runs for r in own).items() if 1 < n == len(runs)
    }
    runs = [own - shared or own for own in runs]
    longest = [[run for run in own if not any(run in r and run != r for r in own)] for own in runs]
    return pd.Series(longest, where, dtype=object).explode()


def _follow_map(wanted: np.ndarray, names: np.ndarray, pairs: np.ndarray, found: Match) -> Match:
    """Amend a match with the user's pairs of names."""

    def links(own: int) -> pd.DataFrame:
        i = match_genes(pairs[:, own], wanted).positions
        j = match_genes(pairs[:, 1 - own], names).positions
        return pd.DataFrame({"wanted": i, "name": j})[(i >= 0) & (j >= 0)].drop_duplicates()

    own, linked = max(((own, links(own)) for own in (1, 0)), key=lambda way: len(way[1]))
    # Several probes may stand for one gene, but a name in the first column for only one.
    doubtful = linked.duplicated("wanted", keep=False)
    doubtful |= linked.duplicated("name" if own else "wanted", keep=False)
    doubtful = doubtful.to_numpy()
    i, j = linked["wanted"].to_numpy(), linked["name"].to_numpy()

    positions = np.full(len(wanted), -1)
    positions[i[~doubtful]] = j[~doubtful]
    rest = ~np.isin(np.arange(len(wanted)), i)
    others = match_genes(wanted[rest], np.where(np.isin(np.arange(len(names)), j), "", names))
    positions[rest] = others.positions
    notes = _matched(wanted[i[~doubtful]], names[j[~doubtful]], "gene", "by gene_map")
    notes += _ambiguous(pd.unique(wanted[i[doubtful]])) + others.notes
    ambiguous = ~rest & (positions < 0)
    ambiguous[rest] = others.ambiguous
    return Match(positions, found.exact & (positions == found.positions), ambiguous, notes)


def _as_pairs(gene_map: GeneMap) -> np.ndarray:
    if isinstance(gene_map, str | os.PathLike):
        # A header is one more pair, which matches nothing.
        sep = "," if ".csv" in os.fspath(gene_map).lower() else "\t"
        gene_map = pd.read_csv(gene_map, sep=sep, header=None, dtype=str, comment="#")
        if gene_map.shape[1] < 2:
            raise ValueError("gene_map needs two columns, between tabs, or commas in a .csv file.")
    elif isinstance(gene_map, Mapping):
        gene_map = pd.Series(gene_map, dtype=object)
    if isinstance(gene_map, pd.DataFrame) and gene_map.shape[1] == 1:
        gene_map = gene_map.iloc[:, 0]
    if isinstance(gene_map, pd.Series):
        gene_map = pd.DataFrame({0: gene_map.index, 1: gene_map.to_numpy()}).explode(1)
    if not isinstance(gene_map, pd.DataFrame) or gene_map.shape[1] < 2:
        raise ValueError("gene_map must be a dict, a Series, or a table or file of two columns.")
    table = gene_map.iloc[:, :2].dropna()
    return np.column_stack([_as_text(table.iloc[:, k]) for k in (0, 1)])


def _as_text(names: Iterable[object]) -> np.ndarray:
    """Names as text, so that 7157, 7157.0 and "7157" are one."""
    array = pd.Series(names if hasattr(names, "dtype") else list(names), dtype=object).to_numpy()
    if pd.api.types.infer_dtype(array, skipna=False) == "string":
        return array
    text = (
        str(name).removesuffix(".0") if isinstance(name, float) else str(name) for name in array
    )
    return np.array(list(text), object)


def _matched(wanted: np.ndarray, names: np.ndarray, noun: str, how: str) -> list[str]:
    if not len(wanted):
        return []
    shown = ", ".join(
        f"{listing([a])} as {listing([b])}" for a, b in zip(wanted[:3], names[:3], strict=True)
    )
    more = f" and {len(wanted) - 3:,} more" if len(wanted) > 3 else ""
    return [f"Matched {counted(len(wanted), noun)} {how}: {shown}{more}."]


def _ambiguous(wanted: np.ndarray) -> list[str]:
    return [f"Not matched, as ambiguous: {listing(wanted)}."] if len(wanted) else []
