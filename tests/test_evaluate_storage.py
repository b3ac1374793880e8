"""Studies leave X where it is: on its device, sparse, or in its file."""

import pickle
import threading
import tracemalloc
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from shrinkda import LDA, PAM, PAMCV, SCRDACV, SDA, _array, compare, evaluate
from shrinkda.studies import data as study_data

SHORT = {"cv": 3, "n_repeats": 1}


@pytest.fixture(scope="module")
def data():
    rng, y = np.random.default_rng(0), np.arange(36) % 3
    X = rng.normal(size=(36, 40))
    X[:, :3] += 3 * np.eye(3)[y]
    return np.where(np.abs(X) > 0.7, X, 0), y


def assert_same(result, expected, tolerance=1e-8):
    assert result.error == expected.error
    np.testing.assert_array_equal(result.selection_frequency, expected.selection_frequency)
    np.testing.assert_allclose(result.probabilities, expected.probabilities, atol=tolerance)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_backends(data, backend, n_jobs):
    X, y = data
    result = evaluate(PAMCV(8, cv=3), backend(X), backend(y, int), n_jobs=n_jobs, **SHORT)
    assert_same(result, evaluate(PAMCV(8, cv=3), X, y, **SHORT))


def test_compare_on_backends(data, backend):
    X, y = data
    options = {"selectors": [SDA(selection=5)], "classifiers": ["LDA", "SLDA"], **SHORT}
    expected = compare(X, y, **options).error
    pd.testing.assert_frame_equal(compare(backend(X), y, **options).error, expected)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_host_data_goes_to_the_gpu_once(data, gpu, monkeypatch, n_jobs):
    (X, y), uploads, assemble = data, [], _array.Place.assemble

    def counted(place, shape, *args, **options):
        uploads.append(shape)
        return assemble(place, shape, *args, **options)

    expected = evaluate(PAM(1), X, y, **SHORT)
    monkeypatch.setattr(_array.Place, "assemble", counted)
    assert_same(evaluate(PAM(1, device="cuda"), X, y, n_jobs=n_jobs, **SHORT), expected)
    assert uploads == [X.shape]
    compare(X, y, selectors="PAM", classifiers="LDA", device="cuda", n_jobs=n_jobs, **SHORT)
    assert uploads == [X.shape] * 2
    uploads.clear()
    assert_same(evaluate(PAM(1, device="cuda", max_memory=20_000), X, y, **SHORT), expected)
    assert X.shape not in uploads


class OnTheCard(PAM):
    """Computes with its own X, as a subclass may, and notes the threads that it runs in."""

    threads: ClassVar = set()

    def fit(self, X, y):
        assert not isinstance(X, np.ndarray)
        self.threads.add(threading.current_thread())
        return super().fit(X + 0, y)


@pytest.mark.parametrize(
    "estimator",
    [
        PAMCV(8),
        RidgeClassifier(),
        make_pipeline(StandardScaler(), PAM(1)),
        make_pipeline(SDA(selection=5), LogisticRegression()),
        make_pipeline(SDA(selection=5), LDA()),
        GridSearchCV(PAM(), {"threshold": [0, 1]}, cv=2),
    ],
)
def test_any_classifier_on_any_card(data, gpu, estimator):
    X, y = data
    on_card = gpu(X, card=gpu.n_cards - 1)
    result, expected = (evaluate(estimator, each, y, **SHORT) for each in (on_card, X))
    pd.testing.assert_frame_equal(result.confusion, expected.confusion)
    pd.testing.assert_series_equal(result.selection_frequency, expected.selection_frequency)
    options = {"selectors": [SDA(selection=9)], "classifiers": ["LDA", estimator], **SHORT}
    result, expected = (compare(each, y, **options) for each in (on_card, X))
    pd.testing.assert_frame_equal(result.error, expected.error)


def test_folds_on_one_card_use_no_threads(data, gpu):
    X, y = data
    result = evaluate(OnTheCard(), gpu(X, card=gpu.n_cards - 1), y, n_jobs=4, **SHORT)
    assert_same(result, evaluate(PAM(), X, y, **SHORT))
    assert OnTheCard.threads == {threading.current_thread()}


@pytest.mark.parametrize("estimator", [PAMCV(8), SCRDACV(2, 4, cv=3), SDA(selection=5)], ids=repr)
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix])
def test_sparse_equals_dense(data, estimator, kind):
    X, y = data
    assert_same(evaluate(estimator, kind(X), y, **SHORT), evaluate(estimator, X, y, **SHORT))


class WantsSparse(RidgeClassifier):
    def fit(self, X, y):
        assert sparse.issparse(X)
        return super().fit(X.toarray(), y)


def test_compare_keeps_sparse_data_sparse(data):
    X, y = data
    result = compare(sparse.csr_array(X), y, classifiers=["PAM", WantsSparse()], **SHORT)
    expected = compare(X, y, classifiers=["PAM", RidgeClassifier()], **SHORT)
    np.testing.assert_array_equal(result.error, expected.error)


@pytest.mark.parametrize("kind", ["sparse", "memmap"])
def test_large_input_is_never_dense_in_memory(kind, tmp_path):
    X = sparse.random(1000, 2000, 0.01, "csr", random_state=0)
    if kind == "memmap":
        np.save(tmp_path / "X.npy", X.toarray())
        X = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    evaluate(PAM(max_memory="4MB"), X, np.arange(1000) % 2, cv=2, n_repeats=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 1000 * 2000 / 4


@pytest.mark.parametrize("view", [np.asarray, np.transpose, lambda X: X[3:, ::-2]])
def test_a_memory_map_travels_by_name(view, tmp_path):
    np.save(tmp_path / "X.npy", np.arange(6000.0).reshape(60, 100))
    X = view(np.load(tmp_path / "X.npy", mmap_mode="r"))
    message = pickle.dumps(study_data.Shared(X))
    assert len(message) < 1000
    np.testing.assert_array_equal(pickle.loads(message).X, X)


@pytest.mark.parametrize("estimator", [PAM(1), RidgeClassifier()], ids=repr)
@pytest.mark.parametrize("kind", ["transposed", "copy-on-write", "table"])
def test_workers_read_a_memory_map_rightly(data, tmp_path, estimator, kind):
    X, y = data
    np.save(tmp_path / "X.npy", X if kind == "table" else np.ascontiguousarray(X.T))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="c" if kind == "copy-on-write" else "r")
    mapped = pd.DataFrame(mapped, copy=False) if kind == "table" else mapped.T
    result = evaluate(estimator, mapped, y, n_jobs=2, **SHORT)
    pd.testing.assert_frame_equal(result.confusion, evaluate(estimator, X, y, **SHORT).confusion)
