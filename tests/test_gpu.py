"""The main jobs through CuPy and PyTorch CUDA: on stand-ins, and on a card under `make gpu`."""

import itertools
import pickle
import pickletools

import array_api_compat as compat
import numpy as np
import pandas as pd
import pytest
from cases import assert_same_model, every_estimator, proba, study, to_numpy
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import RFE
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline

from shrinkda import (
    PAM,
    PAMCV,
    SCRDACV,
    SDA,
    SDACV,
    Signature,
    datasets,
    evaluate,
    permutation_fdr,
    plot,
)
from shrinkda.cli import main

QUICK = {"cv": 3, "n_repeats": 1, "progress": False}


@pytest.fixture(scope="module")
def srbct():
    X, y = datasets.load_srbct(return_X_y=True)
    return X.astype(float), y


@every_estimator
def test_every_estimator_on_srbct(gpu, make, srbct):
    X, y = srbct
    assert_same_model(make(device="cuda").fit(X, y), X, make().fit(X, y), X, atol=1e-6)


def test_evaluate_on_srbct(gpu, srbct):
    X, y = srbct
    expected = evaluate(PAMCV(), X, y, **QUICK)
    for model, data in ((PAMCV(device="cuda"), X), (PAMCV(), gpu(X))):
        assert evaluate(model, data, y.to_numpy(), **QUICK).error == expected.error


def test_the_command_line_on_srbct(gpu, srbct, tmp_path):
    pytest.importorskip("matplotlib")
    X, y = srbct
    table = tmp_path / "srbct.csv"
    pd.concat([y.rename("kind"), X], axis=1).to_csv(table)
    probabilities = []
    for device in ("cuda", "cpu"):
        options = ["--label", "kind", "--folds", "2", "--repeats", "1", "--device", device]
        assert not main(["fit", str(table), *options, "--output", str(tmp_path / device)])
        signature = Signature.load(tmp_path / device / "signature.json")
        probabilities.append(signature.predict_proba(X))
    assert_allclose(*probabilities, atol=1e-4)


def fitted_arrays(model):
    names = ("coef_", "intercept_", "centroids_", "deviations_", "scores_", "cat_scores_")
    return [getattr(model, name) for name in names if hasattr(model, name)]


@every_estimator
def test_host_data_gives_host_attributes(gpu, make):
    X, y = study()
    for array in fitted_arrays(make(device="cuda").fit(X.astype(np.float32), y)):
        assert (type(array), array.dtype) == (np.ndarray, np.float32)


@every_estimator
def test_a_pickle_needs_no_card(gpu, make):
    X, y = study()
    model = make().fit(gpu(X), y)
    saved = pickle.dumps(model)
    words = {word.split(".")[0] for _, word, _ in pickletools.genops(saved) if type(word) is str}
    assert not words & {"cupy", "torch", "standins", "array_api_compat"}
    assert_same_model(pickle.loads(saved), X, model, gpu(X))
    assert compat.device(model.coef_) == compat.device(gpu(X))


@every_estimator
def test_a_card_that_is_not_the_current_one(gpu, make):
    if gpu.n_cards < 2:
        pytest.skip("needs two cards")
    host, y = study()
    X, expected = gpu(host, card=1), make().fit(host, y)
    model = make().fit(X, gpu(y, int, card=1))
    results = [*fitted_arrays(model), model.inverse_transform(model.transform(X))]
    assert all(compat.device(result) == compat.device(X) for result in results)
    assert_same_model(model, X, expected, host)
    assert_same_model(model, gpu(host), make(device="cuda:1").fit(gpu(host), y), host)
    assert_allclose(model.signature().predict_proba(X), proba(expected, host), atol=1e-7)
    pd.testing.assert_frame_equal(model.gene_table(), expected.gene_table())


def test_plots_and_studies_on_a_card_that_is_not_the_current_one(gpu):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    if gpu.n_cards < 2:
        pytest.skip("needs two cards")

    def numbers(X):
        pam, sda = PAMCV(cv=4).fit(X, y), SDA().fit(X, y)
        return [
            plot.centroids(pam).patches[0].get_xy(),
            plot.heatmap(sda, X).images[0].get_array(),
            plot.hc_curve(sda).lines[0].get_xydata(),
            evaluate(PAMCV(), X, y, **QUICK).error,
            permutation_fdr(pam, X, y, n_permutations=5),
        ]

    X, y = study()
    for on_card, on_host in zip(numbers(gpu(X, card=1)), numbers(X), strict=True):
        assert_allclose(on_card, on_host, atol=1e-6)
    pyplot.close("all")


def test_tables_and_inverse_transform(gpu):
    host, y = study()
    model = PAM(1.0).fit(gpu(host), y)
    restored = model.inverse_transform(model.transform(gpu(host, np.int32)))
    assert restored.dtype == gpu.library.int32
    assert_array_equal(to_numpy(restored), host.astype(np.int32) * model.get_support())
    table = model.set_output(transform="pandas").transform(gpu(host))
    assert_array_equal(table, host[:, model.get_support()])
    assert_array_equal(table.columns, model.get_feature_names_out())


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc", "neg_brier_score", "accuracy"])
def test_scikit_learns_scorers(gpu, scoring):
    X, y = study(K=2, effect=0.5)
    for model in (PAM(0.5), make_pipeline(PAM(0.5), PAM())):
        options = {"scoring": scoring, "cv": 3, "error_score": "raise"}
        expected = cross_val_score(model, X, y, **options)
        assert_allclose(cross_val_score(model, gpu(X), y, **options), expected)


def test_only_what_scikit_learn_reads_leaves_the_card(gpu):
    host, y = study()
    X, options = gpu(host), {"cv": 3, "method": "predict_proba"}
    expected = cross_val_predict(PAM(), host, y, **options)
    assert_allclose(cross_val_predict(PAM(), X, y, **options), expected, atol=1e-9)
    assert compat.device(make_pipeline(PAM()).fit(X, y).predict_proba(X)) == compat.device(X)


def test_recursive_elimination(gpu):
    X, y = study()
    on_card, on_host = (RFE(PAM(device=device), step=0.3).fit(X, y) for device in ("cuda", None))
    assert_array_equal(on_card.ranking_, on_host.ranking_)


# A thousand copies cancel in the ridge solve, which float32 then rounds by more than a tie allows.
COPIES = [*itertools.product(["f4", "f8"], [40, 900], [2, 7]), ("f8", 3, 1500)]


@pytest.mark.parametrize(("dtype", "p", "copies"), COPIES)
def test_copies_of_a_gene_rank_alike_in_every_library(backend, p, copies, dtype):
    X, y = study(p=max(p, 12))
    X = np.tile(X[:, :p], copies).astype(dtype)
    model, expected = (SDACV([11], cv=3, n_repeats=1).fit(x, y) for x in (backend(X, dtype), X))
    assert_array_equal(model.get_support(indices=True), expected.get_support(indices=True))
    kept = model.get_support().reshape(copies, p).astype(int)
    assert (np.diff(kept, axis=0) <= 0).all()  # the first copies win


@pytest.fixture
def counting_cupy(gpu):
    if not hasattr(gpu.library, "state"):
        pytest.skip("only the stand-in for CuPy counts")
    gpu.library.state.calls.clear()
    gpu.library.state.solves.clear()
    return gpu.library


def test_cupy_gets_no_system_that_it_would_loop_over(counting_cupy):
    X, y = study(420, 600)
    model = SDACV([600, 400, 280], cv=3, n_repeats=1).fit(counting_cupy.asarray(X), y)
    assert 0 < max(shape[-1] for shape in counting_cupy.state.solves) <= 256
    assert_same_model(model, X, SDACV([600, 400, 280], cv=3, n_repeats=1).fit(X, y), X)


def test_cupy_copies_few_operands(counting_cupy):
    host, y = study(100, 12_000)
    X = counting_cupy.asarray(host.astype(np.float32))
    SCRDACV(3, 4).fit(X, y)
    assert counting_cupy.state.calls["matmul copy bytes"] < X.nbytes
