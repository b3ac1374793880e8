"""Finding a label by name, in the matrix's own file or in a sample sheet joined by ID."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from shrinkda._names.headings import ID_HEADING
from shrinkda._names.text import among, listing, locate, matches
from shrinkda.files._table import Table

Fields = dict[str, Callable[[], np.ndarray]]


class Sheet:
    """A sample sheet, as text."""

    def __init__(self, table: Table, label: str | None) -> None:
        self.header = table.header
        self.columns = [table.column(j) for j in range(len(table.header))]
        self.keys = list(range(len(self.header)))  # the columns that might hold the IDs
        if label is not None:
            found = locate(self.header, label)
            if len(found) > 1:
                raise ValueError(f"it has {len(found)} columns named {label!r}.")
            self.keys = [j for j in self.keys if j not in found]
        if not self.keys:
            raise ValueError("it has no column of sample IDs.")

    def ids(self) -> np.ndarray:
        """The values of the columns that are varied enough to be IDs."""
        values = [pd.unique(self.columns[j]) for j in self.keys]
        most = max(map(len, values))
        ids = np.concatenate([v for v in values if 2 * len(v) > most])
        return ids[ids != ""]

    def join(self, samples: np.ndarray) -> tuple[Fields, list[str], list[str]]:
        """The columns in the order of ``samples``, the names of all but the IDs', and notes."""
        # featureCounts names each sample by the path of its alignment file.
        stems = pd.Series(samples).str.replace(r"^(?:.*[/\\])?(.+)\.[bs]am$", r"\1", regex=True)
        forms = [samples, stems.to_numpy(object)] if stems.is_unique else [samples]
        headed = matches(self.header, ID_HEADING)

        def merit(choice: tuple[int, np.ndarray]) -> tuple[int, bool, bool]:
            j, form = choice
            return among(form, self.columns[j]).sum(), headed[j], self.header[j] != ""

        key, wanted = max(((j, form) for j in self.keys for form in forms), key=merit)
        ids = self.columns[key]
        absent = wanted[~among(wanted, ids)]
        unused = pd.unique(ids[~among(ids, wanted) & (ids != "")])
        if len(absent) == len(wanted):
            raise ValueError(
                "no column of the sample sheet holds the matrix's sample IDs "
                f"({listing(samples, 3)}); its column {self.header[key]!r} has {listing(ids, 3)}."
            )
        spellings = dict(zip(_loosely(unused), unused, strict=True))
        for name, loose in zip(absent, _loosely(absent), strict=True):
            if loose in spellings:
                raise ValueError(
                    f"the matrix has the sample {name!r} where the sample sheet has "
                    f"{spellings[loose]!r}. IDs must be spelled alike."
                )

        def column(j: int) -> np.ndarray:
            pairs = pd.DataFrame({"id": ids, "value": self.columns[j]})[among(ids, wanted)]
            values = pairs.drop_duplicates().set_index("id")["value"]
            if not values.index.is_unique:
                clashes = values.index[values.index.duplicated()]
                raise ValueError(
                    f"the sample sheet gives {listing(clashes)} more than one {self.header[j]!r}."
                )
            return values.reindex(wanted, fill_value="").to_numpy(object)

        others = [name for j, name in enumerate(self.header) if j != key and name]
        notes = [f"Not in the sample sheet: {listing(absent, 10)}."] if len(absent) else []
        if len(unused):
            notes.append(f"Only in the sample sheet: {listing(unused, 10)}.")
        return (
            {name: partial(column, j) for j, name in enumerate(self.header) if name},
            others,
            notes,
        )


def pick(fields: Fields, name: str) -> np.ndarray:
    """The field of this name, with an empty string where it says NA."""
    available = np.array(list(fields), object)
    found = locate(available, name)
    if len(found) != 1:
        choices = f"; there are {listing(available, 40)}" if fields else ""
        raise ValueError(f"found no row or column {name!r} that describes the samples{choices}.")
    values = fields[available[found[0]]]()
    return np.where(values == "NA", "", values)


def _loosely(ids: np.ndarray) -> pd.Series:
    """IDs without what spreadsheets and R change: case, punctuation, a leading X and zeros."""
    text = pd.Series(ids, dtype=object).str.lower().str.replace(r"[\W_]+", "-", regex=True)
    return text.str.replace(r"^x?0*(\d)", r"\1", regex=True).str.replace(r"-0$", "", regex=True)
