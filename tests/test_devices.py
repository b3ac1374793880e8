"""Results stay with the input's library, device and precision, and a GPU's costs stay low."""

import array_api_compat as compat
import numpy as np
import pytest
from cases import MAKERS, assert_same_model, every_estimator, proba, study
from numpy.testing import assert_allclose

from shrinkda import PAMCV, SCRDACV, SDA, SDACV, evaluate, permutation_fdr
from shrinkda._array import namespace
from shrinkda._tuning.held_out import HeldOut

LARGE_RESULTS = ("coef_", "intercept_", "centroids_", "deviations_", "scores_", "cat_scores_")


def assert_results_are_with(model, X):
    results = [getattr(model, name) for name in LARGE_RESULTS if hasattr(model, name)]
    results += [model.predict_proba(X), model.decision_function(X), model.transform(X)]
    for result in results:
        assert namespace(result) is namespace(X)
        assert (compat.device(result), result.dtype) == (compat.device(X), X.dtype)
    for small in (model.predict(X), model.get_support(), model.classes_):
        assert isinstance(small, np.ndarray)


@every_estimator
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(36, 150), (90, 20)], ids=["wide", "tall"])
def test_results_stay_with_the_input(backend, make, dtype, shape):
    host, y = study(*shape)
    X = backend(host, dtype)
    model = make().fit(X, y)
    assert_results_are_with(model, X)
    assert_same_model(
        model, X, make().fit(host, y), host, atol=1e-3 if dtype is np.float32 else 1e-8
    )
    assert_allclose(model.predict_proba(host), proba(model, X), atol=1e-4)


@every_estimator
def test_a_large_cpu_tensor_gives_tensors(make, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr("shrinkda._array.backend.LARGE_TENSOR", 1000)
    host, y = study()
    X = torch.tensor(host, requires_grad=True)
    model = make().fit(X, y)
    assert_results_are_with(model, X)
    assert_same_model(model, X, make().fit(host, y), host)


R_GRID = np.linspace(0, 3, 10)
GRIDS = {
    "PAM": PAMCV(),
    "standardized": SCRDACV(),
    "covariance": SCRDACV(thresholds=R_GRID, regularization="covariance"),
    "correlation": SCRDACV(thresholds=R_GRID, regularization="correlation"),
}


@pytest.mark.parametrize("model", GRIDS.values(), ids=GRIDS)
@pytest.mark.parametrize("name", ["srbct", "prostate_efron", "lung_gordon", "colon_raw"])
def test_float32_labels_match_float64(data_dir, model, name, monkeypatch):
    data, labels, mistakes = np.load(data_dir / "panel" / f"{name}.npz"), [], HeldOut.mistakes

    def noted(self, priors):
        labels.append((self.evidence + np.log(priors).T[..., None, None]).argmax(axis=0))
        return mistakes(self, priors)

    monkeypatch.setattr(HeldOut, "mistakes", noted)
    for dtype in (np.float32, np.float64):
        model.fit(data["X"].astype(dtype), data["y"])
    assert np.mean(labels[0] == labels[1]) >= 0.999


@pytest.fixture
def counted():
    """Run a job on a float32 tensor with a GPU's blocks, and give its audit."""
    torch = pytest.importorskip("torch")
    from audit import audited

    def run(job, n=100, p=4000):
        X, y = study(n, p, 4)
        X = torch.tensor(X, dtype=torch.float32)
        return audited(lambda: job(X, y))

    return run


@pytest.mark.parametrize("regularization", [None, "standardized", "covariance", "correlation"])
@pytest.mark.parametrize("shape", [(100, 4000), (400, 60)], ids=["wide", "tall"])
def test_folds_and_thresholds_are_tensor_axes(counted, regularization, shape):
    model = SCRDACV(regularization=regularization) if regularization else PAMCV()
    small, large = (
        counted(model.set_params(cv=cv, thresholds=thresholds).fit, *shape).counts
        for cv, thresholds in ((5, 10), (20, 100))
    )
    assert large["operations"] <= 1.15 * small["operations"]
    assert large["syncs"] <= small["syncs"] + 5


@pytest.mark.parametrize(
    ("job", "operations", "syncs"),
    [
        (PAMCV().fit, 580, 65),
        (SCRDACV().fit, 830, 110),
        (SDA(calibrate=False).fit, 560, 95),
        (SDA().fit, 1250, 175),
        (SDACV().fit, 3800, 195),
        (lambda X, y: permutation_fdr(PAMCV(), X, y), 250, 50),
        (lambda X, y: evaluate(PAMCV(), X, y, cv=5, n_repeats=1, progress=False), 470, 50),
    ],
    ids=["PAMCV", "SCRDACV", "SDA", "calibrated SDA", "SDACV", "permutation_fdr", "evaluate"],
)
def test_a_gpus_costs_are_pinned(counted, job, operations, syncs):
    counts = counted(job).counts
    assert counts["operations"] <= operations
    assert counts["syncs"] <= syncs


@pytest.mark.parametrize(("name", "passes"), [("PAMCV", 30), ("SCRDACV", 70), ("SDA", 50)])
def test_x_stays_on_the_device_and_is_read_few_times(counted, name, passes):
    model = SDA(calibrate=False) if name == "SDA" else MAKERS[name]()
    audit, size = counted(model.fit, 300, 10_000), 4 * 300 * 10_000
    assert audit.counts["uploads bytes"] + audit.counts["downloads bytes"] < size / 20
    assert audit.counts["bytes"] < passes * size
    assert not any(shape.count(10_000) > 1 for shape in audit.shapes)


def test_unusual_tensors():
    torch = pytest.importorskip("torch")
    X, y = study()
    narrow = torch.tensor(X).bfloat16()
    assert_same_model(PAMCV(device="cpu").fit(narrow, y), X, PAMCV().fit(narrow, y), X, atol=1e-4)
    with pytest.raises(TypeError, match="SciPy matrix"):
        PAMCV().fit(narrow.to_sparse(), y)


def test_a_nested_study_is_one_job_on_a_card(counted):
    """The card has a hundredth of an 80 GB one's memory, and the job a hundredth of the size."""
    from audit import audited

    X, y = study(100, 2000, 10)
    X = pytest.importorskip("torch").tensor(X).float()
    counts = audited(lambda: evaluate(PAMCV(), X, y, n_repeats=10, progress=False), 0.8e9).counts
    assert counts["operations"] <= 2000
    assert counts["syncs"] <= 200


@every_estimator
def test_fifty_outer_folds_take_at_most_ten_fits_operations(counted, make):
    fit = counted(make().fit, 60, 300).counts
    nested = counted(lambda X, y: evaluate(make(), X, y, progress=False), 60, 300).counts
    assert nested["operations"] <= 10 * fit["operations"]
