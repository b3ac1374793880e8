"""What the plots need of a fitted estimator, by the positions of its genes."""

from typing import Any

import numpy as np

from shrinkda._array import Host, to_numpy


def gene_scores(model: Any) -> tuple[Host, Host]:
    """The selected genes' positions, strongest first, and their (K, g) scores."""
    scores = to_numpy(model.model_.statistics).astype(float)
    order = np.argsort(-np.abs(scores).max(axis=0), kind="stable")
    return model.model_.rule.genes[order], scores[:, order]


def gene_values(model: Any, X: Any, genes: Host) -> Host:
    """(n, g) the values of some genes in `X`, which must have all that the model was fitted on."""
    ascending, order = np.unique(genes, return_inverse=True)
    values = model.model_.new_samples(X).read(genes=ascending)
    values = values.toarray() if hasattr(values, "toarray") else to_numpy(values)
    return values[:, order].astype(float)
