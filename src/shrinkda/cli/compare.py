"""``shrinkda compare``."""

from argparse import Namespace

from shrinkda import compare
from shrinkda.cli import output, study
from shrinkda.cli.messages import spelled
from shrinkda.signature import transform

OUTPUTS = ("comparison.csv", "comparison.html")


def run(options: Namespace) -> None:
    study.check(options, OUTPUTS)
    data = study.to_train(options)
    X = transform(data.X, data.transform)  # It goes sample by sample, so nothing leaks.
    settings = {"preset": options.preset, "device": options.device}
    result = compare(X, data.y, **settings, **data.design, **study.resampling(options))
    if options.output is not None:
        from shrinkda.cli.report import comparison_report  # needs matplotlib

        with output.staged(options.output, OUTPUTS, options) as folder:
            output.write_table(result.error.join(result.n_genes), folder / "comparison.csv")
            page = comparison_report(options, data, result)
            (folder / "comparison.html").write_text(page, "utf-8", errors="replace")
    print(spelled(result))
    if options.output is not None:
        print(f"\nWrote {', '.join(OUTPUTS)} in {options.output}")
