"""What the sample sheet says beyond the label, and what the commands take from it unasked."""

import re
from argparse import Namespace

import numpy as np
import pandas as pd

from shrinkda._data.inputs import some
from shrinkda._model.portrait import SMALLEST_CLASS
from shrinkda._model.profile import count_patients
from shrinkda.cli.matrices import SampleTable

NONE = "none"  # as an option's value, it turns the automatic choice off
# A heading in lower case, with a space between its words: "patient id", "bcr patient barcode".
_NUMBER = r" ?(id|identifier|no|nr|num|number|code|name|barcode|uuid)s?"
PATIENT = re.compile(
    rf"(.* )?((patient|subject|donor|individual|participant|person)s?({_NUMBER})?"
    rf"|(case|pt|pat|u?subj|animal|mouse){_NUMBER}|pid|mrn)( ch1)?"
)
BATCH = re.compile(rf"(.* )?batch({_NUMBER})?( ch1)?")
# How sheets write an event, and a time that is censored. cBioPortal has "1:DECEASED".
EVENT = re.compile(r"1(\.0*|:.*)?|true|t|yes|y|dead|died|death|deceased|event")
CENSORED = re.compile(r"0(\.0*|:.*)?|false|f|no|n|alive|living|censored")


def find_groups(options: Namespace, table: SampleTable) -> pd.Series | None:
    """Each sample's patient: from `--groups`, or else from a column that repeats patients."""
    if options.groups is not None:
        return _named(table.about, options.groups)
    if not (candidates := [_numbered(column) for column in _repeating(table, PATIENT)]):
        return None
    groups = min(candidates, key=pd.Series.nunique)
    options.messages.note(
        f"Grouping the {len(groups):,} samples by {groups.name!r}, which has "
        f"{groups.nunique():,} different values. To take them as independent, use --groups none."
    )
    return groups


def find_batch(options: Namespace, table: SampleTable) -> pd.Series | None:
    """Each sample's batch: from `--batch`, or else its file, or else from a batch column."""
    if options.batch is not None:
        return _named(table.about, options.batch)
    columns = [each for each in _repeating(table, BATCH) if each.name not in options.covariates]
    columns.sort(key=lambda column: len(column.name))  # A plain "batch" comes first.
    if (batch := next(iter(columns), None) if table.study is None else table.study) is None:
        return None
    batch = batch.fillna("(not given)")
    options.messages.note(
        f"Taking {batch.name!r} for {batch.nunique():,} batches, whose offsets are removed and "
        "which are left out whole. To ignore them, use --batch none."
    )
    return batch


def typed_covariates(options: Namespace, about: pd.DataFrame) -> pd.DataFrame | None:
    """The columns of `--covariates`. One that holds only numbers is a number."""
    columns, kinds = {}, []
    for name in options.covariates:
        text = _complete(about[name])
        numbers = pd.to_numeric(text, errors="coerce")
        is_number, levels = numbers.notna().all(), text.nunique()
        if not is_number and (2 * levels > len(text) or (numbers.nunique() > 10)):
            raise ValueError(
                f"Covariate {name!r} has {levels:,} different values, and is no number for "
                f"{some(text.index[numbers.isna()], 3)}: {some(text[numbers.isna()].array, 3)}."
            )
        columns[name] = numbers if is_number else text
        kinds.append(f"{name!r} ({'a number' if is_number else f'{levels} categories'})")
    if not columns:
        return None
    options.messages.note(f"Adjusting for {', '.join(kinds)}.")
    return pd.DataFrame(columns)


def follow_up(options: Namespace, about: pd.DataFrame) -> pd.DataFrame:
    """The event and time of the samples that have both."""
    known = about[[options.event, options.time]].dropna()
    if known.empty:
        raise ValueError(f"No sample has both {options.event!r} and {options.time!r}.")
    if (lacking := about.index.difference(known.index)).size:
        options.messages.note(f"Left out {len(lacking):,} without follow-up: {some(lacking)}.")
    words, text = known.iloc[:, 0].str.lower(), known.iloc[:, 1]
    event, time = words.str.fullmatch(EVENT), pd.to_numeric(text, errors="coerce")
    if (odd := words[~event & ~words.str.fullmatch(CENSORED)]).size:
        raise ValueError(
            f"{options.event!r} must be 1 for an event and 0 for a censored time (or TRUE and "
            f"FALSE, or dead and alive), not {some(odd.unique())}."
        )
    if (odd := text[~(time >= 0)]).size:
        raise ValueError(f"{options.time!r} must be a time from 0 up, not {some(odd.unique())}.")
    return pd.DataFrame({"event": event.astype(bool), "time": time})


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


def refuse_rare_levels(options: Namespace, covariates: pd.DataFrame | None) -> None:
    """A category's effects are saved in the signature, and so give few patients away too."""
    if covariates is None or options.private:
        return
    for name, column in covariates.select_dtypes(exclude="number").items():
        counts = column.value_counts()
        if (rare := counts.index[counts < SMALLEST_CLASS]).size:
            raise ValueError(
                f"Only one or two patients have {name!r} {some(rare)}, and they could be "
                "recognised from the signature. Merge it with another category, or use --private."
            )


def _named(about: pd.DataFrame, name: str) -> pd.Series | None:
    return None if name == NONE else _complete(about[name])


def _complete(column: pd.Series) -> pd.Series:
    if (lacking := column.index[column.isna()]).size:
        raise ValueError(f"{column.name!r} is missing for {some(lacking)}.")
    return column


def _repeating(table: SampleTable, heading: re.Pattern[str]) -> list[pd.Series]:
    """The columns with such a heading that sort the samples into several sets, unlike the label."""
    label = table.y.name if isinstance(table.y, pd.Series) else None
    return [
        column
        for name, column in table.about.items()
        if name != label
        and heading.fullmatch(_words(name))
        and 1 < column.nunique() < column.count()
    ]


def _words(heading: str) -> str:
    return " ".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower()))


def _numbered(column: pd.Series) -> pd.Series:
    """A number for each value. A sample without one is a group of its own."""
    numbers = pd.factorize(column)[0]
    numbers[numbers < 0] = numbers.max() + 1 + np.arange((numbers < 0).sum())
    return pd.Series(numbers, column.index, name=column.name)
