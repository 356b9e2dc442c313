"""Kernels for NumPy and for operators."""
