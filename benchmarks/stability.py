"""How far SDACV's panel moves when only the seed of its inner folds changes.

python benchmarks/stability.py [RULE ...]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from common import load, panel_files

from shrinkda import SDACV

SEEDS = range(10)


def sizes(rule: str, X: np.ndarray, y: np.ndarray) -> dict[str, float]:
    genes = [SDACV(rule=rule, random_state=seed).fit(X, y).get_support().sum() for seed in SEEDS]
    return {"least": min(genes), "most": max(genes), "ratio": max(genes) / min(genes)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for rule in sys.argv[1:] or ["steady", "priced"]:
        table = pd.DataFrame({name: sizes(rule, *load(name)[:2]) for name in panel_files()}).T
        ratios = table["ratio"]
        print(rule, table.round(2), sep="\n")
        print(f"Geometric mean {np.exp(np.log(ratios).mean()):.2f}, worst {ratios.max():.1f}\n")
