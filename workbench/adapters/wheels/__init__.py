"""Reading, checking and repacking wheel files."""
