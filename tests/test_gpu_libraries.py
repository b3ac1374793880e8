"""Settings, versions and faults of the GPU libraries change no result."""

import importlib.util
import threading
import tracemalloc

import numpy as np
import pytest
import standins
from cases import assert_same_model, every_estimator, proba, study, to_numpy
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold

from shrinkda import PAM, PAMCV, evaluate


@pytest.fixture
def cupy():
    if importlib.util.find_spec("cupy"):
        pytest.skip("the real CuPy is installed")
    with standins.cupy_cards() as library:
        library.state.calls.clear()
        yield library


@pytest.fixture
def torch():
    pytest.importorskip("torch")
    with standins.torch_cards() as library:
        yield library
    library.set_float32_matmul_precision("highest")


def strong_markers():
    X, y = study(effect=15)
    return X.astype(np.float32), y


@every_estimator
def test_pytorchs_tf32_and_autocast_change_nothing(torch, make):
    host, y = strong_markers()
    X = torch.asarray(host, device="cuda")
    expected = make().fit(X, y)
    scores, product = to_numpy(expected.decision_function(X)), to_numpy(X @ X.mT)
    torch.set_float32_matmul_precision("high")
    with torch.autocast("cpu"):  # where the stand-in computes
        model = make().fit(X, y)
        assert_array_equal(to_numpy(model.decision_function(X)), scores)
        assert_array_equal(to_numpy(model.coef_), to_numpy(expected.coef_))
        assert_array_equal(to_numpy(model.intercept_), to_numpy(expected.intercept_))
        assert torch.is_autocast_enabled("cpu")
    assert torch.get_float32_matmul_precision() == "high"
    assert (to_numpy(X @ X.mT) != product).any()


def test_pytorchs_newer_setting_is_left_as_it_was(torch):
    backends = torch.backends
    if not hasattr(backends, "fp32_precision"):
        pytest.skip("needs PyTorch 2.9")
    host, y = strong_markers()
    X = torch.asarray(host, device="cuda")
    expected = PAM().fit(X, y)
    backends.cuda.matmul.fp32_precision, backends.fp32_precision = "none", "tf32"
    try:
        assert_array_equal(to_numpy(PAM().fit(X, y).coef_), to_numpy(expected.coef_))
        assert backends.cuda.matmul.fp32_precision == "tf32"
    finally:
        backends.fp32_precision = "none"
    assert backends.cuda.matmul.fp32_precision == "none"


def test_tf32_stays_off_until_the_last_fit_ends(torch):
    host, y = strong_markers()
    X = torch.asarray(host, device="cuda")

    class FitsMeanwhile(KFold):
        def split(self, *args, **options):
            other = threading.Thread(target=PAM().fit, args=(X, y))
            other.start()
            other.join()
            return super().split(*args, **options)

    expected = PAMCV(cv=KFold(3)).fit(X, y)
    torch.set_float32_matmul_precision("medium")
    model = PAMCV(cv=FitsMeanwhile(3)).fit(X, y)
    assert_array_equal(to_numpy(model.coef_), to_numpy(expected.coef_))
    assert torch.get_float32_matmul_precision() == "medium"


@every_estimator
def test_cupys_tf32_changes_nothing(cupy, make, monkeypatch):
    host, y = strong_markers()
    X, expected = cupy.asarray(host), make().fit(host.astype(float), y)
    monkeypatch.setenv("CUPY_TF32", "1")
    model = make().fit(X, y)
    for result, right in (
        (model.coef_, expected.coef_),
        (model.intercept_, expected.intercept_),
        (model.decision_function(X), expected.decision_function(host)),
    ):
        assert result.dtype == np.float32
        assert_allclose(result.get(), right, atol=1e-5 * np.abs(right).max())


@every_estimator
@pytest.mark.parametrize("shape", [(36, 150), (90, 20)], ids=["wide", "tall"])
def test_apples_gpus(torch, make, shape):
    host, y = study(*shape)
    X = torch.asarray(host.astype(np.float32), device="mps")
    model = make().fit(X, y)
    assert model.coef_.device == X.device
    assert_allclose(proba(model, X), proba(make().fit(host, y), host), atol=1e-3)


def cannot_compile(*args, **options):
    raise RuntimeError("Failure finding libnvrtc.so")


@pytest.mark.parametrize("fault", [None, "old", "no compiler", "no cuSOLVER"])
def test_cuda_ends_on_a_library_that_works(cupy, torch, fault, monkeypatch):
    X, y = study()
    PAM(device="cuda").fit(X, y)
    cupy.state.calls.clear()
    if fault == "old":
        monkeypatch.setattr(cupy, "__version__", "14.0.1")
    elif fault == "no compiler":
        monkeypatch.setattr(cupy.ndarray, "__add__", cannot_compile)
    elif fault == "no cuSOLVER":
        monkeypatch.setattr("array_api_compat.cupy.linalg.solve", cannot_compile)
    assert_same_model(PAM(device="cuda").fit(X, y), X, PAM().fit(X, y), X)
    assert bool(cupy.state.calls["upload"]) == (fault is None)


def test_cuda_says_why_no_library_works(cupy, torch, monkeypatch):
    with pytest.raises(RuntimeError, match="invalid device ordinal"):
        PAM(device="cuda:2").fit(*study())
    monkeypatch.setattr(cupy.ndarray, "__add__", cannot_compile)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(RuntimeError, match=r"needs a CUDA GPU.*libnvrtc.*PyTorch: it finds no GPU"):
        PAM(device="cuda").fit(*study())


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "job",
    [
        lambda X, y: PAM(device="cuda").fit(X, y).score(X[:50], y[:50]),
        lambda X, y: evaluate(PAM(device="cuda"), X, y, cv=2, n_repeats=1, progress=False).error,
    ],
    ids=["fit", "evaluate"],
)
def test_an_upload_makes_no_whole_copy_on_the_host(torch, job, order):
    X = np.random.default_rng(0).integers(3, size=(400, 20_000), dtype=np.uint8).copy(order)
    y = np.arange(len(X)) % 2
    X[:, -40:] += 3 * y[:, None].astype(np.uint8)
    tracemalloc.start()  # it sees NumPy's memory and not PyTorch's
    try:
        result, peak = job(X, y), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result in (0, 1)
    assert peak < 3 * X.nbytes


def test_a_small_card_is_not_overfilled(cupy, monkeypatch):
    X, y = study(100, 20_000)
    monkeypatch.setattr(cupy.state, "total", X.nbytes // 2)
    assert_same_model(PAMCV(device="cuda").fit(X, y), X, PAMCV().fit(X, y), X)


def test_a_dask_array_is_told_what_to_pass():
    X, y = study()
    with pytest.raises(TypeError, match=r"Dask array. Pass X.compute\(\)"):
        PAM().fit(pytest.importorskip("dask.array").from_array(X), y)
