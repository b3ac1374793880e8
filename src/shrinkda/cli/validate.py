"""``shrinkda validate``."""

from argparse import Namespace
from dataclasses import replace

from shrinkda.cli import output, signatures, study
from shrinkda.cli.messages import spelled
from shrinkda.cli.tables import metrics_table
from shrinkda.signature.scales import for_values

OUTPUTS = ("calls.csv", "metrics.csv", "report.html")


def run(options: Namespace) -> None:
    signatures.locate(options)
    study.check(options, OUTPUTS)
    signature = signatures.load(options)
    if signature.training.survival and options.time is None:
        raise ValueError("This signature is validated with --time and --event.")
    if options.time is not None and not signature.training.survival and len(signature.classes) > 2:
        raise ValueError("This signature is validated with --label.")
    names, known = signatures.covariates(options, signature), signatures.known(options, signature)
    data = study.to_validate(options, names, **known)
    arguments = signatures.arguments(options, data.covariates) | {"recentre": options.recentre}
    result = signature.validate(data.X, data.y, groups=data.groups, **arguments)
    if options.output is not None:
        from shrinkda.cli.report import validation_report  # needs matplotlib

        if options.recentre and options.check_scale:  # The site may have its own transform.
            used = for_values(signature, data.X, options.gene_map)[0]
            signature = replace(signature, transform=used.transform)
        with output.staged(options.output, OUTPUTS, options) as folder:
            if options.time:
                calls, metrics = result.samples, result.groups
            else:
                calls, metrics = result.report.copy(), result.metrics
                calls.insert(0, "true_class", result.labels)
            output.write_table(calls.rename_axis("sample"), folder / "calls.csv")
            output.write_table(metrics, folder / "metrics.csv")
            page = validation_report(options, data, signature, result)
            (folder / "report.html").write_text(page, "utf-8", errors="replace")
    print(spelled(result))
    if not options.time:
        print(f"\n{metrics_table(result).to_string(max_rows=40)}")
    if options.output is not None:
        print(f"\nWrote {', '.join(OUTPUTS)} in {options.output}")
