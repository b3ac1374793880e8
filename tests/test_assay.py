"""Panels that can be measured: normalisers, reference genes, and genes too rare to choose."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from cases import assert_same_model, every_estimator, pairs, proba
from numpy.testing import assert_allclose, assert_array_equal

from shrinkda import PAM, PAMCV, SDACV, Signature, evaluate, permutation_fdr, read
from shrinkda.signature import transform

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
STEADY = np.arange(20, 26)


def counts(n=48, p=120, seed=0, rare=0):
    """Genes 0 to 11 differ between classes, `STEADY` only follow the depth, and the last are rare.

    Each rare gene would be a fine marker, but is seen in too few samples of its class.
    """
    rng = np.random.default_rng(seed)
    y, spread = rng.permutation(np.arange(n) % 3), np.full(p, 0.5)
    spread[STEADY] = 0.01
    logs = rng.uniform(5, 7, p) + spread * rng.normal(size=(n, p))
    logs[:, :12] += 0.6 * rng.normal(size=(3, 12))[y]
    X = rng.poisson(np.exp(logs) * rng.uniform(0.3, 3, (n, 1))).astype(float)
    for gene in range(p - rare, p):
        X[:, gene] = 0
        X[rng.choice(np.flatnonzero(y == gene % 3), n // 12, replace=False), gene] = 50
    return X, y


def named(X):
    return pd.DataFrame(X).add_prefix("g")


def with_gaps(X):
    return np.where(np.random.default_rng(1).random(X.shape) < 0.04, np.nan, X)


@every_estimator
@pytest.mark.parametrize("kind", ["log2", "log-cpm"])
def test_normalising_equals_transforming_first(backend, make, kind):
    X, y = counts()
    X = with_gaps(X)
    logs = transform(named(X), kind).to_numpy()
    assert_same_model(
        make(normalise=kind).fit(backend(X), y), backend(X), make().fit(logs, y), logs
    )


@pytest.mark.parametrize("kind", ["log2", "log-cpm", "reference"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32])
def test_every_backend_and_type_gives_the_same(backend, kind, dtype):
    X, y = counts(rare=6)
    a, b = (PAM(0.5, normalise=kind).fit(each, y) for each in (backend(X, dtype), X))
    assert_same_model(a, backend(X, dtype), b, X, atol=1e-7 if dtype is np.float64 else 2e-3)


@pytest.mark.parametrize("kind", ["log2", "log-cpm", "reference"])
def test_host_counts_can_be_fitted_on_a_card(gpu, kind):
    X, y = counts(rare=6)
    models = (PAMCV(cv=3, normalise=kind, device=device).fit(X, y) for device in ("cuda", None))
    assert_same_model(next(models), gpu(X, card=gpu.n_cards - 1), next(models), X)


@every_estimator
@pytest.mark.parametrize("kind", ["log-cpm", "reference"])
@pytest.mark.parametrize("storage", [sp.csr_array, sp.csc_matrix])
def test_sparse_counts_give_the_same(make, kind, storage):
    X, y = counts(rare=30)
    X = with_gaps(X)
    tight = make(normalise=kind, max_memory="400KB").fit(storage(X), y)
    assert_same_model(tight, storage(X), make(normalise=kind).fit(X, y), X)


def test_repeated_sparse_entries_are_added_before_the_log():
    X, y = counts()
    half = sp.csr_array(X / 2)
    twice = sp.csr_array((half.data.repeat(2), half.indices.repeat(2), 2 * half.indptr), X.shape)
    a, b = (PAM(normalise="log2").fit(each, y) for each in (twice, X))
    assert_same_model(a, twice, b, X)
    assert twice.nnz == 2 * half.nnz


@every_estimator
def test_the_steady_genes_become_references_and_not_markers(make):
    X, y = counts()
    signature = make(normalise="reference", reference_genes=6).fit(named(X), y).signature()
    assert sorted(signature.reference_genes) == [f"g{j}" for j in STEADY]
    one = make(normalise="reference", reference_genes=[20]).fit(X, y)
    assert not one.get_support()[20]


def test_an_arrays_background_is_no_reference():
    rng, y = np.random.default_rng(0), np.arange(30) % 2
    X = rng.normal(np.repeat([3.0, 10.0], 1100), np.repeat([0.02, 0.3], 1100), (30, 2200))
    signature = PAM(normalise="reference").fit(named(X), y).signature()
    assert min(int(name[1:]) for name in signature.reference_genes) >= 1100


@every_estimator
@pytest.mark.parametrize("seed", range(3))
def test_the_signatures_genes_alone_give_the_same_call_at_any_depth(make, seed, tmp_path):
    X, y = counts(n=60, seed=seed, rare=6)
    X, new = named(X[:48]), named(X[48:])
    model = make(normalise="reference").fit(X, y[:48])
    model.signature().save(tmp_path / "panel.json")
    signature = Signature.load(tmp_path / "panel.json")
    depth = 10 ** np.random.default_rng(seed).uniform(-3, 3, (len(new), 1))
    panel = (new * depth)[list(signature.genes)[::-1]]
    assert_allclose(signature.predict_proba(panel), model.predict_proba(new), atol=1e-8)
    assert_array_equal(signature.predict(panel[:1]), model.predict(new[:1]))


@every_estimator
@pytest.mark.parametrize("whole", [False, True])
def test_ct_values_give_delta_ct(backend, make, whole):
    X, y = counts()
    ct = 35 - np.log2(X + 1)
    ct = ct.round() if whole else ct
    model = make(normalise="reference", reference_genes=STEADY).fit(backend(ct), y)
    markers = np.setdiff1d(np.arange(ct.shape[1]), STEADY)
    delta = ct[:, markers] - ct[:, STEADY].mean(axis=1, keepdims=True)
    shifted = backend(ct + np.linspace(-4, 4, len(y))[:, None])
    assert_same_model(model, shifted, make().fit(delta, y), delta, markers)


@every_estimator
@pytest.mark.parametrize("kind", ["log-cpm", "reference"])
def test_a_study_equals_a_loop_of_fits(backend, make, kind):
    X, y = counts(rare=12)
    X[:, 60:80] = np.random.default_rng(0).poisson(2.3, (len(y), 20))  # Rare in some folds only.
    result, used = evaluate(make(normalise=kind), backend(X), y, cv=pairs(len(y), 3)), 0
    for train, test in pairs(len(y), 3):
        model = make(normalise=kind).fit(X[train], y[train])
        assert_allclose(result.probabilities.iloc[test], proba(model, X[test]), atol=1e-7)
        used += model.get_support()
    assert_allclose(result.selection_frequency, used / 3)


def test_held_out_samples_do_not_choose_references():
    X, y = counts()
    other, folds = X.copy(), [(np.arange(12, 48), np.arange(12))]
    other[:6, STEADY] *= np.random.default_rng(0).uniform(0.01, 100, (6, 6)).round() + 1
    model = PAM(normalise="reference", reference_genes=6)
    before, after = (evaluate(model, each, y, cv=folds).probabilities for each in (X, other))
    assert_allclose(before.iloc[6:12], after.iloc[6:12], atol=1e-12)


@every_estimator
@pytest.mark.parametrize("kind", ["log2", "log-cpm"])
def test_rare_genes_are_as_if_excluded(backend, make, kind):
    X, y = counts(rare=30)
    logs, rare = transform(named(X), kind).to_numpy(), np.arange(90, 120)
    model = make(normalise=kind).fit(backend(X), y)
    assert_same_model(model, backend(X), make(exclude=rare).fit(logs, y), logs)


def test_a_rare_gene_is_chosen_if_included_or_transformed_first():
    X, y = counts(rare=30)
    assert PAM(0.0).fit(transform(named(X), "log-cpm"), y).get_support()[90:].all()
    support = PAM(0.0, normalise="log-cpm", include=[95]).fit(X, y).get_support()
    assert_array_equal(np.flatnonzero(support[90:]), [5])
    assert permutation_fdr(PAM(normalise="log-cpm"), X, y, n_permutations=2).n_genes[0] == 90


def test_a_gene_that_one_class_alone_expresses_is_not_rare():
    X, y = counts()
    X[:, 50] *= y == 1
    table = SDACV(normalise="log-cpm").fit(X, y).gene_table()
    assert table.index[0] == 50
    levels = transform(named(X), "log-cpm")["g50"].groupby(y).mean()
    assert_allclose(table.loc[50, ["mean_0", "mean_1", "mean_2"]], levels, atol=1e-9)
    assert table.loc[50, "log_fold_change"] == pytest.approx(levels[1])


def test_single_cells_keep_markers_that_most_cells_miss():
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    rates = np.full((2, 200), 0.5)
    rates[:, :20], rates[:, 20:30] = [[0.0], [0.4]], 0.003
    support = (
        PAM(0.0, normalise="log-cpm").fit(sp.csr_array(rng.poisson(rates[y])), y).get_support()
    )
    assert_array_equal(np.flatnonzero(~support), np.arange(20, 30))


@pytest.mark.parametrize("kind", ["log-cpm", "reference"])
def test_every_chosen_mirna_can_be_counted(data_dir, kind):
    X = read(data_dir / "files" / "cervical_counts.txt")[0]
    chosen = SDACV(normalise=kind).fit(X, X.index.str[0]).get_support()
    assert (X.loc[:, chosen].median() > 0).all()


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({"normalise": "cpm"}, None, "normalise"),
        ({"reference_genes": 3}, None, "needs normalise='reference'"),
        ({"normalise": "reference", "reference_genes": []}, None, "empty"),
        ({"normalise": "reference", "reference_genes": ["ACTB"]}, None, "'ACTB'"),
        ({"normalise": "reference", "reference_genes": 500}, None, "only 120 genes"),
        ({"normalise": "reference", "reference_genes": ["g3"]}, (np.s_[:, 3], 0), "'g3'.*always 0"),
        ({"normalise": "reference"}, (7, 0), "No reference gene was measured in sample '7'"),
        ({"normalise": "reference"}, ((2, 3), -1), "negative.*sample '2', gene 'g3'"),
        ({"normalise": "log2"}, ((2, 3), -1), "negative.*sample '2', gene 'g3'"),
        ({"normalise": "log2"}, ((2, 3), np.inf), "infinity"),
        ({"normalise": "log-cpm"}, (7, 0), "sample '7'.*sum to 0"),
        ({"normalise": "log-cpm"}, (np.s_[:], 2.5), "already on a log scale"),
    ],
)
def test_bad_input_is_named(options, change, message):
    X, y = counts()
    if change:
        X[change[0]] = change[1]
    with pytest.raises(ValueError, match=message):
        PAM(**options).fit(named(X), y)


def test_a_sample_that_lacks_only_the_panel_is_called_as_without_a_normaliser():
    X, y = counts()
    model, plain = SDACV(2, normalise="log2").fit(X, y), SDACV(2).fit(np.log2(X + 1), y)
    X[0, model.get_support()] = np.nan
    assert_allclose(model.predict_proba(X), plain.predict_proba(np.log2(X + 1)), atol=1e-9)
    X[0] = np.nan
    with pytest.raises(ValueError, match="no observed value for row 0"):
        model.predict(X)


@pytest.mark.parametrize("seed", range(3))
def test_logs_of_a_panel_of_counts_are_refused_but_no_depth_is(seed):
    X, y = counts(seed=seed)
    X = named(X)
    signature = SDACV(6, normalise="reference", reference_genes=4).fit(X, y).signature()
    panel = X[signature.genes]
    for depth in np.geomspace(1e-5, 1, 11):
        assert_array_equal(signature.predict(panel * depth), signature.predict(panel))
        signature.predict(panel.iloc[0] * depth)
    for logs in (np.log2(panel + 1), np.log2(panel.iloc[0] + 1)):
        with pytest.raises(ValueError, match="on a log scale already"):
            signature.predict(logs)


def test_the_chosen_size_is_no_more_than_there_are_genes():
    X, y = counts(p=40)
    model = SDACV(5000, normalise="log2").fit(X, y)
    assert model.threshold_ == model.get_support().sum() == 40
