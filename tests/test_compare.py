"""compare against a plain loop over folds, selectors and classifiers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from shrinkda import LDA, PAM, PAMCV, SCRDA, SCRDACV, SDA, compare, evaluate

FOLDS = StratifiedKFold(2, shuffle=True, random_state=0)
NAMES = ["LDA", "PAM", "SDDA", "SLDA", "SCRDA"]


@pytest.fixture(scope="module")
def data():
    rng, y = np.random.default_rng(0), np.arange(48) % 3
    X = rng.normal(size=(48, 150))
    X[:, :9] += 1.5 * np.tile(np.eye(3), 3)[y]
    return X, y


def errors_of_ties(model, X, y, X_new, y_new):
    cells = [
        PAM(threshold) if isinstance(model, PAMCV) else SCRDA(alpha, threshold, **COVARIANCE)
        for alpha, threshold in model.best_pairs_
    ]
    return [np.sum(cell.fit(X, y).predict(X_new) != y_new) for cell in cells]


COVARIANCE = {"regularization": "covariance"}


@pytest.mark.parametrize("preset", [None, "huang2009"])
def test_equals_a_plain_loop(data, preset):
    X, y = data
    scrda = SCRDACV(thresholds=np.linspace(0, 3, 10), **COVARIANCE) if preset else SCRDACV()
    selectors = [PAMCV(), SDA(diagonal=True), SDA(), scrda]
    classifiers = [LDA(), PAMCV(), SDA(diagonal=True, selection=None), SDA(selection=None), scrda]
    for model in classifiers if preset else []:
        model.set_params(calibrate=False)
    errors, n_genes, ties_differ = np.zeros((4, 5)), np.zeros(4), False
    for train, test in FOLDS.split(X, y):
        for row, selector in enumerate(selectors):
            kept = X[:, selector.fit(X[train], y[train]).get_support()]
            n_genes[row] += kept.shape[1] / 2
            for column, model in enumerate(classifiers):
                wrong = [np.sum(model.fit(kept[train], y[train]).predict(kept[test]) != y[test])]
                if preset and hasattr(model, "best_pairs_"):
                    wrong = errors_of_ties(model, kept[train], y[train], kept[test], y[test])
                ties_differ |= len(set(wrong)) > 1
                errors[row, column] += np.mean(wrong) / len(y)
    assert ties_differ == bool(preset)

    result = compare(X, y, preset=preset, cv=FOLDS)
    np.testing.assert_allclose(result.error, errors)
    np.testing.assert_allclose(result.n_genes, n_genes)
    assert result.error.columns.tolist() == NAMES
    assert result.error.index.tolist() == result.n_genes.index.tolist() == NAMES[1:]


def test_a_cell_equals_evaluate_of_the_pipeline(data):
    X, y = data
    options = {"cv": 3, "n_repeats": 2, "groups": np.arange(48) % 24}
    selectors, classifiers = [PAMCV(), SelectKBest(k=4)], [PAMCV(), GaussianNB()]
    result = compare(pd.DataFrame(X), y, selectors=selectors, classifiers=classifiers, **options)
    expected = [
        [evaluate(make_pipeline(s, c), X, y, **options).error for c in classifiers]
        for s in selectors
    ]
    np.testing.assert_allclose(result.error, expected)


def test_any_n_jobs_gives_the_same_result(data):
    one, two = (compare(*data, cv=2, n_repeats=1, n_jobs=n_jobs) for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(one.error, two.error)
    pd.testing.assert_series_equal(one.n_genes, two.n_genes)


def test_names_and_display(data):
    selectors = [SDA(selection=3), SDA(selection=7), None]
    result = compare(*data, selectors=selectors, classifiers={"<i>": "LDA", "b": PAM()}, cv=FOLDS)
    assert result.n_genes.to_dict() == {"SDA": 3, "SDA 2": 7, "all": 150}
    assert result.error.columns.tolist() == ["<i>", "b"]
    assert f"{result.error.loc['all', 'b']:.1%}" in repr(result)
    assert "&lt;i&gt;" in result._repr_html_()
    assert "<i>" not in result._repr_html_()


def test_a_selector_that_keeps_nothing_leaves_the_commonest_class(data):
    with pytest.warns(UserWarning, match="removes every gene"):
        result = compare(data[0], data[1] == 0, selectors=[PAM(99)], cv=FOLDS)
    np.testing.assert_allclose(result.error, 1 / 3)
    _, guessing, neglect = repr(result).splitlines()[:3]
    assert "no better than always guessing the largest class, False" in guessing
    assert "nearly never calls class True" in neglect
    assert compare(*data, selectors="PAM", classifiers="PAM", cv=FOLDS).notes == ()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "huang"}, "preset must be one of 'huang2009'"),
        ({"selectors": ["LDA"]}, "selectors must be one of 'PAM'"),
        ({"classifiers": []}, "classifiers is empty"),
        ({"device": "gpu"}, "device must be"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(ValueError, match=message):
        compare(*data, **options)
