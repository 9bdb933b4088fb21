"""What can be known to go wrong before any long work starts."""
