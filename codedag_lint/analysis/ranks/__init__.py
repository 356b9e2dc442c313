"""Rank flow: runs code on model jobs, all ranks at once, and compares their collectives."""
