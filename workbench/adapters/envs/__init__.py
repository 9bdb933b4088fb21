"""Python environments that hold one matched set of wheels."""
