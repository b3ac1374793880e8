"""One search for all methods: fit a plan's rows, choose each parent's cell, and calibrate."""
