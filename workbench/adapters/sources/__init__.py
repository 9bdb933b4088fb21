"""Git repositories, their history, and our own copies of their trees."""
