"""Choose reference genes: those that follow a sample's depth most closely. No label is used."""

import numpy as np

from shrinkda._array import Host
from shrinkda._data.source import Source
from shrinkda._model.normaliser import Normaliser, on_host, reference_logs
from shrinkda._model.profile import evenly

N_REFERENCES = 10
MOST_SAMPLES = 256  # that are looked at
LARGEST_CT = 64  # No log or Ct value is larger.


def is_logged(values: Host) -> bool:
    """Whether these are logs or Ct values, and not counts or intensities."""
    values = values[np.isfinite(values)]
    if values.min(initial=0) < 0:
        return True
    small_counts = (values % 1 == 0).all() and values.min(initial=1) == 0
    return bool(values.max(initial=0) <= LARGEST_CT and not small_counts)


def fit_reference(source: Source, rows: Host, wanted: int | Host, barred: Host) -> Normaliser:
    """From some training `rows`, with so many genes that are not `barred`, or with these genes."""
    looked_at = Source(source.read(rows[evenly(len(rows), MOST_SAMPLES)]))
    values = looked_at.values.toarray() if source.sparse else on_host(looked_at)
    logs = reference_logs(values, logged := is_logged(values))
    genes = _steadiest(logs, wanted, barred) if isinstance(wanted, int) else wanted
    if (unseen := genes[np.isnan(logs[:, genes]).all(axis=0)]).size:
        raise ValueError(f"The reference {source.describe(1, int(unseen[0]))} is always 0 or NaN.")
    return Normaliser("reference", genes, np.nanmean(logs[:, genes], axis=0), logged)


def _steadiest(logs: Host, count: int, barred: Host) -> Host:
    """The genes that vary least once each sample's median change is taken out.

    Only the genes that are measured in the most samples are considered, since a gap hides how low
    a gene went.
    """
    measured = np.isfinite(logs).sum(axis=0)
    measured[barred] = 0
    measured[~(np.fmax.reduce(logs) > np.fmin.reduce(logs))] = 0
    if np.count_nonzero(measured) < count:
        raise ValueError(
            f"reference_genes={count}, but only {np.count_nonzero(measured)} genes could serve."
        )
    enough = np.sort(measured)[-min(5 * count, int(np.count_nonzero(measured)))]
    candidates = np.flatnonzero(measured >= enough)
    changes = np.ma.masked_invalid(logs[:, candidates] - np.nanmean(logs[:, candidates], axis=0))
    depth = np.ma.median(changes, axis=1, keepdims=True)
    spread = (changes - depth).std(axis=0).filled(np.inf)
    return np.sort(candidates[np.argsort(spread, kind="stable")[:count]])
