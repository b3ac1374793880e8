"""``shrinkda fit``."""

import importlib.util
from argparse import Namespace
from typing import Any

import shrinkda
from shrinkda.cli import output, study

OUTPUTS = ("genes.csv", "genes.xlsx", "report.html", "signature.json")


def run(options: Namespace) -> None:
    model = _estimator(options)
    study.check(options, OUTPUTS)
    from shrinkda.cli.report import fit_report  # needs matplotlib

    X, y, resampling = study.load(options)
    model.fit(X, y, **({"groups": resampling["groups"]} if "cv" in model.get_params() else {}))
    signature, genes = model.signature(transform=options.transform), model.gene_table()
    selected = genes[genes["selected"] == 1] if "selected" in genes else genes
    result = shrinkda.evaluate(model, X, y, n_permutations=options.permutations, **resampling)

    with output.staged(options.output, OUTPUTS, options) as folder:
        signature.save(folder / "signature.json")
        output.write_table(genes, folder / "genes.csv")
        if importlib.util.find_spec("openpyxl"):
            output.write_table(selected, folder / "genes.xlsx")
        page = fit_report(options, model, X, y, selected, result)
        (folder / "report.html").write_text(page, "utf-8", errors="replace")
        written = ", ".join(sorted(path.name for path in folder.iterdir()))
    print(f"{type(model).__name__} chose {len(selected):,} genes. Nested cross-validation:\n")
    print(f"{result}\n\nWrote {written} in {options.output}")


def _estimator(options: Namespace) -> Any:
    model = getattr(shrinkda, options.method.upper())(device=options.device)
    known = model.get_params()
    if options.max_genes is not None and "max_genes" not in known:
        raise ValueError("--max-genes needs a method that is tuned: sdacv, pamcv or scrdacv.")
    settings = {"max_genes": options.max_genes, "random_state": options.seed}
    if options.balanced:
        # SDA has no priors: shrinking the class frequencies fully makes them uniform.
        settings |= {"priors": "uniform"} if "priors" in known else {"lambda_freq": 1.0}
        settings |= {"scoring": "balanced_error"}
    return model.set_params(**{name: value for name, value in settings.items() if name in known})
