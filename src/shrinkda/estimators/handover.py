"""When scikit-learn takes a result, it must be on the host, since it cannot read a GPU's arrays."""

import inspect
from typing import Any

from sklearn import get_config


def scikit_learn_reads(method: str) -> bool:
    """Whether the running call of `method` was made for scikit-learn's own use, as by a scorer.

    Scorers call the same methods as users do and pass nothing that tells them apart, so this
    looks at the caller. A pipeline or a search only forwards the method, and is looked through.
    """
    frame = inspect.currentframe()
    while frame:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package != "shrinkda" and frame.f_code.co_name != method:
            return bool(package == "sklearn")
        frame = frame.f_back
    return False


def wants_a_table(transformer: Any) -> bool:
    """Whether `set_output` or `set_config` has asked for a pandas or Polars table."""
    chosen = getattr(transformer, "_sklearn_output_config", {})
    return bool(chosen.get("transform", get_config()["transform_output"]) != "default")
