"""All that we know about upstream's repositories and hardware."""
