"""Coarsening, k-way partitioning, refinement and placement."""
