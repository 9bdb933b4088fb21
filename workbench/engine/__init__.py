"""From a recipe to a finished run. It knows no feature by name."""
