"""Kernels for librosa."""
