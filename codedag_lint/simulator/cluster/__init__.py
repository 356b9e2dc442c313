"""A machine with GPUs for the script to see, and what is observed of its training there."""
