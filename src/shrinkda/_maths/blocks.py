"""The block loop: cut a job to fit the cache or the card, and run the pieces in order."""

import collections
import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from shrinkda._array.shared import cached_property
from shrinkda._array.threads import blas, borrow_threads, prepare_thread
from shrinkda._backend import Array, Place

Piece = TypeVar("Piece")
Result = TypeVar("Result")

CACHE_BYTES = 12 << 20  # a CPU thread's block
MAX_BLOCK = 1 << 30  # elements; CUDA libraries index with 32 bits
STREAMED_BLOCK = 1 << 26  # elements, for blocks that pass through the host
TEMPORARIES = 8  # block-sized arrays that a kernel may hold at once
USEFUL_WIDTH = 2048  # genes; narrower tiles spend their time adding up results
THREAD_WORK = 1 << 18  # elements; below this, handing a piece to a thread costs more than it saves
SURELY_FREE = 64 << 20  # bytes; a job this small does not ask the system what is free
LEAST_BUDGET = 4 << 20  # bytes; smaller blocks would make a job crawl without saving it


def split(length: int, most: int) -> list[slice]:
    """Cut ``range(length)`` into the fewest equal slices of at most `most`."""
    count = max(1, -(-length // max(1, most)))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def span(piece: slice) -> int:
    return int(piece.stop - piece.start)


def within(outer: slice, parts: list[slice]) -> list[slice]:
    """Slices counted from the start of `outer`, as slices of the whole axis."""
    return [slice(outer.start + part.start, outer.start + part.stop) for part in parts]


def readable(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.3g} MB"


class Workspace:
    """A place, a memory budget and threads, for the length of one ``with`` block.

    Parameters
    ----------
    max_memory
        Bytes that the job may allocate. By default 80% of what is free on the device.
    data_bytes
        The size of the input, which batches of folds stay well below.
    streamed
        Whether blocks pass through the host's memory on their way to a GPU.
    """

    def __init__(
        self, place: Place, max_memory: float | None, data_bytes: int, streamed: bool
    ) -> None:
        self.place, self.xp = place, place.xp
        self._max_memory, self._data_bytes = max_memory, data_bytes
        self._gpu_block = STREAMED_BLOCK if streamed else MAX_BLOCK
        self._exit = contextlib.ExitStack()
        self.threads = 1
        # Work is cut for two threads however many there are, so their number changes no result.
        self._ways = 2 if self.xp is np else 1

    def __enter__(self) -> "Workspace":
        self.place = self._exit.enter_context(self.place.current())
        if self.xp is np:  # the other libraries spread each operation over the cores themselves
            self.threads = self._exit.enter_context(borrow_threads())
            self._exit.enter_context(np.errstate())  # restores NumPy's buffer size
            prepare_thread()
            # Each thread holds a few blocks, which together must stay small beside the input.
            most = max(8, self._data_bytes // (TEMPORARIES * CACHE_BYTES))
            if self._max_memory:
                most = min(most, int(self._max_memory) // CACHE_BYTES)
            self.threads = max(1, min(self.threads, most))
        return self

    def __exit__(self, *error: object) -> None:
        self._exit.close()

    @cached_property
    def budget(self) -> int:
        return int(self._max_memory or max(0.8 * self.place.free_bytes(), LEAST_BUDGET))

    def _at_most(self, n_bytes: int, share: int) -> int:
        """`n_bytes`, or one `share` of the budget if that is less."""
        if self._max_memory is None and not self.place.gpu and self._data_bytes < SURELY_FREE:
            return n_bytes
        return min(n_bytes, self.budget // share)

    @cached_property
    def block(self) -> int:
        """Elements in one block: the only thing that depends on the device."""
        size = self.place.itemsize
        ideal = self._gpu_block * size if self.place.gpu else CACHE_BYTES
        return max(1, self._at_most(ideal, 2 * TEMPORARIES * self.threads) // size)

    def batches(self, n_folds: int, bytes_each: int) -> list[slice]:
        """Batches of folds whose fitted state can be held at once."""
        ideal = self.budget if self.place.gpu else max(SURELY_FREE, self._data_bytes // 3)
        return split(n_folds, self._at_most(ideal, 4) // bytes_each)

    def require(self, n_bytes: int, what: str, instead: str) -> None:
        """Refuse a job whose indivisible part does not fit."""
        if (self._max_memory or n_bytes > SURELY_FREE) and n_bytes > self.budget:
            raise MemoryError(
                f"{what} would need {readable(n_bytes)}, but the memory budget is "
                f"{readable(self.budget)}. {instead}, or raise max_memory if there is room."
            )

    def slices(self, length: int, each: int, *, least: int = 1, fine: int = 1) -> list[slice]:
        """Blocks along an axis whose every position takes `each` elements.

        Kernels that pass over a block many times ask for blocks `fine` times smaller, which
        stay in a core's own cache, but of `least` positions while the budget allows it.
        """
        most = self.block // max(each, 1)
        if not self.place.gpu:
            most = max(most // fine, min(least, most * TEMPORARIES // 2))
        count = max(1, -(-length // max(1, most)))
        if count > 1 or length * each > 2 * THREAD_WORK:
            count += -count % self._ways
        return split(length, -(-length // count))

    def map(self, kernel: Callable[[Piece], Result], pieces: Sequence[Piece]) -> Iterator[Result]:
        """The kernel's results in order, with few of them waiting at any time."""
        if self.threads == 1 or len(pieces) == 1:
            yield from map(kernel, pieces)
            return
        waiting: collections.deque[Callable[[], Result]] = collections.deque()
        for number, piece in enumerate(pieces):
            job = functools.partial(kernel, piece)
            # This thread takes its turn too, rather than sleep while the others work.
            waiting.append(self._pool.submit(job).result if number % self.threads else job)
            if len(waiting) > 3 * self.threads:
                yield waiting.popleft()()
        while waiting:
            yield waiting.popleft()()

    def run(self, kernel: Callable[[Piece], None], pieces: Sequence[Piece]) -> None:
        collections.deque(self.map(kernel, pieces), maxlen=0)

    def join(self, kernel: Callable[[Piece], Array], pieces: Sequence[Piece], axis: int) -> Array:
        parts = list(self.map(kernel, pieces))
        return parts[0] if len(parts) == 1 else self.xp.concat(parts, axis=axis)

    def sum(self, kernel: Callable[[Piece], Array], pieces: Sequence[Piece]) -> Array:
        return _add(self.map(kernel, pieces))

    def sum_tiles(
        self,
        kernel: Callable[[slice, slice], Array],
        folds: slice,
        length: int,
        *,
        each: int,
        shared: int = 0,
        result: int = 0,
    ) -> Iterator[tuple[slice, Array]]:
        """For groups of folds, yield the sum of ``kernel(group, block)`` over blocks of `length`.

        A tile takes `each` elements per fold and position, `shared` per position, and `result`
        per fold.
        """
        width = min(length, USEFUL_WIDTH)
        size = max(1, (self.block - shared * width) // (each * width + result))
        if span(folds) * each * length > 2 * THREAD_WORK:
            size = min(size, -(-span(folds) // self._ways))
        groups = within(folds, split(span(folds), size))
        per_position = each * min(size, span(folds)) + shared
        if len(groups) == 1 and result <= self.block:
            blocks = self.slices(length, per_position)
        else:  # a tile is worth at least the size of its result
            blocks = split(length, max(self.block, result) // per_position)
        parts = self.map(lambda tile: kernel(*tile), list(itertools.product(groups, blocks)))
        for group in groups:
            yield group, _add(itertools.islice(parts, len(blocks)))

    def all_cores(self) -> contextlib.AbstractContextManager[Any]:
        """Give the cores back to BLAS, for one large operation that cannot be cut."""
        if self.threads == 1:
            return contextlib.nullcontext()
        return blas().limit(limits=self.threads)

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        pool = ThreadPoolExecutor(self.threads - 1, "shrinkda", prepare_thread)
        # Work can be left over only after an error, and only then is there anything to wait for.
        self._exit.push(lambda error, *_: pool.shutdown(error is not None, cancel_futures=True))
        return pool


def _add(parts: Iterator[Array]) -> Array:
    total = next(parts)
    for part in parts:
        total += part
    return total
