"""The command line. Each command is a module with a `run`, imported only when it is asked for."""

import contextlib
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence

from shrinkda.cli.messages import Messages, tell
from shrinkda.cli.options import parser
from shrinkda.studies.signals import Terminated, ending_as_ctrl_c

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run ``shrinkda`` with these arguments, by default the process's, and return its status."""
    options = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # as the files are
    options.messages = Messages()
    try:
        with ending_as_ctrl_c(), warnings.catch_warnings():
            warnings.showwarning = options.messages.warn
            importlib.import_module(f"shrinkda.cli.{options.command}").run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit
        return 141
    except KeyboardInterrupt as stop:
        with contextlib.suppress(OSError):  # After SIGHUP there may be no terminal.
            tell("interrupted")
        return stop.args[0] if isinstance(stop, Terminated) else 130
    except (ValueError, OSError, ImportError, RuntimeError, MemoryError) as error:
        cause = str(error) or type(error).__name__
        if isinstance(error, OSError) and error.filename:
            cause = f"{error.filename}: {error.strerror}"
        tell(f"error: {cause}")
        return 1
    return 0
