"""Find samples that are copies or near-copies of each other, from their values alone.

Replicates are a few samples that lie far closer to each other than to any other sample, and also
far closer than distinct samples usually do. A sample's *ratio* is its squared distance to its
replicates over the lesser of those two squared distances.
"""

import math
from collections.abc import Iterator

import numpy as np

from shrinkda._array import Host
from shrinkda._data.source import Source
from shrinkda._folds.sketch import sketch

NARROW, WIDE = 64, 256  # columns of the first look, and of the closer one
DOUBT = 1.4  # the factor by which the logarithm of a ratio from the first look may be off
LARGEST_SET = 12  # samples, unless they are exact copies
NEIGHBOURS = 24
# Distinct samples of public expression data have ratios down to about a third, but only a few of
# them do. The limit is therefore looser, the larger the share of the samples that meets it.
SHARES, LIMITS = (0.1, 0.2, 0.5), (0.28, 0.5, 0.75)
GAP = 0.85  # a ratio below this may be a gap between replicates and the rest
FALSE_DISCOVERIES = 0.05
ALL_PAIRS, LEAF = 1024, 128  # samples; more than the first are compared in leaves of the second
MOST_ROUNDS, IDLE_ROUNDS = 24, 3
ROUNDING = 3e-6  # the error of a squared distance, where 1 is typical
TINY = np.finfo(float).tiny
WEIGHTS = np.random.default_rng(0).uniform(1, 2, 16 * WIDE)  # of the sum that exact copies share


def group_replicates(source: Source, groups: Host | None, codes: Host | None = None) -> Host | None:
    """`groups`, joined so that replicates share a group. None if there are neither."""
    return merge_groups(groups, find_replicates(source, codes))


def common_replicates(source: Source, codes: Host) -> Host | None:
    """As `find_replicates`, but among very many samples it may miss a few, under 1% of them.

    Tuning cannot notice so few, and a random share of the samples shows whether there are more.
    """
    n = source.shape[0]
    if 2 * (count := 30 * math.isqrt(n)) < n:
        rows = np.sort(np.random.default_rng(0).choice(n, count, replace=False))
        if (
            find_replicates(Source(source.read(rows)) if source.sparse else source.subset(rows))
            is None
        ):
            return None
    return find_replicates(source, codes)


def find_replicates(source: Source, codes: Host | None = None) -> Host | None:
    """(n,) a number for each set of replicates and each other sample, or None if there is no set.

    Only the classes in `codes` can tell a small, tight class from the replicates of one sample,
    so a set that holds a whole class is dropped. They play no other part.
    """
    if source.shape[0] < 6:
        return None
    with np.errstate(all="ignore"):
        first = _search(_look(source, NARROW), DOUBT if source.shape[1] > NARROW else 1)
        if first is None:
            first = _search(_look(source, WIDE), 1)
    assert first is not None  # a search without doubt always decides
    own = np.arange(len(first))
    if codes is not None and (first != own).any():
        of_class = np.empty(codes.max() + 1, dtype=int)
        of_class[codes] = first
        spread = np.bincount(codes, first != of_class[codes]) > 0
        if (whole := of_class[~spread & (np.bincount(codes) > 1)]).size:
            first = np.where(np.isin(first, whole), own, first)
    return None if (first == own).all() else _numbered(first)


def merge_groups(groups: Host | None, replicates: Host | None) -> Host | None:
    """Join the groups that share replicates, unless that leaves too few to cross-validate.

    A reference sample that was measured at every site would otherwise join all the sites.
    """
    if groups is None or replicates is None:
        return replicates if groups is None else groups
    of_set = np.empty(replicates.max() + 1, dtype=int)
    of_set[replicates] = groups
    merged = _numbered(_join(np.arange(groups.max() + 1), groups, of_set[replicates]))[groups]
    return merged if 2 * (merged.max() + 1) > groups.max() + 1 or merged.max() >= 4 else groups


def _look(source: Source, width: int) -> Host:
    """A sketch. Of counts, which start at 0, it takes the stronger half: weak ones are noisy."""
    if not source.sparse and (raw := sketch(source, width)).min() != 0:
        return raw
    raw = sketch(source, 2 * width)
    strongest = np.argsort(-raw.sum(axis=0, dtype=float), kind="stable")
    return raw.take(strongest[: max(width, len(strongest) // 2)], axis=1)


def _search(raw: Host, doubt: float) -> Host | None:
    """(n,) the first sample of each sample's set, or None if a closer look could change that."""
    kept, stand_in = _two_of_each(raw)
    n = len(kept)
    if n < 6:
        return np.arange(len(raw))
    points, first, idle = _Points(raw if stand_in is None else raw[kept]), np.arange(n), 0
    most = min(LARGEST_SET, math.isqrt(n)) - 1  # larger sets are clusters, such as classes
    for leaves in _rounds(points.values):
        radii = _radii(np.concatenate([points.nearest(leaf) for leaf in leaves]), most, doubt)
        if radii is None:
            return None
        idle += 1
        if radii.max() >= 0:
            parts = zip(leaves, radii.reshape(len(leaves), -1), strict=True)
            pairs = np.concatenate([points.within(*part) for part in parts], axis=1)
            if (first[pairs[0]] != first[pairs[1]]).any():
                first, idle = _join(first, *pairs), 0
        if idle == IDLE_ROUNDS:
            break
    if stand_in is None:
        return first
    in_a_set = np.bincount(first)[first] > 1
    return np.where(in_a_set[stand_in], kept[first][stand_in], np.arange(len(raw)))


def _two_of_each(raw: Host) -> tuple[Host, Host | None]:
    """The rows that are left when exact copies are cut to two, and which stands in for each row.

    Any number of exact copies is then found as a pair is.
    """
    key = np.vecdot(np.where(raw == raw, raw, 0.0), WEIGHTS[: raw.shape[1]])
    ordered = np.sort(key)
    if not (ordered[2:] == ordered[:-2]).any():
        return np.arange(len(raw)), None
    order = np.argsort(key, kind="stable")
    start = np.searchsorted(ordered, ordered)
    stand_in = np.empty_like(order)
    stand_in[order] = order[np.minimum(np.arange(len(raw)), start + 1)]
    return np.unique(stand_in, return_inverse=True)


class _Points:
    """Samples as points, whatever their own offset and scale. Squared distances average about 1."""

    def __init__(self, raw: Host) -> None:
        self.raw, self.seen = raw, None
        values = raw.astype(float)
        n, width = values.shape
        if not math.isfinite(total := values.sum()):
            self.seen = np.isfinite(values).astype(np.float32)
            values[self.seen == 0] = 0
            values += (1 - self.seen) * (values.sum(axis=0) / np.maximum(self.seen.sum(axis=0), 1))
            total = values.sum()
        if values.max() > 10 * total / values.size and values.min() >= 0:
            np.sqrt(values, out=values)  # counts and intensities, which a few genes would rule
        if width >= 16:  # fewer genes cannot spare an offset and a scale
            values -= (values @ np.full(width, 1 / width))[:, None]
            values /= (np.abs(values) @ np.ones(width) + TINY)[:, None]
        values -= np.full(n, 1 / n) @ values
        # Genes that vary much are scaled down. Those that vary little are mostly noise.
        variance = np.einsum("ij,ij->j", values, values) / n
        values /= np.sqrt(width * (variance + _middle(variance)) + TINY)
        self.values = values.astype(np.float32)

    def distances(self, some: Host, others: Host) -> Host:
        """Squared distances, over the columns that both samples have. Never below `ROUNDING`."""
        a, b = self.values[some], self.values[others]
        if self.seen is None:
            squares = (-2 * a) @ b.T
            squares += np.vecdot(a, a)[:, None]
            squares += np.vecdot(b, b)
        else:
            has_a, has_b = self.seen[some], self.seen[others]
            a, b, shared = a * has_a, b * has_b, has_a @ has_b.T
            squares = (a * a @ has_b.T + has_a @ (b * b).T - 2 * a @ b.T) * a.shape[1] / shared
            squares[shared < min(12, a.shape[1] / 2)] = 1  # too few to show a likeness
            squares[some[:, None] == others] = 0
        return np.maximum(squares, ROUNDING, out=squares)

    def nearest(self, leaf: Host) -> Host:
        """(m, NEIGHBOURS) each sample's squared distances to its nearest in the leaf, in order."""
        near = np.empty((len(leaf), min(NEIGHBOURS, len(leaf) - 1)), dtype=np.float32)
        for start in range(0, len(leaf), LEAF):
            squares = self.distances(leaf[start : start + LEAF], leaf)
            squares.sort(axis=1)
            near[start : start + LEAF] = squares[:, 1 : NEIGHBOURS + 1]
        return near

    def within(self, leaf: Host, radii: Host) -> Host:
        """(2, pairs) the samples of a leaf that lie inside each other's radius.

        One side is not enough, because a pool of many samples is the nearest to all of them.
        """
        some = leaf[radii >= 0]
        squares = self.distances(some, leaf)
        inside = squares <= radii[radii >= 0, None]
        # Discrete values tie by chance. They have where the nearest outsider ties in most columns.
        outsider = leaf[np.where(inside, np.inf, squares).argmin(axis=1)]
        ours, theirs = self.raw[some], self.raw[outsider]
        differences = ((ours < theirs) | (ours > theirs)).sum(axis=1)
        inside[differences < min(max(5, 0.75 * ours.shape[1]), 16)] = False
        # So have samples that are nearly blank.
        filled = (ours > np.fmin.reduce(ours, axis=1, keepdims=True)).sum(axis=1)
        inside[filled < min(ours.shape[1] / 2, 8)] = False
        rows, columns = (inside & (squares <= radii)).nonzero()
        return np.array([some[rows], leaf[columns]])


def _rounds(values: Host) -> Iterator[Host]:
    """(leaves, m) arrangements of the samples. Only those in one leaf are compared.

    Many samples are sorted by the side on which they lie of some random planes. Replicates often
    share a leaf then, and the work grows in step with the number of samples.
    """
    n, width = values.shape
    if n <= ALL_PAIRS:
        yield np.arange(n)[None, :]
        return
    rng, size = np.random.default_rng(0), n // (n // LEAF)
    # The last leaf overlaps the one before it, so that all have the same size.
    places = np.minimum(np.arange(0, n, size), n - size)[:, None] + np.arange(size)
    for _ in range(MOST_ROUNDS):
        sides = values @ rng.standard_normal((width, 24), dtype=np.float32) > 0
        yield np.argsort(sides @ (1 << np.arange(24)), kind="stable")[places]


def _radii(near: Host, most: int, doubt: float) -> Host | None:
    """(n,) the squared distance within which a sample's replicates lie, or −1 if it has none.

    `near` holds the squared distances to its nearest samples, of which `most` can be replicates.
    The result is None if it could change within the `doubt` of the ratios.
    """
    n, k = near.shape
    inner, outer = near[:, :most] - np.float32(ROUNDING), near[:, 1 : most + 1]
    gaps = inner / outer
    if not gaps.min() < GAP:
        return np.full(n, -1)
    # The nearest distinct sample is the one beyond the last wide gap, or else the nearest of all.
    skipped = ((gaps < GAP) * np.arange(1, most + 1)).max(axis=1)
    distinct = near[np.arange(n), skipped]
    ratios = np.maximum(gaps, inner / _middle(distinct))
    # In d dimensions, the number of samples within a squared distance grows as its power d / 2,
    # and a ratio r arises by chance with probability r ** (d / 2). One dimension is held back,
    # because d is only an estimate.
    half = 1 / _middle(np.log(near[:, -1] / distinct) / np.log(k / (skipped + 1)))
    share = np.arange(1, n + 1) / n
    unlikely = (FALSE_DISCOVERIES * share) ** (1 / max(half - 0.5, 0.25))  # Benjamini–Hochberg
    limits = np.interp(share, SHARES, LIMITS)
    # Few columns blur the ratios, and also hide dimensions, so the doubt about chance counts twice.
    loose = np.minimum(limits, unlikely ** (1 / doubt)) ** (1 / doubt)
    strict = np.minimum(limits, unlikely) ** doubt
    least = np.sort(ratios.min(axis=1))
    if not (met := least <= loose).any():
        return np.full(n, -1)
    close = ratios <= strict[least <= strict].max(initial=-np.inf)
    undecided = (ratios <= loose[met][-1]) & ~close
    if np.count_nonzero(undecided.any(axis=1)) > 1:  # it takes two samples to make a pair
        return None
    return np.where(close, (inner + outer) / 2, -1).max(axis=1)


def _middle(values: Host) -> np.floating:
    """The upper median, in a tenth of the time that NumPy's median takes on few values."""
    return np.sort(values)[len(values) // 2]


def _join(first: Host, one: Host, other: Host) -> Host:
    """Each item's first of its set, after joining the sets of ``one[i]`` and ``other[i]``."""
    first = first.copy()
    while ((a := first[one]) != (b := first[other])).any():
        np.minimum.at(first, np.maximum(a, b), np.minimum(a, b))
        while ((further := first[first]) != first).any():
            first = further
    return first


def _numbered(first: Host) -> Host:
    """Sets numbered from 0 in order of appearance, given each item's first of its set."""
    return (np.cumsum(first == np.arange(len(first))) - 1)[first]
