"""How many rows to fit at once. Only here does the memory budget meet a method's needs."""

from dataclasses import dataclass

from shrinkda._array.budget import SURELY_FREE
from shrinkda._array.tiling import Tiling, split
from shrinkda._folds.plan import SampleInfo
from shrinkda._methods.interface import Method

CHUNK_BYTES = 4 << 20  # The rows that a CPU thread fits together stay in its cache.
PARENT_BYTES = 24 << 20  # More parents than this would save no more of Python's time.


@dataclass(frozen=True)
class Sizing:
    """One *pass* over the data gives many rows' moments. They are then fitted in *chunks*."""

    tiling: Tiling
    moments: int  # bytes for each row
    fitting: int
    scores: int
    kept: int  # until a cell is chosen, for the genes' frequencies
    strengths: int
    work: int  # values that fitting a row goes through, roughly
    laborious: bool  # whether it takes further passes or many steps, so that chunks should be large

    @classmethod
    def of(
        cls, method: Method, tiling: Tiling, n: int, p: int, samples: SampleInfo, m: int
    ) -> "Sizing":
        """For rows that hold out m of n samples. A job with no room for one row is refused."""
        needs, size, require = method.needs(p), tiling.place.itemsize, tiling.budget.require
        K, q = samples.n_classes, 0 if samples.nuisance is None else samples.nuisance.shape[1]
        side = min(n, p) * needs.decomposes
        require(
            8 * 6 * side**2,
            f"With {n:,} samples and {p:,} genes, the {side:,} × {side:,} Gram matrix and its "
            "decomposition",
            "Use PAM, PAMCV, SDACV or SDA(diagonal=True), which need none, or keep fewer genes",
        )
        moments = size * ((K + q + 3) * p + 3 * (K + 2 * q) * n)
        by_gene = size * p * (2 + 3 * K * (needs.shortlist > 0))
        strengths = size * p * 2 * len(method.alphas)  # of a parent
        require(
            moments + by_gene + strengths, "One fold's class means", "Use fewer genes or float32"
        )
        panels = size * len(method.alphas) * needs.shortlist * (min(n, needs.shortlist) + m)
        if needs.cells > 1:
            require(panels, f"Panels of {needs.shortlist:,} genes", "Use smaller n_genes")
        scores = size * needs.cells * K * m
        products = 4 * size * needs.cells * K * (side + m)
        fitting = by_gene + 8 * 7 * side**2 + 2 * panels + products
        work = p * (m + 3 * K + side) + needs.shortlist * n
        laborious = needs.decomposes or needs.shortlist > 0
        kept = size * p
        return cls(tiling, moments, fitting, scores, kept, strengths, work, laborious)

    def _room(self, on_a_cpu: int) -> int:
        """Bytes for one pass or chunk. Several can be in hand at once."""
        budget, gpu = self.tiling.budget, self.tiling.place.gpu
        return budget.at_most(budget.total if gpu else on_a_cpu, 1 / (5 * self.tiling.threads))

    @property
    def _large(self) -> int:
        """Enough to make a pass over the data worth its time, yet small beside the data."""
        return max(SURELY_FREE, self.tiling.budget.data_bytes // (12 if self.laborious else 3))

    def parents_at_once(self, n_folds: int, own_data: int) -> int:
        """For parents with so many children, and with so many values of their own."""
        each = (n_folds + 1) * (self.moments + self.scores) + self.fitting + self.strengths
        each += own_data * self.tiling.place.itemsize
        room = max(PARENT_BYTES, min(self.tiling.budget.data_bytes, SURELY_FREE))
        return max(1, self._room(room) // each)

    def passes(self, n_parents: int, n_folds: int) -> list[slice]:
        """Of the children. Several parents were put together only if all their children fit."""
        count = n_parents * n_folds
        if n_parents > 1:
            return [slice(0, count)]
        room, kept = self._room(self._large), count * self.kept
        if kept > room:
            room = self.tiling.budget.at_most(room + kept, 2 / 5) - kept
        return split(count, room // self.moments - 1)

    def chunks(self, count: int, n_folds: int) -> list[slice]:
        """Of so many children. A chunk has whole parents' children, or some of one parent's."""
        usual = min(max(CHUNK_BYTES, n_folds * self.fitting), 4 * CHUNK_BYTES)
        room = self._room(SURELY_FREE if self.laborious else usual)
        most, each = room // self.fitting, self.work
        if count <= n_folds:
            return self.tiling.even(count, most, each)
        if most >= n_folds:
            parents = self.tiling.even(count // n_folds, most // n_folds, each * n_folds)
            return [slice(part.start * n_folds, part.stop * n_folds) for part in parents]
        starts, parts = range(0, count, n_folds), split(n_folds, most)
        return [slice(start + part.start, start + part.stop) for start in starts for part in parts]
