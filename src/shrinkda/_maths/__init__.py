"""The mathematics: typed functions on arrays, with neither scikit-learn nor pandas.

Notation, in the order in which the axes of a tensor always come:

=  ==========================================================
F  folds; a fit on all samples is a fold that holds none out
A  values of alpha, the weight of the sample covariance
T  thresholds or panel sizes; C = A × T cells make the grid
K  classes
n  samples; m held out by a fold, N by all folds together
p  genes; b in a block, g in a selection
=  ==========================================================
"""
