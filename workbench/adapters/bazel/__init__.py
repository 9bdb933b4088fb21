"""Bazel: its server, its output, its caches, and what a build reads."""
