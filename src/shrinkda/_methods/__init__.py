"""The methods, each as its formula in docs/methods.md. `interface.py` says what one provides.

Arrays have a first axis of R rows, the training sets that are fitted together. A stands for the
alphas of a grid, T for its thresholds, K for classes, p or g for genes and m for held-out samples.
"""
