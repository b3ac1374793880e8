"""Small invented files, which stand for the reader's own in the pages' examples."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

GENES = [f"gene{number}" for number in range(1, 201)]


def subtypes(prefix):
    names = pd.Index([f"{prefix}{number}" for number in range(1, 31)], name="sample")
    return pd.Series(["normal", "tumour"] * 15, names, name="subtype")


def follow_up(prefix):
    """The tumours die sooner, and every fifth follow-up ends first."""
    y = subtypes(prefix)
    months = np.random.default_rng(0).exponential(np.where(y == "tumour", 10, 60)).round(1) + 1
    return pd.DataFrame({"subtype": y, "months": months, "died": np.arange(len(y)) % 5 > 0})


def counts(prefix):
    """Genes × samples. The first ten genes are raised in the tumours."""
    y, rng = subtypes(prefix), np.random.default_rng(ord(prefix))
    levels = np.linspace(8, 3, len(GENES))[:, None] + rng.normal(0, 0.5, (len(GENES), len(y)))
    levels[:10] += 1.5 * (y == "tumour").to_numpy()
    return pd.DataFrame(rng.poisson(2**levels), pd.Index(GENES, name="gene"), y.index.tolist())


def logs(prefix="n"):
    return np.log2(counts(prefix) + 1).round(3)


def centred():
    return logs().sub(logs().mean(axis=1), axis=0).round(3)


def centroids():
    return centred().T.groupby(subtypes("n")).mean().T[:20]


def coefficients():
    return pd.Series([1.0, 1.0, -17.0], ["gene1", "gene2", "(Intercept)"], name="coef")


def labelled():
    return pd.concat([subtypes("s").to_frame().T, logs("s")]).rename_axis("gene")


def gct(path):
    table = logs("s").rename_axis("Name")
    table.insert(0, "Description", "none")
    path.write_text(f"#1.2\n{len(table)}\t30\n" + table.to_csv(sep="\t", lineterminator="\n"))


def cls(path):
    path.write_text("30 2 1\n# normal tumour\n" + " ".join(subtypes("s")) + "\n")


def salmon(path):
    for sample, reads in counts("s").rename_axis("Name").items():
        (path / sample).mkdir(parents=True)
        table = {"Length": 900, "EffectiveLength": 800, "TPM": reads / 2, "NumReads": reads}
        pd.DataFrame(table).to_csv(path / sample / "quant.sf", sep="\t")


def table(make, *arguments):
    return lambda path: make(*arguments).to_csv(path, sep="," if path.suffix == ".csv" else "\t")


FILES = {
    "counts.tsv": table(counts, "s"),
    "methylation.csv": table(lambda: logs("s") / 16),
    "samples.csv": table(subtypes, "s"),
    "other_counts.tsv": table(counts, "o"),
    "other.csv": table(follow_up, "o"),
    "other_logs.tsv": table(logs, "o"),
    "follow_up.csv": table(follow_up, "n"),
    "london.tsv": table(counts, "a"),
    "boston.tsv": table(counts, "b"),
    "oslo.csv": table(counts, "c"),
    "all.csv": table(lambda: pd.concat(map(subtypes, "abc"))),
    "new_counts.tsv": table(counts, "n"),
    "new_cohort.csv": table(logs),
    "logs.tsv": table(logs),
    "centred_logs.tsv": table(centred),
    "pam50_centroids.txt": table(centroids),
    "coefficients.csv": table(coefficients),
    "pam50.txt": table(labelled),
    "all_aml.gct": gct,
    "all_aml.cls": cls,
    "salmon_output/": salmon,
}


def write_those_named_in(code):
    for name, write in FILES.items():
        if re.search(rf"\b{re.escape(name)}", code) and not Path(name).exists():
            write(Path(name))
