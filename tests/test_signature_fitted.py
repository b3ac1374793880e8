"""A signature does all that its estimator does to a sample: normalisers and covariates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from shrinkda import PAM, PAMCV, SDACV, Signature
from shrinkda.signature import SignatureWarning, transform

pytestmark = pytest.mark.filterwarnings("error::shrinkda.signature.SignatureWarning")

RNG, Y = np.random.default_rng(0), np.arange(100) % 2
ABOUT = pd.DataFrame({"age": RNG.normal(60, 10, 100) + 8 * Y, "sex": RNG.choice(["f", "m"], 100)})
LOGS = pd.DataFrame(RNG.normal(9, 1.5, 300) + RNG.normal(0, 0.5, (100, 300))).add_prefix("g")
LOGS.iloc[:, :12] += (Y + (ABOUT["age"] - 60) / 10 + (ABOUT["sex"] == "f")).to_numpy()[:, None]
COUNTS = (2**LOGS).mul(RNG.uniform(0.3, 3, 100), axis=0).round()


def close(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-10)


def saved(model, folder):
    model.signature().save(folder / "s.json")
    return Signature.load(folder / "s.json")


@pytest.mark.parametrize(
    "settings",
    [*({"normalise": kind} for kind in ("log2", "log-cpm", "reference")), {"portable": True}],
)
def test_the_normaliser_is_given_once(settings, tmp_path):
    model = PAMCV(**settings).fit(COUNTS[:60], Y[:60])
    signature, new = saved(model, tmp_path), COUNTS[60:]
    for cohort in (new.iloc[:, ::-1].assign(number=10**7), new.astype(pd.SparseDtype(float, 0))):
        close(signature.predict_proba(cohort), model.predict_proba(new))
    assert signature.report(new)["unknown"].mean() < 0.2


def test_two_transforms_are_refused():
    model = PAM(2, normalise="log-cpm").fit(COUNTS, Y)
    assert model.signature(transform="log-cpm").transform == "log-cpm"
    with pytest.raises(ValueError, match="applies normalise='log-cpm' itself"):
        model.signature(transform="log2")


@pytest.mark.parametrize("cycles", [False, True])
def test_a_patient_measured_on_the_panel_alone_at_any_depth(cycles, tmp_path):
    X = 35 - np.log2(COUNTS) if cycles else COUNTS
    model = SDACV(8, normalise="reference", reference_genes=4).fit(X[:60], Y[:60])
    signature, expected = saved(model, tmp_path), model.predict_proba(X[60:])
    assert list(signature.markers) == list(X.columns[model.get_support()])
    assert set(signature.genes) == {*signature.markers, *signature.reference_genes}
    panel = X[60:][signature.genes[::-1]]
    close(signature.predict_proba(panel + 3 if cycles else panel * 37), expected)
    close(signature.predict_proba(panel.iloc[4]), expected[4:5])
    assert (signature.adapt(panel).predict(panel) == signature.predict(panel)).mean() > 0.8

    if not cycles:
        close(signature.predict_proba(X[60:] / 1e5), expected)
        with pytest.raises(ValueError, match="on a log scale already"):
            signature.predict(np.log2(X + 1))
    with pytest.warns(SignatureWarning, match="Reference gene .* is absent"):
        signature.predict(panel.drop(columns=signature.reference_genes[0]))
    with pytest.raises(ValueError, match="1 of the 4 reference genes"):
        signature.predict(panel.drop(columns=signature.reference_genes[1:]))
    panel.loc[63, signature.reference_genes] = np.nan
    with pytest.raises(ValueError, match="No reference gene was measured in sample 63"):
        signature.predict(panel)


def test_covariates_are_saved_and_asked_for(tmp_path):
    model = SDACV(10).fit(LOGS[:60], Y[:60], covariates=ABOUT[:60], batch=np.arange(60) // 20)
    signature, new, about = saved(model, tmp_path), LOGS[60:], ABOUT[60:]
    expected = model.predict_proba(new, covariates=about)
    close(signature.predict_proba(new, covariates=about.assign(other=np.nan)), expected)
    close(signature.predict_proba(new.join(about)), expected)
    for patient in (about.iloc[2], about.iloc[2].to_dict()):
        close(signature.predict_proba(new.iloc[2], covariates=patient), expected[2:3])
    holed = new.mask(np.random.default_rng(1).random(new.shape) < 0.05)
    with pytest.warns(SignatureWarning, match="missing values"):
        found = signature.predict_proba(holed, covariates=about)
    close(found, model.predict_proba(holed, covariates=about))
    for given, message in [
        (None, "adjusts for 'age', 'sex'"),
        (about.assign(sex="x"), "one of 'f', 'm'"),
        (about[::-1], "another order"),
    ]:
        with pytest.raises(ValueError, match=message):
            signature.predict(new, covariates=given)
    with pytest.raises(ValueError, match="takes none"):
        PAM(2).fit(LOGS, Y).signature().predict(new, covariates=about)

    elsewhere = new + np.random.default_rng(2).normal(2, 0.5, 300)
    assert signature.validate(elsewhere, Y[60:], covariates=about, recentre=True).error <= 0.05


def test_a_covariates_level_of_one_patient_is_saved_only_in_private(tmp_path):
    about = ABOUT.assign(sex=ABOUT["sex"].mask(ABOUT.index == 7, "x"))
    with pytest.raises(ValueError, match="covariate's level has only one or two patients"):
        saved(PAM(2).fit(LOGS, Y, covariates=about), tmp_path)


def test_anndata_is_matched_by_name_and_reported_by_obs_names():
    anndata = pytest.importorskip("anndata")
    model = PAM(2, normalise="log-cpm").fit(COUNTS, Y, covariates=ABOUT)
    genes, obs = COUNTS.columns[::-1], ABOUT.add_prefix("cell", axis=0)
    data = anndata.AnnData(sparse.csr_matrix(COUNTS[genes]), obs, pd.DataFrame(index=genes))
    report = model.signature().report(data)
    assert report.index.equals(data.obs_names)
    close(report.filter(like="probability"), model.predict_proba(COUNTS, covariates=ABOUT))


@pytest.mark.parametrize(
    ("normalise", "trained", "site", "expected"),
    [
        ("log-cpm", COUNTS, LOGS - 9, None),
        (None, LOGS, COUNTS, "log-cpm"),
        (None, LOGS, 2**LOGS, "log2"),
    ],
    ids=["counts to logs", "logs to counts", "logs to intensities"],
)
def test_a_site_with_values_of_another_kind_gets_its_own_transform(
    normalise, trained, site, expected
):
    signature, site = SDACV(normalise=normalise).fit(trained[:60], Y[:60]).signature(), site[60:]
    with pytest.raises(ValueError, match=r"signature\.adapt"):
        signature.predict(site)
    with pytest.warns(SignatureWarning, match="for this site"):
        adapted, calls = signature.adapt(site), signature.predict(site, recentre=True)
    assert adapted.transform == expected and adapted.predict(site.iloc[3]) == calls[3]
    plain, logs = SDACV().fit(transform(trained[:60], normalise), Y[:60]), transform(site, expected)
    close(adapted.predict_proba(site), plain.signature().adapt(logs).predict_proba(logs))
