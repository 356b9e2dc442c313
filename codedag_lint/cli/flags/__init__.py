"""The flags of the modes that run a script, one module for each."""
