"""Reading users' files.

A file becomes cells (`_cells`, `_numbers`), the cells a table with a header (`_table`, `_formats`),
and the table a samples × genes matrix (`_layout`) with labels (`_labels`). `_read` joins the steps.
"""

from shrinkda.files._read import read, read_annotated, read_grouped

__all__ = ["read", "read_annotated", "read_grouped"]
