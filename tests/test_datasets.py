import hashlib
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from shrinkda.datasets import _fetch, fetch, load_srbct


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """A folder served on loopback, standing in for the real host in every test."""
    root = tmp_path / "served"
    root.mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(_fetch, "BASE_URL", f"http://127.0.0.1:{http.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield root
        http.shutdown()


@pytest.fixture
def toy(server, monkeypatch):
    """The served file of a data set named "toy"."""
    rdata = pytest.importorskip("rdata")
    pytest.importorskip("pooch")
    path = server / "owner/repo/data/toy.rda"
    path.parent.mkdir(parents=True)
    rdata.write_rda(path, {"toy.x": np.arange(6.0).reshape(3, 2), "toy.y": np.array([2.0, 3, 1])})
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    source = _fetch.Origin("owner/repo", "toy.rda", digest, "Toy.", {1: "a", 2: "b"})
    monkeypatch.setitem(_fetch.SOURCES, "toy", source)
    return path


def test_srbct():
    srbct = load_srbct()
    assert srbct.data.shape == (83, 2308)
    assert set(srbct.data.dtypes) == {np.dtype("float64")}
    assert srbct.data.columns.is_unique
    assert srbct.data.index.is_unique
    assert list(srbct.data.columns[:3]) == ["21652", "25725", "26184"]
    assert srbct.X_train.iloc[0, 0] == 0.7733437
    assert srbct.X_test.iloc[0, 0] == 0.139501039
    assert srbct.y_train.value_counts().to_dict() == {"BL": 8, "EWS": 23, "NB": 12, "RMS": 20}
    assert srbct.y_test.value_counts().to_dict() == {"BL": 3, "EWS": 6, "NB": 6, "RMS": 5}
    assert srbct.data.iloc[srbct.test].equals(srbct.X_test)
    X, y = fetch("srbct", return_X_y=True)
    assert X.equals(srbct.data)
    assert y.equals(srbct.target)


@pytest.mark.parametrize(
    ("name", "n_genes", "first_gene", "counts"),
    [
        ("colon", 2000, "gene1", {"normal": 22, "tumour": 40}),
        ("prostate", 6033, "gene1", {"cancer": 52, "healthy": 50}),
        ("lung", 12533, "1000_at", {"adenocarcinoma": 150, "mesothelioma": 31}),
        ("brain", 5597, "gene1", {"class1": 10, "class2": 10, "class3": 10, "class5": 8}),
    ],
)
def test_fetch_from_the_cache(data_dir, name, n_genes, first_gene, counts):
    pytest.importorskip("rdata")
    bunch = fetch(name)
    assert bunch.data.shape == (sum(counts.values()), n_genes)
    assert bunch.data.columns[0] == first_gene
    assert bunch.data.columns.is_unique
    assert bunch.target.value_counts().to_dict() == counts
    assert bunch.target.index.equals(bunch.data.index)


def test_fetch_downloads_once(toy, tmp_path):
    X, y = fetch("toy", data_home=tmp_path / "cache", return_X_y=True)
    assert X.to_numpy().tolist() == [[0, 1], [4, 5]]
    assert y.to_dict() == {"sample1": "b", "sample3": "a"}
    toy.unlink()
    assert fetch("toy", data_home=tmp_path / "cache").data.equals(X)


def test_fetch_refuses_a_changed_file(toy, tmp_path):
    toy.write_bytes(b"something else")
    with pytest.raises(ValueError, match="SHA256"):
        fetch("toy", data_home=tmp_path / "cache")
    assert not list((tmp_path / "cache").iterdir())


def test_fetch_names_the_choices_and_the_extra(monkeypatch):
    with pytest.raises(ValueError, match="colon, prostate, lung, brain, srbct"):
        fetch("liver")
    monkeypatch.setitem(sys.modules, "pooch", None)
    with pytest.raises(ImportError, match=r"shrinkda\[datasets\]"):
        fetch("colon")
