"""Shuffles of the labels that keep everything else about a design, so that p-values hold."""

import numpy as np

from shrinkda._array import Host


class Shuffler:
    """Groups trade their classes, and then each group shuffles its own labels.

    A group trades with one that has as many classes: its commonest class becomes the other's
    commonest, and so on. Groups of one class therefore stay so, a pair keeps one sample of each
    class, and samples without groups are simply permuted. Replicates of one class stay alike.

    Parameters
    ----------
    codes, groups, replicates : (n,)
        Without groups or replicates, each sample is its own.
    blocks : (n,), optional
        Groups trade only within their block.
    """

    def __init__(
        self, codes: Host, groups: Host | None, replicates: Host | None, blocks: Host | None = None
    ) -> None:
        own = np.arange(len(codes))
        groups = own if groups is None else groups
        # A unit is what moves as one, and a cell is all the units of one class in one group.
        first, self._unit = _distinct(groups, codes, own if replicates is None else replicates)
        self._unit_group, unit_class = groups[first], codes[first]
        first, self._cell = _distinct(self._unit_group, unit_class)
        self._cell_group, self._cell_class = self._unit_group[first], unit_class[first]
        self._n_classes, self._sizes = np.bincount(self._cell_group), np.bincount(groups)
        self._members = np.argsort(groups, kind="stable")
        block = np.zeros_like(self._sizes)
        block[groups] = 0 if blocks is None else blocks
        self._stratum = _distinct(block, self._n_classes)[1]

    def draw(self, rng: np.random.Generator) -> tuple[Host, Host]:
        """(n,) shuffled classes, and (n,) for each sample one from the group that gave them."""
        donor = _permutation_within(self._stratum, rng)
        size = np.bincount(self._cell)
        ranked = np.lexsort((rng.random(len(size)), -size, self._cell_group))
        cell_class = np.empty_like(self._cell_class)
        cell_class[ranked] = self._cell_class[ranked[_counterparts(self._n_classes, donor)]]
        unit_class = cell_class[self._cell][_permutation_within(self._unit_group, rng)]
        origin = np.empty_like(self._members)
        origin[self._members] = self._members[_counterparts(self._sizes, donor)]
        return unit_class[self._unit], origin


def _distinct(*columns: Host) -> tuple[Host, Host]:
    """The first row of each distinct combination of values, and each row's combination."""
    rows = np.column_stack(columns)
    _, first, number = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    return first, number


def _permutation_within(strata: Host, rng: np.random.Generator) -> Host:
    moved = np.empty(len(strata), dtype=int)
    moved[np.argsort(strata, kind="stable")] = np.lexsort((rng.random(len(strata)), strata))
    return moved


def _counterparts(sizes: Host, donor: Host) -> Host:
    """For items listed group after group, the item of the same rank in the group's donor.

    The ranks start again where the donor is the smaller.
    """
    starts, group = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    rank = np.arange(len(group)) - starts[group]
    return starts[donor[group]] + rank % sizes[donor[group]]
