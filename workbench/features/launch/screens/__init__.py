"""The Recipe screen, and the keys that repeat a run."""
