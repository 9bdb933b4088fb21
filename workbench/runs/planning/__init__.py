"""Resolving a recipe against the repositories and this machine."""
