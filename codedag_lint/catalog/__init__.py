"""Findings, operation specs and the loader of the rule book."""
