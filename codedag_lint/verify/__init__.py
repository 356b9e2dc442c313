"""Checkpoints, their comparison, and the search for the operation that changed a result.

What runs inside the user's program imports NumPy only when it has a value to look at, so that the
variables which a script sets before its own imports still count.
"""
