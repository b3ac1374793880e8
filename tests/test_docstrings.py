"""The examples in the docstrings run, and no module imports another's private name."""

import ast
import doctest
import importlib
from pathlib import Path

import pytest

import shrinkda

PACKAGE = Path(shrinkda.__file__).parent
SOURCES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path.read_text("utf-8")
    for path in sorted(PACKAGE.rglob("*.py"))
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("module", [name for name, text in SOURCES.items() if ">>> " in text])
def test_examples(module, tmp_path, monkeypatch, request):
    if module.startswith("shrinkda.plot"):
        pyplot = pytest.importorskip("matplotlib.pyplot")
        request.addfinalizer(lambda: pyplot.close("all"))
    monkeypatch.chdir(tmp_path)
    result = doctest.testmod(
        importlib.import_module(module.removesuffix(".__init__")),
        optionflags=doctest.NORMALIZE_WHITESPACE,
    )
    assert result.attempted
    assert not result.failed


def test_no_private_name_is_imported():
    """Ruff sees private attributes, but not private imports within one distribution."""
    private = [
        (module, node.module, alias.name)
        for module, text in SOURCES.items()
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if alias.name.startswith("_") and not alias.name.endswith("__")
        if f"{node.module}.{alias.name}" not in SOURCES  # A module may have such a name.
    ]
    assert not private
