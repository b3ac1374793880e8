"""What a signature holds, and the fields in which a file has it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from shrinkda._array import Host
from shrinkda.signature.checks import Reference
from shrinkda.signature.covariates import Covariates
from shrinkda.signature.rules import KINDS, Rule
from shrinkda.signature.training import TrainedOn, load_genes
from shrinkda.signature.transforms import check_name


@dataclass(frozen=True)
class Total:
    """The genes whose counts made up a training sample's total, for log-CPM."""

    genes: pd.Index
    per_million: Host  # (p,) their mean counts

    @classmethod
    def load(cls, fields: dict[str, Any] | None) -> Self | None:
        if fields is None:
            return None
        genes = load_genes(fields["genes"])
        return cls(genes, np.array(fields["per_million"], float).reshape(len(genes)))


@dataclass(frozen=True)
class Ranked:
    """The genes among which a portable signature ranks a sample's values."""

    genes: pd.Index

    @classmethod
    def load(cls, fields: dict[str, Any] | None) -> Self | None:
        return None if fields is None else cls(load_genes(fields["genes"]))


@dataclass(frozen=True)
class ReferenceGenes:
    """The genes against whose mean log a sample is normalised."""

    positions: Host  # (r,) among the signature's genes
    levels: Host  # (r,) their mean logs in training
    logged: bool  # whether the values are logs already, as Ct values are

    @classmethod
    def load(cls, fields: dict[str, Any] | None) -> Self | None:
        if fields is None:
            return None
        positions, levels = np.array(fields["positions"], int), np.array(fields["levels"], float)
        return cls(positions, levels, bool(fields["logged"]))


@dataclass(frozen=True)
class Site:
    """The cohort to which a signature was adapted."""

    samples: int
    mix: Host  # (K,)

    @classmethod
    def load(cls, fields: dict[str, Any] | None) -> Self | None:
        if fields is None:
            return None
        return cls(int(fields["samples"]), np.array(fields["mix"], float))


CLASS_TYPES = {"str": str, "int": int, "float": float, "bool": bool}
# The optional parts of a signature, by their attribute, which is also their field in the file.
SECTIONS: dict[str, Any] = {
    "own": Reference,
    "background": Reference,
    "total": Total,
    "ranked": Ranked,
    "reference": ReferenceGenes,
    "covariates": Covariates,
    "site": Site,
}


@dataclass(frozen=True, eq=False, repr=False)
class Parts:
    """The data of a `Signature`, without its methods."""

    genes: pd.Index
    classes: Host
    transform: str | None
    rule: Rule
    weights: Host
    training: TrainedOn
    own: Reference | None = None
    background: Reference | None = None
    total: Total | None = None
    ranked: Ranked | None = None
    reference: ReferenceGenes | None = None
    covariates: Covariates | None = None
    site: Site | None = None

    @property
    def markers(self) -> pd.Index:
        """The genes that the rule weighs, which come first in `genes`."""
        return self.genes if self.reference is None else self.genes[: len(self.weights)]

    @property
    def reference_genes(self) -> pd.Index:
        """The genes against which a sample is normalised, if any."""
        return self.genes[:0] if self.reference is None else self.genes[self.reference.positions]


def to_fields(parts: Parts) -> dict[str, Any]:
    return {
        "genes": parts.genes,
        "classes": parts.classes,
        "class_type": type(np.array(parts.classes.tolist())[0].item()).__name__,
        "transform": parts.transform,
        "kind": parts.rule.kind,
        **vars(parts.rule),
        "weights": parts.weights,
        "training": parts.training,
        **{name: getattr(parts, name) for name in SECTIONS},
    }


def take_parts(fields: dict[str, Any]) -> Parts:
    """Undo `to_fields`. The fields that are left afterwards are not known."""
    genes, transform = load_genes(fields.pop("genes")), fields.pop("transform")
    label, weights = CLASS_TYPES[fields.pop("class_type")], np.array(fields.pop("weights"), float)
    classes = np.array([label(name) for name in fields.pop("classes")])
    check_name(None if fields.get("reference") else transform)
    rule = KINDS[fields.pop("kind")].load(fields, len(classes), len(weights))
    training = TrainedOn.load(fields.pop("training"))
    sections = {name: part.load(fields.pop(name, None)) for name, part in SECTIONS.items()}
    return Parts(genes, classes, transform, rule, weights, training, **sections)
