"""What every format is read into: samples × genes, and the fields that describe the samples."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shrinkda._names.text import among, listing, locate

# What R, LINCS, the GDC, cBioPortal and TCGA write where a sample has no value.
_UNKNOWN = ["NA", "-666", "-666.0", "'--"] + [
    f"[{words}]"
    for words in (
        *("Not Available", "Not Applicable", "Not Evaluated", "Not Reported"),
        *("Unknown", "Discrepancy", "Pending"),
    )
]


@dataclass(frozen=True)
class Field:
    """A row or column of text that describes the samples. It is read only if it is wanted."""

    name: str
    read: Callable[[], np.ndarray]
    tag: str = ""  # tells it from another of its name, as GEO's channel does

    def take(self, chosen: np.ndarray) -> "Field":
        return replace(self, read=lambda: self.read()[chosen])

    def values(self) -> np.ndarray:
        """The text, with an empty string for each missing value."""
        text = self.read()
        return np.where(among(text, _UNKNOWN), "", text)


@dataclass
class Matrix:
    """Measurements, samples × genes."""

    values: Any  # an array or a sparse matrix
    samples: np.ndarray
    genes: np.ndarray
    layout: str  # how it was found in the file, for the summary
    fields: list[Field] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    aliases: np.ndarray | None = None  # other names by which a sheet may know the samples
    label: str | None = None  # the field of classes, if the format has one

    def take_samples(self, chosen: np.ndarray) -> "Matrix":
        """The samples under a mask."""
        if chosen.all():
            return self
        return replace(
            self,
            values=self.values[chosen],
            samples=self.samples[chosen],
            fields=[field.take(chosen) for field in self.fields],
            aliases=None if self.aliases is None else self.aliases[chosen],
        )

    def without_genes(self, unwanted: np.ndarray, why: str) -> "Matrix":
        """The genes outside a mask, with a note of the others."""
        if not unwanted.any():
            return self
        notes = [*self.notes, f"Left out {why}: {listing(self.genes[unwanted], 10)}."]
        values, genes = self.values[:, ~unwanted], self.genes[~unwanted]
        return replace(self, values=values, genes=genes, notes=notes)


def distinct_names(fields: list[Field]) -> np.ndarray:
    """A name for each field. Those that share one become `tissue:ch1`, or else `tissue:1`."""
    names = Counter(field.name for field in fields)
    tags = Counter((field.name, field.tag) for field in fields)
    seen: Counter[str] = Counter()
    distinct = []
    for field_ in fields:
        seen[field_.name] += 1
        tag = field_.tag if tags[field_.name, field_.tag] == 1 else seen[field_.name]
        distinct.append(field_.name if names[field_.name] == 1 else f"{field_.name}:{tag}")
    return np.array(distinct, object)


def pick(fields: list[Field], name: str) -> np.ndarray:
    """The values of the field that the user named."""
    distinct = distinct_names(fields)
    found = locate(np.array([field.name for field in fields], object), name)
    found = found if len(found) else locate(distinct, name)
    if not len(found):
        choices = f"; there are {listing(distinct, 40)}" if fields else ""
        raise ValueError(f"found no row or column {name!r} that describes the samples{choices}.")
    values = [fields[k].values() for k in found]
    if any((other != values[0]).any() for other in values[1:]):
        choices = " or ".join(
            f"{distinct[k]!r} ({listing(dict.fromkeys(own), 2)})"
            for k, own in zip(found[:10], values, strict=False)
        )
        raise ValueError(
            f"{name!r} is ambiguous: there are {len(found)} rows or columns of that name. "
            f"Name one of them: {choices}."
        )
    return values[0]
