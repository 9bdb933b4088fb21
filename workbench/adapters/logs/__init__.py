"""Writing, reading and explaining logs."""
