"""Applying a signature: matching genes, coverage and transforms."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

from shrinkda import LDA, PAM, PAMCV, SCRDA, SDA, SDACV, datasets
from shrinkda._array import to_numpy
from shrinkda.signature import SignatureWarning, transform

pytestmark = pytest.mark.filterwarnings("error::shrinkda.signature.SignatureWarning")

DATA = datasets.load_srbct()
X, Y, NEW = DATA.X_train, DATA.y_train, DATA.X_test
MODEL = PAM(threshold=4.34).fit(X, Y)
SIGNATURE, EXPECTED = MODEL.signature(), MODEL.predict_proba(NEW)
OTHERS = X.columns[~MODEL.get_support()]


def close(actual, expected=EXPECTED):
    assert_allclose(actual, expected, rtol=0, atol=1e-12)


def sparse_frame(frame):
    return frame.astype(pd.SparseDtype(float, 0))


def heaviest(count):
    weight = np.ptp(MODEL.coef_, axis=0) * X.std(ddof=0)
    return weight.nlargest(count).index, weight.nlargest(count).sum() / weight.sum()


@pytest.mark.parametrize("model", [PAMCV(), SCRDA(alpha=0.5, threshold=0.5), SDA(), LDA()])
def test_gives_the_estimators_answers_from_its_own_genes_in_any_order(model):
    signature = model.fit(X, Y).signature()
    assert list(signature.genes) == list(X.columns[model.get_support()])
    for cohort in (NEW, NEW.iloc[:, ::-1], NEW[signature.genes[::-1]]):
        close(signature.predict_proba(cohort), model.predict_proba(NEW))
        assert_array_equal(signature.predict(cohort), model.predict(NEW))


@pytest.mark.parametrize("dtype, tolerance", [(np.float64, 1e-12), (np.float32, 1e-4)])
def test_unnamed_arrays_of_every_library(backend, dtype, tolerance):
    model, new = PAM(threshold=4.34).fit(backend(X, dtype), Y), backend(NEW, dtype)
    report = model.signature().report(new)
    found = report.filter(like="probability").to_numpy()
    assert_allclose(found, to_numpy(model.predict_proba(new)), rtol=0, atol=tolerance)
    assert_allclose(report["distance"], SIGNATURE.report(NEW)["distance"], atol=0.01)


def test_unnamed_training_data_needs_all_columns_or_their_positions():
    signature = PAM(threshold=4.34).fit(X.to_numpy(), Y).signature()
    close(signature.predict_proba(sparse.csr_array(NEW.to_numpy())))
    close(signature.predict_proba(NEW.to_numpy()[3]), EXPECTED[3:4])
    close(signature.predict_proba(pd.DataFrame(NEW.to_numpy())[signature.genes]))
    with pytest.raises(ValueError, match=r"2,308 genes without names.*has 2,307"):
        signature.predict(NEW.to_numpy()[:, 1:])
    with pytest.raises(ValueError, match="no gene names"):
        SIGNATURE.predict(NEW.to_numpy())


def test_sparse_and_streamed_training_data_give_the_same_checks():
    for model, data in ((PAM(threshold=4.34), sparse_frame(X)), (PAM(4.34, max_memory=1e6), X)):
        pd.testing.assert_frame_equal(
            model.fit(data, Y).signature().report(NEW), SIGNATURE.report(NEW), rtol=1e-9
        )


def test_report_and_one_patient():
    report = SIGNATURE.report(NEW)
    names = [f"probability_{label}" for label in ("BL", "EWS", "NB", "RMS")]
    assert list(report) == ["label", *names, "coverage", "ambiguous", "unknown", "distance"]
    assert report["label"].to_dict() == DATA.y_test.to_dict()
    assert (report["coverage"] == 1).all()
    second, first = np.sort(EXPECTED)[:, -2:].T
    assert_array_equal(report["ambiguous"], first < 2 * second)
    assert 0 < report["ambiguous"].sum() < 20
    alone = pd.concat([SIGNATURE.report(sample) for _, sample in NEW.iterrows()])
    pd.testing.assert_frame_equal(alone, report, rtol=1e-10)


def test_other_columns_and_storage_do_not_matter():
    junk = dict.fromkeys(OTHERS[:10], "n/a") | dict.fromkeys(OTHERS[10:20], np.inf)
    annotated = NEW.assign(ward="B", seen=pd.Timestamp(0), **junk)
    close(SIGNATURE.predict_proba(annotated))
    close(SIGNATURE.predict_proba(annotated.iloc[2]), EXPECTED[2:3])
    close(SIGNATURE.predict_proba(NEW[SIGNATURE.genes].reindex(columns=NEW.columns)))
    close(SIGNATURE.predict_proba(sparse_frame(NEW)))
    close(SIGNATURE.predict_proba(NEW[SIGNATURE.genes].astype("Float64")))


def test_a_cohort_of_many_blocks():
    cohort = NEW[SIGNATURE.genes].iloc[np.arange(30_000) % 20]
    close(SIGNATURE.predict_proba(cohort), np.tile(EXPECTED, (1500, 1)))


@pytest.mark.parametrize("trained, given", [(int, str), (str, int), (int, float), (int, int)])
def test_integer_ids_match_as_text(trained, given):
    ids = pd.Index(np.arange(2308) * 3 + 1)
    signature = PAM(threshold=4.34).fit(X.set_axis(ids.astype(trained), axis=1), Y).signature()
    close(signature.predict_proba(NEW.set_axis(ids.astype(given), axis=1).iloc[:, ::-1]))


def test_absent_and_missing_genes_count_as_the_training_mean():
    genes, share = heaviest(2)
    filled = MODEL.predict_proba(NEW.assign(**X[genes].mean()))
    with pytest.warns(SignatureWarning, match="2 of the signature's 43 genes are absent") as caught:
        report = SIGNATURE.report(NEW.drop(columns=genes))
    assert all(gene in str(caught[0].message) for gene in genes)
    assert caught[0].filename == __file__
    close(report.filter(like="probability"), filled)
    assert_allclose(report["coverage"], 1 - share, atol=1e-3)
    holed = NEW.copy()
    holed.loc["test03", genes] = np.nan
    with pytest.warns(SignatureWarning, match=f"missing values.*{genes[0]}"):
        report = SIGNATURE.report(holed)
    close(report.filter(like="probability"), MODEL.predict_proba(holed))
    assert_allclose(report["coverage"], np.where(NEW.index == "test03", 1 - share, 1), atol=1e-3)


def test_under_half_of_the_weight_is_refused_though_most_genes_are_there():
    genes, share = heaviest(15)
    assert share > 0.5
    with pytest.raises(ValueError, match=f"28 of the signature's 43 genes, with {1 - share:.0%}"):
        SIGNATURE.predict(NEW.drop(columns=genes))
    holed = NEW.copy()
    holed.loc["test03", genes] = holed.loc["test04"] = np.nan
    with pytest.raises(ValueError, match="half of the signature's weight"):
        SIGNATURE.predict(holed.loc["test03"])
    with pytest.warns(
        SignatureWarning, match="Do not trust the call for sample 'test03', 'test04'"
    ):
        report = SIGNATURE.report(holed)
    assert report.loc[["test03", "test04"], "ambiguous"].all()
    assert report.loc["test04", "coverage"] == 0


@pytest.mark.parametrize(
    "cohort, message",
    [
        (NEW.add_prefix("ENSG"), f"lacks '{SIGNATURE.genes[0]}'.*'ENSG21652'.*another kind"),
        (NEW.T, "transpose X"),
        (NEW.reset_index(drop=True).T, "transpose X"),
        (NEW.iloc[:0], "no samples"),
        (NEW.assign(**{SIGNATURE.genes[1]: -np.inf}), f"infinity.*{SIGNATURE.genes[1]}"),
        (NEW.assign(**{SIGNATURE.genes[1]: "low"}), f"{SIGNATURE.genes[1]}' holds 'low'"),
    ],
)
def test_refusals_name_the_cause(cohort, message):
    with pytest.raises(ValueError, match=message):
        SIGNATURE.predict(cohort)


def test_duplicates_in_a_cohort_matter_only_if_they_are_used_and_differ():
    gene = SIGNATURE.genes[0]
    close(SIGNATURE.predict_proba(pd.concat([NEW[OTHERS[:20]] + 9, NEW[[gene]], NEW], axis=1)))
    with pytest.raises(ValueError, match=f"'{gene}' is ambiguous: X has 2 columns"):
        SIGNATURE.predict(pd.concat([NEW, NEW[[gene]] + 1], axis=1))


def test_duplicates_in_training():
    def renamed(names):
        model = PAM(threshold=4.34).fit(X.rename(columns=names), Y)
        return model.signature(), NEW.rename(columns=names)

    signature, cohort = renamed(dict.fromkeys(OTHERS[:20], "same"))
    close(signature.predict_proba(cohort.iloc[:, ::-1]))
    for twin in (OTHERS[0], SIGNATURE.genes[5]):
        signature, cohort = renamed({twin: SIGNATURE.genes[1]})
        close(signature.predict_proba(cohort))
        for other in (cohort.iloc[:, ::-1], cohort.loc[:, ~cohort.columns.duplicated()]):
            with pytest.raises(ValueError, match="duplicated in the training data"):
                signature.predict(other)


@pytest.mark.filterwarnings("ignore:threshold=99")
def test_a_rule_without_genes_gives_the_priors():
    signature = PAM(threshold=99).fit(X, Y).signature()
    close(signature.predict_proba(NEW.iloc[0]), [np.array([8, 23, 12, 20]) / 63])


def test_repr_and_misuse():
    assert repr(SIGNATURE) == "Signature(43 genes, classes 'BL', 'EWS', 'NB', 'RMS')"
    with pytest.raises(NotFittedError):
        PAM().signature()
    with pytest.raises(ValueError, match="'log2' or 'log-cpm', not 'ln'"):
        MODEL.signature(transform="ln")


def test_import_does_not_load_scikit_learn():
    code = "import sys, shrinkda.signature; print('sklearn' in sys.modules)"
    code = f"import sys; sys.path[:] = {sys.path!r}; {code}"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.fixture(scope="module")
def counts():
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    means = np.exp(rng.normal(3, 2, 400)) * rng.uniform(0.5, 3, (40, 1))
    means[y == 1, :20] *= 4
    return pd.DataFrame(rng.poisson(means)).add_prefix("g"), y


def test_transform_formulas(counts):
    frame = counts[0].astype(float)
    frame.iloc[0, 0] = np.nan
    assert transform(frame, None) is frame
    cpm = frame.div(frame.sum(axis=1), axis=0) * 1e6
    for name, expected in (("log2", np.log2(frame + 1)), ("log-cpm", np.log2(cpm + 1))):
        pd.testing.assert_frame_equal(transform(frame, name), expected, rtol=1e-12)
        result = transform(sparse_frame(frame), name)
        assert result.sparse.density == pytest.approx((frame != 0).to_numpy().mean())
        pd.testing.assert_frame_equal(result.sparse.to_dense(), expected, rtol=1e-12)


@pytest.mark.parametrize(
    "change, name, message",
    [
        (lambda X: X.assign(g3=-2), "log2", "negative.*'g3'"),
        (lambda X: sparse_frame(X.assign(g3=-2)), "log-cpm", "negative.*'g3'"),
        (lambda X: np.log2(X + 1), "log-cpm", "needs counts.*log scale"),
        (lambda X: X.mul(X.index != 4, axis=0), "log-cpm", "sample '4'.*sum to 0"),
    ],
)
def test_transform_refusals(counts, change, name, message):
    with pytest.raises(ValueError, match=message):
        transform(change(counts[0]), name)


@pytest.mark.parametrize("name", ["log2", "log-cpm"])
def test_the_signature_applies_its_transform(counts, name):
    frame, y = counts
    model = PAM(threshold=3).fit(transform(frame, name), y)
    signature, expected = (
        model.signature(transform=name),
        model.predict_proba(transform(frame, name)),
    )
    for cohort in (frame.iloc[:, ::-1].assign(ward="B"), sparse_frame(frame)):
        close(signature.predict_proba(cohort), expected)
    close(signature.predict_proba(frame.assign(ward="B").iloc[5]), expected[5:6])
    assert_array_equal(
        signature.predict(frame.iloc[:, :390].assign(novel=3)), signature.predict(frame)
    )
    with pytest.raises(ValueError, match="negative"):
        signature.predict(frame - 5)
    with pytest.raises(ValueError, match=r"needs counts|applies log2 itself"):
        signature.predict(transform(frame, name))
    if name == "log2":
        close(signature.predict_proba(frame[signature.genes]), expected)
    else:
        with pytest.raises(ValueError, match=r"not a subset of genes: X has 30,.*had 400"):
            signature.predict(frame.iloc[:, :30])


def test_only_genes_enter_the_total_and_those_that_a_cohort_lacks_are_allowed_for(counts):
    frame, y = counts
    signature = PAM(threshold=3).fit(transform(frame, "log-cpm"), y).signature(transform="log-cpm")
    expected = signature.predict_proba(frame)
    close(signature.predict_proba(frame.assign(x=10**6 + np.arange(40), z=-1.5)), expected)
    # The genes that are lost hold over half of the counts.
    lost = frame.iloc[:, 20:].sum().nlargest(20).index
    assert frame[lost].to_numpy().sum() > frame.to_numpy().sum() / 2
    other = frame.drop(columns=lost).join(frame.iloc[:, :50].add_prefix("new"))
    assert_allclose(signature.predict_proba(other), expected, atol=0.02)


def test_genes_dropped_after_the_transform_still_enter_the_total(counts):
    frame, y = counts
    logs = transform(frame, "log-cpm").iloc[:, :100]
    model = PAM(threshold=3).fit(logs, y)
    close(model.signature(transform="log-cpm").predict_proba(frame), model.predict_proba(logs))


def test_a_number_beside_the_counts_is_known_by_name_if_the_total_is_not_stored(counts):
    frame, y = counts
    model = PAM(threshold=3).fit(transform(frame, "log-cpm").iloc[:, :100], y)
    signature = model.signature(transform="log-cpm")
    close(signature.predict_proba(frame.assign(patient_no=10**6)), signature.predict_proba(frame))


HUMAN = pd.DataFrame(
    [
        ["TP53", "ENSG00000141510.17", 7157, "Tp53"],
        ["ESR1", "ENSG00000091831.9", 2099, "esr1"],
        ["NDC80", "ENSG00000080986.2", 10403, "KNTC2"],
    ]
)


@pytest.mark.parametrize(("trained", "given"), [(0, 1), (0, 2), (0, 3), (1, 0), (2, 0), (2, 1)])
def test_human_identifiers_match_each_other_with_a_note(trained, given):
    model = LDA().fit(X.iloc[:, :3].set_axis(HUMAN[trained], axis=1), Y)
    cohort = NEW.iloc[:, :3].set_axis(HUMAN[given], axis=1).iloc[:, ::-1]
    with pytest.warns(SignatureWarning, match="Matched"):
        found = model.signature().predict_proba(cohort)
    close(found, model.predict_proba(NEW.iloc[:, :3].set_axis(HUMAN[trained], axis=1)))


def test_a_gene_map_reaches_the_checks_and_the_total(counts):
    frame, y = counts
    signature = PAM(threshold=3).fit(transform(frame, "log-cpm"), y).signature(transform="log-cpm")
    # Each gene is given its neighbour's name, which the map must overrule.
    names = {f"g{j}": f"g{j + 1}" for j in range(400)}
    for renamed in (names, {name: f"probe_{name}" for name in names}):
        with pytest.warns(SignatureWarning, match="by gene_map"):
            gene_map = {new: old for old, new in renamed.items()}
            report = signature.report(frame.rename(columns=renamed), gene_map=gene_map)
        pd.testing.assert_frame_equal(report, signature.report(frame))


def test_row_numbers_are_not_taken_for_entrez_ids():
    ids = np.r_[np.arange(2, 402, 2), 10**4 + np.arange(2108)]
    signature = SDA(selection=None).fit(X.set_axis(ids, axis=1).iloc[:, :200], Y).signature()
    for width in (200, 2308):
        numbered = NEW.iloc[:, :width].set_axis(np.arange(1, width + 1).astype(str), axis=1)
        with pytest.raises(ValueError, match="only numbered"):
            signature.predict(numbered)
    numbers = np.arange(1, 2309)
    signature = PAM(threshold=4.34).fit(X.set_axis(numbers, axis=1), Y).signature()
    close(signature.predict_proba(NEW.set_axis(numbers, axis=1).iloc[:, ::-1]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("model", [PAMCV(priors="uniform"), SCRDA(0.5, 0.5), SDA(), SDACV(), LDA()])
def test_gaps_of_chance_are_not_taken_for_low_values(model, dtype):
    holed = (X.iloc[:, :300] + 8).mask(np.random.default_rng(0).random((63, 300)) < 0.1)
    rule = model.fit(holed.astype(dtype), Y).signature().rule
    assert_array_equal(rule.fill, rule.centre)
