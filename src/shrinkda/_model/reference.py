"""Choose reference genes: those that follow a sample's depth most closely. No label is used."""

import numpy as np

from shrinkda._array import Host
from shrinkda._data.source import Source
from shrinkda._model.normaliser import Normaliser, dense_on_host, reference_logs
from shrinkda._model.profile import evenly

N_REFERENCES = 20
CHOICE = 3  # At least so many genes compete for each place.
MOST_SAMPLES = 256  # that are looked at
SHORTLIST = 1000  # genes of the highest level, among which the references are sought
LEAST_CT, LARGEST_CT = 5, 64  # No Ct value is smaller, and no log or Ct value is larger.


def default_count(p: int) -> int:
    """Most of a small panel must be left to tell the classes apart."""
    return min(N_REFERENCES, max(1, p // 5))


def is_logged(values: Host) -> bool:
    """Whether these are logs or Ct values, and not counts or intensities."""
    finite = np.isfinite(values)
    if values.max(initial=0, where=finite) > LARGEST_CT:
        return False
    whole = not (np.floor(values) < values).any()
    return not (whole and 0 <= values.min(initial=LEAST_CT, where=finite) < LEAST_CT)


def fit_reference(source: Source, weights: Host, wanted: int | Host, barred: Host) -> Normaliser:
    """With so many genes that are not `barred`, or with these genes, under (n,) weights."""
    # A sample is looked at as often as its weight says.
    ends = np.cumsum(weights)
    rows = np.searchsorted(ends, evenly(int(ends[-1]), MOST_SAMPLES), side="right")
    values = dense_on_host(source.read(rows))
    logs = reference_logs(values, logged := is_logged(values))
    genes = _steadiest(logs, wanted, barred) if isinstance(wanted, int) else wanted
    if (unseen := genes[np.isnan(logs[:, genes]).all(axis=0)]).size:
        raise ValueError(f"The reference {source.describe(1, int(unseen[0]))} is always 0 or NaN.")
    return Normaliser("reference", genes, np.nanmean(logs[:, genes], axis=0), logged)


def _steadiest(logs: Host, count: int, barred: Host) -> Host:
    """The genes that vary least once each sample's median change is taken out.

    A gap hides how low a gene went, so only the genes with the fewest gaps are considered. And of
    many genes only the highest are, since an array's background is steady too, but has no depth.
    """
    measured = np.isfinite(logs).sum(axis=0)
    measured[barred] = 0
    measured[~(np.fmax.reduce(logs) > np.fmin.reduce(logs))] = 0
    if (usable := int(np.count_nonzero(measured))) < count:
        raise ValueError(f"reference_genes={count}, but only {usable} genes could serve.")
    genes = np.flatnonzero(measured >= np.sort(measured)[-min(CHOICE * count, usable)])
    levels = np.nanmean(logs[:, genes], axis=0)
    highest = np.argsort(-levels, kind="stable")[: max(SHORTLIST, CHOICE * count)]
    changes = logs[:, genes[highest]] - levels[highest]
    changes = changes[np.isfinite(changes).any(axis=1)]
    spread = np.nanstd(changes - np.nanmedian(changes, axis=1, keepdims=True), axis=0)
    return np.sort(genes[highest[np.argsort(spread, kind="stable")[:count]]])
