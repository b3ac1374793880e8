"""The signature file: JSON with a version and a checksum. docs/signatures.md has the format."""

import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

FORMAT, VERSION = "shrinkda-signature", 1


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _plain(value: Any) -> Any:
    """Arrays as lists, and labels that JSON has no type for, such as dates, as text."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | pd.Index):
        return value.tolist() if value.dtype.kind in "biuf" else [_plain(item) for item in value]
    if isinstance(value, np.number | np.bool_):
        return value.item()
    return value if value is None or isinstance(value, int | float | list) else str(value)


def write(path: Path, fields: dict[str, Any]) -> None:
    """Write one field to a line. The file at `path` is replaced whole or not at all."""
    content = {"format": FORMAT, "version": VERSION} | _plain(fields)
    content["checksum"] = _checksum(content)
    lines = (
        f'"{key}": {json.dumps(value, allow_nan=False, separators=(",", ":"))}'
        for key, value in content.items()
    )
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path}: there is no folder {path.parent}.")
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("x", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def read(path: Path) -> dict[str, Any]:
    """The fields of a file that is whole and of a known version."""
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise damaged(path, f"it is not valid JSON ({error})") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise damaged(path, f'it lacks "format": "{FORMAT}"')
    version = content.get("version")
    if isinstance(version, int | float) and version > VERSION:
        raise ValueError(
            f"{path} is a signature file of version {version}, newer than the version {VERSION} "
            "that this shrinkda reads. Upgrade shrinkda."
        )
    if content.pop("checksum", None) != _checksum(content):
        raise damaged(path, "its content does not match its checksum")
    return content


def damaged(path: Path, why: str) -> ValueError:
    return ValueError(f"{path} is damaged or not a signature file: {why}.")
