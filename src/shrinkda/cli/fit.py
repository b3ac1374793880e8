"""``shrinkda fit``."""

import importlib.util
from argparse import Namespace
from typing import Any

import shrinkda
from shrinkda._data.inputs import as_source
from shrinkda._folds.labels import encode_groups, encode_labels
from shrinkda._folds.replicates import group_replicates
from shrinkda.cli import output, samples, study
from shrinkda.cli.messages import spelled

OUTPUTS = ("genes.csv", "genes.xlsx", "report.html", "signature.json")


def run(options: Namespace) -> None:
    model = _estimator(options)
    study.check(options, OUTPUTS)
    from shrinkda.cli.report import fit_report  # needs matplotlib

    data = _shareable(options, study.transformed(options, study.load(options)))
    if (options.n_genes or 0) > data.X.shape[1]:
        raise ValueError(f"--n-genes is more than the matrix's {data.X.shape[1]:,} genes.")
    resampling = study.resampling(options, data)
    result = shrinkda.evaluate(
        model, data.X, data.y, n_permutations=options.permutations, **resampling
    )
    model.fit(data.X, data.y, groups=data.groups)
    signature, genes = model.signature(transform=data.transform), model.gene_table()
    selected = genes[genes["selected"] == 1] if "selected" in genes else genes

    with output.staged(options.output, OUTPUTS, options) as folder:
        signature.save(folder / "signature.json", private=options.private)
        output.write_table(genes, folder / "genes.csv")
        if importlib.util.find_spec("openpyxl"):
            output.write_table(selected, folder / "genes.xlsx")
        page = fit_report(options, data, model, selected, result)
        (folder / "report.html").write_text(page, "utf-8", errors="replace")
        written = ", ".join(sorted(path.name for path in folder.iterdir()))
    print(f"{spelled(result)}\n")
    print(f"On all samples, {type(model).__name__} chose {len(signature.genes):,} genes.")
    print(f"Wrote {written} in {options.output}")


def _estimator(options: Namespace) -> Any:
    model = getattr(shrinkda, options.method.upper())(device=options.device)
    known = model.get_params()
    if options.max_genes is not None and "max_genes" not in known:
        raise ValueError("--max-genes needs a method that is tuned: sdacv, pamcv or scrdacv.")
    settings = {"max_genes": options.max_genes, "random_state": options.seed, "calibrate": True}
    if options.n_genes is not None:
        if options.max_genes is not None:
            raise ValueError("Give --n-genes or --max-genes, not both.")
        if not known.keys() & {"n_genes", "selection"}:
            raise ValueError("--n-genes needs a method that ranks genes: sdacv or sda.")
        settings |= {"n_genes": options.n_genes, "selection": options.n_genes}
    if options.balanced:
        # SDA has no priors: shrinking the class frequencies fully makes them uniform.
        settings |= {"priors": "uniform"} if "priors" in known else {"lambda_freq": 1.0}
        settings |= {"scoring": "balanced_error"}
    return model.set_params(**{name: value for name, value in settings.items() if name in known})


def _shareable(options: Namespace, data: study.Data) -> study.Data:
    """The data without classes of one or two patients. Replicates count as one patient."""
    source = as_source(data.X)
    codes, groups = encode_labels(data.y, source).codes, encode_groups(data.groups, source)
    patients = group_replicates(source, groups, codes)
    return data.rows(samples.outside_small_classes(options, data.y, patients))
