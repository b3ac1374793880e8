"""Delimited text: dialects, layouts, labels and faults."""

import bz2
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest

from shrinkda.files import read, read_grouped

CLEAN = "gene,007,NA,p3\nclass,a,b,a\nfoo,1.5,-2,0.25\nbar,4,,6e2\n"
VALUES = [[1.5, 4], [-2, np.nan], [0.25, 600]]


@pytest.fixture
def write(tmp_path):
    def write(text, name="matrix.csv"):
        path = tmp_path / name
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return write


def check(X, samples, genes, values):
    assert list(X.index) == samples
    assert list(X.columns) == genes
    np.testing.assert_array_equal(X.to_numpy(), np.array(values, float), strict=True)


def quoted(text):
    return "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines())


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": quoted(CLEAN).replace(".", ","),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Cohort 2, normalised\n\n" + CLEAN,
    "padded title": "Cohort 2,,,\nExported,2024-01-31,,\n,,,\n" + CLEAN,
    "title with commas": "a, b, c, d\n" + CLEAN.replace(",", ";").replace(".", ","),
    "comments": "# a,b,c,d\n" + CLEAN.replace("bar", "# note\nbar") + "# end\n",
    "commented header": "#" + CLEAN,
    "spaces": CLEAN.replace(",", " , "),
    "quotes after spaces": quoted(CLEAN).replace(",", ", "),
    "last separator": CLEAN.replace("\n", ",\n"),
    "last separator below the header": CLEAN.replace("\n", ",\n").replace("p3,", "p3"),
    "write.table": '"007" "NA" "p3"\n"class" "a" "b" "a"\n"foo" 1.5 -2 0.25\n"bar" 4 NA 600\n',
    "write.table, commas": "007 NA p3\nclass a b a\nfoo 1,5 -2,0 0,25\nbar 4,0 NA 600,0\n",
    "write.table, padded": CLEAN.replace("gene,007,NA,p3", "007,NA,p3,"),
    "row numbers": ",gene,007,NA,p3\n0,class,a,b,a\n1,foo,1.5,-2,0.25\n2,bar,4,,600\n",
    "row numbers, saved twice": (
        "Unnamed: 0,gene,007,NA,p3\n0,class,a,b,a\n1,foo,1.5,-2,0.25\n2,bar,4,,600\n"
    ),
    "names last": "007,NA,p3,\na,b,a,class\n1.5,-2,0.25,foo\n4,,600,bar\n",
    "label last": "gene,007,NA,p3\nfoo,1.5,-2,0.25\nbar,4,n/a,600\nclass,a,b,a\n",
    "label above the header": "class,a,b,a\ngene,007,NA,p3\nfoo,1.5,-2,0.25\nbar,4,NaN,600\n",
    "total": CLEAN + "Total,5.5,-2,600.25\n",
    "annotation": (
        'gene,entrez_id,note,chr,007,NA,p3\nclass,,,,a,b,a\nfoo,7157,"x, ""y""\nz",1,1.5,-2,.25\n'
        "bar,672,---,2,4,#N/A,+600\n"
    ),
    "samples in rows": "who,foo,bar,class\n007,1.5,4,a\nNA,-2,,b\np3,0.25,600,a\n",
    "label first": "class,id,foo,bar\na,007,1.5,4\nb,NA,-2,,\na,p3,0.25,600\n",
    "covariates": "id,age,site,foo,bar,class\n007,51,x,1.5,4,a\nNA,62,y,-2,,b\np3,7,x,0.25,600,a\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_read_alike(write, form):
    path = write(FORMS[form])
    X, y = read(path, label="class")
    check(X, ["007", "NA", "p3"], ["foo", "bar"], VALUES)
    assert y.to_dict() == {"007": "a", "NA": "b", "p3": "a"}
    new, none = read(path, known_genes=["bar", "foo"])
    pd.testing.assert_frame_equal(new, X)
    assert none is None


@pytest.mark.parametrize(("module", "suffix"), [(gzip, "gz"), (bz2, "bz2"), (lzma, "XZ")])
def test_compressed(write, module, suffix):
    data = module.compress(CLEAN.encode())
    check(read(write(data, f"m.csv.{suffix}"))[0], ["007", "NA", "p3"], ["foo", "bar"], VALUES)
    with pytest.raises(ValueError, match="cut short"):
        read(write(data[:-12], f"m.csv.{suffix}"))


def test_encoding(write):
    path = write(CLEAN.replace("p3", "pé").encode("cp1252"))
    with pytest.raises(ValueError, match="Save it as UTF-8"):
        read(path)
    assert read(path, encoding="cp1252")[0].index[2] == "pé"


@pytest.mark.parametrize(
    "text",
    [
        "gene,Ann\nfoo,1.5\nbar,2\n",
        "Results\n\n,Ann\nsubtype,LumA\nfoo,1.5\nbar,2\n",
        "Exported,today\nRun,A7\n\ngene,Ann\nfoo,1.5\nbar,2\n",
        "Ann\nfoo\t1.5\nbar\t2\n",
        "Results\nAnn\nfoo\t1.5\nbar\t2\n",
        "gene;Ann\nfoo;1,5\nbar;2\n",
        "ensembl,symbol,Ann\nENSG01,foo,1.5\nENSG02,bar,2\n",
        "# a\n# b\n# c\n,foo,bar\nAnn,1.5,2\n",
        "foo,bar,class,patient\n1.5,2,1,Ann\n",
    ],
)
def test_one_patient(write, text):
    check(read(write(text), known_genes=["foo", "bar"])[0], ["Ann"], ["foo", "bar"], [[1.5, 2]])


@pytest.mark.parametrize(
    "text", ["foo,bar,kind\n1.5,2,a\n3,4,b\n5,6,c\n", "kind,foo,bar\na,1.5,2\nb,3,4\nc,5,6\n"]
)
def test_without_ids_the_first_gene_stays_a_gene(write, text):
    X, y = read(write(text), label="kind")
    check(X, ["1", "2", "3"], ["foo", "bar"], [[1.5, 2], [3, 4], [5, 6]])
    assert list(y) == ["a", "b", "c"]


def test_numeric_names(write):
    X, y = read(write("id,7157,672,y\n001,5,6,1\n1,7,8,02\n"), label="y")
    check(X, ["001", "1"], ["7157", "672"], [[5, 6], [7, 8]])
    assert list(y) == ["1", "02"]


@pytest.mark.parametrize(
    ("text", "genes"),
    [
        ("x,a,b\nENSG00000141510,1,2\nENSG00000012048,3,4\n", "rows"),
        ("ID_REF,cg00000029,cg00000108\na,1,2\nb,3,4\n", "columns"),
        ("x,GSM1,GSM2\na,1,2\nb,3,4\n", "rows"),
        ("Gene Symbol,a,b\nc,1,2\nd,3,4\n", "rows"),
        ("patient_id,a,b\nc,1,2\nd,3,4\n", "columns"),
        ("x,a,b,class\nc,1,2,u\nd,3,4,u\n", "columns"),
        ("x,a,b\n" + "".join(f"r{i},1,2\n" for i in range(1000)), "rows"),
    ],
    ids=range(7),
)
def test_orientation(write, text, genes):
    X, _ = read(write(text))
    assert X.iloc[0, 1] == {"rows": 1 if X.shape[1] > 2 else 3, "columns": 2}[genes]
    pd.testing.assert_frame_equal(X, read(write(text), genes=genes)[0])


def test_ambiguous_orientation_asks(write):
    path = write(",a,b\nc,1,2\nd,3,4\n")
    with pytest.raises(ValueError, match="Set genes to 'rows' or 'columns'"):
        read(path)
    check(read(path, genes="rows")[0], ["a", "b"], ["c", "d"], [[1, 3], [2, 4]])
    check(read(path, genes="columns")[0], ["c", "d"], ["a", "b"], [[1, 2], [3, 4]])
    assert list(read(path, write("id,k\nc,u\nd,v\n", "s.csv"))[0].index) == ["c", "d"]


def test_gene_names_stay_as_written(write, capsys):
    X, _ = read(write("sample,A,A,NA,1-Mar,w\ns1,1,2,3,4,5\n"), ignore=["w"])
    check(X, ["s1"], ["A", "A", "NA", "1-Mar"], [[1, 2, 3, 4]])
    said = capsys.readouterr().err
    assert "Repeated gene names: 'A'" in said
    assert "dates of gene names: '1-Mar'" in said


@pytest.mark.parametrize(
    ("cells", "decimal", "values"),
    [
        ("1,234.5;7", None, [1234.5, 7]),
        ("1.234,5;7", None, [1234.5, 7]),
        ("1\u00a0234,5;7", None, [1234.5, 7]),
        ("1,234,567;1,000", None, [1234567, 1000]),
        ("1,234;2,500", None, [1.234, 2.5]),
        ("0,234;7", None, [0.234, 7]),
        ("1,234;7", ".", [1234, 7]),
        ("1,234;7", ",", [1.234, 7]),
    ],
)
def test_notation(write, cells, decimal, values):
    X, _ = read(write(f"sample;a;b\ns1;{cells}\n"), decimal=decimal)
    assert list(X.iloc[0]) == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("gene,s1,s2\n", "no rows below the header"),
        ("a\nb\n", "one column"),
        ("gene,s1,s2\na,x,y\n", "no rows and columns of numbers"),
        ("gene,s1,s2\na,1,2\nb,3,<LOD\n", "row 'b', column 's2' holds '<LOD'"),
        ("gene,s1\na,1\nb,#DIV/0!\nc,2\n", "row 'b', column 's1' holds '#DIV/0!'"),
        ("gene,s1,s2\na,1,2\nb,-Inf,4\n", "holds '-Inf'"),
        ("gene,s1,s2\na,1,2\nb,1e999,4\n", "holds '1e999'"),
        ("gene,s1,s2\na,1,2\nb,1.2.3,4\n", "holds '1.2.3'"),
        ("gene;s1;s2\na;1.5;2.5\nb;1,234;4\n", "holds '1,234'"),
        ("gene;s1;s2\na;1.234;2\nb;3;4\n", "'1.234' could mark decimals or thousands"),
        ('gene,s1,s2\na,"1,234",2\nb,3,4\n', "'1,234' could mark decimals or thousands"),
        ("gene,s1,s2\na,1,2\nb,3,4\nc,5", r"row 4 \('c'\) has 2 fields"),
        ("gene,s1,s2\na,1,2\nb,3,4,5\nc,5,6\n", r"row 3 \('b'\) has 4 fields"),
        ("gene,s1,s2\na,1,2\nb,3,4,5\n", r"has \d fields"),
        ("gene,s1,s2,s3,s4\na,1,2,3\nb,3,4,5\n", r"row 2 \('a'\) has 4 fields"),
        ('gene,s1,s2\n"a,1,2\nb,3,4\n', "quote"),
        ("gene,s1,s1\na,1,2\n", "sample IDs repeat: 's1'"),
        ("gene,s1,,s3\na,1,2,3\n", "sample 2 has values but no ID"),
        ("TP53,1.5,2\nEGFR,3,4\n", "looks like data"),
        ("foo,bar,class\n9,2,a\n5,4,a\n7,1,a\n", "could hold IDs or measurements"),
    ],
)
def test_faults_are_named(write, text, message):
    with pytest.raises(ValueError, match=f"^matrix.csv: .*{message}"):
        read(write(text))


def test_a_known_gene_is_never_taken_for_annotation(write):
    assert list(read(write("id,AGE,b\ns1,1,2\n"), known_genes=["AGE"])[0]) == ["AGE", "b"]
    with pytest.raises(ValueError, match="row 'b', column 's1' holds 'Undetermined'"):
        read(write("gene,s1\na,1\nb,Undetermined\n"), known_genes=["a", "b"])


MATRIX = ",007,7,NA,d,e\nfoo,1,2,3,4,5\nbar,6,7,8,9,10\n"


def test_sheet_is_joined_by_id(write, capsys):
    sheet = "Our samples\n\nrow;Kind;code\n1;n/a;NA\n2; None ;7\n3;NA;d\n4;x;007\n5;x;gone\n"
    X, y = read(write(MATRIX), write(sheet, "s.csv"), label="kind")
    check(X, ["007", "7", "NA"], ["foo", "bar"], [[1, 6], [2, 7], [3, 8]])
    assert y.to_dict() == {"007": "x", "7": "None", "NA": "n/a"}
    said = capsys.readouterr().err
    assert "4 samples x 2 genes (genes in rows, by the sample sheet)" in said
    assert "Not in the sample sheet: 'e'" in said
    assert "Left out 1 as unlabelled: 'd'" in said
    assert "Only in the sample sheet: 'gone'" in said


def test_sheet_as_a_frame_and_silence(write, capsys):
    sheet = pd.DataFrame({"k": [1, np.nan, 2]}, index=["e", "d", "7"])
    assert read(write(MATRIX), sheet, verbose=False)[1].to_dict() == {"7": "2", "e": "1"}
    assert capsys.readouterr() == ("", "")


def test_row_numbers_in_a_sheet_are_not_its_ids(write):
    _, y = read(write("gene,1,2\nfoo,5,6\n"), write(",code,k\n1,2,b\n2,1,a\n", "s.csv"), label="k")
    assert y.to_dict() == {"1": "a", "2": "b"}


@pytest.mark.parametrize(
    ("sheet", "label", "message"),
    [
        ("id,k\nd,a\ne,b\n", "kind", "no row or column 'kind' .* there are 'id', 'k'"),
        ("id,k,m\nd,a,a\ne,b,b\n", None, "set label to one of the sample sheet's 'k', 'm'"),
        ("id,k\nx,a\ny,b\n", "k", "no column of the sample sheet holds"),
        ("id,k\nd,a\n07,b\n", "k", "has the sample '007' where the sample sheet has '07'"),
        ("d,a\ne,b\n", None, "the sample sheet has no header"),
        ("id,k\nd,a\ne,b\nd,b\n", "k", "gives 'd' more than one 'k'"),
        ("id,k,k\nd,a,b\ne,b,a\n", "k", "'k' is ambiguous.*'k:1' .* or 'k:2'"),
        ("id,k\nd,\ne,NA\n", "k", "no sample has a value"),
        ("a,b\n1,2\n2,1\n", "b", "no column of the sample sheet holds"),
    ],
)
def test_sheet_faults(write, sheet, label, message):
    with pytest.raises(ValueError, match=message):
        read(write(MATRIX), write(sheet, "s.csv"), label=label, genes="rows")


def test_groups(write):
    text = "id,k,mouse,foo\ns1,a,4,1.5\ns2,,,2\ns3,b,4,3\n"
    X, y, groups = read_grouped(write(text), label="k", groups="mouse")
    check(X, ["s1", "s3"], ["foo"], [[1.5], [3]])
    assert (y.to_dict(), groups.to_dict()) == ({"s1": "a", "s3": "b"}, {"s1": "4", "s3": "4"})
    with pytest.raises(ValueError, match="'mouse' is missing for 's2'"):
        read_grouped(write(text), groups="mouse")


def test_a_table_of_many_chunks(write):
    values = np.random.default_rng(0).normal(size=(3, 100_000))
    values[2, -1] = np.nan
    genes = [f"a, {j}" for j in range(values.shape[1])]
    rows = [["sample", *(f'"{gene}"' for gene in genes)]]
    rows += [[f"s{i}", *map(repr, row)] for i, row in enumerate(values.tolist())]
    check(read(write("\n".join(map(",".join, rows))))[0], ["s0", "s1", "s2"], genes, values)
