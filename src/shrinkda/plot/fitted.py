"""What the plots need of a fitted estimator, by the positions of its genes."""

from typing import Any

import numpy as np

from shrinkda._array import Host, place_of, to_numpy


def gene_scores(model: Any) -> tuple[Host, Host]:
    """The selected genes' positions, strongest first, and their (K, g) scores."""
    scores = to_numpy(model.model_.statistics).astype(float)
    order = np.argsort(-np.abs(scores).max(axis=0), kind="stable")
    return model.model_.rule.genes[order], scores[:, order]


def gene_values(model: Any, X: Any, genes: Host) -> Host:
    """(n, g) some genes of `X`, which has all that the model was fitted on, once normalised."""
    ascending, order = np.unique(genes, return_inverse=True)
    source = model.model_.new_samples(X)
    with source.working(place_of(source.values), None) as tiling:
        values = model.model_.normaliser.apply(source, tiling).read(genes=ascending)
    values = values.toarray() if hasattr(values, "toarray") else to_numpy(values)
    return values[:, order].astype(float)
