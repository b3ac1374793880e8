"""The examples in the pages and notebooks run, and the outputs shown are what they print.

After a change to an output, `make examples` rewrites it.
"""

import json
import subprocess

import pytest
from examples import NOTEBOOKS, PAGES, WITHOUT_OUTPUTS, agree, run_notebook, run_page

pytest.importorskip("matplotlib")

OPTIONAL = {"anndata", "dask", "distributed", "openpyxl", "torch"}
every_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page(page):
    shown = page.read_text("utf-8")
    try:
        printed = run_page(page)
    except ModuleNotFoundError as error:
        if error.name in OPTIONAL:
            pytest.skip(f"{error.name} is not installed")
        raise
    assert agree(shown, printed) or shown == printed  # The comparison makes pytest show the diff.


def test_a_wrong_output_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nprint('error', 0.25)\n```\n\n```text\nerror 0.35\n```\n")
    printed = run_page(page)
    assert not agree(page.read_text(), printed)
    assert agree(page.read_text().replace("r 0.35", "r   0.26"), printed)


def outputs_of(cells):
    """The text of a notebook's outputs, in which a figure is a line that gives its size."""
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    return "\n".join("".join(o.get("text") or o["data"]["text/plain"]) for o in outputs)


@every_notebook
def test_notebook(path):
    pytest.importorskip("nbclient")
    pytest.importorskip("ipykernel")
    shown = outputs_of(json.loads(path.read_bytes())["cells"])
    printed = outputs_of(run_notebook(path).cells)
    assert printed
    if path.stem in WITHOUT_OUTPUTS:
        assert not shown
    else:
        assert agree(shown, printed) or shown == printed
    assert path.stat().st_size < 250_000


@every_notebook
def test_install_cell_installs_only_from_the_given_source(path, monkeypatch, tmp_path):
    cell, commands = "".join(json.loads(path.read_bytes())["cells"][1]["source"]), []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    monkeypatch.setattr(subprocess, "run", lambda command, check: commands.append(command))
    with pytest.raises(RuntimeError, match="Upload"):
        exec(cell, {})
    exec(cell.replace('SOURCE = ""', 'SOURCE = "git+file:///repository"'), {})
    (wheel := tmp_path / "shrinkda-0.2.0-py3-none-any.whl").touch()
    exec(cell, {})
    from_git, from_wheel = (command[-1] for command in commands)
    assert from_git.startswith("shrinkda[plot") and from_git.endswith("] @ git+file:///repository")
    assert from_wheel.endswith(f"] @ {wheel.as_uri()}")
