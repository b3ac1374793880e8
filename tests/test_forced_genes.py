"""`include` and `exclude` hold in every fold and grid cell."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from cases import assert_same_model, every_estimator, every_tuned, pairs, study
from numpy.testing import assert_allclose, assert_array_equal

from shrinkda import LDA, PAM, PAMCV, SCRDA, SCRDACV, SDA, SDACV, compare, evaluate

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
NOISE, MARKERS = [40, 77, 149], np.arange(0, 12, 2)


@every_estimator
@pytest.mark.parametrize("shape", [(36, 150), (90, 20)], ids=["wide", "tall"])
def test_excluding_equals_deleting(backend, make, shape):
    X, y = study(*shape)
    kept = np.setdiff1d(np.arange(shape[1]), MARKERS)
    model = make(exclude=MARKERS).fit(backend(X), y)
    assert_same_model(model, backend(X), make().fit(X[:, kept], y), X[:, kept], kept)


@pytest.mark.parametrize("regularization", ["covariance", "correlation"])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_excluding_equals_deleting_under_each_regularization(regularization, storage):
    X, y = study()
    kept = np.setdiff1d(np.arange(150), MARKERS)
    model = SCRDACV(3, 5, regularization=regularization, cv=3, max_memory="300KB")
    expected = SCRDACV(3, 5, regularization=regularization, cv=3).fit(X[:, kept], y)
    model.set_params(exclude=MARKERS).fit(storage(X), y)
    assert_same_model(model, X, expected, X[:, kept], kept)


@every_estimator
def test_included_genes_count_in_the_rule_of_every_outer_fold(backend, make):
    X, y = study()
    model = make(include=NOISE, exclude=MARKERS)
    assert model.fit(X, y).coef_[:, NOISE].any(axis=0).all()
    result = evaluate(model, backend(X), y, cv=pairs(36, 3))
    assert_array_equal(result.selection_frequency[NOISE], 1)
    assert_array_equal(result.selection_frequency[MARKERS], 0)
    for train, test in pairs(36, 3):
        expected = model.fit(X[train], y[train]).predict_proba(X[test])
        assert_allclose(result.probabilities.iloc[test], expected, atol=1e-7)


@every_tuned
@pytest.mark.parametrize("max_genes", [None, 3, 5, 20])
def test_included_genes_are_in_every_cell_and_inner_fold(Tuned, max_genes):
    model = Tuned(include=NOISE, max_genes=max_genes, cv=3).fit(*study())
    assert model.n_genes_path_.min() >= len(NOISE)
    assert model.get_support().sum() <= (max_genes or 150)
    assert_array_equal(model.gene_table().loc[NOISE, "cv_frequency"], 1)


@pytest.mark.parametrize("Tuned", [PAMCV, SCRDACV])
def test_each_cells_errors_are_those_of_plain_fits(Tuned):
    X, y = study(effect=0.8)
    y = np.arange(36) // 12  # Every fold has equal classes, as the whole has.
    X[:, :12] += y[:, None] * 0.7
    forced = {"include": NOISE, "exclude": MARKERS}
    grid = {"thresholds": [1e9], "cv": pairs(36), "calibrate": False}
    model = Tuned(**grid, **forced).fit(X, y)
    for alpha, errors in zip(getattr(model, "alphas_", [0]), model.cv_errors_.flat, strict=True):
        plain = PAM(1e9, **forced) if Tuned is PAMCV else SCRDA(alpha, 1e9, **forced)
        calls = [plain.fit(X[a], y[a]).predict(X[b]) != y[b] for a, b in pairs(36)]
        assert errors == np.sum(calls)
    assert_array_equal(model.get_support(indices=True), NOISE)


@pytest.mark.parametrize("size", [3, 4, 10])
def test_a_number_of_genes_counts_the_included_ones(size):
    for model in (SDACV(size, include=NOISE), SDA(selection=size, include=NOISE)):
        support = model.fit(*study()).get_support()
        assert support.sum() == size and support[NOISE].all()


def test_compare_keeps_a_classifiers_genes_whatever_the_selector():
    X, y = study(effect=0.7)
    selector, classifier = SDACV(8, cv=3, exclude=[1]), LDA(include=NOISE, exclude=MARKERS)
    result, wrong = compare(X, y, selectors=[selector], classifiers=[classifier], cv=pairs(36)), 0
    for train, test in pairs(36):
        genes = np.union1d(selector.fit(X[train], y[train]).get_support(indices=True), NOISE)
        Z = X[:, np.setdiff1d(genes, MARKERS)]
        wrong += np.sum(LDA().fit(Z[train], y[train]).predict(Z[test]) != y[test])
    assert_allclose(result.error, wrong / 36)


@pytest.mark.parametrize(
    "given",
    [["g40", "g77"], {"g77", "g40"}, pd.Series(["g77", "g40"]), (77, 40, 40), np.array([40, 77])],
    ids=lambda given: type(given).__name__,
)
def test_genes_are_names_or_positions(given):
    X, y = study()
    model = PAM(1e9, include=given).fit(pd.DataFrame(X).add_prefix("g"), y)
    assert_array_equal(model.get_support(indices=True), [40, 77])


@pytest.mark.parametrize("kind", [int, str])
def test_numbers_that_name_genes_are_names(kind):
    X, y = study()
    entrez = pd.DataFrame(X, columns=np.arange(150, 0, -1).astype(kind))
    assert_array_equal(PAM(1e9, include=[1]).fit(entrez, y).get_support(indices=True), [149])


def test_a_list_to_exclude_may_have_genes_that_were_not_measured():
    X, y = study()
    model = PAM(0.0, exclude=["XIST", "g3"]).fit(pd.DataFrame(X).add_prefix("g"), y)
    assert_array_equal(np.flatnonzero(~model.get_support()), [3])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (PAM(include=["g1", "XIST"]), "include has 'XIST'"),
        (PAM(exclude=["XIST"]), "exclude has 'XIST'"),
        (PAM(include=[150]), "positions from 0 to 149"),
        (PAM(include="g1", exclude=[1]), "both have gene 'g1'"),
        (PAM(exclude=range(150)), "not excluded"),
        (PAMCV(include=NOISE, max_genes=2), "more than max_genes=2"),
        (SDACV([2, 10], include=NOISE), "more than n_genes"),
        (SDA(selection=2, include=NOISE), "more than selection=2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_lists_are_named(model, message):
    X, y = study()
    with pytest.raises(ValueError, match=message):
        model.fit(pd.DataFrame(X).add_prefix("g"), y)
