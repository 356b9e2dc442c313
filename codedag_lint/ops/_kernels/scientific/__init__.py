"""Kernels for SciPy."""
