"""What pipelines write: known outputs, folders of one-sample files, long tables and containers."""

import gzip
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from shrinkda.files import read, read_annotated

SAMPLES, GENES = ["ana", "bix", "cor"], ["ESR1", "KRT5"]
VALUES = np.array([[11.0, 12], [21, 22], [31, 32]])
SHEET = pd.DataFrame({"sample": ["cor", "ana", "bix"], "kind": ["v", "u", "u"]})
DATA = Path(__file__).parent / "data"


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text.replace("|", "\t"), encoding="utf-8")
    return name


def check(X, samples=SAMPLES, genes=GENES, values=VALUES):
    assert (list(X.index), list(X.columns)) == (samples, genes)
    np.testing.assert_array_equal(X.to_numpy(float), values)


def table(header, row, before="", after=""):
    """A table in which {s} stands for the samples, {g} for a gene and {v} for its values."""
    rows = [
        row.format(g=gene, v="|".join(f"{v:.0f}" for v in values), V=values.astype(int))
        for gene, values in zip(GENES, VALUES.T, strict=True)
    ]
    return before + "\n".join([header.format(s="|".join(SAMPLES)), *rows]) + "\n" + after


TABLES = {
    "row numbers": table('""|gene|{s}', "{V[0]}|{g}|{v}"),
    "row numbers, short header": table("ORF|{s}", "{V[0]}|{g}|{v}"),
    "two columns without headings": table(
        "||{s}", "{g}|x{V[0]}|{v}", after="__no_feature||1|2|3\n"
    ),
    "description without its heading": table("What|Which|{s}", "kinase {V[0]}|{g}|{v}"),
    "accessions": table("Accession|{s}", "{g}|{v}"),
    "Firehose": table("Hybridization REF|{s}\ngene_id|count|count|count", "{g}|{v}"),
    "description first": table("Gene Description|Probe|{s}", "kinase {V[0]}|{g}|{v}"),
    "title below the header": table("gene|{s}\nNormalised counts|||", "{g}|{v}"),
    "short title below the header": table("{s}\nUntitled", "{g}|{v}"),
    "optional last field": table("gene|{s}|note", "{g}|{v}", after="Total|1|2|3|checked\n"),
    "controls": table("gene|{s}", "{g}|{v}", after="AFFX-BioB-5_at|1|2|3\nERCC-00002|1|2|3\n"),
    "DESeq2": table(
        '""|baseMean|log2FoldChange|lfcSE|stat|pvalue|padj|{s}', "{g}|1|2|3|4|5|NA|{v}"
    ),
    "edgeR": table("{s}|logFC|logCPM|LR|PValue|FDR", "{g}|{v}|1|2|3|4|5"),
    "limma": table("ID|logFC|AveExpr|t|P.Value|adj.P.Val|B|{s}", "{g}|1|2|3|4|5|6|{v}"),
    "cBioPortal": table("Hugo_Symbol|Entrez_Gene_Id|{s}", "{g}|{V[0]}|{v}", after="|9|1|2|3\n"),
    "GenomeStudio": table(
        "Index|TargetID|" + "|".join(f"{s}.AVG_Beta|{s}.Detection Pval" for s in SAMPLES) + "|CHR",
        "1|{g}|{V[0]}|0|{V[1]}|0|{V[2]}|0|X",
        "[Header]\nGSGX Version|1.9.0\n[Sample Methylation Profile]\n",
        "[Control Probe Profile]\nTargetID|ProbeID\nNEGATIVE|1\n",
    ),
    "BeadStudio": table(
        "TargetID|" + "|".join(f"AVG_Signal-{s}|BEAD_STDEV-{s}" for s in SAMPLES),
        "{g}|{V[0]}|0|{V[1]}|0|{V[2]}|0",
    ),
    "detection columns": table(
        "ID_REF|" + "|".join(f"{s}|Detection Pval" for s in SAMPLES),
        "{g}|{V[0]}|0|{V[1]}|0|{V[2]}|0",
    ),
    "MaxQuant": table(
        "Protein IDs|Peptide counts (all)|Intensity ana|"
        + "|".join(f"LFQ intensity {s}" for s in SAMPLES)
        + "|Only identified by site",
        "{g}|7;2|5|{v}|",
        after="P1|4|5|1|2|3|+\n",
    ),
    "nSolver": table(
        "Probe Name|Accession #|Class Name|% Samples above Threshold|Avg Count|%CV|{s}",
        "{g}|NM_1.{V[0]}|Housekeeping|100|5|3|{v}",
        after="LIG_A|x|Ligation|1|2|3|4|5|6\n",
    ),
    "nSolver with lanes": table(
        "Code Class|Name|Accession|||",
        "Endogenous|{g}|NM_1|{v}",
        "File name|||ana|bix|cor\nLane ID|||1|2|3\nFOV Count|||280|280|280\n",
    ),
    "GCT with stray quotes": table(
        "Name|Description|{s}", '{g}|"5 prime|{v}', before="#1.2\n2|3\n"
    ),
    "GEO with stray quotes": table(
        '"ID_REF"|{s}',
        '"{g}"|{v}',
        '!Series_title|"The 5" end"\n!Sample_title|"a|"b "c" d"|"e"\n!series_matrix_table_begin\n',
        "!series_matrix_table_end\n",
    ),
    "long": "sample|age|gene|count\n"
    + "".join(
        f"{s}|{i}|{g}|{i + 1}{j + 1}\n" for j, g in enumerate(GENES) for i, s in enumerate(SAMPLES)
    ),
    "long, melted": "gene|variable|value\n"
    + "".join(
        f"{g}|{s}|{i + 1}{j + 1}\n" for i, s in enumerate(SAMPLES) for j, g in enumerate(GENES)
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables(name):
    path = write("m.txt", TABLES[name])
    check(read(path)[0])
    check(read(path, known_genes=["KRT5"])[0])
    X, y = read(path, SHEET[:2])
    check(X, ["ana", "cor"], values=VALUES[::2])
    assert list(y) == ["u", "v"]


def test_what_the_user_names_decides():
    path = write("m.txt", "gene|ana_n|ana_TPM|bix_TPM|Length\nESR1|<1|11|21|5\nKRT5|7|12|22|6\n")
    check(read(path, columns="*_TPM")[0], ["ana_TPM", "bix_TPM"], values=VALUES[:2])
    assert list(read(path, SHEET, columns="*_TPM")[1]) == ["u", "u"]
    check(read(path, columns=["Length"])[0], ["Length"], values=[[5, 6]])
    X, y = read(path, write("s.txt", "sample\nbix_TPM\n"))
    check(X, ["bix_TPM"], values=VALUES[1:2])
    assert y is None
    with pytest.raises(ValueError, match="no column matches 'x'"):
        read(path, columns=["ana_TPM", "x"])
    sheet = pd.DataFrame({"id": ["Intensity ana"], "kind": ["u"]})
    check(read(write("m.txt", TABLES["MaxQuant"]), sheet)[0], ["Intensity ana"], values=[[5, 5]])


def test_row_numbers_never_match_entrez_ids():
    path = write("m.txt", '""|entrez_id|ana\n1|2099|11\n2|1|12\n')
    check(read(path, known_genes=["1", "2"])[0], ["ana"], ["2099", "1"], VALUES[:1])


ONE_SAMPLE = {  # path, header, row, footer, columns
    "HTSeq": ("{}.htseq.counts", "", "{g}|{v}", "__no_feature|9\n", None),
    "STAR": ("{}ReadsPerGene.out.tab", "N_unmapped|9|9|9\n", "{g}|1|2|{v}", "", "stranded_second"),
    "salmon": (
        "{}/quant.sf",
        "Name|Length|EffectiveLength|TPM|NumReads\n",
        "{g}|9|8|{v}|7",
        "",
        "TPM",
    ),
    "kallisto": (
        "{}/abundance.tsv",
        "target_id|length|eff_length|est_counts|tpm\n",
        "{g}|9|8|{v}|7",
        "",
        "est_counts",
    ),
    "RSEM": (
        "{}.genes.results",
        "gene_id|transcript_id(s)|length|effective_length|expected_count|TPM|FPKM\n",
        "{g}|T{v},U|9|8|{v}|7|6",
        "",
        "expected_count",
    ),
    "GDC": (
        "x{0}/{0}.rna_seq.augmented_star_gene_counts.tsv",
        "# gene-model: GENCODE v36\ngene_id|gene_type|unstranded|stranded_first|stranded_second"
        "|tpm_unstranded\nN_unmapped||9|9|9\n",
        "{g}|protein_coding|{v}|1|2|3",
        "",
        "unstranded",
    ),
    "RCC": (
        "{}.RCC",
        "<Header>\nFileVersion|1.7\n</Header>\n<Code_Summary>\nCodeClass|Name|Accession|Count\n",
        "Endogenous|{g}|NM_1|{v}",
        "Positive|P|E|9\n</Code_Summary>\n",
        None,
    ),
    "any table": ("{}.txt", "gene|level\n", "{g}|{v}", "", None),
}


@pytest.mark.parametrize("name", ONE_SAMPLE)
def test_files_of_one_sample(name):
    path, header, row, footer, columns = ONE_SAMPLE[name]
    paths = []
    for i, sample in enumerate(SAMPLES):
        rows = [row.format(g=g, v=v) + "\n" for g, v in zip(GENES, VALUES[i], strict=True)]
        text = header + "".join(rows[:: -1 if i else 1]) + footer
        paths.append(write("run/" + path.format(sample), text))
    write("run/README.txt", "Counts\n")
    SHEET.to_csv("run/sheet.csv", index=False)
    check(read(paths, columns=columns)[0])
    X, y = read("run", "run/sheet.csv", columns=columns)
    check(X)
    assert list(y) == ["u", "u", "v"]
    if name != "any table":
        check(read(paths[0], columns=columns)[0], ["ana"], values=VALUES[:1])
    if columns:
        with pytest.raises(ValueError, match=f"several measures.*{columns}.*with columns"):
            read(paths[0])


def test_files_must_have_the_same_genes():
    paths = [write("a.txt", "ESR1|1\nKRT5|2\n"), write("b.txt", "ESR1|1\nTP53|2\n")]
    with pytest.raises(ValueError, match=r"only one of b.txt and a.txt has 'KRT5', 'TP53'"):
        read(paths)


@pytest.mark.parametrize("text", ["Ann\nResults\n", "Ann\nsubtype|LumA\n", "subtype|LumA\nx|Ann\n"])
def test_one_patient_with_a_title_or_a_label(text):
    X, _ = read(write("m.txt", text + "foo|1.5\nbar|2\n"), known_genes=["foo", "bar"])
    check(X, ["Ann"], ["foo", "bar"], [[1.5, 2]])


@pytest.mark.parametrize(
    ("rows", "samples"),
    [
        ("||ana|bix|cor\n||1|1|2\n", SAMPLES),
        ("||ana|bix|cor\n||7|8|8\n||1|1|2\n", SAMPLES),
        ("id|name|ana|bix|cor\n||1|1|2\n", SAMPLES),
        ("Our study||||\n||ana|bix|cor\n||1|1|2\n", SAMPLES),
        ("||1|1|2\n", ["1", "2", "3"]),
    ],
)
def test_pam_layout(rows, samples):
    X, y = read(write("m.txt", rows + "ESR1|70|11|21|31\nKRT5|80|12|22|32\n"), label="class")
    check(X, samples)
    assert list(y) == ["1", "1", "2"]


def test_numbered_samples_beside_calls():
    text = "Gene Description|Accession|7|call|2|call\nx y|ESR1|11|A|21|P\nz w|KRT5|12|A|22|P\n"
    X, _ = read(write("m.txt", text + "u v|TP53|13|P|23|P\n"))
    check(X, ["7", "2"], [*GENES, "TP53"], [[11, 12, 13], [21, 22, 23]])


@pytest.mark.parametrize("heading", ["id", "Rank"])
def test_a_count_of_the_rows_is_neither_names_nor_a_sample(heading):
    X, _ = read(write("m.txt", f"{heading}|gene|ana\n1|a|5\n2|b|7\n3|c|6\n"))
    check(X, ["ana"], ["a", "b", "c"], [[5, 7, 6]])


def test_a_label_row_is_named_in_the_first_column():
    path = write("m.txt", table("id|symbol|{s}\nkind||u|u|v", "E{V[0]}|{g}|{v}"))
    X, y = read(path, label="kind", known_genes=GENES)
    check(X)
    assert list(y) == ["u", "u", "v"]


def test_geo_keys():
    lines = [
        'ch1|"tissue: a; age: 4"|"tissue: b; age: 5"|"tissue: a, or b"',
        'ch2|"tissue: pool"|"tissue: pool"|"tissue: pool"',
        'ch1|"type: x"|"type: y"|"type: z"',
    ]
    before = "".join(f"!Sample_characteristics_{line}\n" for line in lines)
    before += "!Sample_type|RNA|RNA|RNA\n!series_matrix_table_begin\n"
    path = write("m.txt", table("ID_REF|{s}", "{g}|{v}", before, "!series_matrix_table_end\n"))
    for label in ("tissue", "characteristics_ch1"):
        with pytest.raises(ValueError, match=f"ambiguous.*'{label}:(ch)?1'"):
            read(path, label=label)
    _, y, about = read_annotated(path, label="tissue:ch1")
    assert list(y) == ["a", "b", "a, or b"]
    assert about.loc["bix", ["age", "type", "tissue:ch2"]].tolist() == ["5", "y", "pool"]


def test_a_formats_missing_value_is_no_class():
    sheet = "#Patient ID|Kind\n#Its ID|Kind\n#STRING|STRING\n#1|1\nPATIENT_ID|KIND\n"
    sheet += "ana|u\nbix|[Not Available]\ncor|-666\n"
    for label in ("KIND", None):
        _, y = read(write("m.txt", TABLES["cBioPortal"]), write("s.txt", sheet), label=label)
        assert y.to_dict() == {"ana": "u"}


def test_a_sheet_may_start_with_its_label():
    sheet = write("s.txt", "Our samples\ngroup|sample\ncase|ana\nctrl|bix\n")
    assert read(write("m.txt", TABLES["edgeR"]), sheet)[1].to_dict() == {
        "ana": "case",
        "bix": "ctrl",
    }


def test_cls_names_match_in_any_case():
    cls = write("m.cls", "3 2 1\n# ALL AML\naml all aml\n")
    assert list(read(write("m.txt", TABLES["edgeR"]), cls)[1]) == ["AML", "ALL", "AML"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.txt", "sample|a|b\nAKT_pS473|1|2\nBIM|3|4\n", "Set genes"),
        ("m.txt", "gene|baseMean|log2FoldChange|padj\nESR1|1|2|3\n", "no sample's values"),
        ("m.txt", "Y1|bar|652|485\nY2|qux|1|2\n", "looks like data"),
        ("m.txt", "Ann\nBob\nESR1|1\nKRT5|2\n", "which of 'Ann', 'Bob' is the sample's ID"),
        ("m.txt", 'gene|note|a\nESR1|"x|1\nKRT5|y|2\nTP53|z"|3\n', "quote before 'x'"),
        ("m.txt", TABLES["long"] + "ana|0|ESR1|5\n", "more than one row for the gene 'ESR1'"),
        ("m.txt", "gene|a|b\nclass|u|v\nclass|v|u\nESR1|1|2\n", "ambiguous"),
        ("m.txt", "ESR1|<LOD\nKRT5|2\nTP53|3\n", "holds '<LOD'"),
        ("m.txt", "Ann\nrisk|high\nESR1|1\nKRT5|2\n", "which of 'Ann', 'high'"),
        ("m.soft", "^DATASET = GDS1\nID_REF|a\nx|1\n", "SOFT"),
        ("m.gctx", "", "GCTX"),
    ],
)
def test_refusals(name, text, message):
    with pytest.raises(ValueError, match=message):
        read(write(name, text), label="class" if "class" in text else None)


def test_two_samples_of_a_patient_do_not_share_a_row_of_the_sheet():
    path = write("m.txt", "gene|TCGA-AA-0001-01|TCGA-AA-0001-11\nESR1|1|2\n")
    sheet = pd.DataFrame({"id": ["TCGA-AA-0001"], "kind": ["u"]})
    with pytest.raises(ValueError, match="one to one"):
        read(path, sheet)
    assert read(path, sheet, columns="*-01")[1].to_dict() == {"TCGA-AA-0001-01": "u"}


def test_10x():
    h5py = pytest.importorskip("h5py")
    counts = sparse.csc_matrix(np.c_[VALUES, [1, 0, 0]].T.astype(int))
    features = {
        "id": ["E1", "E2", "A"],
        "name": [*GENES, "CD3"],
        "feature_type": ["Gene Expression"] * 2 + ["Antibody Capture"],
    }
    write("run/barcodes.tsv", "\n".join(SAMPLES))
    pd.DataFrame(features).to_csv("run/features.tsv.gz", sep="\t", header=False, index=False)
    with gzip.open("run/matrix.mtx.gz", "wb") as file:
        io.mmwrite(file, counts)
    with h5py.File("m.h5", "w") as file:
        arrays = {key: getattr(counts, key) for key in ("data", "indices", "indptr")}
        arrays |= {f"features/{key}": np.array(text, "S") for key, text in features.items()}
        for key, array in {**arrays, "barcodes": np.array(SAMPLES, "S")}.items():
            file[f"matrix/{key}"] = array
    for path in ("run", "run/matrix.mtx.gz", "m.h5"):
        X, y = read(path, SHEET)
        check(X)
        assert (list(y), X.sparse.density) == (["u", "u", "v"], 1)
        check(read(path, known_genes=["E2"])[0], genes=["E1", "E2"])
    write("run/barcodes.tsv", "ana\nbix\n")
    with pytest.raises(ValueError, match="2 barcodes"):
        read("run")


def test_h5ad_layers(capsys):
    anndata = pytest.importorskip("anndata")
    with pd.option_context("future.infer_string", False):  # Older anndata writes only objects.
        var = pd.DataFrame({"id": ["E1", "E2", "E3"]}, [*GENES, "__no_feature"])
        data = anndata.AnnData(np.c_[VALUES, [1, 2, 3]], pd.DataFrame(index=SAMPLES), var)
        data.raw = data
        data = data[:, :1].copy()
        data.layers["twice"] = 2 * data.X
        data.write_h5ad("m.h5ad")
    check(read("m.h5ad", layer="raw")[0])
    assert "Set layer to read 'X' (1 genes) or 'twice'" in capsys.readouterr().err
    X, _ = read("m.h5ad", layer="twice", known_genes=["E1"], columns="b*")
    check(X, ["bix"], ["E1"], [[42]])
    with pytest.raises(ValueError, match="Set layer to one of 'X', 'twice', 'raw'"):
        read("m.h5ad", layer="counts")


@pytest.mark.parametrize("name", ["table.xls", "table.ods", "matrix.rds", "frame.rds"])
def test_other_containers(name):
    """xlwt, odfpy and R wrote these. The frame has genes in a column, and filtered row numbers."""
    pytest.importorskip({"xls": "xlrd", "ods": "python_calamine", "rds": "rdata"}[name[-3:]])
    values = VALUES.copy()
    values[1, 1] = np.nan
    check(read(DATA / f"read_{name}")[0], values=values)


def test_text_named_xls():
    check(read(write("m.xls", TABLES["edgeR"]))[0])


def test_a_number_formatted_as_a_date():
    book = pytest.importorskip("openpyxl").Workbook()
    for row in (["gene", "a", "b"], ["ESR1", 2803, 1], ["KRT5", 2, 3]):
        book.active.append(row)
    book.active["B2"].number_format = "yyyy-mm-dd"
    book.save("m.xlsx")
    with pytest.raises(ValueError, match="number formatted as a date"):
        read("m.xlsx")
    with zipfile.ZipFile("m.xlsx", "w") as archive:
        archive.writestr("other.xml", "<a/>")
    with pytest.raises(ValueError, match="damaged"):
        read("m.xlsx")
