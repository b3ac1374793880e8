"""Build the table of human gene identifiers that ships with the package.

apt-get download r-bioc-org.hs.eg.db
dpkg-deb -x r-bioc-org.hs.eg.db_*.deb unpacked
python benchmarks/make_gene_table.py unpacked
"""

import lzma
import sqlite3
import sys
from pathlib import Path

import pandas as pd

TARGET = Path(__file__).parents[1] / "src" / "shrinkda" / "_names" / "human_genes.tsv.xz"


def main(folder: str) -> None:
    database = sqlite3.connect(next(Path(folder).rglob("org.Hs.eg.sqlite")))
    genes = pd.read_sql(
        "SELECT _id, CAST(gene_id AS INTEGER) AS entrez, symbol, gene_type FROM genes "
        "JOIN gene_info USING (_id) JOIN genetype USING (_id) "
        "WHERE gene_type != 'biological-region' ORDER BY entrez",
        database,
        index_col="_id",
    )
    # A few mapped traits share their symbol with a gene, as HBD does. No assay measures them.
    genes = genes[~(genes["symbol"].duplicated(keep=False) & (genes["gene_type"] == "unknown"))]

    ensembl = pd.read_sql("SELECT _id, ensembl_id FROM ensembl", database, index_col="_id")
    ensembl = ensembl["ensembl_id"][lambda ids: ids.str.startswith("ENSG")]
    ensembl = ensembl[~ensembl.duplicated(keep=False)].str.removeprefix("ENSG").str.lstrip("0")

    aliases = pd.read_sql("SELECT _id, alias_symbol AS name FROM alias", database)
    aliases["key"] = aliases["name"].str.upper()
    aliases = aliases.drop_duplicates(["_id", "key"]).drop_duplicates("key", keep=False)
    current = pd.read_sql("SELECT symbol FROM gene_info", database)["symbol"].str.upper()
    # Names such as G1 or V12 are far more often a program's numbering than a gene's alias.
    usable = aliases["key"].str.fullmatch(r"(?![A-Z]?\d+$)[A-Z\d][\w.@-]{2,}")
    aliases = aliases[usable & ~aliases["key"].isin(current)].set_index("_id")["name"]

    table = pd.DataFrame(
        {
            "entrez": genes["entrez"],
            "symbol": genes["symbol"].mask(genes["symbol"] == "LOC" + genes["entrez"].astype(str)),
            "ensembl": ensembl.sort_values().groupby("_id").agg(" ".join),
            "aliases": aliases.sort_values().groupby("_id").agg(" ".join),
        },
        index=genes.index,
    )
    text = table.to_csv(sep="\t", index=False, lineterminator="\n")
    TARGET.write_bytes(lzma.compress(text.encode(), preset=9 | lzma.PRESET_EXTREME))
    print(f"{len(table):,} genes, {TARGET.stat().st_size:,} bytes")


if __name__ == "__main__":
    main(sys.argv[1])
