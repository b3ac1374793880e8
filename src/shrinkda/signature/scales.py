"""The transform for a site whose values are of another kind than the training data's."""

from dataclasses import replace
from typing import Any

import numpy as np

from shrinkda._model.normaliser import LARGEST_LOG
from shrinkda._model.profile import evenly
from shrinkda.signature.checks import INSPECTED
from shrinkda.signature.cohort import Cohort
from shrinkda.signature.parts import Parts
from shrinkda.signature.rules import Coefficients
from shrinkda.signature.transforms import suited_transform

UNLOGGED = 4  # No platform's logs reach this many times as high as another's do, and pass 32.


def for_values(signature: Parts, X: Any, gene_map: Any) -> tuple[Parts, list[str]]:
    """The signature with the transform that puts `X` on a log scale, and a note if it changed."""
    if signature.ranked or signature.reference or isinstance(signature.rule, Coefficients):
        return signature, []
    background = signature.background
    genes = signature.genes if background is None else signature.genes.append(background.genes)
    found = Cohort(X, replace(signature, transform=None), gene_map).others(genes)
    values = found.read(evenly(found.n, INSPECTED))
    if not (values := values[:, ~np.isnan(values).all(axis=0)]).size:
        return signature, []
    if signature.transform is not None:
        small = np.nanmax(values) <= LARGEST_LOG and (values % 1 > 0).any()
        transform = None if small or np.nanmin(values) < 0 else signature.transform
    else:
        centres = signature.rule.centre, () if background is None else background.centre
        trained, here = np.abs(np.concatenate(centres)).max(), np.nanmean(values, axis=0).max()
        unlogged = trained <= LARGEST_LOG and here > max(UNLOGGED * trained, LARGEST_LOG)
        transform = suited_transform(values) if unlogged else None
    if transform == signature.transform:
        return signature, []
    note = f"X is not logged, so the signature applies {transform} for this site."
    if transform is None:
        note = (
            f"X is logged already, so the signature applies no {signature.transform} for this site."
        )
    return replace(signature, transform=transform, total=None), [note]
