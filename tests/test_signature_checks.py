"""The scale check, the `unknown` flag, and the training profile behind them."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shrinkda import PAM, PAMCV, SDA, Signature, datasets
from shrinkda.signature import SignatureWarning

pytestmark = pytest.mark.filterwarnings("error::shrinkda.signature.SignatureWarning")


def tissues(n, seed):
    """log2 intensities: classes 0 to 2 differ in 20 genes each, and 3 is another tissue."""
    fixed, y = np.random.default_rng(0), np.arange(n) % 4
    means = np.tile(fixed.normal(8, 1.5, 1500), (4, 1))
    for k in range(3):
        means[k, 20 * k : 20 * k + 20] += 1.5
    means[3] += fixed.normal(0, 1, 1500)
    rng = np.random.default_rng(seed)
    values = means[y] + rng.normal(0, 0.5, (n, 1500)) + rng.normal(0, 0.1, (n, 1))
    return pd.DataFrame(values).add_prefix("g"), y


(X, Y), (NEW, TRUTH) = tissues(60, 1), tissues(200, 2)
X, Y, KNOWN, OTHER = X[Y < 3], Y[Y < 3], NEW[TRUTH < 3], NEW[TRUTH == 3]
WRONG = {
    "too much": lambda X: 2**X,
    "too high": lambda X: X + 2,
    "too low": lambda X: X - X.mean(axis=None),
    "another base": lambda X: X * np.log(2),
}


@pytest.fixture(scope="module", params=[1, 5, 40, None])
def signature(request):
    return SDA(selection=request.param, diagonal=True).fit(X, Y).signature()


@pytest.mark.parametrize("reason", WRONG)
def test_another_scale_is_refused_with_the_reason(signature, reason):
    wrong = WRONG[reason](KNOWN)
    for cohort in (wrong, wrong.iloc[0]):
        with pytest.raises(ValueError, match=f"another scale.*{reason}"):
            signature.predict(cohort)
    assert signature.report(wrong, check_scale=False)["unknown"].all()


def test_unlogged_values_are_refused_on_the_signatures_genes_alone(signature):
    with pytest.raises(ValueError, match="unlogged"):
        signature.predict(2 ** KNOWN[signature.genes])


def test_log_ratios_and_raw_intensities():
    data = datasets.load_srbct()
    signature = PAM(threshold=4.34).fit(data.X_train, data.y_train).signature()
    for cohort in (np.exp(data.X_test), np.exp(data.X_test[signature.genes].iloc[0])):
        with pytest.raises(ValueError, match="unlogged"):
            signature.predict(cohort)
    raw = PAM(threshold=2).fit(2**X, Y).signature()
    assert (raw.predict(2**KNOWN) == TRUTH[TRUTH < 3]).mean() > 0.95
    for cohort in (KNOWN, KNOWN[raw.genes], KNOWN.iloc[0]):
        with pytest.raises(ValueError, match=r"too little.*logged"):
            raw.predict(cohort)


def test_honest_samples_pass_and_another_tissue_is_unknown(signature):
    assert signature.report(KNOWN)["unknown"].mean() <= 0.1
    assert signature.report(OTHER, check_scale=False)["unknown"].mean() >= 0.8
    for genes in (NEW.columns, signature.genes):
        expected = signature.predict(NEW[genes])
        for rows in [*(np.equal(TRUTH, k) for k in range(4)), *(NEW.index == i for i in range(8))]:
            with warnings.catch_warnings():
                if (TRUTH[rows] == 3).all():
                    warnings.filterwarnings("ignore", "The cohort as a whole is shifted")
                assert_array_equal(signature.predict(NEW.loc[rows, genes]), expected[rows])


def test_unknown_needs_only_the_signatures_genes_if_they_are_enough():
    signature = SDA(selection=40).fit(X, Y).signature()
    assert signature.report(KNOWN[signature.genes])["unknown"].mean() <= 0.1
    assert signature.report(OTHER[signature.genes], check_scale=False)["unknown"].mean() >= 0.8


def test_a_real_tissue_left_out_of_training_is_unknown(data_dir):
    with np.load(data_dir / "panel" / "methylation.npz") as stored:
        values, y, test = stored["X"], stored["y"], stored["folds"][0] == 0
    signature = PAMCV().fit(values[~test & (y < 2)], y[~test & (y < 2)]).signature()
    assert signature.report(values[y == 2], check_scale=False)["unknown"].mean() >= 0.8
    assert signature.report(values[test & (y < 2)])["unknown"].mean() <= 0.1


def test_a_few_samples_on_another_scale_are_named():
    signature, mixed = PAM(threshold=3).fit(X, Y).signature(), KNOWN.copy()
    mixed.loc[[5, 9]] = 2 ** mixed.loc[[5, 9]]
    with pytest.warns(SignatureWarning, match="Sample 5, 9 seems to be on another scale"):
        assert signature.report(mixed).loc[[5, 9], "unknown"].all()


def test_other_genes_on_another_scale_only_warn():
    signature = SDA(selection=40).fit(X, Y).signature()
    padded = KNOWN[signature.genes].reindex(columns=X.columns, fill_value=0)
    with pytest.warns(SignatureWarning, match="another scale"):
        assert_array_equal(signature.predict(padded), signature.predict(KNOWN))


def test_recentring_removes_a_batch_effect_only_when_asked():
    model = PAM(threshold=3).fit(X, Y)
    signature, batch = model.signature(), KNOWN + np.random.default_rng(3).normal(3, 1, 1500)
    assert_allclose(signature.predict_proba(batch, check_scale=False), model.predict_proba(batch))
    report = signature.report(batch, recentre=True)
    assert_array_equal(report["label"], model.predict(KNOWN))
    assert report["unknown"].mean() <= 0.1


def test_training_distances_are_those_of_leaving_each_sample_out(backend):
    values = X.to_numpy()[:, :80]
    portrait = PAM(threshold=3).fit(backend(values), Y).model_.profile.own
    values = values[:, portrait.genes]

    def moments(values, y):
        means = np.array([values[y == k].mean(axis=0) for k in range(3)])
        return means, ((values - means[y]) ** 2).sum(axis=0) / (len(y) - 3)

    means, variance = moments(values, Y)
    floor, distances = 0.05 * (variance + means[Y].var(axis=0)), []
    for i in range(len(Y)):
        others, spread = moments(np.delete(values, i, axis=0), np.delete(Y, i))
        distances.append(np.sqrt(np.mean((values[i] - others[Y[i]]) ** 2 / (spread + floor))))
    assert_allclose(portrait.centroids, means)
    assert_allclose(portrait.deviation, np.sqrt(variance + floor))
    assert_allclose(
        [portrait.distance, portrait.distance_sd], [np.mean(distances), np.std(distances)]
    )


def test_a_tall_matrix_is_described_from_a_subset_of_samples():
    rng, y = np.random.default_rng(0), (np.arange(6000) % 10 == 0).astype(int)
    values = rng.normal(5, 1, (6000, 30)) + 2 * y[:, None] * (np.arange(30) < 10)
    signature = PAM(threshold=3).fit(values[:3000], y[:3000]).signature()
    report = signature.report(values[3000:], recentre=True)
    assert (report["label"] == y[3000:]).mean() > 0.99
    assert 0 < report["unknown"].mean() < 0.03


@pytest.mark.parametrize("share", [0.3, 0.6])
def test_values_missing_at_random_leave_the_flags_as_they_are(share):
    warnings.simplefilter("ignore", SignatureWarning)
    rng = np.random.default_rng(0)
    train, known, other = (A.mask(rng.random(A.shape) < share) for A in (X, KNOWN, OTHER))
    signature = SDA(selection=40, diagonal=True).fit(train, Y).signature()
    report = signature.report(known)
    assert report["unknown"].mean() <= 0.1
    assert report["ambiguous"].mean() <= 0.1
    assert report["coverage"].mean() == pytest.approx(1 - share, abs=0.03)
    assert signature.report(KNOWN)["unknown"].mean() <= 0.1
    assert signature.report(other)["unknown"].mean() >= 0.8
    assert_array_equal([signature.predict(known.iloc[i])[0] for i in range(9)], report["label"][:9])


def test_under_a_detection_limit_a_missing_value_is_low_and_an_absent_gene_is_not(tmp_path):
    warnings.simplefilter("ignore", SignatureWarning)
    rng, y = np.random.default_rng(0), np.arange(160) % 2
    values = np.r_[np.full(30, 23.0), rng.normal(20, 1.5, 470)] + rng.normal(size=(160, 500))
    values[:, :30] -= 6 * y[:, None]
    table = pd.DataFrame(np.where(values < 19.5, np.nan, values)).add_prefix("g")
    model, new, truth = SDA(selection=10).fit(table[:60], y[:60]), table[60:], y[60:]
    model.signature().save(tmp_path / "s.json")
    signature = Signature.load(tmp_path / "s.json")
    for cohort in (new, new[signature.genes]):
        report = signature.report(cohort)
        assert_allclose(report.filter(like="probability"), model.predict_proba(new), atol=1e-12)
        assert_array_equal(report["label"], truth)
        assert (report["coverage"] == 1).all() and report["unknown"].mean() <= 0.1
    assert signature.predict(new.iloc[1]) == 1

    absent = signature.genes[:3]
    means = pd.Series(signature.rule.centre, signature.genes)[absent]
    report = signature.report(new.drop(columns=absent))
    assert_allclose(report.filter(like="probability"), model.predict_proba(new.assign(**means)))
    assert (report["coverage"] < 0.9).all()

    failed = new.copy()
    failed.iloc[0] = np.nan
    assert signature.report(failed).iloc[0][["coverage", "ambiguous"]].tolist() == [0, True]
