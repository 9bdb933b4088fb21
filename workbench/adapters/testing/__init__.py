"""Choosing tests, running them, and reading their results."""
