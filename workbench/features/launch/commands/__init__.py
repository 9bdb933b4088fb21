"""The commands that open the app, and that plan, start and stop runs."""
