"""Cut work into pieces that fit a CPU's cache or a card's memory, and put the results together."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkda._array import Array, Place
from shrinkda._array.budget import Budget
from shrinkda._array.host import HOST
from shrinkda._array.threads import Cores, Piece, Result, borrowed_cores

CACHE_BYTES = 6 << 20  # of a block on the CPU
STRETCH = 2  # A block may be this many times larger where it would otherwise be too narrow.
NARROW = 512  # positions; products over fewer are slow
LARGEST_BLOCK = 1 << 30  # values; CUDA libraries index with 32 bits
STREAMED_BLOCK = 1 << 26  # values, for blocks that pass through the host on their way to a card
TEMPORARIES = 8  # block-sized arrays that a kernel may hold at once
WORTH_A_THREAD = 1 << 18  # values; with less to do, two threads mostly wait for each other
LANES = 8  # partial sums that are formed side by side

# Work inside one of several pieces has no idle thread to share with, so it is not halved for one.
_IN_A_PIECE = contextvars.ContextVar("in_a_piece", default=False)


def split(length: int, most: int) -> list[slice]:
    """Cut ``range(length)`` into the fewest equal slices of at most `most`."""
    count = max(1, -(-length // max(1, most)))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def span(piece: slice) -> int:
    return int(piece.stop - piece.start)


@dataclass(frozen=True)
class Tiling:
    """Where a job runs, and in what pieces. The number of threads changes no piece's result."""

    place: Place
    budget: Budget
    block_bytes: int  # the best size
    largest_bytes: int
    threads: int
    cores: Cores | None

    @property
    def block(self) -> int:
        """Values in a block of the best size."""
        return max(1, self.block_bytes // self.place.itemsize)

    @property
    def largest(self) -> int:
        """Values in the largest block."""
        return max(1, self.largest_bytes // self.place.itemsize)

    def widened(self) -> "Tiling":
        """The same, in the device's highest precision."""
        return replace(self, place=replace(self.place, dtype=self.place.wide))

    def cut(self, length: int, each: int) -> list[slice]:
        """Blocks along an axis whose every position takes `each` values."""
        each = max(each, 1)
        most = max(self.block // each, min(NARROW, self.largest // each), 1)
        return self.even(length, most, each)

    def even(self, length: int, most: int, each: int = 1 << 10) -> list[slice]:
        """As `split`, but an even number where two threads could then finish together."""
        count = max(1, -(-length // max(1, most)))
        if self.place.xp is HOST and length * each > 2 * WORTH_A_THREAD and not _IN_A_PIECE.get():
            count += count % 2
        return split(length, -(-length // count))

    def map(self, kernel: Callable[[Piece], Result], pieces: Sequence[Piece]) -> list[Result]:
        if len(pieces) == 1:
            return [kernel(pieces[0])]

        def run(piece: Piece) -> Result:
            token = _IN_A_PIECE.set(True)
            try:
                return kernel(piece)
            finally:
                _IN_A_PIECE.reset(token)

        return (
            list(map(run, pieces))
            if self.cores is None
            else self.cores.map(run, pieces, self.threads)
        )

    def join(self, kernel: Callable[[Piece], Array], pieces: Sequence[Piece], axis: int) -> Array:
        """The kernel's results, side by side along an axis."""
        parts = self.map(kernel, pieces)
        return parts[0] if len(parts) == 1 else self.place.xp.concat(parts, axis=axis)

    def total(self, kernel: Callable[[Piece], Any], pieces: Sequence[Piece], size: int = 0) -> Any:
        """The sum of the kernel's results: new arrays, or lists of them, of `size` values."""
        if len(pieces) == 1:
            return kernel(pieces[0])
        lanes = LANES if LANES * size <= self.largest else 2
        runs = [pieces[run] for run in split(len(pieces), -(-len(pieces) // lanes))]
        return _add(iter(self.map(lambda run: _add(map(kernel, run)), runs)))

    def all_cores(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext() if self.cores is None else self.cores.lent_back()


@contextlib.contextmanager
def working(
    place: Place, n_values: int, max_memory: float | None, *, streamed: bool = False
) -> Iterator[Tiling]:
    """Take a place's device and cores, for a job on so many values.

    `streamed` says that the values are on the host, whatever the place.
    """
    with place.current() as place, contextlib.ExitStack() as stack:
        budget = Budget(place, max_memory, n_values * place.itemsize)
        threads, cores, best = 1, None, CACHE_BYTES
        if place.xp is HOST:  # The other libraries spread each operation over the cores themselves.
            # Each thread holds a few blocks, which together must stay small beside the input.
            most = max(8, budget.data_bytes // (TEMPORARIES * STRETCH * CACHE_BYTES))
            most = min(most, int(max_memory or np.iinfo(int).max) // (STRETCH * CACHE_BYTES))
            cores = stack.enter_context(borrowed_cores())
            threads = max(1, min(cores.count, most))
        elif not place.gpu:
            best *= STRETCH
        if place.gpu:
            best = largest = place.itemsize * (STREAMED_BLOCK if streamed else LARGEST_BLOCK)
        else:
            largest = STRETCH * CACHE_BYTES
        largest = budget.at_most(largest, 1 / (3 * TEMPORARIES * threads))
        yield Tiling(
            place, budget, min(best, largest), largest, threads, cores if threads > 1 else None
        )


def _add(parts: Iterator[Any]) -> Any:
    total = next(parts)
    for part in parts:
        pairs = zip(total, part, strict=True) if isinstance(total, list) else [(total, part)]
        for running, more in pairs:
            running += more
    return total
