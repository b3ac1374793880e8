"""What the sample sheet says beyond the label, and what the commands take from it unasked."""

import re
from argparse import Namespace

import numpy as np
import pandas as pd

from shrinkda._data.inputs import some
from shrinkda._model.profile import SMALLEST_CLASS, count_patients

NONE = "none"  # as an option's value, it turns the automatic choice off
# A heading in lower case, with a space between its words: "patient id", "bcr patient barcode".
_NUMBER = r" ?(id|identifier|no|nr|num|number|code|name|barcode|uuid)s?"
PATIENT = re.compile(
    rf"(.* )?((patient|subject|donor|individual|participant|person)s?({_NUMBER})?"
    rf"|(case|pt|pat|u?subj|animal|mouse){_NUMBER}|pid|mrn)( ch1)?"
)


def named_columns(options: Namespace) -> list[str]:
    """The columns that the options name, which must exist and are never genes."""
    return [name for name in [options.groups] if name not in (None, NONE)]


def find_groups(options: Namespace, about: pd.DataFrame, label: object) -> pd.Series | None:
    """Each sample's patient: from `--groups`, or else from a column that repeats patients."""
    if options.groups == NONE:
        return None
    if options.groups is not None:
        if (lacking := about.index[about[options.groups].isna()]).size:
            raise ValueError(f"{options.groups!r} is missing for {some(lacking)}.")
        return about[options.groups]
    candidates = [
        _numbered(column)
        for name, column in about.items()
        if name != label
        and PATIENT.fullmatch(_words(name))
        and 1 < column.nunique() < column.count()
    ]
    if not candidates:
        return None
    groups = min(candidates, key=pd.Series.nunique)
    options.messages.note(
        f"Grouping the {len(groups):,} samples by {groups.name!r}, which has "
        f"{groups.nunique():,} different values. To take them as independent, use --groups none."
    )
    return groups


def outside_small_classes(
    options: Namespace, y: pd.Series, groups: np.ndarray | None
) -> np.ndarray:
    """Which samples to keep, so that the signature gives no patient away."""
    codes, classes = pd.factorize(y)
    small = count_patients(codes, groups) < SMALLEST_CLASS
    if options.private or not small.any():
        return np.ones(len(y), bool)
    why = (
        f"Class {some(classes[small], 20)} has only one or two patients, who could be recognised "
        "from the signature"
    )
    advice = "To keep it, in a signature that you will not share, use --private."
    if (~small).sum() < 2:
        raise ValueError(f"{why}, and without it there are no two classes to tell apart. {advice}")
    options.messages.note(f"{why}, and is left out ({small[codes].sum():,} samples). {advice}")
    return ~small[codes]


def _words(heading: str) -> str:
    return " ".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower()))


def _numbered(column: pd.Series) -> pd.Series:
    """A number for each value. A sample without one is a group of its own."""
    numbers = pd.factorize(column)[0]
    numbers[numbers < 0] = numbers.max() + 1 + np.arange((numbers < 0).sum())
    return pd.Series(numbers, column.index, name=column.name)
