"""``shrinkda demo``."""

import textwrap
from argparse import Namespace
from typing import Any

from shrinkda import PAMCV, SCRDACV, datasets


def run(options: Namespace) -> None:
    data: Any = datasets.load_srbct()
    (n, p), classes = data.X_train.shape, ", ".join(sorted(set(data.target)))
    print(f"SRBCT (Khan et al. 2001): {p:,} genes in four childhood tumours ({classes}).")
    print(f"Tuning by 10-fold cross-validation on {n} samples, testing on {len(data.test)} others.")
    for model in (PAMCV(), SCRDACV()):
        model.fit(data.X_train, data.y_train)
        genes = model.gene_table().index
        alpha = f"alpha = {model.alpha_:.2f}, " if isinstance(model, SCRDACV) else ""
        errors = (model.predict(data.X_test) != data.y_test).sum()
        print(f"\n{type(model).__name__}")
        print(f"  Chosen:       {alpha}threshold = {model.threshold_:.3g}")
        print(f"  CV errors:    {model.cv_results_['errors'][model.best_index_]} of {n}")
        print(f"  Test errors:  {errors} of {len(data.test)}")
        print(f"  Genes:        {len(genes)} (clone IDs, strongest first)")
        print(textwrap.indent(textwrap.fill(" ".join(genes), 76), " " * 4))
