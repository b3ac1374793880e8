"""The main jobs through CuPy and PyTorch CUDA: on stand-ins, and on a card under `make gpu`."""

import pandas as pd
import pytest
from cases import assert_same_model, every_estimator
from numpy.testing import assert_allclose

from shrinkda import PAMCV, Signature, datasets, evaluate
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
