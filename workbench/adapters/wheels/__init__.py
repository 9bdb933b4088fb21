"""Wheel files and the store that keeps them."""
