"""The scikit-learn contract and the public names."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from cases import every_estimator, study
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import shrinkda
from shrinkda import LDA, PAM, PAMCV, SCRDA, SCRDACV, SDA, SDACV


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("Estimator", [PAM, PAMCV, SCRDA, SCRDACV, SDA, SDACV, LDA])
def test_check_estimator(Estimator):
    check_estimator(Estimator())


@every_estimator
def test_in_a_pipeline(make):
    X, y = study(n=90, p=30)
    frame = pd.DataFrame(X).add_prefix("g")
    assert cross_val_score(make_pipeline(StandardScaler(), make()), frame, y, cv=3).mean() > 0.9
    pipeline = make_pipeline(make(), LogisticRegression()).set_output(transform="pandas")
    kept = pipeline.fit(frame, y)[0].transform(frame)
    pd.testing.assert_frame_equal(kept, frame.loc[:, pipeline[0].get_support()])


@every_estimator
@pytest.mark.parametrize("K", [2, 3])
def test_coefficients_table_and_pickle(make, K):
    X, y = study(K=K)
    model = pickle.loads(pickle.dumps(make().fit(X, y)))
    assert_allclose((X @ model.coef_.T + model.intercept_).squeeze(), model.decision_function(X))
    assert_array_equal(model.coef_.any(axis=0), model.get_support())
    table = model.gene_table()
    assert_array_equal(table["rank"], np.arange(1, len(table) + 1))
    assert {f"score_{k}" for k in range(K)} < set(table)
    assert all(dtype.kind in "if" for dtype in table.dtypes)
    assert set(table.index[: model.get_support().sum()]) == set(model.get_support(indices=True))


@every_estimator
def test_before_fit(make):
    for method in ("gene_table", "signature", "get_support"):
        with pytest.raises(NotFittedError):
            getattr(make(), method)()


def test_public_names():
    pytest.importorskip("matplotlib")
    estimators = ["LDA", "PAM", "PAMCV", "SCRDA", "SCRDACV", "SDA", "SDACV", "SurvivalPAMCV"]
    others = ["Signature", "compare", "datasets", "evaluate", "permutation_fdr", "plot", "read"]
    assert sorted(shrinkda.__all__) == sorted([*estimators, *others])
    assert all(getattr(shrinkda, name) for name in shrinkda.__all__)


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import shrinkda", "numpy"),
        ("import shrinkda._methods.panel, shrinkda._tuning.search", "sklearn pandas"),
        ("import shrinkda; shrinkda.PAM().fit([[0], [1], [3]] * 3, [0, 0, 1] * 3)", "torch cupy"),
    ],
)
def test_imports_only_what_it_needs(code, unwanted):
    check = f"import sys; sys.path = {sys.path}; {code}; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=True)
    assert not set(unwanted.split()) & set(run.stdout.split())
