"""Survival curves."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import coolwarm

from shrinkda._survival import curves
from shrinkda.plot.drawing import axes, require

MAX_MARKS = 500  # of censored times on one curve; more would hide it


def kaplan_meier(result: Any, *, ax: Axes | None = None) -> Axes:
    """The survival curve of each risk group, with its 95% band and a tick at each censored time.

    Parameters
    ----------
    result : the result of `evaluate` on a SurvivalPAMCV, or of its signature's `validate`
        Both place samples in groups without seeing their times.
    ax : Axes, optional

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from shrinkda import SurvivalPAMCV, evaluate, plot
    >>> X = np.random.default_rng(0).normal(size=(80, 20))
    >>> y = pd.DataFrame({"event": X[:, 1] < 1, "time": np.exp(X[:, 0])})
    >>> ax = plot.kaplan_meier(evaluate(SurvivalPAMCV(), X, y, n_repeats=1))
    """
    require(result, "outcomes", "the result of evaluate or validate on survival times")
    outcomes = result.outcomes()
    ax = axes(ax, 6.4, 4.6)
    for group, outcome in outcomes.items():
        curve = curves.kaplan_meier(outcome)
        times, shares = np.r_[0, curve.quantiles], np.r_[1, curve.probabilities]
        # The middle of this colour map is pale, so all its colours are darkened.
        colour = 0.8 * np.array(coolwarm(group / max(*outcomes, 1))[:3])
        label = f"{group}: {len(outcome):,} samples, {outcome.event.sum():,} events"
        ax.step(times, shares, where="post", color=colour, label=label)
        low, high = curves.confidence_band(curve)
        ax.fill_between(curve.quantiles, low, high, step="post", color=colour, alpha=0.15, lw=0)
        censored = np.unique(outcome.time[~outcome.event])
        censored = censored[:: len(censored) // MAX_MARKS + 1]
        ax.plot(censored, curve.evaluate(censored), "|", color=colour)
    ax.legend(title="Risk group", frameon=False, fontsize="small")
    ax.set(xlabel="Time", ylabel="Share without the event", xlim=(0, None), ylim=(0, 1.02))
    ax.set_title(
        f"Concordance {result.concordance:.2f}, log-rank p-value {result.logrank_p_value:.2g}"
    )
    return ax
