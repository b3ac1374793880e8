"""The parameters that say what an estimator sees of X: the normaliser, and which genes."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shrinkda import _parameters as parameters
from shrinkda._array import Host, is_foreign, to_numpy
from shrinkda._array.tiling import Tiling
from shrinkda._data.inputs import some
from shrinkda._data.source import Source
from shrinkda._model.normaliser import KINDS, Normaliser
from shrinkda._model.reference import default_count, fit_reference
from shrinkda._tuning.candidates import Candidates, Detection, mask_of


@dataclass(frozen=True)
class View:
    """An estimator's settings, with genes as positions."""

    kind: str | None
    reference: int | Host
    included: Host
    excluded: Host

    @classmethod
    def of(cls, estimator: Any, source: Source) -> "View":
        kind, reference = estimator.normalise, estimator.reference_genes
        if kind is not None:
            parameters.one_of("normalise", kind, KINDS)
        if reference is not None and kind != "reference":
            raise ValueError("reference_genes needs normalise='reference'.")
        if parameters.flag("portable", getattr(estimator, "portable", False)):
            if kind == "reference":
                raise ValueError("portable=True ranks all genes, so it takes no reference genes.")
            kind = "ranks"  # Ranks are the same after any of the other normalisers.
        if reference is None:
            reference = default_count(source.shape[1])
        elif parameters.is_count(reference):
            reference = parameters.count("reference_genes", reference)
        elif not len(reference := _positions("reference_genes", reference, source)):
            raise ValueError("reference_genes is empty.")
        included, excluded = (
            _positions(name, getattr(estimator, name), source) for name in ("include", "exclude")
        )
        if len(included):
            _check_included(estimator, included, excluded, source)
        return cls(kind, reference, included, excluded)

    def as_masks(self, p: int) -> dict[str, Host]:
        """The parameters that list genes, in a form that needs no names."""
        lists = {"include": self.included, "exclude": self.excluded}
        if not isinstance(self.reference, int):
            lists["reference_genes"] = self.reference
        return {name: np.isin(np.arange(p), genes) for name, genes in lists.items() if len(genes)}

    def normaliser(self, source: Source, weights: Host) -> Normaliser:
        """Only reference genes are learnt, and from the samples with (n,) training weights."""
        if self.kind != "reference":
            return Normaliser(self.kind)
        return fit_reference(source, weights, self.reference, np.r_[self.included, self.excluded])

    def candidates(self, source: Source, tiling: Tiling) -> Candidates:
        """Values that are given with no normaliser are not taken for counts."""
        p, detection = source.shape[1], Detection.of(source, tiling) if self.kind else None
        return Candidates(mask_of(self.included, p), mask_of(self.excluded, p), detection)

    def seen(self, source: Source, weights: Host | None, tiling: Tiling) -> "Seen":
        """What a single fit on all samples works with."""
        n, p = source.shape
        normaliser = self.normaliser(source, np.ones(n) if weights is None else weights)
        candidates = self.candidates(source, tiling).without(normaliser.reference, p)
        return Seen(normaliser, normaliser.apply(source, tiling), candidates)


class Seen(NamedTuple):
    normaliser: Normaliser
    source: Source  # normalised
    candidates: Candidates


def _check_included(estimator: Any, included: Host, excluded: Host, source: Source) -> None:
    if (both := np.intersect1d(included, excluded)).size:
        raise ValueError(f"include and exclude both have {source.describe(1, int(both[0]))}.")
    for name in ("max_genes", "n_genes", "selection"):
        limit = getattr(estimator, name, None)
        if not isinstance(limit, str | None) and to_numpy(limit).min() < len(included):
            raise ValueError(f"include has {len(included)} genes, more than {name}={limit}.")


def _positions(parameter: str, genes: Any, source: Source) -> Host:
    """Distinct positions, from names, a mask or, where numbers are no names of X, positions."""
    if genes is None:
        return np.arange(0)
    p, names = source.shape[1], source.names
    genes = to_numpy(genes) if is_foreign(genes) else genes
    given = pd.Index([genes] if np.isscalar(genes) else list(genes))
    if given.dtype == bool and len(given) == p:
        return np.flatnonzero(given)
    numbered = given.dtype.kind in "iu" and (names is None or names.dtype.kind not in "iu")
    names = pd.Index([] if names is None else names).to_flat_index().astype(str)
    known = given.astype(str).isin(names)
    if numbered and not known.all() and (given >= 0).all() and (given < p).all():
        return np.unique(given)
    # A list of genes to leave out, such as a chromosome's, may well have some that X lacks.
    if not known.all() and (parameter != "exclude" or not known.any()):
        have = f"names such as {some(names, 3)}" if len(names) else "no gene names"
        raise ValueError(
            f"{parameter} has {some(given[~known])}, but X has {have}, and positions from 0 to "
            f"{p - 1}."
        )
    return np.flatnonzero(names.isin(given.astype(str)))
