"""What the caller asked for and knows, which decides before anything in the file does."""

import fnmatch
import re
from dataclasses import dataclass

import numpy as np

from shrinkda._names import GeneMap, match_genes
from shrinkda._names.headings import CONTROL, SUMMARY
from shrinkda._names.text import among, listing, matches
from shrinkda.files.sheets import Sheet


@dataclass(frozen=True)
class Request:
    """The options of `read`."""

    label: str | None
    fields: list[str]  # the rows or columns asked for, such as the label and the groups
    sheet: Sheet | None
    columns: list[str]
    ignore: list[str]
    known_genes: np.ndarray
    gene_map: GeneMap | None
    genes: str | None
    layer: str | None
    worksheet: str | None
    sep: str | None
    decimal: str | None
    encoding: str
    one_of_many: bool = False  # whether the file is one of a list or folder

    def gene_hits(self, candidates: list[np.ndarray]) -> np.ndarray:
        """How many of the known genes each candidate list of names holds."""
        known = self.known_genes
        exact = np.array([among(known, names).sum() for names in candidates])
        if not len(known) or (2 * exact.max() >= len(known) and self.gene_map is None):
            return exact
        found = [match_genes(known, names, self.gene_map).positions >= 0 for names in candidates]
        # Of two columns that hold as many, the one that needs no mapping is the safer.
        return np.sum(found, axis=1) + exact / (len(known) + 1)

    def sample_hits(self, candidates: list[np.ndarray]) -> np.ndarray:
        """How many of the sheet's samples each candidate list of names holds."""
        return np.zeros(len(candidates)) if self.sheet is None else self.sheet.hits(candidates)

    def not_genes(self, names: np.ndarray) -> np.ndarray:
        """Which names are summary rows, control probes or ignored, in any format."""
        unwanted = matches(names, f"{SUMMARY}|{CONTROL}") & ~among(names, self.known_genes)
        return unwanted | among(names, self.ignore)

    def named_columns(self, names: np.ndarray) -> np.ndarray:
        """Which names `columns` picks. Each of its entries is a name, or else a glob."""
        chosen, present = among(names, self.columns), set(names)
        for entry in self.columns:
            if entry not in present:
                glob = re.compile(fnmatch.translate(entry), re.IGNORECASE)
                fits = np.array([glob.match(name) is not None for name in names], bool)
                if not fits.any():
                    raise ValueError(
                        f"no column matches {entry!r}; there are {listing(names, 12)}."
                    )
                chosen |= fits
        return chosen

    def columns_among(self, names: np.ndarray) -> bool:
        """Whether `columns` is about these names."""
        globs = [re.compile(fnmatch.translate(entry), re.IGNORECASE) for entry in self.columns[:1]]
        return any(among(self.columns, names)) or any(g.match(n) for g in globs for n in names)

    def aliases(self, names: np.ndarray) -> np.ndarray:
        """The names less the fixed ends of a glob, so that `*_TPM` finds `ana` in `ana_TPM`."""
        if len(self.columns) != 1 or self.columns[0].count("*") != 1:
            return names
        ends = re.compile("(.+)".join(map(re.escape, self.columns[0].split("*"))), re.IGNORECASE)
        return np.array([m[1] if (m := ends.fullmatch(name)) else name for name in names], object)
