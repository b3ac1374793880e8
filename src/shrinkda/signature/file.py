"""The signature file: JSON with a version and a checksum. docs/signatures.md has the format."""

import contextlib
import hashlib
import json
import os
import stat
import uuid
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from shrinkda.signature import version1

FORMAT, VERSION = "shrinkda-signature", 2


def write(path: Path, fields: dict[str, Any], *, private: bool) -> None:
    """Write one field to a line. The file at `path` is replaced whole or not at all."""
    content = {"format": FORMAT, "version": VERSION} | _plain(fields)
    content["checksum"] = _checksum(content)
    lines = (
        f'"{key}": {json.dumps(value, allow_nan=False, separators=(",", ":"))}'
        for key, value in content.items()
    )
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path}: there is no folder {path.parent}.")
    _replace(path.resolve(), "{\n" + ",\n".join(lines) + "\n}\n", private)


def read(path: Path) -> dict[str, Any]:
    """The fields of a whole file of any known version, as the current version has them."""
    try:
        content = json.loads(path.read_bytes(), parse_int=_integer)
    except (ValueError, RecursionError) as error:
        raise damaged(path, f"it is not valid JSON ({error})") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise damaged(path, f'it lacks "format": "{FORMAT}"')
    version, checksum = content.get("version"), content.pop("checksum", None)
    if isinstance(version, int | float) and version > VERSION:
        raise ValueError(
            f"{path} is a signature file of version {version}, newer than the version {VERSION} "
            "that this shrinkda reads. Upgrade shrinkda."
        )
    try:
        if version == 1:
            content = version1.upgraded(content, checksum)
        elif checksum != _checksum(content):
            raise ValueError("its content does not match its checksum")
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        raise damaged(path, str(error)) from None
    return {key: value for key, value in content.items() if key not in ("format", "version")}


def damaged(path: Path, why: str) -> ValueError:
    return ValueError(f"{path} is damaged or not a signature file: {why}.")


def _checksum(content: dict[str, Any]) -> str:
    """JSON has one type of number, so 2, 2.0 and 2e0 count alike, and so do 0 and −0."""
    return hashlib.sha256(json.dumps(_as_floats(content), sort_keys=True).encode()).hexdigest()


def _as_floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_floats(item) for item in value]
    return value + 0.0 if type(value) in (int, float) else value


def _integer(text: str) -> float:
    """Some writers spell −0.0 as -0, and the sign counts in the checksum of version 1."""
    return -0.0 if text == "-0" else int(text)


def _plain(value: Any) -> Any:
    """Arrays as lists, and labels that JSON has no type for, such as dates, as text."""
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | pd.Index) and value.dtype.kind in "biuf":
        return value.tolist()
    if isinstance(value, np.ndarray | pd.Index | list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.number | np.bool_):
        return value.item()
    return value if value is None or isinstance(value, int | float) else str(value)


def _replace(path: Path, text: str, private: bool) -> None:
    """Put `text` at `path`, for those readers only who could read the file that was there."""
    old = path.stat() if path.exists() else None
    if old is not None and not stat.S_ISREG(old.st_mode):
        raise ValueError(f"Cannot save {path}: it exists and is not a file.")
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        temporary.touch(0o600 if private or old else 0o666, exist_ok=False)
        with temporary.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if old is not None:
            with contextlib.suppress(PermissionError, AttributeError):  # Windows has no groups.
                os.chown(temporary, -1, old.st_gid)
            temporary.chmod(stat.S_IMODE(old.st_mode))
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
