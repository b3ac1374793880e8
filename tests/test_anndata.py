"""An AnnData as X, with its names and without becoming dense."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from cases import assert_same_model, every_estimator, study
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from shrinkda import PAM, PAMCV, SDACV, evaluate

anndata = pytest.importorskip("anndata")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def annotated(X, y):
    obs = pd.DataFrame({"kind": pd.Categorical(y)}, [f"cell{i}" for i in range(len(y))])
    return anndata.AnnData(X, obs, pd.DataFrame(index=[f"g{j}" for j in range(X.shape[1])]))


def cells(storage=sp.csr_matrix):
    X, y = study()
    return annotated(storage(np.floor(np.exp(X / 2))), np.array(list("BTM"))[y])


@every_estimator
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix, sp.csc_matrix])
def test_it_equals_its_table(make, storage):
    data = cells(storage)
    a, b = (
        make(normalise="log-cpm", include=["g70"]).fit(X, data.obs["kind"])
        for X in (data, data.to_df())
    )
    assert_same_model(a, data, b, data.to_df())
    assert_array_equal(a.feature_names_in_, data.var_names)


@pytest.mark.parametrize("kind", [None, "log-cpm", "reference"])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix, sp.csc_matrix])
def test_new_genes_are_matched_by_name(kind, storage):
    data = cells(storage)
    known = data[:, :140]
    model = PAMCV(normalise=kind).fit(known, data.obs["kind"])
    shuffled = data[:, np.random.default_rng(0).permutation(150)]
    assert_allclose(model.predict_proba(shuffled), model.predict_proba(known), atol=1e-12)
    assert model.score(shuffled, data.obs["kind"]) == model.score(known, data.obs["kind"])
    assert (model.transform(shuffled) != model.transform(known)).sum() == 0
    with pytest.raises(ValueError, match=r"now missing: 'g0'(.|\n)*signature"):
        model.predict(data[:, 1:])
    with pytest.warns(UserWarning, match="same order"):
        model.predict(known.X)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix])
def test_a_backed_file_equals_the_one_in_memory(storage, tmp_path):
    data = cells(storage)
    data.write_h5ad(tmp_path / "cells.h5ad")
    backed, y = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r"), data.obs["kind"]
    model = PAMCV().fit(data, y)
    assert_same_model(PAMCV().fit(backed, y), backed, model, data)
    assert_array_equal(model.predict(backed[3:9]), model.predict(data[3:9]))
    backed.file.close()


def test_a_pipeline_in_a_study_is_given_the_names_of_dense_genes():
    data, model = cells(np.asarray), make_pipeline(PAM(include=["g70"]))
    a, b = (evaluate(model, X, data.obs["kind"], cv=3) for X in (data, data.to_df()))
    assert a.error == b.error
    assert a.selection_frequency["g70"] == 1


@pytest.mark.parametrize(
    "model",
    [SDACV(cv=3, normalise="reference", include="g70"), make_pipeline(PAM(), LogisticRegression())],
    ids=["batched", "loop"],
)
def test_a_study_has_its_names(model):
    data = cells()
    a, b = (evaluate(model, X, data.obs["kind"], cv=3, n_repeats=1) for X in (data, data.to_df()))
    assert_array_equal(a.probabilities.index, data.obs_names)
    assert_allclose(a.probabilities, b.probabilities, atol=1e-4)
    pd.testing.assert_series_equal(a.selection_frequency, b.selection_frequency)


@pytest.mark.parametrize("kind", [None, "log-cpm", "reference"])
def test_it_never_becomes_dense(kind):
    rng, (n, p) = np.random.default_rng(0), (5000, 10_000)
    rare = sp.random_array((n, p - 100), density=0.002, rng=rng).ceil()
    X = sp.hstack([sp.csr_array(rng.poisson(3.0, (n, 100))), rare], format="csr")
    data, model = annotated(X, np.arange(n) % 2), PAMCV(cv=3, normalise=kind)
    tracemalloc.start()
    model.fit(data, data.obs["kind"]).predict(data[:, ::-1].copy())
    evaluate(model, data, data.obs["kind"], cv=2, n_repeats=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * n * p / 4
