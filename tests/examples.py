"""Run the examples in the README, the pages and the notebooks.

As a script, this rewrites their outputs and pictures: ``python tests/examples.py [FILE...]``.
test_examples.py checks that they are current. In a page,

- the ``python`` blocks run in order, in one namespace and in an empty folder;
- so do the ``shrinkda`` commands in ``sh`` blocks, and ``r`` blocks if R has jsonlite;
- a ``text`` block straight after one of these holds what it printed, warnings included;
- a picture from ``images/`` after that is the figure that it drew.
"""

import contextlib
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
import warnings
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import example_files
import standins

import shrinkda
from shrinkda.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
WITHOUT_OUTPUTS = {"gpu"}  # A notebook about GPUs must not show what a CPU printed.
WIDTH = 100  # of the terminal

EXAMPLE = re.compile(
    r"^```(?P<language>python|sh|r)\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?"
    r"(?:\n!\[[^\]]*\]\((?P<picture>[\w/]*images/[\w-]+\.png)\)\n)?",
    re.MULTILINE | re.DOTALL,
)
NUMBER = re.compile(r"(-?\d+\.\d+)")


def run_page(page, *, save_pictures=False):
    """The page's text, with the outputs that its examples give now."""
    from matplotlib import pyplot as plt

    namespace = {"__name__": "example"}

    def run(example):
        printed = _printed_by(example["language"], example["code"], namespace)
        if example["picture"]:
            assert plt.get_fignums(), f"No figure was drawn for {example['picture']}."
            if save_pictures:
                plt.gcf().savefig(page.parent / example["picture"], dpi=80)
        plt.close("all")
        if example["output"] is None or printed is None:
            return example[0]
        start, stop = (position - example.start() for position in example.span("output"))
        return example[0][:start] + printed + example[0][stop:]

    text = page.read_text("utf-8")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return EXAMPLE.sub(run, text)


def _printed_by(language, code, namespace):
    """What a terminal would show in the end, or None if the code cannot run."""
    import pandas as pd

    example_files.write_those_named_in(code)
    if language == "r":
        return _printed_by_r(code)
    terminal = io.StringIO()
    with (
        contextlib.redirect_stdout(terminal),
        contextlib.redirect_stderr(terminal),
        pd.option_context("display.width", WIDTH, "display.max_columns", 20),
        warnings.catch_warnings(),
        _cards_for(code),
    ):
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = lambda message, kind, *_: print(f"{kind.__name__}: {message}")
        if language == "python":
            exec(compile(code, "<example>", "exec"), namespace)
        else:
            for command in re.findall(r"^shrinkda (.*)", code.replace("\\\n", ""), re.MULTILINE):
                assert main(shlex.split(command, comments=True)) == 0, terminal.getvalue()
    # A progress bar wipes its line when it ends.
    lines = (line.rpartition("\r")[2].rstrip() for line in terminal.getvalue().split("\n"))
    wrapped = (textwrap.fill(line, WIDTH) for line in lines)
    return "\n".join(wrapped).strip("\n") + "\n"


def _printed_by_r(code):
    if not (program := shutil.which(os.environ.get("RSCRIPT", "Rscript"))):
        return None
    if subprocess.run([program, "-e", "library(jsonlite)"], capture_output=True).returncode:
        return None
    return subprocess.check_output([program, "-"], input=code, text=True)


@contextlib.contextmanager
def _cards_for(code):
    """Examples for a GPU run on the stand-ins, unless the machine has CuPy."""
    with contextlib.ExitStack() as stack:
        if re.search("cuda|cupy", code) and not find_spec("cupy"):
            stack.enter_context(
                standins.torch_cards() if "torch" in code else standins.cupy_cards()
            )
        yield


def run_notebook(path):
    """The notebook with fresh outputs, from this interpreter and this copy of the package."""
    import nbclient
    import nbformat

    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ):
        kernel = Path(folder, "kernels", "this-python")
        kernel.mkdir(parents=True)
        argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        argv.append("--InlineBackend.rc={'figure.dpi': 70}")  # This keeps the files small.
        spec = {"argv": argv, "display_name": "This Python", "language": "python"}
        (kernel / "kernel.json").write_text(json.dumps(spec))
        os.environ.update(JUPYTER_PATH=folder, JUPYTER_RUNTIME_DIR=folder, IPYTHONDIR=folder)
        os.environ["PYTHONPATH"] = str(Path(shrinkda.__file__).parents[1])
        os.environ.pop("MPLBACKEND", None)
        done = nbclient.execute(
            nbformat.from_dict(notebook),
            cwd=folder,
            kernel_name=kernel.name,
            timeout=600,
            record_timing=False,
            coalesce_streams=True,
        )
    done.metadata = notebook.metadata
    for cell in done.cells:
        if "outputs" in cell:  # Standard error holds progress bars and this machine's paths.
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return done


def agree(shown, printed):
    """Whether two outputs differ only in spacing, and by rounding in a number's last digit."""
    ours, theirs = (NUMBER.split(text) for text in (shown, printed))
    if [words.split() for words in ours[::2]] != [words.split() for words in theirs[::2]]:
        return False
    return all(
        abs(float(a) - float(b)) < 1.5 * 10 ** -len(a.partition(".")[2])
        for a, b in zip(ours[1::2], theirs[1::2], strict=True)
    )


if __name__ == "__main__":
    import nbformat

    os.environ["MPLBACKEND"] = "Agg"
    for path in [Path(name).resolve() for name in sys.argv[1:]] or [*PAGES, *NOTEBOOKS]:
        print(path.relative_to(ROOT))
        if path.suffix == ".md":
            path.write_text(run_page(path, save_pictures=True), "utf-8")
        elif path.stem not in WITHOUT_OUTPUTS:
            nbformat.write(run_notebook(path), path)
