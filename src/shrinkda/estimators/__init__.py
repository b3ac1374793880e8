"""scikit-learn estimators: they validate, call the mathematics and store its results."""
