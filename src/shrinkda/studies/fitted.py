"""Refuse a fitted model with other data, which would pass for an external validation."""

from typing import Any

import numpy as np
from sklearn import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from shrinkda._array import Host, to_numpy
from shrinkda._folds.sketch import fingerprint, same_fingerprint
from shrinkda.studies.listener import overheard
from shrinkda.studies.nesting import fitted_steps, is_ours
from shrinkda.studies.study import Study
from shrinkda.studies.survival import SurvivalDesign

PROBES = 200  # samples on which models are compared


def refuse_other_data(model: Any, study: Study) -> None:
    try:
        check_is_fitted(model)
    except NotFittedError:
        return
    with study.data.on_its_device():
        own, _ = overheard(lambda study: _was_fitted_on(model, study), study)
    if not own:
        raise ValueError(
            f"This {type(model).__name__} was fitted on other data. evaluate would discard that "
            "fit and train on X, which is no external validation. To test the fitted model on "
            "another cohort, use model.signature().validate(X, y), or its own score or predict. "
            "To cross-validate its settings on X, pass sklearn.clone(model)."
        )


def _was_fitted_on(model: Any, study: Study) -> bool:
    stored = _first_fingerprint(model)
    if stored is not None and study.numbers is not None:
        if same_fingerprint(stored, fingerprint(study.numbers)):
            return True
        if is_ours(model):
            return False
    n, p = study.source.shape
    if getattr(model, "n_features_in_", p) != p and stored is None:
        return False

    # Other estimators keep no record, and ours may have seen X only after a pipeline or a subclass
    # had changed it. Fitting again shows what this data gives, for the price of a fold or two.
    again = _fitted_again(model, study)
    if stored is not None and (new := _first_fingerprint(again)) is not None:
        if same_fingerprint(stored, new):
            return True
        if stored[0] != new[0]:  # the number of samples
            return False
    X = study.data.part(model, np.arange(0, n, -(-n // PROBES)))
    try:
        found = _outputs(model, X)
    except ValueError:  # it knows other genes
        return False
    expected = _outputs(again, X)
    if found.shape != expected.shape:
        return False
    if (gap := np.abs(found - expected).mean()) <= 1e-3 * expected.std():
        return True
    # An estimator without a seed differs from itself, but by less than from a fit on other data.
    return bool(gap <= 4 * np.abs(_outputs(_fitted_again(model, study), X) - expected).mean())


def _first_fingerprint(model: Any) -> Host | None:
    ours = (step for step in fitted_steps(model) if hasattr(step, "fingerprint_"))
    return next((step.fingerprint_ for step in ours), None)


def _fitted_again(model: Any, study: Study) -> Any:
    labels, (groups, _, given) = study.design.labels, study.grouping
    X = study.data.part(model, np.arange(len(labels.codes)))
    again, grouped = clone(model), given and has_fit_parameter(model, "groups")
    y = labels.classes[labels.codes]
    if isinstance(study.design, SurvivalDesign):
        y = study.design.follow_ups[0].records()
    again.fit(X, y, **({"groups": groups} if grouped else {}))
    return again


def _outputs(model: Any, X: Any) -> Host:
    for name in ("decision_function", "predict_proba"):
        if hasattr(model, name):
            return np.nan_to_num(to_numpy(getattr(model, name)(X)).astype(float))
    return (to_numpy(model.predict(X))[:, None] == to_numpy(model.classes_)).astype(float)
