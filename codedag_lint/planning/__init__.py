"""A trace becomes a plan and a patch."""
