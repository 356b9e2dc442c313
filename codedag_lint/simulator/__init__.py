"""Ranks in lockstep on torch's fake process group."""
