"""One recipe over several JAX commits, Pythons, ROCms and targets."""
