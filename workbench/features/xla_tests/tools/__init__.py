"""XLA's tools, such as hlo-opt: built once for a commit, stored, and run."""
