"""Formats other than plain tables, and real files."""

import csv
import datetime

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from shrinkda.files import read, read_grouped

FRAME = pd.DataFrame([[1.5, 0], [0, np.nan], [1 / 3, 4]], ["007", "NA", "c"], ["foo", "bar"])
LABELS = {"007": "u", "NA": "v", "c": "u"}
GCT = "#1.2\n2\t3\nName\tDescription\t007\tNA\tc\nfoo\t7157\t1\t2\t3\nbar\t672\t4\t\t6\n"


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    with open(name, "w", encoding="utf-8") as file:
        file.write(text)
    return name


def test_feature_counts():
    counts = write(
        "counts.txt",
        '# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "genes.gtf"\n'
        "Geneid\tChr\tStart\tEnd\tStrand\tLength\tbam/a.bam\tbam/b.bam\n"
        "foo\t1\t11\t90\t+\t80\t5\t0\nbar\tX;X\t1;70\t9;99\t-;-\t39\t7\t8\n",
    )
    X, y = read(counts, write("s.csv", "sample,k\nb,u\na,v\n"))
    assert X.to_dict("list") == {"foo": [5, 0], "bar": [7, 8]}
    assert y.to_dict() == {"bam/a.bam": "v", "bam/b.bam": "u"}


@pytest.mark.parametrize("labels", ["0 1 0", "1 2 1", "u v u", "x y x"])
def test_gct_with_cls(labels):
    X, y = read(write("m.gct", GCT), write("m.cls", f"3 2 1\n# u v\n{labels}\n"))
    np.testing.assert_array_equal(X[["foo", "bar"]], [[1, 4], [2, np.nan], [3, 6]])
    assert y.to_dict() == LABELS


def test_gct_1_3():
    text = "#1.3\n1\t2\t1\t2\nid\tgc\ta\tb\ndose\t-666\t1\t10\nhours\t-666\t6\t6\nfoo\t0.4\t7\t8\n"
    X, y = read(write("m.gct", text), label="dose")
    assert X.to_dict() == {"foo": {"a": 7, "b": 8}}
    assert list(y) == ["1", "10"]


@pytest.mark.parametrize(
    ("gct", "cls", "message"),
    [
        (GCT.replace("2\t3\nName", "5\t3\nName"), "3 2 1\n# u v\n0 1 0", "announces 5 genes"),
        (GCT, "2 2 1\n# u v\n0 1", "3 samples, the CLS file 2"),
        (GCT, "3 2 1\n# u v\n0 1", "announces 3 samples"),
        (GCT, "3 2 1\n# u v\n1 0 1", "programs disagree"),
        (GCT, "#numeric\n#age\n1 2 3", "three lines"),
    ],
)
def test_gct_and_cls_faults(gct, cls, message):
    with pytest.raises(ValueError, match=message):
        read(write("m.gct", gct), write("m.cls", cls))


def test_series_matrix_with_shifted_characteristics():
    text = (
        '!Series_title\t"A study"\n\n!Sample_title\t"one"\t"two"\n'
        '!Sample_characteristics_ch1\t"age: 4"\t"state: ill: very"\n'
        '!Sample_characteristics_ch1\t"state: n/a"\t""\n'
        '!series_matrix_table_begin\n"ID_REF"\t"GSM1"\t"GSM2"\n1\t0.5\tnull\n2\t3\t4\n'
    )
    path = write("GSE1_series_matrix.txt", text + "!series_matrix_table_end\n")
    X, y, titles = read_grouped(path, label="state", groups="title")
    np.testing.assert_array_equal(X[["1", "2"]], [[0.5, 3], [np.nan, 4]])
    assert y.to_dict() == {"GSM1": "n/a", "GSM2": "ill: very"}
    assert list(titles) == ["one", "two"]
    assert read(path, label="age")[1].to_dict() == {"GSM1": "4"}
    with pytest.raises(ValueError, match="cut short"):
        read(write("cut.txt", text))


def test_workbook_with_matrix_and_sheet():
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"Notes": ["See the next sheets"]}).to_excel(book, sheet_name="notes")
        FRAME.T.to_excel(book, sheet_name="raw", startrow=2, startcol=1)
        pd.Series(LABELS, name="k")[::-1].to_excel(book, sheet_name="samples")
    X, y = read("book.xlsx", "book.xlsx", label="k")
    pd.testing.assert_frame_equal(X, FRAME, rtol=1e-15)
    assert y.to_dict() == LABELS

    with pd.ExcelWriter("book.xlsx", mode="a") as book:
        dated = (FRAME * 2).rename(columns={"foo": datetime.datetime(2024, 3, 1)})
        dated.T.to_excel(book, sheet_name="doubled")
    with pytest.raises(ValueError, match="several worksheets: 'raw', 'doubled'"):
        read("book.xlsx")
    X, _ = read("book.xlsx", sheet="doubled", genes="rows")
    assert X.iloc[0].to_dict() == {"2024-03-01 00:00:00": 3, "bar": 0}


@pytest.mark.parametrize("name", ["m.xlsx", "m.parquet", "m.h5ad", "m.csv.gz", "m.xls"])
def test_damaged_files(name):
    pytest.importorskip("anndata")
    pytest.importorskip("openpyxl")
    with pytest.raises(ValueError, match=f"^{name}: "):
        read(write(name, "not that kind of file"))
    with pytest.raises(FileNotFoundError):
        read("absent.csv")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_parquet(dtype):
    frame = FRAME.astype(dtype)
    frame.assign(k=[1.0, 2.0, np.nan]).to_parquet("a.parquet")
    X, y = read("a.parquet", label="k")
    pd.testing.assert_frame_equal(X, frame[:2])
    assert list(y) == ["1", "2"]
    frame.T.rename_axis("gene").reset_index().to_parquet("b.parquet")
    pd.testing.assert_frame_equal(read("b.parquet")[0], frame)


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_h5ad(container):
    anndata = pytest.importorskip("anndata")
    with pd.option_context("future.infer_string", False):  # older anndata writes only objects
        obs = pd.DataFrame({"k": pd.Categorical(["u", None, "v"])}, list(FRAME.index))
        var = pd.DataFrame(index=list(FRAME))
        anndata.AnnData(container(FRAME.to_numpy(np.float32)), obs, var).write_h5ad("m.h5ad")
    X, y = read("m.h5ad", label="k")
    assert y.to_dict() == {"007": "u", "c": "v"}
    if container is not np.array:
        assert list(X.dtypes) == [pd.SparseDtype(np.float32, 0)] * 2
        assert X.sparse.density == 0.75
        X = X.sparse.to_dense()
    pd.testing.assert_frame_equal(X, FRAME.iloc[[0, 2]].astype(np.float32))


PAM50 = {"Basal": 57, "Her2": 35, "LumA": 23, "LumB": 12, "Normal": 12}
REAL = [  # file, sheet, label, shape, missing values, first value, class sizes
    ("pam50_train.txt", None, "subtype", (232, 50), 307, -1.151, PAM50.values()),
    (
        "allium_methylation.csv",
        "allium_samples.csv",
        "Subtype_updated",
        (227, 379),
        104,
        0.0989,
        [94, 73, 52, 6, 2],
    ),
    ("GSE285754_series_matrix.txt", None, "ev treatment", (18, 757), 0, None, [10, 8]),
    ("cervical_counts.txt", None, None, (58, 714), 0, 865, None),
    ("cervical_write_table.tsv", None, None, (58, 20), 0, 865, None),
]


@pytest.mark.parametrize(("name", "sheet", "label", "shape", "missing", "first", "sizes"), REAL)
def test_real_files(data_dir, name, sheet, label, shape, missing, first, sizes):
    path, sheet = data_dir / "files" / name, sheet and data_dir / "files" / sheet
    whole, _ = read(path)
    assert whole.shape == shape
    assert whole.isna().to_numpy().sum() == missing
    assert first in (None, whole.iloc[0, 0])
    X, y = read(path, sheet, label=label)
    if label:
        assert list(y.value_counts()) == list(sizes)
        pd.testing.assert_frame_equal(X, whole.loc[y.index])

    # The same table from a European spreadsheet.
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file, delimiter="," if path.suffix == ".csv" else "\t"))
    with open("saved.csv", "w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerows([["Table 1, all samples"], []])
        for row in rows:
            numeric = (c.lstrip("-").replace(".", "", 1).isdigit() for c in row)
            cells = [c.replace(".", ",") if n else c for c, n in zip(row, numeric, strict=True)]
            writer.writerows([cells, []])
    pd.testing.assert_frame_equal(read("saved.csv", sheet, label=label)[0], X, check_exact=True)
