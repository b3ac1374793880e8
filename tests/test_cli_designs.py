"""Panels, batches, covariates, pooled studies and survival, from the command line."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkda
from shrinkda import SDACV, Signature
from shrinkda.cli import main

pytest.importorskip("matplotlib")

RNG, IDS = np.random.default_rng(0), pd.Index([f"s{i}" for i in range(72)], name="sample")
SHEET = pd.DataFrame({"kind": ["a", "b"] * 36, "age": RNG.integers(40, 80, 72)}, IDS)
SHEET["sex"], SITES = RNG.choice(["f", "m"], 72), np.repeat(["x", "y", "z"], 24)
LOGS = pd.DataFrame(RNG.normal(9, 1, 120) + RNG.normal(0, 0.5, (72, 120)), IDS).add_prefix("g")
LOGS.iloc[:, :8] += (SHEET["kind"] == "b").to_numpy()[:, None]
SHIFTED = LOGS + np.repeat(RNG.normal(0, 1, (3, 120)), 24, axis=0)
FIT = "--samples sheet.csv --label kind --folds 3 --repeats 1 -o out --force"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    SHEET.to_csv("sheet.csv")

    def run(command, status=0):
        code, printed = main(command.split()), capsys.readouterr()
        assert code == status, printed.err
        return printed

    return run


def report():
    return Path("out/report.html").read_text("utf-8")


def calls(printed):
    return pd.read_csv(io.StringIO(printed.out), index_col=0)


def test_a_panel_with_reference_genes_calls_a_patient_measured_on_it_alone(run):
    counts = (2**LOGS).mul(np.linspace(1, 5, 72), axis=0).round()
    counts.to_csv("x.csv")
    Path("barred.txt").write_text("g0\ng1\n")
    printed = run(
        f"fit x.csv {FIT} --reference-genes 3 --n-genes 6 --include g99 --exclude barred.txt"
    )
    model = SDACV(
        6, normalise="reference", reference_genes=3, include=["g99"], exclude=["g0", "g1"]
    )
    expected, signature = (
        model.fit(counts, SHEET["kind"]).predict_proba(counts),
        Signature.load("out/signature.json"),
    )
    references = ", ".join(signature.reference_genes)
    assert len(signature.genes) == 9 and references in printed.out and references in report()
    (7 * counts[signature.genes][:1]).to_csv("patient.csv")
    assert_allclose(calls(run("predict out patient.csv")).filter(like="probability"), expected[:1])


def test_portable(run):
    LOGS.to_csv("x.csv")
    run(f"fit x.csv {FIT} --portable")
    (2**LOGS).round().to_csv("counts.csv")
    assert (calls(run("predict out counts.csv"))["label"] == SHEET["kind"]).mean() > 0.9
    assert "normal scores" in report()
    assert "needs a method that is tuned" in run(f"fit x.csv {FIT} --portable --method lda", 1).err


def test_the_sheets_batch_column_is_used_unless_told_otherwise(run):
    SHIFTED.to_csv("x.csv")
    SHEET.assign(Batch=SITES).to_csv("sheet.csv")
    printed = run(f"fit x.csv {FIT}")
    result = shrinkda.evaluate(SDACV(), SHIFTED, SHEET["kind"], batch=SITES, cv=3, n_repeats=1)
    assert printed.out.startswith(str(result).splitlines()[0])
    assert "'Batch' for 3 batches" in printed.err
    page = "".join(report().split())
    for site, error in result.batch_errors.items():
        assert f"<th>{site}</th><td>{error:.1%}</td><td>12</td><td>12</td>" in page
    assert "leaving out whole batches, in 3 folds" in report()
    assert "batches" not in run(f"fit x.csv {FIT} --batch none").err and "Batches" not in report()

    SHEET.assign(batch=SHEET["kind"] + "1").to_csv("sheet.csv")
    refusal = run(f"fit x.csv {FIT}", 1).err
    assert "shares no batch" in refusal and refusal.split()[-6:] == ["a", "36", "0", "b", "0", "36"]


def test_covariates_reach_every_command(run):
    LOGS.to_csv("x.csv")
    assert (
        "'age' (a number), 'sex' (2 categories)" in run(f"fit x.csv {FIT} --covariates age,sex").err
    )
    about = SHEET[["age", "sex"]]
    expected = (
        SDACV().fit(LOGS, SHEET["kind"], covariates=about).predict_proba(LOGS, covariates=about)
    )
    LOGS.join(about).to_csv("both.csv")
    for inputs in ("x.csv --samples sheet.csv", "both.csv"):
        assert_allclose(calls(run(f"predict out {inputs}")).filter(like="probability"), expected)
    assert "adjusts for 'age', 'sex'" in run("predict out x.csv", 1).err
    run("adapt out both.csv -o site.json")
    run("validate site.json x.csv --samples sheet.csv --label kind --adapt")
    run("compare x.csv --samples sheet.csv --label kind --folds 2 --covariates age -o compared")

    for change, message in [({"age": ">89"}, "no number for 's0'"), ({"sex": "x"}, "one or two")]:
        sheet = SHEET.astype(str)
        sheet.loc["s0", list(change)] = list(change.values())
        sheet.to_csv("sheet.csv")
        assert message in run(f"fit x.csv {FIT} --covariates age,sex", 1).err


def test_studies_are_pooled_as_batches_on_their_shared_genes(run):
    SHIFTED[:24].drop(columns="g50").to_csv("x.csv")
    SHIFTED[24:48].iloc[:, ::-1].assign(own=LOGS["g60"]).T.to_csv("y.csv")
    SHIFTED[48:].drop(columns="g51").rename(columns=str.upper).to_csv("z.csv")
    printed = run(f"fit x.csv y.csv z.csv {FIT}")
    assert "3 studies on the 118 genes" in printed.err and "<th>y.csv</th>" in report()
    shared = SHIFTED.drop(columns=["g50", "g51"])
    expected = SDACV().fit(shared, SHEET["kind"], batch=SITES).predict_proba(shared)
    assert_allclose(Signature.load("out/signature.json").predict_proba(shared), expected)


def test_studies_of_counts_and_of_logs_with_their_own_sheets_and_the_same_ids(run):
    SHEET[:36].to_csv("sheet.csv")
    LOGS[:36].to_csv("logs.csv")
    (2 ** LOGS[36:]).round().set_axis(IDS[:36]).to_csv("counts.csv")
    printed = run(f"fit logs.csv counts.csv {FIT} --samples sheet.csv")
    assert "counts.csv by log-cpm" in printed.err and "counts.csv by log-cpm" in report()
    assert float(printed.out.split("%")[0].split()[1]) < 15


def test_survival(run):
    death = np.random.default_rng(1).exponential(np.exp(-1.5 * LOGS.iloc[:, :8].mean(axis=1) + 15))
    y = pd.DataFrame({"event": death < np.quantile(death, 0.8), "time": death}, IDS)
    status = np.where(y["event"], "1:DECEASED", "0:LIVING")
    pd.DataFrame({"os": status, "months": y["time"].mask(IDS == "s0")}).to_csv("sheet.csv")
    LOGS.to_csv("x.csv")
    inputs = "x.csv --samples sheet.csv --time months --event os"
    printed = run(f"fit {inputs} --folds 3 --repeats 1 -o out")
    model, X, y = shrinkda.SurvivalPAMCV(), LOGS[1:], y[1:]
    result = shrinkda.evaluate(model, X, y, cv=3, n_repeats=1)
    assert printed.out.startswith(str(result)) and "1 without follow-up" in printed.err
    assert f"concordance of <b>{result.concordance:.2f}</b>" in report() and "Bair" in report()
    assert_allclose(calls(run("predict out x.csv"))["risk"], model.fit(X, y).predict_risk(LOGS))
    assert f"Concordance {model.score(X, y):.3f}" in run(f"validate out {inputs} -o checked").out
    assert "Kaplan" in Path("checked/report.html").read_text("utf-8")
    assert "with --time and --event" in run("validate out x.csv --label os", 1).err
    assert "must be 1 for an event" in run(f"fit {inputs} --event months -o new", 1).err
    assert (
        "use --time and --event"
        in run("fit x.csv --samples sheet.csv --label months -o new", 1).err
    )

    pd.DataFrame({"kind": np.where(death < np.median(death), "poor", "good")}, IDS).to_csv("k.csv")
    run("fit x.csv --samples k.csv --label kind --method lda --folds 3 --repeats 1 -o two")
    expected = shrinkda.Signature.load("two/signature.json").validate(X, y)
    assert f"Concordance {expected.concordance:.3f}" in run(f"validate two {inputs} -o again").out
