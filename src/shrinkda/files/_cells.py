"""Delimited text as one flat Arrow array of cells, so that cost does not depend on its shape."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, TextIO
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

EMPTY, MISSING, NUMBER, TEXT, _ROW_END = range(5)  # the kinds of cell

_BLOCK = 2**21
_END = "\x1e"  # the cell that closes a row
_MISSING = ["na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", ".", "?"]
_NUMBER = r"^[-+]?[.,]?\d+([.,]\d+|[ '\x{a0}\x{202f}]\d{3})*[.,]?([eE][-+]?\d+)?$"
PADDING = ' \t\u00a0\0"'


class Cells:
    """The cells of text with ``\\n`` line ends. Rows may differ in length.

    Attributes
    ----------
    flat : pyarrow.ChunkedArray
        Every cell, row after row.
    kind : ndarray, like ``flat``
        EMPTY, MISSING, NUMBER or TEXT.
    start, length, filled : ndarray, one entry per row
        The row's position in ``flat``, its number of cells, and how many are not empty.
    """

    def __init__(self, file: TextIO, sep: str | None = None) -> None:
        blocks = _blocks(file)
        first = list(islice(blocks, 3))
        if not first:
            raise ValueError("it is empty.")
        self.sep = sep or _separator(b"".join(first))
        chunks = [chunk for block in chain(first, blocks) for chunk in _split(block, self.sep)]
        self.flat = pa.chunked_array(chunks)
        self.kind = np.concatenate(in_threads(_kinds, chunks))
        ends = np.flatnonzero(self.kind == _ROW_END)
        self.kind[ends] = EMPTY
        self.start = np.r_[0, ends[:-1] + 1]
        self.length = ends - self.start
        self.filled = np.add.reduceat(self.kind != EMPTY, self.start, dtype=np.int32)

    def row(self, i: int) -> np.ndarray:
        """The text of row ``i``."""
        return tidy(self.flat.slice(self.start[i], self.length[i]))

    def row_kinds(self, i: int) -> np.ndarray:
        """The kinds of row ``i``'s cells."""
        return self.kind[self.start[i] : self.start[i] + self.length[i]]

    def first(self, i: int) -> str:
        """The text of row ``i``'s first cell."""
        return self.flat[int(self.start[i])].as_py().strip(PADDING)


def tidy(text: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Strings without padding and with accents composed, so that equal names compare equal."""
    text = pc.utf8_trim(text.fill_null(""), PADDING[:-1])
    text = pc.replace_substring_regex(text, r'^"([^"]*)"$', r"\1")  # quoted after a space
    names = text.to_numpy(zero_copy_only=False)
    accented = ~np.asarray(pc.string_is_ascii(text))
    names[accented] = [normalize("NFC", name).replace("\u00a0", " ") for name in names[accented]]
    return names


def in_threads(function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
    """`map`, on as many threads as Arrow uses."""
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(function, *arguments))


def holds(cells: pa.Array, character: str) -> bool:
    """Whether any cell of a chunk holds the character."""
    return len(cells) > 0 and character.encode() in cells.buffers()[2].to_pybytes()


def _blocks(file: TextIO) -> Iterator[bytes]:
    """A few megabytes of whole rows at a time."""
    while block := (file.read(_BLOCK) + file.readline()).encode():
        lines, quotes = [block], block.count(b'"')
        while quotes % 2 and (line := file.readline().encode()):
            lines.append(line)
            quotes += line.count(b'"')
        yield b"".join(lines if lines[-1].endswith(b"\n") else [*lines, b"\n"])


def _split(block: bytes, sep: str) -> Iterator[pa.Array]:
    """A block's cells, in chunks.

    Table parsers pay for each column, and there may be 450,000. With one cell to a line, the
    parser sees a single column and still takes care of quotes.
    """
    block = block.replace(b"\n", f"\n{_END}\n".encode()).replace(sep.encode(), b"\n")
    try:
        cells = csv.read_csv(
            pa.BufferReader(block),
            csv.ReadOptions(column_names=["cell"], block_size=2 * _BLOCK, use_threads=False),
            csv.ParseOptions(delimiter="\x1f", newlines_in_values=True, ignore_empty_lines=False),
            csv.ConvertOptions(column_types={"cell": pa.string()}, check_utf8=False),
        )["cell"]
    except pa.ArrowInvalid:
        raise ValueError("it has an unclosed quote or is not delimited text.") from None
    if (last := cells[-1].as_py()) != _END:
        raise ValueError(f"the quote before {last.splitlines()[0][:40]!r} is never closed.")
    for chunk in cells.chunks:
        if holds(chunk, "\n"):  # put back what stood inside quotes
            chunk = pc.replace_substring(chunk, "\n", sep)
            chunk = pc.replace_substring(chunk, sep + _END + sep, "\n")
        yield chunk


def _kinds(cells: pa.Array) -> np.ndarray:
    # Most cells are plain: a sign, then digits and marks, ending in a digit. Patterns are slow,
    # so they see only the others.
    stem = pc.ascii_rtrim(cells, "0123456789")
    rest = pc.ascii_ltrim(pc.ascii_ltrim(stem, "-"), "0123456789.,")
    n_cell, n_stem, n_rest = (np.asarray(pc.binary_length(a)) for a in (cells, stem, rest))
    other = np.flatnonzero((n_stem == n_cell) | (n_rest > 0))
    text = pc.utf8_trim(cells.take(other), PADDING)
    kinds = np.full(len(cells), NUMBER, np.int8)
    tests = {
        EMPTY: pc.equal(text, ""),
        _ROW_END: pc.equal(text, _END),
        MISSING: pc.is_in(pc.ascii_lower(text), pa.array(_MISSING)),
        NUMBER: pc.match_substring_regex(text, _NUMBER),
    }
    kinds[other] = np.select([np.asarray(test) for test in tests.values()], list(tests), TEXT)
    return kinds


def _separator(data: bytes) -> str:
    """The separator that splits most of the last lines, far from any title, into equal parts."""
    lines = [re.sub(b'"[^"]*"', b"", line) for line in data.splitlines()[-50:]]

    def agreement(sep: str) -> float:
        counts = Counter(line.count(sep.encode()) for line in lines if sep.encode() in line)
        return max((n + counts[count - 1] / 2 for count, n in counts.items()), default=0)

    best = max("\t;,", key=agreement)
    # A space is R's default, but also stands in names and after other separators.
    in_numbers = best == "," and not any(re.search(rb"\D,|,\D", line) for line in lines)
    return " " if agreement(" ") > (0.5 if in_numbers else 2) * agreement(best) else best
