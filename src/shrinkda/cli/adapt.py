"""``shrinkda adapt``."""

from argparse import Namespace

from shrinkda.cli import output, signatures


def run(options: Namespace) -> None:
    signatures.locate(options)
    if (target := options.output).suffix.lower() != ".json":
        raise ValueError(f"--output must end in .json, unlike {target}.")
    output.check(target.parent, [target.name], options)
    signature = signatures.load(options)
    X, arguments = signatures.unlabelled(options, signature)
    adapted = signature.adapt(X, **arguments)
    with output.staged(target.parent, [target.name], options) as folder:
        adapted.save(folder / target.name, private=options.private)
    assert adapted.mix is not None
    shares = adapted.mix.map("{:.0%}".format).to_string(max_rows=40)
    print(f"The inferred mix of classes in these {len(X):,} samples:\n{shares}\nWrote {target}")
