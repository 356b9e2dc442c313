"""The libcst pass: rewrites and the imports that they need."""
