"""The parameters that say what an estimator sees of X: the normaliser, and which genes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shrinkda import _parameters as parameters
from shrinkda._array import Host, namespace, place_of, to_numpy
from shrinkda._array.tiling import Tiling
from shrinkda._data.inputs import some
from shrinkda._data.operator import Data
from shrinkda._data.source import Source
from shrinkda._data.storage import open_data
from shrinkda._model.normaliser import KINDS, Normaliser
from shrinkda._model.profile import evenly
from shrinkda._model.reference import N_REFERENCES, fit_reference
from shrinkda._tuning.candidates import Candidates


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
        if reference is None or parameters.is_count(reference):
            default = min(N_REFERENCES, max(1, source.shape[1] // 5))
            reference = parameters.count(
                "reference_genes", default if reference is None else reference
            )
        elif not len(reference := _positions("reference_genes", reference, source)):
            raise ValueError("reference_genes is empty.")
        included, excluded = (
            _positions(name, getattr(estimator, name), source) for name in ("include", "exclude")
        )
        if (
            both := np.intersect1d(included, excluded, assume_unique=True)
            if len(included)
            else included
        ).size:
            raise ValueError(f"include and exclude both have {source.describe(1, int(both[0]))}.")
        for name in ("max_genes", "n_genes", "selection") if len(included) else ():
            limit = getattr(estimator, name, None)
            if limit is not None and not isinstance(limit, str) and np.min(limit) < len(included):
                raise ValueError(f"include has {len(included)} genes, more than {name}={limit}.")
        return cls(kind, reference, included, excluded)

    def normaliser(self, source: Source, rows: Host) -> Normaliser:
        """Only reference genes are learnt, and from the training `rows` alone."""
        if self.kind != "reference":
            return Normaliser(self.kind)
        return fit_reference(source, rows, self.reference, np.r_[self.included, self.excluded])

    def candidates(self, source: Source, tiling: Tiling) -> Candidates:
        masks = (
            np.bincount(genes, minlength=source.shape[1])[None, :] > 0 if len(genes) else None
            for genes in (self.included, self.excluded)
        )
        counts = self.kind is not None and _has_counts(source)
        return Candidates(next(masks), next(masks), _detected(source, tiling) if counts else None)


def _has_counts(source: Source) -> bool:
    """Whether the values are mostly whole numbers, or expected counts, and some are zero."""
    block = source.read(evenly(source.shape[0], 8))
    values = block.toarray() if source.sparse else to_numpy(block)
    values = values[np.isfinite(values)]
    return bool(values.min(initial=1) == 0 and np.mean(values[values > 0] % 1 == 0) > 0.5)


def _detected(source: Source, tiling: Tiling) -> Data:
    values = source.read()
    if source.sparse:
        return open_data(Source((values > 0).astype(np.uint8)), tiling)
    with place_of(values).current():
        return open_data(
            Source(namespace(values).astype(values > 0, namespace(values).uint8)), tiling
        )


def _positions(parameter: str, genes: Any, source: Source) -> Host:
    """Distinct positions, from names or, where they are no names of X, from positions."""
    if genes is None:
        return np.arange(0)
    p, names = source.shape[1], source.names
    given = pd.Index(
        [genes]
        if np.isscalar(genes)
        else list(to_numpy(genes) if hasattr(genes, "device") else genes)
    )
    if given.dtype == bool and len(given) == p:
        return np.flatnonzero(given)
    numbered = given.dtype.kind in "iu" and (names is None or names.dtype.kind not in "iu")
    if numbered and (given >= 0).all() and (given < p).all():
        return np.unique(given)
    names = pd.Index([] if names is None else names).astype(str)
    unknown = given[~given.astype(str).isin(names)]
    # A list of genes to leave out, such as a chromosome's, may well have some that X lacks.
    if len(unknown) and (parameter != "exclude" or len(unknown) == len(given)):
        known = f"names such as {some(names, 3)}" if len(names) else "no gene names"
        raise ValueError(
            f"{parameter} has {some(unknown)}, but X has {known}, and positions from 0 to {p - 1}."
        )
    return np.flatnonzero(names.isin(given.astype(str)))
