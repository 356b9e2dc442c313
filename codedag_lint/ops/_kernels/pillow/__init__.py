"""Kernels for Pillow."""
