"""Validating a signature: the metrics against R and scikit-learn, and their intervals' coverage."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtr
from sklearn import metrics as sk
from sklearn.linear_model import RidgeClassifier

from shrinkda import PAM, Signature, datasets, evaluate

NAMES = ["sensitivity", "specificity", "ppv", "npv", "auc"]
DATA = datasets.load_srbct()
SIGNATURE = PAM(threshold=6.5).fit(DATA.X_train, DATA.y_train).signature()


def validated(score, truth, cut=0.5, **options):
    """The validation of a rule that calls class 1 above the cut."""
    rule = Signature.from_coefficients(pd.Series({"x": 1.0}), -cut, classes=[0, 1])
    return rule.validate(pd.DataFrame({"x": score}), truth, **options)


def with_ends(row):
    return (
        row[[name + end for name in NAMES for end in ("", "_low", "_high")]]
        .to_numpy(float)
        .reshape(5, 3)
    )


def test_values_and_intervals_are_those_of_binom_test_and_proc():
    i = np.arange(300)  # as in reference/metrics.R
    truth = (i % 3 == 0).astype(int)
    score = (truth + 1.5 * np.sin(i * 12.9898) + np.cos(i * 78.233)).round(1)
    found = with_ends(validated(score, truth).metrics.loc[1])
    rates = [
        [0.6000000000, 0.4972091504, 0.6967052313],
        [0.6450000000, 0.5744138331, 0.7112162223],
        [0.4580152672, 0.3707136852, 0.5472573971],
        [0.7633136095, 0.6919494230, 0.8252045806],
    ]
    assert_allclose(found[:4], rates, atol=1e-9)
    assert found[4, 0] == pytest.approx(0.701675, abs=1e-12)
    # pROC's interval is DeLong's, which is symmetric. The two agree as the sample grows.
    assert_allclose(found[4, 1:], [0.63994788, 0.76340212], atol=0.01)


def test_several_classes_against_scikit_learn():
    X, y = DATA.X_test, DATA.y_test
    result, called = SIGNATURE.validate(X, y), SIGNATURE.predict(X)
    assert 0 < result.error == pytest.approx(1 - sk.accuracy_score(y, called))
    assert result.balanced_error == pytest.approx(1 - sk.balanced_accuracy_score(y, called))
    assert_array_equal(result.confusion, sk.confusion_matrix(y, called))
    for label, probability in zip(SIGNATURE.classes, SIGNATURE.predict_proba(X).T, strict=True):
        pair = y == label, called == label
        expected = [
            *(sk.recall_score(*pair, pos_label=side) for side in (True, False)),
            *(sk.precision_score(*pair, pos_label=s, zero_division=np.nan) for s in (True, False)),
            sk.roc_auc_score(y == label, probability),
        ]
        assert_allclose(result.metrics.loc[label, NAMES], expected)
    pd.testing.assert_frame_equal(result.report, SIGNATURE.report(X))
    assert f"Error {result.error:.1%}" in repr(result) and "<table" in result._repr_html_()


def test_classes_that_only_one_side_has_are_reported():
    y = DATA.y_test.replace("NB", "other").str.lower()
    result = SIGNATURE.validate(DATA.X_test, y)
    assert (
        list(result.metrics.index) == list(result.confusion) == ["BL", "EWS", "NB", "RMS", "other"]
    )
    assert result.metrics.loc["other", ["n", "sensitivity"]].tolist() == [6, 0]
    assert result.metrics.loc["NB", ["sensitivity", "auc"]].isna().all()
    assert result.error == np.mean(np.char.lower(SIGNATURE.predict(DATA.X_test).astype(str)) != y)
    assert "no class 'other', so 6" in result.notes[-2] and "class 'NB'" in result.notes[-1]


def test_labels_match_as_text_and_wrong_ones_are_refused():
    score, truth = np.arange(6.0), np.array([0, 0, 1, 1, 1, 1])
    for labels in (truth, truth.astype(str), truth.astype(float)):
        assert validated(score, labels).error == pytest.approx(1 / 6)
    for labels, message in [
        (np.array(list("aabbbb")), "none of the signature's classes"),
        (truth[:5], "6 samples but y has 5"),
        ([0, 1, None, 1, 1, 1], "missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            validated(score, labels)
    with pytest.raises(ValueError, match="another order"):
        SIGNATURE.validate(DATA.X_test, DATA.y_test[::-1])


@pytest.mark.parametrize("seed", range(5))
def test_copies_within_a_group_add_no_certainty(seed):
    rng, truth, copies = np.random.default_rng(seed), np.arange(40) % 2, np.repeat(np.arange(40), 3)
    score = truth + rng.normal(size=40)
    once, thrice = validated(score, truth), validated(score[copies], truth[copies], groups=copies)
    assert_allclose(thrice.metrics.drop(columns="n"), once.metrics.drop(columns="n"), atol=1e-9)
    assert_allclose(thrice.interval, once.interval)


@pytest.mark.parametrize(("shift", "size"), [(1, 1), (3, 1), (1.5, 4)])
def test_intervals_cover_the_truth(shift, size):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(36), size)
    truth, right, covered = (groups % 3 == 0).astype(int), ndtr(shift / 2), []
    predictive = right / (2 - right), 2 * right / (1 + right)
    expected = np.array([right, right, *predictive, ndtr(shift / np.sqrt(2))])
    for _ in range(150):
        noise = 0.8 * rng.normal(size=36)[groups] + 0.6 * rng.normal(size=len(groups))
        result = validated(shift * truth + noise, truth, shift / 2, groups=groups)
        _, low, high = with_ends(result.metrics.loc[1]).T
        covered.append((low <= expected) & (expected <= high))
    assert np.mean(covered, axis=0).min() >= 0.92


def test_the_paired_difference_is_bonett_and_prices():
    truth = np.ones(100, int)
    first, second = (
        validated(np.r_[np.zeros(n), np.ones(100 - n)][::step], truth)
        for n, step in ((3, 1), (14, -1))
    )
    found = first.versus(second)
    only_first, only_second = 4 / 102, 15 / 102
    centre = only_first - only_second
    spread = np.sqrt((only_first + only_second - centre**2) / 102)
    assert found.difference == pytest.approx(-0.11)
    assert_allclose(found.interval, centre + np.array([-1, 1]) * 1.959964 * spread, atol=1e-6)
    assert found.p_value < 0.05 and second.versus(first).p_value == found.p_value
    assert first.versus(first).difference == 0 and first.versus(first).p_value == 1


def test_results_are_paired_by_sample():
    X, y = DATA.X_test, DATA.y_test
    result = SIGNATURE.validate(X, y)
    assert result.versus(SIGNATURE.validate(X[::-1], y[::-1])) == result.versus(result)
    for other in (SIGNATURE.validate(X[1:], y[1:]), SIGNATURE.validate(X, y.to_numpy()[::-1])):
        with pytest.raises(ValueError, match="same samples"):
            result.versus(other)


def test_evaluate_has_the_same_metrics_and_pairs_with_any_classifier():
    X, y = DATA.data.iloc[:, :100], DATA.target
    options = {"cv": 4, "n_repeats": 2, "groups": np.arange(83) // 2}
    ours, theirs = (evaluate(model, X, y, **options) for model in (PAM(2), RidgeClassifier()))
    for result in (ours, theirs):
        right, metrics = np.diag(result.confusion), result.metrics
        assert_allclose(metrics["sensitivity"], 1 - result.class_errors)
        assert_allclose(metrics["ppv"], right / result.confusion.sum())
    areas = sk.roc_auc_score(y, ours.probabilities, multi_class="ovr", average=None)
    assert_allclose(ours.metrics["auc"], areas)
    assert theirs.metrics["auc"].isna().all()
    difference, (low, high), _ = ours.versus(theirs)
    assert low < difference == pytest.approx(ours.error - theirs.error) and difference < high


def test_a_signature_that_calls_one_class_says_so():
    truth = np.arange(40) % 2
    result = validated(truth + 5.0, truth)
    assert "no better than always" in result.notes[0] and "never calls class 0" in result.notes[1]
    assert result.notes[0] in repr(result) and (result.metrics["auc"] == 1).all()
