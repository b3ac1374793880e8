"""What a risk score achieved on samples that it did not learn from."""

import html
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from shrinkda._survival.concordance import comparable_pairs
from shrinkda._survival.curves import log_rank, median_survival, repetition
from shrinkda._survival.outcome import Outcome, read_outcome


@dataclass(frozen=True, repr=False, eq=False)
class SurvivalValidation:
    """How well risks and risk groups foretold survival.

    Attributes
    ----------
    concordance : float
        Harrell's index: the share of comparable pairs in which the higher risk had the earlier
        event. Chance gives 0.5.
    interval : (float, float)
        A 95% interval for it.
    logrank_statistic, logrank_p_value : float
        The log-rank test that the risk groups have one survival curve.
    samples : DataFrame
        Each sample's `event`, `time`, `risk` and `group`. Group 0 has the lowest risk.
    groups : DataFrame
        Each group's `samples`, `events` and `median_survival`, which is NaN if the group's
        Kaplan–Meier curve stays above a half.
    """

    concordance: float
    interval: tuple[float, float]
    logrank_statistic: float
    logrank_p_value: float
    samples: pd.DataFrame

    @property
    def groups(self) -> pd.DataFrame:
        rows = {
            group: (len(outcome), outcome.event.sum(), median_survival(outcome))
            for group, outcome in self.outcomes().items()
        }
        columns = ["samples", "events", "median_survival"]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("group")

    def outcomes(self) -> dict[int, Outcome]:
        """The follow-up of each group that has samples."""
        by_group = self.samples.groupby("group")
        return {int(group): read_outcome(rows[["event", "time"]]) for group, rows in by_group}

    def _lines(self) -> list[str]:
        low, high = self.interval
        return [
            f"Concordance {self.concordance:.3f} (95% interval {low:.3f} to {high:.3f})",
            f"Log-rank χ² {self.logrank_statistic:.1f}, p-value {self.logrank_p_value:.3g}",
        ]

    def __repr__(self) -> str:
        return "\n".join([*self._lines(), "", self.groups.to_string(na_rep="not reached")])

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(html.escape, self._lines()))
        return f"<p>{lines}</p>{self.groups.to_html(na_rep='not reached', border=0)}"


def validate_risks(
    outcome: Outcome,
    risk: NDArray[np.floating],
    group: NDArray[np.integer],
    names: pd.Index,
    patients: NDArray[np.integer] | None,
) -> SurvivalValidation:
    """Judge one model's risks and groups in an independent cohort."""
    pairs, test = comparable_pairs(outcome, risk), log_rank(outcome, group)
    return SurvivalValidation(
        concordance=float(pairs.concordance),
        interval=pairs.interval(patients),
        logrank_statistic=test.statistic,
        logrank_p_value=test.p_value(repetition(outcome, patients)),
        samples=pd.DataFrame(outcome.records(), names).assign(risk=risk, group=group),
    )
