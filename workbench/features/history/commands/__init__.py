"""The commands that read runs. They are split by what they import, so that each starts quickly."""
