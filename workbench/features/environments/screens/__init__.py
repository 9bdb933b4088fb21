"""The Wheels screen, and the keys that debug a run."""
