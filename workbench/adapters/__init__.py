"""The outside things that we drive or read. They take values, never a recipe."""
