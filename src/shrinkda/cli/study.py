"""What the commands on labelled samples share: cheap checks, then the data."""

import importlib
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from shrinkda._array import place_of
from shrinkda.cli import matrices, output, samples
from shrinkda.signature import transform
from shrinkda.signature.transforms import suited_transform

KINDS = {"log-cpm": "raw counts", "log2": "intensities that are not logged"}


@dataclass(frozen=True)
class StudyData:
    X: pd.DataFrame
    y: Any  # a Series of classes, or a DataFrame of event and time
    groups: pd.Series | None
    covariates: pd.DataFrame | None
    batch: pd.Series | None = None
    transform: str | None = None  # what is still to be done to X
    logged_first: str = ""  # what was done to some pooled studies, in words

    @property
    def design(self) -> dict[str, Any]:
        """The arguments that `fit`, `evaluate` and `compare` all take."""
        return {"groups": self.groups, "batch": self.batch, "covariates": self.covariates}

    def rows(self, kept: np.ndarray) -> "StudyData":
        if kept.all():
            return self
        tables = {k: v for k, v in vars(self).items() if isinstance(v, pd.Series | pd.DataFrame)}
        return replace(self, **{name: table[kept] for name, table in tables.items()})


def check(options: Namespace, outputs: Sequence[str]) -> None:
    if (options.time is None) != (options.event is None) or (options.time and options.label):
        raise ValueError("For survival, give both --time and --event, and no --label.")
    if not (options.label or options.samples or options.time):
        raise ValueError("Name the classes' row or column with --label, or give --samples.")
    if options.output is not None:
        output.check(options.output, outputs, options)
        importlib.import_module("shrinkda.plot")  # it says if matplotlib is missing
    place_of(np.empty(0), getattr(options, "device", None))


def to_train(options: Namespace) -> StudyData:
    """The data of `fit` and `compare`."""
    named = [options.batch, *options.covariates]
    table = _with_outcome(options, matrices.read_pooled(options, **_hints(options, named)))
    data = StudyData(
        table.X,
        table.y,
        samples.find_groups(options, table),
        samples.typed_covariates(options, table.about),
        samples.find_batch(options, table),
    )
    return _with_transform(options, data, table.study)


def to_validate(options: Namespace, covariates: list[str], **hints: Any) -> StudyData:
    table = _with_outcome(
        options, matrices.read_one(options, **_hints(options, covariates), **hints)
    )
    given = table.about[covariates] if covariates else None
    return StudyData(table.X, table.y, samples.find_groups(options, table), given)


def resampling(options: Namespace) -> dict[str, Any]:
    """The arguments that `evaluate` and `compare` both take."""
    return {
        "cv": options.folds,
        "n_repeats": options.repeats,
        "n_jobs": options.jobs,
        "random_state": options.seed,
        "progress": sys.stderr.isatty(),  # a bar would litter a log file
    }


def _hints(options: Namespace, more: list[str]) -> dict[str, Any]:
    """The columns that the options name must exist, and are never genes."""
    named = options.groups, options.time, options.event, *more
    return {
        "label": False if options.time else options.label,
        "annotations": [name for name in named if name not in (None, samples.NONE)],
    }


def _with_outcome(options: Namespace, table: matrices.SampleTable) -> matrices.SampleTable:
    if options.time is None:
        if table.y is None:
            raise ValueError(
                "The sample sheet has no classes. Name their row or column with --label."
            )
        return table
    y = samples.follow_up(options, table.about)
    kept, study = table.X.index.isin(y.index), table.study
    return matrices.SampleTable(
        table.X[kept], y, table.about[kept], None if study is None else study[kept]
    )


def _with_transform(options: Namespace, data: StudyData, study: pd.Series | None) -> StudyData:
    """Name the transform that the data need. Studies of different kinds get theirs at once."""
    if options.transform is not None or options.portable:
        return (
            data
            if options.transform == samples.NONE
            else replace(data, transform=options.transform)
        )
    parts = {"": data.X} if study is None else dict(list(data.X.groupby(study, sort=False)))
    suited = {name: suited_transform(part) for name, part in parts.items()}
    advice = "To take them as they are, use --transform none."
    if len(set(suited.values())) > 1:
        done = ", ".join(f"{name} by {kind}" for name, kind in suited.items() if kind)
        options.messages.note(
            f"The studies' values are of different kinds, so some were logged first: {done}. The "
            f"signature takes values that are logged already. {advice}"
        )
        X = pd.concat([transform(parts[name], kind) for name, kind in suited.items()])
        return replace(data, X=X, logged_first=done)
    if kind := next(iter(suited.values())):
        options.messages.note(
            f"The values look like {KINDS[kind]}, so --transform {kind} is used. {advice}"
        )
    return replace(data, transform=kind)
