"""Runs a user's program, and records its array work."""
