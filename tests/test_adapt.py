"""`Signature.adapt`, `recentre`, and the check for a shifted cohort."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shrinkda import LDA, PAM, PAMCV, SCRDACV, SDA, SDACV, Signature
from shrinkda.cli import main
from shrinkda.signature import SignatureWarning, mixture

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error:.*shifted")

VERSION_1 = Path(__file__).parent / "data" / "signatures-v1"
P, FIXED = 600, np.random.default_rng(0)
MEANS = np.tile(FIXED.normal(8, 1.5, P), (4, 1))  # Class 3 is another tissue.
MEANS[3] += FIXED.normal(0, 1, P)
for k in range(3):
    MEANS[k, 30 * k : 30 * k + 30] += FIXED.choice([-1, 1], 30)
OFFSETS = FIXED.normal(0, 0.5, P)


def patients(sizes, seed):
    y = np.repeat(np.arange(len(sizes)), sizes)
    values = MEANS[y] + np.random.default_rng(seed).normal(0, 0.5, (len(y), P))
    return pd.DataFrame(values).add_prefix("g"), y


def elsewhere(sizes, seed):
    """Patients on a platform with another level and range, and an offset for each gene."""
    X, y = patients(sizes, seed)
    return 0.6 * (X + OFFSETS) - 3, y


X, Y = patients([25, 25, 25], 1)
SIGNATURE = PAM(threshold=3).fit(X, Y).signature()
NEW, TRUTH = elsewhere([40, 40, 40], 2)


@pytest.mark.parametrize("model", [PAMCV(), SCRDACV(), SDACV(30), SDA(), LDA(), PAM(0)], ids=repr)
@pytest.mark.parametrize("sizes", [[20, 20, 20], [54, 3, 3], [0, 30, 10]], ids=str)
def test_any_signature_is_moved_whatever_the_mix(model, sizes):
    adapted = model.fit(X, Y).signature().adapt(elsewhere(sizes, 3)[0])
    assert_allclose(adapted.mix, np.divide(sizes, sum(sizes)), atol=0.05)
    later, y = elsewhere(2 * np.array(sizes), 4)
    assert (adapted.predict(later) == y).mean() > 0.9


def test_a_cohort_of_one_class_is_not_spread_over_the_others():
    cohort, _ = elsewhere([40], 3)
    assert not SIGNATURE.predict(cohort, recentre=True).any()
    moved = cohort - cohort.mean() + X.mean()
    assert SIGNATURE.predict(moved, check_scale=False).astype(bool).mean() > 0.3


@pytest.mark.parametrize("n", [10, 30])
def test_a_batch_of_one_class_among_many_is_not_split(n):
    rng, y = np.random.default_rng(0), np.arange(200) % 10
    means = rng.normal(6, 2, P) + rng.normal(size=(10, P)) * (rng.random((10, P)) < 0.12)
    signature = PAM(1.5).fit(means[y] + rng.normal(size=(200, P)), y).signature()
    batches = means[:, None, :] + rng.normal(0, 0.5, (10, 1, P)) + rng.normal(size=(10, n, P))
    calls = np.array([signature.predict(batch, recentre=True) for batch in batches])
    assert (calls == np.arange(10)[:, None]).mean() > 0.97


def test_a_class_that_drifts_on_its_own_is_followed():
    rng, y = np.random.default_rng(0), np.arange(120) % 3
    classes = np.array([[0, 2.9], [-2.5, -1.45], [2.5, -1.45]])
    site = np.array([[0, 5], [-1.2, -1.45], [1.2, -1.45]])
    found = mixture.fit_mixture(site[y] + rng.normal(0, 0.5, (120, 2)), classes, np.eye(2) / 4)
    assert_allclose(found.means, site, atol=0.25)


@pytest.mark.parametrize("drift", [0.01, 0.6])
def test_the_means_have_the_posterior_of_one_joint_normal(drift):
    rng, K, d = np.random.default_rng(0), 4, 3
    classes, root = rng.normal(size=(K, d)), rng.normal(size=(d, d))
    counts = np.array([0, 0.5, 3, 20])
    sums = counts[:, None] * rng.normal(size=(K, d))
    posteriors = mixture._Prior.of(classes, root @ root.T, drift).updated(counts[None], sums[None])
    [means], [doubt], [cost] = posteriors

    expected, own = mixture.STRETCH * classes.ravel(), drift**2 * np.mean(classes**2)
    prior = np.tile(root @ root.T, (K, K)) + mixture.STRETCH_SD**2 * np.outer(classes, classes)
    precision = np.linalg.inv(prior + own * np.eye(K * d))
    covariance = np.linalg.inv(precision + np.diag(counts.repeat(d)))
    moved = covariance @ (sums.ravel() - counts.repeat(d) * expected)
    ratio = precision @ covariance
    divergence = np.trace(ratio) - K * d - np.linalg.slogdet(ratio)[1] + moved @ precision @ moved
    assert_allclose(means.ravel(), expected + moved)
    assert_allclose(doubt, covariance.diagonal().reshape(K, d).sum(axis=1))
    assert cost == pytest.approx(divergence / 2)


def test_an_adapted_signature_is_saved_and_calls_one_patient(tmp_path):
    before = SIGNATURE.predict_proba(X)
    adapted = SIGNATURE.adapt(NEW)
    adapted.save(tmp_path / "site.json")
    loaded = Signature.load(tmp_path / "site.json")
    pd.testing.assert_frame_equal(loaded.report(NEW), SIGNATURE.report(NEW, recentre=True))
    assert_allclose(loaded.predict_proba(NEW.iloc[7]), adapted.predict_proba(NEW)[[7]])
    assert loaded.mix.equals(adapted.mix) and "120 samples with a mix of 33%" in repr(loaded)
    assert SIGNATURE.mix is None
    assert_array_equal(SIGNATURE.predict_proba(X), before)
    assert SIGNATURE.validate(NEW, TRUTH, recentre=True).error == 0


@pytest.mark.parametrize("seed", range(5))
def test_order_and_units_do_not_matter(seed):
    rng = np.random.default_rng(seed)
    cohort, _ = elsewhere(rng.integers(5, 30, 3), seed)
    expected = SIGNATURE.predict_proba(cohort, recentre=True)
    shuffled = cohort.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    assert_allclose(SIGNATURE.adapt(shuffled).predict_proba(cohort), expected, atol=1e-8)
    rescaled = rng.uniform(0.3, 3) * cohort + rng.normal(0, 5)
    assert_array_equal(SIGNATURE.predict(rescaled, recentre=True), expected.argmax(axis=1))


@pytest.mark.parametrize("n", [1, 2, 3])
def test_few_samples_move_it_little(n):
    test, _ = patients([30, 30, 30], 4)
    adapted = SIGNATURE.adapt(patients([n], 5)[0])
    assert_allclose(adapted.predict_proba(test), SIGNATURE.predict_proba(test), atol=0.05)


@pytest.mark.parametrize("n", [1, 2])
def test_one_or_two_patients_leave_no_trace_of_their_genes(n):
    adapted = SIGNATURE.adapt(NEW[:n])
    # The new centre is a line through the old class means, so two numbers say all of it.
    balanced = SIGNATURE.own.centroids.mean(axis=0) * SIGNATURE.own.deviation
    assert np.corrcoef(adapted.rule.centre, balanced)[0, 1] > 1 - 1e-12


@pytest.mark.parametrize("strays", [0, 6])
def test_after_adapting_only_other_tissues_are_unknown(strays):
    adapted = SIGNATURE.adapt(elsewhere([20, 20, 20, strays], 3)[0])
    assert SIGNATURE.report(NEW, check_scale=False)["unknown"].all()
    assert adapted.report(NEW)["unknown"].mean() <= 0.05
    other, _ = elsewhere([0, 0, 0, 30], 4)
    assert adapted.report(other, check_scale=False)["unknown"].all()


def test_a_failed_sample_does_not_move_the_site():
    spoiled = NEW.copy()
    spoiled.iloc[0], spoiled.iloc[1] = 2 ** X.iloc[0], np.nan
    expected = SIGNATURE.adapt(NEW[2:]).predict_proba(NEW)
    assert_allclose(SIGNATURE.adapt(spoiled).predict_proba(NEW), expected)


def test_absent_genes_and_gaps_are_allowed():
    rng = np.random.default_rng(0)
    cohort = NEW.mask(rng.random(NEW.shape) < 0.1).loc[:, np.arange(P) % 3 > 0]
    with pytest.warns(SignatureWarning, match="are absent, and count as the site's"):
        report = SIGNATURE.report(cohort, recentre=True)
    assert (report["label"] == TRUTH).mean() > 0.97 and report["unknown"].mean() <= 0.1
    own = NEW[SIGNATURE.genes]
    assert_array_equal(SIGNATURE.predict(own, recentre=True), TRUTH)


def test_a_class_too_small_to_be_described_keeps_its_place(tmp_path):
    small, labels = patients([25, 2, 25], 1)
    with pytest.warns(UserWarning, match="one or two samples"):
        adapted = PAM(2, priors="uniform").fit(small, labels).signature().adapt(NEW)
    assert (adapted.predict(NEW) == TRUTH).mean() > 0.9
    with pytest.raises(ValueError, match="one or two patients"):
        adapted.save(tmp_path / "site.json")


@pytest.mark.filterwarnings("ignore:.*missing values")
@pytest.mark.parametrize("path", sorted(VERSION_1.glob("*.report.csv")), ids=lambda path: path.name)
def test_files_of_version_1_are_adapted(path, tmp_path):
    name = path.name.removesuffix(".report.csv")
    signature = Signature.load(VERSION_1 / f"{name}.json")
    cohort = pd.read_csv(VERSION_1 / f"{name}.csv")
    cohort.columns = cohort.columns.str.removesuffix(".1")
    signature.adapt(cohort).save(tmp_path / "site.json", private=True)
    calls = Signature.load(tmp_path / "site.json").predict(cohort)
    assert (calls == signature.predict(cohort)).mean() >= 0.8


def test_published_tables_are_adapted(tmp_path):
    cohort, y = patients([90, 3, 3], 3)
    cohort -= cohort.mean()  # The usual advice, which takes the mix of classes for granted.
    centroids = (X.groupby(Y).mean() - X.mean()).T[:90]
    for signature in Signature.from_centroids(centroids), Signature.from_coefficients(centroids):
        assert (signature.predict(cohort, check_scale=False) == y).mean() < 0.9
        signature.adapt(cohort).save(tmp_path / "site.json")
        assert (Signature.load(tmp_path / "site.json").predict(cohort) == y).mean() > 0.95


def test_values_that_no_transform_explains_are_refused():
    with pytest.raises(ValueError, match=r"another scale.*only one of the two was logged"):
        SIGNATURE.adapt(100 * (X - X.mean()))
    with pytest.raises(ValueError, match="No sample of X has a value"):
        SIGNATURE.adapt(X * np.nan)


@pytest.mark.parametrize("n", [10, 90])
def test_a_shifted_cohort_is_flagged_and_told_of_adapt(n):
    cohort = patients([30, 30, 30], 4)[0][:n]
    assert SIGNATURE.report(cohort)["unknown"].mean() <= 0.1
    with pytest.warns(SignatureWarning, match=r"shifted.*signature\.adapt"):
        assert SIGNATURE.report(cohort + OFFSETS)["unknown"].all()
    with pytest.raises(ValueError, match=r"signature\.adapt"):
        SIGNATURE.predict(cohort - cohort.mean())


def test_a_centred_cohort_is_flagged_even_where_the_means_were_small():
    ratios = X - X.mean() + OFFSETS / 4
    signature = PAM(threshold=3).fit(ratios, Y).signature()
    assert not signature.report(ratios)["unknown"].any()
    with pytest.warns(SignatureWarning, match="adapt"):
        assert signature.report(ratios[:50] - ratios[:50].mean())["unknown"].all()


def test_the_command_writes_the_librarys_signature(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    SIGNATURE.save("signature.json")
    NEW.add_prefix("s", axis=0).to_csv("new.csv")
    assert main(["predict", "signature.json", "new.csv"]) == 1
    assert "shrinkda adapt" in capsys.readouterr().err
    assert main(["adapt", "signature.json", "new.csv", "-o", "signature.json", "--force"]) == 1
    assert main(["adapt", "signature.json", "new.csv", "-o", "site.json"]) == 0
    assert "33%" in capsys.readouterr().out
    expected = SIGNATURE.predict_proba(NEW, recentre=True)
    assert_allclose(Signature.load("site.json").predict_proba(NEW), expected, atol=1e-9)
