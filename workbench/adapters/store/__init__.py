"""The wheels that were built or downloaded, each under its key."""
