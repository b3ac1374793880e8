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
TUNED = "a method that is tuned: sdacv, pamcv or scrdacv"
# For each option, the parameters of which it sets any that the estimator has, and who has them.
PARAMETERS = {
    "n_genes": ({"n_genes", "selection"}, "a method that ranks genes: sdacv or sda"),
    "max_genes": ({"max_genes"}, TUNED),
    "portable": ({"portable"}, TUNED),
    "risk_groups": ({"n_groups"}, "--time and --event"),
    **{name: ({name}, "") for name in ("include", "exclude", "reference_genes")},
}


def run(options: Namespace) -> None:
    model = _estimator(options)
    study.check(options, OUTPUTS)
    from shrinkda.cli.report import fit_report  # needs matplotlib

    data = _shareable(options, study.to_train(options))
    if (options.n_genes or 0) > data.X.shape[1]:
        raise ValueError(f"--n-genes is more than the matrix's {data.X.shape[1]:,} genes.")
    model.set_params(normalise=data.transform)
    resampling = study.resampling(options) | {"n_permutations": options.permutations}
    result = shrinkda.evaluate(model, data.X, data.y, **data.design, **resampling)
    model.fit(data.X, data.y, **data.design)
    signature, genes = model.signature(), model.gene_table()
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
    print(f"On all samples, {type(model).__name__} chose {len(signature.markers):,} genes.")
    if len(references := signature.reference_genes):
        print(f"Measure also the reference genes: {', '.join(references)}")
    print(f"Wrote {written} in {options.output}")


def _estimator(options: Namespace) -> Any:
    if options.time and options.method not in (None, "pamcv"):
        raise ValueError("Survival has one method, pamcv.")
    if options.n_genes and options.max_genes:
        raise ValueError("Give --n-genes or --max-genes, not both.")
    if options.reference_genes is not None:
        if options.transform not in (None, "reference"):
            raise ValueError(
                f"--reference-genes takes the place of --transform {options.transform}."
            )
        options.transform = "reference"
    name = "SurvivalPAMCV" if options.time else (options.method or "sdacv").upper()
    model = getattr(shrinkda, name)(device=options.device)
    known = model.get_params()
    settings = {"random_state": options.seed, "calibrate": True}
    for option, (parameters, needs) in PARAMETERS.items():
        if value := getattr(options, option):
            if not known.keys() & parameters:
                raise ValueError(f"--{option.replace('_', '-')} needs {needs}.")
            settings |= dict.fromkeys(parameters, value)
    if options.balanced:
        if options.time:
            raise ValueError("--balanced needs --label.")
        # SDA has no priors: shrinking the class frequencies fully makes them uniform.
        settings |= {"priors": "uniform"} if "priors" in known else {"lambda_freq": 1.0}
        settings |= {"scoring": "balanced_error"}
    return model.set_params(**{name: value for name, value in settings.items() if name in known})


def _shareable(options: Namespace, data: study.StudyData) -> study.StudyData:
    """The data without classes of one or two patients. Replicates count as one patient."""
    if options.time is None:
        data = data.rows(samples.outside_small_classes(options, data.y, _patients(data)))
    samples.refuse_rare_levels(options, data.covariates)
    return data


def _patients(data: study.StudyData) -> Any:
    source = as_source(data.X)
    codes, groups = encode_labels(data.y, source).codes, encode_groups(data.groups, source)
    return group_replicates(source, groups, codes)
