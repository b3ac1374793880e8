"""Shrinkage discriminant analysis for data with far more genes than samples."""

import lazy_loader

__version__ = "0.2.0"

# The public names are listed in __init__.pyi. Each is imported on first use, so that applying a
# signature does not wait for scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
