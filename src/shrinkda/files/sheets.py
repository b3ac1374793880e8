"""Sample sheets, which are joined by ID, and CLS files, which follow the matrix's order."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from shrinkda._names import Match, is_counter, match_samples
from shrinkda._names.headings import ID_HEADING, NO_HEADING
from shrinkda._names.text import among, listing, locate, matches, replaced, upper
from shrinkda.files.matrix import Field, Matrix
from shrinkda.files.table import Table, wordy


class Sheet:
    """A sample sheet, as text. Its column of IDs is the one that holds most of the samples."""

    def __init__(self, table: Table, label: str | None) -> None:
        self.header = table.header
        self.columns = [table.column(j) for j in range(len(table.header))]
        variety = np.array([len(set(column) - {""}) for column in self.columns])
        if label is not None:
            variety[locate(self.header, label)] = 0
        if not variety.any():
            raise ValueError("it has no column of sample IDs.")
        self._headed = matches(self.header, ID_HEADING) & ~matches(self.header, NO_HEADING)
        self._varied = (2 * variety > variety.max()) | (self._headed & (variety > 0))
        # Beside a column of names, row numbers are no IDs, and any other column must prove to be.
        names = self._varied & (wordy(table.kind, 0) | self._headed)
        self._doubtful = ~names if names.any() else ~self._varied
        counters = matches(self.header, NO_HEADING) & [is_counter(c) for c in self.columns]
        keys = np.flatnonzero((variety > 0) & ~(self._doubtful & counters)).tolist()
        self._keys = sorted(keys, key=lambda j: (self._doubtful[j], ~self._headed[j], counters[j]))

    def ids(self) -> np.ndarray:
        """The values of the columns that may hold the IDs."""
        ids = np.concatenate([self.columns[j] for j in self._keys if self._varied[j]])
        return ids[ids != ""]

    def hits(self, candidates: list[np.ndarray]) -> np.ndarray:
        """How many of the samples each candidate list of names holds."""
        exact = np.array([max(self._exact(j, names) for j in self._keys) for names in candidates])
        sizes = np.minimum([len(names) for names in candidates], len(self.columns[0]))
        if (2 * exact > sizes).any():
            return exact
        return np.maximum(exact, [self.holds(names[:5000]).sum() for names in candidates])

    def holds(self, *forms: np.ndarray) -> np.ndarray:
        """Which samples the sheet has, or may have, by the best of the forms of their names."""
        match = self._find(forms)[2]
        return (match.positions >= 0) | match.ambiguous

    def picks(self, *forms: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Which samples the sheet has, and notes. Any doubt about one is an error."""
        key, samples, match = self._find(forms)
        ids, found = self.columns[key], match.positions >= 0
        unused = pd.unique(ids[~among(ids, ids[match.positions[found]]) & (ids != "")])
        if match.ambiguous.any():
            raise ValueError(
                f"the samples {listing(samples[match.ambiguous])} do not match the sample sheet's "
                f"IDs ({listing(unused, 3)}) one to one. Write their whole IDs in the sheet, or "
                "pick among them with columns."
            )
        if among([self.header[key]], samples[~found])[0] and not self._headed[key]:
            raise ValueError(
                f"the sample sheet has no header: its first row is about {self.header[key]!r}. "
                "Add one, such as 'sample,class'."
            )
        spellings = dict(zip(_as_numbers(unused), unused, strict=True))
        for name, number in zip(samples[~found], _as_numbers(samples[~found]), strict=True):
            if spellings.get(number, name) != name:
                raise ValueError(
                    f"the matrix has the sample {name!r} where the sample sheet has "
                    f"{spellings[number]!r}. IDs must be spelled alike."
                )
        if not found.any():
            raise ValueError(
                "no column of the sample sheet holds the matrix's sample IDs "
                f"({listing(samples, 3)}); its column {self.header[key]!r} has {listing(ids, 3)}. "
                "If the IDs are only part of each heading, set columns, as in '*_counts'."
            )
        absent = [] if found.all() else [f"Not in the sample sheet: {listing(forms[0][~found])}."]
        return found, absent

    def join(self, matrix: Matrix) -> tuple[Matrix, list[str]]:
        """The sheet's samples with its columns as fields, and the names of all but the IDs'."""
        matrix_forms = [form for form in (matrix.samples, matrix.aliases) if form is not None]
        found, notes = self.picks(*matrix_forms)
        key, _, match = self._find(matrix_forms)
        ids = self.columns[key]
        wanted = ids[match.positions[found]]
        if len(unused := pd.unique(ids[~among(ids, wanted) & (ids != "")])):
            notes.append(f"Only in the sample sheet: {listing(unused)}.")

        def column(j: int) -> np.ndarray:
            pairs = pd.DataFrame({"id": ids, "value": self.columns[j]})[among(ids, wanted)]
            values = pairs.drop_duplicates().set_index("id")["value"]
            if len(clashes := values.index[values.index.duplicated()]):
                raise ValueError(
                    f"the sample sheet gives {listing(clashes)} more than one {self.header[j]!r}."
                )
            return values.loc[wanted].to_numpy(object)

        matrix = matrix.take_samples(found)
        fields = [Field(name, partial(column, j)) for j, name in enumerate(self.header) if name]
        hidden = set(upper(self.header))
        fields += [field for field in matrix.fields if field.name.upper() not in hidden]
        others = [name for j, name in enumerate(self.header) if j != key and name]
        return replace(matrix, fields=fields, notes=matrix.notes + match.notes + notes), others

    def _exact(self, j: int, samples: np.ndarray) -> int:
        hits = among(samples, self.columns[j][self.columns[j] != ""]).sum()
        return 0 if self._doubtful[j] and hits < 0.9 * len(samples) else int(hits)

    def _find(self, forms: Iterable[np.ndarray]) -> tuple[int, np.ndarray, Match]:
        """The column of IDs, the form of the samples' names that it has, and their rows."""
        choices = [(j, form) for j in self._keys for form in forms]
        choices.sort(key=lambda choice: -self._exact(*choice))
        tried = []
        for j, samples in choices:
            if self._exact(j, samples) or not self._doubtful[j]:
                match = match_samples(samples, self.columns[j])
                n_found = (match.positions >= 0).sum()
                tried.append((n_found + match.ambiguous.sum() / 2, (j, samples, match)))
                if n_found == min(len(samples), len(self.columns[j])):
                    break
        return max(tried, key=lambda pair: pair[0])[1]


def cls_labels(lines: Iterable[str]) -> np.ndarray:
    """The labels of a categorical CLS file."""
    words = [line.split() for line in lines if line.strip()]
    if len(words) < 3 or not words[0][0].isdecimal() or not words[1][0].startswith("#"):
        raise ValueError("expected a CLS file's three lines: counts, '#' and names, and labels.")
    names = np.array(" ".join(words[1])[1:].split(), object)
    which, codes = pd.factorize(np.array([label for line in words[2:] for label in line], object))
    if len(which) != int(words[0][0]):
        raise ValueError(f"it announces {words[0][0]} samples but has {len(which)} labels.")
    positions = match_samples(codes, names).positions
    spelled = [locate(names, code) for code in codes]
    if all(len(found) == 1 for found in spelled):
        return names[np.concatenate(spelled)][which]
    if len(codes) != len(names):
        raise ValueError(f"it names {len(names)} classes but uses {len(codes)} labels.")
    numbered = all(code.isdecimal() for code in codes)
    misplaced = (positions >= 0) & (positions != np.arange(len(codes)))
    if (numbered and list(codes) != sorted(codes, key=int)) or (misplaced.any() and not numbered):
        raise ValueError(
            f"its labels first appear in the order {listing(codes)}, and programs disagree on "
            f"whether that order or the label says which is {names[0]!r}. Write the class "
            "names in place of the labels."
        )
    return names[which]


def _as_numbers(ids: np.ndarray) -> np.ndarray:
    """IDs as a spreadsheet leaves those that it takes for numbers: 007 and 7.0 become 7."""
    return replaced(ids, r"^X?0*(\d+)(\.0)?$", r"\1")
