"""Flags and one module for each mode: the only place that prints or exits."""
