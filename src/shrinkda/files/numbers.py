"""Number cells to floats, whichever of point and comma is the decimal mark."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shrinkda.files.cells import PADDING, holds, in_threads

_OTHER = {".": ",", ",": "."}


def to_floats(
    cells: pa.ChunkedArray, chosen: np.ndarray, sep: str, decimal: str | None
) -> np.ndarray:
    """Convert the chosen cells, all of the kind NUMBER. One in another notation becomes NaN.

    The other mark may separate thousands if ``decimal`` is given or some cell proves that it does.
    """
    masks = np.split(chosen, np.cumsum([len(chunk) for chunk in cells.chunks])[:-1])
    parts = list(zip(cells.chunks, masks, strict=True))
    mark, grouped = (decimal, True) if decimal else _notation(parts, sep)
    sizes = np.cumsum([np.count_nonzero(mask) for mask in masks])
    values = np.empty(sizes[-1])

    def fill(out: np.ndarray, chunk: pa.Array, mask: np.ndarray) -> None:
        out[:] = _convert(chunk.filter(mask), mark, grouped)

    in_threads(fill, np.split(values, sizes[:-1]), cells.chunks, masks)
    return values


def _notation(parts: list[tuple[pa.Array, np.ndarray]], sep: str) -> tuple[str, bool]:
    """The decimal mark, and whether the other mark separates thousands."""

    def example(pattern: str) -> str | None:
        for chunk, mask in parts:
            numbers = chunk.filter(mask)
            if len(found := numbers.filter(pc.match_substring_regex(numbers, pattern))):
                return found[0].as_py()
        return None

    def occurs(mark: str) -> bool:
        return any(holds(chunk, mark) and holds(chunk.filter(mask), mark) for chunk, mask in parts)

    marks = list(filter(occurs, ".,"))
    if not marks:
        return ".", False
    if len(marks) == 2:
        both = example(r",\d{3}\.|\.\d{3},")
        return (max(marks, key=both.rfind), True) if both else (".", False)

    mark = marks[0]
    not_three_after = rf"[{mark}](\d{{0,2}}\s*$|\d{{4}}|\d*[eE])"
    if example(rf"{not_three_after}|(^\D*0?|\d{{4}}|\d[^\d.,]\d{{3}})[{mark}]"):
        return mark, False
    if example(rf"[{mark}]\d{{3}}[{mark}]"):
        return _OTHER[mark], True
    # Every mark has three digits after it. Beside whole numbers, these may well be counts.
    if (mark, sep) != (".", ",") and example(r"^\s*[-+]?\d+\s*$"):
        raise ValueError(
            f"the {mark!r} in {example(f'[{mark}]')!r} could mark decimals or thousands. Save the "
            'numbers without thousands separators, or set decimal to "." or ",".'
        )
    return mark, False


def _convert(cells: pa.Array, mark: str, grouped: bool) -> np.ndarray:
    def cast(text: pa.Array) -> np.ndarray:
        text = text if mark == "." else pc.replace_substring(text, ",", ".")
        return text.cast(pa.float64()).to_numpy(zero_copy_only=False)

    if not holds(cells, _OTHER[mark]):
        with suppress(pa.ArrowInvalid):
            return cast(cells)
    cells = pc.utf8_trim(cells, PADDING + "+")
    gap = rf"[ '\x{{a0}}\x{{202f}}{_OTHER[mark] if grouped else ''}]"
    whole = rf"(\d*|[1-9]\d{{0,2}}({gap}\d{{3}})+)"
    valid = pc.match_substring_regex(cells, rf"^-?{whole}([{mark}]\d*)?([eE][-+]?\d+)?$")
    return cast(pc.if_else(valid, pc.replace_substring_regex(cells, gap, ""), None))
