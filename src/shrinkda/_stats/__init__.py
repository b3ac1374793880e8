"""Statistics that know nothing of estimators."""
