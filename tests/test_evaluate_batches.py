"""`evaluate` and `compare` with batches and covariates, against loops of public calls."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from shrinkda import LDA, PAM, PAMCV, SCRDACV, SDA, SDACV, compare, evaluate

ESTIMATORS = [PAMCV(), SCRDACV(), SDACV(), SDA(), LDA()]


def cohort(table=((14, 6), (6, 14), (10, 10)), p=60, signal=1.2, offset=1.5, seed=0):
    """`table` has a row of class sizes for each batch. Genes 0 to 5 tell the classes apart."""
    rng, table = np.random.default_rng(seed), np.array(table)
    batch, y = np.divmod(np.repeat(np.arange(table.size), table.ravel()), table.shape[1])
    age, sex = rng.normal(50 + 8 * y, 10), rng.choice(["f", "m"], len(y))
    X = rng.normal(size=(len(y), p)) + offset * rng.normal(size=(len(table), p))[batch]
    X[:, :6] += signal * (y[:, None] == np.arange(6) % table.shape[1])
    X[:, 3:12] += 0.05 * age[:, None] + (sex == "m")[:, None]
    return X, y, batch, pd.DataFrame({"age": age, "sex": sex})


def by_hand(model, X, y, batch, covariates=None):
    probabilities = np.empty((len(y), len(set(y))))
    for name in set(batch):
        train, test = np.flatnonzero(batch != name), np.flatnonzero(batch == name)
        known, new = (None if covariates is None else covariates.iloc[i] for i in (train, test))
        fitted = clone(model).fit(X[train], y[train], batch=batch[train], covariates=known)
        options = {"covariates": new, "check_scale": False}
        adapted = fitted.signature().adapt(X[test], **options)
        probabilities[test] = adapted.predict_proba(X[test], **options)
    return probabilities


@pytest.mark.parametrize("model", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("adjusted", [False, True])
def test_a_left_out_batch_is_called_by_the_adapted_signature(model, adjusted):
    X, y, batch, covariates = cohort()
    covariates = covariates if adjusted else None
    result = evaluate(model, X, y, batch=batch, covariates=covariates)
    expected = by_hand(model, X, y, batch, covariates)
    assert_allclose(result.probabilities, expected, atol=1e-9)
    wrong = pd.Series(expected.argmax(axis=1) != y)
    assert_allclose(result.batch_errors, wrong.groupby(batch).mean())
    assert (result.n_folds, result.n_repeats) == (3, 1)


@pytest.mark.parametrize("model", ESTIMATORS, ids=repr)
def test_covariates_alone_equal_a_loop(model):
    X, y, _, covariates = cohort(offset=0)
    folds = list(StratifiedKFold(3).split(X, y))
    found = evaluate(model, X, y, cv=folds, covariates=covariates).probabilities.to_numpy()
    for train, test in folds:
        fitted = clone(model).fit(X[train], y[train], covariates=covariates.iloc[train])
        expected = fitted.predict_proba(X[test], covariates=covariates.iloc[test])
        assert_allclose(found[test], expected, atol=1e-7)


@pytest.mark.parametrize("batched", [False, True])
def test_backends_agree(backend, batched):
    X, y, batch, covariates = cohort()
    given = {"batch": batch if batched else None, "covariates": covariates, "cv": 3, "n_repeats": 1}
    found, expected = (evaluate(PAMCV(), values, y, **given) for values in (backend(X), X))
    assert_allclose(found.probabilities, expected.probabilities, atol=1e-6)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, pd.DataFrame])
@pytest.mark.parametrize("batched", [False, True])
def test_storages_agree_with_missing_values(form, batched):
    X, y, batch, covariates = cohort()
    X[X < 0], X[np.random.default_rng(0).random(X.shape) < 0.03] = 0, np.nan
    given = {"batch": batch if batched else None, "covariates": covariates, "cv": 3, "n_repeats": 1}
    found, expected = (evaluate(SDA(), values, y, **given) for values in (form(X), X))
    assert_allclose(found.probabilities, expected.probabilities, atol=1e-6)


def test_held_out_labels_are_never_used():
    X, y, batch, covariates = cohort()
    first, second = (
        evaluate(PAMCV(), X, labels, batch=batch, covariates=covariates).probabilities[batch == 0]
        for labels in (y, np.where(batch == 0, 1 - y, y))
    )
    assert_allclose(first, second, atol=1e-12)


def test_a_wild_held_out_covariate_changes_no_other_call():
    X, y, _, covariates = cohort(offset=0)
    folds = [(np.arange(10, 60), np.arange(10))]
    wild = covariates.assign(age=np.r_[1e9, covariates["age"][1:]])
    first, second = (
        evaluate(PAM(1), X, y, cv=folds, covariates=given).probabilities[1:10]
        for given in (covariates, wild)
    )
    assert_allclose(first, second, atol=1e-9)


def test_noise_with_batches_tied_to_the_class_is_at_chance():
    errors = []
    for seed in range(6):
        X, y, batch, _ = cohort([(17, 3), (3, 17)] * 3, p=200, signal=0, seed=seed)
        errors.append(evaluate(PAMCV(), X[:, 12:], y, batch=batch).error)
    assert 0.4 < np.mean(errors) < 0.6


def test_the_result_has_the_table_and_says_what_adapting_gave():
    X, y, batch, _ = cohort()
    names = np.array(["north", "east", "south"])[batch]
    result = evaluate(PAM(1), X, y, batch=names)
    assert result.batch_table.to_dict("list") == {
        "east": [6, 14],
        "north": [14, 6],
        "south": [10, 10],
    }
    assert list(result.batch_errors.index) == ["east", "north", "south"]
    calls = np.concatenate(
        [
            PAM(1).fit(X[batch != b], y[batch != b], batch=batch[batch != b]).predict(X[batch == b])
            for b in range(3)
        ]
    )
    assert result.unadapted_error == pytest.approx(np.mean(calls != y))
    assert f"Without adapting, it is {result.unadapted_error:.1%}" in repr(result)
    assert "north: " in repr(result)


def test_one_batch_is_no_batch():
    X, y, _, _ = cohort()
    result = evaluate(PAM(1), X, y, batch=["a"] * len(y))
    assert result.batch_errors is None
    assert result.error == evaluate(PAM(1), X, y).error


def test_two_batches_train_on_each_other():
    X, y, batch, _ = cohort([(14, 6), (6, 14)])
    assert_allclose(evaluate(SDA(), X, y, batch=batch).probabilities, by_hand(SDA(), X, y, batch))


@pytest.mark.parametrize("model", [PAM(1), LogisticRegression()], ids=repr)
def test_a_confounded_class_is_refused_with_the_table(model):
    X, y, batch, _ = cohort([(9, 8, 0), (7, 9, 0), (0, 0, 13)])
    with pytest.raises(ValueError, match=r"(?s)Class 2 is confounded.*batch +0 +1 +2.*0 +0 +13"):
        evaluate(model, X, y, batch=batch)


def test_a_fold_in_which_a_class_is_confounded_has_no_offsets():
    X, y, batch, _ = cohort([(10, 10), (12, 0), (0, 12)], offset=0.3)
    result = evaluate(PAM(1), X, y, batch=batch)
    adapted = PAM(1).fit(X[20:], y[20:]).signature().adapt(X[:20])
    assert_allclose(result.probabilities[:20], adapted.predict_proba(X[:20], check_scale=False))
    assert "Without batch 0, a class is confounded" in repr(result)


class Spy(DummyClassifier):
    """Column 0 of X holds each sample's position."""

    seen: list = []  # noqa: RUF012

    def fit(self, X, y):
        self.trained_ = X[:, 0].astype(int)
        return super().fit(X, y)

    def predict(self, X):
        self.seen.append((self.trained_, X[:, 0].astype(int)))
        return super().predict(X)


def folds_of(X, y, **options):
    Spy.seen.clear()
    evaluate(Spy(), np.c_[np.arange(len(y)), X], y, **options)
    return Spy.seen


@pytest.mark.parametrize(("cv", "count"), [(10, 50), (GroupKFold(4), 4), (30, 24)])
def test_many_batches_are_dealt_whole(cv, count):
    X, y, batch, _ = cohort([(2, 1), (1, 2)] * 12)
    folds = folds_of(X, y, batch=batch, cv=cv)
    assert len(folds) == count
    assert not any(np.isin(batch[test], batch[train]).any() for train, test in folds)


def test_a_patient_in_two_batches_is_not_trained_on_when_tested():
    X, y, batch, _ = cohort()
    patient = np.arange(60)
    patient[[20, 40]] = 0, 21
    folds = folds_of(X, y, batch=batch, groups=patient)
    assert sorted(len(train) for train, _ in folds) == [38, 39, 39]
    assert not any(np.isin(patient[test], patient[train]).any() for train, test in folds)
    with pytest.raises(ValueError, match="No batch can be left out"):
        evaluate(PAM(1), X, y, batch=batch, groups=np.arange(60) % 20)


def test_folds_that_split_a_batch_are_refused():
    X, y, batch, _ = cohort()
    with pytest.raises(ValueError, match="groups of cv are the batches"):
        evaluate(PAM(1), X, y, batch=batch, cv=list(StratifiedKFold(3).split(X, y)))


def test_other_classifiers_have_their_folds_shaped_and_refuse_covariates():
    X, y, batch, covariates = cohort()
    result = evaluate(LogisticRegression(), X, y, batch=batch)
    expected = cross_val_predict(
        LogisticRegression(), X, y, groups=batch, cv=GroupKFold(3), method="predict_proba"
    )
    assert_allclose(result.probabilities, expected)
    assert result.unadapted_error is None
    with pytest.raises(TypeError, match="would be ignored"):
        evaluate(LogisticRegression(), X, y, covariates=covariates)


class Subclass(PAM):
    def fit(self, X, y, **given):
        return super().fit(X, y, **given)


@pytest.mark.parametrize(
    "model",
    [
        Subclass(1),
        make_pipeline(FunctionTransformer(), "passthrough", PAM(1)),
        GridSearchCV(PAM(), {"threshold": [1]}, cv=2, error_score="raise"),
        GridSearchCV(make_pipeline(PAM()), {"pam__threshold": [1]}, cv=2, error_score="raise"),
    ],
    ids=["subclass", "pipeline", "search", "search of a pipeline"],
)
@pytest.mark.parametrize("batched", [False, True])
def test_pipelines_searches_and_subclasses_are_adjusted(model, batched):
    X, y, batch, covariates = cohort()
    given = {"batch": batch if batched else None, "covariates": covariates, "cv": 3, "n_repeats": 1}
    found, expected = (evaluate(each, X, y, **given) for each in (model, PAM(1)))
    assert_allclose(found.probabilities, expected.probabilities, atol=1e-8)


@pytest.mark.parametrize("model", [PAM(1), Subclass(1)], ids=repr)
def test_a_level_that_only_one_sample_has_does_not_stop_a_study(model):
    X, y, _, covariates = cohort(offset=0, signal=3)
    covariates.loc[7, "sex"] = "unknown"
    assert evaluate(model, X, y, covariates=covariates, n_repeats=1).error < 0.05


def test_shuffles_keep_each_batch_s_mix():
    X, y, batch, _ = cohort([(17, 3), (3, 17), (16, 4), (0, 9)], signal=0, offset=0)
    X[:, 20:30] += 3 * np.isin(batch, [1, 3])[:, None]  # Only the kind of batch shows.
    result = evaluate(LogisticRegression(), X[:, 12:], y, batch=batch, n_permutations=19)
    assert result.error < 0.35
    assert result.p_value > 0.05
    X, y, batch, _ = cohort(signal=3)
    assert evaluate(PAM(1), X, y, batch=batch, n_permutations=19).p_value == 0.05


def test_the_interval_widens_when_batches_disagree():
    X, y, batch, _ = cohort([(20, 20)] * 8, signal=4, offset=0)
    scattered, together = (
        evaluate(LogisticRegression(), X, np.where(flipped, 1 - y, y), batch=batch)
        for flipped in (np.arange(320) % 8 == 0, batch == 0)
    )
    assert np.ptp(scattered.interval) < 0.2 < 0.4 < np.ptp(together.interval)
    assert together.interval[0] < together.error < together.interval[1]


@pytest.mark.parametrize("batched", [False, True])
def test_compare_equals_pipelines(batched):
    X, y, batch, covariates = cohort()
    given = {"batch": batch if batched else None, "covariates": covariates, "cv": 3, "n_repeats": 1}
    classifiers = [SDA(selection=None), LogisticRegression()]
    result = compare(X, y, selectors=[PAMCV()], classifiers=classifiers, **given)
    expected = [evaluate(make_pipeline(PAMCV(), c), X, y, **given).error for c in classifiers]
    assert_allclose(result.error.iloc[0], expected)
    assert (result.batch_table is not None) == batched


def test_compare_normalises_on_all_genes():
    X, y, batch, _ = cohort(offset=0.5)
    counts, selector = np.rint(20 * 2**X), PAM(0, exclude=np.arange(4, 60), normalise="log-cpm")
    classifier = SDA(selection=None, normalise="log-cpm")
    result = compare(counts, y, selectors=[selector], classifiers=[classifier], batch=batch)
    alone = evaluate(classifier.set_params(exclude=np.arange(4, 60)), counts, y, batch=batch)
    assert result.error.iloc[0, 0] == alone.error


@pytest.mark.parametrize("model", [PAMCV(), SDA()], ids=repr)
def test_noise_with_age_tied_to_the_class_is_at_chance(model):
    errors, y = [], np.arange(100) % 2
    for seed in range(6):
        rng = np.random.default_rng(seed)
        age, X = rng.normal(50 + 15 * y, 10), rng.normal(size=(100, 500))
        X[:, :20] += 0.1 * age[:, None]
        errors.append(evaluate(model, X, y, covariates={"age": age}, cv=5, n_repeats=1).error)
    assert 0.43 < np.mean(errors) < 0.57


def test_offsets_in_a_few_genes_do_not_mislead_the_adapting():
    _, y, batch, _ = cohort([(32, 8), (8, 32)] * 2)
    X = np.random.default_rng(0).normal(size=(160, 300))
    X[:, :5] += 1.2 * y[:, None]
    X[:, 5:25] += 3 * (batch % 2)[:, None]
    assert evaluate(PAMCV(), X, y, batch=batch).error < 0.2


@pytest.mark.parametrize("names", [[f"g{j}" for j in range(60)], list(range(59, -1, -1))])
def test_named_genes_hold_when_batches_are_left_out(names):
    X, y, batch, _ = cohort()

    def probabilities(X, names):
        genes = {"include": [names[30]], "exclude": [names[0]], "reference_genes": names[40:44]}
        model = PAM(threshold=1, normalise="reference", **genes)
        return evaluate(model, X, y, batch=batch).probabilities

    expected = probabilities(X, list(range(60)))
    assert_allclose(probabilities(pd.DataFrame(X, columns=names), names), expected)


def test_covariates_in_another_order_are_refused_with_advice_that_can_be_followed():
    X, y, _, covariates = cohort()
    with pytest.raises(ValueError, match=r"Covariate 'age' has .* Pass its \.loc\[X\.index\]"):
        evaluate(PAM(), pd.DataFrame(X), y, covariates=covariates[::-1])
