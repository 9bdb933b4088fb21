"""Home, and the list of all runs."""
