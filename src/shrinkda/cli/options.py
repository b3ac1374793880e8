"""The commands' options. This module imports nothing heavy, so that help comes at once."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from shrinkda import __version__

METHODS = ("sdacv", "pamcv", "scrdacv", "sda", "lda")
TRANSFORMS = ("log2", "log-cpm", "none")
NORMALISERS = ("log2", "log-cpm", "reference", "none")
TABLES = ("spearman", "pearson", "euclidean", "coefficients")
# These are passed on to `read`.
READING = ("columns", "layer", "genes", "ignore", "sheet", "sep", "decimal", "encoding")
RECENTRE = "first adapt the signature to these samples, whatever their mix of classes"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"shrinkda: error: {message} (see '{self.prog} --help')\n")


def parser() -> Parser:
    top = Parser(prog="shrinkda", description="Gene signatures by shrinkage discriminant analysis.")
    top.add_argument("--version", action="version", version=f"shrinkda {__version__}")
    commands = top.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> Parser:
        return commands.add_parser(name, help=summary, description=summary)

    command("demo", "Tune PAM and SCRDA on the bundled SRBCT tumour data.")

    fit = command("fit", "Find a signature, estimate its error, and write a report.")
    _study(fit, NORMALISERS)
    _survival(fit)
    _output(fit, "DIR", "folder for the signature, the gene table and the report", required=True)
    add = fit.add_argument_group("the model").add_argument
    add("--method", type=str.lower, choices=METHODS, help="default: sdacv")
    add("--n-genes", type=_at_least(1), metavar="N", help="keep exactly so many genes")
    add("--max-genes", type=_at_least(1), metavar="N", help="keep no more genes than this")
    genes = "names with commas between them, or a file with one on each line"
    add("--include", type=_genes, metavar="GENES", help=f"genes to keep in any case: {genes}")
    add("--exclude", type=_genes, metavar="GENES", help="genes never to choose")
    reference = "normalise against so many stable genes, or against these"
    add("--reference-genes", type=_count_or_genes, metavar="N|GENES", help=reference)
    add("--portable", action="store_true", help="make a signature for other platforms too")
    add("--risk-groups", type=_at_least(2), metavar="N", help="with --time (default: 2)")
    add("--balanced", action="store_true", help="weigh classes equally, however rare")
    add("--private", action="store_true", help="keep classes of one or two patients; do not share")
    add = _resampling(fit, repeats=3).add_argument
    shuffles = "shuffles of the labels, for a p-value (default: 0)"
    add("--permutations", type=_at_least(0), default=0, metavar="N", help=shuffles)
    _reading(fit)

    predict = command("predict", "Apply a signature to new samples.")
    _signature(predict)
    _matrix(predict)
    _output(predict, "FILE", ".csv, .tsv, .xlsx or .h5ad (default: CSV on standard output)")
    add = predict.add_argument
    add("--recentre", action="store_true", help=RECENTRE)
    add("--device", help="not needed: a signature is applied on the CPU")
    _reading(predict)

    adapt = command("adapt", "Move a signature to another site, from its unlabelled samples.")
    _signature(adapt)
    _matrix(adapt)
    _output(adapt, "FILE", ".json file for the adapted signature", required=True)
    private = "write a signature with a class of one or two patients; do not share"
    adapt.add_argument("--private", action="store_true", help=private)
    _reading(adapt)

    validate = command("validate", "Score a signature on labelled samples that it has not seen.")
    _signature(validate)
    _labelled(validate)
    _survival(validate)
    _output(validate, "DIR", "folder for the calls, metrics and report (default: only print them)")
    validate.add_argument(
        "--adapt", "--recentre", dest="recentre", action="store_true", help=RECENTRE
    )
    _reading(validate)

    compare = command("compare", "Compare gene selectors and classifiers on the same folds.")
    _study(compare, TRANSFORMS)
    compare.set_defaults(time=None, event=None, portable=False)
    _output(compare, "DIR", "folder for the table and a report (default: only print the table)")
    compare.add_argument("--preset", choices=["huang2009"], help="use that paper's settings")
    _resampling(compare, repeats=1)
    _reading(compare)
    return top


def _signature(command: Parser) -> None:
    what = "signature.json, its folder, or a table of centroids or coefficients"
    command.add_argument("signature", type=_path, metavar="SIGNATURE", help=what)
    add = command.add_argument_group("applying the signature").add_argument
    add("--gene-map", type=_path, metavar="FILE", help="two columns that pair the genes' names")
    add("--no-check-scale", dest="check_scale", action="store_false", help="accept another scale")
    add = command.add_argument_group("if SIGNATURE is a table").add_argument
    add("--table", type=str.lower, choices=TABLES, help="how to compare centroids, or coefficients")
    add("--classes", type=_names, metavar="A,B", help="the classes; one column speaks for B")
    add("--transform", choices=NORMALISERS, help="what to do to MATRIX; a signature file knows")


def _matrix(command: Parser) -> None:
    add = command.add_argument
    what = "measurements: text, xlsx, parquet, rds, h5ad, a folder, or several files"
    add("matrix", type=_path, nargs="+", metavar="MATRIX", help=what)
    sheet = "sample sheet, or CLS file"
    add("--samples", type=_path, action="append", default=[], metavar="SHEET", help=sheet)


def _labelled(command: Parser) -> None:
    _matrix(command)
    add = command.add_argument
    add("--label", metavar="NAME", help="the row or column that holds the classes")
    groups = (
        "which samples share a patient, or 'none' (default: a patient, subject or donor column)"
    )
    add("--groups", metavar="NAME", help=groups)


def _survival(command: Parser) -> None:
    add = command.add_argument_group("survival, in place of --label").add_argument
    add("--time", metavar="NAME", help="the row or column of follow-up times")
    add("--event", metavar="NAME", help="the one with 1 for an event, and 0 for a censored time")


def _study(command: Parser, transforms: tuple[str, ...]) -> None:
    _labelled(command)
    add = command.add_argument
    transform = "default: log-cpm for raw counts, log2 for intensities, and otherwise none"
    add("--transform", "--normalise", choices=transforms, help=transform)
    batch = "each sample's batch, or 'none' (default: its file among several, or a batch column)"
    add("--batch", metavar="NAME", help=batch)
    more: Any = {"type": _names, "action": "extend", "default": [], "metavar": "A,B"}
    add("--covariates", help="rows or columns to adjust for, such as age and sex", **more)
    add("--device", help="cpu, cuda or cuda:N (default: cpu)")


def _output(command: Parser, metavar: str, what: str, *, required: bool = False) -> None:
    command.add_argument(
        "-o", "--output", type=_path, metavar=metavar, required=required, help=what
    )
    command.add_argument("--force", action="store_true", help="replace earlier results")


def _resampling(command: Parser, repeats: int) -> argparse._ArgumentGroup:
    group = command.add_argument_group("estimating the error")
    for flag, kind, default, what in [
        ("--folds", _at_least(2), 10, "outer folds"),
        ("--repeats", _at_least(1), repeats, "draws of the folds"),
        ("--seed", _at_least(0), 0, "seed of all random draws"),
        ("--jobs", _at_least(1), 1, "folds fitted at once"),
    ]:
        what = f"{what} (default: {default})"
        group.add_argument(flag, type=kind, default=default, metavar="N", help=what)
    return group


def _reading(command: Parser) -> None:
    add = command.add_argument_group("reading MATRIX, where the file leaves doubt").add_argument
    values = "the columns of values, by name or as in '*_TPM' (may be repeated)"
    add("--columns", action="append", metavar="NAME", help=values)
    add("--layer", metavar="NAME", help="the layer of an h5ad file, or 'raw'")
    add("--genes", choices=["rows", "columns"], help="where the genes are")
    leave_out = "a row or column to leave out (may be repeated)"
    add("--ignore", action="append", default=[], metavar="NAME", help=leave_out)
    add("--sheet", metavar="NAME", help="the worksheet with the measurements")
    tabs = {"tab": "\t", r"\t": "\t"}
    add("--sep", type=lambda text: tabs.get(text, text), help="the field separator, or 'tab'")
    add("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ','")
    add(
        "--encoding",
        type=_encoding,
        default="utf-8-sig",
        metavar="NAME",
        help="such as cp1252 (default: UTF-8)",
    )


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _genes(text: str) -> list[str]:
    if not os.path.isfile(path := _path(text)):
        return _names(text)
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise argparse.ArgumentTypeError(f"cannot read {path} ({error})") from None
    return [line.strip() for line in lines if line.strip()]


def _count_or_genes(text: str) -> int | list[str]:
    return _at_least(1)(text) if text.isdecimal() else _genes(text)


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a text encoding") from None
    return name


def _at_least(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"needs a whole number from {least} up, not {text!r}")
        return int(text)

    return parse
