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
from shrinkda._folds.labels import SmallClassWarning
from shrinkda.studies import workers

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


class Watched(PAMCV):
    """Gene 0 holds the group, so that a fit can check what it was given."""

    def fit(self, X, y, groups=None):
        np.testing.assert_array_equal(groups, X[:, 0])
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


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_warning_class_with_two_arguments(data, n_jobs):
    with pytest.warns(Drift, match="gene 3 drifts by 7") as heard:
        evaluate(Complaining(), *data, cv=3, n_repeats=1, n_jobs=n_jobs)
    assert len(heard) == 1


class Drift(UserWarning):
    def __init__(self, gene, amount):
        self.gene, self.amount = gene, amount

    def __str__(self):
        return f"gene {self.gene} drifts by {self.amount}"


class Complaining(GaussianNB):
    def fit(self, X, y):
        warnings.warn(Drift(3, 7), stacklevel=1)
        return super().fit(X, y)


class Squashed(PAM):
    """Needs a table, and says "unsure" for the first ten samples."""

    def fit(self, X, y):
        return super().fit(X.clip(-1, 1), y)

    def predict(self, X):
        unsure = X.index.isin([f"s{i}" for i in range(10)])
        return np.where(unsure, "unsure", super().predict(X.clip(-1, 1)))


def test_a_subclass_gets_the_users_table_and_is_scored_as_it_predicts(data):
    X, y = data
    calls, result = (
        cross_val_predict(Squashed(), X, y, cv=FOLDS),
        evaluate(Squashed(), X, y, cv=FOLDS),
    )
    assert result.error == pytest.approx(np.mean(calls != y))
    np.testing.assert_allclose(result.class_errors, (calls != y).groupby(y).mean())
    np.testing.assert_allclose(result.confusion, confusion_matrix(y, calls, labels=list("abc")))


@pytest.mark.parametrize(
    "estimator",
    [
        PAMCV(),
        Squashed(),
        make_pipeline(StandardScaler(), PAM()),
        GridSearchCV(PAM(), {"threshold": [0, 1]}, cv=2),
        LogisticRegression(),
        ExtraTreesClassifier(30, min_samples_leaf=1),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_fitted_model_is_refused_on_other_data_only(data, estimator):
    X, y = data
    model, other = clone(estimator).fit(X, y), X + np.random.default_rng(1).normal(size=X.shape)
    options = {"cv": 2, "n_repeats": 1}
    assert evaluate(model, X, y, **options).error == evaluate(estimator, X, y, **options).error
    for cohort in ((other, y), (other[:40], y[:40]), (other.iloc[:, :9], y)):
        with pytest.raises(ValueError, match=r"signature\(\).validate"):
            evaluate(model, *cohort, **options)


def test_a_model_knows_its_data_in_another_order_or_type(data):
    X, y = data
    model = PAM().fit(X, y)
    assert evaluate(model, X.to_numpy("f4")[::-1], y.to_numpy()[::-1], cv=FOLDS).error < 0.4


@pytest.mark.parametrize("estimator", [PAMCV(), GridSearchCV(GaussianNB(), {}, cv=3)], ids=repr)
@pytest.mark.parametrize("n_groups", [2, 3])
def test_two_or_three_groups_are_enough(data, estimator, n_groups):
    result = evaluate(estimator, *data, groups=np.arange(48) % n_groups)
    assert (result.n_folds, result.n_repeats) == (n_groups, 1)
    assert result.error < 0.5


@pytest.mark.parametrize("name", ["y", "groups"])
def test_whole_number_ids_in_another_order_are_refused(data, name):
    X = data[0].set_axis(range(100, 148))
    given = {"y": data[1].set_axis(X.index), "groups": pd.Series(np.arange(48) // 2, X.index)}
    with pytest.raises(ValueError, match=rf"{name}.loc\[X.index\]"):
        evaluate(PAM(), X, **given | {name: given[name][::-1]})


def test_a_useless_result_says_so_first(data):
    X, y = data
    assert evaluate(PAM(1), X, y, cv=FOLDS).notes == ()
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    said = [
        "no better than always guessing" in repr(result).splitlines()[1]
        for result in (evaluate(PAM(), rng.normal(size=(60, 50)), y, cv=FOLDS) for _ in range(20))
    ]
    assert sum(said) >= 18


def test_a_class_that_is_never_called_is_named(data):
    X, y = data
    result = evaluate(PAM(1, priors=[0.5, 0.5, 1e-30]), X, y, cv=FOLDS)
    [note] = result.notes
    assert "nearly never calls class 'c'" in note
    assert 'priors="uniform"' in note
    assert note == repr(result).splitlines()[1]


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
            GridSearchCV(make_pipeline(GaussianNB()), {"gaussiannb": [PAMCV()]}),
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
