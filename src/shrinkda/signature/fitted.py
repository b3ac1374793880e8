"""The parts of a signature, from a fitted model."""

import math
from typing import Any

import numpy as np
import pandas as pd

from shrinkda._array import Host, to_numpy
from shrinkda._model.model import Model
from shrinkda._model.portrait import SMALLEST_CLASS
from shrinkda.signature.checks import Reference
from shrinkda.signature.covariates import Covariates
from shrinkda.signature.parts import Ranked, ReferenceGenes, Total
from shrinkda.signature.rules import Heterogeneous, Linear, Portable
from shrinkda.signature.scoring import coverage_of
from shrinkda.signature.training import TrainedOn, as_text, digest, plain_classes, rounded
from shrinkda.signature.transforms import check_name

MARGIN = 2.25  # standard deviations of the distance on the rule's genes, beyond which is unknown


def parts_of(model: Model, transform: str | None) -> dict[str, Any]:
    """The fields of `Signature`. The training data had been through `transform` before the fit."""
    names, markers = model.gene_names, model.rule.genes
    names = names if names.dtype.kind == "i" else as_text(names)
    positions = np.r_[markers, np.setdiff1d(model.normaliser.reference, markers)]
    weights, covariates = rounded(model.profile.weights), _covariates(model)
    rule = _rule(model)
    coverage = coverage_of((1 - model.profile.observed) * (rule.fill == rule.centre), weights)
    return {
        "genes": pd.Index(names[positions].tolist()),
        "classes": plain_classes(model.classes),
        "rule": rule,
        "weights": weights,
        "covariates": covariates,
        "training": _training(model, names, positions, covariates, float(coverage)),
        **_checks(model, names),
        **_normalising(model, names, positions, transform),
    }


def _rule(model: Model) -> Linear:
    parts = model.rule.centre, model.rule.fill, model.rule.coef, model.rule.intercept
    centre, fill, coef, intercept = (to_numpy(part).astype(float) for part in parts)
    # In a signature, a fill that differs from the centre marks a gene as censored.
    linear = centre, np.where(model.censored, fill, centre), coef, intercept
    if model.rule.normal is not None:
        normal, distance = (
            to_numpy(x).astype(float) for x in (model.rule.normal, model.rule.distance)
        )
        return Heterogeneous(*linear, normal, distance)
    return (Portable if model.normaliser.kind == "ranks" else Linear)(*linear)


def _covariates(model: Model) -> Covariates | None:
    if (adjustment := model.adjustment) is None:
        return None
    levels, effects = adjustment.coding.levels, adjustment.effects.astype(float)
    return Covariates(list(levels), list(levels.values()), adjustment.centre.astype(float), effects)


def _training(
    model: Model, names: pd.Index, positions: Host, covariates: Covariates | None, coverage: float
) -> TrainedOn:
    profile = model.profile
    columns = positions[names.duplicated(keep=False)[positions]].tolist()
    # The effects of a covariate's level, like a class's rule, are close to its patients' values.
    fewest = profile.patients.min()
    if covariates is not None:
        fewest = min(fewest, round(covariates.rarest_share() * profile.sizes.sum()))
    return TrainedOn(
        n_genes=len(names),
        named=not names.equals(pd.RangeIndex(len(names))),
        repeated=as_text(names[columns]).tolist(),
        columns=columns,
        order=digest(as_text(names)) if columns else None,
        method=model.method,
        samples=profile.sizes.tolist(),
        patients=profile.patients.tolist(),
        private=bool(fewest < SMALLEST_CLASS),
        coverage=round(coverage, 3),
        survival=model.survival,
    )


def _checks(model: Model, names: pd.Index) -> dict[str, Reference | None]:
    profile, g, single = model.profile, len(model.rule.genes), ~names.duplicated(keep=False)
    # Genes chosen to separate these samples fit new ones less well: the best g of p chance
    # differences have squares of about 2 log(p / g), spread here over the samples.
    optimism = 2 * math.log(model.p / max(g, 1)) / max(profile.degrees, 1)
    # The more genes the rule has to tell by, the more the background can let a new batch pass.
    wider = 2 + min(g, 32) / 16
    return {
        "own": Reference.of(profile.own, names, single, MARGIN, optimism),
        "background": Reference.of(profile.background, names, single, wider, 0),
    }


def _normalising(
    model: Model, names: pd.Index, positions: Host, transform: str | None
) -> dict[str, Any]:
    check_name(transform)
    normaliser, per_million = model.normaliser, model.profile.per_million
    if normaliser.kind == "ranks":  # Neither transform changes the order of a sample's values.
        return {"transform": None, "ranked": Ranked(names)}
    if normaliser.kind is not None and transform not in (None, normaliser.kind):
        raise ValueError(
            f"The model applies normalise={normaliser.kind!r} itself, and a signature has one "
            "transform. Fit it on the values as they were measured, and call signature()."
        )
    parts: dict[str, Any] = {"transform": normaliser.kind or transform}
    if parts["transform"] == "log-cpm" and per_million is not None:
        parts["total"] = Total(names, rounded(per_million))
    if normaliser.kind == "reference":
        among = pd.Index(positions).get_indexer(normaliser.reference)
        parts["reference"] = ReferenceGenes(among, normaliser.levels, normaliser.logged)
    return parts
