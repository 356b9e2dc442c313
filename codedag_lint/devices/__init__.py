"""Finds and profiles this machine's devices."""
