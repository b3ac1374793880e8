"""Arrays with a last axis of genes that are too large to form whole, and their products."""

from collections.abc import Callable
from dataclasses import dataclass

from shrinkda._array import Array, Host
from shrinkda._array.rows import Index, as_slice
from shrinkda._array.tiling import Tiling
from shrinkda._data.samples import Samples
from shrinkda._stats.training import Training


@dataclass(frozen=True)
class PerGene:
    """An array (..., p), given by a function that computes it on some of the genes."""

    tiling: Tiling
    p: int
    size: int  # the values that the function holds for each gene
    on: Callable[[Index], Array]
    # Its products with the probes (..., m) and with itself (..., 1), if they need no pass.
    known_sums: Array | None = None

    @classmethod
    def by_class(cls, training: Training, on: Callable[[Index], Array]) -> "PerGene":
        """One that has a value for each row, class and gene."""
        size = 2 * training.n_rows * training.design.n_classes
        return cls(training.data.tiling, training.data.p, size, on)

    def then(self, function: Callable[[Array, Index], Array]) -> "PerGene":
        """A function of the values and their genes, which treats each gene by itself."""
        return PerGene(self.tiling, self.p, self.size, lambda at: function(self.on(at), at))

    def total(self, function: Callable[[Array], Array]) -> Array:
        """The sum of a function of the values, over blocks of the genes."""
        return self.tiling.total(
            lambda at: function(self.on(at)), self.tiling.cut(self.p, self.size)
        )

    def formed(self, genes: Host | None = None) -> Array:
        """The array itself, on some genes or on all."""
        blocks = self.tiling.cut(self.p if genes is None else len(genes), self.size)
        return self.tiling.join(
            self.on, blocks if genes is None else [as_slice(genes[b]) for b in blocks], -1
        )


@dataclass(frozen=True)
class Probes:
    """Vectors of length p with which to multiply coefficients, such as held-out samples."""

    tiling: Tiling
    blocks: Callable[[int, int], list[slice]]  # cuts so many genes, of which each takes so much
    size: int  # the values that they hold for each gene
    on: Callable[[Index], list[Samples]]

    @classmethod
    def held_out(cls, training: Training, scale: Array | None = None) -> "Probes":
        data, size = training.data, training.design.held_out.size
        return cls(data.tiling, data.blocks, size, lambda at: [training.held_out(at, scale)])

    def times(self, coef: Array, genes: Host) -> Array:
        """(R, q, m) their products with (R, q, g) coefficients of some genes."""

        def kernel(block: slice) -> Array:
            parts = [samples.times(coef[..., block]) for samples in self.on(as_slice(genes[block]))]
            return self.tiling.place.xp.concat(parts, axis=2)

        return self.tiling.total(kernel, self.blocks(len(genes), self.size))
