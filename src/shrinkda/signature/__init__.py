"""Gene signatures: a fitted rule to save, and to apply to new cohorts by gene name."""

from shrinkda.signature.scoring import SignatureWarning
from shrinkda.signature.signature import Signature
from shrinkda.signature.transforms import TRANSFORMS, transform

__all__ = ["TRANSFORMS", "Signature", "SignatureWarning", "transform"]
