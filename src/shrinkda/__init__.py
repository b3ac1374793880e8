"""Shrinkage discriminant analysis for data with far more genes than samples."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names are imported on first use, so that applying a signature does not wait for scikit-learn.
_HOMES = {
    "LDA": "estimators.lda",
    "PAM": "estimators.pam",
    "PAMCV": "estimators.pam",
    "SCRDA": "estimators.scrda",
    "SCRDACV": "estimators.scrda",
    "SDA": "estimators.sda",
    "SDACV": "estimators.panel",
    "Signature": "signature",
    "compare": "studies.comparison",
    "datasets": "datasets",
    "evaluate": "studies.evaluation",
    "permutation_fdr": "studies.permutation",
    "plot": "plot",
    "read": "files",
}
__all__ = [
    "LDA",
    "PAM",
    "PAMCV",
    "SCRDA",
    "SCRDACV",
    "SDA",
    "SDACV",
    "Signature",
    "compare",
    "datasets",
    "evaluate",
    "permutation_fdr",
    "plot",
    "read",
]

if TYPE_CHECKING:
    from shrinkda import datasets, plot
    from shrinkda.estimators.lda import LDA
    from shrinkda.estimators.pam import PAM, PAMCV
    from shrinkda.estimators.panel import SDACV
    from shrinkda.estimators.scrda import SCRDA, SCRDACV
    from shrinkda.estimators.sda import SDA
    from shrinkda.files import read
    from shrinkda.signature import Signature
    from shrinkda.studies.comparison import compare
    from shrinkda.studies.evaluation import evaluate
    from shrinkda.studies.permutation import permutation_fdr


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'shrinkda' has no attribute {name!r}")
    module = importlib.import_module(f"shrinkda.{_HOMES[name]}")
    globals()[name] = module if _HOMES[name] == name else getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
