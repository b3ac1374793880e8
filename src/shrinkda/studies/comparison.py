"""Gene selectors × classifiers, on the same outer folds."""

import html
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shrinkda import _parameters as parameters
from shrinkda.estimators.lda import LDA
from shrinkda.estimators.pam import PAMCV
from shrinkda.estimators.scrda import SCRDACV
from shrinkda.estimators.sda import SDA
from shrinkda.studies import notes
from shrinkda.studies.outcomes import FoldResult, Verdicts
from shrinkda.studies.study import Study


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """What `compare` found.

    Attributes
    ----------
    error : DataFrame
        Error rates, with a row for each selector and a column for each classifier.
    n_genes : Series
        The mean number of genes that each selector kept.
    n_samples, n_folds, n_repeats : int
        Samples, outer folds over all repeats, and the most that any sample was held out.
    groups, batch_table, notes
        As in `Evaluation`. The notes speak of the pair with the least error.
    """

    error: pd.DataFrame
    n_genes: pd.Series
    n_samples: int
    n_folds: int
    n_repeats: int
    groups: pd.Series | None
    batch_table: pd.DataFrame | None
    notes: tuple[str, ...]

    def _lines(self) -> list[str]:
        title = f"Held-out error on {self.n_samples:,} samples, {self.n_folds:,} outer folds"
        return [title, *self.notes]

    def _table(self) -> pd.DataFrame:
        genes = self.n_genes.map("{:,.0f}".format).rename("(genes)")
        table = pd.concat([self.error.map("{:.1%}".format), genes], axis=1)
        return table.rename_axis(index="selector", columns="classifier")

    def __repr__(self) -> str:
        return "\n".join([*self._lines(), "", self._table().to_string()])

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(html.escape, self._lines()))
        return f"<p>{lines}</p>{self._table().to_html(border=0)}"


def compare(
    X: Any,
    y: Any,
    *,
    selectors: Any = None,
    classifiers: Any = None,
    preset: str | None = None,
    cv: Any = 10,
    n_repeats: int = 10,
    groups: Any = None,
    batch: Any = None,
    covariates: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    device: str | None = None,
    progress: bool = True,
) -> Comparison:
    """Estimate the error of every classifier on the genes of every selector.

    In each outer training fold each selector picks genes, and each classifier is tuned and fitted
    on those genes.

    Parameters
    ----------
    X, y
        As in `evaluate`.
    selectors : list or mapping, optional
        Names from "PAM", "SDDA", "SLDA" and "SCRDA" (by default all), or estimators. A mapping
        gives them the names to show. None as an entry keeps every gene.
    classifiers : list or mapping, optional
        Likewise, from "LDA", "PAM", "SDDA", "SLDA" and "SCRDA". As classifiers, "SDDA" and "SLDA"
        keep every gene that they are given.
    preset : "huang2009", optional
        The paper's settings. "SCRDA" is then the "covariance" form on R's grid, and where Min-Min
        leaves a classifier several cells, its error is their mean.
    cv, n_repeats, groups, batch, covariates, n_jobs, random_state, progress
        As in `evaluate`.
    device : str, optional
        The `device` of those of our estimators that have none.

    Returns
    -------
    Comparison

    References
    ----------
    Huang, Quan, He and Zhou (2009), Journal of Experimental & Clinical Cancer Research 28:149.

    Examples
    --------
    >>> from shrinkda import compare, datasets
    >>> X, y = datasets.load_srbct(return_X_y=True)
    >>> compare(X, y, selectors=["PAM", "SLDA"], cv=5, n_repeats=1).error.shape
    (2, 5)
    """
    paper = preset is not None and parameters.one_of("preset", preset, ["huang2009"])
    grid = {"thresholds": np.linspace(0, 3, 10), "regularization": "covariance"} if paper else {}
    # Calibration changes no gene, and the paper's classifiers have none.
    known_selectors = {
        "PAM": PAMCV(),
        "SDDA": SDA(diagonal=True, calibrate=False),
        "SLDA": SDA(calibrate=False),
        "SCRDA": SCRDACV().set_params(**grid),
    }
    known_classifiers = {
        "LDA": LDA(),
        "PAM": PAMCV(calibrate=not paper),
        "SDDA": SDA(diagonal=True, selection=None, calibrate=not paper),
        "SLDA": SDA(selection=None, calibrate=not paper),
        "SCRDA": SCRDACV(calibrate=not paper).set_params(**grid),
    }
    rows = _named("selectors", selectors, known_selectors)
    columns = _named("classifiers", classifiers, known_classifiers)
    study = Study(
        X,
        y,
        groups,
        list(rows.values()),
        list(columns.values()),
        cv=cv,
        n_repeats=n_repeats,
        random_state=random_state,
        batch=batch,
        covariates=covariates,
        device=device,
    )
    design, n_genes = study.design, np.zeros(len(rows))
    cells = {(i, j): Verdicts(design) for i, j in np.ndindex(len(rows), len(columns))}

    def add(outcome: FoldResult) -> None:
        n_genes[:] += outcome.n_genes
        for (i, j), verdicts in cells.items():
            verdicts.add(outcome.test, outcome.calls[i][j])

    study.run(add, n_jobs=n_jobs, progress=progress, average_ties=preset is not None)
    errors = np.reshape([verdicts.error() for verdicts in cells.values()], (len(rows), -1))
    i, j = min(cells, key=lambda cell: errors[cell])
    best = f"The best pair ({list(rows)[i]} genes, {list(columns)[j]} classifier)"
    index = pd.Index(list(rows), name="selector")
    return Comparison(
        error=pd.DataFrame(errors, index, pd.Index(list(columns), name="classifier")),
        n_genes=pd.Series(n_genes / design.n_folds, index, name="n_genes"),
        n_samples=study.source.shape[0],
        n_folds=design.n_folds,
        n_repeats=design.n_repeats,
        groups=study.groups(),
        batch_table=study.batch_table(),
        notes=(
            *notes.on_calls(cells[i, j].scorecard(None), best, n_tried=len(cells)),
            *notes.on_batches(design, study.nuisances, study.adjusts_for),
            *notes.on_replicates(design, study.source.sample_names),
        ),
    )


def _named(what: str, given: Any, known: dict[str, Any]) -> dict[Any, Any]:
    """Estimators by the names that the table shows."""
    if given is None:
        return known
    if not isinstance(given, Mapping):
        single = isinstance(given, str) or hasattr(given, "fit")
        items, given, seen = [given] if single else given, {}, Counter[str]()
        for item in items:
            name = item if isinstance(item, str) else "all" if item is None else type(item).__name__
            seen[name] += 1
            given[name if seen[name] == 1 else f"{name} {seen[name]}"] = item
    if not given:
        raise ValueError(f"{what} is empty.")
    return {
        name: known[parameters.one_of(f"Each name in {what}", item, known)]
        if isinstance(item, str)
        else item
        for name, item in given.items()
    }
