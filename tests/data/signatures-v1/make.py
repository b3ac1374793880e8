"""Write the version 1 files beside this script. It must be run with release 0.1.0.

Each NAME.json is a signature, NAME.csv a small cohort, and NAME.report.csv what that release
reported for it. srbct.json is PAM(threshold=4.34) on the bundled training samples.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import shrinkda
from shrinkda import LDA, PAM, PAMCV, SCRDACV, SDA, SDACV
from shrinkda.signature import transform

assert shrinkda.__version__ == "0.1.0"
warnings.simplefilter("ignore")
rng, codes, p = np.random.default_rng(0), np.arange(36) % 3, 24
means = np.exp(rng.normal(5, 1, p) + (codes[:, None] == np.arange(p) % 8))
counts = pd.DataFrame(rng.poisson(means * rng.gamma(10, 0.1, means.shape))).add_prefix("g")
logs, text = np.log2(counts + 1).round(3), np.array(["a", "b", "é"])[codes]
CASES = {
    "log-cpm": (SDACV(), counts, text, "log-cpm"),
    "log2-float-classes": (SCRDACV(), counts, codes.astype(float), "log2"),
    "unnamed-boolean": (SDA(selection=5), logs.set_axis(range(p), axis=1), codes == 0, None),
    "entrez-integer": (PAMCV(), logs.set_axis(np.arange(p) * 7 + 3, axis=1), codes, None),
    "repeated-names": (PAM(1), logs.rename(columns={"g5": "g0"}), text, None),
    "no-genes": (PAM(99), logs, text, None),
    "class-of-two": (LDA(), logs, np.where(np.isin(np.arange(36), [6, 9]), "rare", text), None),
}
for name, (model, X, y, done) in CASES.items():
    path, new = Path(__file__).with_name(name), X.iloc[:6].astype(float)
    new.iloc[0, 1] = np.nan
    signature = model.fit(transform(X.iloc[6:], done), y[6:]).signature(transform=done)
    signature.save(path.with_suffix(".json"))
    new.to_csv(path.with_suffix(".csv"), index=False)
    signature.report(new).to_csv(path.with_suffix(".report.csv"), index=False)
