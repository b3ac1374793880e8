"""``shrinkda validate``."""

from argparse import Namespace

from shrinkda.cli import output, signatures, study
from shrinkda.cli.messages import spelled
from shrinkda.cli.tables import metrics_table

OUTPUTS = ("calls.csv", "metrics.csv", "report.html")


def run(options: Namespace) -> None:
    signatures.locate(options)
    study.check(options, OUTPUTS)
    signature = signatures.load(options)
    data = study.load(options, known_genes=signature.genes, gene_map=options.gene_map)
    result = signature.validate(
        data.X,
        data.y,
        groups=data.groups,
        gene_map=options.gene_map,
        recentre=options.recentre,
        check_scale=options.check_scale,
    )
    if options.output is not None:
        from shrinkda.cli.report import validation_report  # needs matplotlib

        calls = result.report.rename_axis("sample")
        calls.insert(0, "true_class", result.labels)
        with output.staged(options.output, OUTPUTS, options) as folder:
            output.write_table(calls, folder / "calls.csv")
            output.write_table(result.metrics, folder / "metrics.csv")
            page = validation_report(options, data, signature, result)
            (folder / "report.html").write_text(page, "utf-8", errors="replace")
    print(f"{spelled(result)}\n\n{metrics_table(result).to_string(max_rows=40)}")
    if options.output is not None:
        print(f"\nWrote {', '.join(OUTPUTS)} in {options.output}")
