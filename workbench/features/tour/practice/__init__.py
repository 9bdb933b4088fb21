"""A small project shaped like upstream that builds in seconds."""
