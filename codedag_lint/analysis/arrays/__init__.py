"""Array flow: which values are bulk data, and which operations on them can move."""
