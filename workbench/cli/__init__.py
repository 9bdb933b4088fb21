"""The toolkit for commands: shared options, printing, and following a run. It knows no feature."""
