"""Finding the header of a table that no format marks out, among titles and comments."""

from functools import partial
from itertools import chain, takewhile

import numpy as np

from shrinkda._names.headings import ABOUT_SAMPLES, ID_HEADING
from shrinkda._names.text import among, listing, locate, matches
from shrinkda.files.cells import EMPTY, NUMBER, TextCells
from shrinkda.files.matrix import Field
from shrinkda.files.table import TextTable, usual_length

# Prose, or a word that names a table and no gene or sample.
_TITLE = (
    r".*[a-z]\s+[a-z].*|.*:|(title|table|sheet|results?|data|export|report|values|counts|expression"
    r"|summary|normali[sz]ed|cohort|study|measurements)(\s.*)?"
)


def find_header(cells: TextCells, fields: list[str]) -> int:
    """The header's row. ``fields`` names rows that describe the samples, and so are no header."""
    rows = np.arange(len(cells))
    length = usual_length(cells, rows)
    most = cells.filled[cells.length == length].max()
    # A header may leave the columns about the genes without headings.
    open_left = (cells.first == "") & (cells.kind[cells.start + cells.length - 1] != EMPTY)
    open_left &= cells.filled >= most - 3
    rows = rows[(2 * cells.filled > most) | (cells.filled == most - 1) | open_left][:50]

    # The header is one of the full rows down to the first one with numbers.
    comment = _is_comment(cells.first[rows])
    numeric = np.array([2 * (cells.row_kinds(i)[1:] == NUMBER).sum() for i in rows])
    numeric = (numeric >= max(most - 1, 1)) & ~comment
    end = numeric.argmax() + 1 if numeric.any() else np.argmin(comment) + 3
    rows, comment, numeric = rows[:end], comment[:end], numeric[:end]

    corners = cells.first[rows]
    headed = matches(corners, ID_HEADING)
    label_row = (matches(corners, ABOUT_SAMPLES) | among(corners, fields)) & ~headed
    varied = [_is_varied(cells.row(i)[1:]) for i in rows]  # A row of classes repeats itself.
    # A lone name may head one patient's values, unless a better header stands between them.
    lone = (cells.filled[rows] == 1) & (corners != "")
    better = ~(lone | label_row | numeric | comment) & (headed | (corners == "") | (length > 2))
    title = lone & (np.arange(len(rows)) < np.flatnonzero(better).max(initial=-1))
    fits = ~title & ~comment & (abs(cells.length[rows] - length) <= 1)
    prose = lone & matches(corners, _TITLE)

    # Earlier tests outweigh later ones.
    tests = (fits, headed | ~numeric, varied, headed | (corners == ""), ~label_row, ~prose)
    merits = list(zip(*tests, strict=True))
    best = np.flatnonzero([merit == max(merits) for merit in merits])
    if length == 2 and len(best) > 1 and lone[best].any():
        names = [cells.row(i)[cells.length[i] - 1] or cells.first[i] for i in rows[best]]
        raise ValueError(
            f"cannot tell which of {listing(names)} is the sample's ID. Head the column of genes "
            "'gene', or remove the title."
        )
    return int(rows[best[0]])


def find_sheet_header(cells: TextCells, label: str | None) -> int:
    """A sample sheet's header: the first full row with the label's name, or a usual heading."""
    most = cells.filled.max()
    # A header may lack the heading of the IDs, but a lone word above two columns is a title.
    short = (cells.filled == most - 1) & (cells.first == "")
    rows = np.flatnonzero((2 * cells.filled > most) | short)[:50]
    rows = rows[np.argsort(_is_comment(cells.first[rows]), kind="stable")].tolist()
    labelled = (i for i in rows if label is not None and len(locate(cells.row(i), label)))
    headed = (i for i in rows if matches(cells.row(i), f"{ID_HEADING}|{ABOUT_SAMPLES}").any())
    return next(chain(labelled, headed), rows[0])


def table_below(cells: TextCells, top: int, *, titles: bool) -> TextTable:
    """The table under a header, less comments and, if asked, title lines below the header."""
    rows = np.arange(top + 1, len(cells))
    length = usual_length(cells, rows)
    odd = (cells.length[rows] != length) | (cells.filled[rows] == 1)
    rows = rows[~(odd & matches(cells.first[rows], "#.*"))]
    if titles:
        rows = rows[sum(1 for _ in takewhile(partial(_is_title, cells, length), rows[:-1][:20])) :]
    table = TextTable(cells, cells.row(top), rows)
    width = len(table.header)
    table.above = [
        Field(cells.first[i], partial(_start_of_row, cells, i, width))
        for i in np.flatnonzero(cells.length[:top] >= width).tolist()
        if cells.filled[i] > 1 and not cells.first[i].startswith("#")
    ]
    return table


def _is_title(cells: TextCells, length: int, i: int) -> bool:
    """Whether a row is a title: it is shorter than the others or prose, and holds no values."""
    short, prose = cells.length[i] < length, matches([cells.first[i]], _TITLE)[0]
    if cells.filled[i] == 1:
        return bool(cells.first[i]) and (short or prose)
    return short and prose and NUMBER not in cells.row_kinds(i)


def _is_varied(names: np.ndarray) -> bool:
    names = names[names != ""]
    return len(names) < 2 or 2 * len(set(names)) > len(names)


def _is_comment(corners: np.ndarray) -> np.ndarray:
    """Which rows are comments. A header may start with # too, as in `#gene`."""
    marked = matches(corners, "#.*")
    # cBioPortal starts four comment lines with a heading, and gives the real header after them.
    return marked & (~matches(corners, ID_HEADING) | np.r_[marked[1:], False][: len(marked)])


def _start_of_row(cells: TextCells, i: int, width: int) -> np.ndarray:
    return cells.row(i)[:width]
