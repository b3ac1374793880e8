"""evaluate against plain loops and scikit-learn's own cross-validation."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import balanced_accuracy_score, confusion_matrix
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RepeatedStratifiedKFold,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from shrinkda import LDA, PAM, PAMCV, SCRDACV, SDA, evaluate
from shrinkda.estimators.labels import SmallClassWarning
from shrinkda.studies import workers
from shrinkda.studies.resampling import permuted

FOLDS = StratifiedKFold(4, shuffle=True, random_state=1)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.repeat([0, 1, 2], [20, 16, 12]))
    X = rng.normal(size=(48, 30))
    X[:, 3:6] += 2 * np.eye(3)[codes]
    X = pd.DataFrame(X, [f"s{i}" for i in range(48)], [f"g{j}" for j in range(30)])
    return X, pd.Series(np.array(["b", "a", "c"])[codes], X.index, name="kind")


@pytest.mark.parametrize(
    "estimator", [PAMCV(), SCRDACV(3, 4), SDA(selection=4), LDA(), GaussianNB()], ids=repr
)
def test_equals_scikit_learns_cross_validation(data, estimator):
    X, y = data
    result = evaluate(estimator, X, y, cv=FOLDS)
    calls = cross_val_predict(estimator, X, y, cv=FOLDS)
    assert result.error == pytest.approx(np.mean(calls != y))
    assert result.balanced_error == pytest.approx(1 - balanced_accuracy_score(y, calls))
    np.testing.assert_allclose(result.class_errors, (calls != y).groupby(y).mean())
    np.testing.assert_allclose(result.confusion, confusion_matrix(y, calls))
    expected = cross_val_predict(estimator, X, y, cv=FOLDS, method="predict_proba")
    expected = pd.DataFrame(expected, X.index, ["a", "b", "c"])
    pd.testing.assert_frame_equal(result.probabilities, expected, atol=1e-9)
    pd.testing.assert_series_equal(result.labels, y)
    assert result.p_value is None
    assert not hasattr(estimator, "classes_")


def test_repeats_are_averaged(data):
    X, y = data
    pairs = list(RepeatedStratifiedKFold(n_splits=4, n_repeats=2, random_state=0).split(X, y))
    both, *each = (evaluate(PAM(1.5), X, y, cv=iter(cv)) for cv in (pairs, pairs[:4], pairs[4:]))
    for name in ("error", "confusion", "probabilities", "selection_frequency", "n_genes"):
        mean = sum(getattr(result, name) for result in each) / 2
        np.testing.assert_allclose(getattr(both, name), mean)
    assert evaluate(PAM(), X, y, cv=3, n_repeats=2).n_folds == 6


def test_samples_never_held_out_have_no_probabilities(data):
    X, y = data
    result = evaluate(LDA(), X, y, cv=[(np.arange(40), np.arange(40, 48))])
    assert result.probabilities.notna().all(axis=1).tolist() == [False] * 40 + [True] * 8
    assert result.confusion.to_numpy().sum() == 8


def test_shuffled_labels_give_chance_where_early_ranking_does_not():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 2000)), np.arange(60) % 2
    model = SDA(diagonal=True, selection=30)
    low, high = evaluate(model, X, y, n_repeats=1).interval
    assert 0.2 < low < 0.5 < high
    assert 1 - cross_val_score(model, model.fit_transform(X, y), y).mean() < 0.1


def test_interval_counts_half_the_samples_or_groups(data):
    X, y = data[0], data[1] == "a"
    never = LogisticRegression(C=1e-9)  # calls the majority, so 16 of 48 are wrong
    exact = binomtest(8, 24).proportion_ci()
    for n_repeats in (1, 2):
        assert evaluate(never, X, y, cv=2, n_repeats=n_repeats).interval == pytest.approx(exact)
    rows = np.repeat(np.arange(48), 3)
    copies = evaluate(never, X.iloc[rows], y.iloc[rows], groups=rows, cv=2, n_repeats=1)
    assert copies.interval == pytest.approx(exact)
    perfect = evaluate(PAM(), X.add(9.0 * y, axis=0), y, cv=2, n_repeats=1)
    assert perfect.interval == pytest.approx((0, 1 - 0.025 ** (1 / 24)))


@pytest.mark.filterwarnings("error")  # such as those that only shuffled labels cause
def test_permutation_p_value(data):
    X, y = data
    options = {"cv": 3, "n_repeats": 1}
    result = evaluate(PAM(1), X, y, n_permutations=19, **options)
    assert result.p_value == 1 / 20
    plain = evaluate(PAM(1), X, y, **options)
    pd.testing.assert_frame_equal(result.probabilities, plain.probabilities)
    assert evaluate(PAM(), X.iloc[:, 6:], y, n_permutations=19, **options).p_value > 0.1


def test_permutations_respect_groups():
    rng, groups = np.random.default_rng(0), np.tile(np.arange(12), 3)
    whole = groups % 2
    shuffled = permuted(whole, groups, rng)
    assert (shuffled != whole).any()
    assert shuffled.sum() == whole.sum()
    np.testing.assert_array_equal(shuffled, shuffled[groups])
    paired = (np.arange(36) < 18).astype(int)
    shuffled = permuted(paired, groups, rng)
    assert (shuffled != paired).any()
    np.testing.assert_array_equal(np.bincount(groups, shuffled), np.bincount(groups, paired))


class Watched(PAMCV):
    """Gene 0 holds the group, so that a fit can check what it was given."""

    def fit(self, X, y, groups=None):
        values = X.read() if hasattr(X, "read") else X
        np.testing.assert_array_equal(groups, values[:, 0])
        return super().fit(X, y, groups)


class Unleaked(GaussianNB):
    def fit(self, X, y):
        self.seen_ = X[:, 0]
        return super().fit(X, y)

    def predict(self, X):
        assert not np.isin(X[:, 0], self.seen_).any()
        return super().predict(X)


@pytest.mark.parametrize(
    "estimator",
    [
        Watched(),
        make_pipeline(FunctionTransformer(), Watched()),
        make_pipeline(Watched(), GaussianNB()),
        GridSearchCV(Watched(cv=2), {"sign": ["both"]}, cv=2, error_score="raise"),
        GridSearchCV(make_pipeline(PAMCV()), {"pamcv": [Watched()]}, cv=2, error_score="raise"),
        Unleaked(),
        GridSearchCV(Unleaked(), {}, error_score="raise", scoring="accuracy"),
        GridSearchCV(Unleaked(), {}, cv=GroupKFold(2), error_score="raise", scoring="accuracy"),
    ],
)
def test_groups_stay_whole_in_outer_and_inner_folds(estimator):
    rng, groups = np.random.default_rng(0), np.tile(np.arange(24), 2)
    y = groups % 2
    X = np.column_stack([groups, 20 * y[:, None] + rng.normal(size=(48, 3))])
    assert evaluate(estimator, X, y, groups=groups, cv=2, n_repeats=1).error == 0


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), SelectKBest(k=5), GaussianNB()),
        make_pipeline(FunctionTransformer(np.negative), SelectKBest(k=9), SelectKBest(k=5), LDA()),
        make_pipeline(make_pipeline(SelectKBest(k=5), PCA(2)), SDA(selection=1)),
        GridSearchCV(make_pipeline(SelectKBest(), RidgeClassifier()), {"selectkbest__k": [5]}),
    ],
)
def test_selection_frequency_through_pipelines(data, estimator):
    X, y = data
    expected = pd.Series(0.0, X.columns, name="frequency")
    for train, _ in FOLDS.split(X, y):
        expected.iloc[np.argsort(f_classif(X.iloc[train], y.iloc[train])[0])[-5:]] += 1 / 4
    result = evaluate(estimator, X, y, cv=FOLDS)
    pd.testing.assert_series_equal(result.selection_frequency, expected)
    assert result.n_genes == 5


@pytest.mark.filterwarnings("ignore:Skipping features")
def test_selection_frequency_after_a_step_drops_a_gene(data):
    X, y = data
    model = make_pipeline(SimpleImputer(), SDA(selection=3))
    frequency = evaluate(model, X.assign(g0=np.nan), y, cv=FOLDS).selection_frequency
    assert frequency[frequency > 0].to_dict() == {"g3": 1, "g4": 1, "g5": 1}


def test_other_classifiers_get_the_users_table(data):
    X, y = data
    pick = FunctionTransformer(lambda table: table[["site"]])
    model = make_pipeline(pick, OneHotEncoder(), RidgeClassifier())
    result = evaluate(model, X.assign(site="site " + y), y, cv=FOLDS)
    assert (result.error, result.probabilities) == (0, None)


@pytest.mark.parametrize(
    "estimator", [PAMCV(), PAM(priors={"0": 0.1, "a": 0.3, "b": 0.3, "c": 0.3}), GaussianNB()]
)
def test_a_class_missing_from_a_training_fold(data, estimator):
    X, y = data
    with pytest.warns(SmallClassWarning) as heard:
        result = evaluate(estimator, X, y.mask(y.index == "s0", "0"), cv=4, n_repeats=2)
    messages = [str(warning.message) for warning in heard]
    assert len(messages) == len(set(messages))
    assert result.probabilities.loc["s0", "0"] == 0
    np.testing.assert_allclose(result.probabilities.sum(axis=1), 1)
    assert result.class_errors["0"] == 1
    assert result.error < 0.5


def test_a_training_fold_of_one_class(data):
    with pytest.warns(SmallClassWarning):
        result = evaluate(PAM(), data[0], np.arange(48) == 0, cv=4, n_repeats=1)
    assert result.probabilities.iloc[0].tolist() == [1, 0]


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_repeated_warning_comes_once(data, n_jobs):
    with warnings.catch_warnings(record=True, action="always") as heard:
        evaluate(PAM(threshold=99), *data, cv=4, n_repeats=2, n_jobs=n_jobs)
    assert ["removes every gene" in str(warning.message) for warning in heard] == [True]
    assert heard[0].filename == __file__


@pytest.mark.parametrize(
    "estimator",
    [
        PAMCV(random_state=None),
        PAMCV(cv=KFold(3, shuffle=True)),
        make_pipeline(SelectKBest(), ExtraTreesClassifier(3)),
    ],
)
def test_any_n_jobs_gives_the_same_result_without_a_seed(data, estimator):
    before = repr(clone(estimator))
    options = {"cv": 3, "n_repeats": 1, "n_permutations": 2}
    one, two = (evaluate(estimator, *data, n_jobs=n_jobs, **options) for n_jobs in (1, 2))
    assert (one.error, one.p_value) == (two.error, two.p_value)
    pd.testing.assert_frame_equal(one.probabilities, two.probabilities, atol=1e-12)
    assert repr(estimator) == before


def test_display_keeps_labels_as_text(data):
    X, y = data
    result = evaluate(PAM(), X, y.replace({"a": "<b>a", "b": "error"}), cv=FOLDS)
    assert f"Error {result.error:.1%}" in repr(result)
    assert "&lt;b&gt;a" in result._repr_html_()
    assert "<b>" not in result._repr_html_()


def test_progress_shows_on_long_runs_only(data, capsys, monkeypatch):
    evaluate(PAM(), *data, cv=FOLDS, progress=False)
    monkeypatch.setattr(workers, "PROGRESS_DELAY", 1e6)
    evaluate(PAM(), *data, cv=FOLDS)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(workers, "PROGRESS_DELAY", 0)
    evaluate(PAM(), *data, cv=FOLDS)
    assert "/4" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("estimator", "options", "error", "message"),
    [
        (PAMCV(cv=[([0, 1], [2])]), {}, ValueError, "cannot be nested"),
        (make_pipeline(PAMCV(cv=iter([])), LDA()), {}, ValueError, "cannot be nested"),
        (
            GridSearchCV(PAM(), {}, cv=KFold()),
            {"groups": range(48)},
            ValueError,
            "split the groups",
        ),
        (
            GridSearchCV(make_pipeline(PAM()), {"pam": [PAMCV()]}),
            {"groups": range(48)},
            ValueError,
            "cannot pass groups",
        ),
        (
            PAM(),
            {"cv": list(KFold(5).split(range(48))), "groups": np.arange(48) // 4},
            ValueError,
            "both sides",
        ),
        (PAM(), {"n_repeats": 0}, ValueError, "n_repeats"),
        (PAM(), {"n_permutations": -1}, ValueError, "n_permutations"),
        (PAM, {}, TypeError, "Expected an estimator"),
        (LinearRegression(), {}, TypeError, "not a classifier"),
    ],
)
def test_refusals(data, estimator, options, error, message):
    with pytest.raises(error, match=message):
        evaluate(estimator, *data, **options)


def test_a_bad_value_is_named_by_its_place_in_the_users_table(data):
    X = data[0].copy()
    X.loc["s40", "g7"] = np.inf
    with pytest.raises(ValueError, match=r"'s40' \(row 40\), gene 'g7'"):
        evaluate(PAM(), X, data[1])
