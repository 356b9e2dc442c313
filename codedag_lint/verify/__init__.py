"""Checkpoints, their comparison, and bisection."""
