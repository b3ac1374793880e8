"""Example data: SRBCT ships with the package, and the other sets of Huang et al. 2009 download."""

from shrinkda.datasets._fetch import fetch
from shrinkda.datasets._srbct import load_srbct

__all__ = ["fetch", "load_srbct"]
