"""The compiled kernels. Their sources are in ``cyext/``; callers validate and allocate."""
