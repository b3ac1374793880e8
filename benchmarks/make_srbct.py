"""Rebuild src/shrinkda/datasets/srbct.npz from its two sources.

    pip download --no-deps ISLP
    Rscript -e 'data(khan2001, package="sda"); write.csv(khan2001$x, "khan2001.csv")'
    python benchmarks/make_srbct.py islp-*.whl khan2001.csv

The values, classes and split are ISLP's. khan2001 gives only the clone IDs.
"""

import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

wheel, khan_csv = sys.argv[1:]


def islp(name):
    with ZipFile(wheel).open(f"ISLP/data/Khan_{name}.csv") as file:
        return pd.read_csv(file, float_precision="round_trip").to_numpy()


X = np.vstack([islp("xtrain"), islp("xtest")])
y = np.array(["BL", "EWS", "NB", "RMS"])[np.vstack([islp("ytrain"), islp("ytest")]).ravel() - 1]

khan = pd.read_csv(khan_csv, header=None, index_col=0, dtype=str)
clones, reference = khan.iloc[0].fillna("unnamed"), khan.iloc[1:].to_numpy(float)

# The sources order their samples differently. Once samples are paired, the gene order
# is the same if every gene is closest to the gene in the same position.
partner = cdist(X, reference).argmin(axis=1)
distance = cdist(X.T, reference[partner].T)
assert len(set(partner)) == len(X)
assert (distance.argmin(axis=1) == np.arange(X.shape[1])).all()
print("values that differ between the sources:", (abs(X - reference[partner]) > 1e-5).sum())

repeat = clones.groupby(clones).cumcount()
genes = clones.where(repeat == 0, clones + "_" + (repeat + 1).astype(str))
out = Path(__file__).parents[1] / "src/shrinkda/datasets/srbct.npz"
np.savez_compressed(out, X=X, y=y, genes=genes.to_numpy(str))
print(f"{out}: {X.shape}, {(repeat > 0).sum()} repeated clone IDs")
