"""A fitted model as a plain value, which estimators, signatures and plots share."""
