"""The data as an operator: what users pass as X, and the sums and products of each storage."""
