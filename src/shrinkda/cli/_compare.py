"""``shrinkda compare``."""

from argparse import Namespace

from shrinkda import compare
from shrinkda.cli import _output, _study

OUTPUTS = ("comparison.csv", "comparison.html")


def run(options: Namespace) -> None:
    _study.check(options, OUTPUTS)
    X, y, resampling = _study.load(options)
    result = compare(X, y, preset=options.preset, device=options.device, **resampling)
    if options.output is not None:
        from shrinkda.cli._report import comparison_report  # needs matplotlib

        with _output.staged(options.output, OUTPUTS, options) as folder:
            _output.write_table(result.error.join(result.n_genes), folder / "comparison.csv")
            page = comparison_report(options, X, result)
            (folder / "comparison.html").write_text(page, "utf-8", errors="replace")
    print(result)
    if options.output is not None:
        print(f"\nWrote {', '.join(OUTPUTS)} in {options.output}")
