"""Statistics of timings."""
