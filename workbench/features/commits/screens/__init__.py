"""The Commits screen."""
