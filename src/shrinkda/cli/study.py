"""What `fit` and `compare` share: cheap checks, then the labelled data."""

import importlib
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from shrinkda._backend import place_of
from shrinkda._inputs import as_source
from shrinkda.cli import output
from shrinkda.cli.options import READING
from shrinkda.files import read_grouped
from shrinkda.signature import transform


def check(options: Namespace, outputs: Sequence[str]) -> None:
    if options.label is None and options.samples is None:
        raise ValueError("Name the classes' row or column with --label, or give --samples.")
    if options.output is not None:
        output.check(options.output, outputs, options)
        importlib.import_module("shrinkda.plot")  # it says if matplotlib is missing
    place_of(np.empty(0), options.device).zeros(1)


def load(options: Namespace) -> tuple[pd.DataFrame, Any, dict[str, Any]]:
    """X after any transform, y, and the arguments that `evaluate` and `compare` both take."""
    X, y, groups = read_grouped(
        options.matrix,
        options.samples,
        label=options.label,
        groups=options.groups,
        **{name: getattr(options, name) for name in READING},
    )
    if options.transform is None:
        _hint_at_transform(X)
    else:
        X = transform(X, options.transform)  # sample by sample, so nothing leaks between folds
    resampling = {
        "cv": options.folds,
        "n_repeats": options.repeats,
        "groups": groups,
        "n_jobs": options.jobs,
        "random_state": options.seed,
        "progress": sys.stderr.isatty(),  # a bar would litter a log file
    }
    return X, y, resampling


def _hint_at_transform(X: pd.DataFrame) -> None:
    first = as_source(X).dense(place_of(np.empty(0)), slice(0, 20))
    values = first[np.isfinite(first)]
    if values.min(initial=0) < 0 or values.max(initial=0) <= 10:  # genotypes, scores
        return
    if (values == values.round()).all():
        warnings.warn("The values look like raw counts. Try --transform log-cpm.", stacklevel=1)
    elif values.max() > 1000:
        warnings.warn("The values do not look logged. Try --transform log2.", stacklevel=1)
