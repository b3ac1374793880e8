"""Inputs that are easy to get silently wrong, for every estimator."""

import naive
import numpy as np
import pandas as pd
import pytest
from cases import assert_same_model, every_estimator, every_tuned, pairs, proba, study
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import LeaveOneOut

from shrinkda import LDA, PAM, PAMCV, SCRDA, SCRDACV, SDA
from shrinkda._array import to_numpy

REGULARIZATIONS = ["standardized", "covariance", "correlation"]


@every_estimator
@pytest.mark.parametrize("value", [0.0, 5.1])
def test_constant_genes_change_nothing(backend, make, value):
    X, y = study()
    padded = np.hstack([np.full((len(y), 400), value), X])
    with_them, without = make().fit(backend(padded), y), make().fit(backend(X), y)
    assert_same_model(with_them, backend(padded), without, backend(X), slice(400, None))
    assert not to_numpy(with_them.coef_)[:, :400].any()


@pytest.mark.parametrize("p", [20, 150])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("regularization", [None, *REGULARIZATIONS])
def test_genes_constant_in_one_fold_only(backend, dtype, regularization, p):
    X, y = study(p=p)
    folds = pairs(len(y))
    X[folds[0][0], p // 3 :] = 5.1
    assert_equals_loop(backend(X, dtype), X, y, folds, regularization)


@pytest.mark.parametrize("p", [20, 150])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("row", [0, 7])  # sample 0 is one of those that give the centre
@pytest.mark.parametrize("regularization", [None, *REGULARIZATIONS])
def test_one_huge_outlier(backend, dtype, regularization, row, p):
    if (backend.name, dtype, regularization) == ("strict", np.float32, "covariance"):
        pytest.skip("unscaled, the outlier needs float64, which this device lacks")
    X, y = study(p=p)
    X[row, 3] = 1e6
    assert_equals_loop(backend(X, dtype), X, y, pairs(len(y)), regularization)


def assert_equals_loop(on_device, X, y, folds, regularization):
    thresholds = np.array([0, 0.23, 0.61, 1.07])
    if regularization is None:
        model, loop = PAMCV(thresholds, cv=folds), naive.pam_cv(X, y, folds, thresholds)
    else:
        alphas, options = [0, 0.3, 0.8], {"regularization": regularization}
        model = SCRDACV(alphas, thresholds, cv=folds, **options)
        loop = naive.scrda_cv(X, y, folds, alphas, thresholds, **options)
    model.fit(on_device, y)
    assert_array_equal(model.cv_errors_, loop.errors)
    assert_array_equal(model.n_genes_path_, loop.n_genes)


@every_estimator
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("p", [1, 10, 150])
def test_a_gene_flat_within_classes_is_kept(backend, make, dtype, p):
    X, y = study(p=p, effect=0)
    X[:, 0] = 5.1 + 3.3 * y
    model = make().fit(backend(X, dtype), y)
    assert model.get_support()[0]
    assert np.isfinite(proba(model, backend(X, dtype))).all()
    assert_array_equal(model.predict(backend(X, dtype)), y)


@every_estimator
@pytest.mark.parametrize(
    ("factor", "shift", "dtype"),
    [(1e-9, 0, "f8"), (1e4, 0, "f8"), (1, 1e6, "f8"), (1e-9, 0, "f4"), (1e4, 0, "f4")],
)
def test_units_do_not_matter(backend, make, factor, shift, dtype):
    X, y = study()
    plain, moved = backend(X, dtype), backend(X * factor + shift, dtype)
    atol = 1e-6 if dtype == "f8" else 1e-3
    assert_same_model(make().fit(moved, y), moved, make().fit(plain, y), plain, atol=atol)


@every_estimator
def test_nan_is_the_genes_mean(backend, make):
    X, y = study()
    X[:, 20] = 5.1
    holes = np.where(np.random.default_rng(1).random(X.shape) < 0.05, np.nan, X)
    holes[:, 21] = np.nan
    filled = pd.DataFrame(holes).fillna(pd.DataFrame(holes).mean()).fillna(0).to_numpy().copy()
    filled[:, 20] = 5.1
    holes, filled = backend(holes), backend(filled)
    assert_same_model(make().fit(holes, y), holes, make().fit(filled, y), filled)


def test_a_sample_with_nothing_observed_is_refused(backend):
    X, y = study()
    model = PAM().fit(backend(X), y)
    X[4] = np.nan
    for call in (lambda: PAM().fit(backend(X), y), lambda: model.predict(backend(X))):
        with pytest.raises(ValueError, match="no observed value for row 4"):
            call()


@every_estimator
def test_repeated_gene_names(make):
    X, y = study()
    frame = pd.DataFrame(X, columns=[f"g{j // 2}" for j in range(X.shape[1])])
    model = make().fit(frame, y)
    assert_same_model(model, frame, make().fit(X, y), X)
    assert list(model.get_feature_names_out()) == list(frame.columns[model.get_support()])
    assert model.gene_table().index[0].startswith("g")


@every_estimator
def test_unusable_input_is_named(backend, make):
    X, y = study()
    model, broken = make().fit(backend(X), y), X.copy()
    before = proba(model, backend(X))
    broken[5, 140] = -np.inf
    for args, message in [
        ((broken, y), r"infinity \(-inf\) at row 5, column 140"),
        ((np.full_like(X, 5.1), y), "No gene varies"),
        ((X, np.zeros_like(y)), "only one class"),
        ((X, y[:-1]), "36 samples but y has 35"),
        ((X.T, y), "transpose"),
        ((X, np.where(np.arange(36) == 3, np.nan, y)), "y is missing .* row 3"),
        ((X * 1e200, y), "too large"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(backend(args[0]), args[1])
    with pytest.raises(ValueError, match="row 5, column 140"):
        model.predict(backend(broken))
    assert_array_equal(proba(model, backend(X)), before)


def test_messages_use_a_tables_names():
    X, y = study()
    frame = pd.DataFrame(X).add_prefix("g").rename(index="s{}".format)
    with pytest.raises(ValueError, match="column 'batch' holds 'A' for sample 's0'"):
        PAM().fit(frame.assign(batch="A"), y)
    frame.iloc[2, 7] = np.inf
    with pytest.raises(ValueError, match=r"sample 's2' .* gene 'g7'"):
        PAM().fit(frame, y)


@pytest.mark.parametrize("names", [lambda j: f"g{j}", lambda j: 1000 + j, {}])
def test_genes_in_another_order_are_refused(names):
    X, y = study()
    frame = pd.DataFrame(X).rename(columns=names)
    with pytest.raises(ValueError, match="same order"):
        PAM().fit(frame, y).predict(frame.iloc[:, ::-1])


@every_estimator
@pytest.mark.parametrize("size", [1, 2])
def test_a_tiny_class_fits_with_a_warning(backend, make, size):
    X, y = study()
    labels = np.where(np.arange(len(y)) < size, "rare", y.astype(str))
    with pytest.warns(UserWarning, match="'rare'"):
        model = make().fit(backend(X), labels)
    assert_allclose(proba(model, backend(X)).sum(axis=1), 1)
    assert model.score(backend(X), labels) > 0.8 or isinstance(model, LDA)


@every_tuned
def test_a_fold_without_a_class_gives_it_probability_zero(backend, Tuned):
    X, y = study()
    folds = pairs(len(y))
    y[folds[0][1][:4]] = 3
    with pytest.warns(UserWarning, match="Class 3 is absent"):
        held_out = Tuned(cv=folds).fit(backend(X), y).cv_probabilities()
    assert not held_out[3].to_numpy()[folds[0][1]].any()
    assert_allclose(held_out.sum(axis=1), 1)


@pytest.mark.filterwarnings("ignore:Class 3")
@pytest.mark.parametrize("p", [20, 150])
@pytest.mark.parametrize("regularization", [None, *REGULARIZATIONS])
def test_a_fold_without_a_class_equals_a_loop(regularization, p):
    X, y = study(p=p)
    folds = pairs(len(y))
    y[folds[0][1][:4]] = 3
    assert_equals_loop(X, X, y, folds, regularization)


@every_estimator
@pytest.mark.parametrize(("n", "p"), [(30, 1), (90, 5)])
def test_few_genes_and_one_sample(backend, make, n, p):
    X, y = study(n, p, K=2)
    X[:, 0] += 12 * y
    model = make().fit(backend(X), y)
    assert model.score(backend(X), y) > 0.95
    assert_allclose(proba(model, backend(X[:1])), proba(model, backend(X))[:1], atol=1e-12)


@pytest.mark.parametrize("p", [8, 60])
@pytest.mark.parametrize("regularization", [None, *REGULARIZATIONS])
def test_leave_one_out(backend, regularization, p):
    X, y = study(18, p)
    assert_equals_loop(backend(X), X, y, list(LeaveOneOut().split(X)), regularization)


@every_tuned
def test_kinds_of_label(backend, Tuned):
    X, y = study(K=2)
    X = backend(X)
    expected = proba(Tuned().fit(X, y), X)
    words = np.array(["a", "b"])[y]
    kinds = [words, list(words), pd.Categorical(words, ["b", "z", "a"]), pd.Series(words), y == 1]
    for labels in [*kinds, y * 1000 - 7, backend(y, np.int64), backend(y, bool)]:
        model = Tuned().fit(X, labels)
        assert_array_equal(proba(model, X), expected)
        assert_array_equal(model.predict(X), model.classes_[expected.argmax(axis=1)])
        assert model.score(X, labels) == np.mean(expected.argmax(axis=1) == y)
    assert_allclose(proba(Tuned().fit(X, 1 - y), X), expected[:, ::-1], atol=1e-9)


@pytest.mark.parametrize("Estimator", [PAM, SCRDA, LDA, PAMCV, SCRDACV])
def test_priors_as_a_mapping(Estimator):
    X, y = study()
    labels = np.array(["b", "c", "a"])[y]
    by_name = Estimator(priors={"c": 0.7, "a": 0.1, "b": 0.2}).fit(X, labels)
    assert_same_model(by_name, X, Estimator(priors=[0.1, 0.2, 0.7]).fit(X, labels), X)
    assert_allclose(by_name.priors_, [0.1, 0.2, 0.7])
    for bad in ({"a": 0.5, "b": 0.5}, [0.5, 0.5], [0.5, 0.5, 0.5], [1.5, -0.25, -0.25], "even"):
        with pytest.raises(ValueError, match="priors"):
            Estimator(priors=bad).fit(X, labels)


def test_scores_thousands_apart(backend):
    X, y = study(effect=60)
    model = PAM().fit(backend(X), y)
    scores = to_numpy(model.decision_function(backend(X)))
    assert np.ptp(scores, axis=1).min() > 1000
    assert_array_equal(proba(model, backend(X)), np.eye(3)[y])
    assert_array_equal(model.predict(backend(X)), scores.argmax(axis=1))


@every_estimator
def test_memory_layouts(make):
    X, y = study()
    X = np.rint(X * 10)
    expected = make().fit(X, y)
    frozen = X.copy()
    frozen.flags.writeable = False
    strided, backwards = np.repeat(X, 2, axis=1)[:, ::2], X[::-1].copy()[::-1]
    nullable = pd.DataFrame(X).astype("Int64")
    for variant in (X.astype(np.int16), frozen, np.asfortranarray(X), strided, backwards, nullable):
        assert_same_model(make().fit(variant, y), variant, expected, X)
        assert_array_equal(variant, X)


@every_estimator
def test_x_is_never_changed(backend, make):
    X, y = study()
    for dtype in (np.float64, np.int64):
        given = backend(X * 10, dtype)
        make().fit(given, y).predict(given)
        assert_array_equal(to_numpy(given), (X * 10).astype(dtype))


@every_estimator
def test_a_tensor_that_requires_grad(make):
    torch = pytest.importorskip("torch")
    X, y = study()
    tensor = torch.tensor(X, requires_grad=True)
    model = make().fit(tensor, y)
    assert not model.coef_.requires_grad
    assert_same_model(model, tensor, make().fit(X, y), X)


@pytest.mark.parametrize("K", [2, 4])
@pytest.mark.parametrize("seed", range(4))
def test_pure_noise(K, seed):
    X, y = np.random.default_rng(seed).normal(size=(40, 1000)), np.arange(40) % K
    assert 1 <= SDA().fit(X, y).get_support().sum() <= 100
    model = SDA(selection="fndr").fit(X, y)
    discoveries = model.lfdr_ < 0.8
    if K > 2:
        discoveries &= model.scores_ > np.median(model.scores_)
    assert model.get_support().sum() == max(1, discoveries.sum())


@pytest.mark.parametrize("selection", ["hc", "fndr"])
def test_too_few_genes_for_a_null(backend, selection):
    X, y = study(p=99)
    model = SDA(selection=selection).fit(backend(X), y)
    assert model.get_support().all()
    assert np.isnan(model.lfdr_).all()
    X, y = study(p=100)
    assert not SDA(selection=selection).fit(backend(X), y).get_support().all()


@every_estimator
def test_a_very_strong_marker_in_float32(make):
    X, y = study(60, 500)
    X[:, 0] += 1000 * (y == 0)
    single = X.astype(np.float32)
    model, exact = make().fit(single, y), make().fit(single.astype(float), y)
    assert model.coef_.dtype == np.float32
    assert_allclose(model.coef_, exact.coef_, rtol=1e-6)


@pytest.mark.parametrize("factor", [1e4, 1e12])
def test_unscaled_covariance_of_large_float32_values(factor):
    X, y = study(90, 30, effect=0.7)
    X[3] *= factor
    X, model = X.astype(np.float32), SCRDACV(thresholds=[0, 0.5], regularization="covariance")
    assert_array_equal(model.fit(X, y).cv_errors_, model.fit(X.astype(float), y).cv_errors_)


@pytest.mark.parametrize("p", [10, 150])
@pytest.mark.parametrize("Estimator", [PAM, SCRDA])
def test_a_threshold_that_removes_every_gene(backend, Estimator, p):
    X, y = study(p=p)
    with pytest.warns(UserWarning, match="removes every gene"):
        model = Estimator(threshold=1e3, priors=[0.2, 0.5, 0.3]).fit(backend(X), y)
    assert_allclose(proba(model, backend(X)), np.tile([0.2, 0.5, 0.3], (len(y), 1)))


def test_labels_in_another_order_of_sample_ids_are_refused():
    X, y = study()
    frame = pd.DataFrame(X).rename(index="s{}".format)
    with pytest.raises(ValueError, match=r"y.loc\[X.index\]"):
        PAM().fit(frame, pd.Series(y, frame.index)[::-1])


def test_odd_labels_and_missing_values(tmp_path):
    X, y = study()
    holes = X.astype(object)
    holes[0, 20], X[0, 20] = pd.NA, np.nan
    expected = PAM().fit(X, y).score(X, y)
    for labels in (y.astype(object), pd.cut(y, 3), y.astype("datetime64[D]")):
        model = PAM().fit(holes, labels)
        assert model.score(holes, labels) == expected
        (signature := model.signature()).save(tmp_path / "s.json")
        assert_array_equal(signature.load(tmp_path / "s.json").classes, signature.classes)
