"""What the results of `evaluate` and of `Signature.validate` have in common."""

import html
from collections.abc import Hashable
from dataclasses import dataclass

import pandas as pd

from shrinkda._array.shared import cached_property
from shrinkda._stats.metrics import Difference, Scorecard


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """Calls of labelled samples. Each figure is worked out when it is first asked for."""

    card: Scorecard
    label_name: Hashable

    @cached_property
    def error(self) -> float:
        return self.card.error().value

    @cached_property
    def interval(self) -> tuple[float, float]:
        return self.card.error()[1:]

    @cached_property
    def confusion(self) -> pd.DataFrame:
        return self.card.confusion()

    @cached_property
    def class_errors(self) -> pd.Series:
        return pd.Series(self.card.class_errors(), self.card.classes, name="error")

    @cached_property
    def balanced_error(self) -> float:
        return float(self.class_errors.mean())

    @cached_property
    def labels(self) -> pd.Series:
        card = self.card
        return pd.Series(card.classes[card.truth], card.samples, name=self.label_name)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return self.card.metrics()

    def versus(self, other: "Result") -> Difference:
        """This result's error less that of another on the same samples, with a paired interval.

        Parameters
        ----------
        other : the result of `evaluate` or of `Signature.validate`

        Returns
        -------
        difference : float
            Below zero if this result is the better one.
        interval : (float, float)
            A 95% interval, which respects the groups of either result.
        p_value : float
            Two-sided, for no difference.

        Examples
        --------
        >>> from shrinkda import LDA, PAM, datasets, evaluate
        >>> X, y = datasets.load_srbct(return_X_y=True)
        >>> evaluate(PAM(3), X, y).versus(evaluate(LDA(), X, y)).interval[1] < 0
        True
        """
        if not isinstance(other, Result):
            raise TypeError(f"Expected the result of evaluate or validate, not {type(other)}.")
        return self.card.versus(other.card)

    def _headline(self) -> str:
        low, high = self.interval
        return (
            f"Error {self.error:.1%} (95% interval {low:.1%} to {high:.1%}), "
            f"balanced error {self.balanced_error:.1%}"
        )

    def _lines(self) -> list[str]:
        """The sentences above the table."""
        raise NotImplementedError

    def _table(self) -> pd.DataFrame:
        errors = self.class_errors.map("{:.1%}".format, na_action="ignore").fillna("")
        count = "{:,.1f}" if self.card.times.max() > 1 else "{:,.0f}"
        table = pd.concat([self.confusion.map(count.format), errors], axis=1)
        return table.rename_axis(index="true", columns="predicted")

    def __repr__(self) -> str:
        return "\n".join([*self._lines(), "", self._table().to_string(max_rows=40, max_cols=20)])

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(html.escape, self._lines()))
        return f"<p>{lines}</p>{self._table().to_html(max_rows=40, max_cols=20, border=0)}"
