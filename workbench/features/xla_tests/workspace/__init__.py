"""XLA as a Bazel workspace of its own."""
