"""Sparse, mapped and streamed data and small budgets give the dense result, in little memory."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from cases import assert_same_model, every_estimator, study
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from shrinkda import LDA, PAM, PAMCV, SCRDA, SCRDACV, SDA, SDACV

shapes = pytest.mark.parametrize("shape", [(36, 150), (300, 14)], ids=["wide", "tall"])


def peak_bytes(job):
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@every_estimator
@shapes
@pytest.mark.parametrize("layout", [sp.csr_matrix, sp.csc_array, sp.coo_array, pd.DataFrame])
def test_sparse(make, shape, layout):
    X, y = study(*shape)
    X[X < 1], X[:, 13], X[3, 2] = 0, 0, np.nan
    sparse = layout(X).astype(pd.SparseDtype(float, 0)) if layout is pd.DataFrame else layout(X)
    model = make(max_memory="700KB").fit(sparse, y)
    assert_same_model(model, sparse, make().fit(X, y), X)
    assert_array_equal(model.transform(sparse).toarray(), X[:, model.get_support()])


@every_estimator
@shapes
def test_the_budget_changes_nothing(backend, make, shape):
    X, y = study(*shape)
    X = backend(X)
    assert_same_model(make(max_memory="700KB").fit(X, y), X, make().fit(X, y), X)


@every_estimator
def test_threads_change_nothing(make):
    X, y = study(60, 6000)
    with threadpool_limits(2):
        before = threadpool_info()
        threaded = make().fit(X, y)
        assert threadpool_info() == before
    with threadpool_limits(1):
        assert_same_model(threaded, X, make().fit(X, y), X, atol=0)


@every_estimator
def test_host_data_is_streamed_to_the_device(gpu, make, tmp_path):
    X, y = study(p=1500)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    budget = "8MB" if make().__class__ is SDACV else "1MB"
    model = make(device="cuda", max_memory=budget).fit(mapped, y)
    assert_same_model(model, mapped, make().fit(X, y), X)


@pytest.mark.parametrize("Estimator", [PAM, PAMCV, SCRDA, SCRDACV, SDA, SDACV, LDA])
def test_wide_data_needs_less_than_its_own_size(Estimator):
    X, y = np.random.default_rng(0).random((300, 120_000), dtype=np.float32), np.arange(300) % 3
    model = Estimator().set_params(**({"cv": 3} if hasattr(Estimator(), "cv") else {}))
    with threadpool_limits(2):
        assert peak_bytes(lambda: model.fit(X, y)) < X.nbytes


@every_estimator
def test_tall_data_forms_nothing_n_by_n(make):
    X, y = study(12_000, 20)
    assert peak_bytes(lambda: make().fit(X, y)) < len(X) ** 2


def test_sparse_data_is_never_dense_as_a_whole():
    rng = np.random.default_rng(0)
    X, y = sp.random(8000, 8000, 0.01, "csr", random_state=rng), np.arange(8000) % 3
    with threadpool_limits(2):
        assert peak_bytes(lambda: PAMCV().fit(X, y).predict(X)) < 8 * 8000**2 / 4


@pytest.mark.parametrize("Estimator", [SCRDA, SCRDACV, SDA, LDA])
def test_a_job_that_cannot_fit_is_refused(Estimator):
    X = sp.eye_array(300_000, format="csc")
    with pytest.raises(MemoryError, match=r"300,000 × 300,000 Gram .* GB.*Use PAM"):
        Estimator().fit(X, np.arange(300_000) % 2)


@pytest.mark.parametrize(("shape", "repeats"), [((100, 20_000), 5), ((900, 300), 3)])
def test_repeats_stay_within_the_budget(shape, repeats):
    X, y = study(*shape)
    model = SCRDACV(n_repeats=repeats, max_memory="30MB")
    assert peak_bytes(lambda: model.fit(X, y)) < 30e6
