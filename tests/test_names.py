"""The matcher of sample and gene IDs."""

from importlib.resources import files

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shrinkda._names import match_genes, match_samples

KINDS = {
    "symbols": ["NDC80", "ESR1", "SEPTIN9", "HLA-A", "HBD"],
    "older symbols": ["KNTC2", "ESR1", "SEPT9", "HLA-A", "HBD"],
    "after R": ["Ndc80", "Esr1", "sept9", "HLA.A", "hbd"],
    "Entrez": [10403, 2099, 10801, 3105, 3045],
    "TCGA": ["NDC80|10403", "ESR1|2099", "SEPT9|10801", "HLA-A|3105", "HBD|3045"],
    "Ensembl": [f"ENSG{n:011}.7" for n in (80986, 91831, 184640, 206503, 223609)],
}


def found(wanted, names, match=match_genes, **options):
    return [names[j] if j >= 0 else None for j in match(wanted, names, **options).positions]


@pytest.mark.parametrize("own", KINDS)
@pytest.mark.parametrize("other", KINDS)
def test_every_kind_of_identifier_finds_every_other(own, other):
    assert found(KINDS[own], ["x", *KINDS[other][::-1]]) == KINDS[other]
    assert bool(match_genes(KINDS[own], KINDS[other]).notes) == (own != other)


@pytest.mark.parametrize(
    ("wanted", "names", "right"),
    [
        (["NDC80"], ["KNTC2", "HEC1"], [None]),  # two aliases of one gene
        (["10403"], ["KNTC2", "NDC80"], ["NDC80"]),
        (["NDC80", "KNTC2"], ["10403"], ["10403", None]),
        (["ESR1"], ["ER"], [None]),  # an alias of several genes
        (["AKR1B1", "AREG"], ["AR"], [None, None]),  # their alias is another gene's symbol
        (["abc"], ["ABC", "Abc"], [None]),
        (["abc", "ABC"], ["ABC"], [None, "ABC"]),
        (["A1BG", "A2M", "NAT1"], [str(n) for n in range(1, 50)], [None] * 3),
        (["A2M", "NAT1"], [str(n) for n in range(2, 900, 7)], [None] * 2),
        (["2", "9", "2099"], [str(n) for n in range(1, 50)], [None] * 3),
        (["2", "9"], [str(n) for n in range(1, 50)], ["2", "9"]),
        ([], ["a"], []),
        (["a"], [], [None]),
    ],
)
def test_nothing_is_guessed(wanted, names, right):
    assert found(wanted, names) == right


@pytest.mark.parametrize("form", ["dict", "series", "frame", "file"])
def test_gene_map(tmp_path, form):
    pairs = pd.Series({"1_at": "KNTC2", "2_at": "ESR1", "3_at": "ESR1", "4_at": None})
    pairs.to_csv(tmp_path / "map.csv")
    forms = {"dict": pairs.to_dict(), "series": pairs, "frame": pairs.reset_index()}
    table = forms.get(form, tmp_path / "map.csv")
    symbols, probes = ["NDC80", "ESR1", "foo"], ["1_at", "2_at", "3_at", "foo"]
    assert found(symbols, probes, gene_map=table) == ["1_at", None, "foo"]
    assert "ambiguous: 'ESR1'" in match_genes(symbols, probes, table).notes[1]
    assert found(probes, symbols, gene_map=table) == ["NDC80", "ESR1", "ESR1", "foo"]


@pytest.mark.parametrize(
    "form",
    [
        "X{}",
        "/run_1/star/{}Aligned.sortedByCoord.out.bam",
        "C:\\runs\\{}\\accepted_hits.bam",
        "X.data.bam.{}_S4.sorted.bam",
        "GSM77_{}.CEL.gz",
    ],
)
def test_samples_in_paths(form):
    ids = ["1", "1-a", "10", "2_b"]
    names = [form.format(name) for name in ids]
    assert found(names, ids[::-1], match_samples) == ids
    assert found(ids, names[::-1], match_samples) == names


def test_samples_are_matched_one_to_one():
    assert found(["a_1.bam", "a_2.bam", "b.bam"], ["a", "b"], match_samples) == [None, None, "b"]
    assert found(["007", "s1_rep2"], ["7", "s1"], match_samples) == [None, None]
    barcodes = ["TCGA.AA.0001.01A", "TCGA-AA-0002-01A", "TCGA-AA-0002-11A", "TCGA-AA-0003-11A"]
    sheet = ["TCGA-AA-0001", "TCGA-AA-0002", "TCGA-AA-0003-01"]
    assert found(barcodes, sheet, match_samples) == ["TCGA-AA-0001", None, None, None]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(*[st.lists(st.text("aAX1.-_/é", min_size=1, max_size=3), unique=True, max_size=6)] * 2)
def test_exact_names_win_and_no_name_serves_twice(wanted, names):
    for match in (match_genes, match_samples):
        got = found(wanted, names, match)
        assert all(a == b for a, b in zip(wanted, got, strict=True) if a in names)
        assert len(set(got) - {None}) == len(got) - got.count(None)


def test_the_table_is_small():
    assert len((files("shrinkda._names") / "human_genes.tsv.xz").read_bytes()) < 10**6
