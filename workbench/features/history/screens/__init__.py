"""The page of one run, and its tests' results."""
