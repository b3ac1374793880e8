"""Every fault of a file is a ValueError that starts with the file's name."""

import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from zipfile import BadZipFile


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put the file's name before what went wrong with it."""
    try:
        yield
    except UnicodeError as error:
        raise ValueError(
            f"{name}: it is not {getattr(error, 'encoding', 'such')} text. Save it as UTF-8, "
            "or set encoding, such as to 'cp1252' or 'utf-16'."
        ) from None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    except (EOFError, BadZipFile, zlib.error, lzma.LZMAError, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise ValueError(f"{name}: it is damaged or cut short ({error}).") from None


@contextmanager
def library() -> Iterator[None]:
    """Around another library's parser, which may raise anything on a damaged file."""
    try:
        yield
    except (ImportError, MemoryError, OSError):
        raise
    except Exception as error:
        if type(error) is ValueError:
            raise
        raise ValueError(f"it is damaged, or of another format ({error!r:.200}).") from None


def extra(name: str) -> ModuleType:
    """A library of the files extra."""
    try:
        return import_module(name)
    except ImportError as error:
        raise ImportError(f"This file needs {name}: pip install 'shrinkda[files]'") from error
