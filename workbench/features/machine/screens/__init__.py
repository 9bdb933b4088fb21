"""The Machine screen, and the key that applies a fix."""
