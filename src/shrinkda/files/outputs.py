"""The outputs of known programs, each a row of one table. All have their genes in rows.

Patterns match whole headings in any letter case, and a space in one also stands for the dot or
underscore that R and other programs put in its place.
"""

from dataclasses import dataclass

import numpy as np

from shrinkda._names.text import matches, replaced


@dataclass(frozen=True)
class Output:
    """How to know a program's table, and where its IDs and values are."""

    name: str
    headings: tuple[str, ...]  # all of these identify it
    ids: str = ""  # the column of gene IDs, unless the caller's genes are in another
    about: str = ""  # columns that may hold numbers but no sample
    values: tuple[str, ...] = ()  # the samples' columns, best first; the group is the sample's ID
    measures: str = ""  # in a file of one sample, the columns to choose from
    controls: tuple[str, str] = ("", "")  # a column, and the values in it that mark a control


_TESTS = (
    r"(.+ )?(base ?mean.*|log2? ?(fold ?change|fc)(.+)?|lfc ?se|p ?val(ue)?|padj|fdr)( .+)?"
    r"|q ?value|fold ?change|fc|ave ?expr|log ?cpm|adj p val|unshrunk logfc|rank|stat"
)

OUTPUTS = (
    Output(
        "featureCounts",
        ("geneid", "chr", "start", "end", "strand", "length"),
        ids="geneid",
    ),
    Output(
        "salmon",
        ("name", "effectivelength", "tpm", "numreads"),
        ids="name",
        measures="tpm|numreads",
    ),
    Output(
        "kallisto",
        ("target_id", "eff_length", "est_counts"),
        ids="target_id",
        measures="est_counts|tpm",
    ),
    Output(
        "RSEM",
        ("gene_id", "expected_count|raw_count", "tpm|scaled_estimate"),
        measures="(expected|raw|posterior_mean)_count|(pme_)?(tpm|fpkm)|scaled_estimate",
    ),
    Output("StringTie", ("gene id", "coverage", "fpkm", "tpm"), measures="fpkm|tpm"),
    Output(
        "STAR or GDC",
        ("unstranded", "stranded_first", "stranded_second"),
        ids="gene_id",
        measures="(.+_)?unstranded|stranded_(first|second)",
    ),
    Output(
        "GDC miRNA",
        ("mirna_id", "read_count", "reads_per_million_mirna_mapped"),
        measures="read_count|reads_per_million_mirna_mapped",
    ),
    Output(
        "DESeq2",
        ("(.+ )?basemean", "(.+ )?log2foldchange( .+)?"),
        about=rf"{_TESTS}|(.+ )?stat( .+)?|svalue|weight|disp(geneest|fit|map|ersion)|maxcooks",
    ),
    Output("edgeR", ("logfc( .+)?", "logcpm"), about=rf"{_TESTS}|(?-i:F|LR)|fwer"),
    Output("limma", ("aveexpr", "p value"), about=rf"{_TESTS}|(?-i:t|B|F)|ci [lr]"),
    Output("test results", ("log2? ?(fold ?change|fc)", "p ?val(ue)?|padj|fdr"), about=_TESTS),
    Output(
        "GenomeStudio",
        (".+( |:)avg_(beta|signal)|avg_signal( |-).+",),
        ids="targetid|probe_id|id_ref|ilmnid",
        values=("(.+)(?: |:)avg_beta", "(.+)(?: |:)avg_signal", "avg_signal(?: |-)(.+)"),
    ),
    Output(
        "MaxQuant",
        ("(majority )?protein ids", "(lfq |reporter )?intensity .+|ibaq .+"),
        ids="protein ids",
        values=(
            "lfq intensity (.+)",
            "reporter intensity corrected (.+)",
            "intensity (.+)",
            "ibaq (.+)",
        ),
        controls=("reverse|(potential )?contaminant|only identified by site", r"\+"),
    ),
    Output(
        "nSolver",
        ("code ?class|class name", "(probe |gene )?name"),
        ids="(probe |gene )?name",
        about=r"accession.*|.*above threshold|(avg|min|max) count|(%|x) ?cv.*|stddev.*|.+ flag",
        controls=("code ?class|class name", "(positive|negative|ligation|spikein|binding|purif).*"),
    ),
    Output("cBioPortal", ("hugo_symbol", "entrez_gene_id"), ids="hugo_symbol"),
)

# Any other table whose values are all headed so holds one sample. HTSeq's is given this heading.
MEASURE = r"((raw|read|normali[sz]ed) )?counts?|tpm|[fr]pkm|cpm|value|expression|signal|beta"

# Xena heads its column of genes so, which in any other file would put the samples in the rows.
XENA_CORNER = "(xena_)?sample"


def recognise(header: np.ndarray) -> Output | None:
    """The output with this header, if any."""
    # What identifies a table stands near one of its ends, and a header may be 450,000 long.
    ends = header if len(header) < 2000 else np.r_[header[:1000], header[-1000:]]
    for output in OUTPUTS:
        if all(headed(ends, pattern).any() for pattern in output.headings):
            return output
    return None


def headed(header: np.ndarray, pattern: str) -> np.ndarray:
    """Which headings match one of an output's patterns."""
    return matches(header, _loosely(pattern)) & (header != "")


def sample_ids(header: np.ndarray, output: Output) -> np.ndarray:
    """Each heading less the measure's name, so that `ana.AVG_Beta` is `ana`."""
    ids = header.copy()
    for pattern in reversed(output.values):
        own = headed(header, pattern)
        ids[own] = replaced(header[own], f"(?i)^{_loosely(pattern)}$", r"\1")
    return ids


def _loosely(pattern: str) -> str:
    return pattern.replace(" ", "[ ._]")
