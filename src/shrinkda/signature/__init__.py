"""Gene signatures: a fitted rule to save, and to apply to new cohorts by gene name."""

from shrinkda.signature._signature import Signature, SignatureWarning
from shrinkda.signature._transforms import TRANSFORMS, transform

__all__ = ["TRANSFORMS", "Signature", "SignatureWarning", "transform"]
