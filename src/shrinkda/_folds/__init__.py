"""Labels, folds, the plan of what to fit, and the design matrix."""
