"""Kernels for OpenCV."""
