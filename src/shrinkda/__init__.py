"""Shrinkage discriminant analysis for data with far more genes than samples."""

__version__ = "0.1.0"
