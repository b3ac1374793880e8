"""Round trips, damaged files and limits: the only outcomes are the right table or a ValueError."""

import csv
import gzip
import io
import subprocess
import sys
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from test_read_outputs import ONE_SAMPLE, SHEET, TABLES

from shrinkda.files import read

NAMES = ["007", "NA", "1-a", "x y", "é", "a,b", 'q"r', "7", "s;t", "Zed", "p.1", "w_2"]


def random_table(rng):
    n, p = rng.integers(2, 7, 2)
    values = rng.normal(size=(n, p)).round(4) if rng.random() < 0.5 else rng.poisson(50.0, (n, p))
    values = np.where(rng.random((n, p)) < 0.1, np.nan, values)
    values[0, 0] = values[-1, -1] = 0.25
    genes = [f"G{name}" for name in rng.permutation(NAMES)[:p]]
    return pd.DataFrame(values, rng.permutation(NAMES)[:n].tolist(), genes)


def saved(path, rows, rng):
    sep = rng.choice([",", "\t", ";"])
    with path.open("w", newline="", encoding="utf-8") as file:
        quoting = int(rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
        writer = csv.writer(file, delimiter=sep, quoting=quoting)
        writer.writerows([["Results of the study"], []] if rng.random() < 0.3 else [])
        writer.writerows([["NA" if cell != cell else cell for cell in row] for row in rows])
    return path


@pytest.mark.parametrize("seed", range(45))
def test_any_layout_reads_back(tmp_path, seed):
    rng = np.random.default_rng(seed)
    X = random_table(rng)
    frame = [
        X.rename_axis("sample_id").reset_index(),
        X.T.rename_axis("gene").reset_index(),
        X.rename_axis("sample_id").reset_index().melt("sample_id", var_name="gene"),
    ][seed % 3]
    if rng.random() < 0.5:
        frame.insert(0, "", rng.permutation(900)[: len(frame)])
    if rng.random() < 0.5:
        frame["description"] = "some words"
    path = saved(tmp_path / "m.txt", [frame.columns, *frame.to_numpy(object)], rng)
    pd.testing.assert_frame_equal(read(path)[0], X)
    pd.testing.assert_frame_equal(read(path, known_genes=X.columns[:1].str.lower())[0], X)

    # A sheet picks its samples, in any order and in R's spelling.
    chosen = X.index[[0, -1]]
    ids = chosen.str.replace(r"[- ,;]", ".", regex=True).str.replace(r"^(\d)", r"X\1", regex=True)
    if not {"7", "007"} <= set(X.index):
        found, y = read(path, pd.DataFrame({"id": ids, "kind": ["u", "v"]})[::-1])
        pd.testing.assert_frame_equal(found, X.loc[chosen])
        assert list(y) == ["u", "v"]


def damaged(text, rng):
    pieces = [
        "|",
        "\n",
        '"',
        "#",
        ",",
        " ",
        "",
        "\0",
        "\x1e",
        "\x1f",
        "\r",
        "-",
        "9",
        "²",
        ":",
        "[",
    ]
    for _ in range(rng.integers(1, 4)):
        lines, at = text.split("\n"), rng.integers(len(text) + 1)
        i = rng.integers(len(lines))
        text = [
            text[:at] + pieces[rng.integers(len(pieces))] + text[at + rng.integers(3) :],
            text[:at],
            "\n".join(lines[:i] + lines[i + 1 :]),
            "\n".join(lines[: i + 1] + lines[i:]),
        ][rng.choice(4, p=[0.7, 0.1, 0.1, 0.1])]
    return text.replace("|", "\t")


SEEDS = [
    *TABLES.values(),
    *(a + row.format(g="ESR1", v=1) + "\n" + b for _, a, row, b, _ in ONE_SAMPLE.values()),
    "||ana|bix|cor\n||1|1|2\nESR1|70|11|21|31\nKRT5|80|12|22|32\n",
]


@pytest.mark.parametrize("seed", range(len(SEEDS)))
def test_damage_gives_a_table_or_a_value_error(tmp_path, seed, n_trials=5):
    rng = np.random.default_rng(seed)
    path, good = tmp_path / "m.txt", tmp_path / "good.txt"
    good.write_text(TABLES["edgeR"].replace("|", "\t"))
    for _ in range(n_trials):
        path.write_text(damaged(SEEDS[seed], rng), encoding="utf-8")
        name, text = [("s.txt", "id|k\nana|u\nbix|v\n"), ("s.cls", "3 2 1\n# u v\n0 1 1\n")][
            seed % 2
        ]
        (tmp_path / name).write_text(damaged(text, rng), encoding="utf-8")
        for files in ([path], [path, SHEET], [good, tmp_path / name]):
            with suppress(ValueError):
                X, y = read(*files, verbose=False)
                assert X.size and X.index.is_unique and not np.isinf(X.to_numpy()).any()
                assert y is None or y.index.equals(X.index)


@pytest.mark.parametrize("seed", range(20))
def test_a_stray_mark_never_moves_a_value(tmp_path, seed):
    """Each value is distinct, so one that lands under other names shows."""
    rng = np.random.default_rng(seed)
    X = (
        pd.DataFrame(np.arange(100, 120).reshape(4, 5) + 0.25)
        .add_prefix("g")
        .add_prefix("s", axis=0)
    )
    text = (X.T.rename_axis("gene") if seed % 2 else X.rename_axis("id")).to_csv()
    for _ in range(10):
        at = rng.choice([k for k, mark in enumerate(text) if mark in ",\n"])
        mark = rng.choice(['"', ",", "\n", " "])
        (tmp_path / "m.csv").write_text(text[: at + 1] + mark + text[at + 1 :])
        try:
            found, _ = read(tmp_path / "m.csv", verbose=False)
        except ValueError:
            continue
        pd.testing.assert_frame_equal(found, X)


# The child may take 300 MB more than it holds once it has read a small file.
CAPPED = """
import resource, sys, psutil, openpyxl, python_calamine, pyarrow
from shrinkda import read
pyarrow.set_cpu_count(1)
read(sys.argv[1], verbose=False)
resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + 300 * 2**20, -1))
for path in sys.argv[1:]:
    try:
        print(read(path, verbose=False)[0].shape)
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_memory_follows_the_values(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    pytest.importorskip("python_calamine")
    small = b"gene,a,b\nESR1,1,2\n"
    (tmp_path / "0.csv").write_bytes(small)
    (tmp_path / "1.csv").write_bytes(small + b",,\n" * 10**6)
    (tmp_path / "2.csv.gz").write_bytes(gzip.compress(small + b"\n" * 10**8))
    (tmp_path / "3.csv.gz").write_bytes(gzip.compress(b"a" * 10**8))
    book = openpyxl.Workbook()
    for row in csv.reader(io.StringIO(small.decode())):
        book.active.append(row)
    book.active["XFD1"].number_format = book.active["A1048576"].number_format = "0.00"
    book.save(tmp_path / "4.xlsx")
    cell = '<t:table-cell o:value-type="float" o:value="1" t:number-columns-repeated="1000"/>'
    with zipfile.ZipFile(tmp_path / "5.ods", "w") as archive:
        archive.writestr(
            "content.xml",
            '<a xmlns:t="urn:oasis:names:tc:opendocument:xmlns:table:1.0" xmlns:o="o"><t:table>'
            f'<t:table-row t:number-rows-repeated="90000">{cell}</t:table-row></t:table></a>',
        )
    command = [sys.executable, "-c", CAPPED, *sorted(tmp_path.iterdir())]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    right = ["(2, 1)", "(2, 1)", "empty cells", "times its size", "(2, 1)", "empty cells"]
    assert all(part in line for part, line in zip(right, lines, strict=True)), lines
