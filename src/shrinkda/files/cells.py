"""Delimited text as one flat Arrow array of cells, so that cost does not depend on its shape."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any, TextIO
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

EMPTY, MISSING, NUMBER, TEXT, _ROW_END = range(5)  # the kinds of cell

MAX_PACKING = 500  # how many times its size a file may unpack to, once past 8 MB
MAX_EMPTY = 2**25  # cells, besides twenty for each character that the others hold

_BLOCK = 2**20
_END = "\x1e"  # the cell that closes a row
_MISSING = ["na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", ".", "?", "[not available]"]
_NUMBER = r"^[-+]?[.,]?\d+([.,]\d+|[ '\x{a0}\x{202f}]\d{3})*[.,]?([eE][-+]?\d+)?$"
PADDING = ' \t\u00a0\0"'

# GCT and GEO files hold free text in which a quote is a character like any other.
_UNQUOTED = re.compile(rb'\s*"?(#1\.[23]\b|!Series_|!Sample_|\^)', re.IGNORECASE)


class TextCells:
    """The cells of text with ``\\n`` line ends, less empty rows. Rows may differ in length.

    Attributes
    ----------
    flat : pyarrow.ChunkedArray
        Every cell, row after row.
    kind : ndarray, like ``flat``
        EMPTY, MISSING, NUMBER or TEXT.
    line, start, length, filled : ndarray, one entry per row
        The row's number in the file, its position in ``flat``, its number of cells, and how many
        of them are not empty.
    """

    def __init__(self, file: TextIO, size: int, sep: str | None = None) -> None:
        """Parse the text, which takes ``size`` bytes as it is stored."""
        blocks = list(_blocks(file, max(2**23, MAX_PACKING * size), sep or ""))
        if not blocks:
            raise ValueError("it is empty.")
        skipped, texts = zip(*blocks, strict=True)
        self.sep = sep or _separator(b"".join(texts[:6]))
        quoted = not (self.sep == "\t" and _UNQUOTED.match(texts[0]))
        chunks, kinds, kept = zip(
            *in_threads(partial(_parse, sep=self.sep, quoted=quoted), texts), strict=True
        )
        self.flat, self.kind = pa.chunked_array(chunks), np.concatenate(kinds)
        if not len(self.kind):
            raise ValueError("it is empty.")
        before = np.cumsum(skipped) + np.cumsum([0, *map(len, kept[:-1])])
        self.line = np.concatenate(
            [n + 1 + np.flatnonzero(rows) for n, rows in zip(before, kept, strict=True)]
        )
        ends = np.flatnonzero(self.kind == _ROW_END)
        self.kind[ends] = EMPTY
        self.start = np.r_[0, ends[:-1] + 1]
        self.length = ends - self.start
        self.filled = np.add.reduceat(self.kind != EMPTY, self.start, dtype=np.int32)

    def __len__(self) -> int:
        return len(self.start)

    def row(self, i: int) -> np.ndarray:
        """The text of row ``i``."""
        return tidy(self.flat.slice(self.start[i], self.length[i]))

    def row_kinds(self, i: int) -> np.ndarray:
        """The kinds of row ``i``'s cells."""
        return self.kind[self.start[i] : self.start[i] + self.length[i]]

    def text(self, positions: np.ndarray) -> np.ndarray:
        """The text of the cells at rising positions in ``flat``."""
        offsets = np.cumsum([0, *map(len, self.flat.chunks)])
        parts = np.split(positions, np.searchsorted(positions, offsets[1:-1]))
        taken = zip(self.flat.chunks, parts, offsets, strict=False)
        return tidy(pa.chunked_array([chunk.take(part - at) for chunk, part, at in taken]))

    @cached_property
    def first(self) -> np.ndarray:
        """The text of each row's first cell."""
        return self.text(self.start)


def tidy(text: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Strings without padding and with accents composed, so that equal names compare equal."""
    text = pc.utf8_trim(text.fill_null(""), PADDING[:-1])
    text = pc.replace_substring_regex(text, r'^"(.*)"$', r"\1")  # quotes that the parser left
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


def _blocks(file: TextIO, limit: int, sep: str) -> Iterator[tuple[int, bytes]]:
    """About a megabyte of whole rows at a time, each with the blank lines skipped before it."""
    blank = b"\n\t ,;" + sep.encode()
    allowance, skipped = MAX_EMPTY, 0

    def take(read: Callable[[int], str], size: int) -> bytes:
        nonlocal limit
        text = read(min(size, limit + 1))
        if (limit := limit - len(text)) < 0:
            raise ValueError(f"it unpacks to over {MAX_PACKING} times its size.")
        return text.encode()

    while block := take(file.read, _BLOCK) + take(file.readline, limit + 1):
        # An open quote may hold line ends. One that stays open for long is a stray.
        lines, quotes = [block], block.count(b'"')
        while quotes % 2 and len(lines) < 1000 and (line := take(file.readline, limit + 1)):
            lines.append(line)
            quotes += line.count(b'"')
        block = b"".join(lines if lines[-1].endswith(b"\n") else [*lines, b"\n"])

        content = len(block.translate(None, blank))
        allowance += 20 * content - (len(block) - content)
        if allowance < 0:
            raise ValueError(f"it has over {MAX_EMPTY:,} empty cells and lines, and little else.")
        if content:
            yield skipped, block
        skipped = 0 if content else skipped + block.count(b"\n")


def _parse(block: bytes, sep: str, quoted: bool) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """The cells of a block's rows that hold something, their kinds, and which rows those are."""
    cells = _split(block, sep, quoted)
    kinds = _kinds(cells)
    ends = np.flatnonzero(kinds == _ROW_END)
    kept = np.add.reduceat(kinds != EMPTY, np.r_[0, ends[:-1] + 1], dtype=np.int32) > 1
    if not kept.all():
        mask = np.repeat(kept, np.diff(ends, prepend=-1))
        cells, kinds = cells.filter(mask), kinds[mask]
    return cells, kinds, kept


def _split(block: bytes, sep: str, quoted: bool) -> pa.Array:
    """A block's cells. Unless a separator stands in quotes, each one ends a cell."""
    mark = sep.encode()
    if len(mark) == 1:
        joined = block.replace(b"\n", mark + _END.encode() + mark)
        data = np.frombuffer(joined, np.uint8)
        ends = np.flatnonzero(data == mark[0])
        if not quoted or _few_plain_quotes(data, ends):
            offsets = np.r_[0, ends - np.arange(len(ends))].astype(np.int32)
            buffers = pa.py_buffer(offsets), pa.py_buffer(joined.translate(None, mark))
            return pa.StringArray.from_buffers(len(ends), *buffers)
    return _split_quoted(block, sep)


def _few_plain_quotes(data: np.ndarray, ends: np.ndarray) -> bool:
    """Whether each cell has no quotes or two, which `tidy` removes, and most have none."""
    cell = np.searchsorted(ends, np.flatnonzero(data == ord('"')))
    paired = np.array_equal(cell[::2], cell[1::2]) and (np.diff(cell[::2]) > 0).all()
    return bool(paired) and 4 * len(cell) < len(ends)


def _split_quoted(block: bytes, sep: str) -> pa.Array:
    """A block's cells, by a parser.

    Table parsers pay for each column, and there may be 450,000. With one cell to a line, the
    parser sees a single column and still takes care of quotes.
    """
    block = block.replace(b"\n", f"\n{_END}\n".encode()).replace(sep.encode(), b"\n")
    try:
        cells = csv.read_csv(
            pa.BufferReader(block),
            csv.ReadOptions(column_names=["cell"], block_size=len(block) + 1, use_threads=False),
            csv.ParseOptions(delimiter="\x1f", newlines_in_values=True, ignore_empty_lines=False),
            csv.ConvertOptions(column_types={"cell": pa.string()}, check_utf8=False),
        )["cell"].combine_chunks()
    except pa.ArrowInvalid:
        raise ValueError("it has an unclosed quote or is not delimited text.") from None
    if holds(cells, "\n"):
        # A quote that is not closed in its cell takes in rows, up to the next quote or the end.
        runaway = rf"\n[-+\d.,eE]+\n(?s:.*){_END}|{_END}\n.*\n[-+\d.,eE]+\n|{_END}\n$"
        if len(open_ := cells.filter(pc.match_substring_regex(cells, runaway))):
            text = open_[0].as_py().split("\n")[0]
            raise ValueError(f"the quote before {text[:40]!r} is not closed in its row.")
        cells = pc.replace_substring(cells, "\n", sep)  # put back what stood inside quotes
        cells = pc.replace_substring(cells, sep + _END + sep, "\n")
    return cells


def _kinds(cells: pa.Array) -> np.ndarray:
    other = np.flatnonzero(~_are_plain(cells))  # Patterns are slow, so they see only these.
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


def _are_plain(cells: pa.Array) -> np.ndarray:
    """Which cells are like most: perhaps a minus, then digits and marks, ending in a digit."""
    offsets = np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1).astype(np.intp)
    text = np.frombuffer(cells.buffers()[2], np.uint8, offsets[-1])
    starts, ends = offsets[:-1], offsets[1:]
    digit = text - np.uint8(ord("0")) < 10
    plain = (starts < ends) & digit.take(ends - 1)
    odd = ~digit & (text != ord(".")) & (text != ord(","))
    odd[starts[text.take(starts, mode="clip") == ord("-")]] = False
    plain[np.searchsorted(ends, np.flatnonzero(odd), "right")] = False
    return plain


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
