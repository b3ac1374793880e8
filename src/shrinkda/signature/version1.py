"""Files of version 1, which release 0.1 wrote, in the terms of the current version."""

import hashlib
import json
from typing import Any

WHOLE_NUMBERS = ("version", "genes", "n_genes", "columns")


def upgraded(content: dict[str, Any], checksum: Any) -> dict[str, Any]:
    """The fields that a file of today would have, after checking that the old one is whole."""
    fields = _as_written(content, checksum)
    references = [fields[key] for key in ("own", "background") if fields[key] is not None]
    # The checks left out each class of one or two samples, so a missing centroid shows one.
    described = max((len(reference["centroids"]) for reference in references), default=0)
    return fields | {
        "class_type": type(fields["classes"][0]).__name__,
        "kind": "linear",
        "fill": fields["centre"],
        "training": fields["training"] | {"private": described < len(fields["classes"])},
    }


def _as_written(content: dict[str, Any], checksum: Any) -> dict[str, Any]:
    """The content with each number in the type that release 0.1 gave it.

    Its checksum is of Python's spelling, in which 2 and 2.0 differ, and another program may have
    saved the file since. Each field's type is known, except that labels could have either.
    """
    for whole in (None, WHOLE_NUMBERS, (*WHOLE_NUMBERS, "classes")):
        fields = content if whole is None else _retyped(content, "", whole)
        if hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest() == checksum:
            return fields
    raise ValueError(
        "its content does not match its checksum. In version 1 that also happens if another "
        "program has saved -0.0 as 0: load the original file, and save it to get version 2"
    )


def _retyped(value: Any, key: str, whole: tuple[str, ...]) -> Any:
    if isinstance(value, dict):
        return {name: _retyped(item, name, whole) for name, item in value.items()}
    if isinstance(value, list):
        return [_retyped(item, key, whole) for item in value]
    if type(value) not in (int, float):
        return value
    return int(value) if key in whole and value % 1 == 0 else float(value)
