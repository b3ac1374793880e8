"""The commands give the library's results, and keep users' files and names safe."""

import base64
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import shrinkda
from shrinkda.cli import main, output
from shrinkda.signature import transform

pytest.importorskip("matplotlib")
openpyxl = pytest.importorskip("openpyxl")

GENES = ["=1+1", "SEPT2", "<script>x</script>", r"$\bad{$", "@sum", "遺伝子"]
CLASSES = ["<b>A</b>", "=B"]
QUICK = ["--folds", "3", "--repeats", "1"]


def run(*arguments):
    return main([str(argument) for argument in arguments])


def process(*arguments, **options):
    source = str(Path(shrinkda.__file__).parents[1])
    env = os.environ | {"PYTHONPATH": source + os.pathsep + os.environ.get("PYTHONPATH", "")}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=env, stderr=subprocess.PIPE, text=True, **options)


def read_back(source):
    """As the docs say to."""
    table = pd.read_csv(source, converters={0: str}, keep_default_na=False, na_values=[""])
    return table.replace(r"^'(?=['\s]*[=+@-])", "", regex=True).set_index(table.columns[0])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A folder with counts, a sample sheet and the results of `fit`; and the counts and labels."""
    folder, codes = tmp_path_factory.mktemp("study"), (np.arange(30) >= 18).astype(int)
    means = np.full((30, 120), 200.0)
    means[:, :6] *= 1 + 2 * (codes[:, None] == np.arange(6) % 2)
    rng = np.random.default_rng(0)
    ids = ["007", "NA", "-2+3", *(f"s{i}" for i in range(27))]
    genes = [*GENES, *(f"g{j}" for j in range(114))]
    X = pd.DataFrame(rng.poisson(means * rng.lognormal(0, 0.25, means.shape)), ids, genes)
    y = pd.Series(np.array(CLASSES)[codes], ids, name="kind")
    y.iloc[2] = CLASSES[1]  # a wrong label, for the report to list
    X.T.to_csv(folder / "counts.csv", index_label="gene")
    y.to_frame().assign(family=np.arange(30) // 2).to_csv(folder / "sheet.csv", index_label="id")
    assert run("fit", *inputs(folder), "--transform", "log-cpm", "-o", folder / "out", *QUICK) == 0
    return folder, X, y


@pytest.fixture(scope="module")
def model(study):
    return shrinkda.SDACV().fit(log_cpm(study[1]), study[2])


def inputs(folder):
    return folder / "counts.csv", "--samples", folder / "sheet.csv", "--label", "kind"


def log_cpm(X):
    return transform(X, "log-cpm")


def test_demo(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert run("demo") == 0
    data = shrinkda.datasets.load_srbct()
    parts = capsys.readouterr().out.split("\n\n")[1:]
    for text, model in zip(parts, (shrinkda.PAMCV(), shrinkda.SCRDACV()), strict=True):
        model.fit(data.X_train, data.y_train)
        assert f"threshold = {model.threshold_:.3g}" in text
        assert f"Test errors:  {(model.predict(data.X_test) != data.y_test).sum()} of 20" in text
        assert text.split("first)")[1].split() == list(model.gene_table().index)


def test_gene_tables(study, model):
    out, expected = study[0] / "out", model.gene_table()
    assert sorted(contents(out)) == ["genes.csv", "genes.xlsx", "report.html", "signature.json"]
    pd.testing.assert_frame_equal(read_back(out / "genes.csv"), expected, check_dtype=False)
    assert re.search("^\"'[=@]", (out / "genes.csv").read_text("utf-8"), re.MULTILINE)
    cells = openpyxl.load_workbook(out / "genes.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(g, "s") for g in expected.index]


def test_report(study, model):
    folder, X, y = study
    page = (folder / "out" / "report.html").read_text("utf-8")
    result = shrinkda.evaluate(model, log_cpm(X), y, cv=3, n_repeats=1)
    assert f"error of <b>{result.error:.1%}</b>" in page
    assert "&lt;script&gt;" in page and "&lt;b&gt;A" in page and "<th>-2+3</th>" in page
    assert not re.search(f"<script|<b>A|://|href=|{re.escape(str(folder))}", page)
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', page)
    assert len(images) == page.count("src=") == 8
    words = {text for svg in images for text in ElementTree.XML(base64.b64decode(svg)).itertext()}
    assert {*model.gene_table().index[:6], *CLASSES} <= words


def test_predict_applies_the_transform_and_matches_names(study, model, tmp_path, capsys):
    folder, X, _ = study
    X.iloc[:, ::-1].to_csv(tmp_path / "new.csv")  # the other way round, in another order
    assert run("predict", folder / "out" / "signature.json", tmp_path / "new.csv") == 0
    calls = read_back(io.StringIO(capsys.readouterr().out))
    assert list(calls.index) == list(X.index) and calls["unknown"].dtype == bool
    assert list(calls["label"]) == list(model.predict(log_cpm(X)))
    np.testing.assert_allclose(calls.filter(like="probability_"), model.predict_proba(log_cpm(X)))

    assert run("predict", folder / "out", tmp_path / "new.csv", "-o", tmp_path / "calls.csv") == 0
    pd.testing.assert_frame_equal(read_back(tmp_path / "calls.csv"), calls)
    assert "alter IDs such as '007'" in capsys.readouterr().err
    assert run("predict", folder / "out", tmp_path / "new.csv", "-o", tmp_path / "calls.xlsx") == 0
    cells = openpyxl.load_workbook(tmp_path / "calls.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(name, "s") for name in X.index]


def test_a_shifted_cohort_needs_an_option(study, tmp_path, capsys):
    X, y = np.log2(study[1]), study[2]
    model = shrinkda.PAM(1).fit(X, y)
    model.signature().save(tmp_path / "signature.json")
    (X + 10).to_csv(tmp_path / "new.csv")
    assert run("predict", tmp_path, tmp_path / "new.csv") == 1
    assert re.search("another scale.*--recentre.*--no-check-scale", capsys.readouterr().err)
    adapted = model.signature().adapt(X + 10)
    for option, rule in (("--recentre", adapted), ("--no-check-scale", model)):
        assert run("predict", tmp_path, tmp_path / "new.csv", option) == 0
        calls = read_back(io.StringIO(capsys.readouterr().out))
        np.testing.assert_allclose(calls.filter(like="probability_"), rule.predict_proba(X + 10))


def test_only_formulas_get_an_apostrophe_and_it_can_be_undone():
    names, text = ["=A1", "+A1", "-1-1", "@A", "\t=A", "'=A", "-1", "+", "ER+", "'q"], io.StringIO()
    output.write_table(pd.DataFrame({"x": -0.5}, names), text)
    written = [f"'{name}" for name in names[:6]] + names[6:]
    assert text.getvalue().splitlines()[1:] == [f'"{name}",-0.5' for name in written]
    assert list(read_back(io.StringIO(text.getvalue())).index) == names


def test_options_reach_the_library(study, tmp_path, capsys):
    folder, X, y = study
    options = "--method pamcv --max-genes 3 --balanced --groups family --seed 5 --permutations 2"
    options += " --transform none"
    assert run("fit", *inputs(folder), *options.split(), *QUICK, "-o", tmp_path) == 0
    model = shrinkda.PAMCV(max_genes=3, priors="uniform", scoring="balanced_error", random_state=5)
    groups, printed = (np.arange(30) // 2).astype(str), capsys.readouterr()
    settings = {"cv": 3, "n_repeats": 1, "n_permutations": 2, "random_state": 5}
    assert str(shrinkda.evaluate(model, X, y, groups=groups, **settings)) in printed.out
    saved = shrinkda.Signature.load(tmp_path / "signature.json")
    np.testing.assert_allclose(saved.predict_proba(X), model.fit(X, y, groups).predict_proba(X))
    assert "note:" not in printed.err


def test_compare(study, tmp_path, capsys):
    folder, X, y = study
    assert run("compare", *inputs(folder), "--transform=log-cpm", "--folds=2", "-o", tmp_path) == 0
    expected = shrinkda.compare(log_cpm(X), y, cv=2, n_repeats=1)
    assert str(expected) in capsys.readouterr().out
    table = read_back(tmp_path / "comparison.csv")
    np.testing.assert_allclose(table, np.c_[expected.error, expected.n_genes])
    assert (tmp_path / "comparison.html").read_text("utf-8").count("<img") == 1


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv --label kind -o out", "exists. Choose another"),
        ("fit absent.csv --label kind -o sheet.csv/deeper", "not a folder"),
        ("fit absent.csv --label kind -o new --device gpu", "device must be"),
        ("fit absent.csv --label kind -o new --method sda --max-genes 5", "--max-genes needs"),
        ("fit absent.csv --label kind -o new --method pamcv --n-genes 5", "--n-genes needs"),
        ("validate out counts.csv --label kind -o out", "exists. Choose another"),
        ("predict out counts.csv --table pearson", "is a signature file"),
        ("fit absent.csv -o new", "--label"),
        ("fit absent.csv --label kind -o new", "absent.csv"),
        ("fit counts.csv --samples sheet.csv --label grade -o new", "grade"),
        ("fit out/genes.csv --label kind -o out --force", "is an input"),
        ("predict out counts.csv -o out/../counts.csv --force", "is an input"),
        ("predict out counts.csv -o sheet.csv", "exists. Choose another"),
        ("predict out counts.csv -o out --force", "not a file"),
        ("predict out counts.csv -o calls.csv.gz", "must end in"),
        ("predict out counts.csv --transform log2", "fitted with --transform log-cpm"),
        ("predict sheet.csv counts.csv", "signature"),
    ],
)
def test_errors_are_one_line_and_change_nothing(study, command, message, capsys, monkeypatch):
    monkeypatch.chdir(study[0])
    before = {path: path.is_file() and path.read_bytes() for path in study[0].rglob("*")}
    assert run(*command.split()) == 1
    printed = capsys.readouterr()
    [line] = printed.err.splitlines()
    assert line.startswith("shrinkda: error: ") and message in line and not printed.out
    assert before == {path: path.is_file() and path.read_bytes() for path in study[0].rglob("*")}


@pytest.mark.parametrize(
    ("option", "message"),
    [("--folds=1", "needs a whole number from 2 up"), ("--encoding=abc", "not a text encoding")],
)
def test_usage_errors_are_one_line(option, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        run("fit", "x.csv", "-o", "out", option)
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


def test_matplotlib_is_asked_for_before_reading(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "shrinkda.plot", raising=False)
    assert run("fit", tmp_path / "absent.csv", "--label", "kind", "-o", tmp_path) == 1
    assert "Plots need matplotlib" in capsys.readouterr().err


def test_force_replaces_results_only_when_all_are_ready(study, tmp_path, monkeypatch, capsys):
    out = shutil.copytree(study[0] / "out", tmp_path / "out")
    (out / "notes.txt").write_text("mine")
    before = contents(out)
    command = ["fit", *inputs(study[0]), "--method", "sda", *QUICK, "-o", out, "--force"]

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("shrinkda.cli.report.fit_report", interrupt)
        assert run(*command) == 130
    assert capsys.readouterr().err.endswith("shrinkda: interrupted\n")
    assert contents(out) == before

    monkeypatch.setitem(sys.modules, "openpyxl", None)  # so the old workbook must not stay
    assert run(*command) == 0
    after = contents(out)
    assert before.keys() - after.keys() == {"genes.xlsx"}
    assert [name for name in after if after[name] == before[name]] == ["notes.txt"]


@pytest.mark.parametrize("flag", ["--help", "--version"])
def test_help_imports_nothing_heavy(flag):
    done = process("-X", "importtime", "-m", "shrinkda", flag, stdout=subprocess.PIPE)
    assert done.returncode == 0 and "shrinkda" in done.stdout
    assert not re.search(r"\b(numpy|pandas|sklearn)\b", done.stderr)


def test_predict_needs_no_scikit_learn_and_leaves_a_closed_pipe_quietly(study):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = "predict", study[0] / "out", study[0] / "counts.csv"
    done = process("-X", "importtime", "-m", "shrinkda", *arguments, stdout=writer)
    os.close(writer)
    assert done.returncode == 141 and "pandas" in done.stderr
    assert not re.search(r"sklearn|matplotlib|Traceback|BrokenPipe", done.stderr)


def test_a_real_file_from_fit_to_predict(data_dir, tmp_path, capsys):
    matrix = data_dir / "files" / "pam50_train.txt"
    assert run("fit", matrix, "--label", "subtype", "--method", "sda", "-o", tmp_path, *QUICK) == 0
    capsys.readouterr()
    assert run("predict", tmp_path, matrix) == 0
    calls = read_back(io.StringIO(capsys.readouterr().out))["label"]
    _, y = shrinkda.read(matrix, label="subtype")
    assert len(calls) == 232 and (calls[y.index] == y).mean() > 0.95
