"""The notebooks run from top to bottom, in this interpreter, and download nothing."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import shrinkda

nbformat = pytest.importorskip("nbformat")
nbclient = pytest.importorskip("nbclient")
pytest.importorskip("ipykernel")
pytest.importorskip("matplotlib")

NOTEBOOKS = sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb"))
EXPECTED = {  # some of the output, and the number of figures
    "first_study": ("of 20 calls are wrong", 4),
    "gpu": ("; test accuracy", 0),
    "paper_comparison": ("83 samples, 10 outer folds", 1),
}


def test_every_notebook_is_covered():
    assert [path.stem for path in NOTEBOOKS] == list(EXPECTED)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_runs(path, tmp_path, monkeypatch):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)

    kernel = tmp_path / "kernels" / "this-python"
    kernel.mkdir(parents=True)
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"argv": argv, "display_name": "This Python", "language": "python"}
    (kernel / "kernel.json").write_text(json.dumps(spec))
    for name in ("JUPYTER_PATH", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(Path(shrinkda.__file__).parents[1]), prepend=os.pathsep)
    monkeypatch.delenv("MPLBACKEND")
    nbclient.execute(notebook, cwd=tmp_path, kernel_name=kernel.name, timeout=600)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    text, figures = EXPECTED[path.stem]
    assert notebook.cells[0].outputs == []
    assert text in json.dumps(outputs)
    assert sum("image/png" in output.get("data", {}) for output in outputs) == figures


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_install_cell_installs_only_from_the_given_source(path, monkeypatch):
    cell, commands = nbformat.read(path, as_version=4).cells[0].source, []
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    monkeypatch.setattr(subprocess, "run", lambda command, check: commands.append(command))
    with pytest.raises(RuntimeError, match="Set SOURCE"):
        exec(cell, {})
    for source in ("git+file:///repository", "shrinkda.whl"):
        exec(cell.replace('SOURCE = ""', f'SOURCE = "{source}"'), {})
    from_git, from_wheel = (command[-1] for command in commands)
    assert from_git.startswith("shrinkda[plot") and from_git.endswith("] @ git+file:///repository")
    assert from_wheel.startswith("shrinkda.whl[plot")
