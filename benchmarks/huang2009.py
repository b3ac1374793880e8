"""Rerun Table 3 of Huang et al. (2009) on the five available data sets.

    python benchmarks/huang2009.py [--repeats 10] [--jobs -1] [SET ...]

With SHRINKDA_DATA set, paper/table3.csv there supplies the paper's figures and those of a rerun in
R, and the exit status says whether ours agree with the rerun.
"""

import argparse
import os
import sys
import time
from pathlib import Path

import pandas as pd

from shrinkda import compare, datasets

SETS = ["lung", "colon", "prostate", "srbct", "brain"]
SHRINKAGE = ["PAM", "SDDA", "SLDA", "SCRDA"]


def references(name: str, n: int) -> dict[str, pd.DataFrame]:
    """Others' error rates. The table's unit is misclassified samples per fold, of ten folds."""
    if not os.environ.get("SHRINKDA_DATA"):
        return {}
    table = pd.read_csv(Path(os.environ["SHRINKDA_DATA"], "paper", "table3.csv"))
    return {
        source: rows.set_index("selector")[["LDA", *SHRINKAGE]] * 10 / n
        for source, rows in table[table["dataset"] == name].groupby("source", sort=False)
    }


def checks(name: str, tables: dict[str, pd.DataFrame]) -> dict[str, bool]:
    means = {source: 100 * table[SHRINKAGE].mean(axis=None) for source, table in tables.items()}
    lda = {source: 100 * table["LDA"].mean() for source, table in tables.items()}
    print(pd.DataFrame({"shrinkage": means, "LDA": lda}).T.to_string(float_format="%.1f"))
    found = {}
    if "R rerun" in means:
        points = 3 if name == "brain" else 2
        gap = abs(means["ours"] - means["R rerun"])
        found[f"{gap:.1f} points from the R rerun, at most {points}"] = gap <= points
    if name != "lung":
        found["LDA errs more than the shrinkage classifiers"] = lda["ours"] > means["ours"]
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", default=SETS, metavar="SET")
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()

    start, passed = time.perf_counter(), True
    for name in options.sets:
        begun = time.perf_counter()
        X, y = datasets.fetch(name, return_X_y=True)
        result = compare(
            X,
            y,
            preset="huang2009",
            n_repeats=options.repeats,
            n_jobs=options.jobs,
            progress=sys.stderr.isatty(),
        )
        seconds = time.perf_counter() - begun
        print(f"\n{name}: {len(X)} × {X.shape[1]:,}, error in %, {seconds:.0f} s")
        tables = {"ours": result.error} | references(name, len(X))
        side_by_side = 100 * pd.concat(tables, axis=1)
        side_by_side["", "our genes"] = result.n_genes.round().astype(int)
        print(side_by_side.to_string(float_format="%.1f"))
        for claim, holds in checks(name, tables).items():
            print(f"{'ok  ' if holds else 'FAIL'} {claim}", flush=True)
            passed &= holds
    print(f"\nTotal: {time.perf_counter() - start:.0f} s")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
