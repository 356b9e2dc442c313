"""Runs unedited code under a plan, by redirecting its calls."""
