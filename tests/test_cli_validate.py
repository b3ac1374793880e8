"""`shrinkda validate`, and published tables as signatures."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from shrinkda import PAM, Signature, datasets
from shrinkda.cli import main

pytest.importorskip("matplotlib")

DATA = datasets.load_srbct()
X, NEW = (part.iloc[:, :200].add_prefix("g") for part in (DATA.X_train, DATA.X_test))
CENTROIDS = X.groupby(DATA.y_train).mean().T


@pytest.fixture(autouse=True)
def cohort(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    NEW.assign(kind=DATA.y_test, donor=[f"d{i // 2}" for i in range(20)]).to_csv("new.csv")


def test_validate_writes_the_librarys_results(capsys):
    signature = PAM(2).fit(X, DATA.y_train).signature()
    signature.save("signature.json")
    assert main(["validate", ".", "new.csv", "--label", "kind", "-o", "out"]) == 0
    result = signature.validate(NEW, DATA.y_test, groups=np.arange(20) // 2)
    assert capsys.readouterr().out.startswith(str(result))
    np.testing.assert_allclose(pd.read_csv("out/metrics.csv", index_col=0), result.metrics)
    calls = pd.read_csv("out/calls.csv", index_col=0)
    assert calls["true_class"].equals(DATA.y_test) and calls["label"].equals(result.report["label"])
    page = Path("out/report.html").read_text("utf-8")
    assert f"<b>{result.error:.1%}</b>" in page and page.count("<img") == 3
    assert "20 samples in 10 groups" in page and "63 samples by nearest shrunken" in page


@pytest.mark.parametrize(
    ("option", "metric"), [([], "spearman"), (["--table=euclidean"], "euclidean")]
)
def test_a_table_of_centroids_is_a_signature(option, metric, capsys):
    CENTROIDS.to_csv("table.txt", sep="\t")
    assert main(["predict", "table.txt", "new.csv", *option]) == 0
    printed, expected = capsys.readouterr(), Signature.from_centroids(CENTROIDS, metric).report(NEW)
    found = pd.read_csv(io.StringIO(printed.out), index_col=0)
    pd.testing.assert_frame_equal(found, expected, check_names=False, check_dtype=False)
    assert ("Spearman" in printed.err) == (not option)
    assert main(["validate", "table.txt", "new.csv", "--label=kind", "-o", "out", *option]) == 0
    assert "probabilit" not in Path("out/report.html").read_text("utf-8")


def test_a_table_of_coefficients_with_a_gene_map(capsys):
    Path("table.csv").write_text('"","s1"\n"(Intercept)",0.5\n"A",2\n"B",-1\n')
    Path("map.csv").write_text(f"{NEW.columns[0]},A\n{NEW.columns[1]},B\n")
    assert (
        main(["predict", "table.csv", "new.csv", "--classes", "no,yes", "--gene-map", "map.csv"])
        == 0
    )
    found = pd.read_csv(io.StringIO(capsys.readouterr().out))["probability_yes"]
    np.testing.assert_allclose(found, 1 / (1 + np.exp(-0.5 - NEW.iloc[:, :2] @ [2, -1])))


def test_reports_stay_small_with_200_classes():
    rng, y = np.random.default_rng(0), np.arange(800) % 200
    values = pd.DataFrame(rng.normal(size=(200, 60))[y] + rng.normal(size=(800, 60)))
    values.add_prefix("g").assign(kind=[f"class {k}" for k in y]).add_prefix("s", axis=0).to_csv(
        "x.csv"
    )
    assert (
        main(
            [
                "fit",
                "x.csv",
                "--label",
                "kind",
                "--method",
                "lda",
                "--folds",
                "2",
                "--repeats",
                "1",
                "-o",
                "fit",
            ]
        )
        == 0
    )
    assert main(["validate", "fit", "x.csv", "--label", "kind", "-o", "out"]) == 0
    assert all(Path(folder, "report.html").stat().st_size < 5e6 for folder in ("fit", "out"))


@pytest.fixture
def signature():
    signature = PAM(2).fit(X, DATA.y_train.replace("NB", "N/B")).signature()
    signature.save("signature.json")
    return signature


@pytest.mark.parametrize("picked", [20, 5])
def test_calls_go_into_obs_and_nothing_there_is_lost(signature, picked):
    anndata = pytest.importorskip("anndata")
    obs, var = DATA.y_test.to_frame("label"), pd.DataFrame(index=NEW.columns)
    layers = {"logs": sparse.csr_matrix(NEW)}
    anndata.AnnData(np.zeros(NEW.shape), obs, var, layers=layers).write_h5ad("cells.h5ad")
    Path("sheet.csv").write_text("\n".join(["sample", *NEW.index[:picked]]))
    assert (
        main(
            [
                "predict",
                ".",
                "cells.h5ad",
                "--layer",
                "logs",
                "--samples",
                "sheet.csv",
                "-o",
                "out.h5ad",
            ]
        )
        == 0
    )
    data, expected = anndata.read_h5ad("out.h5ad"), signature.report(NEW[:picked])
    assert data.obs["label"].tolist() == DATA.y_test.tolist() and "logs" in data.layers
    assert data.obs["shrinkda_label"].dropna().tolist() == expected["label"].tolist()
    found = data.obs["shrinkda_probability_N_B"].dropna()
    np.testing.assert_allclose(found, expected["probability_N/B"])
    assert main(["predict", ".", "cells.h5ad", "-o", "cells.h5ad", "--force"]) == 1

    assert main(["predict", ".", "new.csv", "-o", "new.h5ad"]) == 0
    data = anndata.read_h5ad("new.h5ad")
    assert data.obs["label"].tolist() == signature.predict(NEW).tolist()
    np.testing.assert_allclose(data.X, NEW)


def test_a_file_for_each_sample_with_the_measure_named(signature, capsys):
    Path("runs").mkdir()
    for name, values in NEW[:3].iterrows():
        table = pd.DataFrame({"signal": values, "noise": 1.0})
        table.to_csv(f"runs/{name}.tsv", sep="\t", index_label="gene")
    for matrix in (["runs"], sorted(map(str, Path("runs").iterdir()))):
        assert main(["predict", ".", *matrix, "--columns", "signal"]) == 0
        found = pd.read_csv(io.StringIO(capsys.readouterr().out), index_col=0)
        pd.testing.assert_frame_equal(found, signature.report(NEW[:3]), check_names=False)
    assert (
        main(["predict", ".", "runs", "--columns", "signal", "-o", "runs/test01.tsv", "--force"])
        == 1
    )
    assert "is an input" in capsys.readouterr().err
