"""What the commands decide unasked, and that they say so."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shrinkda
from shrinkda import Signature
from shrinkda.cli import main
from shrinkda.signature import transform

pytest.importorskip("matplotlib")

CODES = np.arange(36) % 2


@pytest.fixture
def fit(tmp_path, capsys, monkeypatch):
    """Runs `fit` on values and a sheet; returns what it printed, the report and the signature."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("shrinkda.cli.report.figure", lambda *_: "")  # for speed

    def run(X, *options, status=0, **sheet):
        X.to_csv("x.csv", index_label="sample")
        pd.DataFrame({"kind": CODES} | sheet, X.index).to_csv("sheet.csv", index_label="sample")
        command = "fit x.csv --samples sheet.csv --label kind -o out --force --repeats 1 --folds 3"
        assert main([*command.split(), *options]) == status
        if status:
            return capsys.readouterr()
        page = Path("out/report.html").read_text("utf-8")
        return capsys.readouterr(), page, Signature.load("out/signature.json")

    return run


def logs(shift=1.5, seed=0):
    values = np.random.default_rng(seed).normal(8, 1, (36, 150))
    values[:, :10] += shift * CODES[:, None]
    return pd.DataFrame(values).add_prefix("g").add_prefix("s", axis=0)


@pytest.mark.parametrize("name", ["patient", "Donor ID", "SubjectID", "bcr_patient_barcode"])
def test_a_repeating_patient_column_gives_the_groups(fit, name):
    X, patients = logs(), [f"p{i % 6}" if i else "" for i in range(36)]
    printed, page, _ = fit(X, "--folds", "10", "--method", "pamcv", **{name: patients})
    result = shrinkda.evaluate(shrinkda.PAMCV(), X, CODES.astype(str), groups=patients, n_repeats=1)
    assert printed.out.startswith(str(result))
    assert f"by '{name}', which has 7" in printed.err and "--groups none" in page
    assert "Folds: 1 × 7," in page and "7-fold cross-validation, which kept" in page


def test_other_columns_and_groups_none_leave_the_samples_apart(fit):
    sheet = {"patient": np.arange(36), "patient age": np.arange(36) // 4, "subject": "human"}
    assert "Grouping" not in fit(logs(), **sheet)[0].err
    printed, page, _ = fit(logs(), "--groups", "none", donor=np.arange(36) // 4)
    assert "Grouping" not in printed.err and "Groups:" not in page


@pytest.mark.parametrize("samples", [2, 6])
def test_a_class_of_two_patients_is_left_out_unless_private(fit, samples):
    rare = np.arange(36) < samples
    sheet = {"kind": np.where(rare, "rare", CODES), "patient": np.where(rare, CODES, np.arange(36))}
    printed, page, signature = fit(logs(), **sheet)
    assert signature.classes.tolist() == ["0", "1"]
    assert f"left out ({samples} samples)" in printed.err and "--private" in page
    assert f"{36 - samples} labelled samples" in page
    assert fit(logs(), "--private", **sheet)[2].classes.tolist() == ["0", "1", "rare"]
    assert "no two classes" in fit(logs(), status=1, kind=rare, patient=sheet["patient"]).err


def test_the_verdict_comes_first(fit):
    printed, page, _ = fit(logs(shift=0), kind=np.arange(36) < 6)
    assert "no better than always guessing" in printed.out.splitlines()[1]
    assert "try --balanced" in printed.out
    assert (
        page.index("no better than always")
        < page.index("try --balanced")
        < page.index("signature of")
    )


@pytest.mark.parametrize("method", ["sdacv", "pamcv", "scrdacv", "sda", "lda"])
def test_no_method_is_sure_of_coin_flips(fit, method):
    signature = fit(logs(shift=0), "--method", method)[2]
    assert np.mean(signature.predict_proba(logs(0, seed=1)).max(axis=1) > 0.95) < 0.1


@pytest.mark.parametrize("method", ["sdacv", "sda"])
def test_exactly_so_many_genes(fit, method):
    _, page, signature = fit(logs(), "--method", method, "--n-genes", "7")
    assert len(signature.genes) == len(pd.read_csv("out/genes.csv").query("rank <= 7")) == 7
    assert "<b>7 genes</b>" in page and "has 7 genes" in page
    assert "matrix's 150 genes" in fit(logs(), "--n-genes", "151", status=1).err


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda X: (2**X).round(), "log-cpm"),
        (lambda X: (2**X).round() + (X > 8) / 3, "log-cpm"),
        (lambda X: 2**X, "log2"),
        (lambda X: X, None),
        (lambda X: 2**X - 200, None),
        (lambda X: (X - 7).round().clip(0, 2), None),
    ],
)
def test_the_transform_suits_the_values(fit, change, expected):
    X = change(logs())
    printed, _, signature = fit(X, "--method", "pamcv")
    assert signature.transform == expected
    assert (f"--transform {expected} is used" in printed.err) == bool(expected)
    model = shrinkda.PAMCV().fit(transform(X, expected), CODES)
    np.testing.assert_allclose(
        signature.predict_proba(X), model.predict_proba(transform(X, expected))
    )


def test_the_report_ends_with_the_methods(fit):
    _, page, signature = fit((2 ** logs()).round(), "--seed", "7")
    methods = re.search(r"<h2>Methods</h2>\n<p>(.*)</p>\n</body>", page)[1]
    facts = [
        "150 genes of 36 samples",
        "counts per million",
        "Strimmer 2010",
        "by 3-fold",
        "seed 7",
    ]
    facts += [f"has {len(signature.genes)} genes", f"shrinkda {shrinkda.__version__}"]
    assert [fact for fact in facts if fact not in methods] == []
    assert json.loads(Path("out/signature.json").read_text())["training"]["samples"] == [18, 18]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_ends_a_run_as_ctrl_c_does(tmp_path, name):
    logs().assign(kind=CODES).to_csv(tmp_path / "x.csv")
    # The signal comes while the results are being written.
    code = (
        "import signal, sys; from shrinkda.cli import main, report; "
        f"signal.signal(signal.{name}, signal.SIG_DFL); "
        f"report.fit_report = lambda *_: signal.raise_signal(signal.{name}); "
        "sys.exit(main('fit x.csv --label kind --folds 2 --repeats 1 -o out'.split()))"
    )
    command = [sys.executable, "-c", f"import sys; sys.path[:] = {sys.path!r}; {code}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 128 + getattr(signal, name)
    assert done.stderr.endswith("shrinkda: interrupted\n") and "Traceback" not in done.stderr
    assert not list((tmp_path / "out").iterdir())
