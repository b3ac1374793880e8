"""Arrays of any library: where they live, in what precision, and with how much memory.

Only this package knows NumPy, CuPy and PyTorch apart. Elsewhere ``xp`` is the Array API namespace
of the data, and ``np`` is used for small tables on the host.
"""
