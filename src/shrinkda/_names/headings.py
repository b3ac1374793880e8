"""What the names of rows and columns say about them. Patterns match whole names, in any case."""

from collections.abc import Iterable

import numpy as np

from shrinkda._names.text import matches

_ = r"[ ._-]?"
_ID = rf"({_}(id|name|symbol|accession|barcode|number|no)s?)?"

# Headings of a column of identifiers.
GENE_HEADING = (
    rf"#?\s?((entrez|ensembl|hgnc|ncbi|refseq){_})?(gene|probe({_}set)?|transcript|feature|protein"
    rf"|mirna|cpg|clone|ilmn|otu|entrez|ensembl|hgnc|refseq|(hugo{_})?symbol)s?({_}stable)?{_ID}"
)
SAMPLE_HEADING = rf"#?\s?(sample|patient|subject|cell|case|donor|specimen|barcode)s?{_ID}"
NO_HEADING = r"|Unnamed: 0|\.\.\.1|X"  # nothing, and what pandas and R write for it
ROW_NUMBER_HEADING = rf"{NO_HEADING}|X\.1|V1|Unnamed: 0\.1|index|row|no\.?|nr\.?|#|row{_}names?"
PROSE = r"(.*[ ._])?(description|title|comment|note|remark|definition)s?"
_ANY_ID = r"id|.+[ ._]id|Unnamed: 0"
ID_HEADING = rf"{GENE_HEADING}|{SAMPLE_HEADING}|#?\s?({_ANY_ID}|id_ref|name|index|row{_}names)"

# Rows and columns that may hold numbers but are not measurements.
ABOUT_GENES = (
    rf"{GENE_HEADING}|{_ANY_ID}|chr|chrom|chromosome({_}name)?|seqnames|strand"
    rf"|description|gc({_}content)?"
    rf"|(gene{_})?(start|end|stop|biotype)({_}position)?|pos|position|mapinfo|width|gweight"
    rf"|((gene|transcript|effective){_})?length|(gene|genomic){_}(type|coordinate)"
    rf"|(.+{_})?detection({_}p{_}val(ue)?s?)?([ ._-].+)?"
)
ABOUT_SAMPLES = (
    rf"{SAMPLE_HEADING}|{_ANY_ID}|(class|label|group)(es|s)?|(sub)?type|cell{_}type|target"
    r"|outcome|status|diagnosis|condition|phenotype|response|treatment|batch|age|sex|gender"
    r"|stage|grade|eweight"
)
# Among the genes these are no measurements, but they may well name the rows.
RECORD = (
    rf"mrn|((medical{_})?record|accession|hospital|chart|participant|study|visit){_ID}"
    rf"|(lab|row){_}(no|number)"
)
SUMMARY = (
    rf"(grand{_})?totals?:?|sum|mean|average|N_(unmapped|multimapping|noFeature|ambiguous)"
    r"|(X?__)?(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
)
# Control probes and spike-ins of Affymetrix, NanoString, the ERCC, Agilent and MaxQuant.
CONTROL = (
    r"AFFX[-.].+|(POS|NEG)_[A-H]([(.][\d.]+\)?)?|ERCC[-._]\d{5}(\.\d)?"
    r"|DarkCorner\d?|GE_BrightCorner|\([-+]\)(E1A_r60|3xSLv1).*|(REV|CON)__.+"
)

# Identifiers themselves: of databases, of platforms, and the commonest symbols and gene families.
GENE = (
    r"ENS[A-Z]*[GT]\d{6,}.*|cg\d{8}.*|.+_at|ILMN_\d+|[NX][MR]_\d+.*|A_\d\d_P\d+"
    rf"|([a-z]{{3}}-)?(mir|let)-\d.*|(g|gene|probe|feature){_}\d+"
    r"|ACTB|GAPDH|TP53|EGFR|ESR1|ERBB2|MKI67|MYC|PTEN|KRAS|BRCA[12]|A1BG|A2M|HLA-.+"
    r"|(KRT|SLC|ZNF|RP[LS]|CXCL|CCL|MMP|CDK|CDC|TMEM|LINC|CYP)\d+[A-Z]?\d*"
)
SAMPLE = rf"GSM\d+.*|[SED]RR\d+.*|TCGA[-.].+|.+\.(bam|cel)|[ACGT]{{12,}}.*|(s|sample|patient){_}\d+"

# What a spreadsheet makes of MARCH1 or SEPT2.
_MONTH = r"(Feb|Mar|Apr|Sept?|Oct|Nov|Dec)"
DATE = (
    rf"\d\d?[-. ]+{_MONTH}([-. ]+\d+)?|{_MONTH}[- ]\d\d|\d{{4}}-\d\d-\d\d( 00:00:00)?"
    r"|\d\d?[/.]\d\d?[/.]\d\d(\d\d)?"
)
DATE_NUMBER = r"(3[6-9]|4[0-7])\d{3}"  # the days from 1900 to a year from 1998 to 2031


def describes_samples(names: Iterable[str]) -> np.ndarray:
    """Which of the names head something other than a gene, such as `age`, `mrn` or `Total`."""
    return matches(names, f"{ABOUT_SAMPLES}|{RECORD}|{SUMMARY}")
