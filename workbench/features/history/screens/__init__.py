"""The list of runs, the page of one run, and its tests' results."""
