"""XLA's targets and tests, read from its BUILD files without Bazel."""
