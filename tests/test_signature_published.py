"""Signatures from other people's tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from shrinkda import Signature, datasets
from shrinkda.signature import SignatureWarning

DATA = datasets.load_srbct()
X, Y = DATA.X_train.iloc[:, :40], DATA.y_train
NEW = DATA.X_test.round(1)  # with ties
CENTROIDS = X.groupby(Y).mean().T


def saved(signature, folder):
    signature.save(folder / "s.json")
    return Signature.load(folder / "s.json")


@pytest.mark.parametrize("metric", ["spearman", "pearson", "euclidean"])
def test_centroids_are_compared_on_the_genes_that_a_sample_has(metric, tmp_path):
    cohort = NEW.mask(np.random.default_rng(0).random(NEW.shape) < 0.03).drop(columns=X.columns[3])
    signature = saved(Signature.from_centroids(CENTROIDS, metric), tmp_path)
    with pytest.warns(SignatureWarning, match="1 of the signature's 40 genes are absent"):
        report = signature.report(cohort.iloc[:, ::-1])
        result = signature.validate(cohort, DATA.y_test)
    samples = [sample.reindex(X.columns) for _, sample in cohort.iterrows()]
    if metric == "euclidean":
        expected = pd.DataFrame(
            [(CENTROIDS.sub(s, axis=0).pow(2).mean() * 40) ** 0.5 for s in samples]
        )
        found, calls = report.filter(like="distance_"), expected.idxmin(axis=1)
    else:
        expected = pd.DataFrame([CENTROIDS.corrwith(s, method=metric) for s in samples])
        found, calls = report.filter(like="correlation_"), expected.idxmax(axis=1)
    assert_allclose(found, expected, atol=1e-12)
    assert_array_equal(report["label"], calls)
    assert report.filter(like="probab").empty and result.probabilities is None
    assert result.error == np.mean(calls.to_numpy() != DATA.y_test)
    likeness = -expected if metric == "euclidean" else expected
    lead = likeness["NB"] - likeness.drop(columns="NB").max(axis=1)
    assert_allclose(result.metrics.loc["NB", "auc"], roc_auc_score(DATA.y_test == "NB", lead))
    with pytest.raises(ValueError, match="no probabilities"):
        signature.predict_proba(NEW)


def test_a_flat_sample_is_unknown_and_uncentred_data_are_pointed_out():
    signature = Signature.from_centroids(CENTROIDS)
    report = signature.report(pd.Series(-0.1, X.columns))
    assert report[["unknown", "ambiguous"]].all(axis=None)
    with pytest.warns(SignatureWarning, match="centred gene by gene"):
        signature.predict(NEW + 10)


@pytest.mark.parametrize("y", [Y, Y.where(Y == "NB", "A")])
def test_coefficients_give_the_models_probabilities(y, tmp_path):
    model = LogisticRegression().fit(X, y)
    table = pd.DataFrame(model.coef_.T, X.columns, model.classes_[-len(model.coef_) :])
    whole = table.reindex(["(Intercept)", *X.columns, "unused"])
    whole.iloc[0] = model.intercept_
    for signature in (
        saved(Signature.from_coefficients(whole), tmp_path),
        Signature.from_coefficients(table, model.intercept_, classes=model.classes_),
    ):
        assert list(signature.genes) == list(X.columns)
        assert_allclose(signature.predict_proba(NEW), model.predict_proba(NEW[X.columns]))


def test_one_column_sets_its_class_against_all_others():
    signature = Signature.from_coefficients(
        pd.Series({"a": 2.0, "b": 0.1, "intercept": -9}, name="ill")
    )
    cohort = pd.DataFrame({"a": [1, 2, 9], "b": 0})
    assert signature.predict(cohort).tolist() == ["not ill", "not ill", "ill"]
    assert signature.validate(cohort, ["well", "cured", "ill"]).error == 0
    assert not signature.report(cohort)["ambiguous"].any()
    with pytest.warns(SignatureWarning, match="count as 0"):
        assert signature.report(cohort[["a"]])["ambiguous"].all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Signature.from_centroids(CENTROIDS, "cosine"), "metric must be"),
        (lambda: Signature.from_centroids(CENTROIDS[["NB"]]), "at least two classes"),
        (lambda: Signature.from_centroids(CENTROIDS[:2]), "needs 3 genes"),
        (lambda: Signature.from_centroids(CENTROIDS.reset_index()), "index must name the genes"),
        (lambda: Signature.from_centroids(CENTROIDS.assign(note="x")), "only numbers"),
        (lambda: Signature.from_centroids(CENTROIDS.iloc[[0, 1, 2, 2]]), "twice"),
        (lambda: Signature.from_centroids(CENTROIDS.mask(CENTROIDS > 1)), "no value for"),
        (lambda: Signature.from_coefficients(CENTROIDS, [1, 2]), "a number for each column"),
        (lambda: Signature.from_coefficients(CENTROIDS, classes=["a", "b"]), "a name each"),
        (lambda: Signature.from_coefficients(0 * CENTROIDS), "No gene"),
    ],
)
def test_faulty_tables_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
