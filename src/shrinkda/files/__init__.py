"""Reading users' files, by four rules.

1. What the user names decides (`request`, `sheets`).
2. A known output is a row of one table (`outputs`).
3. IDs are matched by one matcher (`shrinkda._names`).
4. What is still ambiguous is refused, with the option that settles it.

A file is opened (`opening`, `workbooks`) as cells (`cells`, `numbers`), in which its format or its
header marks out a table (`sections`, `header`, `table`). The table becomes a samples × genes matrix
(`layout`, `long`, `matrix`). Single-cell formats (`single_cell`) and folders (`folders`) give the
same kind of matrix, and `reading` joins it with the labels and leaves out false genes (`strays`).
"""

from shrinkda.files.reading import read, read_annotated, read_grouped

__all__ = ["read", "read_annotated", "read_grouped"]
