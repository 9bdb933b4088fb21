"""Running XLA's tests, and reading their results by case."""
