"""What the plots need of a fitted estimator, by the positions of its genes."""

import copy
from typing import Any

import numpy as np

from shrinkda._backend import Host, to_numpy


def gene_scores(model: Any) -> tuple[Host, Host]:
    """The selected genes' positions, strongest first, and their (K, g) scores."""
    unnamed = copy.copy(model)
    unnamed._gene_names = None  # Names may repeat, so the table is to be indexed by position.
    table = unnamed.gene_table()
    table = table[model.get_support()[table.index]]
    scores = table[[f"score_{label}" for label in model.classes_]].to_numpy(float).T
    return table.index.to_numpy(), scores


def gene_values(model: Any, X: Any, genes: Host) -> Host:
    """(n, g) the values of some genes in `X`, which must have all that the model was fitted on."""
    ascending, order = np.unique(genes, return_inverse=True)
    values = model._new_samples(X).read(genes=ascending)
    values = values.toarray() if hasattr(values, "toarray") else to_numpy(values)
    return values[:, order].astype(float)
