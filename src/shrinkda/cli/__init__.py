"""The command line. Each command is a module with a `run`, imported only when it is asked for."""

import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence

from shrinkda.cli.options import parser

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run ``shrinkda`` with these arguments, by default the process's, and return its status."""
    options = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # as the files are
    options.warnings = []  # for the report

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if (line := _one_line(message)) not in options.warnings:  # folds repeat them
            options.warnings.append(line)
            print(f"shrinkda: warning: {line}", file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = show
            importlib.import_module(f"shrinkda.cli.{options.command}").run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit
        return 141
    except KeyboardInterrupt:
        print("shrinkda: interrupted", file=sys.stderr)
        return 130
    except (ValueError, OSError, ImportError, RuntimeError, MemoryError) as error:
        cause = str(error) or type(error).__name__
        if isinstance(error, OSError) and error.filename:
            cause = f"{error.filename}: {error.strerror}"
        print(f"shrinkda: error: {_one_line(cause)}", file=sys.stderr)
        return 1
    return 0


def _one_line(message: object) -> str:
    """A message of the library's, with its arguments spelled as options."""
    line = " ".join(str(message).splitlines())
    line = line.replace("recentre=True", "--recentre")
    return line.replace("check_scale=False", "--no-check-scale")
